"""The tracer in processes: running, in cores from gdb, and merged. test_linux_module.py has the kernel's cores."""
import os
import re
import shutil
import subprocess
import time

import pytest
from exports import packets
from harness import KTINSPECT, LIMIT, ROOT, functions, gdb, ktinspect, must, parse, patched, row, rows, run, value, wait_until
from installed import PROGRAMS, build, install


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="module")
def traced(prefix):
    build(prefix, prefix / "plugin.so", "clang", PROGRAMS / "plugin.c", "-shared", "-fPIC")
    return build(prefix, prefix / "traced", "gcc", PROGRAMS / "traced.c", "-g", "-O1", "-pthread")


class Process:
    def __init__(self, *command, **environment):
        self.child = subprocess.Popen(["timeout", str(LIMIT), *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                      stderr=subprocess.PIPE, text=True, env={**os.environ, **environment})
        self.pid = int(self.child.stdout.readline().split()[1])
        self.target = f"pid:{self.pid}"

    def tell(self, letters):
        for letter in letters:
            print(letter, end="", file=self.child.stdin, flush=True)
            assert self.child.stdout.readline().startswith("ready")

    def core(self, folder):
        path = folder / f"core.{self.pid}"
        gdb("-readnever", "-p", self.pid, commands=[f"gcore {path}"])
        return path

    def end(self):
        """Returns its standard error."""
        errors = self.child.communicate(timeout=LIMIT)[1]
        assert self.child.returncode == 0, errors
        return errors


@pytest.fixture
def start(traced):
    started = []

    def one(scenario="idle", program=traced, **environment):
        started.append(Process(program, scenario, traced.with_name("plugin.so"), **environment))
        return started[-1]

    yield one
    for process in started:
        if process.child.returncode is None:
            process.end()


def brief(events):
    return [f"{event['event']} {event['text']}" for event in events]


@pytest.fixture(scope="module")
def fallen(traced):
    """A crash's core, whose program is not beside it."""
    core = traced.parent.with_name("cores") / "core"
    core.parent.mkdir()
    gdb("-readnever", traced, commands=["set disable-randomization off", "run fall", f"gcore {core}"])
    return core


@pytest.mark.parametrize("compiler, options", [
    ("gcc", "-std=c99 -pedantic"), ("gcc", "-O2 -static"), ("gcc", "-O2 -flto -no-pie"),
    ("clang", "-O2 -ffunction-sections -fdata-sections -Wl,--gc-sections")])
def test_the_three_lines_are_all_that_a_program_needs(prefix, tmp_path, compiler, options):
    (tmp_path / "x.c").write_text("""
        #include <kt/trace.h>
        KT_TRACE_GROUP(net, 2, 1);
        int main(void) { KT_TRACE(net, rx, "len=%u peer=%p", 7u, (void *)16); return 0; }
        """)
    done = run(build(prefix, tmp_path / "x", compiler, tmp_path / "x.c", *options.split()), env={"KT_VERBOSE": "1"})
    assert re.fullmatch(r"tid\d+ net.rx: len=7 peer=0x10\n", done.stderr) and done.returncode == 0


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_has_events_in_inline_functions_templates_and_constructors(prefix, tmp_path, compiler):
    program = build(prefix, tmp_path / "x", compiler, PROGRAMS / "everywhere.cc", "-std=c++11", "-pedantic", "-O1")
    assert re.findall(r"cxx\.(.*)", run(program, env={"KT_VERBOSE": "1"}).stderr) == [
        "constructor: 8", "in_line: 1", "generic begin: 2", "lambda: 2", "generic begin: 3", "lambda: 3", "plain: four"]

    must(compiler, "-fno-pic", "-c", f"-I{ROOT}/stub/include", PROGRAMS / "everywhere.cc", "-o", tmp_path / "kernel.o")
    assert must("objdump", "-r", "-j", "kt_trace_sites", tmp_path / "kernel.o").count("R_X86_64_64") == 7


def test_threads_that_take_turns_are_in_order_and_outlive_their_end(start, tmp_path):
    def uptime():
        return time.clock_gettime_ns(time.CLOCK_MONOTONIC), time.time_ns()

    before, process, after = uptime(), start("ping-pong"), uptime()
    live = rows(process.target, "trace")
    assert [(event["args"], event["name"], event["pid"], event["cpu"]) for event in live] == [
        ([number], ["ping", "pong"][number % 2], process.pid, None) for number in range(1000)]
    assert before[0] < live[0]["time_ns"] < live[-1]["time_ns"] < after[0]
    assert before[1] < live[0]["wall_ns"] < after[1]
    core = process.core(tmp_path)
    assert rows("--no-debuginfo", core, "trace") == [{**event, "target": str(core)} for event in live]


def test_ended_threads_hand_their_rings_on(start, tmp_path):
    process = start("brief")
    events = rows(process.target, "trace")
    assert [event["args"] for event in events] == [[number] for number in range(300)]
    assert len({event["tid"] for event in events}) == 300
    assert 32 < row("-k", process.child.args[2], process.target, "print", "kt_process.lanes_used")["value"] < 64


def test_a_thread_with_no_ring_has_its_events_counted(start):
    done = ktinspect("--json", start("ping-pong", KT_THREADS="2").target, "trace")
    assert len(parse(done.stdout)) == 500 and "500 events lost" in done.stderr


def test_a_signal_handler_may_interrupt_an_event(start):
    events = rows(start("interrupted").target, "trace")
    assert [event["event"] for event in events[1:]].count("lost") == 0
    for name in ("net.rx", "net.tx"):
        numbers = [event["args"][0] for event in events if event["event"] == name]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))


