"""The tracer, read back from cores. examples/kernel/tour.c is the known workload."""
import re
import time
from collections import Counter

import pytest
from harness import LIMIT, ROOT, ktinspect, patched, row, rows, run, value

STEP = [("tour.tour_step", "begin"), ("tour.nap", "begin"), ("tour.nap", "end"), ("tour.tour_step", "end")]


def times(events):
    return [event["time_ns"] for event in events]


def test_each_kind_of_event_comes_back_as_it_was_written(tour):
    events = rows(tour, "trace", "--event", "tour,0x*")[:-2]
    assert [(event["event"], event["text"], event["args"]) for event in events[:4]] == [
        ("tour.numbers", "-1 2 0xfedcba9876543210 0x1000", [-1, 2, 0xfedcba9876543210, "0x1000"]),
        ("tour.strings", "before [xy  ] !", ["before", "xy", ord("!")]),
        ("tour.packet", "3 bytes: 01 02 ff", [3, "0102ff"]),
        ("0x21020014", "0x1 0x2 0x3 0x4", [1, 2, 3, 4]),
    ]
    assert [(event["event"], event["phase"]) for event in events[4:]] == 3 * STEP
    assert [event["text"] for event in events[4::4]] == ["number=0", "number=1", "number=2"]
    assert [event["text"] for event in events if event["error"]] == ["error=-5"]
    assert {(event["tid"], event["name"], event["debugid"] >> 16) for event in events} == {(13, "scenario", 0x2102)}


def test_masks_and_filters_keep_events_out_and_the_reader_is_told(tour):
    groups = {event["event"].split(".")[0] for event in rows(tour, "trace")}
    assert groups <= {"tour", "0x21020014", "sample", "sched", "lock", "trace"}
    assert not rows(tour, "trace", "--event", "tour.masked")
    assert "filter C1,S0x2102, tour_enable=0x7fffffff" in ktinspect(tour, "trace").stderr


def test_an_event_knows_its_line_and_its_caller(tour):
    event = row(tour, "trace", "--event", "tour.packet")
    assert "KT_TRACE_HEX(tour, packet" in (ROOT / event["file"]).read_text().splitlines()[event["line"] - 1]
    assert row(tour, "sym", event["caller"])["name"] == "recorder_tour"
    assert f"tour.c:{event['line']}  from recorder_tour+" in ktinspect(tour, "trace", "--lines", "--event", "tour.packet").stdout


def test_the_layouts_in_a_core_give_what_dwarf_gives(tour):
    def plain(*options):
        return [event for event in rows(*options, tour, "trace", "--instance", "all") if "frames" not in event]

    assert plain("--no-debuginfo") == plain() != []


def test_a_gap_is_counted_and_shown_where_it_is(tour):
    def told(instance):
        return [event.get("count") or event["text"] for event in rows(tour, "trace", "--instance", instance)]

    assert told("wrapping") == [68, *map(str, range(68, 100))]
    assert told("stopping") == [*map(str, range(32)), 68]


def test_the_merged_cpus_tell_one_consistent_story(core):
    """A thread runs on one CPU at a time, so this fails if their clocks disagree."""
    events, running = rows(core, "trace"), {}
    assert times(events) == sorted(times(events)) and len({event["cpu"] for event in events}) == 4
    for event in events:
        assert running.get(event["cpu"], event["tid"]) == event["tid"]
        if event["event"] == "sched.switch":
            running[event["cpu"]] = event["args"][0]
    assert running[row(core, "panic")["cpu"]] == row(core, "panic")["tid"]


def test_selections_are_subsets_of_the_whole(core):
    def brief(events):
        return [(event["time_ns"], event["cpu"], event["event"]) for event in events]

    whole = rows(core, "trace")
    for options, wanted in {
        "-f C4": lambda event: event["debugid"] >> 24 == 4,
        "-f S0x0160,C33": lambda event: event["debugid"] >> 16 in (0x160, 0x2101),
        "--event lock,sys*.log": lambda event: event["event"] in ("lock.wait", "syscall.log"),
        "--cpu 1": lambda event: event["cpu"] == 1,
        "--tid 7": lambda event: event["tid"] == 7,
        "-p 12": lambda event: event["pid"] == 12,
        "--last 0.05": lambda event: event["time_ns"] >= whole[-1]["time_ns"] - 50_000_000,
    }.items():
        expected = brief(filter(wanted, whole))
        assert brief(rows(core, "trace", *options.split())) == expected and 0 < len(expected) < len(whole), options
    assert brief(rows(core, "trace", "-n", 5, "--reverse")) == brief(whole[:-6:-1])


