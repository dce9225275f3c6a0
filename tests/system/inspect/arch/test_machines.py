"""A dump of a machine that ktinspect does not read is refused by name, and never read as another's."""
import struct

import pytest
from harness import ktinspect

PAGE = 4096
X86_64, AARCH64, RISCV, SPARC, SUPERH, I386, PPC64, LOONGARCH = 62, 183, 243, 43, 42, 3, 21, 258
# All that x86-64 needs to set up its page tables, so that only the machine can be at fault.
INFO = b"OSRELEASE=6.1.0\nPAGESIZE=4096\nSYMBOL(init_top_pgt)=ffffffff80000000\nNUMBER(phys_base)=0\n"


def note(order, owner, kind, payload):
    owner += b"\0"
    return struct.pack(order + "III", len(owner), len(payload), kind) + b"".join(
        part + bytes(-len(part) % 4) for part in (owner, payload))


def elf(machine, order="<", bits=64, has_note=True):
    """A Linux dump whose one page of RAM has VMCOREINFO."""
    info, word = note(order, b"VMCOREINFO", 0, INFO), "Q" if bits == 64 else "I"
    header_size, entry_size = (64, 56) if bits == 64 else (52, 32)
    data = b"\x7fELF" + bytes([bits // 32, 1 if order == "<" else 2, 1]) + bytes(9)
    data += struct.pack(f"{order}HHI3{word}I6H", 4, machine, 1, 0, header_size, 0, 0, header_size, entry_size, 2, 0, 0, 0)
    for kind, size in (4, len(info) * has_note), (1, PAGE):
        data += struct.pack(order + ("I4x6Q" if bits == 64 else "6I4xI"), kind, PAGE, 0, 0, size, size, 0)
    return data.ljust(PAGE, b"\0") + info.ljust(PAGE, b"\0")


def kdump(machine, order="<", registers=0):
    """A kdump-compressed dump that has notes and no pages."""
    notes = note(order, b"CORE", 1, bytes(registers)) + note(order, b"VMCOREINFO", 0, INFO)
    header = struct.pack(order + "8sI260x65s87x5I", b"KDUMP   ", 6, machine, 0, PAGE, 1, 2, 0)
    sub_header = struct.pack(order + "48xQQ40x", PAGE + 104, len(notes))
    return header.ljust(PAGE, b"\0") + (sub_header + notes).ljust(4 * PAGE, b"\0")


REFUSED = {
    "i386": (elf(I386, bits=32), "does not read Linux on i386"),
    "i386 with no note": (elf(I386, bits=32, has_note=False), "does not read Linux on i386"),
    "loongarch64": (elf(LOONGARCH), "the core is of loongarch64"),
    "loongarch64 kdump": (kdump(b"loongarch64"), '"loongarch64", and this version reads'),
    "kdump of QEMU's, of no known machine": (kdump(b"Unknown", registers=480), '"Unknown", and this version reads'),
    "big-endian ppc64": (elf(PPC64, ">"), "the core is of ppc64, and"),
    "big-endian ppc64 kdump of QEMU's": (kdump(b"Unknown", ">", registers=504), 'big-endian machine "Unknown"'),
    "riscv32": (elf(RISCV, bits=32), "does not read Linux on riscv32"),
    "sparc64": (elf(SPARC, ">"), "the core is of sparc64"),
    "sparc64 kdump": (kdump(b"sparc64", ">"), '"sparc64", and this version reads'),
    "big-endian aarch64": (elf(AARCH64, ">"), "ELF machine 183, 64-bit big-endian"),
    "big-endian aarch64 kdump": (kdump(b"aarch64_be", ">"), 'big-endian machine "aarch64_be"'),
    "x32": (elf(X86_64, bits=32), "ELF machine 62, 32-bit little-endian"),
    "superh": (elf(SUPERH, bits=32), "ELF machine 42"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_dump_of_another_machine_is_refused_by_name(tmp_path, name):
    data, message = REFUSED[name]
    (tmp_path / "dump").write_bytes(data)
    done = ktinspect(tmp_path / "dump")
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr, done.stderr


@pytest.mark.parametrize("data", [elf(X86_64), kdump(b"x86_64"), kdump(b"Unknown", registers=336)], ids=["elf", "kdump", "qemu"])
def test_the_same_dump_opens_if_its_machine_is_known(tmp_path, data):
    (tmp_path / "dump").write_bytes(data)
    assert '"arch":"x86_64"' in ktinspect("--json", "--no-debuginfo", tmp_path / "dump", "summary").stdout
