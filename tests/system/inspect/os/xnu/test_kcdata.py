"""Stackshots, deltas and corpses as targets: XNU's, which the tests write, and libkt's."""
import gzip
import lzma
import random
import struct

import pytest
from apple import (BACKTRACE, CORPSE, DELTA, END, ON_CPU, REASON, RUNNABLE, STACKSHOT, UNINTERRUPTIBLE, WAITING, array, buffer,
                   compressed, container, images, item, pack, pick, raw, saved, stackshot, task, text, thread, uuid, waits)
from harness import functions, ktinspect, parse, row, rows, with_code_from_image

KERNEL, PROGRAM, CACHE = 0xfffffe0007004000, 0x100000000, 0x180000000
SLEEP = {"kernel": [KERNEL + 0x10, KERNEL + 0x20], "user": [CACHE + 0x20000000, PROGRAM + 0x40]}
SYSTEM = stackshot(
    item(0x908, "Q16sQQ", 0, b"\xcc" * 16, CACHE, CACHE),
    task(0, "kernel_task", images(KERNEL), thread(1, name="idle", state=RUNNABLE, flags=ON_CPU, kernel=[KERNEL + 4])),
    task(40, "editor", images(PROGRAM + 0x8000, PROGRAM),
         thread(2, item(0x923, "QQ", 5, 6), name="main", state=WAITING | UNINTERRUPTIBLE, ticks=(24, 48), **SLEEP),
         thread(3, state=WAITING | UNINTERRUPTIBLE, ticks=(3, 0), **SLEEP),
         thread(4, user=[PROGRAM + 0x8010, PROGRAM + 0x30000000], flags=0x8000),
         waits((2, 1, 0xa0, 3), (3, 0xb, 0xb0, 2), (4, 2, 0xc0, 2)), ended=(240, 0)))
CHANGES = buffer(
    DELTA, item(0x912, "Q", 2400), item(0x33, "Q", 4800), array(0x918, "Q", [1000]),
    container(0x903, 1040, item(0x940, "4Q44x", 1040, 0, 480, 0), thread(2, name="main", ticks=(48, 48), user=[PROGRAM + 8]),
              array(0x941, "Q24xI12x", [(3, RUNNABLE)])))


def places(stack):
    return pick(stack["frames"], "module", "offset")


def test_a_stackshot_has_a_summary_and_threads(tmp_path):
    path = saved(tmp_path, SYSTEM)
    summary = row(path, "summary")
    assert [summary[key] for key in ("kernel", "arch", "threads", "uptime_ns")] == ["xnu", "aarch64", 4, 100000]
    assert summary["panics"] is summary["cpus"] is None and [each["tid"] for each in summary["running"]] == [1]
    assert [[each[key] for key in ("tid", "pid", "name", "state", "cpu")] for each in rows(path, "threads")] == [
        [1, 0, "idle", "running", None], [2, 40, "main", "blocked", None], [3, 40, "editor", "blocked", None],
        [4, 40, "editor", "sleeping", None]]
    assert "CPU 0" not in ktinspect(path, "-c", "summary; bt").stdout


def test_frames_are_an_image_and_an_offset_unless_no_image_is_near(tmp_path):
    path = saved(tmp_path, SYSTEM)
    assert places(row(path, "bt", "2")) == [(uuid(0x11), 0x10), (uuid(0x11), 0x20), (uuid(0xcc), 0x20000000), (uuid(0x22), 0x40)]
    cut = row(path, "bt", "4")
    assert places(cut) == [(uuid(0x11), 0x10), (None, None)] and "stops early" in cut["note"]
    assert [group["tids"] for group in rows(path, "stacks")] == [[2, 3], [1], [4]]


def test_a_task_has_the_shared_cache_that_it_names(tmp_path):
    def cache(number):
        return container(0x942, number, item(0x943, "Q16sQQII", 0, bytes([number] * 16), 0, CACHE, number, 0))

    path = saved(tmp_path, stackshot(
        item(0x908, "Q16sQQ", 0, b"\xcc" * 16, CACHE, CACHE), cache(1), cache(2),
        task(5, "driver", item(0x945, "I", 2), thread(1, user=[CACHE + 4])), task(6, "plain", thread(2, user=[CACHE + 4])),
        task(7, "paged out", images(PROGRAM), thread(3, user=[CACHE + 4, PROGRAM + 4]), flags=0x200000 | 0x800000)))
    assert [places(group) for group in rows(path, "stacks")] == [[(uuid(2), 4)], [(uuid(0xcc), 4)], 2 * [(None, None)]]


