"""Real gdb and lldb on a served core, and gdb's macros."""
import contextlib
import json
import os
import re
import signal
import subprocess

import pytest
from harness import BUILD, GDB, KTINSPECT, LIMIT, LLDB, ROOT, functions, gdb, ktinspect, must, printed, row, rows, run
from lab import lab, truth

SOURCE = f"source {ROOT}/macros/kt.py"
MACROS = {"paniclog": "panic", "showallstacks": "bt --all", "showkdebugtrace -n 40": "trace -n 40", "showrecount": "account",
          "showsysctls debug": "sysctl debug", "systemlog": "log", "kt waits": "waits", "kt print demo_bank": "print demo_bank"}


@pytest.fixture(autouse=True)
def library(monkeypatch):
    monkeypatch.setenv("KTINSPECT_LIBRARY", str(BUILD / "libktinspect.so.1"))
    monkeypatch.setenv("KTINSPECT_GDB", GDB)


@contextlib.contextmanager
def served(*words):
    server = subprocess.Popen([KTINSPECT, "--json", *words], stdout=subprocess.PIPE, text=True)
    try:
        yield json.loads(server.stdout.readline())["address"]
    finally:
        server.send_signal(signal.SIGTERM)
        assert server.wait(LIMIT) == 0


def script(*commands):
    return [word for command in commands for word in ("-ex", command)]


def backtraces(output):
    """The functions of each thread in the output of `thread apply all bt`, by the server's id."""
    parts = re.split(r"^Thread \d+ \(Thread (\d+) .*$", output, flags=re.M)[1:]
    return {int(tid): re.findall(r"^#\d+ +(?:0x\w+ (?:\[PAC\] )?in )?(\S+) \(", text, re.M)
            for tid, text in zip(parts[::2], parts[1::2])}


def test_gdb_lists_every_task_of_a_filtered_kaslr_dump_and_unwinds_them_as_linux_did():
    folder = lab("amd64-6.1-kdump-oops")
    dump = folder / "core.d31.zlib"
    output = must(KTINSPECT, "-k", folder, dump, "gdb", "-nx", "-batch", *script(
        "set width 0", "set print frame-arguments none", "info threads", "print/x &init_task", "kt print init_task.pid",
        "thread apply all bt"))
    tasks = re.findall(r"^/proc/\d+/task/(\d+)/stat:\d+ \((task-\d+)\)", truth(folder, "task-stat"), re.M)
    listed = re.findall(r'^[* ] +\d+ +Thread (\d+) "(.*?)"', output, re.M)
    assert len(tasks) == 200 and set(tasks) < set(listed) and len(listed) == len(rows(dump, "threads"))
    assert printed(output) == ["0x" + re.search(r"^(\w+) D init_task$", truth(folder, "kallsyms"), re.M)[1]]
    assert re.search(r"^\(pid_t\) 0$", output, re.M)

    stacks = backtraces(output)
    for tid, _ in tasks:
        said = re.findall(rf"/task/{tid}/stack:\[<0>\] (\w+)", truth(folder, "task-stack"))[:-1]
        # gdb names a system call's entry for the function that is inlined there.
        said = [name for name in said if not name.startswith("__x64_")]
        assert len(said) > 1 and [name for name in stacks[int(tid)] if name in said] == said
        assert stacks[int(tid)][-2:] == ["entry_SYSCALL_64", "??"]
    crash = stacks[int(listed[0][0])]
    assert listed[0][1] == "crasher" and crash[0].startswith("ktlab_") and "ksys_write" in crash and "??" not in crash[:-1]


def test_gdb_crosses_a_trap_and_an_interrupts_stack():
    folder = lab("amd64-6.1-qemu-irq")
    output = must(KTINSPECT, "-k", folder, folder / "core.kdump", "gdb", "-nx", "-batch", *script("thread apply 1 bt"))
    (stack,) = backtraces(output).values()
    landmarks = ["panic", "asm_exc_invalid_op", "ktlab_expired", "asm_sysvec_apic_timer_interrupt", "ksys_write"]
    # The timer may have struck the softirq of an earlier tick.
    assert list(dict.fromkeys(name for name in stack if name in landmarks)) == landmarks and "Backtrace stopped" not in output


