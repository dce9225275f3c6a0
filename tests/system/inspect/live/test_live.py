"""remote:ADDRESS, on the example kernel and on Linux behind QEMU's gdb server."""
import contextlib
import itertools
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import tty
from pathlib import Path

import pexpect
import pytest
from harness import (ARCHES, BUILD, KTINSPECT, LIMIT, ROOT, Kernel, functions, gdb, ktinspect, parse, printed, row, rows, value,
                     wait_until)
from lab import lab, manifest

PATIENT = f"--link-timeout={LIMIT}"


@pytest.fixture(scope="module")
def kernel():
    with tempfile.TemporaryDirectory() as folder:
        booted = Kernel(Path(folder), ARCHES["x86_64"], "idle", "--cpus", "2")
        booted.wait_for("scenario: idle")
        yield booted
        booted.stop()


def remote(kernel):
    return PATIENT, f"remote:{kernel.socket}"


def nameless(answer):
    """Events name their target."""
    return [{key: found for key, found in each.items() if key not in ("origin", "target")} for each in answer]


def counter(*target):
    return row(*target, "print", "demo_counter")["value"]


@contextlib.contextmanager
def relay(kernel, open_near_end, spoil=lambda data: data):
    """Passes bytes between the kernel's socket and another descriptor. Yields all that the near end sent."""
    sent, done = bytearray(), threading.Event()

    def pump():
        with socket.socket(socket.AF_UNIX) as far, contextlib.suppress(OSError):
            near = open_near_end()
            far.connect(str(kernel.socket))
            while not done.is_set():
                for ready in select.select([near, far.fileno()], [], [], 0.05)[0]:
                    data = os.read(ready, 65536)
                    if not data:
                        return
                    sent.extend(data if ready == near else b"")
                    os.write(far.fileno() if ready == near else near, spoil(data))

    thread = threading.Thread(target=pump)
    thread.start()
    yield sent
    done.set()
    thread.join(LIMIT)


@contextlib.contextmanager
def over_tcp(kernel, **options):
    with socket.create_server(("127.0.0.1", 0)) as server, contextlib.ExitStack() as stack:
        server.settimeout(LIMIT)
        with relay(kernel, lambda: stack.enter_context(server.accept()[0]).fileno(), **options) as sent:
            yield f"remote:127.0.0.1:{server.getsockname()[1]}", sent


def test_a_running_kernel_and_the_core_pulled_from_it_give_the_same_answers(arch, boot, tmp_path):
    kernel = boot("idle", "--cpus", "2")
    commands = "bt --all; log; waits; account; sysctl debug; trace -n 50; print demo_bank; print demo_counter"
    live = rows(*remote(kernel), "-c", f"{commands}; save --minimal -o {tmp_path}/core")[:-1]
    assert nameless(live) == nameless(rows(tmp_path / "core", "-c", commands))
    summary = row(tmp_path / "core", "summary")
    assert (summary["arch"], summary["cpus"], summary["panic"]) == (arch.machine, 1 if arch.is_small else 2, None)
    seen = gdb(kernel.image, tmp_path / "core", commands=["print demo_counter", "thread apply all bt"])
    assert printed(seen) == [str(live[-1]["value"])]
    assert seen.count("\nThread ") == summary["threads"] and "thread_main" in seen
    wait_until(lambda: counter(*remote(kernel)) > live[-1]["value"], "the kernel to run on")


def test_a_script_sees_one_moment_and_reads_nothing_twice(kernel):
    with over_tcp(kernel) as (target, sent):
        first, *_, last = rows(PATIENT, target, "-c", "print demo_counter; bt --all; bt --all; print demo_counter")
    reads = re.findall(rb"\$x(\w+),", sent)
    assert first["value"] == last["value"] and len(reads) == len(set(reads)) > 10


@pytest.mark.parametrize(("ending", "status"), [("error", 1), ("closed pipe", 0), (signal.SIGINT, 1),
                                                (signal.SIGTERM, -signal.SIGTERM), (signal.SIGHUP, -signal.SIGHUP)])