def test_waits_find_a_deadlock_and_take_no_port_name_for_a_thread(tmp_path):
    assert pick(rows(saved(tmp_path, SYSTEM), "waits"), "tid", "kind", "object", "owner", "deadlock") == [
        (2, "kernel mutex", "0xa0", 3, True), (3, "pthread mutex", "0xb0", 2, True), (4, "message on port", "0xc0", None, False)]


def test_a_wait_has_its_ports_label_its_process_and_the_end_of_its_chain(tmp_path):
    path = saved(tmp_path, stackshot(task(
        5, "client", thread(1), thread(2), container(0x934, 1, item(0x935, "hHB", 1, 0, 0), text(0x936, "com.example")),
        array(0x91d, "3QBhI", [(77, 1, 0xa0, 4, 1, 0), (2**64 - 6, 2, 0xb0, 1, 0, 0)]),
        array(0x929, "QQBBQ", [(1, 9, 31, 2, 8)]))))
    port, spinning = rows(path, "waits")
    assert [port[key] for key in ("label", "owner", "owner_pid", "last_tid")] == ["com.example", None, 77, 9]
    assert spinning["owner"] is None


def test_a_stackshot_without_waits_does_not_deny_a_deadlock(tmp_path):
    assert row(saved(tmp_path, stackshot(task(5, "a", thread(1)))), "summary")["deadlock"] is None


def test_accounts_are_in_nanoseconds_and_a_task_has_its_ended_threads(tmp_path):
    path = saved(tmp_path, SYSTEM)
    assert [[each[key] for key in ("tid", "user_ns", "system_ns", "cycles")] for each in rows(path, "account")[:2]] == [
        [2, 1000, 2000, 6], [3, 125, 0, None]]
    editor = rows(path, "account", "--by", "task")[0]
    assert [editor[key] for key in ("pid", "user_ns", "system_ns", "cycles")] == [40, 11125, 2000, None]
    assert ktinspect(path, "account", "--by", "cpu").returncode == 1


@pytest.mark.parametrize("wrap", [gzip.compress, lzma.compress, compressed, lambda data: gzip.compress(compressed(data)),
                                  lambda data: data + bytes(100) + b"stale",
                                  lambda data: pack("IHHQ", 0x8002, 1, 0, len(data)) + data])
def test_every_wrapping_gives_the_same_answers(tmp_path, wrap):
    commands = "-c", "kcdata; bt --all; waits; account"
    assert rows(saved(tmp_path, wrap(SYSTEM), "wrapped"), *commands) == rows(saved(tmp_path, SYSTEM), *commands)


def test_a_compressed_stream_may_lack_its_last_padding(tmp_path):
    plain = buffer(STACKSHOT, item(0x910, "I", 4096))
    assert row(saved(tmp_path, compressed(plain[:-28] + plain[-16:])), "kcdata") == row(saved(tmp_path, plain, "plain"), "kcdata")


def test_a_delta_alone_says_what_it_does_not_know(tmp_path):
    path = saved(tmp_path, CHANGES)
    done = ktinspect("--json", path, "bt", "3")
    (still,) = parse(done.stdout)
    assert (still["pid"], still["name"], still["state"], still["frames"]) == (None, None, "runnable", [])
    assert "--baseline" in done.stderr and {each["user_ns"] for each in rows(path, "account")} == {None}


def test_a_delta_joins_its_baseline(tmp_path):
    base = saved(tmp_path, gzip.compress(SYSTEM), "base")
    both = saved(tmp_path, base.read_bytes() + gzip.compress(CHANGES), "both")
    for target in ([saved(tmp_path, CHANGES), "--baseline", base], [both]):
        idle, ran, still = rows(*target, "bt", "--all")
        assert (idle["name"], ran["pid"], still["name"], still["state"]) == ("idle", 40, "editor", "runnable")
        assert places(ran) == [(uuid(0x22), 8)] and still["frames"] == row(base, "bt", "3")["frames"]
        assert rows(*target, "account", "--by", "task")[0]["user_ns"] == 20000 + 2000 + 125
    assert [list(each) for each in rows(both, "kcdata")] == [["kcdata_stackshot"], ["kcdata_delta_stackshot"]]


