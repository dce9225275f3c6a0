"""s390x's reports. Its dumps are tested beside the other architectures', in os/linux."""
import re

import pytest
from harness import must, row

PLACE = 0x412018
REGISTERS = """Krnl GPRS: 0000000000009000 0000000000000008 0000000000001000 0000000000003000
           0000000000000004 0000000000000005 0000000000000006 0000000000000007
"""


def assemble(source):
    (listed,) = re.findall(r"encoding: \[(.*)\]", must("llvm-mc", "-triple=s390x", "-mcpu=z13", "-show-encoding", input=source))
    return bytes(int(byte, 16) for byte in listed.split(","))


def report(tmp_path, header, source, is_past):
    """A report whose faulting instruction is at PLACE, with a nopr before it and two after."""
    code = [b"\7\0", assemble(source), b"\7\0", b"\7\0"]
    addresses = [PLACE - 2 + sum(map(len, code[:i])) for i in range(len(code))]
    pc, marks = addresses[1 + is_past], " #> " if is_past else "#>  "
    listing = "\n          ".join(f"{mark}{at:016x}: {each.hex()}\t\ttext" for mark, at, each in zip(marks, addresses, code))
    place = f"valve_read+{pc - 0x412000:#x}/0x60"
    (tmp_path / "log").write_text(f"""{header.format(len(code[1]) // 2)}
CPU: 3 PID: 812 Comm: pump Not tainted 5.14.0-test #4
Krnl PSW : 0704c00180000000 {pc:016x} ({place})
{REGISTERS}Krnl Code:{listing}
Call Trace:
 [<{pc:016x}>] {place}
 [<00000000005200c8>] vfs_read+0xc8/0x220
Last Breaking-Event-Address:
""")
    return row(tmp_path / "log", "panic")


@pytest.mark.parametrize("header, source, is_past", [
    ("Oops: 0038 ilc:{} [#1] SMP", "lg %r1,8(%r2)", False),
    ("Oops: 0011 ilc:{} [#1] SMP", "lg %r1,8(%r2)", False),
    ("Oops: 0004 ilc:{} [#1] SMP", "stg %r1,8(%r2)", False),
    ("addressing exception: 0005 ilc:{} [#1] SMP", "lg %r1,8(%r2)", True),
    ("fixpoint divide exception: 0009 ilc:{} [#1] SMP", "dsgr %r2,%r1", True),
    ("kernel BUG at valve.c:7!\nmonitor event: 0040 ilc:{} [#1] SMP", "mc 0,0", True),
    ("WARNING: CPU: 3 PID: 812 at valve.c:7 valve_read+0x18/0x60", "mc 0,0", True),
])
def test_the_first_frame_is_at_the_instruction_at_fault_wherever_the_psw_is(tmp_path, header, source, is_past):
    panic = report(tmp_path, header, source, is_past)
    assert [(frame["function"], frame["offset"]) for frame in panic["frames"]] == [("valve_read", 0x18), ("vfs_read", 0xc8)]
    assert (panic["instruction"]["text"], int(panic["instruction"]["address"], 16)) == (source, PLACE)


@pytest.mark.parametrize("source, expected", [
    ("lg %r4,-8(%r1,%r2)", ["r 0x1000"]),
    ("st %r4,16(%r2)", ["w 0x1010"]),
    ("l %r4,16(%r2,%r0)", ["r 0x1010"]),
    ("mvghi 8(%r2),1", ["w 0x1008"]),
    ("mvc 0(8,%r2),16(%r3)", ["r 0x3010", "w 0x1000"]),
    ("xc 4(4,%r2),4(%r2)", ["r 0x1004", "rw 0x1004"]),
    ("csg %r4,%r5,0(%r3)", ["rw 0x3000"]),
    ("tm 3(%r2),1", ["r 0x1003"]),
    ("la %r4,8(%r2)", []),
    ("sllg %r4,%r5,0(%r1)", []),
    ("lghi %r4,8", []),
])
def test_memory_operands_are_worked_out_from_the_registers(tmp_path, source, expected):
    accesses = report(tmp_path, "Oops: 0038 ilc:{} [#1] SMP", source, False)["instruction"]["accesses"]
    assert [f"{'r' * each['reads']}{'w' * each['writes']} {int(each['address'], 16):#x}" for each in accesses] == expected