def test_a_thread_is_not_cancelled_inside_the_tracer(start):
    process = start("doomed", KT_VERBOSE="1")
    process.tell("p")
    assert process.end().count("net.rx: doomed") == 3


def test_an_event_makes_only_the_system_calls_that_the_manual_lists(start):
    process = start("confined", KT_THREADS="4")
    assert [(event["args"], event["name"]) for event in rows(process.target, "trace")][-1] == ([49], "confined")
    assert len(rows(process.target, "trace", "--instance", "side")) == 50


@pytest.mark.parametrize("how", ["fork", "clone"])
def test_a_child_has_its_own_events_and_ids(start, how):
    child = start(how)
    parent = re.search(r"PPid:\s+(\d+)", open(f"/proc/{child.pid}/status").read())[1]
    wait_until(lambda: len(rows(f"pid:{parent}", "trace")) == 3, "the parent's event")
    assert sorted((event["text"], event["pid"], event["tid"]) for event in rows(child.target, "trace", f"pid:{parent}")) == [
        ("0", int(parent), int(parent)), ("1", child.pid, child.pid),
        ("before", int(parent), int(parent)), ("child", child.pid, child.pid), ("parent", int(parent), int(parent))]


def test_a_shared_objects_events_and_mask_outlast_it(start, tmp_path):
    process = start()
    process.tell("ll")
    assert "plugin.so" not in open(f"/proc/{process.pid}/maps").read()
    rows(process.target, "sysctl", "debug.ktr.plugin_enable=0")
    process.tell("l")
    assert brief(rows(process.core(tmp_path), "trace")) == [
        "plugin.work number 0 of the plugin", "plugin.work number 1 of the plugin", "trace.enable plugin_enable=0x0"]


def test_masks_are_set_in_a_running_process(start):
    process = start(KT_ENABLE="*=0,net=0x1")
    assert {leaf["name"][10:]: leaf["value"] for leaf in rows(process.target, "sysctl", "debug.ktr.net")} == {
        "net_enable": "1", "net_rx_mask": "1", "net_tx_mask": "2"}
    process.tell("e")
    assert row(process.target, "sysctl", "debug.ktr.net_enable=0x2")["value"] == "2"
    rows(process.target, "sysctl", "debug.ktr.disk_enable=1")
    process.tell("e")
    assert brief(rows(process.target, "trace")) == [
        "net.rx 0", "trace.enable net_enable=0x2", "net.tx 1", "trace.enable disk_enable=0x1", "disk.write 1"]
    for bad in ("net_enable=-1", "net_enable=0x100000000", "net_rx_mask=1", "no_enable=1"):
        assert ktinspect(process.target, "sysctl", f"debug.ktr.{bad}").returncode == 1


def test_the_environment_sets_sizes_and_filters_and_a_program_prints_its_last_events(start):
    process = start(KT_ENTRIES="33", KT_FILTER="C2,C5", KT_VERBOSE="loud")
    process.tell(40 * "e" + "p")
    for options, kept, lost in [([], 64, 16), (["--instance", "side"], 32, 8)]:
        gap, *events = rows(process.target, "trace", *options)
        assert (gap["count"], gap["tid"], len(events)) == (lost, process.pid, kept)
    assert re.fullmatch(rf"libkt: KT_VERBOSE=loud is ignored.*\n.* {process.pid} net.rx: 39\n.* net.tx: 39\n", process.end())


