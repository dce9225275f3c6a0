"""The sanitizers and coverage, in the example kernel. The answers are comments in its source.

Each architecture, compiler and mode is built once. KT_SANITIZE_MATRIX=1 builds every combination."""
import os
import re
import signal
from typing import NamedTuple

import pytest
from harness import LARGE, ROOT, crash, functions, ktinspect, must, patched, row, rows, run, value

BUGS, BRANCHES = "examples/kernel/sanitize/bugs.c", "examples/kernel/sanitize/coverage.c"


class Build(NamedTuple):
    arch: str
    compiler: str
    mode: str


def builds(modes, *usual):
    every = [Build(arch, compiler, mode) for arch in LARGE for compiler in ("gcc", "clang") for mode in modes
             if mode != "tags" or arch == "aarch64"]
    return pytest.mark.parametrize("build", every if os.environ.get("KT_SANITIZE_MATRIX") else usual, ids="-".join)


PLAIN, TAGS = Build("x86_64", "gcc", "address"), Build("aarch64", "gcc", "tags")
COUNTED = Build("x86_64", "gcc", "coverage")
checked = builds(("address", "inline", "tags"), PLAIN, TAGS, Build("riscv64", "clang", "inline"),
                 Build("i386", "gcc", "inline"), Build("riscv32", "gcc", "address"))
counted = builds(("coverage",), COUNTED, Build("aarch64", "clang", "coverage"), Build("riscv64", "gcc", "coverage"),
                 Build("i386", "clang", "coverage"))


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    folders = {}

    def core_of(build, scenario):
        if (build, scenario) not in folders:
            folders[build, scenario] = crash(tmp_path_factory.mktemp(scenario), scenario, "--arch", build.arch, "--cpus", "2",
                                             "--sanitize", build.mode, SANITIZE_CC="clang" * (build.compiler == "clang"))
        return folders[build, scenario] / "core.vmcore"

    return core_of


def marks(path, pattern):
    return {number: found.groups() for number, text in enumerate((ROOT / path).read_text().splitlines(), 1)
            if (found := re.search(rf"[;{{] +/\* {pattern} \*/$", text))}


def line_in_bugs(stack):
    return next(frame["line"] for frame in stack["frames"] if frame["file"] == BUGS)


def planted(build):
    bugs = {line: (kind, words) for line, (zones, kind, words) in marks(BUGS, r"(zones )?([a-z-]+): (.*)").items()
            if not (zones and build.mode == "tags")}
    if build.mode == "tags":  # A stack's tags do not say whose they are.
        bugs |= {line: ("tag-mismatch", "whose tag is") for line in bugs if bugs[line][0] == "stack-buffer-overflow"}
    if build[:2] == ("aarch64", "clang"):  # It takes ctz(0) to be defined there, and makes no check.
        bugs = {line: bug for line, bug in bugs.items() if bug[0] != "invalid-builtin-use"}
    return bugs


@checked
def test_each_planted_bug_is_reported_once_at_its_line_and_nothing_else_is(sanitized, build):
    core, bugs = sanitized(build, "bugs"), planted(build)
    reports = rows(core, "panic")
    found = [(report["sanitizer"]["line"] or line_in_bugs(report), report) for report in reports]
    assert len(bugs) > 30
    assert sorted((line, report["sanitizer"]["kind"]) for line, report in found) == [(line, bugs[line][0]) for line in bugs]
    for line, report in found:
        assert bugs[line][1] in report["message"] and report["name"] == "scenario"
    assert [report["kind"] for report in reports] == ["sanitizer"] * (len(bugs) - 1) + ["panic"]
    log = [line["text"] for line in rows(core, "log")]
    assert [text for text in log if text.startswith(("sanitizer", "the workload"))] == [
        "the workload was clean", *(report["message"] for report in reports)]


def test_undefined_behaviour_has_its_position_and_operands(sanitized):
    reports = rows(sanitized(PLAIN, "bugs"), "panic")
    found = next(report["sanitizer"] for report in reports if "shifted by 40" in report["message"])
    assert found["operands"] == [{"value": "1", "type": "'int'"}, {"value": "40", "type": "'int'"}]
    assert found["file"] == BUGS
    assert (ROOT / BUGS).read_text().splitlines()[found["line"] - 1][found["column"] - 1:].startswith("<<")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_checks_that_the_example_kernel_cannot_fail(tmp_path, compiler):
    source = "tests/system/libkt/undefined.c"
    checks = "undefined,float-cast-overflow" + ",implicit-conversion,unsigned-integer-overflow" * (compiler == "clang")
    flags = ("-I.", "-Istub/include")
    must(compiler, *flags, "-O1", f"-fsanitize={checks}", "-fno-sanitize-recover=shift", "-c", source, "-o", tmp_path / "main.o",
         cwd=ROOT)
    must(compiler, *flags, tmp_path / "main.o", "stub/sanitize/entry_undefined.c", "stub/sanitize/operand.c",
         "stub/base/format.c", "-o", tmp_path / "main", cwd=ROOT)
    done = run(tmp_path / "main", cwd=tmp_path)
    expected = [(line, kind, words) for line, (only, kind, words) in marks(source, r"(clang )?([a-z-]+): (.*)").items()
                if compiler == "clang" or not only]
    assert done.returncode == -signal.SIGILL and len(done.stdout.splitlines()) == len(expected), done.stdout
    for text, (line, kind, words) in zip(done.stdout.splitlines(), expected):
        assert text.startswith(f"{kind}: {source}:{line}:") and words in text


