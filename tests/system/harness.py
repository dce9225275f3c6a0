"""Runs ktinspect, the example kernel and gdb, each under a time limit."""
import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("KT_BUILD", "build")
KTINSPECT = BUILD / "ktinspect"
RUN = ROOT / "examples/kernel/run"
LIMIT = 120


def run(*command, timeout=LIMIT, **options):
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=timeout, **options)


def must(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def ktinspect(*words, **options):
    return run(KTINSPECT, *words, **options)


def parse(output):
    return [json.loads(line) for line in output.splitlines()]


def rows(*words, status=0):
    done = ktinspect("--json", *words)
    assert done.returncode == status, done.stderr
    return parse(done.stdout)


def row(*words, status=0):
    (only,) = rows(*words, status=status)
    return only


def value(target, expression):
    return row(target, "print", expression)["value"]


def patched(core, folder, words):
    """A copy of a libkt core in which each of these 64-bit objects has a new value."""
    data = bytearray(core.read_bytes())
    loads = [[int(field, 16) for field in fields]
             for fields in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", must("readelf", "-lW", core))]
    for expression, number in words.items():
        address = int(row(core, "print", expression)["address"], 16)
        (at,) = [offset + address - start for offset, start, size in loads if start <= address < start + size]
        data[at:at + 8] = number.to_bytes(8, "little")
    (folder / "patched.vmcore").write_bytes(data)
    return folder / "patched.vmcore"


def functions(stack):
    return [frame["function"] for frame in stack["frames"]]


def gdb(*files, commands):
    """Everything that gdb printed. It goes on after a command fails."""
    script = [word for command in commands for word in ("-ex", command)]
    return run("sh", "-c", 'exec "$@" 2>&1', "-", "gdb", "-nx", "-batch", "-iex", "set width 0", *files, *script).stdout


def printed(output):
    """The values of gdb's print commands."""
    return re.findall(r"^\$\d+ = (.*)$", output, re.M)


def wait_until(condition, what):
    deadline = time.monotonic() + LIMIT
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)


def crash(folder, scenario, *options, **environment):
    must(RUN, "--out", folder, *options, scenario, env={**os.environ, **environment}, timeout=3 * LIMIT)
    return folder


class Kernel:
    """The example kernel, running with libkt's stub on a socket."""

    def __init__(self, folder, scenario, *options):
        self.folder, self.socket, self.image = folder, folder / "gdb.sock", folder / "kernel.elf"
        command = ["timeout", str(5 * LIMIT), RUN, "--out", folder, "--gdb", self.socket, *options, scenario]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        wait_until(lambda: self.socket.exists() or self.process.poll() is not None, "QEMU to start")

    def console(self):
        return (self.folder / "console.log").read_text()

    def wait_for(self, text):
        wait_until(lambda: text in self.console(), repr(text))

    def gdb(self, *commands):
        return gdb(self.image, commands=["set remotetimeout 30", f"target remote {self.socket}", *commands])

    def address(self, symbol):
        return int(re.search(rf"^(\w+) \w {symbol}$", must("nm", self.image), re.M)[1], 16)

    def stop(self):
        self.process.terminate()
        self.process.wait(LIMIT)


class Client:
    """A bare protocol client, for what gdb cannot be made to do on cue."""

    def __init__(self, kernel):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(LIMIT)
        self.socket.connect(str(kernel.socket))
        self.received = b""
        self.ask("qSupported:swbreak+")

    def send(self, request):
        self.socket.sendall(f"${request}#{sum(request.encode()) % 256:02x}".encode())

    def receive(self):
        while not (packet := re.search(rb"\$([^#]*)#..", self.received)):
            more = self.socket.recv(4096)
            assert more, "the kernel is gone"
            self.received += more
        self.received = self.received[packet.end():]
        self.socket.sendall(b"+")
        return packet[1].decode()

    def ask(self, request):
        self.send(request)
        return self.receive()

    def interrupt(self):
        self.socket.sendall(b"\x03")
        return self.receive()

    def word(self, request):
        return int.from_bytes(bytes.fromhex(self.ask(request)), "little")

    def close(self):
        self.socket.close()
