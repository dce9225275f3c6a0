"""Dumps of very large machines, built around a real core. Nothing here is timed."""
import os
import re
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path

import pexpect
import pytest
from dumps import KDUMP, PAGE, Copy
from harness import KTINSPECT, LIMIT, ktinspect, must, parse, row, rows, run
from lab import LAB, lab

GIB = 1 << 30
SIZE = 2048 * GIB
BITMAP = SIZE // PAGE // 8
TASKS, CPUS = 16000, 64


@pytest.fixture(scope="module")
def scratch(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    yield (folder := tmp_path_factory.mktemp("scale"))
    shutil.rmtree(folder)


def scaled(path: Path, *options: object) -> Path:
    must(LAB / "scale-core", KTINSPECT, lab(KDUMP), path, *map(str, options))
    return path


@pytest.fixture(scope="module")
def vast(scratch: Path) -> Path:
    return scaled(scratch / "vast", "--gib", SIZE // GIB, "--bank", 512)


@pytest.fixture(scope="module")
def crowd(scratch: Path) -> Path:
    return scaled(scratch / "crowd", "--crowd", TASKS, CPUS)


def original() -> Path:
    return lab(KDUMP) / "core.d31.zlib"


def bytes_read(core: Path, command: str) -> int:
    done = run(LAB / "bytes-read", core, KTINSPECT, "--no-debuginfo", core, command)
    if done.returncode == 77:
        pytest.skip("the temporary folder's files cannot be evicted from the page cache")
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


def search(core: Path, *words: str) -> tuple[list[int], int]:
    """The physical address of each match, and how many bytes could not be searched."""
    done = ktinspect("--json", "--no-debuginfo", core, "search", *words)
    unread = re.search(r"(\d+) bytes could not be searched", done.stderr)
    assert unread, done.stderr
    return [int(hit["physical"], 16) for hit in parse(done.stdout)], int(unread[1])


def test_a_first_answer_does_not_read_a_vast_machines_bitmap(vast: Path) -> None:
    assert bytes_read(vast, "summary") < BITMAP / 2
    assert rows("--no-debuginfo", vast, "summary") == rows("--no-debuginfo", original(), "summary")


def test_pages_are_counted_from_either_end(vast: Path) -> None:
    def text_at(*addresses: int) -> list[str]:
        found = rows(vast, "-c", ";".join(f"memory --physical {address:#x} 32" for address in addresses))
        return [(found[i]["text"] + found[i + 1]["text"]).strip() for i in range(0, len(found), 2)]

    for addresses in (SIZE - PAGE, SIZE // 2), (SIZE // 2, SIZE - PAGE):
        assert text_at(*addresses) == [f"page at {address:#x}" for address in addresses]


def test_a_vast_dump_that_is_cut_short_is_counted_from_its_start(vast: Path, scratch: Path) -> None:
    must("cp", "--sparse=always", vast, cut := scratch / "cut")
    os.truncate(cut, vast.stat().st_size - 1)
    done = ktinspect(cut, "memory", "--physical", hex(SIZE // 2), "16")
    assert "page at" in done.stdout and "cut short" in done.stderr
    assert "cut off" in ktinspect(cut, "memory", "--physical", hex(SIZE - PAGE), "16").stderr


def test_a_search_steps_over_the_pages_that_were_left_out(vast: Path) -> None:
    """One at a time, their half a billion would take minutes."""
    hits, unread = search(original(), "--string", "page at 0x")
    assert search(vast, "--string", "page at 0x") == ([*hits, SIZE // 2, SIZE - PAGE], unread + 512 * GIB - PAGE)


def test_a_search_of_virtual_memory_steps_over_them_too(crowd: Path) -> None:
    """The new tasks are at the start of 512 GiB of huge pages."""
    hits, unread = search(crowd, "--string", "task-1", "--from", "0xffff808000000000", "--length", str(512 * GIB))
    assert len(hits) >= TASKS - CPUS - len(rows(original(), "threads")) and 511 * GIB < unread < 512 * GIB


def test_the_log_of_a_flattened_dump_takes_little_of_it(scratch: Path) -> None:
    flat = scaled(scratch / "flat", "--gib", SIZE // GIB, "--bank", 1, "--flatten")
    assert bytes_read(flat, "log") < flat.stat().st_size / 4
    assert rows(flat, "log") == rows(original(), "log")


def test_the_summary_of_a_crowd_reads_none_of_it_and_says_so(crowd: Path) -> None:
    added = crowd.stat().st_size - original().stat().st_size
    assert bytes_read(crowd, "summary") < bytes_read(scaled(crowd.with_name("same")), "summary") + added / 2
    done = ktinspect("-k", lab(KDUMP) / "vmlinux", crowd, "summary")
    assert done.returncode == 0 and len(done.stdout.splitlines()) <= 24 and "`why` does" in done.stderr
    summary = row("--no-debuginfo", crowd, "summary")
    assert (summary["threads"], summary["cpus"], summary["deadlock"]) == (TASKS, CPUS, None)
    assert row("--no-debuginfo", crowd, "threads --brief | count")["count"] == TASKS


def test_the_summary_of_a_stall_examines_even_a_crowd(scratch: Path) -> None:
    copy = Copy("amd64-6.12-kdump-hang+bare", scratch / "stall")
    copy.write(int(row(copy.original, "sym", "nr_threads")["address"], 16), struct.pack("<I", TASKS))
    summary = row("--no-debuginfo", copy.path, "summary")
    assert summary == row("--no-debuginfo", copy.original, "summary") and summary["deadlock"] is not None


def test_long_work_shows_its_progress_and_ends_at_ctrl_c(tmp_path: Path) -> None:
    environment = {"HOME": str(tmp_path), "TERM": "xterm", "INPUTRC": "/dev/null", "PAGER": ""}
    with pexpect.spawn(str(KTINSPECT), ["--no-debuginfo", str(lab(KDUMP) / "core.elf")], env=environment, timeout=LIMIT) as shell:
        shell.expect_exact("ktinspect> ")
        shell.sendline("search --size 1 0 | count")  # of some 300 million rows
        shell.expect(r"\rktinspect: searching \(\d+%\); Ctrl-C stops it")
        shell.sendintr()
        shell.expect_exact("\033[2K\rktinspect: interrupted")
        shell.expect_exact("ktinspect> ")
