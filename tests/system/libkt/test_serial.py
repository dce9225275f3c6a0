"""The stub on a serial line that is slow, has a small FIFO, makes errors, or is the console's too."""
import functools
import os
import random
import re
import select
import socket
import struct
import subprocess
import threading
import time

import pytest
from harness import (BUILD, KTINSPECT, LIMIT, ROOT, Client, Line, build_kernel, functions, gdb, must, printed, row, rows, run,
                     value)

TIMES = 10 if os.environ.get("KT_THOROUGH") else 1
TABLE = [i * 2654435761 % 2**32 if i % 3 else i % 2 for i in range(1024)]


@pytest.fixture(scope="module")
def serial_kernel(tmp_path_factory):
    build, program = os.environ.get("KT_BUILD", "build"), tmp_path_factory.mktemp("serial") / "kernel"
    must("flock", BUILD, "make", "-rs", "-C", ROOT, f"BUILD={build}", f"{build}/tests/libhosted.a", timeout=3 * LIMIT)
    must("gcc", "-g", "-O1", "-no-pie", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/stub/include",
         ROOT / "tests/system/libkt/serial_kernel.c", BUILD / "tests/libhosted.a", "-lcmocka", "-pthread", "-o", program)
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
    """Between a client and a kernel. `spoil` changes each piece that the kernel sends, and `spoil_request` the client's."""

    def __init__(self, kernel, spoil=bytes, spoil_request=bytes):
        super().__init__(daemon=True)
        self.kernel, self.spoil, self.spoil_request, self.path = kernel, spoil, spoil_request, kernel.folder / "cable"
        self.path.unlink(missing_ok=True)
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
        pending = {client: b"", kernel: b""}
        while ready := select.select([client, kernel], [], [], LIMIT)[0]:
            if not (data := ready[0].recv(65536)):
                return
            source, (sink, spoil) = ready[0], (kernel, self.spoil_request) if ready[0] is client else (client, self.spoil)
            pending[source] += data
            while whole := re.match(rb"[^$%]|\$(?=%)|[$%][^#]*#..", pending[source], re.S):
                pending[source] = pending[source][whole.end():]
                sink.sendall(spoil(whole[0]))


class Faults:
    """Does one thing to each piece that matches `among`, from the first that matches `start`."""

    def __init__(self, start, *faults, among=rb"[$%]."):
        self.start, self.left, self.among = start, list(faults), among

    def __call__(self, piece):
        if self.start and re.match(self.start, piece, re.S):
            self.start = None
        return self.left.pop(0)(piece) if self.left and not self.start and re.match(self.among, piece, re.S) else piece


def through(all_faults, piece):
    return functools.reduce(lambda piece, faults: faults(piece), all_faults, piece)


def flip(packet):
    """A digit becomes another."""
    return packet[:1] + bytes([packet[1] ^ 2]) + packet[2:]


def wrong_sum(packet):
    return packet[:-1] + (b"1" if packet.endswith(b"0") else b"0")


def no_start(packet):
    return packet[1:]


def no_end(packet):
    return packet[:-3] + packet[-2:]


def short_sum(packet):
    return packet[:-1]


def lose(piece):
    return b""


def delay(piece):
    time.sleep(1.3)
    return piece


class Paced:
    """serial_kernel on a socket."""

    def __init__(self, program, folder):
        self.program, self.folder, self.socket = program, folder, folder / "line"

    def gdb(self, *commands, **spoils):
        with socket.create_server(str(self.socket), family=socket.AF_UNIX) as server:
            threading.Thread(target=self.serve, args=[server], daemon=True).start()
            return gdb(self.program, commands=["set remotetimeout 1", f"target remote {Cable(self, **spoils).path}", *commands])

    def serve(self, server):
        with server.accept()[0] as line:
            subprocess.run([self.program, "interrupt"], stdin=line, stdout=line, timeout=LIMIT)


@pytest.fixture
def paced(serial_kernel, tmp_path):
    return Paced(serial_kernel, tmp_path)


READ, RIGHT = ["print table[1]", "print table[2]", "print table[4]"], [str(TABLE[i]) for i in (1, 2, 4)]
REPLY = rb"\$b1"  # of the first of those reads


def test_gdb_goes_on_asking_for_a_reply_that_is_garbled_many_times(paced):
    faults = Faults(REPLY, *10 * [flip], among=rb"\$.")
    assert printed(paced.gdb(*READ, spoil=faults)) == RIGHT and not faults.left


