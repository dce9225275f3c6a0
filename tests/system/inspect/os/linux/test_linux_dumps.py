"""The containers that a Linux dump comes in, and dumps that are cut, damaged or short of something."""
import ctypes
import os
import re
import shutil
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from dumps import KDUMP, PAGE, QEMU, Copy
from harness import KTINSPECT, functions, ktinspect, must, parse, row, rows, value
from lab import LAB, lab, manifest

COMMANDS = ["panic", "log", "threads", "bt --all", "modules", "account", "sysctl", "waits"]


def answers(*files: Path) -> str:
    return must(KTINSPECT, "--no-debuginfo", *files, "-c", ";".join(COMMANDS))


@pytest.fixture
def scratch(tmp_path: Path) -> Iterator[Path]:
    """pytest keeps its folders, and these files are large."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture
def copy(scratch: Path) -> Copy:
    return Copy(KDUMP, scratch / "core")


def split(folder: Path) -> list[Path]:
    parts = [folder / f"part{number}" for number in range(3)]
    must("makedumpfile", "--split", "--splitblock-size", "1024", "-c", "-d", "31", lab(KDUMP) / "core.elf", *parts)
    return parts


def recompress(source: Path, target: Path, codec: str) -> None:
    """Debian 12's makedumpfile has neither snappy nor zstd, so their pages are appended to a zlib dump."""
    dump, library = bytearray(source.read_bytes()), ctypes.CDLL(f"lib{codec}.so.1")
    flag, out = {"snappy": 0x4, "zstd": 0x20}[codec], ctypes.create_string_buffer(2 * PAGE)
    _, sub_header, bitmaps = struct.unpack_from("<3I", dump, 428)
    table = (1 + sub_header + bitmaps) * PAGE
    struct.pack_into("<I", dump, 424, flag)
    count = int.from_bytes(dump[table - bitmaps * PAGE // 2:table], "little").bit_count()
    for at in range(table, table + 24 * count, 24):
        offset, size, flags = struct.unpack_from("<QII", dump, at)
        if not flags:
            continue
        page, room = zlib.decompress(dump[offset:offset + size]), ctypes.c_size_t(len(out))
        if codec == "snappy":
            library.snappy_compress(page, ctypes.c_size_t(PAGE), out, ctypes.byref(room))
        else:
            room.value = library.ZSTD_compress(out, room, page, ctypes.c_size_t(PAGE), 1)
        packed, flags = (out.raw[:room.value], flag) if room.value < PAGE else (page, 0)
        dump[offset:offset + size] = bytes(size)
        struct.pack_into("<QII", dump, at, len(dump), len(packed), flags)
        dump += packed
    target.write_bytes(dump)


def test_every_codec_gives_the_same_answers(scratch: Path) -> None:
    folder = lab(KDUMP)
    for codec in ("snappy", "zstd"):
        recompress(folder / "core.d31.zlib", scratch / codec, codec)
    whole = answers(folder / "core.elf")
    for dump in (folder / "core.d31.zlib", folder / "core.d31.lzo", scratch / "snappy", scratch / "zstd"):
        assert answers(dump) == whole, dump


def test_flattened_and_filtered_dumps_open_as_they_are(scratch: Path) -> None:
    assert answers(lab(QEMU) / "core.kdump.flat") == answers(lab(QEMU) / "core.kdump") == answers(lab(QEMU) / "core.elf")
    core = lab(KDUMP) / "core.elf"
    must("makedumpfile", "-E", "-d", "31", core, scratch / "ELF core")
    for name, option in (("flattened kdump", "-c"), ("flattened ELF core", "-E")):
        must("sh", "-c", 'makedumpfile -F "$1" -d 31 "$2" >"$3"', "-", option, core, scratch / name)
    for dump in scratch.iterdir():
        assert answers(dump) == answers(core) and row(dump, "summary")["format"] == dump.name
    with (scratch / "flattened kdump").open("rb") as stream:
        assert must(KTINSPECT, "-", "log", stdin=stream) == must(KTINSPECT, core, "log")


def test_a_split_dump_opens_by_any_or_all_of_its_files_and_names_what_it_lacks(scratch: Path) -> None:
    parts = split(scratch)
    assert answers(parts[1]) == answers(*reversed(parts)) == answers(lab(KDUMP) / "core.elf")
    parts[2].unlink()
    done = ktinspect(parts[0])
    assert done.returncode in (1, 3) and "split" in done.stderr and "not at hand" in done.stderr


def test_nothing_is_opened_in_place_of_a_bad_target(scratch: Path) -> None:
    folder = lab(KDUMP)
    (scratch / "vmcore").symlink_to(folder / "core.elf")
    for words in ([scratch / "missing"], [scratch], [folder / "vmlinux"], [folder / "vmlinux", scratch / "missing"],
                  [folder / "core.d31.zlib", split(scratch)[0]]):
        done = ktinspect(*words, "log", cwd=scratch)
        assert (done.returncode, done.stdout) == (1, "") and str(words[-1]) in done.stderr


def is_part_of(answer: dict[str, Any], whole: list[dict[str, Any]]) -> bool:
    if answer["command"] == "log":
        return any((answer["time_ns"], answer["text"]) == (line.get("time_ns"), line.get("text")) for line in whole)
    if answer["command"] == "bt":
        (stack,) = [other for other in whole if other["command"] == "bt"]
        pcs = [frame["pc"] for frame in answer["frames"]]
        return pcs == [frame["pc"] for frame in stack["frames"]][:len(pcs) if answer["note"] else None]
    if answer["command"] == "threads" and answer["tid"] is None:  # With the types lost, only its CPU is known.
        return any(other.get("on_cpu") and other["cpu"] == answer["cpu"] for other in whole)
    if answer["command"] == "threads" and "unknown" in answer:
        lost = {**dict.fromkeys(answer["unknown"]), "unknown": answer["unknown"]}
        return any({**other, **lost} == answer for other in whole if other.get("thread") == answer["thread"])
    return answer in whole


@pytest.mark.parametrize("name, file", [
    (KDUMP, "core.elf"), (KDUMP, "core.d31.zlib"), (QEMU, "core.kdump.flat"), (KDUMP, "split"),
])
def test_a_dump_cut_anywhere_shows_what_survives_and_says_what_is_missing(scratch: Path, name: str, file: str) -> None:
    cut = split(scratch)[0] if file == "split" else Path(shutil.copyfile(lab(name) / file, scratch / file))
    words = ["--json", "--no-debuginfo", cut, "-c", "log; bt; threads; modules"]
    whole, size, survivors = parse(must(KTINSPECT, *words)), cut.stat().st_size, 0
    points = {size * step // 70 for step in range(1, 70)} | {int(16 * 1.35 ** step) for step in range(30)} | {size - 1}
    for keep in sorted(points, reverse=True):
        os.truncate(cut, keep)
        done = ktinspect(*words)
        found = parse(done.stdout)
        assert done.returncode in (0, 1, 3) and "cut short" in done.stderr, keep
        assert done.returncode or found == whole, keep
        assert [answer for answer in found if answer not in whole and not is_part_of(answer, whole)] == [], keep
        survivors += bool(found)
    assert survivors > 1


def test_a_dump_that_filled_its_disk_is_known_to_be_incomplete(scratch: Path) -> None:
    folder = lab(KDUMP)
    limit = (folder / "core.d31.zlib").stat().st_size * 3 // 4
    must("sh", "-c", 'makedumpfile -c -d 31 -L "$@"; true', "-", limit, folder / "core.elf", scratch / "core")
    done = ktinspect(scratch / "core")
    assert done.returncode == 3 and "incomplete" in done.stderr and manifest(folder)["release"] in done.stdout


def test_zero_excluded_truncated_and_unmapped_pages_are_told_apart(scratch: Path) -> None:
    folder = lab(KDUMP)
    dump, image = Path(shutil.copyfile(folder / "core.d31.zlib", scratch / "core")), folder / "vmlinux"
    assert {line["bytes"] for line in rows(image, dump, "memory", "empty_zero_page")} == {"00" * 16}
    base = value(folder / "core.elf", "page_offset_base")
    script = ";".join(f"memory {base + address:#x} 1" for address in range(2 << 20, 300 << 20, 2 << 20))
    complaints = ktinspect(image, dump, "-c", script).stderr
    assert "was excluded from the dump" in complaints and "the dump was filtered" in complaints
    assert "is not mapped" in ktinspect(image, dump, "memory", "0xffff800000000000").stderr
    os.truncate(dump, dump.stat().st_size // 100)
    assert "was cut off" in ktinspect(image, dump, "memory", "empty_zero_page").stderr


def only_these_fail(copy: Copy, *broken: str) -> str:
    """What those commands complain of."""
    complaints = ""
    for command in COMMANDS:
        done = ktinspect("--no-debuginfo", copy.path, *command.split())
        if command in broken:
            assert done.returncode in (1, 3), command
            complaints += done.stderr
        else:
            assert (done.returncode, done.stdout) == (0, must(KTINSPECT, "--no-debuginfo", copy.original, *command.split()))
    return complaints


def test_an_unreadable_structure_fails_only_the_command_that_needs_it(copy: Copy) -> None:
    copy.point("sysctl_table_root.default_set.dir.root.rb_node", "(void *)0x1234000")
    assert "is not mapped" in only_these_fail(copy, "sysctl")


def test_a_member_that_a_kernel_lacks_is_named_and_breaks_one_command(copy: Copy) -> None:
    start, stop = (int(row(copy.original, "sym", name)["address"], 16) for name in ("__start_BTF", "__stop_BTF"))
    copy.write(start + copy.read_at(copy.offsets(start)[0], stop - start).index(b"\0sum_exec_runtime\0"), b"\0new")
    assert "struct sched_entity has no member sum_exec_runtime" in only_these_fail(copy, "account")


@pytest.mark.parametrize("command, pointer, target", [
    ("threads", "init_task.tasks.next->next->next->next", "init_task.tasks.next"),
    ("threads", "runqueues.curr->thread_node.next", "&runqueues.curr->thread_node"),
    ("modules", "modules.next->next->next", "modules.next"),
    ("sysctl", "sysctl_table_root.default_set.dir.root.rb_node->rb_left", "sysctl_table_root.default_set.dir.root.rb_node"),
])
def test_a_walk_given_a_cycle_ends_and_names_the_node(copy: Copy, command: str, pointer: str, target: str) -> None:
    node = copy.point(pointer, target)
    done, whole = ktinspect("--json", copy.path, command), rows(copy.original, command)
    assert done.returncode == 3 and f"{node:#x}" in done.stderr
    assert len(parse(done.stdout)) > len(whole) / 2 and all(answer in whole for answer in parse(done.stdout))


@pytest.mark.parametrize("array", ["descs", "infos"])
def test_log_lines_whose_records_are_wiped_leave_a_gap(copy: Copy, array: str) -> None:
    copy.write(copy.address(f"&prb->desc_ring.{array}[100]"), bytes(24))
    done, whole = ktinspect("--json", copy.path, "log"), rows(copy.original, "log")
    lines = parse(done.stdout)
    assert done.returncode == 3 and "corrupt" in done.stderr
    assert len(lines) == len(whole) - 1 and sum(line["after_gap"] for line in lines) == 1


def test_a_wiped_stack_is_not_called_whole(copy: Copy) -> None:
    assert {thread["note"] for thread in rows("--no-debuginfo", copy.original, "bt", "1", "2")} == {None}
    copy.write(copy.address("(struct inactive_task_frame *)kthreadd_task->thread.sp + 1"), bytes(256))
    assert "return address of 0" in row("--no-debuginfo", copy.path, "bt", "2", status=3)["note"]


def test_a_dump_with_no_vmcoreinfo_note_opens_despite_kaslr() -> None:
    core = lab("amd64-6.12-qemu-overflow+bare+tracers+la57+nonote") / "core.elf"
    assert "VMCOREINFO" not in must("readelf", "-n", core)
    offset = re.search(r"Kernel Offset: (0x\w+) from (0x\w+)", (core.parent / "console.log").read_text(errors="replace"))
    assert offset and int(row(core, "sym", "_text")["address"], 16) == int(offset[1], 16) + int(offset[2], 16)
    assert value(core, "*(int *)&__pgtable_l5_enabled") == 1 and value(core, "*(int *)&vm_swappiness") == 17


def test_the_wrong_image_is_refused_unless_it_is_forced(copy: Copy) -> None:
    image, summary = copy.folder / "vmlinux", row(copy.original, "summary")
    copy.edit_notes(rb"BUILD-ID=\w{8}", b"BUILD-ID=0ddba11e")
    copy.edit_notes(rb"OSRELEASE=6", b"OSRELEASE=9")
    done = ktinspect(image, copy.path, "bt")
    assert (done.returncode, done.stdout) == (1, "") and "--force" in done.stderr
    for name in (summary["build_id"], summary["release"], "0ddba11e" + summary["build_id"][8:], "9" + summary["release"][1:]):
        assert name in done.stderr
    forced = ktinspect("--force", image, copy.path, "bt", "1")
    assert forced.stdout == must(KTINSPECT, copy.original, "bt", "1") and "may be wrong" in forced.stderr


def test_a_dump_with_no_build_id_is_matched_by_its_release(copy: Copy) -> None:
    copy.edit_notes(rb"BUILD-ID=\w+", b"")
    done = ktinspect(copy.folder / "vmlinux", copy.path, "bt", "1")
    assert done.stdout == must(KTINSPECT, copy.original, "bt", "1") and "matched by its release" in done.stderr


def test_a_dump_of_a_kernel_without_kallsyms_asks_for_its_vmlinux(copy: Copy) -> None:
    copy.edit_notes(rb"SYMBOL\(kallsyms_.*", b"")
    copy.write(copy.address("&kallsyms_token_table"), bytes(512))
    done = ktinspect(copy.path, "threads")
    assert done.returncode == 1 and "needs the kernel's vmlinux" in done.stderr and "was not found in the dump" in done.stderr
    assert functions(rows(copy.path, "panic", status=3)[0])[0].startswith("ktlab_complete")
    assert rows(copy.folder / "vmlinux", copy.path, "threads") == rows(copy.original, "threads")


def test_dwarf_serves_a_kernel_that_has_no_btf(scratch: Path) -> None:
    folder, image = lab(KDUMP), scratch / "vmlinux"
    for name in ("core.elf", "truth", "manifest", "config"):
        (scratch / name).symlink_to(folder / name)
    with shutil.copyfile(folder / "vmlinux", image).open("r+b") as file:
        file.seek(file.seek(-4 * PAGE, os.SEEK_END) + file.read().index(b".BTF\0"))
        file.write(b".XXX")
    assert " .BTF " not in must("readelf", "-SW", image)
    must(sys.executable, LAB / "score-linux-core", KTINSPECT, scratch, "panic", "stacks", "account", "modules", "sysctl", "trace")


def test_the_log_of_before_5_10_reads_as_makedumpfile_reads_it(copy: Copy) -> None:
    """No such kernel is to be had, so its buffer is put into a newer core. It has wrapped."""
    def record(number: int) -> bytes:
        text, extra = f"line {number} {'x' * number}".encode(), b"DEVICE=c1:1" * (number % 2)
        size = (16 + len(text) + len(extra) + 7) & ~7
        heading = struct.pack("<QHHHBB", number * 1_500_000_000, size, len(text), len(extra), 0, number % 8 << 5 | 2)
        return (heading + text + extra).ljust(size, b"\0")

    older, newer = (b"".join(map(record, numbers)) for numbers in (range(1, 12), range(12, 20)))
    ring = (newer.ljust(PAGE // 2, b"\xee") + older).ljust(PAGE, b"\0")
    base = copy.address("&__log_buf")
    copy.write(base, ring + struct.pack("<Q3I", base, PAGE, PAGE // 2, len(newer)))
    symbols = {"log_buf": 0, "log_buf_len": 8, "log_first_idx": 12, "log_next_idx": 16}
    members = {"ts_nsec": 0, "len": 8, "text_len": 10, "dict_len": 12}
    info = "".join(f"SYMBOL({name})={base + PAGE + offset:x}\n" for name, offset in symbols.items()) + "SIZE(printk_log)=16\n"
    info += "".join(f"OFFSET(printk_log.{name})={offset}\n" for name, offset in members.items())
    copy.edit_notes(rb"(?s)SYMBOL\(prb\).*OFFSET\(prb_data_ring.tail_lpos\)=\d+", info.encode() + b"UNUSED=")
    must("makedumpfile", "--dump-dmesg", copy.path, copy.path.with_name("log"))
    assert must(KTINSPECT, copy.path, "log") == "(earlier lines were not kept)\n" + copy.path.with_name("log").read_text()
    assert [line["level"] for line in rows(copy.path, "log")] == [number % 8 for number in range(1, 20)]


def test_a_lockup_in_the_log_is_a_suspect(copy: Copy) -> None:
    base, line = copy.address("&__log_buf"), b"watchdog: BUG: soft lockup - CPU#1 stuck for 22s!"
    copy.write(base + copy.read_at(copy.offsets(base)[0], 1 << 17).index(b"Scheduler tracepoints"), line)
    summaries = [row(core, "summary") for core in (copy.original, copy.path)]
    before, after = ({hint["kind"]: hint["text"] for hint in summary["hints"]} for summary in summaries)
    assert "lockup" not in before and after["lockup"].startswith(line.decode())


def test_with_no_registers_sleepers_unwind_and_the_log_supplies_the_crash(scratch: Path) -> None:
    copy = Copy(QEMU, scratch / "core")
    copy.edit_notes(b"CORE\0", b"XXXX\0")
    whole, threads = (rows("--no-debuginfo", core, "bt", "--all") for core in (copy.original, copy.path))
    assert [thread for thread in threads if not thread["on_cpu"]] == [thread for thread in whole if not thread["on_cpu"]]
    assert [(thread["frames"], "no registers" in thread["note"]) for thread in threads if thread["on_cpu"]] == [([], True)] * 2
    theirs, panic = (rows("--no-debuginfo", core, "panic")[0] for core in (copy.original, copy.path))
    assert functions(panic) == functions(theirs) and "log" in panic["note"]


def test_an_arm64_cpu_that_stands_at_a_vector_still_has_its_stack(scratch: Path) -> None:
    copy = Copy("arm64-6.12-qemu-irq+bare+pauth", scratch / "core")
    whole, vectors = row("--no-debuginfo", copy.original, "bt"), row(copy.original, "sym", "vectors")["address"]
    pc = struct.pack("<Q", int(whole["frames"][0]["pc"], 16))
    copy.write_at(copy.read_at(0, copy.segments[0][0]).rindex(pc), struct.pack("<Q", int(vectors, 16) + 0x280))
    stack = row("--no-debuginfo", copy.path, "bt")
    assert "missing" in stack["note"] and stack["frames"][1:] in (whole["frames"][1:], whole["frames"][2:])
    assert rows("--no-debuginfo", copy.path, "panic") == rows("--no-debuginfo", copy.original, "panic")


def test_a_module_unwinds_without_its_file_and_has_lines_from_any_form_of_it(scratch: Path) -> None:
    folder, core = lab(KDUMP), scratch / "core"
    core.symlink_to(folder / "core.d31.zlib")
    whole = row(folder / "core.elf", "bt")["frames"]
    done = ktinspect("--json", folder / "vmlinux", core, "bt")
    assert done.returncode == 0 and "module ktlab has no lines" in done.stderr
    assert [frame["pc"] for frame in parse(done.stdout)[0]["frames"] if not frame["inlined"]] == \
        [frame["pc"] for frame in whole if not frame["inlined"]]
    assert any(frame["module"] and frame["line"] for frame in whole)
    for tool, suffix in (("xz", "xz"), ("zstd", "zst"), ("gzip", "gz")):
        module = scratch / suffix / f"ktlab.ko.{suffix}"
        module.parent.mkdir()
        must("sh", "-c", '"$1" -1 <"$2" >"$3"', "-", tool, folder / "ktlab.ko", module)
        assert row("-k", folder / "vmlinux", "-k", module.parent, core, "bt")["frames"] == whole


def test_debuginfod_supplies_what_is_not_at_hand(scratch: Path) -> None:
    folder, core = lab(KDUMP), scratch / "core"
    core.symlink_to(folder / "core.d31.zlib")
    (build_id,) = re.findall(r"Build ID: (\w+)", must("readelf", "-n", folder / "ktlab.ko"))
    (scratch / "server/buildid" / build_id).mkdir(parents=True)
    shutil.copyfile(folder / "ktlab.ko", scratch / "server/buildid" / build_id / "debuginfo")
    settings = {"DEBUGINFOD_URLS": f"file://{scratch}/server", "DEBUGINFOD_CACHE_PATH": str(scratch / "cache")}
    done = ktinspect(folder / "vmlinux", core, "bt", env={**os.environ, **settings})
    assert done.stdout == must(KTINSPECT, folder / "core.elf", "bt") and "ktlab.c" in done.stdout
