"""Which of a Linux log's reports ended the kernel. The logs are ours, in the kernel's own words."""
import re
import time

import pytest
from harness import KTINSPECT, functions, must, row, rows

MONTH = 30 * 86400
END = "---[ end trace 0000000000000000 ]---"


def trace(tid, *names, cpu=0):
    calls = "".join(f" {name}+0x10/0x40\n" for name in names)
    return f"CPU: {cpu} PID: {tid} Comm: task{tid} Not tainted 6.1.0-test #1\nCall Trace:\n <TASK>\n{calls} </TASK>\n"


def oops(function, tid, end=END):
    head, rest = trace(tid, "caller", "ret_from_fork").split("\n", 1)
    return (f"BUG: kernel NULL pointer dereference, address: {tid:016x}\nOops: 0000 [#1] SMP\n{head}\n"
            f"RIP: 0010:{function}+0x4/0x20\n{rest}Modules linked in: valve\nCR2: {tid:016x}\n{end}")


def warning(function, tid=9):
    return f"WARNING: CPU: 0 PID: {tid} at lib/x.c:1 {function}+0x1/0x2\n{trace(tid, 'caller')}{END}"


def hung(function, tid=57):
    return (f"INFO: task task{tid}:{tid} blocked for more than 120 seconds.\nCall Trace:\n <TASK>\n"
            f" schedule+0x5a/0xd0\n {function}+0x20/0x80\n </TASK>")


def soft_lockup(function, tid=12):
    return f"watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [task{tid}:{tid}]\n{trace(tid, function)}"


def kasan(function, tid=9):
    return f"BUG: KASAN: use-after-free in {function}+0x10/0x40\n{trace(tid, function)}{'=' * 66}"


def panic(message, function=None, tid=9):
    return (f"Kernel panic - not syncing: {message}\n{trace(tid, 'panic', function) if function else ''}"
            f"Kernel Offset: disabled\n---[ end Kernel panic - not syncing: {message} ]---")


OOM = panic("Out of memory: system-wide panic_on_oom is enabled", "out_of_memory")
FATAL, SYSRQ = panic("Fatal exception"), panic("sysrq triggered crash")
HUNG, WARNED = panic("hung_task: blocked tasks", "watchdog", 30), panic("kernel: panic_on_warn set ...", "__warn")
# The reports with the second at which each begins, and which of them is the cause.
STORIES = {
    "a hung task, then memory runs out": ([(100, hung("drain")), (117, OOM)], 1),
    "a warning, then memory runs out at once": ([(100, warning("check")), (100.001, OOM)], 1),
    "a lockup, then a panic that names hanging": ([(100, soft_lockup("spin")), (101, panic("firmware hung", "watch"))], 1),
    "a lockup, then the panic for hung tasks": ([(100, soft_lockup("spin")), (101, HUNG)], 1),
    "a hung task, then the panic for a lockup": ([(100, hung("drain")), (101, panic("softlockup: hung tasks", "tick"))], 1),
    "a hung task long before the panic for others": ([(100, hung("drain")), (9000, HUNG)], 1),
    "the last pass over hung tasks": ([(100, hung("old")), (220, hung("new")), (220.01, hung("next", 58)), (221, HUNG)], 1),
    "a lockup that is made a panic": ([(5, warning("check")), (100, soft_lockup("spin")),
                                       (108, panic("softlockup: hung tasks", "tick", 12))], 1),
    "a warning that is made a panic": ([(5, warning("old")), (100, warning("new")), (100.01, WARNED)], 1),
    "a warning in another thread than the one made a panic": (
        [(100, warning("fatal")), (100.001, warning("bystander", 10)), (100.01, WARNED)], 0),
    "a sanitizer's report that is made a panic": ([(100, kasan("read")), (100.01, panic("kasan.fault=panic set ...", "f"))], 0),
    "an oops, and sysrq a month on": ([(100, oops("old", 5)), (MONTH, SYSRQ)], 1),
    "an oops, and sysrq at once": ([(100, oops("old", 5)), (100.001, SYSRQ)], 1),
    "an oops, and a fatal one a month on": ([(100, oops("old", 5)), (MONTH, oops("new", 6)), (MONTH + 0.01, FATAL)], 1),
    "an oops, and a fatal one a moment on": ([(100, oops("old", 5)), (100.1, oops("new", 6)), (100.11, FATAL)], 1),
    "an oops, and one that starts kdump": ([(100, oops("old", 5)), (101, oops("new", 6, end=""))], 1),
    "an oops, and a panic whose own oops is lost": ([(100, oops("old", 5)), (MONTH, FATAL)], 1),
    "an oops, and init exits by itself": ([(100, oops("old", 5)), (101, panic("Attempted to kill init! exitcode=0x100"))], 1),
    "an oops that kills init": ([(100, oops("new", 1)), (100.1, panic("Attempted to kill init! exitcode=0x9"))], 0),
    "two CPUs that oops together": ([(100, oops("first", 5)), (100.0002, oops("second", 6)), (100.01, FATAL)], 0),
    "a thread that oopses again as it dies": ([(100, oops("first", 5)), (100.5, oops("second", 5)), (100.51, FATAL)], 0),
    "an oops that dumps ftrace's buffers before its end": (
        [(100, oops("new", 5, end="Dumping ftrace buffer:")), (200, FATAL)], 0),
    "an oops, and a storm of warnings before its panic": (
        [(100, oops("new", 5)), *[(100.1 + number / 100, warning("check", 10)) for number in range(70)], (101, FATAL)], 0),
    "an oops, and a lockup that ends the log a month on": ([(100, oops("old", 5)), (MONTH, soft_lockup("spin"))], 1),
    "a lockup, and others a month on": (
        [(100, soft_lockup("old")), (MONTH, soft_lockup("first")), (MONTH + 28, soft_lockup("again"))], 1),
    "an oops, and the hang that it leaves": ([(100, oops("first", 5)), (340, hung("drain")), (460, hung("drain"))], 0),
    "an oops, and only a warning a month on": ([(100, oops("first", 5)), (MONTH, warning("check"))], 0),
    "a run of oopses, and no end": ([(100, oops("old", 4)), (MONTH, oops("first", 5)), (MONTH + 3, oops("second", 6))], 1),
}


