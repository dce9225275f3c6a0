"""Linux dumps that were edited to hold what real ones do: wiped pages, bad links, and another boot's remains."""
import os
import re
import shutil
import struct

import pytest
from dumps import KDUMP, PAGE, QEMU, Copy
from harness import KTINSPECT, ktinspect, must, parse, row, rows, value
from lab import lab

INIT = "container_of(init_task.tasks.next, struct task_struct, tasks)"


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("damage"), {}
    yield lambda name: made.get(name) or made.setdefault(name, Copy(name, folder / name))
    shutil.rmtree(folder)


@pytest.fixture
def edit(copies, monkeypatch):
    """Gives a copy of a lab core, whose edits are undone after the test."""
    undo = []

    def remember(copy, offset, data, write=Copy.write_at):
        undo.append(lambda old=copy.read_at(offset, len(data)): write(copy, offset, old))
        write(copy, offset, data)

    monkeypatch.setattr(Copy, "write_at", remember)
    yield copies
    for step in reversed(undo):
        step()


def bare(core, *words):
    return ktinspect("--json", "--no-debuginfo", core, *words)


@pytest.mark.parametrize("place, commands", [
    ("&panic_cpu", ["summary", "panic", "bt"]),
    ("&runqueues.curr->__state", ["summary", "panic", "bt", "threads"]),
    ("&runqueues.curr->pid", ["summary", "panic", "bt", "threads"]),
    ("&runqueues.curr->comm", ["summary", "panic", "bt", "threads"]),
    (f"&{INIT}->comm", ["threads"]),
    ("&per_cpu(runqueues, 0).curr", ["summary", "threads"]),
    ("&per_cpu(runqueues, 1).curr", ["summary", "threads"]),
    ("&sysctl_table_root.default_set.dir.root", ["sysctl"]),
    ("&taint_flags[12]", ["summary"]),
    ("&tainted_mask", ["summary"]),
    ("&vm_swappiness", ["sysctl"]),
    ("&sysctl_extfrag_threshold", ["sysctl"]),
    ("&per_cpu(kernel_cpustat, 1)", ["account --by cpu"]),
    ("&per_cpu(tick_cpu_sched, 0).idle_entrytime", ["account --by cpu"]),
    ("&__cpu_present_mask", ["summary", "threads"]),
    ("&_totalram_pages", ["summary"]),
    ("(char *)&__start_BTF + 0x300000", ["summary", "threads"]),
])
def test_a_wiped_page_is_named_as_damage_and_the_cause_survives(edit, place, commands):
    copy = edit(KDUMP)
    copy.write(copy.address(place) // PAGE * PAGE, bytes(PAGE))
    for command in commands:
        done = bare(copy.path, *command.split())
        assert done.returncode == (3 if done.stdout else 1) and re.search("damaged|corrupt|broken", done.stderr), command
    cause, whole = (parse(bare(core, "summary").stdout)[0]["first_panic"] for core in (copy.path, copy.original))
    assert [cause[key] for key in ("message", "cpu", "tid", "name", "signature")] == [
        whole[key] for key in ("message", "cpu", "tid", "name", "signature")]


@pytest.mark.parametrize("shift", [1, None])
def test_a_panic_cpu_that_the_log_contradicts_is_damage(edit, shift):
    copy = edit("amd64-6.1-qemu-oom+history")
    whole = row("--no-debuginfo", copy.original, "summary")["first_panic"]
    copy.write(copy.address("&panic_cpu"), struct.pack("<i", 2 - whole["cpu"] if shift else -1))
    for command in ("summary", "panic", "bt"):
        done = bare(copy.path, command)
        assert done.returncode in (1, 3) and "panic_cpu" in done.stderr, command
    assert parse(bare(copy.path, "summary").stdout)[0]["panic"] == whole["message"]


@pytest.mark.parametrize("link, target", [
    ("init_task.tasks.next->next->next->next", "&init_task.tasks"),
    ("init_task.tasks.next->next", "init_task.tasks.prev->prev"),
    ("init_task.tasks.next", "init_task.tasks.next->next"),
    ("init_task.tasks.next", "&init_task.tasks"),
    ("modules.next->next", "modules.prev"),
])
def test_a_link_that_skips_ahead_hides_nothing(edit, link, target):
    copy, command = edit(KDUMP), "modules" if "modules" in link else "threads"
    copy.point(link, target)
    done = bare(copy.path, command)
    assert (done.returncode, done.stdout) == (3, bare(copy.original, command).stdout) and "skips" in done.stderr


def test_a_link_that_skips_a_level_of_a_tree_is_reported(edit):
    copy, root = edit(KDUMP), "sysctl_table_root.default_set.dir.root.rb_node"
    copy.point(f"{root}->rb_left", f"{root}->rb_left->rb_left")
    done = bare(copy.path, "sysctl")
    assert done.returncode == 3 and "does not link back" in done.stderr


def test_a_tasks_own_cpu_wins_over_one_in_its_thread_info(edit):
    """RHEL 9 has both. Here wake_cpu, which the kernel keeps equal for a sleeper, is renamed to be the task's own."""
    copy = edit(KDUMP)
    start, stop = (int(row(copy.original, "sym", name)["address"], 16) for name in ("__start_BTF", "__stop_BTF"))
    copy.write(start + copy.read_at(copy.offsets(start)[0], stop - start).index(b"\0wake_cpu\0"), b"\0cpu\0")
    for task in rows(copy.original, "walk task | where thread_info.cpu && !on_cpu | head 5 | print at=&thread_info.cpu"):
        copy.write(int(task["at"], 16), bytes(4))
    sleepers = rows(copy.original, "walk task | where pid && !on_cpu | print pid wake_cpu")
    theirs = {task["pid"]: task["wake_cpu"] for task in sleepers}
    ours = {thread["tid"]: thread["cpu"] for thread in parse(bare(copy.path, "threads").stdout)}
    assert 1 in theirs.values() and {tid: ours[tid] for tid in theirs} == theirs


@pytest.mark.parametrize("name, file", [(KDUMP, "core.d31.zlib"), (KDUMP, "core.d31.lzo"), (QEMU, "core.kdump")])
def test_a_kdump_whose_tail_is_zeros_is_damaged_and_shows_no_zeros_as_data(tmp_path, name, file):
    dump = tmp_path / file
    shutil.copyfile(lab(name) / file, dump)
    size, script = dump.stat().st_size, "threads; log; modules"
    whole = bare(dump, "-c", script).stdout
    for keep in (size - 3000, size * 9 // 10, size // 2, size // 4):
        os.truncate(dump, keep)
        os.truncate(dump, size)
        done, summary = bare(dump, "-c", script), bare(dump, "summary")
        assert summary.returncode in (1, 3) and "end of the dump is zeros" in summary.stderr, keep
        assert done.returncode or done.stdout == whole, keep
    dump.unlink()


def test_an_incompressible_page_that_was_wiped_is_not_read_as_zeros(tmp_path):
    dump = bytearray((lab(KDUMP) / "core.d31.lzo").read_bytes())
    _, sub_header, bitmaps = struct.unpack_from("<3I", dump, 428)
    table = (1 + sub_header + bitmaps) * PAGE
    kept = int.from_bytes(dump[table - bitmaps * PAGE // 2:table], "little")
    pages = [page for page, bit in enumerate(reversed(f"{kept:b}")) if bit == "1"]
    page, offset = next((page, offset) for page, (offset, _, flags, _) in
                        zip(pages, struct.iter_unpack("<QIIQ", dump[table:table + 24 * len(pages)]))
                        if not flags and any(dump[offset:offset + PAGE]) and page > 4096)
    dump[offset + PAGE - 8:offset + 2 * PAGE] = bytes(PAGE + 8)
    (tmp_path / "core").write_bytes(dump)
    done = bare(tmp_path / "core", "search", "--physical", "--from", hex(page * PAGE), "--length", str(PAGE), "0")
    assert (done.stdout, "only zeros" in done.stderr) == ("", True) and done.returncode in (1, 3)
    (tmp_path / "core").unlink()


def test_a_cut_dump_is_called_cut_and_is_not_said_to_need_its_vmlinux(tmp_path):
    copy = Copy(QEMU, tmp_path / "core")
    os.truncate(copy.path, copy.offsets(copy.address("&kallsyms_names"))[0])
    for words in (["threads"], ["print", "init_task.pid"], ["summary"]):
        done = ktinspect(copy.path, *words)
        assert done.returncode and "cut short" in done.stderr and "vmlinux" not in done.stderr, words
    copy.path.unlink()


def note_in_ram(copy):
    address = value(copy.original, "*(void **)&vmcoreinfo_note")
    offset = copy.offsets(int(address, 16))[0]
    return offset, copy.read_at(offset, PAGE)


def hide_note(copy):
    copy.write_at(copy.read_at(0, copy.segments[0][0]).index(b"VMCOREINFO\0"), b"X")


def test_the_vmcoreinfo_of_an_earlier_boot_is_passed_over_even_with_its_page_tables_whole(edit):
    """The earlier boot is another lab core's: its note, top page tables and name are put where this RAM is free."""
    copy, old = edit(QEMU), edit("amd64-6.1-qemu-oom+history")
    own, _ = note_in_ram(copy)
    _, note = note_in_ram(old)
    walk = row(old.original, "translate", "init_uts_ns")
    free = [physical for physical in range(1 << 20, 8 << 20, PAGE) if not any(copy.read_at(at(copy, physical), PAGE))][:4]
    *tables, home = free
    for table, level, below in zip(tables, walk["levels"], tables[1:]):
        copy.write_at(at(copy, table) + 8 * level["index"], struct.pack("<Q", below | 3))
    # The last level maps 2 MiB, so the name goes where its address falls in the first such page.
    names = (2 << 20) + int(walk["address"], 16) % (2 << 20)
    copy.write_at(at(copy, tables[2]) + 8 * walk["levels"][2]["index"], struct.pack("<Q", (2 << 20) | 0x83))
    copy.write_at(at(copy, names), old.read_at(old.offsets(int(walk["address"], 16))[0], 400))
    root = int(re.search(rb"SYMBOL\(init_top_pgt\)=(\w+)", note)[1], 16) - 0xffffffff80000000
    note = re.sub(rb"(?<=NUMBER\(phys_base\)=)-?\d+", lambda match: str(tables[0] - root).encode(), note)[:PAGE]
    copy.write_at(at(copy, home), note)
    hide_note(copy)
    assert at(copy, home) < own and "VMCOREINFO" not in must("readelf", "-n", copy.path)
    assert must(KTINSPECT, "--no-debuginfo", copy.path, "-c", "log; bt") == must(
        KTINSPECT, "--no-debuginfo", copy.original, "-c", "log; bt")
    copy.write_at(own, bytes(PAGE))
    done = bare(copy.path, "log")
    assert (done.returncode, done.stdout) == (1, "") and "no longer running" in done.stderr


def at(copy, physical):
    (offset,) = [offset + physical - base for offset, _, base, size in copy.segments if 0 <= physical - base < size]
    return offset


def test_an_arm64_dump_with_no_note_opens_by_the_one_that_its_cpus_run(edit):
    copy, old = edit("arm64-6.12-qemu-irq+bare+pauth"), edit("arm64-6.12-qemu-spin+bare+history")
    copy.write_at(copy.segments[0][0], note_in_ram(old)[1])
    hide_note(copy)
    assert rows("--no-debuginfo", copy.path, "-c", "log; bt") == rows("--no-debuginfo", copy.original, "-c", "log; bt")


@pytest.mark.parametrize("name", [KDUMP, QEMU])
def test_the_backtrace_of_an_oops_does_not_depend_on_the_log(edit, name):
    copy = edit(name)
    copy.write(copy.address("&prb"), struct.pack("<Q", 0xdead000000000100))
    assert bare(copy.path, "log").returncode == 1
    done = bare(copy.path, "bt")
    assert (done.returncode, done.stdout) == (0, bare(copy.original, "bt").stdout)
