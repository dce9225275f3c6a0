"""Copies of the lab's cores, for tests to damage."""
import os
import re
import struct
from pathlib import Path

from harness import must, row, value
from lab import lab

KDUMP, QEMU = "amd64-6.1-kdump-oops", "amd64-6.1-qemu-irq"
PAGE = 4096


class Copy:
    """A copy of an ELF core, to be edited."""

    def __init__(self, name: str, path: Path) -> None:
        self.folder, self.path = lab(name), path
        self.original = self.folder / "core.elf"
        must("cp", "--sparse=always", self.original, path)
        loads = re.findall(r"LOAD +(\w+) (\w+) (\w+) (\w+)", must("readelf", "-lW", path))
        self.segments = [[int(word, 16) for word in load] for load in loads]

    def read_at(self, offset: int, size: int) -> bytes:
        with self.path.open("rb") as file:
            return os.pread(file.fileno(), size, offset)

    def write_at(self, offset: int, data: bytes) -> None:
        with self.path.open("r+b") as file:
            os.pwrite(file.fileno(), data, offset)

    def offsets(self, address: int) -> list[int]:
        """/proc/vmcore has the kernel's image twice."""
        physical = int(row(self.original, "translate", hex(address))["physical"], 16)
        return [offset + physical - base for offset, _, base, size in self.segments if 0 <= physical - base < size]

    def write(self, address: int, data: bytes) -> None:
        for offset in self.offsets(address):
            self.write_at(offset, data)

    def address(self, expression: str) -> int:
        return int(value(self.original, expression), 16)

    def point(self, pointer: str, target: str) -> int:
        address = self.address(target)
        self.write(self.address(f"&({pointer})"), struct.pack("<Q", address))
        return address

    def notes(self) -> bytes:
        """All that comes before the first segment of memory."""
        return self.read_at(0, min(offset for offset, *_ in self.segments))

    def edit_notes(self, pattern: bytes, new: bytes) -> None:
        """Text that is shorter than the old is padded with spaces."""
        notes, count = re.subn(pattern, lambda old: new.ljust(len(old[0])), self.notes())
        assert count and len(notes) == len(self.notes())
        self.write_at(0, notes)