@pytest.mark.parametrize("ticks", [2399, 3000, 4801])
def test_the_wrong_baseline_is_refused(tmp_path, ticks):
    done = ktinspect(saved(tmp_path, CHANGES), "--baseline", saved(tmp_path, stackshot(ticks=ticks), "base"), "threads")
    assert done.returncode == 1 and "not its baseline" in done.stderr


def test_the_tree_has_defined_unknown_labelled_and_old_items(tmp_path):
    fields = pack("BBHI32s", 0, 4, 0, 2, b"low") + pack("BBHI32s", 1, 1, 2, 4 << 16 | 1, b"tag")
    tree = row(saved(tmp_path, buffer(
        STACKSHOT, raw(0x12, pack("II32s", 0x5000, 2, b"ours") + fields), item(0x5000, "h4s", -2, b"abcd"),
        item(0x6000, "2B", 1, 2), item(1, "32s3s", b"word", b"hi"), item(5, "32sq", b"debt", -5),
        raw(0x11, pack("3i4x", 7, 8, 9), 0x907 << 32 | 3),
        array(0x907, "i", [10]), raw(0x908, pack("Q16sQ", 1, bytes(16), 0xbad)), item(0x919, "QQ", 1, 2**64 - 1))), "kcdata")
    assert tree == {"kcdata_stackshot": {
        "typedef[ours]": {"name": "ours", "typeID": 0x5000, "numOfFields": 2,
                          "fields": ["[0,2] int16_t  low;", "[2,4] char  tag[4];"]},
        "ours": {"low": -2, "tag": "abcd"}, "Type_0x6000": [1, 2], "word": "hi", "debt": -5, "donating_pids": [7, 8, 9, 10],
        "shared_cache_dyld_load_info": {"imageLoadAddress": 1, "imageUUID": 16 * [0]},
        "cpu_times": {"user_usec": 1, "system_usec": 2**64 - 1}}}


def test_a_big_endian_buffer_is_read(tmp_path):
    data = struct.pack(">IIQ IIQi12x IIQ", CORPSE, 0, 0, 0x805, 16, 0x8c, 258, END, 0, 0)
    assert row(saved(tmp_path, data), "kcdata") == {"kcdata_crashinfo": {"pid": 258}}


def test_a_corpse_is_a_panic_record(tmp_path):
    reason = buffer(REASON, item(0x36, "i", 1), text(0x37, "launchd"))
    path = saved(tmp_path, buffer(CORPSE, item(0x80e, "QQ", 11 << 24 | 1 << 20 | 2, 0x10), item(0x805, "i", 40),
                                  item(0x81a, "Q", 9), text(0x809, "editor"), item(0x1001, "IQ", 2, 11), raw(0x38, reason)))
    panic = row(path, "panic")
    assert panic["message"] == "EXC_BAD_ACCESS (SIGSEGV), codes 0x2 0x10; exit reason SIGNAL SIGSEGV: sent by launchd, pid 1"
    assert (panic["tid"], panic["name"], panic["cpu"], row(path, "corpses")["pid"]) == (9, "editor", None, 40)
    assert row(saved(tmp_path, buffer(REASON, text(0x1002, "out of luck"))), "panic")["message"] == "out of luck"


def test_buffers_may_follow_one_another_with_zeros_between(tmp_path):
    path = saved(tmp_path, bytes(5).join(buffer(REASON, text(0x1002, words)) for words in ("one", "two")))
    assert pick(rows(path, "panic"), "message") == [("one",), ("two",)]


def test_a_light_corpse_has_frames_and_keeps_a_guards_code_whole(tmp_path):
    path = saved(tmp_path, buffer(
        BACKTRACE, item(0xa0a, "i", 12), item(0xa09, "QQ", 6 << 24, 3), item(0xa20, "Q", 9), images(PROGRAM),
        item(0xa2a, "Q16sQ", 0, b"\xcc" * 16, CACHE), array(0xa25, "Q", [CACHE + 1, PROGRAM + 2])))
    assert row(path, "panic")["message"] == "EXC_GUARD, codes 0x6000000 0x3"
    assert places(row(path, "panic")) == places(row(path, "bt")) == [(uuid(0xcc), 1), (uuid(0x11), 2)]