def test_a_console_log_has_the_reports_that_were_only_logged(sanitized):
    core = sanitized(PLAIN, "bugs")
    from_core, from_log = ([(report["message"], report["sanitizer"], report["signature"]) for report in rows(target, "panic")]
                           for target in (core, core.with_name("console.log")))
    assert from_core == from_log


@checked
def test_a_use_after_free_tells_the_whole_story(sanitized, build):
    core = sanitized(build, "use-after-free")
    session = int(value(core, "demo_session"), 16)
    lines = {words[0]: line for line, words in marks(BUGS, "(allocated|freed)").items()}
    for target in (core, core.with_name("console.log")):
        panic = row(target, "panic")
        found, shadow = panic["sanitizer"], panic["sanitizer"]["shadow"]
        assert functions(panic)[0] == "demo_use_after_free"
        assert panic["signature"] == "1:sanitizer: use-after-free:demo_use_after_free|scenario_main|thread_main"
        assert (found["access"]["type"], found["access"]["size"], int(found["access"]["address"], 16)) == ("read", 8, session + 8)
        assert [found["object"][key] for key in ("kind", "name", "size", "offset")] == ["freed", "kmalloc", 40, 8]
        assert {deed: line_in_bugs(found[deed]) for deed in lines} == lines
        assert found["allocated"]["tid"] == found["freed"]["tid"] == panic["tid"]
        finding = rows(target, "why")[0]
        assert finding["kind"] == "use_after_free" and finding["evidence"][0].startswith(f"freed by thread {panic['tid']}, in ")
        at = (int(found["object"]["start"], 16) - int(shadow["address"], 16)) // shadow["granule"]
        assert bytes.fromhex(shadow["bytes"])[at - 1:].startswith(b"\xfa" + b"\xfd" * -(-40 // shadow["granule"]) + b"\xfa")
    text = ktinspect(core, "panic").stdout
    assert re.search(r"Allocated by.*open_session.*Freed by.*close_session.*\[fd\].*fd  freed memory", text, re.S)


def test_a_log_that_has_lost_its_record_has_the_same_signature(sanitized, tmp_path):
    core = sanitized(PLAIN, "use-after-free")
    (tmp_path / "log").write_text(re.sub("@KT1:.*", "", core.with_name("console.log").read_text()))
    assert rows("-k", core.with_name("kernel.elf"), tmp_path / "log", "panic")[-1]["signature"] == row(core, "panic")["signature"]


@checked
def test_whatis_tells_live_from_freed_from_red_zone(sanitized, build):
    core = sanitized(build, "use-after-free")
    expected = {"demo_live": "live", "demo_live + 12": "live", "demo_live + 13": "redzone", "demo_live - 1": "redzone",
                "demo_session": "freed", "&demo_session->user": "freed", "demo_table": "allowed",
                "(char *)demo_table + 13": "allowed" if build.mode == "tags" else "redzone"}
    facts = rows(core, "-c", "; ".join(f"whatis {what}" for what in expected))
    assert [fact["kind"] for fact in facts if fact["kind"] not in ("symbol", "memory")] == list(expected.values())
    assert re.search("open_session.*close_session", next(fact["text"] for fact in facts if fact["kind"] == "freed"))


def test_a_pointer_with_a_tag_can_be_followed_and_a_wrong_tag_is_stale(sanitized):
    core = sanitized(TAGS, "use-after-free")
    live = int(value(core, "demo_live"), 16)
    assert live >> 56 and row(core, "x", hex(live), "13")["bytes"] == row(core, "x", hex(live % 2**56), "13")["bytes"]
    assert [fact["kind"] for fact in rows(core, "whatis", hex(live ^ 1 << 56))] == ["stale", "live", "memory"]


def test_an_overwritten_header_is_not_believed(sanitized, tmp_path):
    core = sanitized(PLAIN, "use-after-free")
    spoilt = patched(core, tmp_path, {"((struct kt_chunk *)(demo_live - 64))->size": 4000})
    facts = rows("-k", core.with_name("kernel.elf"), spoilt, "whatis", "demo_live")
    assert [fact["kind"] for fact in facts] == ["allowed", "memory"]


def test_a_report_needs_no_image(sanitized):
    core = sanitized(PLAIN, "use-after-free")
    found = row("--no-debuginfo", core, "panic")["sanitizer"]
    assert found["freed"]["frames"][0]["pc"] == row(core, "panic")["sanitizer"]["freed"]["frames"][0]["pc"]
    assert rows("--no-debuginfo", core, "whatis", found["object"]["start"])[0]["kind"] == "freed"


def test_a_report_can_stop_in_the_debugger_and_be_read_from_the_running_kernel(sanitized, boot):
    sanitized(PLAIN, "use-after-free")
    kernel = boot("use-after-free", "--cpus", "1", "--sanitize", "address", "--append", "debug.on_report=break", "--wait")
    output = kernel.gdb("continue", "bt", "print demo_session->balance", "detach")
    assert re.search(r"SIGTRAP.*kt_report_break.*demo_use_after_free \(\) at \S*bugs.c.*\$1 = -?\d", output, re.S), output
    kernel.wait_for("sanitizer: use-after-free")
    target = ("-k", kernel.image, f"remote:{kernel.socket}")
    report = row(*target, "panic")
    assert (report["kind"], functions(report)[0]) == ("sanitizer", "demo_use_after_free")
    assert "close_session" in functions(report["sanitizer"]["freed"])
    assert rows(*target, "whatis", "demo_live")[0]["kind"] == "live"


def test_a_kernel_with_no_sanitizer_links_none_of_them(image, core):
    assert not re.findall(r" (__(?:asan|hwasan|ubsan|sanitizer|wrap)\w+|kt_(?:shadow|draft|reports|coverage)\w*)$",
                          must("nm", image), re.M)
    assert row(core, "panic")["sanitizer"] is None
    assert "collects no coverage" in ktinspect(core, "coverage").stderr


def counts(*words):
    (file,) = [file for file in rows(*words) if file["file"] == str(ROOT / BRANCHES)]
    return {line["line"]: line["count"] for line in file["lines"]}, {one["name"]: one["count"] for one in file["functions"]}


@counted
def test_known_branches_get_exactly_their_coverage(sanitized, build):
    core = sanitized(build, "coverage")
    expected = {line: int(words[0]) for line, words in marks(BRANCHES, r"(\d+)").items()}
    assert len(expected) > 15
    for collector in ("scenario", "steps"):
        lines, calls = counts(core, "coverage", "--from", collector)
        assert {line: lines.get(line) for line in expected} == expected
        assert [lines.get(line, 0) for line in marks(BRANCHES, "never")] == [0]  # gcc gives it no block.
        assert (calls["classify"], calls["stranger"]) == (4, 0)
    lines, calls = counts(core, "coverage")  # The other thread has taken the first branch.
    assert (calls["classify"], calls["stranger"]) == (5, 1)
    assert [lines[line] for line in expected if not expected[line]] == [1, 1, 0, 1]
    assert "first line" not in ktinspect(core, "coverage").stderr


def test_a_trace_is_in_order(sanitized):
    steps = rows(sanitized(COUNTED, "coverage"), "coverage", "--from", "steps", "--blocks")
    source = (ROOT / BRANCHES).read_text().splitlines()
    cases = re.findall(r"\+= [19]0;|return score; /\* 1", "\n".join(source[step["line"] - 1] for step in steps))
    assert cases == ["+= 10;", "+= 10;", "return score; /* 1", "+= 90;"]


def test_genhtml_renders_the_lcov(sanitized, tmp_path):
    core = sanitized(COUNTED, "coverage")
    assert ktinspect(core, "coverage", "-o", tmp_path / "kernel.info").returncode == 0
    assert (tmp_path / "kernel.info").read_text() == ktinspect(core, "coverage").stdout
    files = rows(core, "coverage", "--summary")
    hit, found = (sum(file[key] for file in files) for key in ("lines_hit", "lines_found"))
    assert 0 < hit < found and f"({hit} of {found} lines)" in must("genhtml", "-o", "html", "kernel.info", cwd=tmp_path)
    (page,) = tmp_path.glob("html/**/coverage.c.gcov.html")
    assert re.search(r'(lineNoCov|tlaUNC)[^\n]*score \+= 40', page.read_text())


def test_a_collector_that_was_full_gives_a_partial_answer(sanitized, tmp_path):
    core = sanitized(COUNTED, "coverage")
    full = patched(core, tmp_path, {"kt_coverage.collectors[0].lost": 7})
    done = ktinspect("-k", core.with_name("kernel.elf"), full, "coverage")
    assert done.returncode == 3 and "missed 7" in done.stderr and "end_of_record" in done.stdout
    assert "there are: kernel, scenario, steps" in ktinspect(core, "coverage", "--from", "nobody").stderr


def test_coverage_grows_in_a_running_kernel(sanitized, boot):
    sanitized(COUNTED, "coverage")
    kernel = boot("idle", "--cpus", "1", "--sanitize", "coverage", "--wait")

    def ticks():
        return [one["count"] for file in rows("-k", kernel.image, f"remote:{kernel.socket}", "coverage")
                for one in file["functions"] if one["name"] == "demo_tick"]

    assert ticks() == [0]
    kernel.wait_for("scenario: idle")
    assert ticks() > [0]