def test_a_bad_selection_is_bad_usage(core):
    done = ktinspect(core, "trace", "-f", "C1,X2")
    assert done.returncode == 2 and "X2" in done.stderr and not done.stdout
    assert ktinspect(core, "trace", "--instance", "none").returncode != 0


def test_latency_is_that_of_the_listed_pairs(tour):
    naps = times(rows(tour, "trace", "--event", "tour.nap"))
    took = sorted(end - begin for begin, end in zip(naps[::2], naps[1::2]))
    found = row(tour, "trace", "--latency", "--event", "tour.nap")
    assert (found["count"], found["total_ns"], found["open"], found["unpaired"]) == (3, sum(took), 0, 0)
    assert [found["min_ns"], found["median_ns"], found["max_ns"]] == took


def test_no_pair_spans_a_change_in_what_is_recorded(tour):
    events = rows(tour, "trace", "--event", "tour.paused,trace")
    assert [(event["event"], event["phase"] or event["text"]) for event in events] == [
        ("tour.paused", "begin"), ("trace.enable", "tour_enable=0x0"), ("trace.enable", "tour_enable=0x7fffffff"),
        ("tour.paused", "end"), ("trace.stop", "the filter was C1,S0x2102, and the owner 1000")]
    found = row(tour, "trace", "--latency", "--event", "tour.paused")
    assert (found["count"], found["unpaired"]) == (0, 2)


