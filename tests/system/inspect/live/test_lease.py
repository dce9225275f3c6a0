"""A kernel that ktinspect has stopped runs on, whatever becomes of ktinspect."""
import contextlib
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pexpect
import pytest
from harness import ARCHES, BUILD, KTINSPECT, LIMIT, ROOT, Client, Kernel, ktinspect, parse, rows, wait_until

LEASE_MS = 300
FAREWELL = b"$D;1#b0"
PATIENT = f"--link-timeout={LIMIT}"
WITH_LIBRARY = {"PYTHONPATH": ROOT / "macros", "KTINSPECT_LIBRARY": BUILD / "libktinspect.so.1"}
LONG = "memory --words demo_bank 8192"  # more text than our pipes and their buffers hold


@pytest.fixture(scope="module")
def kernel():
    with tempfile.TemporaryDirectory() as folder:
        booted = Kernel(Path(folder), ARCHES["x86_64"], "idle", "--cpus", "2")
        booted.wait_for("scenario: idle")
        yield booted
        booted.stop()


class Tap:
    """Passes one connection after another to the kernel, and asks for a short lease in place of ktinspect's."""

    def __init__(self, kernel, lease_ms):
        self.server, self.sent, self.flows, self.done = socket.create_server(("127.0.0.1", 0)), bytearray(), True, False
        self.target = f"remote::{self.server.getsockname()[1]}"
        greeting = f"qSupported:kt-lease={lease_ms:x}".encode()
        self.greeting = b"$%s#%02x" % (greeting, sum(greeting) % 256)
        self.thread = threading.Thread(target=self.serve, args=[kernel])
        self.thread.start()

    def serve(self, kernel):
        while not self.done:
            if select.select([self.server], [], [], 0.02)[0]:
                with self.server.accept()[0] as near, socket.socket(socket.AF_UNIX) as far, contextlib.suppress(OSError):
                    far.connect(str(kernel.socket))
                    self.pump(near, far)

    def pump(self, near, far):
        while not self.done:
            for ready in select.select([near, far] if self.flows else [far], [], [], 0.02)[0]:
                if not (data := ready.recv(65536)):
                    return
                self.sent.extend(data if ready is near else b"")
                (far if ready is near else near).sendall(re.sub(rb"\$qSupported[^#]*#..", self.greeting, data))

    def await_pull(self):
        wait_until(lambda: self.sent.count(b",800#") > 2, "the pull to begin")


@pytest.fixture
def tap(kernel):
    made = Tap(kernel, 2 * LEASE_MS)
    yield made
    made.done = True
    made.thread.join(LIMIT)
    made.server.close()


@contextlib.contextmanager
def started(*words, **options):
    """In a process group of its own, since an orphaned one is never suspended."""
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                          preexec_fn=os.setpgrp, pipesize=4096, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def is_suspended(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


def test_the_stub_ends_only_a_leased_stop_and_then_refuses_to_mix_two_moments(kernel):
    client, counter = Client(kernel), f"{kernel.address('demo_counter'):x},8"

    def moves_in_silence():
        before = client.ask(f"qCRC:{counter}")
        time.sleep(3 * LEASE_MS / 1000)
        return client.ask(f"qCRC:{counter}") != before

    assert not moves_in_silence()
    assert "kt-lease+" in client.ask(f"qSupported:kt-lease={LEASE_MS:x}")
    assert moves_in_silence()
    assert client.ask(f"x{counter}") == client.ask(f"m{counter}") == client.ask("qKt:notes:0:") == "E.lease"
    assert moves_in_silence()  # the stop that those late requests made
    client.ask("qSupported:swbreak+")
    assert not moves_in_silence() and client.ask(f"x{counter}").startswith("b")
    client.ask("D")
    client.close()


def test_the_kernel_runs_on_after_sigkill(kernel, tap, tmp_path):
    with started(KTINSPECT, PATIENT, tap.target, "save", "-o", tmp_path / "core"):
        tap.await_pull()
    time.sleep(4 * LEASE_MS / 1000)
    with socket.socket(socket.AF_UNIX) as line:  # With no greeting, which would end the lease.
        line.settimeout(LIMIT)
        line.connect(str(kernel.socket))
        line.sendall(b"$x0,1#05")
        assert b"E.lease" in b"".join(iter(lambda: line.recv(1), b"#")) and FAREWELL not in tap.sent


def test_a_link_that_is_held_up_gives_an_error_and_no_core_of_two_moments(tap, tmp_path):
    with started(KTINSPECT, PATIENT, tap.target, "save", "-o", tmp_path / "core") as process:
        tap.await_pull()
        tap.flows = False
        time.sleep(4 * LEASE_MS / 1000)
        tap.flows = True
        assert "of another moment" in process.communicate(timeout=LIMIT)[1]
    assert process.returncode == 1 and not list(tmp_path.iterdir())


def test_the_lease_lasts_for_as_long_as_ktinspect_wants_the_stop(tap):
    done = ktinspect("--json", PATIENT, tap.target, "-c", "print demo_counter; help ! sleep 1.5; threads; print demo_counter")
    first, *_, last = parse(done.stdout)
    assert (done.returncode, first["value"]) == (0, last["value"]), done.stderr


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGALRM, signal.SIGXCPU, signal.SIGRTMIN + 1])
@pytest.mark.parametrize("client", ["command", "library"])
def test_any_signal_that_kills_first_resumes_the_kernel_and_removes_the_draft(tap, tmp_path, client, number):
    script = f"import ktinspect; ktinspect.Target('{tap.target}', link_timeout={LIMIT}).rows('save -o {tmp_path}/core')"
    words = {"library": [sys.executable, "-B", "-c", script],
             "command": [KTINSPECT, PATIENT, tap.target, "save", "-o", tmp_path / "core"]}[client]
    with started("prlimit", "--core=0", *words, env=WITH_LIBRARY) as process:
        tap.await_pull()
        process.send_signal(number)
        assert process.wait(LIMIT) == -number
    assert tap.sent.endswith(FAREWELL) and not list(tmp_path.iterdir())


