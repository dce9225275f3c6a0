"""The stub on a serial line that is slow, has a small FIFO, makes errors, or is the console's too."""
import os
import random
import re
import select
import socket
import struct
import threading
import time

import pytest
from harness import BUILD, LIMIT, ROOT, Client, Line, build_kernel, functions, gdb, must, printed, row, rows, run, value

TIMES = 10 if os.environ.get("KT_THOROUGH") else 1
TABLE = [i * 2654435761 % 2**32 if i % 3 else i % 2 for i in range(1024)]


@pytest.fixture(scope="module")
def serial_kernel(tmp_path_factory):
    build, program = os.environ.get("KT_BUILD", "build"), tmp_path_factory.mktemp("serial") / "kernel"
    must("flock", BUILD, "make", "-rs", "-C", ROOT, f"BUILD={build}", f"{build}/tests/libhosted.a", timeout=3 * LIMIT)
    must("gcc", "-g", "-O1", "-no-pie", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/stub/include",
         ROOT / "tests/system/serial_kernel.c", BUILD / "tests/libhosted.a", "-lcmocka", "-pthread", "-o", program)
    return program


def attach(program, arguments, *commands):
    return gdb(program, commands=["set remotetimeout 2", f"target remote | {program} {arguments}", *commands])


def test_no_byte_is_lost_on_a_paced_line_with_a_small_fifo(serial_kernel, tmp_path):
    (tmp_path / "in").write_bytes(random.Random(1).randbytes(256))
    output = attach(serial_kernel, "interrupt", f"restore {tmp_path}/in binary &inbox", "shell sleep 0.1",
                    f"dump binary value {tmp_path}/out inbox", "print uart.overruns")
    assert printed(output) == ["0"] and (tmp_path / "out").read_bytes() == (tmp_path / "in").read_bytes(), output


def test_gdb_attaches_to_a_kernel_that_polls_a_small_fifo_only_at_its_ticks(serial_kernel):
    output = attach(serial_kernel, "tick", "print table[1]", "print uart.overruns > 0")
    assert printed(output) == [str(TABLE[1]), "1"] and "Ignoring packet error" not in output, output


def test_gdb_prints_no_wrong_value_over_a_line_that_drops_and_flips_bytes(serial_kernel, tmp_path):
    """A byte that turns into '#' makes gdb give a command up with an error, which ends that session."""
    table, faults = tmp_path / "table", 0
    stop = ["continue", "print stops_squared - stops * stops", "monitor help"]
    right = ["0", "0", "0", str(struct.pack("<16I", *TABLE[:16]).count(bytes(4)))]
    for seed in range(1, 20 * TIMES):
        (tmp_path / "script").write_text("\n".join([
            f"target remote | {serial_kernel} interrupt {seed} 700", f"dump binary value {table} table", "set keeps_stopping = 1",
            *3 * stop, "find /w &table[0], +64, 0", "print $numfound", "print faults", ""]))
        output = gdb(serial_kernel, commands=["set remotetimeout 2", f"source {tmp_path}/script"])
        values = printed(output)
        assert values[:4] == right[:len(values)] and "Ignoring packet error" not in output, output
        assert not table.exists() or table.read_bytes() == struct.pack("<1024I", *TABLE)
        assert len(values) == 5 or "Invalid hex digit" in output, output
        faults += int(values[4]) if len(values) == 5 else 0
        if faults >= 15 * TIMES:
            return
    pytest.fail("too few sessions came to their end")


class Cable(threading.Thread):
    """Between a client and the example kernel. `spoil` changes what the kernel sends."""

    def __init__(self, kernel, spoil):
        super().__init__(daemon=True)
        self.kernel, self.spoil, self.path = kernel, spoil, kernel.folder / "cable"
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(self.path))
        self.listener.listen()
        self.start()

    def run(self):
        while True:
            with self.listener.accept()[0] as client, Line(self.kernel).socket as kernel:
                try:
                    self.carry(client, kernel)
                except OSError:
                    pass

    def carry(self, client, kernel):
        pending = b""
        while ready := select.select([client, kernel], [], [], LIMIT)[0]:
            if not (data := ready[0].recv(65536)):
                return
            if ready[0] is client:
                kernel.sendall(data)
                continue
            pending += data
            while whole := re.match(rb"[^$]+|\$[^#]*#..", pending, re.S):
                pending = pending[whole.end():]
                client.sendall(self.spoil(whole[0]))


