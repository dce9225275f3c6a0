"""What registers and words point to."""
from harness import ktinspect, row, rows
from lab import lab

OOPS = "amd64-6.1-kdump-oops"


def check_return_addresses(frames):
    """On x86-64 a frame ends with its return address."""
    calls = [frame for frame in frames if not frame["inlined"]]
    pairs = [(callee["words"][-1], caller) for callee, caller in zip(calls, calls[1:])]
    assert len(pairs) > 3 and calls[-1]["words"] is None
    assert [(word["word"], word["points_to"]["name"], word["points_to"]["offset"]) for word, _ in pairs] == [
        (caller["pc"], caller["function"], caller["offset"]) for _, caller in pairs]


def test_a_libkt_cores_registers_and_words_are_named(core):
    panic, thread = row(core, "panic", "--full"), row(core, "bt", "--full")
    assert panic["points_to"]["rip"]["name"] == panic["frames"][0]["function"]
    assert (panic["points_to"]["rsp"]["kind"], panic["points_to"]["rsp"]["name"]) == ("stack", panic["name"])
    assert "rflags" not in panic["points_to"] and rows(core, "regs")[0]["points_to"]["rsp"]["kind"] == "stack"
    check_return_addresses(row(core, "bt", "--full", "logger")["frames"])
    assert "words" not in row(core, "bt")["frames"][0] and any(frame["words"] for frame in thread["frames"])


def test_linuxs_registers_and_words_are_named_with_no_debug_information():
    view = "--no-debuginfo", lab(OOPS) / "core.d31.zlib"
    named = rows(*view, "panic", "--full")[0]["points_to"]
    assert (named["rsp"]["kind"], named["rsp"]["name"]) == ("stack", "crasher")
    assert "rsp -> the stack of thread" in ktinspect(*view, "panic", "--full").stdout
    frames = row(*view, "bt", "--full")["frames"]
    check_return_addresses(frames)
    files = {word["word"] for frame in frames for word in frame["words"] or []
             if word["points_to"] and (word["points_to"]["name"], word["points_to"]["state"]) == ("filp", "allocated")}
    assert files & {file["address"] for file in rows(*view, "files", "crasher")}
    (word,) = rows(*view, "x", "--words", "&init_task.tasks.next", "8")
    assert (word["points_to"]["kind"], word["points_to"]["name"]) == ("thread", "init")