def test_ctrl_z_resumes_the_kernel_and_the_command_then_says_so(tap, tmp_path):
    with started(KTINSPECT, PATIENT, tap.target, "save", "-o", tmp_path / "core") as process:
        tap.await_pull()
        process.send_signal(signal.SIGTSTP)
        wait_until(lambda: is_suspended(process), "the suspension")
        assert tap.sent.endswith(FAREWELL)
        process.send_signal(signal.SIGCONT)
        assert "of another moment" in process.communicate(timeout=LIMIT)[1]
    assert process.returncode == 1 and tap.sent.endswith(FAREWELL) and not list(tmp_path.iterdir())


def test_following_is_suspended_with_the_kernel_running_and_then_goes_on(tap):
    with started(KTINSPECT, PATIENT, tap.target, "log", "--for", "0.5") as process:
        wait_until(lambda: b"\x03" in tap.sent, "a poll")
        process.send_signal(signal.SIGTSTP)
        wait_until(lambda: is_suspended(process) and tap.sent.endswith(b"$vCont;c#a8"), "the suspension")
        process.send_signal(signal.SIGCONT)
        errors = process.communicate(timeout=LIMIT)[1]
    assert process.returncode == 0, errors


@pytest.mark.parametrize("client", ["command", "script", "library"])
def test_a_full_pipe_holds_no_stop(tap, client):
    script = f"import ktinspect; ktinspect.Target('{tap.target}', link_timeout={LIMIT}).show('{LONG}')"
    words = {"command": [KTINSPECT, PATIENT, tap.target, LONG], "library": [sys.executable, "-B", "-c", script],
             "script": [KTINSPECT, PATIENT, tap.target, "-c", f"print demo_counter; {LONG}; print demo_counter"]}[client]
    with started(*words, env=WITH_LIBRARY) as process:
        wait_until(lambda: tap.sent.count(b"$x") > 30 and tap.sent.endswith(FAREWELL), "the kernel to be let go")
        assert process.poll() is None
        lines = process.communicate(timeout=LIMIT)[0].splitlines()
    assert process.returncode == 0 and len(lines) >= 1024 and (client != "script" or lines[0] == lines[-1])


def test_a_waiting_pager_holds_no_stop(tap, tmp_path):
    os.mkfifo(tmp_path / "key")
    child = pexpect.spawn(str(KTINSPECT), [PATIENT, tap.target, "memory --words demo_bank 20480"], timeout=LIMIT,
                          env={**os.environ, "TERM": "xterm", "KTINSPECT_PAGER": f"cat {tmp_path}/key; wc -l"})
    wait_until(lambda: tap.sent.endswith(FAREWELL), "the kernel to be let go")
    (tmp_path / "key").write_text("")
    assert child.read().split()[-1] == b"2560" and child.wait() == 0


def test_a_shell_command_that_waits_in_a_script_ends_its_one_moment_and_that_is_said(tap, tmp_path):
    os.mkfifo(tmp_path / "key")
    with started(KTINSPECT, PATIENT, tap.target, "-c", f"help ! cat {tmp_path}/key; print demo_counter") as process:
        wait_until(lambda: tap.sent.endswith(FAREWELL), "the kernel to be let go")
        (tmp_path / "key").write_text("")
        assert "of a later moment" in process.communicate(timeout=LIMIT)[1]
    assert process.returncode == 3


def test_a_full_pipe_does_not_end_a_script(tap):
    script = 'BEGIN { n = 0; } tick-1ms { printf("%999d\\n", n); } tick-1ms /++n == 600/ { exit(7); }'
    with started(KTINSPECT, PATIENT, tap.target, "probe", "-x", "lease=1s", "-qn", script) as process:
        wait_until(lambda: tap.sent.endswith(FAREWELL), "the script to end")
        output, errors = process.communicate(timeout=LIMIT)
    assert process.returncode == 7 and output.split() == [str(n) for n in range(600)], errors


def test_a_trace_charges_a_debuggers_stop_to_no_interval(kernel, tmp_path):
    """A transfer sleeps with the bank's lock held, so one is always under way when the lock is dropped."""
    target, second = (PATIENT, f"remote:{kernel.socket}"), 10 ** 9
    rows(*target, "trace", "--start", "-f", "C33")
    client = Client(kernel)
    for lap in range(8):
        client.run_to(kernel.address("mutex_unlock"))
        time.sleep(lap == 4)
        client.ask("vCont;s")
    client.ask("D")
    client.close()
    rows(*target, "trace", "--stop")
    *events, latency = rows(*target, "-c", "trace --event bank; trace --event bank --latency")
    begun, spans, stopped = {}, [], 0
    for event in events:
        stopped += event.get("stopped_ns", 0)
        if event["phase"] == "begin":
            begun[event["tid"]] = event["time_ns"], stopped
        elif event["tid"] in begun:
            spans.append((event["time_ns"] - begun[event["tid"]][0], stopped - begun[event["tid"]][1]))
    assert max(spans)[0] > max(spans)[1] > second and latency["total_ns"] == sum(whole - stop for whole, stop in spans)
    done = ktinspect(*target, "-c", "trace; trace --export kdebug -o raw; trace --export perfetto -o proto; trace --release",
                     cwd=tmp_path)
    assert "---- stopped by a debugger for " in done.stdout and done.stderr.count("kept the kernel stopped") == 1
    assert b"Stopped by a debugger" in (tmp_path / "proto").read_bytes()