def test_a_lost_stop_reply_comes_again_and_a_reply_that_is_always_garbled_gives_no_wrong_value(boot):
    kernel, lost = boot("idle", "--wait", "--cpus", "1", "--append", "line=noisy"), []

    def spoil(packet):
        if b"swbreak:" in packet and not lost:
            lost.append(packet)
            return packet[1:]
        return packet.replace(b"6578616d", b"6578616e") if len(packet) > 30 else packet  # "exam"

    output = gdb(kernel.image, commands=["set remotetimeout 30", f"target remote {Cable(kernel, spoil).path}", "break demo_tick",
                                         "continue", "output kt_settings.release", "bt"])
    assert lost and "Breakpoint 1, demo_tick" in output and '"libkt example 1.0' in output and "thread_main" in output, output


def test_ktinspect_reads_the_same_over_a_line_that_drops_zeros(boot):
    kernel, chance = boot("null-deref", "--cpus", "1", "--append", "line=noisy"), random.Random(1)
    cable = Cable(kernel, lambda packet: re.sub(rb"\0|} ", b"", packet, count=1) if chance.random() < 0.2 else packet)
    words = ["-k", kernel.image, "-c", "panic; log; print demo_bank; print kt_settings"]
    assert rows(f"remote:{cable.path}", *words) == rows(kernel.folder / "core.vmcore", *words)


def test_a_kernel_that_shares_its_line_gets_all_that_is_typed_and_nothing_of_gdbs(boot):
    kernel, lines = boot("idle", "--shared", "--cpus", "2"), ["echo $HOME # a+b -c $", "x=$((1+2))", "+"]

    def type_lines(delay):
        terminal = Line(kernel)
        for line in lines:
            for key in line + "\r":
                terminal.socket.sendall(key.encode())
                time.sleep(delay if key in "$+" else 0)
            assert terminal.expect(rb"typed: ([^\r]*)\r")[1].decode() == line
        terminal.close()

    type_lines(0)
    assert "Breakpoint 1, demo_tick" in kernel.gdb("break demo_tick", "continue", "detach")
    assert value(f"remote:{kernel.socket}", "cpus_online") == 2
    type_lines(0.15)


def test_gdb_is_told_the_message_of_a_panic_on_a_line_of_its_own(boot):
    kernel = boot("null-deref", "--wait", "--cpus", "1")
    news = "The kernel has panicked: page fault: read of address 0x0\n"
    assert news in kernel.gdb("continue", "disconnect").split("SIGSEGV")[0]
    assert news in kernel.gdb("continue", "disconnect")
    assert functions(row(f"remote:{kernel.socket}", "panic"))[0] == "demo_null_deref"


def test_the_least_packet_size_serves_every_register_and_a_smaller_does_not_compile(boot, arch, tmp_path, monkeypatch):
    build_kernel(arch.name)
    built, build = BUILD / arch.name, os.environ.get("KT_BUILD", "build")
    commands = must("make", "-rsn", "-C", ROOT, f"BUILD={build}", f"ARCH={arch.name}", "--what-if=stub/gdb/gdb.c", "kernel")
    (compiling,), (linking,) = (re.findall(rf"^.*-o \S*/{name}$", commands, re.M) for name in ("gdb.o", "kernel.elf"))
    compiling += f" -DKT_GDB_PACKET_SIZE=$0 -o {tmp_path}/gdb.o"
    compiling = re.sub(r"-o \S*/gdb.o -D", "-D", compiling)
    assert "from 1024" in run("sh", "-c", compiling, "1023", cwd=ROOT).stderr
    (tmp_path / arch.name).mkdir()
    linking = re.sub(r"(\S*libkt.a) -o .*", rf"{tmp_path}/gdb.o \1 -o {tmp_path / built.name}/kernel.elf", linking)
    must("sh", "-c", f"{compiling} && {linking}", "1024", cwd=ROOT)

    monkeypatch.setenv("KT_BUILD", str(tmp_path))
    kernel = boot("idle", "--wait", "--cpus", "1")
    client = Client(kernel)
    assert "PacketSize=400;" in client.ask("qSupported")
    client.close()
    output = kernel.gdb("break demo_tick if n == 2", "continue", "info all-registers", "print n", "bt", "monitor help", "detach")
    assert printed(output) == ["2"] and "thread_main" in output and "reboot" in output and "E01" not in output, output
    assert value(f"remote:{kernel.socket}", "demo_counter") >= 1