def test_the_kernel_is_let_go_however_a_command_ends(kernel, tmp_path, ending, status):
    command = {"error": ["print", "no_such_name"], "closed pipe": ["memory", "demo_bank", "100000"]}
    with over_tcp(kernel) as (target, sent):
        process = subprocess.Popen([KTINSPECT, PATIENT, target, *command.get(ending, ["save", "-o", tmp_path / "core"])],
                                   stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        process.stdout.close()
        if ending not in command:
            wait_until(lambda: sent.count(b",800#") > 2, "the pull to begin")
            process.send_signal(ending)
        assert process.wait(LIMIT) == status
    assert sent.endswith(b"$D;1#b0") and not list(tmp_path.iterdir())


def test_a_serial_device_and_a_noisy_line_give_right_answers(kernel):
    expected, packets, last = rows(*remote(kernel), "log"), itertools.count(), [b""]

    def spoil(data):
        """Now and then a request for memory, or a reply to one, begins with the wrong letter."""
        before, last[0] = last[0], data[-1:]
        return re.sub(rb"\$[xb]", lambda start: b"$~" if next(packets) % 11 in (2, 6) else start[0], before + data)[len(before):]

    near, device = os.openpty()
    tty.setraw(device)
    with relay(kernel, lambda: near, spoil) as sent:
        assert rows(PATIENT, f"remote:{os.ttyname(device)}@115200", "log") == expected
    os.close(near)
    os.close(device)
    assert b"-" in sent and re.search(rb"(\$x[^$]*)\1", sent)


def test_a_silent_or_dead_link_is_named(kernel, tmp_path):
    def fails(target, cause, timeout="0.2"):
        done = ktinspect("--link-timeout", timeout, target, "bt", "--all")
        assert done.returncode in (1, 3) and cause in done.stderr, done.stderr

    fails(f"remote:{tmp_path}/absent", "No such file")
    fails(f"remote:{kernel.image}", "neither a socket nor a serial device")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"remote::{silent.getsockname()[1]}"
        fails(address, "no answer in 0.2 s")
        with silent.accept()[0] as late:
            assert late.recv(4096).endswith(b"$D;1#b0")  # or a stub that woke now would stay stopped
    fails(address, "Connection refused")

    def cut(data):
        if b"$x" in data:
            raise OSError
        return data

    with socket.create_server(("127.0.0.1", 0)) as server:
        ends = []
        with relay(kernel, lambda: ends.append(server.accept()[0]) or ends[0].fileno(), cut) as sent:
            process = subprocess.Popen([KTINSPECT, PATIENT, f"remote::{server.getsockname()[1]}", "print", "demo_counter"],
                                       stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            wait_until(lambda: b"$x" in sent, "a read")
            ends[0].close()
            output, errors = process.communicate(timeout=LIMIT)
    assert process.returncode in (1, 3) and "the link was closed" in errors and not re.search(r"\d{3}", output)
    assert counter(*remote(kernel)) > 0


def test_sysctls_are_set_or_refused_in_the_kernels_words(kernel):
    assert row(*remote(kernel), "sysctl", "kern.hostname=two words")["value"] == "two words"
    assert "two words" in kernel.gdb("print hostname")
    for setting, cause in {"kern.cpus=9": "read-only", "debug.ktr.verbose=7": "range|bounds", "kern.none=1": "no such"}.items():
        done = ktinspect(*remote(kernel), "sysctl", setting)
        assert done.returncode == 1 and re.search(cause, done.stderr), done.stderr
    assert "may wait" in row(*remote(kernel), "sysctl", "kern.uptime_ms")["reason"]


def test_tracing_starts_with_a_filter_stops_and_goes_back(kernel):
    def classes(*options):
        return {event["debugid"] >> 24 for event in rows(*remote(kernel), "trace", *options) if event["debugid"]}

    assert row(*remote(kernel), "trace", "--start", "-f", "C33")["state"] == "started"
    wait_until(lambda: classes(), "an event")
    assert classes() == {33}
    row(*remote(kernel), "trace", "--stop")
    stopped, then = rows(*remote(kernel), "trace"), counter(*remote(kernel))
    wait_until(lambda: counter(*remote(kernel)) > then + 300, "the kernel to run on")
    assert rows(*remote(kernel), "trace") == stopped and stopped[-1]["event"] == "trace.stop"
    row(*remote(kernel), "trace", "--release")
    wait_until(lambda: 1 in classes("-n", "20"), "the kernel's own setting to come back")


def test_following_the_trace_yields_each_event_once(kernel):
    def brief(event):
        return event["cpu"], event["event"], event["tid"], event["text"], event["time_ns"]

    answer = rows(*remote(kernel), "-c", "trace --start --for 0.41; trace; trace --release")[:-1]
    followed = [brief(event) for event in answer if event["command_line"] != "trace"]
    assert len(followed) > 20 and sorted(followed) == sorted(brief(event) for event in answer[len(followed):])


def test_following_the_log_ends_with_a_panic_and_then_the_dead_kernel_is_read(boot, tmp_path):
    kernel = boot("null-deref", "--wait", "--cpus", "2")
    done = ktinspect("--json", *remote(kernel), "log", "--follow")
    assert done.returncode == 0 and "has panicked" in done.stderr
    wait_until((kernel.folder / "core.vmcore").exists, "the core")
    assert parse(done.stdout) == rows(kernel.folder / "core.vmcore", "log")
    assert "has panicked" in ktinspect(*remote(kernel), "trace", "--start").stderr
    commands = "panic; bt --all; stackshot; trace -n 5"
    assert nameless(rows(*remote(kernel), "-c", commands)) == nameless(rows(kernel.folder / "core.vmcore", "-c", commands))


def test_search_knows_the_kernels_memory(kernel):
    found = row(*remote(kernel), "search", "-n", "1", "--from", "sysctl_hostname", "hostname")
    assert found["symbol"].startswith("sysctl_hostname+")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_python_script_only_after_its_pull_has_been_undone(kernel, tmp_path, number):
    script = f"import ktinspect; ktinspect.Target('{remote(kernel)[1]}', link_timeout={LIMIT}).rows('save -o {tmp_path}/core')"
    process = subprocess.Popen([sys.executable, "-B", "-c", script], stderr=subprocess.DEVNULL,
                               env={"PYTHONPATH": ROOT / "macros", "KTINSPECT_LIBRARY": BUILD / "libktinspect.so.1"})
    wait_until(lambda: list(tmp_path.iterdir()), "the pull to begin")
    process.send_signal(number)
    assert process.wait(LIMIT) == -number and not list(tmp_path.iterdir())


def test_a_stackshot_is_taken_now(kernel, tmp_path):
    *threads, shot = rows(*remote(kernel), "-c", f"threads; stackshot -o {tmp_path}/shot")
    assert {thread["tid"] for thread in rows(tmp_path / "shot", "threads")} == {thread["tid"] for thread in threads}
    wait_until(lambda: row(*remote(kernel), "stackshot")["time_ns"] > shot["time_ns"], "a later stackshot")


def test_the_shell_stops_the_kernel_only_for_a_command_or_when_told(kernel, tmp_path):
    shell = pexpect.spawn(str(KTINSPECT), [*remote(kernel), "--no-pager"], timeout=LIMIT, encoding="utf-8",
                          env={**os.environ, "TERM": "dumb", "XDG_STATE_HOME": str(tmp_path)})
    shell.delaybeforesend = None

    def ask(line):
        shell.sendline(line)
        shell.expect("ktinspect> ")
        return shell.before

    def count():
        return int(re.search(r"int\) (\d+)", ask("print demo_counter"))[1])

    shell.expect("ktinspect> ")
    first = count()
    ask("$threads = all_threads; $accounts = &demo_bank.accounts")
    assert printed(kernel.gdb("print 6 * 7")) == ["42"]  # The line is free.
    wait_until(lambda: count() > first, "the kernel to run between commands")
    assert '"idle/0"' in ask("$threads->name") and '"gamma"' in ask("p (*$accounts)[2].owner")
    ask("stop")
    assert len({count() for _ in range(20)}) == 1
    ask("continue")
    shell.sendline("log --follow")
    shell.expect("scenario: idle")
    shell.sendintr()
    shell.expect("ktinspect> ")
    shell.sendline(f"save -o {tmp_path}/core")
    shell.expect(r"\d+%\) \[#* *\]")
    shell.sendintr()
    shell.expect("interrupted")
    shell.expect("ktinspect> ")
    assert count() > first and not list(tmp_path.glob("core*"))
    shell.close()


def test_a_dump_takes_no_orders(core):
    for words in (["sysctl", "kern.hostname=x"], ["trace", "--start"], ["log", "--follow"], ["stop"]):
        done = ktinspect(core, *words)
        assert done.returncode == 1 and "remote:ADDRESS" in done.stderr
    assert value(core, "hostname") == "example"


def test_linux_behind_qemu_is_read_and_runs_on(tmp_path):
    release = manifest(lab("amd64-6.1-kdump-oops"))["release"]
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    console = tmp_path / "console.log"
    console.touch()
    with tempfile.TemporaryDirectory() as folder:
        target = PATIENT, f"remote:{folder}/gdb"
        qemu = subprocess.Popen(
            ["timeout", str(3 * LIMIT), "qemu-system-x86_64", "-accel", "tcg,thread=single", "-smp", "2", "-m", "256",
             "-nodefaults", "-nic", "none", "-display", "none", "-serial", f"file:{console}",
             "-kernel", next(cache.glob(f"ktinspect-lab/pkg/*/boot/vmlinuz-{release}")),
             "-append", "console=ttyS0 root=/dev/none rootwait", "-gdb", f"unix:{folder}/gdb,server=on,wait=off"],
            stdin=subprocess.DEVNULL)
        try:
            wait_until(lambda: "Waiting for root" in console.read_text(errors="replace"), "Linux to boot")
            assert "detached" in gdb(commands=[f"target remote {folder}/gdb", "detach"])  # which changes QEMU's dialect
            summary, init, ticks, *log = rows(*target, "--no-debuginfo", "-c", "summary; bt 1; print jiffies_64; log")
            assert (summary["kernel"], summary["release"], summary["cpus"]) == ("linux", release, 2)
            assert "prepare_namespace" in functions(init)
            said = re.findall(r"^\[ *[\d.]+\] (.*)$", console.read_text(errors="replace"), re.M)
            kept = [line for entry in log if entry["level"] < 7 for line in entry["text"].split("\n")]
            common = kept.index("Waiting for root device /dev/none...")
            assert kept[:common] == said[:common] and common > 100

            # Reading kallsyms and BTF takes thousands of packets, and a later stop must not do it again.
            session = pexpect.spawn(str(KTINSPECT), [*target, "--no-debuginfo"], encoding="utf-8", timeout=LIMIT)
            reads = []
            for _ in range(3):
                session.sendline("print jiffies_64")
                session.expect(r"\d{10}")
                reads.append(int(re.search(r"syscr: (\d+)", Path(f"/proc/{session.pid}/io").read_text())[1]))
            session.sendline("quit")
            session.expect(pexpect.EOF)
            assert 0 < reads[2] - reads[1] < reads[0] / 4

            # QEMU has no lease, so ktinspect lets go before it is suspended, and never leaves physical memory chosen.
            for number in (signal.SIGTSTP, signal.SIGKILL):
                search = subprocess.Popen([KTINSPECT, *target, "--no-debuginfo", "search", "--string", "no such text"],
                                          preexec_fn=os.setpgrp)
                wait_until(lambda: int(re.search(r"syscr: (\d+)", Path(f"/proc/{search.pid}/io").read_text())[1]) > 500, "reads")
                search.send_signal(number)
                os.waitid(os.P_PID, search.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                seen = gdb(commands=[f"target remote {folder}/gdb", "maint packet qqemu.PhyMemMode", "detach"])
                search.kill()
                search.wait(LIMIT)
                assert 'received: "0"' in seen

            seen = gdb(commands=[f"target remote {folder}/gdb", f"source {ROOT}/macros/kt.py", "thread 2",
                                 "print/x $sp", "kt print jiffies_64", "maint flush register-cache", "print/x $sp",
                                 "print *(char *)$pc"])
            assert int(re.search(r"\(u64\) (\d+)", seen)[1]) >= ticks["value"]
            assert len(printed(seen)) == 3 and printed(seen)[0] == printed(seen)[1]
        finally:
            qemu.terminate()
            qemu.wait(LIMIT)