def test_a_reader_that_races_the_writers_shows_no_torn_event_and_counts_the_rest(start):
    process = start("flood", KT_ENTRIES="256")
    expected, checked = {}, 0
    for event in rows(process.target, "trace", "--for", "1", "-n", "100000"):
        if event["event"] == "lost":
            expected[event["tid"]] = expected.get(event["tid"], 0) + event["count"]
            continue
        n = expected.get(event["tid"], 0)
        assert event["args"] == [n, ~n % 2**64, 3 * n] * (2 if event["event"] == "net.tx" else 1)
        expected[event["tid"]] = n + 1
        checked += 1
    assert checked and len(expected) == 2


def test_following_sees_new_code_and_ends_with_the_processes(start):
    first, second = start(), start()
    first.tell("e")
    with subprocess.Popen(["timeout", str(LIMIT), KTINSPECT, "--json", first.target, "trace", "--follow", "--event",
                           "disk,plugin", second.target], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as follower:
        def next_event():
            (event,) = parse(follower.stdout.readline())
            return event["origin"], event["text"]

        assert next_event() == (f"traced[{first.pid}]", "0")
        first.end()
        second.tell("l")
        assert next_event() == (f"traced[{second.pid}]", "number 0 of the plugin")
        second.end()
        assert follower.stdout.read() == "" and follower.stderr.read().count("has ended") == 2
    assert follower.returncode == 0


def test_a_crash_has_its_threads_stacks_and_variables(fallen):
    assert [thread["name"] for thread in rows(fallen, "threads")] == ["faller", "traced"]
    crash, main = rows(fallen, "bt", "--all")
    assert crash == row(fallen, "bt") and crash["note"] is None and main["note"] is None
    assert crash["frames"][0]["module"] == "libc.so.6" and functions(crash)[1] == "fall"
    assert "strlen(nowhere)" in (PROGRAMS / "traced.c").read_text().splitlines()[crash["frames"][1]["line"] - 1]
    assert [name for name in functions(main) if name in ("play", "main", "_start")] == ["play", "main", "_start"]
    assert row(fallen, "summary")["panic"] == "SIGSEGV at address 0x0"
    assert value(fallen, "account.balance") == 42
    assert row(fallen, "print", "account.owner")["string"] == "a constant that no core holds"
    assert brief(rows(fallen, "trace")) == ["net.rx to fall"]


def test_an_abort_is_signed_by_its_caller(tmp_path):
    (tmp_path / "x.c").write_text("#include <assert.h>\nvoid check(int n) { assert(!n); }\nint main(void) { check(1); }")
    must("cc", tmp_path / "x.c", "-o", tmp_path / "x")
    gdb("-readnever", tmp_path / "x", commands=["run", f"gcore {tmp_path}/core"])
    assert row(tmp_path / "core", "panic")["signature"].startswith("1:SIGABRT:check|main")


def test_a_crash_is_not_blamed_on_the_handler_that_ends_the_process(tmp_path):
    (tmp_path / "x.c").write_text("""
        #include <signal.h>
        #include <stdlib.h>
        void handle(int number) { abort(); }
        void fall(int *nowhere) { *nowhere = 1; }
        int main(void) { signal(SIGSEGV, handle); fall(0); }
        """)
    must("cc", tmp_path / "x.c", "-o", tmp_path / "x")
    gdb("-readnever", tmp_path / "x", commands=["handle SIGSEGV nostop", "run", f"gcore {tmp_path}/core"])
    assert row(tmp_path / "core", "panic")["signature"].startswith("1:SIGABRT, raised in a signal handler:fall|main")
    assert "handle" in functions(row(tmp_path / "core", "bt"))


def test_the_report_of_a_crash_is_whole_without_a_log(fallen, tmp_path):
    must(KTINSPECT, fallen, "report", "-o", tmp_path / "page.html")


def test_a_second_copy_of_the_tracer_does_not_go_unnoticed(start, prefix, tmp_path):
    must("cc", "-DKT_HOSTED", f"-I{prefix}/include", PROGRAMS / "traced.c", prefix / "lib/libkt.a", "-pthread",
         "-o", tmp_path / "static")
    process = start(program=tmp_path / "static")
    process.tell("el")
    done = ktinspect("--json", process.target, "trace")
    assert done.returncode == 3 and "libkt.so.1 has a second tracer" in done.stderr and len(parse(done.stdout)) == 3


def test_a_program_that_was_replaced_is_not_believed(start, traced, tmp_path):
    shutil.copy(traced, program := tmp_path / "program")
    process = start(program=program)
    process.tell("e")
    core = process.core(tmp_path)
    program.unlink()
    assert value(process.target, "account.balance") == 1
    process.end()
    shutil.copy("/bin/sh", program)
    done = ktinspect(core, "print", "account")
    assert done.returncode == 1 and "is gone or has changed" in done.stderr
    assert "main" not in functions(row(core, "bt")) and len(rows(core, "trace")) == 3
    assert "main" in functions(row(traced, core, "bt"))


def test_a_core_that_is_cut_short_never_passes_for_whole(fallen, tmp_path):
    data, whole = fallen.read_bytes(), rows(fallen, "trace")
    for size in [*range(100, len(data), len(data) // 8), *range(len(data) - 12000, len(data), 2000)]:
        (tmp_path / "core").write_bytes(data[:size])
        done = ktinspect("--json", "--no-debuginfo", tmp_path / "core", "trace")
        assert done.returncode in (1, 3) or (done.returncode == 0 and brief(parse(done.stdout)) == brief(whole))


def test_a_stack_is_partial_if_the_core_lacks_its_list_of_files(fallen, tmp_path):
    data = fallen.read_bytes()
    (tmp_path / "core").write_bytes(data[:data.rindex(b"ELIFCORE")])
    assert ktinspect(tmp_path / "core", "bt").returncode == 3


def test_what_is_no_traced_process_is_refused():
    for target, words in [("pid:99999999", "no such process"), ("pid:x", "by its number"), ("pid:", "by its number")]:
        done = ktinspect(target, "trace")
        assert done.returncode == (2 if "number" in words else 1) and words in done.stderr
    done = run("sh", "-c", 'exec "$0" pid:$$ trace', KTINSPECT)
    assert done.returncode == 1 and "does not use libkt" in done.stderr


def test_processes_are_merged_in_text_json_and_perfetto(start, tmp_path):
    first, second = start(), start()
    for process in 3 * [first, second]:
        process.tell("e")
    core = second.core(tmp_path)
    merge = [first.target, "trace", core, "--event", "disk"]
    events = rows(*merge)
    assert [(event["origin"], event["target"], event["text"]) for event in events] == [
        (f"traced[{process.pid}]", target, str(turn))
        for turn in range(3) for process, target in [(first, first.target), (second, str(core))]]
    done = ktinspect(*merge)
    assert re.findall(r"^20\d\d-\S+Z (\S+)", done.stdout, re.M) == [event["origin"] for event in events]
    assert "boot" not in done.stderr and "for --instance: side\n" in done.stderr
    assert rows(*merge, "--origin", f"traced[{second.pid}]")[0]["time_ns"] == events[1]["time_ns"]

    timestamp, track_event, track_descriptor, process, pid = 8, 11, 60, 3, 1
    must(KTINSPECT, *merge, "--export", "perfetto", "-o", tmp_path / "out")
    found = packets(tmp_path / "out")
    assert [packet[timestamp][0] for packet in found if packet[track_event]] == [event["time_ns"] for event in events]
    assert [track[process][0][pid][0] for packet in found for track in packet[track_descriptor] if track[process]] == [
        first.pid, second.pid]
    assert ktinspect(*merge, "--export", "perfetto", "-o", core).returncode == 1


def test_a_merge_of_two_boots_says_so_and_goes_by_the_time_of_day(start, fallen, tmp_path):
    process = start()
    process.tell("e")
    (event,) = rows(fallen, "trace")
    day = 86400 * 10**9
    other = patched(fallen, tmp_path, {"kt_process.boot_id": 0x3030303030303030,
                                       "kt_clock.boot_wall_ns": event["wall_ns"] - event["time_ns"] + day})
    done = ktinspect("--json", other, "trace", process.target)
    assert "are not from the same boot" in done.stderr
    assert [(last["text"], last["wall_ns"]) for last in parse(done.stdout)[3:]] == [("to fall", event["wall_ns"] + day)]
