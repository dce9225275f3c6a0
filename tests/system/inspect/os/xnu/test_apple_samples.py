"""Files that Apple's kernels wrote, beside what Apple's reader makes of them."""
import json

from apple import SAMPLES, needs_samples
from harness import row, rows

pytestmark = needs_samples


def samples(folder):
    found = [(path.with_suffix(""), json.loads(path.read_text())) for path in sorted((SAMPLES / folder).glob("*.json"))]
    assert found
    return found


def test_each_tree_equals_apples():
    for path, expected in samples("kcdata"):
        assert row(path, "kcdata") == expected, path


def test_each_stackshots_threads_stacks_times_and_waits_agree_with_apples_tree():
    for path, shot in [(path, tree["kcdata_stackshot"]) for path, tree in samples("kcdata") if "kcdata_stackshot" in tree]:
        tasks = [*shot["task_snapshots"].values(), *shot.get("transitioning_task_snapshots", {}).values()]
        threads = {int(tid): thread for task in tasks for tid, thread in task.get("thread_snapshots", {}).items()}
        assert {each["tid"]: [int(frame["pc"], 16) for frame in each["frames"]] for each in rows(path, "bt", "--all")} == {
            tid: [frame["lr"] for frame in thread.get("kernel_stack_frames", []) + thread.get("user_stack_frames", [])]
            for tid, thread in threads.items()}, path
        assert sum(group["count"] for group in rows(path, "stacks")) == row(path, "summary")["threads"] == len(threads), path
        assert sorted(wait["tid"] for wait in rows(path, "waits")) == sorted(
            wait["waiter"] for task in tasks for wait in task.get("thread_waitinfo", [])), path
        numer, denom = shot["mach_timebase_info"]["numer"], shot["mach_timebase_info"]["denom"]
        assert {each["tid"]: each["user_ns"] for each in rows(path, "account")} == {
            tid: thread["thread_snapshot"]["ths_user_time"] * numer // denom for tid, thread in threads.items()}, path


def test_corpses_name_their_causes():
    assert [row(SAMPLES / "kcdata" / name, "panic")["message"] for name in ("corpse-sample", "corpse-twr-sample")] == [
        "EXC_BAD_ACCESS (SIGSEGV), codes 0x1 0xdeadbeef",
        "EXC_CRASH (SIGABRT), codes 0x0 0x0; exit reason TEST 0xdeadbeef00000000: test twr_crash"]


def test_each_trace_has_its_events_and_their_names():
    for codes in (SAMPLES / "kdebug").glob("*.codes"):
        names = {int(code, 16): name for code, name in map(str.split, codes.read_text().splitlines())}
        for path, expected in samples("kdebug"):
            events = rows(path.with_suffix(".raw"), "trace", "--codes", codes)
            assert [[event[key] for key in ("time_ns", "tid", "debugid", "args", "event")] for event in events] == [
                [event["timestamp"] * 125 // 3, event["tid"], event["debugid"], event["args"],
                 names.get(event["debugid"] & ~3, f"0x{event['debugid'] & ~3:08x}")]
                for event in sorted(expected, key=lambda event: event["timestamp"])], path


def test_a_string_and_a_sampled_stack_from_a_real_trace():
    texts = [event["text"] for event in rows(SAMPLES / "kdebug/made-v2-dyld.raw", "trace", "-S")]
    assert "/System/Library/Frameworks/AVFoundation.framework/AVFoundation" in texts
    assert [int(frame["pc"], 16) for frame in row(SAMPLES / "kdebug/made-v2-perf.raw", "profile")["frames"]] == [
        7344249840, 6769009876, 4334590256, 7802850108, 6769010388]
