"""D scripts in the example kernel, whose scenario `files` does rounds of known reads and writes."""
import os
import re
import shutil
import signal
import subprocess
import tempfile
from fractions import Fraction
from pathlib import Path

import pytest
from harness import (ARCHES, BUILD, KTINSPECT, LARGE, LIMIT, ROOT, Kernel, functions, ktinspect, must, parse, rows, value,
                     wait_until)

MACROS = ROOT / "macros"
ASLEEP = "thread_sleep sys_await_round"
on_one_architecture = pytest.mark.parametrize("kernel", ["x86_64"], indirect=True)


@pytest.fixture(scope="module", params=LARGE)
def kernel(request):
    folder = Path(tempfile.mkdtemp())
    booted = Kernel(folder, ARCHES[request.param], "files", "--cpus", "2")
    booted.remote = f"remote:{booted.socket}"
    booted.wait_for("scenario: files")
    wait_until(lambda: "copier" in ktinspect(booted.remote, "threads").stdout, "the workload")
    must(KTINSPECT, booted.remote, "sysctl", "files.rounds=0")
    yield booted
    booted.stop()
    shutil.rmtree(folder)


def copier_waits(kernel):
    return ASLEEP in " ".join(functions(rows(kernel.remote, "bt", "copier")[0]))


def command(kernel, count, script, *words, settings=""):
    """The kernel stays stopped between the two commands, so the script sees every round whole."""
    wait_until(lambda: copier_waits(kernel), "the last round to end")
    if not isinstance(script, Path):
        (kernel.folder / "script.d").write_text(script)
        script = kernel.folder / "script.d"
    return [kernel.remote, "-c", f"{settings}sysctl files.rounds={count}; probe -s {script} {' '.join(words)}"]


def events(kernel, count, script, *words):
    (kernel.folder / "end.d").write_text(f"syscall::await_round:entry /++rounds_ == {count}/ {{ exit(0); }}")
    found = rows(*command(kernel, count, script, "-s", str(kernel.folder / "end.d"), *words))
    return [event for event in found if event["command"] == "probe" and event.get("function") != "await_round"]


def text(found):
    return "".join(event["text"] for event in found)


def totals(found):
    return [(each["name"], row) for event in found for each in event.get("aggregations", []) for row in each["rows"]]


def flow(found):
    return re.findall(r"([-=]>|<[-=]) (write|sys_write|demo_\w+)", text(found))


def code_of(kernel, function):
    return rows(kernel.remote, "memory", function, "16")[0]["bytes"]


def test_the_flow_of_a_call_nests_across_a_tail_call_a_recursion_and_a_sleep(kernel):
    found = events(kernel, 1, MACROS / "flow.d", "write")
    inward = ["demo_flush"] + 3 * ["demo_store"]
    assert flow(found) == [("=>", "write"), ("->", "sys_write"), ("->", "demo_alloc"), ("<-", "demo_alloc"),
                           *[("->", name) for name in inward], *[("<-", name) for name in reversed(inward)],
                           ("->", "demo_free"), ("<-", "demo_free"), ("<-", "sys_write"), ("<=", "write")]
    times = [event["values"][0] for event in found if event["function"] in inward and event["name"] == "return"]
    assert times == sorted(times) and times[0] >= 900_000


@pytest.mark.parametrize("script", ["sizes.d", "sizes-each-second.d"])
@on_one_architecture
def test_sizes_are_counted_exactly(kernel, script):
    counts = {}
    for _, row in totals(events(kernel, 3, MACROS / script)):
        for bucket in row["buckets"]:
            key = (*row["keys"], bucket["value"])
            counts[key] = counts.get(key, 0) + bucket["count"]
    assert counts == {("copier", "write", 1): 3, ("copier", "write", 16): 6, ("copier", "write", 256): 3,
                      ("copier", "read", 16): 3, ("copier", "read", 512): 3}