def test_times_fit_the_log_the_panic_and_the_hosts_clock(tour):
    event = row(tour, "trace", "--event", "tour.numbers")
    started = next(line for line in rows(tour, "log") if line["text"] == "scenario: recorder")
    assert started["time_ns"] - 1_000_000 < event["time_ns"] < row(tour, "panic")["time_ns"]
    assert -3 * LIMIT < event["wall_ns"] / 1e9 - tour.stat().st_mtime < 2
    day = time.strftime("%Y-%m-%d", time.gmtime(event["wall_ns"] // 10**9))
    assert day in ktinspect(tour, "trace", "--wall", "--event", "tour.numbers").stdout


def test_boot_arguments_set_masks_and_the_echo_reads_as_the_core_does(crashed):
    settings = "debug.ktr.sched_enable=0 debug.ktr.syscall_enable=0 debug.ktr.verbose=2"
    folder = crashed("panic", "--cpus", "1", "--append", settings)
    events = rows(folder / "core.vmcore", "trace")
    assert not [event for event in events if event["event"].startswith(("sched.", "syscall."))]
    stored = Counter(f"cpu0 {event['file']}:{event['line']} {event['event']} {event['phase']}: {event['text']}"
                     for event in events if event["event"] == "bank.transfer")
    echoed = Counter(re.findall(r"cpu0 \S+ bank\.transfer .*", (folder / "console.log").read_text()))
    assert stored and echoed == stored


RING = "kt_trace_default.tracer->cpus[1].ring"


def first_slot_from(core, ring, index):
    return next(i for i in range(index, index + 64) if value(core, f"{ring}.slots[{i}].stamp") & 2)


@pytest.mark.parametrize("index", [0, 20])
def test_the_history_is_complete_only_outside_every_cpus_gaps(core, tmp_path, index):
    changed = patched(core, tmp_path, {f"{RING}.slots[{first_slot_from(core, RING, index)}].stamp": 0})
    events = rows(changed, "trace")
    (gap,) = [at for at, event in enumerate(events) if event["event"] == "lost"]
    began = max([at for at in range(gap) if events[at]["cpu"] == 1], default=-1)
    assert (events[gap]["cpu"], events[gap]["count"]) == (1, 1)
    assert [event["complete"] for event in events] == [not began < at < gap for at in range(len(events))]
    assert ktinspect(changed, "trace").stdout.count("every CPU's events are present") == (began + 1 < gap)


@pytest.mark.parametrize("member, number",
                         [("slots[{}].stamp", 0xa5a5a5a5a5a5a5a5), ("slots[{}].words[0]", 1 << 50), ("head", 0)])
def test_a_stray_store_into_a_ring_is_damage_and_spoils_no_other_event(core, tmp_path, member, number):
    changed = patched(core, tmp_path, {f"{RING}.{member.format(first_slot_from(core, RING, 20))}": number})
    assert set(times(rows(changed, "trace", status=3))) <= set(times(rows(core, "trace")))


def test_a_cut_core_gives_only_true_events_and_is_not_called_whole(tour, tmp_path):
    def brief(events):
        return {(event["time_ns"], event["cpu"], event["text"]) for event in events if event["event"] != "lost"}

    whole, data, statuses = brief(rows("--no-debuginfo", tour, "trace")), tour.read_bytes(), set()
    for size in range(len(data) // 40, len(data), len(data) // 40):
        (tmp_path / "cut").write_bytes(data[:size])
        status = ktinspect("--no-debuginfo", tmp_path / "cut", "trace").returncode
        found = brief(rows("--no-debuginfo", tmp_path / "cut", "trace", status=status))
        assert found == whole if status == 0 else found <= whole
        statuses.add(status)
    assert statuses == {0, 1, 3}


def test_a_deferred_log_line_reads_the_same_in_a_core_a_record_and_on_the_console(core, console):
    line = next(line for line in rows(core, "log") if line["subsystem"] == "bank")
    assert re.fullmatch(r"transfer \d+ moved 10 from \w+ to \w+", line["text"])
    assert line in rows(console, "log") and f"bank: {line['text']}" in console.read_text()


def test_only_a_privileged_task_may_trace(core):
    assert "user-visitor: may neither trace nor take stackshots" in [line["text"] for line in rows(core, "log")]


def test_the_ring_size_is_a_sysctl(core):
    assert row(core, "sysctl", "debug.ktr.entries")["value"] == str(value(core, "kt_trace_default.tracer->cpus[0].ring.count"))


def compiled(compiler, body, *flags):
    source = f"#include <kt/log.h>\n#include <kt/trace.h>\nKT_TRACE_GROUP(net, 2, 1);\nKT_LOG_SUBSYSTEM(net);\n{body}\n"
    return run(*compiler.split(), "-O2", "-Wall", "-Wextra", "-Werror", "-fno-pie", "-fcf-protection=none", "-S", "-o", "-",
               f"-I{ROOT}/stub/include", *flags, "-", input=source)


@pytest.mark.parametrize("compiler", ["gcc -xc", "clang -xc", "clang -xc++"])
def test_a_disabled_event_is_one_load_and_one_branch(compiler):
    done = compiled(compiler, 'void f(unsigned len, void *peer) { KT_TRACE(net, rx, "len=%u peer=%p", len, peer); }')
    assert done.returncode == 0, done.stderr
    path = re.findall(r"^\t([a-z]\w*)(.*)(?<!%rsp)$", done.stdout.split("\tret")[0], re.M)  # less the frame of f
    assert sum("kt_site_" in operands for _, operands in path) == 1
    assert [name for name, _ in path if not name.startswith(("mov", "test", "cmp"))] == ["jne"] and len(path) <= 3


@pytest.mark.parametrize("compiler", ["gcc -xc", "clang -xc"])
@pytest.mark.parametrize("call", ["KT_TRACE(net, rx", "KT_LOG(net, KT_LOG_INFO"])
def test_the_compiler_checks_formats(compiler, call):
    assert compiled(compiler, f'void f(void) {{ {call}, "%d", 1); }}').returncode == 0
    assert "format" in compiled(compiler, f'void f(void) {{ {call}, "%s", 1); }}').stderr
    assert "negative" in compiled(compiler, f'void f(void) {{ {call}, "%f", 1.5); }}').stderr


def test_an_event_that_is_compiled_out_leaves_nothing():
    body = 'void f(void) { KT_TRACE(net, rx, "a secret"); }'
    assert "a secret" in compiled("gcc -xc", body).stdout
    done = compiled("gcc -xc", body, "-DKT_TRACE_COMPILED(class,subclass)=0")
    assert done.returncode == 0 and "a secret" not in done.stdout and "kt_trace_emit" not in done.stdout
