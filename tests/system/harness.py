"""Runs ktinspect, the example kernel and gdb, each under a time limit."""
import functools
import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("KT_BUILD", "build")
KTINSPECT = BUILD / "ktinspect"
RUN = ROOT / "examples/kernel/run"
LIMIT = int(os.environ.get("KT_TEST_LIMIT", 120))
GDB, LLDB = os.environ.get("KT_GDB", "gdb-multiarch"), os.environ.get("KT_LLDB", "lldb")


class Arch(NamedTuple):
    name: str
    pc: str  # the request that reads it
    argument: str  # a function's first, as gdb finds it at the entry
    breakpoint_kind: int
    syscall_at: int  # in user_syscall
    outermost: str
    word: int = 8
    is_small: bool = False  # It has one CPU, and no MMU, probes or sanitizers.

    @property
    def machine(self):
        """As ktinspect calls it."""
        return "arm" if self.is_small else self.name

    @property
    def threads(self):
        """In the example, with all the CPUs that it has by default."""
        return 10 if self.is_small else 13

    @property
    def flags(self):
        """Those that gcc needs to assemble for it."""
        return {"i386": ["-m32"], "cortex-m": ["-mcpu=cortex-m4", "-Wa,-mthumb"],
                "riscv32": ["-march=rv32gc", "-mabi=ilp32"]}.get(self.name, [])

    @property
    def has_watchpoints(self):
        return not self.is_riscv and not self.is_small

    @property
    def is_riscv(self):
        return self.name.startswith("riscv")

    @property
    def is_x86(self):
        return self.name in ("x86_64", "i386")

    def tool(self, name):
        family = "x86_64" if self.is_x86 else "riscv64" if self.is_riscv else self.machine
        return f"{family}-linux-gnu{'eabi' * self.is_small}-{name}"

    def hex(self, number):
        """A word as the protocol has it."""
        return number.to_bytes(self.word, "little").hex()


ARCHES = {arch.name: arch for arch in (
    Arch("x86_64", "p10", "$rdi", 1, 4, "x86_thread_entry|boot_long_mode"),
    Arch("aarch64", "p20", "$x0", 4, 8, "virt_thread_entry|cpu_start"),
    Arch("riscv64", "p20", "$a0", 2, 8, "virt_thread_entry|cpu_start"),
    Arch("i386", "p8", "*(long *)($esp + 4)", 1, 12, "x86_thread_entry|boot_paged", word=4),
    Arch("cortex-m", "pf", "$r0", 2, 0, "mps2_thread_entry|boot_entry", word=4, is_small=True),
    Arch("riscv32", "p20", "$a0", 2, 8, "virt_thread_entry|cpu_start", word=4),
)}
LARGE = [name for name, arch in ARCHES.items() if not arch.is_small]
PAGED = [name for name in LARGE if name != "riscv32"]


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


def with_code_from_image(report):
    """A core's report, as a file that has no memory gives it."""
    instruction = report["instruction"]
    assert not instruction or instruction["origin"] == "memory"
    return {**report, "instruction": instruction and {**instruction, "origin": "image"}}


def functions(stack):
    return [frame["function"] for frame in stack["frames"]]


def gdb(*files, commands):
    """Everything that gdb printed. It goes on after a command fails."""
    script = [word for command in commands for word in ("-ex", command)]
    return run("sh", "-c", 'exec "$@" 2>&1', "-", GDB, "-nx", "-batch", "-iex", "set width 0", *files, *script).stdout


def printed(output):
    """The values of gdb's print commands."""
    return re.findall(r"^\$\d+ = (.*)$", output, re.M)


def wait_until(condition, what, evidence=str):
    deadline = time.monotonic() + LIMIT
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}\n{evidence()}"
        time.sleep(0.02)


@functools.cache
def build_kernel(arch):
    must("flock", BUILD, "make", "-r", "-s", "-C", ROOT, f"BUILD={os.environ.get('KT_BUILD', 'build')}", f"ARCH={arch}", "kernel",
         timeout=3 * LIMIT)


