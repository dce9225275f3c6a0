"""Panic records in console captures, as people save them."""
import base64
import gzip
import re
import textwrap

import pytest
from harness import functions, ktinspect, parse, row, rows


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines()).encode()


CAPTURES = {
    "lf": each_line(lambda line: line),
    "cr only": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: text.encode("utf-16-be"),
    "timestamps": each_line(lambda line: f"2026-01-02T03:04:05.678Z host@rack1 | {line}"),
    "mail quoting": each_line(lambda line: f"> > {line}  "),
    "colour": each_line(lambda line: f"\033[1;32m{line[:30]}\033[0m\033[K{line[30:]}"),
    "wrapped": each_line(lambda line: "\n".join(textwrap.wrap(line, 40))),
    "nul bytes": each_line(lambda line: f"{line[:20]}\0\0{line[20:]}"),
    "two consoles": each_line(lambda line: f"{line}\n{line}"),
    "another cpu talking": each_line(lambda line: f"{line}\ncpu 3: still here @ 12"),
    "in json": lambda text: ('{"log": "' + text.replace("\n", "\\n").replace("/", "\\/") + '"}').encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "binary noise around": lambda text: bytes(range(256)) * 200 + text.encode() + b"\xff" * 999,
}


@pytest.mark.parametrize("capture", CAPTURES)
def test_a_record_survives(tmp_path, console, image, capture):
    saved = tmp_path / "saved.log"
    saved.write_bytes(CAPTURES[capture](console.read_text()))
    assert rows("-k", image, saved, "-c", "panic; log; bt --all") == rows(console, "-c", "panic; log; bt --all")


def test_a_log_can_be_piped_in(console):
    done = ktinspect("--json", "-", "panic", input=console.read_text())
    assert done.returncode == 0 and parse(done.stdout) == rows(console, "panic")


def test_the_report_for_people_agrees_with_the_record(console):
    panic = row(console, "panic")
    report = console.read_text().split('thread 13 "scenario", panicked: ')[1]
    assert report.startswith(panic["message"])
    shown = {name: int(number, 16) for name, number in re.findall(r"(\w+) ([0-9a-f]{16})", report.split("stack")[0])}
    assert shown == {name: int(number, 16) for name, number in panic["registers"].items()}
    assert row(console, "summary")["build_id"] in report


@pytest.mark.parametrize("damage", [lambda line: "", lambda line: line[:40] + "AB"[line[40] == "A"] + line[41:]])
def test_any_lost_line_is_noticed_and_nothing_is_made_up(tmp_path, console, image, damage):
    lines, whole = console.read_text().splitlines(keepends=True), row(console, "panic")
    damaged, kept_cause = tmp_path / "damaged.log", 0
    armoured = [i for i, line in enumerate(lines) if line.startswith("@KT1:")]
    for i in armoured:
        damaged.write_text("".join([*lines[:i], damage(lines[i]), *lines[i + 1:]]))
        done = ktinspect("--json", "-k", image, damaged, "panic")
        (panic,) = parse(done.stdout)
        if not any(base64.b64decode(lines[i][5:])[4:-4]):
            # The reader fills a gap with zeros, and here the items' checksums prove that right.
            assert done.returncode == 0 and panic == row("-k", image, console, "panic")
            kept_cause += 1
            continue
        assert done.returncode == 3 and "the panic record" in done.stderr
        assert all(panic[key] in (whole[key], None) for key in ("message", "cpu", "tid", "name"))
        assert panic["note"] or functions(panic) == functions(whole)
        assert ktinspect("-k", image, damaged, "-c", "summary; log; threads; bt --all; print 1").returncode == 3
        default = parse(ktinspect("--json", "-k", image, damaged, "bt").stdout)
        assert [thread["tid"] for thread in default] in ([], [whole["tid"]])
        kept_cause += panic["message"] is not None
    assert kept_cause >= len(armoured) - 3


def test_the_panics_of_several_boots_are_all_found(tmp_path, crashed):
    scenarios = ["null-deref", "panic", "null-call"]
    both = tmp_path / "boots.log"
    both.write_text("".join((crashed(name) / "console.log").read_text() for name in scenarios))
    found = rows(both, "panic")
    assert [functions(panic) for panic in found] == [functions(row(crashed(name) / "core.vmcore", "panic")) for name in scenarios]
    assert row(both, "summary")["panic"] == found[-1]["message"]


@pytest.mark.parametrize("later", ["[ 9.1] Kernel panic - not syncing: no init\n", "panic: and its armour was lost\n"])
def test_a_later_panic_that_is_no_record_is_not_passed_over(tmp_path, console, later):
    mixed = tmp_path / "mixed.log"
    mixed.write_text(console.read_text() + later)
    for command in ("summary", "panic"):
        done = ktinspect(mixed, command)
        assert done.returncode == 3 and "demo_null_deref" in done.stdout and "another panic" in done.stderr


def test_a_text_with_no_panic_is_an_answer(tmp_path, console):
    quiet = tmp_path / "quiet.log"
    quiet.write_text(console.read_text().split("panic: ")[0] + "DEBUG: all is well\n")
    done = ktinspect(quiet, "panic")
    assert (done.returncode, done.stdout) == (0, "") and "no panic" in done.stderr
    assert row(quiet, "summary")["panic"] is None


def test_the_last_screen_is_enough_for_the_cause(tmp_path, console, image):
    screen, whole = tmp_path / "screen.log", row(console, "panic")
    screen.write_text("".join(line for line in console.read_text().splitlines(True) if "@KT1:" not in line))
    panic = row("-k", image, screen, "panic")
    assert all(panic[key] == whole[key] for key in ("message", "cpu", "tid", "name", "registers"))
    assert functions(panic)[0] == "demo_null_deref" and set(functions(panic)) <= set(functions(whole))
    assert row(screen, "summary")["kernel"] == "kt"


def test_a_record_has_the_signature_of_its_core(console, core):
    assert row(console, "panic")["signature"] == row(core, "panic")["signature"]


def test_a_console_log_has_no_memory_and_says_so(console):
    done = ktinspect(console, "print", "demo_counter")
    assert done.returncode == 1 and "only in a core" in done.stderr