@pytest.mark.parametrize("faults", [
    [flip, flip, flip], [flip, bytes, flip, flip], [flip, no_start, no_start, flip], [flip, no_end, no_end], 40 * [flip],
    [flip, *40 * [bytes, bytes, flip]]], ids=["three", "with a gap", "no starts", "no ends", "all", "every reply"])
def test_faults_back_to_back_give_gdb_an_error_or_the_right_value(paced, faults):
    output = paced.gdb(READ[0], "echo ---\\n", *READ[1:], spoil=Faults(REPLY, *faults))
    first, _, rest = output.partition("---\n")
    assert printed(first) == RIGHT[:1] or (not printed(first) and "Invalid hex digit" in first), output
    assert printed(rest) == RIGHT[1:] or (len(faults) == 40 and set(printed(rest)) <= set(RIGHT[1:])), output


def test_gdb_gets_its_tries_back_when_its_request_for_a_garbled_reply_is_lost(paced):
    """The two bad packets stand for two timeouts."""
    faults = Faults(REPLY, flip, bytes, lambda notification: notification + 2 * b"$b3#00")
    output = paced.gdb("set remotetimeout 30", *READ, spoil=faults, spoil_request=Faults(rb"-", lose, among=rb"-"))
    assert printed(output) == RIGHT and not faults.left, output


def test_a_request_that_gdb_sends_twice_does_not_put_it_a_reply_behind(paced):
    output = paced.gdb(*READ, spoil_request=Faults(rb"\$m\w+4,4#", delay))
    assert printed(output) == RIGHT, output


def test_a_lost_acknowledgement_does_not_make_gdb_pass_a_stop(paced):
    faults = Faults(rb"never", lose, among=rb"\+")

    def watch(piece):
        if piece.startswith(b"$vCont;c"):
            faults.start = None
        return piece

    output = paced.gdb("set keeps_stopping = 1", "continue", "print stops", spoil=faults, spoil_request=watch)
    assert printed(output) == ["1"] and not faults.left, output


def test_gdb_attaches_and_detaches_though_each_kind_of_reply_is_garbled(paced):
    asked, kinds = [], set()

    def watch(piece):
        if (kind := re.match(rb"\$[qv]\w*|\$.", piece)) and kind[0] not in kinds:
            kinds.add(kind[0])
            asked.append(piece)
        return piece

    def spoil(piece):
        return wrong_sum(piece) if piece.startswith(b"$") and asked and asked.pop() else piece

    output = paced.gdb(*READ, "detach", spoil=spoil, spoil_request=watch)
    assert printed(output) == RIGHT and "detached" in output and not re.search("packet error|warning|Can't", output), output


@pytest.mark.parametrize("fault", [no_start, no_end, short_sum])
def test_gdb_attaches_though_a_reply_loses_its_framing(paced, fault):
    output = paced.gdb(*READ, spoil=Faults(rb"\$qXfer", fault))
    assert printed(output) == RIGHT and not re.search("packet error|warning", output), output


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


@pytest.mark.parametrize("fault", [no_start, no_end])
def test_ktinspect_asks_again_when_a_packet_loses_its_framing(boot, fault):
    kernel = boot("idle", "--cpus", "1", "--append", "line=noisy")
    words = ["-k", kernel.image, "-c", "print kt_settings.release; probe -q -n 'tick-50ms { printf(\"ran\"); exit(0); }'"]
    right = must(KTINSPECT, f"remote:{kernel.socket}", *words)
    requests = [Faults(start, fault, among=start) for start in (rb"\$qKt:notes", rb"\$x", rb"\$vCont;c", rb"\$D")]
    replies = [Faults(start, fault, among=start) for start in (rb"\$l", rb"\$b", rb"\$T02", rb"\$OK")]
    cable = Cable(kernel, lambda piece: through(replies, piece), lambda piece: through(requests, piece))
    assert must(KTINSPECT, f"remote:{cable.path}", *words) == right and "ran" in right
    assert not any(faults.left for faults in requests + replies)


def test_ktinspect_runs_no_service_twice_and_takes_no_spare_reply_when_the_line_stalls(boot):
    kernel, services = boot("null-deref", "--cpus", "1", "--append", "line=noisy"), []
    stall = Faults(rb"\$qKt:notes", delay)
    halves = Faults(rb"\$b", no_end, bytes, bytes, lambda packet: 2 * packet)

    def watch(piece):
        services.extend(re.findall(rb"\$qKt:notes:0:", piece))
        return stall(piece)

    words = ["-k", kernel.image, "-c", "print demo_bank"]
    assert rows(f"remote:{Cable(kernel, halves, watch).path}", *words) == rows(kernel.folder / "core.vmcore", *words)
    assert len(services) == 1 and not halves.left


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