def crash(folder, scenario, *options, **environment):
    must(RUN, "--out", folder, *options, scenario, env={**os.environ, **environment}, timeout=3 * LIMIT)
    return folder


class Kernel:
    """The example kernel, running with libkt's stub on a socket."""

    def __init__(self, folder, arch, scenario, *options):
        self.arch = arch
        self.folder, self.socket, self.image = folder, folder / "gdb.sock", folder / "kernel.elf"
        build_kernel(arch.name)
        if arch.is_small and "--cpus" in options:
            options = (*options, "--cpus", "1")
        command = ["timeout", str(5 * LIMIT), RUN, "--no-build", "--arch", arch.name, "--out", folder, "--gdb", self.socket,
                   *options, scenario]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        wait_until(lambda: self.socket.exists() or self.process.poll() is not None, "QEMU to start")

    def console(self):
        return (self.folder / "console.log").read_text(errors="replace")

    def wait_for(self, text):
        wait_until(lambda: text in self.console(), repr(text), evidence=lambda: self.console()[-4000:])

    def gdb(self, *commands):
        return gdb(self.image, commands=["set remotetimeout 30", f"target remote {self.socket}", *commands])

    def lldb(self, *commands):
        script = [word for command in (f"process connect unix-connect://{self.socket}", *commands) for word in ("-o", command)]
        done = run(LLDB, "--no-lldbinit", "--batch", self.image, *script)
        return done.stdout + done.stderr

    def address(self, symbol):
        return int(re.search(rf"^(\w+) \w {symbol}$", must("nm", self.image), re.M)[1], 16)

    def stop(self):
        self.process.terminate()
        self.process.wait(LIMIT)


class Line:
    """The kernel's serial line."""

    def __init__(self, kernel):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(LIMIT)
        self.socket.connect(str(kernel.socket))
        self.received = b""

    def expect(self, pattern):
        while not (found := re.search(pattern, self.received, re.S)):
            more = self.socket.recv(65536)
            assert more, "the kernel is gone"
            self.received += more
        self.received = self.received[found.end():]
        return found

    def close(self):
        self.socket.close()


class Client(Line):
    """A bare protocol client, for what gdb cannot be made to do on cue."""

    def __init__(self, kernel):
        super().__init__(kernel)
        self.kernel, self.acknowledgement = kernel, b"+"
        self.socket.sendall(b"+")
        self.ask("qSupported:swbreak+")

    def send(self, request):
        self.socket.sendall(f"${request}#{sum(request.encode('latin-1')) % 256:02x}".encode("latin-1"))

    def receive(self):
        body = self.expect(rb"\$([^#$]*)#..")[1].decode("latin-1")
        self.socket.sendall(self.acknowledgement)
        return re.sub(r"(.)\*(.)", lambda run: run[1] * (ord(run[2]) - 28), body, flags=re.S)

    def ask(self, request):
        self.send(request)
        return self.receive()

    def interrupt(self):
        self.socket.sendall(b"\x03")
        return self.receive()

    def word(self, request):
        return int.from_bytes(bytes.fromhex(self.ask(request)), "little")

    def word_at(self, address):
        return self.word(f"m{address:x},{self.kernel.arch.word}")

    def pc(self):
        return self.word(self.kernel.arch.pc)

    def set_pc(self, address):
        assert self.ask(f"P{self.kernel.arch.pc[1:]}={self.kernel.arch.hex(address)}") == "OK"

    def breakpoint(self, address, action="Z"):
        assert self.ask(f"{action}0,{address:x},{self.kernel.arch.breakpoint_kind}") == "OK"

    def run_to(self, address):
        """Returns the thread that got there."""
        self.breakpoint(address)
        reply = self.ask("vCont;c")
        self.breakpoint(address, "z")
        assert "swbreak" in reply and self.pc() == address
        return thread_of(reply)


def thread_of(stop_reply):
    return re.search(r"thread:(\w+);", stop_reply)[1]