@on_one_architecture
def test_a_leak_is_counted_against_its_caller(kernel):
    shown = text(events(kernel, 3, MACROS / "leaks.d", "demo_alloc", "demo_free"))
    assert re.search(r"CALLER\n +3 +15  kernel`sys_write\+0x\w+\n$", shown)


@on_one_architecture
def test_speculation_keeps_only_the_calls_that_fail(kernel):
    found = events(kernel, 2, MACROS / "failures.d", "write")
    assert flow(found) == 2 * [("=>", "write"), ("->", "sys_write"), ("->", "demo_alloc"), ("<-", "demo_alloc"),
                               ("<-", "sys_write"), ("<=", "write")]
    assert text(found).count("errno 27") == 2


@on_one_architecture
def test_arguments_and_results_are_shown(kernel):
    shown = text(events(kernel, 1, MACROS / "arguments.d", "sys_read"))
    assert re.findall(r"sys_read\(\w+, (\w+),.*\n.*returned (.*)", shown) == [("0x10", "16"), ("0x200", "512"), ("0x1", "-14")]


def test_a_script_sees_types_stacks_user_memory_and_every_provider(kernel):
    found = events(kernel, 1, """
        fbt::demo_sum:entry { trace(args[0]); trace(args[1]); trace(args[2]); trace(args[7]); trace(args[8]); }
        fbt::demo_flush:entry /args[0]->size == 300/ { trace(`current_thread->name); trace(curthread->tid == tid); }
        fbt::demo_store:return /0/ {}
        fbt::demo_flush:return /0/ {}
        fbt::demo_store:entry /!args[1] && args[0]->size == 1/ { stack(3); ustack(2); }
        sdt:::write-done /arg1 == 1/ { trace(copyinstr(arg0)); trace(probefunc); }
        syscall::read:entry /!arg0/ { trace(*(int *)arg0); }
        ERROR { trace(arg4); }
        sdt:sched::switch { @switches = count(); }
        profile-997 { @samples = count(); }
        tick-2ms { @ticks = count(); }""")
    values = [event["values"] for event in found if event["kind"] == "firing"]
    stacks = [[re.sub(r"kernel`|\+.*", "", frame) for frame in stack] for stack in values.pop(1)]
    assert values == [[1, -2, -4, 8, -9], ["hello, file", "sys_write"], ["copier", 1], [1]]
    assert stacks == [["demo_store", "demo_store", "sys_write"], ["user_syscall", "user_copier"]]
    assert [event["what"] for event in found if event["kind"] == "error"] == ["invalid address"]
    assert {name for name, row in totals(found) if row["value"]} == {"@switches", "@samples", "@ticks"}