def test_plain_gdb_sees_a_served_core_as_it_does_the_file_and_changes_nothing(arch, crashed):
    folder = crashed("null-deref") if arch.name == "x86_64" else crashed("null-deref", "--arch", arch.name)
    core, image = folder / "core.vmcore", folder / "kernel.elf"
    look = ["print demo_bank", "print/x $pc", "print/x $sp", f"print/x {arch.argument}"]
    output = gdb(image, commands=[f"target remote | {KTINSPECT} {core} serve -", "print demo_counter = 1", "continue", *look,
                                  "thread apply all bt"])
    assert printed(output) == printed(gdb(image, core, commands=look))
    assert "Cannot access memory" in output and "cannot run" in output
    ours = {thread["tid"]: functions(thread) for thread in rows(core, "bt", "--all")}
    assert {tid: stack[:2] for tid, stack in backtraces(output).items()} == {tid: stack[:2] for tid, stack in ours.items()}


def test_a_server_takes_clients_in_turn_on_loopback_or_a_private_socket(core, image, tmp_path_factory):
    with served(core, "serve", ":0") as address:
        assert address.startswith("127.0.0.1:")
        assert "demo_null_deref" in gdb(image, commands=[f"target remote {address}", "bt"])
        assert "demo_null_deref" in run(LLDB, "--no-lldbinit", "--batch", image, "-o", f"gdb-remote {address}", "-o", "bt").stdout
        left_out = re.findall(r"NULL +\w+ (\w+)", must("readelf", "-lW", core))[0]
        line = f"panic; log; search demo_bank; whatis {left_out}"
        assert rows(f"remote:{address}", "-c", line, status=3) == rows(core, "-c", line, status=3)
    path = tmp_path_factory.mktemp("s") / "s"
    with served(core, "serve", path):
        assert os.stat(path).st_mode & 0o77 == 0
        assert "in use" in ktinspect(core, "serve", path).stderr
    assert not path.exists()


def test_what_cannot_be_served_is_refused(core, console, image):
    for words, cause in (((console, "serve", "-"), "needs a core"), ((core, "serve", image), "not a socket")):
        done = ktinspect(*words)
        assert done.returncode == 1 and cause in done.stderr
    done = ktinspect(core, "gdb", env={**os.environ, "KTINSPECT_GDB": "no-such-gdb"})
    assert done.returncode == 1 and "cannot start no-such-gdb" in done.stderr


def answers(*arguments, before=(), after=()):
    commands = [word for macro in MACROS for word in ("echo @@@\\n", macro)]
    done = run(GDB, "-nx", "-batch", *arguments, *script(*before, SOURCE, *commands, "echo @@@\\n", *after))
    return done.stdout.split("@@@\n")[1:]


def test_the_macros_agree_with_the_command_on_a_core_plain_or_served(core, image, tmp_path):
    expected = [must(KTINSPECT, core, *command.split()) for command in MACROS.values()]
    assert all(expected[:-2])
    assert answers(image, core, after=[f"savekdebugtrace '{tmp_path}/a b'"])[:-1] == expected
    assert answers(image, before=[f"target remote | {KTINSPECT} {core} serve -"])[:-1] == expected
    must(KTINSPECT, core, "trace", "--export", "kdebug", "-o", tmp_path / "direct")
    assert (tmp_path / "a b").read_bytes() == (tmp_path / "direct").read_bytes()


def test_the_macros_agree_with_the_command_on_a_running_kernel_and_leave_gdb_working(boot):
    kernel = boot("idle", "--cpus", "2")
    *seen, rest = answers(
        kernel.image, before=["set remotetimeout 30", f"target remote {kernel.socket}", "break demo_tick", "continue"],
        after=["kt print demo_counter", "continue", "kt print demo_counter", "kt sysctl kern.hostname=gdb", "print hostname"])
    first, second = map(int, re.findall(r"int\) (\d+)", rest))
    assert second == first + 1 and '"gdb' in printed(rest)[0]
    assert "demo_tick" in seen[1]

    # gdb's `disconnect` leaves the kernel stopped, so the command finds the same moment.
    seen = answers(kernel.image, before=["set remotetimeout 30", f"target remote {kernel.socket}"], after=["disconnect"])
    line = ";".join(MACROS.values())
    assert "".join(seen[:-1]) == must(KTINSPECT, "--link-timeout", LIMIT, f"remote:{kernel.socket}", "-c", line)


def test_the_macros_have_help_and_report_errors(core, image):
    names = [macro.split()[0] for macro in MACROS] + ["savekdebugtrace"]
    output = gdb(commands=[SOURCE, *(f"help {name}" for name in names), "kt help bt", "paniclog", "complete kt sysc"])
    assert all(f"Usage: {name}" in output for name in names)
    assert "backtraces" in output and "There is no target" in output and "kt sysctl" in output
    output = gdb(image, core, commands=[SOURCE, "kt nonsense", "kt print nothing", "kt --json print demo_counter"])
    assert "no command nonsense" in output and "no symbol nothing" in output and "Python" not in output
    assert json.loads(output.splitlines()[-1]) == row(core, "print", "demo_counter")
