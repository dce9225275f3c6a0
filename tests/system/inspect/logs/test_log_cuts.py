"""A log that stops early does not pass for a whole one, and a whole one does not pass for cut."""
import gzip
import re

import pytest
from harness import ROOT, functions, ktinspect, parse, row, rows
from lab import FEW, lab
from logs import log, stamped
from test_log_samples import EXPECTED as SAMPLES
from test_log_samples import PANICS

OURS = sorted(path.stem for path in (ROOT / "tests/logs").glob("*.log"))
PANIC = "Kernel panic - not syncing: dry\nCPU: 0 PID: 1 Comm: init Not tainted {} #1\nCall Trace:\n{} panic+0x1/0x90\n"


@pytest.fixture
def save(tmp_path):
    def saved(text, name="cut.log"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return saved


def cuts(text):
    """At the end of each line, and at one place within it, which varies."""
    return [at for number, line in enumerate(re.finditer(r".+\n", text))
            for at in (max(line.end() - (1, 7, 12, 25)[number % 4], line.start() + 1), line.end())]


def places(stack):
    return [(frame["function"], frame["offset"]) if frame["function"] else frame["pc"] for frame in stack["frames"]]


def check_every_cut(save, text, excuse=None):
    whole = row(save(text), "bt")
    known = {*places(whole), *(frame["pc"] for frame in whole["frames"]), *((name, None) for name in functions(whole))}
    for cut in cuts(text):
        done = ktinspect("--json", "--no-debuginfo", save(text[:cut]), "bt")
        if excuse and re.search(excuse, text[:cut]):
            continue
        for stack in parse(done.stdout):
            if len(stack["frames"]) < len(whole["frames"]):
                assert done.returncode == 3 and stack["note"], text[:cut]
            # RCU's own trace stands until the stalled CPU's begins.
            assert set(places(stack)) <= known or "rcu:" in text, text[:cut]


@pytest.mark.parametrize("name", OURS)
def test_fewer_frames_than_the_whole_has_are_never_called_whole(save, name):
    # OpenBSD's first trace is short and has its own end, and nothing says that someone will ask for more.
    check_every_cut(save, log(name), excuse=r"\nend trace frame[^>]*(> ?\w*)?\Z" if name == "openbsd" else None)


def test_nor_are_they_on_libkts_screen(save):
    console = (ROOT / "tests/data/v1/console.log").read_text()
    check_every_cut(save, console[console.index('CPU 1, thread 15 "watchdog", panicked'):])


@pytest.mark.parametrize("name", FEW)
def test_nor_on_a_linux_console(save, name):
    console = (lab(name) / "console.log").read_text(errors="replace")
    cause = row(lab(name) / "console.log", "summary")["panic"]
    check_every_cut(save, console[console.rindex("\n", 0, console.index(cause)) + 1:])


@pytest.mark.skipif(not PANICS.is_dir(), reason=f"there are no samples in {PANICS}; set KT_SAMPLES")
def test_nor_in_other_peoples_logs(save, tmp_path):
    """One triage reads them all. A signature stands for the frames, but for Apple's, which need later lines."""
    for name in SAMPLES:
        if name.startswith(("linux", "freebsd", "netbsd")) and "-part" not in name:
            text = (PANICS / name).read_text()
            for cut in cuts(text):
                save(text[:cut], f"{name}@{cut:06}")
    signatures = {}
    for each in rows("triage", tmp_path, status=3):
        if each.get("signature") and not each["partial"]:
            assert signatures.setdefault(each["path"].rsplit("@")[0], each["signature"]) == each["signature"], each["path"]
    assert len(signatures) > 10


@pytest.mark.parametrize("newline", ["\n", ""])
@pytest.mark.parametrize("text", [
    PANIC.format("6.1.0", " <TASK>\n") + " entry_SYSCALL_64_after_hwframe+0x6e/0xd8",
    PANIC.format("6.1.0", " <TASK>\n") + " ret_from_fork+0x22/0x30",
    PANIC.format("6.9.0", " <TASK>\n") + " ret_from_fork_asm+0x1a/0x30",
    PANIC.format("6.9.0", "") + " el0t_64_sync+0x190/0x198",
    log("linux-x86_64").split("\nKernel Offset")[0],
    "panic: dry\ncpuid = 0\nKDB: stack backtrace:\n#0 0xffffffff81067f6e at fork_trampoline+0xe",
    (ROOT / "tests/logs/posted/apple-multiline-message.txt").read_text().rstrip(),
    log("macos-x86_64").split("_spec_read")[0] + "_call_continuation + 0x2e",
], ids=lambda text: text[-30:].strip())
def test_a_paste_that_ends_where_the_trace_does_is_whole(save, text, newline):
    assert rows(save(text + newline), "panic") == rows(save(text + "\n"), "panic")


@pytest.mark.parametrize("text", [
    PANIC.format("6.9.0", " <TASK>\n") + " ret_from_fork+0x34/0x50\n",
    PANIC.format("3.10.0", "") + " no_context+0x1/0x90\n page_fault+0x28/0x30\n",
    PANIC.format("6.9.0", "") + "usb 1-1: new device\n",
    "Kernel panic - not syncing: the tank is d",
], ids=lambda text: text[-30:].strip())
def test_triage_says_that_a_cut_report_is_partial(save, text):
    assert "the log ends" in row("triage", save(text), status=3)["partial"]


def test_a_log_that_went_on_long_after_a_trace_is_not_cut(save):
    assert row(save(stamped(PANIC.format("4.4.0", "")) + stamped("eth0: link is up", start=60)), "bt")["note"] is None


@pytest.mark.parametrize("name, end, left", [
    ("linux-x86_64", "valve(O) tank_c", ["valve"]),
    ("linux-x86_64", "tank_core\n", ["valve", "tank_core"]),
    ("macos-aarch64", "org.example.Ta", ["org.example.Valve"]),
])
def test_a_cut_list_of_modules_says_so_and_has_no_piece_of_a_name(save, name, end, left):
    done = ktinspect("--json", save(log(name).split(end)[0] + end), "modules")
    assert done.returncode == 3 and "may be cut" in done.stderr
    assert [module["name"] for module in parse(done.stdout)] == left


def test_a_compressed_log_loses_a_piece_of_a_name_too(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress((log("linux-x86_64").split("tank_core")[0] + "tank_c").encode()))
    assert [module["name"] for module in rows(tmp_path / "log.gz", "modules", status=3)] == ["valve"]