@pytest.mark.parametrize("wrap", [bytes, compressed, lambda data: gzip.compress(data, 0)])
def test_a_cut_stackshot_shows_what_survives(tmp_path, wrap):
    data = wrap(SYSTEM)
    path = saved(tmp_path, data[:len(data) * 9 // 10 - 16])
    assert [each["name"] for each in rows(path, "threads", status=3)][:2] == ["idle", "main"]
    assert row(path, "summary", status=3)["threads"] is None and row(path, "kcdata", status=3)
    assert dict(pick(rows(path, "account", "--by", "task", status=3), "name", "user_ns")) == {"kernel_task": 0, "editor": None}


def test_reading_goes_on_at_the_task_after_a_hole(tmp_path):
    data = bytearray(SYSTEM)
    at = data.index(b"kernel_task")
    data[at:data.index(raw(0x13, pack("I12x", 0x903), 1040))] = bytes(52)
    assert pick(rows(saved(tmp_path, data), "threads", status=3), "tid", "pid") == [(2, 40), (3, 40), (4, 40)]


def test_endless_nesting_and_overlapping_fields_are_bounded(tmp_path):
    assert row(saved(tmp_path, buffer(STACKSHOT, 50000 * raw(0x13, pack("I12x", 0x904)))), "kcdata", status=3)
    fields = b"".join(pack("BBHI32s", 1, 3, 0, 4096 << 16 | 1, b"%d" % i) for i in range(1000))
    done = ktinspect("--json", saved(tmp_path, buffer(STACKSHOT, raw(0x12, pack("II32s", 0x5000, 1000, b"t") + fields),
                                                      array(0x5000, "4096s", 10 * [b""]))), "kcdata")
    assert done.returncode == 3 and len(done.stdout) < 10**6


def test_scrambled_files_never_crash(tmp_path):
    chance = random.Random(1)
    for _ in range(60):
        data = bytearray(SYSTEM + CHANGES)
        for _ in range(8):
            data[chance.randrange(16, len(data))] = chance.choice([0, 1, 0x13, 0xff, chance.randrange(256)])
        done = ktinspect("--json", saved(tmp_path, data), "-c", "summary; kcdata; stacks; waits; account --by task")
        assert done.returncode in (0, 3) and parse(done.stdout), done.stderr


def export(core, folder, command, *options):
    assert ktinspect(core, command, *options, "-o", folder / command).returncode == 0
    return folder / command


def test_libkts_stackshot_agrees_with_its_core(crashed, tmp_path):
    folder = crashed("deadlock")
    core = folder / "core.vmcore"
    shot = export(core, tmp_path, "stackshot"), "-k", folder / "kernel.elf"
    for command, keys in (("threads", ("tid", "pid", "name", "state", "cpu", "address")),
                          ("waits", ("tid", "symbol", "owner", "deadlock"))):
        assert pick(rows(*shot, command), *keys) == pick(rows(core, command), *keys) != []
    for name in ("watchdog", "rival"):
        assert row(*shot, "bt", name)["frames"] == row(core, "bt", name)["frames"]
    assert row(*shot, "summary")["kernel"] == "kt" and row(*shot, "kcdata") == row(core, "kcdata")


def test_libkts_delta_joins_its_baseline_and_its_cut_stackshot_is_partial(tour, tmp_path):
    for name in ("full", "delta", "cut"):
        ktinspect(tour, "stackshot", "--at", f"tour_{name}.buffer", "-o", tmp_path / name)
    joined = rows(tmp_path / "delta", "--baseline", tmp_path / "full", "-k", tour.with_name("kernel.elf"), "bt", "--all")
    assert [each["name"] for each in joined] == [each["name"] for each in rows(tmp_path / "full", "threads")]
    assert all(each["frames"] for each in joined) and "recorder_tour" in functions(joined[-1])
    assert rows(tmp_path / "cut", "threads", status=3)


def test_libkts_corpse_agrees_with_its_core_and_refuses_another_image(core, image, tmp_path):
    path = export(core, tmp_path, "corpses")
    assert row(path, "-k", image, "corpses") == with_code_from_image(row(core, "corpses"))
    assert row(path, "-k", image, "panic")["signature"].endswith(":user_scribble|user_crasher|user_entry")
    assert ktinspect(path, "-k", "/bin/sh", "panic").returncode == 1