def written(folder, reports, stamps=True):
    lines = [(start + number / 1e5, line) for start, text in reports for number, line in enumerate(text.splitlines())]
    (folder / "log").write_text("".join(f"[{time:12.6f}] " * stamps + f"{line}\n" for time, line in lines))
    return folder / "log"


@pytest.mark.parametrize("story", STORIES)
def test_the_cause_is_what_ended_the_kernel_and_every_command_agrees(tmp_path, story):
    reports, index = STORIES[story]
    path = written(tmp_path, reports)
    listed, summary, stack, triaged = rows(path, "panic"), row(path, "summary"), row(path, "bt"), row("triage", path)
    cause = listed[index]
    assert [report["message"] for report in listed] == [text.splitlines()[0] for _, text in reports]
    assert [report["survived"] for report in listed] == [at < index for at in range(len(reports))]
    assert summary["first_panic"] == cause and stack["tid"] == cause["tid"] and set(functions(cause)) <= set(functions(stack))
    assert (triaged["signature"], triaged["message"]) == (cause["signature"], cause["message"])
    assert [(report["message"], report["time_ns"]) for report in summary["earlier"]] == [
        (text.splitlines()[0], round(start * 1e9)) for start, text in reports[:index]]
    assert not index or cause["signature"] not in [report["signature"] for report in listed[:index]]


@pytest.mark.parametrize("story", ["a hung task, then memory runs out", "an oops, and sysrq a month on",
                                   "an oops, and a fatal one a month on"])
def test_with_no_times_an_unrelated_report_is_still_not_the_cause(tmp_path, story):
    reports, index = STORIES[story]
    assert row(written(tmp_path, reports, stamps=False), "summary")["panic"] == reports[index][1].splitlines()[0]


@pytest.mark.parametrize("prefix", ["%b %d %T web1 kernel:", "[%a %b %e %T %Y]", "%Y-%m-%dT%T+0100 web1 kernel:"])
@pytest.mark.parametrize("story", [story for story in STORIES if re.search("month|long before|last pass|ftrace", story)])
def test_a_loggers_dates_serve_in_place_of_the_kernels_times(tmp_path, story, prefix):
    reports, index = STORIES[story]
    (tmp_path / "dated").write_text("".join(f"{time.strftime(prefix, time.gmtime(1.7e9 + start))} {line}\n"
                                            for start, text in reports for line in text.splitlines()))
    assert row("triage", tmp_path / "dated")["signature"] == rows(written(tmp_path, reports), "panic")[index]["signature"]


def test_another_hosts_oops_is_not_the_cause(tmp_path):
    hosts = [("alpha", oops("old", 5)), ("beta", oops("new", 6)), ("beta", FATAL)]
    (tmp_path / "log").write_text("".join(f"Nov 14 22:15:00 {host} kernel: {line}\n"
                                          for host, text in hosts for line in text.splitlines()))
    triaged = row("triage", tmp_path / "log")
    assert (triaged["signature"], triaged["hostname"]) == ("1:NULL pointer dereference:new|caller", "beta")


@pytest.mark.parametrize("arguments, cause", [("elfcorehdr=0x2f000000", "BUG: kernel NULL"), ("quiet", "Kernel panic")])
def test_a_panic_of_kdumps_own_kernel_does_not_hide_the_crash(tmp_path, arguments, cause):
    boot = f"Linux version 6.1.0-test (a@b) #1\nKernel command line: ro {arguments}"
    path = written(tmp_path, [(9000, oops("first", 5, end="")), (0, boot), (4, OOM)])
    assert row(path, "summary")["panic"].startswith(cause)


def test_the_oom_killers_report_is_part_of_its_panic_and_lends_the_trace_that_an_oops_withholds(tmp_path):
    killer = f"task9 invoked oom-killer: gfp_mask=0xcc0, order=0\n{trace(9, 'dump_header', 'out_of_memory', 'grab')}"
    message = "Out of memory: system-wide panic_on_oom is enabled"
    traced = row(written(tmp_path, [(100, killer), (101, panic(message, "out_of_memory"))]), "panic")
    old, lent = rows(written(tmp_path, [(5, oops("old", 5)), (100, killer), (101, panic(message))]), "panic")
    assert (traced["signature"], lent["signature"]) == (f"1:Kernel panic - not syncing: {message}:out_of_memory",
                                                        f"1:Kernel panic - not syncing: {message}:out_of_memory|grab")
    assert (old["survived"], lent["survived"], lent["tid"]) == (True, False, 9)


def test_the_summary_lists_what_the_kernel_survived_with_its_times(tmp_path):
    noise = [(second, warning("check")) for second in range(200, 210)]
    text = must(KTINSPECT, written(tmp_path, [(100, oops("old", 5)), *noise, (MONTH, SYSRQ)]))
    assert "Panic    Kernel panic - not syncing: sysrq" in text and "a panic prints no trace" in text
    assert "Earlier  at 0:01:40, BUG: kernel NULL" in text and "at 0:03:29, WARNING" in text and "(9 more" in text
