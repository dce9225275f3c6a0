"""Dumps that do not lead to the kernel's own symbols or types. Each is a 6.1 core that was edited to be so."""
import struct

import pytest
from dumps import KDUMP, Copy
from harness import KTINSPECT, ktinspect, must

ANSWERS = "bt --all; modules; print init_task.comm; print &init_uts_ns; walk cpu"


@pytest.fixture
def old(tmp_path):
    """As before 6.0, VMCOREINFO says nothing of kallsyms."""
    copy = Copy(KDUMP, tmp_path / "core")
    copy.edit_notes(rb"SYMBOL\(kallsyms_.*", b"")
    yield copy
    copy.path.unlink()


def answers(*files):
    return must(KTINSPECT, "--no-debuginfo", *files, "-c", ANSWERS)


class Kallsyms:
    """The parts of a core's table, to be laid out again."""

    def __init__(self, copy):
        parts = "offsets relative_base num_syms names markers token_table token_index".split()
        at = {part: copy.address(f"&kallsyms_{part}") for part in parts}
        self.copy, self.start, self.end = copy, at["offsets"], at["token_index"] + 512
        whole = copy.read_at(copy.offsets(self.start)[0], self.end - self.start)
        part = {name: whole[address - self.start:] for name, address in at.items()}
        (self.base,), (count,) = struct.unpack_from("<Q", part["relative_base"]), struct.unpack_from("<I", part["num_syms"])
        self.addresses = [x if x >= 0 else self.base + ~x for x in struct.unpack_from(f"<{count}i", whole)]
        self.tokens, self.index = part["token_table"][:at["token_index"] - at["token_table"]].rstrip(b"\0") + b"\0", whole[-512:]
        self.names, at = [], 0
        for _ in range(count):
            self.names.append(part["names"][at:at + 1 + part["names"][at]])
            at += len(self.names[-1])

    def keep(self, wanted):
        self.addresses, self.names = map(list, zip(*(pair for pair in zip(self.addresses, self.names) if wanted(pair[0]))))

    def write(self, layout, alignment, number):
        """The table ends where it did, and may cover what lay before it."""
        count, sizes = len(self.names), [0]
        for name in self.names:
            sizes.append(sizes[-1] + len(name))
        parts = {
            "addresses": lambda _: struct.pack(f"<{count}Q", *self.addresses),
            "percpu": lambda _: struct.pack(f"<{count}i", *(x if x < self.base else ~(x - self.base) for x in self.addresses)),
            "offsets": lambda _: struct.pack(f"<{count}I", *(x - self.base for x in self.addresses)),
            "relative": lambda at: struct.pack(f"<{count}i", *(x - at - 4 * i for i, x in enumerate(self.addresses))),
            "base": lambda _: struct.pack("<Q", self.base),
            "count": lambda _: struct.pack("<" + number, count),
            "names": lambda _: b"".join(self.names),
            "markers": lambda _: b"".join(struct.pack("<" + number, size) for size in sizes[:count:256]),
            "order": lambda _: b"".join((i * 7919 % count).to_bytes(3, "big") for i in range(count)),
            "tokens": lambda _: self.tokens,
            "index": lambda _: self.index,
        }
        start, table = (self.start - count * ("addresses" in layout) * 2) & ~255, b""
        for part in layout.split():
            table += bytes(-len(table) % alignment)
            table += parts[part](start + len(table))
        assert start + len(table) <= self.end + 256
        self.copy.write(start, table.ljust(self.end - start, b"\0"))


def test_kallsyms_is_found_where_vmcoreinfo_does_not_point_to_it(old):
    assert answers(old.path) == answers(old.original)


@pytest.mark.parametrize("layout, alignment, number", [
    ("addresses count names markers tokens index", 8, "Q"),  # before 4.6
    ("percpu base count names markers tokens index", 8, "Q"),  # 4.18
    ("offsets base count names markers tokens index", 256, "Q"),  # and on arm64
    ("percpu base count names markers tokens index", 8, "I"),  # 5.0 to 6.0
    ("count names markers tokens index percpu base order", 8, "I"),  # 6.4
    ("count names markers tokens index relative order", 4, "I"),  # 7.0
])
def test_kallsyms_is_found_in_every_layout(old, layout, alignment, number):
    table = Kallsyms(old)
    if "offsets" in layout or "relative" in layout:
        table.keep(lambda address: address >= table.base)
    table.write(layout, alignment, number)
    words = ["-c", "print &schedule; print &init_task; print &_end; print init_task.comm"]
    assert must(KTINSPECT, "--no-debuginfo", old.path, *words) == must(KTINSPECT, "--no-debuginfo", old.original, *words)


def test_a_table_that_vmcoreinfo_contradicts_is_not_used(old):
    old.edit_notes(rb"SYMBOL\(vmap_area_list\)=f", b"SYMBOL(vmap_area_list)=e")
    done = ktinspect("--no-debuginfo", old.path, "threads")
    assert (done.returncode, done.stdout) == (1, "") and "table of symbols" in done.stderr
