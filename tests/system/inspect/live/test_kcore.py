"""/proc/kcore, inside a guest, against what that guest's /proc says."""
import os
import re
from pathlib import Path

import pytest
from harness import KTINSPECT, must, parse
from lab import LAB


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    if "ID=debian" not in Path("/etc/os-release").read_text().split() and not os.environ.get("CI"):
        pytest.skip("the kernel is fetched from this machine's package sources, which must be Debian's")
    out = tmp_path_factory.mktemp("kcore")
    must(LAB / "run-kcore-guest", out, KTINSPECT, "linux-image-6.12-cloud-amd64", timeout=900)
    return out


def answers(guest, command, name="answers"):
    return [row for row in parse((guest / name).read_text()) if row["command"] == command]


def refusal(guest, name):
    assert (guest / f"{name}.status").read_text() == "1\n" and not (guest / name).read_text()
    return (guest / f"{name}.err").read_text()


def test_the_kernel_is_known_to_be_running(guest):
    (summary,) = answers(guest, "summary")
    assert (summary["release"], summary["panic"]) == ((guest / "release").read_text().strip(), None)
    assert "it is running" in answers(guest, "why")[-1]["text"]
    assert "a line for the log" in [row["text"] for row in answers(guest, "log")]


def test_a_sleeping_thread_is_as_proc_shows_it(guest):
    theirs = re.findall(r"\] (\S+)\+", (guest / "stack").read_text())
    ours = [frame["function"] for frame in answers(guest, "bt")[0]["frames"]]
    assert len(theirs) > 2 and [name for name in ours if name in theirs] == theirs
    assert {row["fd"]: row["path"] for row in answers(guest, "files")}[7] == "/init"
    starts = [int(line.split("-")[0], 16) for line in (guest / "maps").read_text().splitlines() if "vsyscall" not in line]
    assert [int(row["start"], 16) for row in answers(guest, "maps")][:len(starts)] == starts


def test_memory_is_as_proc_shows_it(guest):
    total = int(re.match(r"MemTotal: +(\d+)", (guest / "meminfo").read_text())[1])
    assert {row["name"]: row["bytes"] for row in answers(guest, "meminfo")}["MemTotal"] == total * 1024


def test_a_running_thread_has_no_stack(guest):
    _, own = answers(guest, "bt")
    assert own["on_cpu"] and not own["frames"] and "it is running" in own["note"]


def test_each_command_sees_the_kernel_afresh(guest):
    assert [row["hostname"] for row in answers(guest, "system")] == ["before", "after"]
    assert [row["source"] for row in answers(guest, "mounts")].count("fresh") == 1


def test_a_busy_kernel_is_not_called_damaged(guest):
    assert [row["tid"] for row in answers(guest, "threads", "busy")].count(1) == 4
    assert [line for line in (guest / "busy.err").read_text().splitlines()
            if "changed while it was read" not in line and "frames have no lines" not in line and "more" not in line] == []


def test_a_refusal_says_why(guest):
    assert "only root" in refusal(guest, "nobody")
    assert "locked down for confidentiality" in refusal(guest, "locked")


def test_it_is_opened_only_as_the_target(guest):
    for name in ("folder", "image"):
        assert "only as the target" in refusal(guest, name)
    assert ["only as the target" in row["error"] for row in parse((guest / "triage").read_text())] == [True, True]