def test_a_script_divides_64_bits_and_has_the_kernels_word(kernel):
    pairs = [(2**63 - 1, 10), (-2**63 + 1, 2**32 + 1), (2**40, -2**40), (2**32, 1), (7, 2**33), (-7, 2), (2**62, 2**61 + 1)]
    script = "".join(f"a = {left}LL; b = {right}LL; trace(a / b); trace(a % b); trace((uint64_t)a / (uint64_t)b);"
                     for left, right in pairs)
    found = rows(kernel.remote, "probe", "-n", f"BEGIN {{ {script} trace(sizeof(size_t)); exit(0); }}")
    quotients = [int(Fraction(*pair)) for pair in pairs]
    expected = [(whole, left - whole * right, (left % 2**64) // (right % 2**64))
                for whole, (left, right) in zip(quotients, pairs)]
    assert found[0]["values"] == [*sum(expected, ()), kernel.arch.word]


@pytest.mark.parametrize("kernel", ["i386"], indirect=True)
def test_an_argument_or_a_result_that_is_wider_than_a_register_is_refused(kernel):
    for script in ("memory_accessible:entry { trace(args[0]); }", "memory_accessible:entry { trace(args[1]); }",
                   "board_wall_time:return { trace(args[1]); }"):
        done = ktinspect(kernel.remote, "probe", "-n", script)
        assert done.returncode == 2 and "wider than a register" in done.stderr, done.stderr


def start(kernel, *words, **options):
    process = subprocess.Popen(["timeout", str(LIMIT), *words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                               start_new_session=True, **options)
    assert process.stdout.readline()
    return process


@on_one_architecture
def test_probes_come_off_however_the_client_ends(kernel):
    before = code_of(kernel, "demo_tick")
    script = kernel.folder / "run.d"
    script.write_text('#!/usr/bin/env -S ktinspect probe -qs\ndemo_tick:entry { @ = count(); }\n'
                      'tick-10ms { printf("tick\\n"); } END { printf("the end\\n"); }')
    script.chmod(0o755)
    path = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}
    with start(kernel, script, kernel.remote, env=path) as client:
        os.kill(int(Path(f"/proc/{client.pid}/task/{client.pid}/children").read_text()), signal.SIGTERM)
        assert re.search(r"the end\n\n +[1-9]\d*\n$", client.stdout.read())
    assert code_of(kernel, "demo_tick") == before
    with start(kernel, KTINSPECT, "--json", kernel.remote, "probe", "-s", script) as client:
        client.stdout.close()
    assert code_of(kernel, "demo_tick") == before
    with start(kernel, KTINSPECT, kernel.remote, "probe", "-x", "lease=1s", "-qs", script) as client:
        os.killpg(client.pid, signal.SIGKILL)
    wait_until(lambda: code_of(kernel, "demo_tick") == before, "the lease to end")


@on_one_architecture
def test_what_probes_need_has_none_and_an_error_names_its_place(kernel):
    listed = {row["function"] for row in rows(kernel.remote, "probe", "-l", "-P", "fbt")}
    assert {"demo_tick", "thread_sleep"} <= listed and not listed & {"kt_port_cpu", "board_cpu", "kt_probe_run"}
    done = ktinspect(kernel.remote, "probe", "-n", "BEGIN {\n  `demo_counter = 1; }")
    assert done.returncode == 2 and "line 2, column 3: a script cannot write" in done.stderr and "usage" not in done.stderr
    assert ktinspect(kernel.remote, "probe", "-n", "BEGIN { exit(7); }").returncode == 7


@on_one_architecture
def test_a_lowered_size_and_a_firing_within_a_probe_are_told(kernel):
    script = "fbt::board_time_ns:entry {} tick-1ms { trace(timestamp); exit(0); }"
    done = ktinspect(kernel.remote, "probe", "-b", "1g", "-x", "dynvarsize=8k", "-qn", script)
    assert re.search(r"bufsize is lowered to \d+ bytes", done.stderr) and "dynvarsize" not in done.stderr
    assert re.search(r"[1-9]\d* firings? within another probe did not run", done.stderr) and done.returncode == 0
    assert not ktinspect(kernel.remote, "probe", "-qn", "tick-1ms { trace(timestamp); exit(0); }").stderr


def test_a_core_has_the_records_the_totals_and_true_backtraces(kernel):
    """This is the last, since it ends the kernel."""
    script = "fbt:::return /0/ {} syscall::write:return { @[arg0] = count(); } syscall::read:return { trace(arg0); }"
    done = ktinspect("--json", *command(kernel, 2, script, settings="sysctl files.panic=1; "))
    expected = [("@", {"keys": [key], "value": count}) for key, count in [(-27, 2), (1, 2), (300, 2), (16, 4)]]
    assert done.returncode == 3 and totals(parse(done.stdout)) == expected
    core = kernel.folder / "core.vmcore"
    wait_until(core.exists, "the core")
    found = rows("--no-debuginfo", core, "probe")
    assert totals(found) == expected and [event["values"] for event in found[:-1]] == 2 * [[16], [512], [-14]]
    assert value(core, "pending_count") > 0
    for stack in rows(core, "bt", "--all"):
        assert "kt_arch_gates" not in functions(stack), stack
    assert re.search(r"sys_await_round .*syscall_dispatch kernel_trap", " ".join(functions(rows(core, "panic")[0])))
    assert "kt_arch_gates" not in kernel.gdb("thread apply all bt", "disconnect")
