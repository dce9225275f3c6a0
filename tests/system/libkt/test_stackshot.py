"""Stackshots and corpses, decoded here from kcdata's published layout and compared with the core."""
import struct

from harness import functions, ktinspect, row, rows, value

BEGIN, DELTA, CORPSE, END = 0x59a25807, 0xde17a59a, 0xdeadf157, 0xf19158ed
OPEN, CLOSE, THREAD, NAME, KERNEL_STACK, USER_STACK, WAIT = 0x13, 0x14, 0x904, 0x909, 0x914, 0x916, 0x91d


def items(data):
    """An array is yielded as its elements."""
    at, kind = 0, None
    while kind != END:
        kind, size, flags = struct.unpack_from("<IIQ", data, at)
        payload, at = data[at + 16:at + 16 + size], at + 16 + size
        if kind & ~15 == 0x20:
            each = (size - (kind & 15)) // max(count := flags & 0xffffffff, 1)
            yield from ((flags >> 32, 0, payload[i * each:(i + 1) * each]) for i in range(count))
        else:
            yield kind, flags, payload
    assert at == len(data)


def threads(data):
    found, containers = {}, []
    for kind, flags, payload in items(data):
        if kind == OPEN:
            containers.append(flags)
            if struct.unpack_from("<I", payload) == (THREAD,):
                thread = found[flags] = {KERNEL_STACK: [], USER_STACK: []}
        elif kind == CLOSE:
            assert containers.pop() == flags
        elif kind == NAME:
            thread[NAME] = payload.rstrip(b"\0").decode()
        elif kind in (KERNEL_STACK, USER_STACK):
            thread[kind].append(hex(int.from_bytes(payload, "little")))
    assert not containers
    return found


def saved(core, path, *options, status=0):
    about = row(core, "stackshot", "-o", path, *options, status=status)
    return about, path.read_bytes()


def test_the_stackshot_of_a_panic_has_every_thread_and_its_stacks(core, tmp_path):
    found = threads(saved(core, tmp_path / "shot")[1])
    stacks = rows(core, "bt", "--all")
    assert {tid: thread[NAME] for tid, thread in found.items()} == {stack["tid"]: stack["name"] for stack in stacks}
    for stack in stacks:
        if stack["state"] in ("sleeping", "blocked") and stack["pid"] == 0:
            assert found[stack["tid"]][KERNEL_STACK] == list(dict.fromkeys(frame["pc"] for frame in stack["frames"]))
    (clock,) = [thread for thread in found.values() if thread[NAME] == "clock"]
    assert "user_clock" in [row(core, "sym", pc)["name"] for pc in clock[USER_STACK]]


def test_a_stackshot_of_a_deadlock_says_who_waits_for_whom(crashed, tmp_path):
    core = crashed("deadlock") / "core.vmcore"
    waits = {struct.unpack_from("<QQ", payload) for kind, _, payload in items(saved(core, tmp_path / "shot")[1]) if kind == WAIT}
    cycle = {(wait["owner"], wait["tid"]) for wait in rows(core, "waits") if wait["deadlock"]}
    assert len(cycle) == 2 and cycle <= waits


def test_a_running_kernel_takes_full_delta_and_cut_stackshots(tour, tmp_path):
    full, full_data = saved(tour, tmp_path / "full", "--at", "tour_full.buffer")
    assert len(threads(full_data)) == full["threads"] == 13 and len(full_data) == value(tour, "tour_full.len")
    assert "recorder_tour" in [row(tour, "sym", pc)["name"] for pc in threads(full_data)[13][KERNEL_STACK]]

    delta, data = saved(tour, tmp_path / "delta", "--at", "tour_delta.buffer")
    assert next(items(data))[0] == DELTA and delta["baseline_ns"] == full["time_ns"]
    assert 13 in threads(data) and len(threads(data)) + delta["unchanged"] == 13

    cut, data = saved(tour, tmp_path / "cut", "--at", "tour_cut.buffer", status=3)
    assert next(items(data))[0] == BEGIN and cut["cut"] and 0 < len(threads(data)) == 13 - cut["left_out"] < 13
    assert next(iter(threads(data))) == 13


def test_memory_that_is_no_stackshot_is_refused(tour, tmp_path):
    assert ktinspect(tour, "stackshot", "--at", "demo_bank", "-o", tmp_path / "shot").returncode == 1
    assert not list(tmp_path.iterdir())


def test_a_user_task_that_faulted_left_a_corpse_and_the_kernel_ran_on(core, tmp_path):
    corpse = row(core, "corpses", "-o", tmp_path / "corpse")
    assert (corpse["name"], corpse["message"]) == ("crasher", "page fault: write to address 0x10")
    assert functions(corpse) == ["user_scribble", "user_crasher", "user_entry"]
    assert corpse["time_ns"] < row(core, "panic")["time_ns"]
    assert next(items((tmp_path / "corpse").read_bytes()))[0] == CORPSE
