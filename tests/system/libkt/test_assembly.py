"""Stacks through code that has no call frame information, as a kernel's assembly seldom has."""
import os
import re
import shutil
import struct

import pytest
from harness import KTINSPECT, LARGE, must, row

SETS_FRAME_POINTER = r"mov +%[re]sp,%[re]bp|(mov|add)\tx29, sp|addi?\ts0,sp"
with_records = pytest.mark.parametrize("arch", LARGE, indirect=True)


def pcs(stack):
    return [frame["pc"] for frame in stack["frames"] if not frame["inlined"]]


class Crash:
    def __init__(self, arch, source, folder):
        self.arch = arch
        self.image, self.core, self.log = (shutil.copy(source / name, folder) and folder / name
                                           for name in ("kernel.elf", "core.vmcore", "console.log"))
        self.whole = row(self.core, "panic")
        self.frames = [frame for frame in self.whole["frames"] if not frame["inlined"]]
        self.bias = int(row(self.core, "summary")["load_offset"], 16)

    def start(self, frame):
        return (int(frame["pc"], 16) - frame["offset"] - self.bias) % (1 << 64)

    def forget(self, frame):
        """Make the function's FDE cover nothing."""
        data, sections = bytearray(self.image.read_bytes()), must("readelf", "-SW", self.image)
        pc, count = self.start(frame) + frame["offset"], 0
        for table in must("readelf", "-wf", self.image).split("Contents of the ")[1:]:
            base = int(re.search(rf"{table.split()[0]} +\w+ +\w+ (\w+)", sections)[1], 16)
            width = 4 if table.startswith(".eh_frame") else self.arch.word
            for at, start, end in re.findall(r"^(\w+) .* FDE .* pc=(\w+)\.\.(\w+)", table, re.M):
                if int(start, 16) < pc <= int(end, 16):
                    data[base + int(at, 16) + 8 + width:base + int(at, 16) + 8 + 2 * width] = bytes(width)
                    count += 1
        assert count
        self.image.write_bytes(data)

    def offsets(self, path, address):
        loads = [[int(field, 16) for field in load]
                 for load in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", must("readelf", "-lW", path))]
        return [offset + address - start for offset, start, size in loads if start <= address < start + size]

    def write(self, path, address, data):
        for offset in self.offsets(path, address):
            with path.open("r+b") as file:
                os.pwrite(file.fileno(), data, offset)

    def drop_record(self, index):
        """As if that frame's function had left the frame pointer alone."""
        listing = must(self.arch.tool("objdump"), "-d", f"--disassemble={self.frames[index]['function']}", self.image)
        at = int(re.search(rf"(\w+):\t.*\t({SETS_FRAME_POINTER})", listing)[1], 16)
        self.write(self.image, at, bytes(2))
        self.write(self.core, (at + self.bias) % (1 << 64), bytes(2))
        form = "Q" if self.arch.word == 8 else "I"
        sp = int(self.whole["registers"][{"x86_64": "rsp", "i386": "esp"}.get(self.arch.name, "sp")], 16)
        words = struct.unpack_from(f"<32{form}", self.core.read_bytes(), self.offsets(self.core, sp)[0])
        lows = [word % 2**32 for word in words]  # A saved return address may have a signature in its high bits.
        inner, outer = (lows.index(int(frame["pc"], 16) % 2**32) for frame in self.frames[index:index + 2])
        self.write(self.core, sp + self.arch.word * (inner - 1), struct.pack(f"<{form}", words[outer - 1]))


@pytest.fixture
def crash(arch, crashed, tmp_path):
    return Crash(arch, crashed("null-deref", *(["--arch", arch.name] if arch.name != "x86_64" else [])), tmp_path)


@with_records
@pytest.mark.parametrize("index", [0, 1, 2])
def test_a_leaf_and_a_function_with_a_frame_record_lose_no_frame(crash, index):
    crash.forget(crash.frames[index])
    for target in (crash.core, crash.log):
        stack = row("-k", crash.image, target, "panic")
        assert (pcs(stack), stack["note"]) == (pcs(crash.whole), None), target


@with_records
def test_a_function_with_no_frame_record_leaves_a_note_in_the_summary_too(crash):
    crash.forget(crash.frames[2])
    crash.drop_record(2)
    stack = row(crash.core, "panic")
    assert pcs(stack) == pcs(crash.whole)[:3] + pcs(crash.whole)[4:] and "may be missing" in stack["note"]
    assert "may be missing" in must(KTINSPECT, crash.core, "summary")


@pytest.mark.parametrize("arch", ["cortex-m"], indirect=True)
@pytest.mark.parametrize("index, known", [(0, 5), (1, 2), (2, 3)])
def test_thumb_code_has_no_frame_records_so_only_a_leaf_is_passed(crash, index, known):
    crash.forget(crash.frames[index])
    for target in (crash.core, crash.log):
        stack = row("-k", crash.image, target, "panic")
        assert pcs(stack) == pcs(crash.whole)[:known] and bool(stack["note"]) == bool(index), target
