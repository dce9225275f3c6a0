"""The module kt and a process together, in Debian's kernel. tests/lab/tracer.sh is what the guest does."""
import os
import re
from pathlib import Path

import pytest
from exports import packets
from harness import KTINSPECT, functions, ktinspect, must, parse, row, rows
from installed import install
from lab import LAB

PACKAGES = {"6.12": "linux-image-6.12-cloud-amd64", "6.1": "linux-image-cloud-amd64"}
BOOTED = list(PACKAGES)[:2 if os.environ.get("KT_LINUX_MATRIX") else 1]
MESSAGES = [f"message {number}" for number in range(100)]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if "ID=debian" not in Path("/etc/os-release").read_text().split() and not os.environ.get("CI"):
        pytest.skip("the kernel is fetched from this machine's package sources, which must be Debian's")
    return install(tmp_path_factory.mktemp("installed"))


def run_guest(prefix, release, *options):
    out = prefix.with_name(release)
    must(LAB / "run-tracer-guest", out, prefix, PACKAGES[release], *options, timeout=900)
    assert not re.findall(r".*/kt/.*warning.*", (out / "build.log").read_text())
    return out


@pytest.fixture(scope="module", params=BOOTED)
def guest(request, prefix):
    out = run_guest(prefix, request.param)
    yield out
    (out / "vmcore").unlink()


def kept(guest, name, status=0):
    assert int((guest / f"{name}.status").read_text()) == status, (guest / f"{name}.err").read_text()
    return (guest / (f"{name}.err" if status else name)).read_text()


def brief(events):
    return [(event["event"], event["text"]) for event in events]


def after_crash(guest, *options):
    return ["--no-debuginfo", guest / "process.core", "trace", guest / "vmcore", *options]


@pytest.mark.parametrize("release", [release for release in PACKAGES if release not in BOOTED])
def test_the_modules_build_for_the_other_kernel(prefix, release):
    assert b"depends=kt\0" in (run_guest(prefix, release, "--build-only") / "kt_example.ko").read_bytes()


def test_messages_alternate_live_and_after_the_crash(guest):
    def facts(events):
        return [[event[key] for key in ("event", "text", "time_ns", "cpu", "tid", "name", "origin")] for event in events[:200]]

    live = parse(kept(guest, "live"))
    assert brief(live) == [(name, text) for text in MESSAGES for name in ("sender.sent", "example.received")]
    assert {(event["origin"], event["cpu"]) for event in live} == {(f"sender[{live[0]['pid']}]", None), ("kt", 0), ("kt", 1)}
    done = ktinspect("--json", *after_crash(guest, "--event", "sender,example"))
    assert done.returncode == 0 and "boot" not in done.stderr + (guest / "live.err").read_text()
    # The sender had ended by then, and only its core has its name.
    assert facts(parse(done.stdout)) == facts([{**event, "name": None} if event["origin"] == "kt" else event for event in live])


def test_ftrace_lies_between_them(guest, tmp_path):
    events = rows(*after_crash(guest))
    assert [event["event"] for event in events[:300]] == 100 * ["sender.sent", "sys_enter_write", "example.received"]
    assert len({event["wall_ns"] - event["time_ns"] for event in events}) == 1

    timestamp, track_event, track = 8, 11, 11
    must(KTINSPECT, *after_crash(guest, "--export", "perfetto", "-o", tmp_path / "out", "--tid", events[0]["tid"]))
    found = [packet for packet in packets(tmp_path / "out") if packet[track_event]]
    assert {event["time_ns"] for event in events[:300]} <= {packet[timestamp][0] for packet in found}
    assert len({packet[track_event][0][track][0] for packet in found}) == 1


def test_ftraces_usual_clock_is_moved_to_match(guest):
    done = ktinspect("--json", *after_crash(guest, "--instance", "all", "--event", "sys_enter_write"))
    exact, moved = ([event for event in parse(done.stdout) if event["clock"] == clock] for clock in ("mono", "local"))
    errors = sorted(abs(left["time_ns"] - right["time_ns"]) for left, right in zip(exact, moved, strict=True))
    assert errors[50] < 10**7 and moved[0]["timestamp"] != moved[0]["time_ns"] and "may drift" in done.stderr


def test_masks_and_orders_take_effect_and_are_followed(guest):
    assert [leaf["value"] for leaf in parse(kept(guest, "masks"))] == ["0"]
    assert [text for name, text in brief(rows("--no-debuginfo", guest / "vmcore", "trace", "--origin", "kt"))
            if name == "example.received"] == [*MESSAGES, "message 1001", "message 1003"]
    assert brief(parse((guest / "followed").read_text()))[1:] == [("example.received", "message 1003")]


def test_an_unloaded_modules_events_stay(guest):
    expected = 2 * [("life.loaded", "kt_example"), ("life.unloaded", "kt_example")]
    assert brief(parse(kept(guest, "lifetime"))) == expected
    assert brief(rows("--no-debuginfo", guest / "vmcore", "trace", "--instance", "lifetime")) == expected
    log = (guest / "dmesg").read_text()
    assert re.findall(r"cpu\d .* (life\.\w+): (\w+)", log) == expected and "Call Trace" not in log


def test_only_root_reads_it_and_only_the_tracers_memory(guest):
    assert kept(guest, "mode") == "600\n"
    assert "only root" in kept(guest, "nobody", status=1)
    assert "not in the tracer's memory" in kept(guest, "elsewhere", status=1)
    assert "is the module kt loaded" in kept(guest, "unloaded", status=1)


def test_a_bad_string_is_not_followed_and_the_log_gets_no_raw_pointer(guest):
    strings, pointer = (text for _, text in brief(parse(kept(guest, "risks"))))
    log = (guest / "dmesg").read_text()
    assert strings == "(efault) (efault) (efault) xxx" and strings in log
    assert pointer.startswith("0xffff") and pointer[2:] not in log
    assert re.search(r"careless.pointer: (.*)", log)[1] == re.search(r"printk shows (.*)", log)[1]


def test_a_kernel_that_is_locked_down_shows_no_events(guest):
    assert "locked down" in kept(guest, "locked", status=1) and "not permitted" in kept(guest, "locked-while-open", status=1)


def test_the_kernels_core_of_a_process_has_its_stack(guest):
    crash = row(guest / "process.core", "panic")
    assert (crash["message"], crash["name"]) == ("SIGSEGV, sent by process 1", "sender") and "main" in functions(crash)
