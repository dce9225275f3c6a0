"""The stub on virtio-console and on UDP, and cores to `ktinspect receive` and to flash."""
import json
import re
import socket
import stat
import struct
import subprocess

import pytest
from harness import (BUILD, KTINSPECT, LIMIT, build_kernel, crash, functions, gdb, ktinspect, must, parse, printed, row, rows,
                     wait_until)
from switch import GDB_PORT, KERNEL, Switch, arp, datagram

# Legacy PCI with each size of a word, and both versions of virtio-mmio.
on_each_bus = pytest.mark.parametrize("arch", ["x86_64", "i386", "aarch64", "riscv64", "riscv32"], indirect=True)
STRANGER = socket.inet_aton("192.0.2.3")


class Receiver:
    def __init__(self, folder, *options):
        folder.mkdir(exist_ok=True)
        self.process = subprocess.Popen([KTINSPECT, "--json", "receive", "--listen", ":0", *options, folder],
                                        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        self.host, port = json.loads(self.process.stdout.readline())["address"].split(":")
        self.port = int(port)

    def finish(self, status):
        output = self.process.communicate(timeout=LIMIT)[0]
        assert self.process.returncode == status
        return parse(output)


@pytest.fixture
def receive(tmp_path):
    receivers = []

    def start(*options):
        receivers.append(Receiver(tmp_path / "cores", *options))
        return receivers[-1]

    yield start
    for receiver in receivers:
        receiver.process.kill()
        receiver.process.wait()


@pytest.fixture
def switch():
    switch = Switch()
    yield switch
    assert switch.faults == []


def on_udp(boot, switch, *options):
    return boot("idle", "--cpus", "2", "--net", str(switch.port), "--append", "line=udp", *options)


def session(kernel, target, *settings):
    """A breakpoint, a step, and more memory each way than a datagram holds."""
    pattern, back = kernel.folder / "pattern", kernel.folder / "back"
    pattern.write_bytes(bytes(range(256)) * 24)
    spare = "(char*)&boot_stack"
    output = gdb(kernel.image, commands=[
        *settings, f"target remote {target}", "break demo_tick", "continue", "bt", "print $pc", "stepi", "print $pc",
        f"restore {pattern} binary {spare}", f"dump binary memory {back} {spare} {spare}+6144", "detach"])
    assert re.search(r"Breakpoint 1, .*demo_tick", output) and "thread_main" in output and "detached" in output, output
    assert len(set(printed(output))) == 2 and back.read_bytes() == pattern.read_bytes(), output


@on_each_bus
def test_gdb_and_ktinspect_on_a_virtio_console(boot, arch):
    kernel = boot("idle", "--cpus", "2", "--virtio")
    session(kernel, kernel.socket, "set remotetimeout 30")
    assert "QStartNoAckMode+" in kernel.gdb("maint packet qSupported")
    assert row(f"remote:{kernel.socket}", "print", "cpus_online")["value"] == 2


@on_each_bus
def test_gdb_and_ktinspect_over_udp(boot, arch, switch):
    kernel = on_udp(boot, switch)
    session(kernel, f"udp:127.0.0.1:{switch.gdb_port}", "set remotetimeout 30")
    assert row(f"remote:udp::{switch.gdb_port}", "print", "cpus_online")["value"] == 2
    # No packet is split, since its checksum is too weak to show a lost part.
    bare = [frame[42:] for frame in switch.frames if frame[42]]
    assert max(map(len, bare)) > 1400 and all(re.fullmatch(rb"\$[^$#]*#..", data) for data in bare if b"$" in data)


def test_ktinspect_loses_nothing_on_a_link_that_drops_a_tenth(boot, switch):
    target, code = f"remote:udp::{switch.gdb_port}", ("memory", "text_start", "131072")
    on_udp(boot, switch)
    whole, switch.loss = rows(target, *code), 0.1
    assert len(whole) == 131072 / 16 and rows(target, *code) == whole
    assert sum("thread_main" in functions(stack) for stack in rows(target, "bt", "--all")) >= 5
    assert int(rows(target, "probe", "-q", "-n", 'fbt::demo_tick:entry { printf("%d", 6 * 7); exit(0); }')[0]["text"]) == 42
    assert switch.dropped > 20


def test_only_the_named_host_is_answered(boot, switch):
    on_udp(boot, switch)
    for frame in (arp(1, STRANGER), datagram(9, GDB_PORT, b"$qAttached#8f", STRANGER), datagram(9, 9, b"$qAttached#8f"), arp(1)):
        switch.send(frame)
    wait_until(lambda: switch.frames, "an answer to the host's ARP")
    switch.send(datagram(9, GDB_PORT, b"$vCont?#49"))
    wait_until(lambda: len(switch.frames) >= 3, "an answer to the host's request")
    reply, acknowledgement, answer = switch.frames[:3]
    assert (reply[20:22], reply[28:32], acknowledgement[42:], answer[42:48]) == (b"\0\2", KERNEL, b"+", b"$vCont")


def test_a_kernel_that_only_sends_cores_has_no_debugger_on_the_network(boot, switch):
    kernel = boot("idle", "--cpus", "1", "--net", str(switch.port), "--append", "dump=udp")
    done = ktinspect("--link-timeout", "1", f"remote:udp::{switch.gdb_port}", "threads")
    assert done.returncode == 1 and "no answer" in done.stderr and switch.frames == []
    assert rows(f"remote:{kernel.socket}", "threads")


def crash_to(receiver, switch, folder, arch="x86_64", words=""):
    build_kernel(arch)
    switch.receiver_port = receiver.port
    crash(folder, "null-deref", "--no-build", "--arch", arch, "--cpus", "2", "--net", switch.port,
          "--append", f"dump=udp {words}")
    return (folder / "console.log").read_text()


@pytest.mark.parametrize("machine, words", [("x86_64", ""), ("i386", "dump=minimal"), ("riscv64", "dump=compressed")])
def test_a_core_arrives_whole_over_a_link_that_drops_a_tenth(receive, switch, tmp_path, machine, words):
    receiver, switch.loss = receive("-n", "1"), 0.1
    console = crash_to(receiver, switch, tmp_path, machine, words)
    (arrival,) = receiver.finish(0)
    core = tmp_path / "cores/core-1.vmcore"
    assert (receiver.host, arrival["path"], arrival["problem"]) == ("127.0.0.1", str(core), None)
    assert f"Core written: {arrival['bytes']} bytes" in console and switch.dropped > len(switch.frames) / 10
    assert (core.stat().st_size, stat.S_IMODE(core.stat().st_mode)) == (arrival["bytes"], 0o600)
    # Each piece, as the kernel last sent it.
    sent = bytearray(arrival["bytes"])
    for piece in (frame[42:] for frame in switch.frames if frame[42:46] == b"KTd1"):
        at = int.from_bytes(piece[16:24], "big")
        sent[at:at + len(piece) - 24] = piece[24:]
    assert core.read_bytes() == sent
    assert functions(row(core, "bt"))[0] == "demo_null_deref" and len(rows(core, "bt", "--all")) == 11
    if "compressed" not in words:
        assert "demo_null_deref" in gdb(tmp_path / "kernel.elf", core, commands=["bt"])


def test_the_stacks_come_first_so_a_core_at_the_limit_still_has_them(receive, switch, tmp_path):
    receiver = receive("-n", "1", "--max-mib", "1")
    with open(tmp_path / "cores/core-7.vmcore", "wb") as earlier:
        earlier.truncate(768 << 10)
    console = crash_to(receiver, switch, tmp_path)
    (arrival,) = receiver.finish(3)
    assert "cut short by a full device: 262144 bytes" in console and "limit" in arrival["problem"]
    assert (arrival["path"], arrival["bytes"]) == (str(tmp_path / "cores/core-8.vmcore"), 256 << 10)
    stacks = parse(ktinspect("--json", arrival["path"], "bt", "--all").stdout)
    assert len(stacks) == 11
    assert {functions(stack)[-1] for stack in stacks} == {"boot_long_mode", "x86_thread_entry", "user_entry"}


def test_receive_ends_at_a_signal_and_keeps_what_has_come(receive, tmp_path):
    receiver = receive()
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.settimeout(LIMIT)
        sender.connect((receiver.host, receiver.port))
        sender.send(b"not a piece")
        for offset, answer in ((0, 0x100), (1 << 62, 0x101)):
            sender.send(b"KTd1" + struct.pack(">IIHHQ", 5, 1, 1, 0, offset) + b"../name")
            assert sender.recv(100) == b"KTd1" + struct.pack(">IIHHQ", 5, 1, answer, 0, offset)
    receiver.process.terminate()
    assert [arrival["bytes"] for arrival in receiver.finish(3)] == [7]
    assert [path.name for path in tmp_path.rglob("*")] == ["cores", "core-1.vmcore"]


@pytest.mark.parametrize("words, status, problem", [
    (["receive"], 2, "takes one folder"), (["receive", "absent"], 1, "cannot store cores in absent"),
    (["receive", "--listen", "path", "."], 1, "neither HOST:PORT nor :PORT"), (["remote:udp:path"], 1, "neither HOST:PORT")])
def test_bad_usage_is_explained(tmp_path, words, status, problem):
    done = ktinspect(*words, cwd=tmp_path)
    assert done.returncode == status and problem in done.stderr


def test_a_core_in_qemus_flash_opens_and_a_damaged_image_gives_what_was_committed(tmp_path):
    build_kernel("aarch64")
    image = crash(tmp_path, "null-deref", "--no-build", "--arch", "aarch64", "--cpus", "1", "--flash", "--append",
                  "dump=minimal") / "core.vmcore"
    assert "Core written" in (tmp_path / "console.log").read_text() and len(rows(image, "bt", "--all")) == 10
    rows(image, "save", "-o", tmp_path / "plain")
    assert "demo_null_deref" in gdb(tmp_path / "kernel.elf", tmp_path / "plain", commands=["bt"])
    data = bytearray(image.read_bytes())
    start = int.from_bytes(data[12:16], "little")
    for at, status, problem in ((200000, 3, "truncated"), (100, 1, "no part of a core")):
        data[start + at] ^= 1
        image.write_bytes(data)
        done = ktinspect(image)
        assert done.returncode == status and problem in done.stdout + done.stderr


def test_a_kernel_links_only_the_transports_that_it_calls(tmp_path):
    def linked(*entry_points):
        must("ld", "-r", "-o", tmp_path / "part.o", *(f"--require-defined={name}" for name in entry_points),
             BUILD / "x86_64/libkt.a")
        return set(must("nm", "-j", tmp_path / "part.o").split())

    build_kernel("x86_64")
    parts = {"kt_gdb_enable_on", "kt_virtio_link_start", "kt_udp_line", "kt_udp_dump_write", "kt_flash_write"}
    assert not linked("kt_gdb_enable", "kt_panic", "kt_panic_init", "kt_virtio_write") & {*parts, "kt_udp_start"}
    assert all(linked(part) & parts == {part} for part in parts)
