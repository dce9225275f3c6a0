"""Dumps that do not lead to the kernel's own symbols or types, and the files that can stand in for those.

Most are cores whose kallsyms was written again: in another layout, or without some of its symbols.
"""
import json
import lzma
import os
import re
import struct
from itertools import accumulate
from pathlib import Path

import pytest
from dumps import KDUMP, QEMU, Copy
from harness import KTINSPECT, ROOT, functions, ktinspect, must, rows
from lab import CORES, lab, manifest, truth

BARE = "--no-debuginfo"
ARM64 = "arm64-6.12-qemu-irq+bare+pauth"
SAMPLES = Path(os.environ.get("KT_SAMPLES", ROOT.parent / "shared/samples"))


class Old(Copy):
    """A core whose VMCOREINFO says nothing of kallsyms, as before 6.0."""

    def __init__(self, name, path):
        super().__init__(name, path)
        at = {part.decode(): int(address, 16)
              for part, address in re.findall(rb"SYMBOL\(kallsyms_(\w+)\)=(\w+)", self.notes())}
        self.edit_notes(rb"SYMBOL\(kallsyms_.*", b"")
        lines = [line.split() for line in truth(self.folder, "kallsyms").splitlines() if "[" not in line]
        self.start, self.end = min(at.values()), max(at["token_index"] + 512, at["relative_base"] + 8)
        self.whole = self.read_at(self.offsets(self.start)[0], self.end - self.start)
        part = {name: self.whole[address - self.start:] for name, address in at.items()}
        (self.base,) = struct.unpack_from("<Q", part["relative_base"])
        self.tokens = part["token_table"][:at["token_index"] - at["token_table"]].rstrip(b"\0") + b"\0"
        self.index, self.symbols, names, offset = part["token_index"][:512], [], part["names"], 0
        for address, _, name in lines:
            self.symbols.append((int(address, 16), name, names[offset:offset + 1 + names[offset]]))
            offset += 1 + names[offset]
        self.at = {name: address for address, name, _ in self.symbols}

    def lay_out(self, layout="percpu base count names markers tokens index", alignment=8, number="I", keep=lambda *_: True):
        """The table ends about where it did, and may cover what lay before it."""
        addresses, _, names = zip(*(symbol for symbol in self.symbols if keep(*symbol[:2])))
        count, base = len(names), self.base
        parts = {
            "addresses": lambda _: struct.pack(f"<{count}Q", *addresses),
            "percpu": lambda _: struct.pack(f"<{count}i", *(x if x < base else ~(x - base) for x in addresses)),
            "offsets": lambda _: struct.pack(f"<{count}I", *(x - base for x in addresses)),
            "relative": lambda at: struct.pack(f"<{count}i", *(x - at - 4 * i for i, x in enumerate(addresses))),
            "base": lambda _: struct.pack("<Q", base),
            "count": lambda _: struct.pack("<" + number, count),
            "names": lambda _: b"".join(names),
            "markers": lambda _: b"".join(struct.pack("<" + number, x) for x in [0, *accumulate(map(len, names))][:count:256]),
            "order": lambda _: b"".join((i * 7919 % count).to_bytes(3, "big") for i in range(count)),
            "tokens": lambda _: self.tokens,
            "index": lambda _: self.index,
        }
        start, table = self.start - (2 * count if "addresses" in layout else 0) & ~255, b""
        for part in layout.split():
            table += bytes(-len(table) % alignment)
            table += parts[part](start + len(table))
        assert start + len(table) <= self.end
        self.write(start, table.ljust(self.end - start, b"\0"))

    def keep_functions(self):
        """As without CONFIG_KALLSYMS_ALL."""
        spans = [range(self.at[first], self.at[last] + 1) for first, last in (("_stext", "_etext"), ("_sinittext", "_einittext"))]
        self.lay_out("offsets base count names markers tokens index", keep=lambda x, _: x in spans[0] or x in spans[1])

    def drop_btf(self):
        self.lay_out(keep=lambda _, name: name != "__start_BTF")

    def btf(self):
        return self.read_at(self.offsets(self.at["__start_BTF"])[0], self.at["__stop_BTF"] - self.at["__start_BTF"])

    def system_map(self):
        return (self.folder / "debug/boot" / f"System.map-{manifest(self.folder)['release']}").read_text()

    def write(self, address, data):
        """What is edited here lies in the kernel's image, which is contiguous."""
        if not hasattr(self, "image"):
            self.image = [offset - address for offset in self.offsets(address)]
        for shift in self.image:
            self.write_at(address + shift, data)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The tests share it, so each lays out the table that it wants."""
    copy = Old(KDUMP, tmp_path_factory.mktemp("old") / "core")
    yield copy
    copy.path.unlink()


def answers(*files, commands="bt --all; modules; walk cpu; print init_task.comm"):
    return must(KTINSPECT, BARE, *files, "-c", commands)


def test_kallsyms_is_found_where_vmcoreinfo_does_not_point_to_it(old):
    old.write(old.start, old.whole)
    assert answers(old.path) == answers(old.original)


@pytest.mark.parametrize("layout, alignment, number", [
    ("percpu base count names markers tokens index", 8, "Q"),  # 4.18
    ("offsets base count names markers tokens index", 256, "Q"),  # and on arm64
    ("percpu base count names markers tokens index", 8, "I"),  # 5.0 to 6.0
    ("count names markers tokens index percpu base", 8, "I"),  # 6.4
    ("count names markers tokens index relative", 4, "I"),  # 7.0
    ("addresses count names markers tokens index", 8, "Q"),  # before 4.6
])
def test_kallsyms_is_found_in_every_layout(old, layout, alignment, number):
    before = old.read_at(old.offsets(old.start - 2**20)[0], 2**20)
    old.lay_out(layout, alignment, number, lambda address, _: address >= old.base or not re.search("offsets|relative", layout))
    names = ["_stext", "schedule", "init_task", "_end"]
    found = must(KTINSPECT, BARE, "--json", old.path, "-c", ";".join(f"sym {name}" for name in names))
    old.write(old.start - 2**20, before)
    assert re.findall(r'"address": ?"(\w+)"', found) == [hex(old.at[name]) for name in names]


def test_a_table_that_vmcoreinfo_contradicts_is_not_used(old):
    old.symbols, true = [(x + (name == "init_uts_ns"), name, code) for x, name, code in old.symbols], old.symbols
    old.lay_out()
    old.symbols = true
    done = ktinspect(BARE, old.path, "threads")
    assert (done.returncode, done.stdout) == (1, "") and "table of symbols" in done.stderr


def test_with_no_variables_in_kallsyms_the_threads_are_found_and_the_rest_say_why_not(old):
    old.keep_functions()
    tasks = [[(task["pid"], task["comm"]) for task in rows(BARE, core, "walk", "task")] for core in (old.path, old.original)]
    assert tasks[0] == tasks[1] and len(tasks[0]) > 200
    for command in ("modules", "slabs", "trace"):
        done = ktinspect(BARE, old.path, command)
        assert done.returncode and not done.stdout and "CONFIG_KALLSYMS_ALL" in done.stderr, command


def test_a_variable_that_is_found_by_its_code_is_where_kallsyms_had_it(tmp_path):
    """The trails were made for 5.10 and 6.1. On this kernel some lead nowhere, and none may mislead."""
    old = Old(ARM64, tmp_path / "core")
    old.keep_functions()
    source = "".join((ROOT / "inspect/os/linux/boot" / name).read_text() for name in ("trails.c", "variables.c"))
    names = sorted(set(re.findall(r'^\t\{ "(\w+)",', source, re.M)))
    done = ktinspect(BARE, "--json", old.path, "-c", ";".join(f"sym {name}" for name in names))
    found = {symbol["name"]: int(symbol["address"], 16) for symbol in map(json.loads, done.stdout.splitlines())}
    old.at["__start_init_task"] = old.at["init_stack"]
    assert found == {name: old.at.get(name) for name in found} and len(found) > 70
    assert answers(old.path, commands="bt --all; modules") == answers(old.original, commands="bt --all; modules")
    old.path.unlink()


def test_a_system_map_supplies_the_variables(old, tmp_path):
    old.keep_functions()
    (tmp_path / "map").write_text(old.system_map())
    assert answers("-k", tmp_path / "map", old.path) == answers(old.original)


@pytest.mark.parametrize("edit, reason", [
    (lambda text: re.sub(r". (T vfs_write\n)", r"1 \1", text), "they differ on where vfs_write is"),
    (lambda text: re.sub(r". (D init_uts_ns\n)", r"1 \1", text), "they differ on where init_uts_ns is"),
    (lambda text: text[:len(text) // 2], "cut short"),
    (lambda _: "ffffffffffffffff B The real System.map is in the linux-image-<version>-dbg package\n", "-dbg package"),
])
def test_a_wrong_system_map_is_refused(old, tmp_path, edit, reason):
    (tmp_path / "map").write_text(edit(old.system_map()))
    done = ktinspect("-k", tmp_path / "map", old.original, "log")
    assert (done.returncode, done.stdout) == (1, "") and reason in done.stderr


def test_a_file_of_btf_supplies_the_types(old, tmp_path):
    old.drop_btf()
    (tmp_path / "raw").write_bytes(old.btf())
    must("objcopy", "-I", "binary", "-O", "elf64-little", "--rename-section", ".data=.BTF", tmp_path / "raw", tmp_path / "elf")
    assert "built without BTF" in ktinspect(BARE, old.path, "threads").stderr
    assert answers("-k", tmp_path / "raw", old.path) == answers("-k", tmp_path / "elf", old.path) == answers(old.original)


def test_the_btf_of_another_kernel_is_refused(old, tmp_path):
    others = sorted(SAMPLES.glob("btf/*x86_64.btf.xz")) or pytest.skip("there are no samples")
    for other in others:
        (tmp_path / "btf").write_bytes(lzma.decompress(other.read_bytes()))
        done = ktinspect("-k", tmp_path / "btf", old.original, "log")
        assert (done.returncode, done.stdout) == (1, "") and "is of another kernel" in done.stderr


def test_btf_need_not_have_the_per_cpu_variables(old):
    """As with pahole 1.18 to 1.21. Here they have lost their names."""
    old.lay_out()
    btf, commands = old.btf(), "bt --all; account --by cpu; timers; runq"
    old.write(old.at["__start_BTF"], re.sub(rb"\0(runqueues|tick_cpu_sched|(hr)?timer_bases)(?=\0)",
                                            lambda name: name[0].upper(), btf))
    found = ktinspect(BARE, old.path, "-c", commands)
    old.write(old.at["__start_BTF"], btf)
    assert (found.stderr, found.stdout) == ("", answers(old.original, commands=commands))


def test_with_no_types_the_running_cpus_are_still_unwound(tmp_path):
    """Modules cannot be listed without types, so each stack is known as far as its first frame in one."""
    old = Old(QEMU, tmp_path / "core")
    old.drop_btf()
    whole = {stack["cpu"]: stack for stack in rows(BARE, old.original, "bt", "--all") if stack["on_cpu"]}
    found = rows(BARE, old.path, "bt", "--all", status=3)
    assert [stack["cpu"] for stack in found] == sorted(whole)
    for stack in found:
        frames = whole[stack["cpu"]]["frames"]
        known = next((i for i, frame in enumerate(frames) if frame["module"]), len(frames))
        assert stack["frames"][:known] == frames[:known] and known > 3 and bool(stack["note"]) == (known < len(frames))
    assert functions(rows(BARE, old.path, "panic", status=3)[0])[0].startswith("ktlab_expired")
    old.path.unlink()


def test_qemus_notes_go_by_their_numbers_and_not_by_their_order(tmp_path):
    """QEMU puts the note of a CPU that was plugged in again last."""
    copy = Copy(QEMU, tmp_path / "core")
    head = copy.notes()
    first, second = (found.start() for found in re.finditer(b"\5\0\0\0\x50\1\0\0\1\0\0\0CORE", head))
    copy.write_at(first, head[second:2 * second - first] + head[first:second])
    assert answers(copy.path) == answers(lab(QEMU) / "core.elf")
    copy.path.unlink()


@pytest.mark.parametrize("name", [name for name in CORES if name.startswith("amd64-5.10")])
def test_lines_that_wait_in_a_cpus_buffer_for_nmis_end_the_log(name, tmp_path):
    copy, text = Copy(name, tmp_path / "core"), b"\x010NMI: first\n\x014second\x01c half\n"
    copy.write(copy.address("&per_cpu(nmi_print_seq, 1).buffer"), text)
    copy.write(copy.address("&per_cpu(nmi_print_seq, 1).len"), struct.pack("<i", len(text)))
    *before, first, second = rows(BARE, copy.path, "log")
    assert [(line["level"], line["text"], line["cpu"]) for line in (first, second)] == [
        (0, "NMI: first", 1), (4, "second half", 1)]
    assert before == rows(BARE, copy.original, "log")
    copy.path.unlink()
