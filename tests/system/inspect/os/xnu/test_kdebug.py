"""kdebug files as targets: those that the tests write, and those that we export."""
import gzip
import random

import pytest
from apple import chunk, images, pick, record, saved, spread, stackshot, task, thread, uuid, version_1, version_2, version_3
from exports import export, packets
from harness import ktinspect, parse, row, rows

THREADS = [(7, 40, "editor"), (8, 1, "kernel_task"), (9, 1, "launchd")]
READ, LOOKUP, STRING, LOST, SWITCH = 0x040c000c, 0x03010090, 0x07010000, 0x07020008, 0x01400000
SAMPLE, THREAD_INFO, KERNEL, USER = 0x25000000, 0x25010004, (0x25020014, 0x2502000c), (0x25020018, 0x25020010)
STRING_ID, PATH = 0x70ac << 48 | 1, "/System/Library/Frameworks/Example.framework/Versions/A/Example"


def calls(word=8):
    return [record(0x300, READ | 1, args=(3, 0x1000), word=word), record(0x330, SWITCH, 8, (0, 9), cpu=1, word=word),
            record(0x360, LOOKUP | 3, 9, word=word), record(0x390, READ | 2, args=(0, 12), cpu=1, word=word)]


@pytest.mark.parametrize("word", [8, 4])
@pytest.mark.parametrize("write", [version_1, version_2, version_3])
def test_each_version_and_word_size_gives_the_same_events(tmp_path, write, word):
    path = saved(tmp_path, write(calls(word), THREADS, word))
    events = rows(path, "trace", *(["--timebase", "125/3"] if write is version_1 else []))
    assert pick(events, "time_ns", "cpu", "tid", "pid", "name", "debugid", "phase", "args") == [
        (32000, 0, 7, 40, "editor", READ | 1, "begin", [3, 0x1000, 0, 0]),
        (34000, 1, 8, 0, "kernel_task", SWITCH, None, [0, 9, 0, 0]),
        (36000, 0, 9, 1, "launchd", LOOKUP | 3, None, [0, 0, 0, 0]),
        (38000, 1, 7, 40, "editor", READ | 2, "end", [0, 12, 0, 0])]


@pytest.mark.parametrize("padding", [0, 3, 8, 64, 3712])
def test_padding_is_told_from_an_event_that_begins_with_zeros(tmp_path, padding):
    path = saved(tmp_path, gzip.compress(version_2([record(0, READ), *calls()], THREADS, padding=padding)))
    assert pick(rows(path, "trace"), "time_ns", "tid")[:2] == [(0, 7), (32000, 7)]


def test_ticks_of_unknown_length_never_pass_for_nanoseconds(tmp_path):
    path = saved(tmp_path, version_1(calls(), [(tid, tid, "many") for tid in range(1, 3000)]))
    assert pick(rows(path, "trace")[:2], "time_ns", "delta_ns", "timestamp") == [(None, None, 0x300), (None, None, 0x330)]
    assert row(path, "summary")["cpus"] == 2
    for options in (["--latency"], ["--last", "1"], ["--export", "perfetto", "-o", tmp_path / "out"]):
        done = ktinspect(path, "trace", *options)
        assert done.returncode == 1 and "--timebase" in done.stderr


@pytest.mark.parametrize("options, times", [
    (["-f", "C4"], [32, 38]), (["-f", "C1,S0x0301"], [34, 36]), (["-f", "ALL"], [32, 34, 36, 38]), (["-p", "40"], [32, 38]),
    (["-p", "launchd"], [36]), (["-p", "0"], [34]), (["-p", "editor", "-f", "C3"], []), (["--cpu", "1"], [34, 38])])
def test_selections(tmp_path, options, times):
    assert [each["time_ns"] // 1000 for each in rows(saved(tmp_path, version_2(calls(), THREADS)), "trace", *options)] == times


def test_names_come_from_the_option_then_the_file_then_beside_it(tmp_path):
    path = saved(tmp_path, version_3(calls(), more=chunk(0x800f, b"0x40c000c\tinner\n0x1400000\tMACH_SCHED\n")))
    assert [each["event"] for each in rows(path, "trace")] == ["inner", "MACH_SCHED", "0x03010090", "inner"]
    saved(tmp_path, b"0x1400000 beside\n0x3010090 VFS_LOOKUP\n", "file.codes")
    codes = saved(tmp_path, b"\xef\xbb\xbf0X40C000D   BSC_read  # a comment\r\n\r\n# another\r\nnonsense\r\n", "given")
    done = ktinspect("--json", path, "trace", "--codes", codes)
    assert [each["event"] for each in parse(done.stdout)] == ["BSC_read", "MACH_SCHED", "VFS_LOOKUP", "BSC_read"]
    assert "from line 4" in done.stderr and ktinspect(path, "trace", "--codes", path).returncode == 1
    assert ktinspect(path, "trace", "--codes", codes, "--export", "perfetto", "-o", codes).returncode in (1, 2)
    assert b"BSC_read  #" in codes.read_bytes()


@pytest.mark.parametrize("word", [8, 4])
def test_strings_are_joined_by_thread(tmp_path, word):
    ours, theirs = spread(10, LOOKUP, [0xabc], PATH, word), spread(11, LOOKUP, [0xdef], PATH.upper(), word, tid=9)
    path = saved(tmp_path, version_2([each for pair in zip(ours, theirs) for each in pair], word=word))
    assert [each for each in pick(rows(path, "trace", "-S"), "tid", "text") if each[1]] == [(7, PATH), (9, PATH.upper())]
    assert rows(path, "trace")[0]["text"].startswith("0xabc ")


def test_a_string_stands_for_its_id_until_it_is_replaced_or_withdrawn(tmp_path):
    records = []
    for start, words in ((100, PATH), (200, "exactly sixteen."), (300, "")):
        records += [*spread(start, STRING, [READ, STRING_ID], words), record(start + 50, READ, 9, (1, STRING_ID))]
    assert [each["args"][1] for each in rows(saved(tmp_path, version_2(records)), "trace", "-S", "-f", "C4")] == [
        PATH, "exactly sixteen.", STRING_ID]


def test_a_loss_is_shown_on_every_cpu_and_breaks_strings_and_intervals(tmp_path):
    first, _, last = spread(10, LOOKUP, [0], PATH)
    path = saved(tmp_path, version_2([record(1, READ, cpu=1), record(5, READ | 1), first, record(12, LOST, 0, [1], cpu=1),
                                      last, record(20, READ | 2)]))
    events = rows(path, "trace", "-S", "--cpu", "0")
    assert pick(events[2:3], "event", "cpu", "count") == [("lost", 1, None)] and events[3]["text"].startswith("0x")
    assert pick(rows(path, "trace", "--latency", "-f", "C4"), "count", "unpaired") == [(0, 2)]


def test_new_threads_execs_and_names_are_followed(tmp_path):
    path = saved(tmp_path, version_2([
        record(1, READ, 20), record(2, 0x07000004, args=(20, 41)), record(3, 0x07010004, args=b"editor"), record(4, READ, 20),
        record(5, 0x07000008, 20, [41]), record(6, 0x07010008, 20, b"make"), record(7, READ, 20),
        *spread(8, 0x07010010, [], "worker", tid=20), record(12, READ, 20)], THREADS))
    assert pick(rows(path, "trace", "-f", "C4"), "pid", "name") == [(None, None), (41, "editor"), (41, "make"), (41, "worker")]
    assert len(rows(path, "trace", "-f", "C4", "-p", "make")) == 2


def sample(ticks, kernel=(), user=(), samplers=0, flags=0, of=None, tid=7):
    records = [(SAMPLE | 1, (samplers, 1, 0, flags))] + ([(THREAD_INFO, of)] if of else [])
    for (header, data), pcs in ((KERNEL, kernel), (USER, user)):
        records += [(header, (5, len(pcs)))] * bool(pcs) + [(data, pcs[at:at + 4]) for at in range(0, len(pcs), 4)]
    return [record(ticks + i, debugid, tid, args) for i, (debugid, args) in enumerate(records + [(SAMPLE | 2, ())])]


def profile(path, *options):
    return [(each["count"], each["kernel_frames"], [int(frame["pc"], 16) for frame in each["frames"]])
            for each in rows(path, "profile", *options)]


def test_samples_make_a_profile(tmp_path):
    deep = [1, 2, 3, 4, 5]
    unfinished = [each for i, each in enumerate(sample(300, deep)) if i != 3]
    path = saved(tmp_path, version_2([*sample(100, deep, [6]), *sample(200, deep, [6]), *unfinished, *sample(400, [8], of=(1, 9)),
                                      *sample(500, user=[7])[1:-1]], THREADS))
    assert profile(path) == [(2, 5, deep + [6]), (1, 0, [7]), (1, 1, [8])]
    assert profile(path, "-p", "launchd") == [(1, 1, [8])]


def test_a_deferred_user_stack_joins_the_samples_that_waited_for_it(tmp_path):
    waiting = {"samplers": 12, "flags": 1}
    path = saved(tmp_path, version_2([*sample(100, [1], **waiting), *sample(200, [2], **waiting), *sample(250, user=[8], tid=9),
                                      *sample(300, user=[9], samplers=8)]))
    assert sorted(profile(path)) == [(1, 0, [8]), (1, 1, [1, 9]), (1, 1, [2, 9])]


def test_a_traces_stackshot_gives_threads_and_images(tmp_path):
    shot = stackshot(task(40, "editor", images(0x1000), thread(7, name="main", user=[0x1008])))
    path = saved(tmp_path, version_3(sample(24000000, user=[0x1004]), more=chunk(0x8002, shot)))
    assert pick(rows(path, "trace")[:1], "pid", "name", "wall_ns") == [(40, "main", 1700000001 * 10**9)]
    assert pick(row(path, "profile")["frames"] + row(path, "bt")["frames"], "module", "offset") == [
        (uuid(0x11), 4), (uuid(0x11), 8)]
    assert row(path, "kcdata") == row(saved(tmp_path, shot, "shot"), "kcdata")


def test_perfetto_gets_slices_and_switches(tmp_path):
    found = packets(export(saved(tmp_path, version_2(calls(), THREADS)), tmp_path / "out", "perfetto"))
    assert [(packet[8][0], event[9][0]) for packet in found for event in packet[11]] == [(32000, 1), (36000, 3), (38000, 2)]
    assert [bundle[2][0][4][0][6] for packet in found for bundle in packet[1]] == [[9]]


@pytest.mark.parametrize("write", [version_1, version_2, version_3])
def test_cut_and_scrambled_files_show_what_survives(tmp_path, write):
    whole = write([*calls(), *spread(2000, STRING, [READ, STRING_ID], PATH), *sample(3000, [1, 2], [3])], THREADS)
    assert len(rows(saved(tmp_path, whole[:whole.index(calls()[3]) + 20]), "trace", status=3)) == 3
    chance = random.Random(1)
    for _ in range(20):
        data = bytearray(whole)
        for _ in range(12):
            data[chance.choice([chance.randrange(4, 64), -chance.randrange(1, 900)])] = chance.randrange(256)
        done = ktinspect("--json", saved(tmp_path, data), "-c", "summary; trace -S; profile; trace --latency")
        assert done.returncode in (0, 1, 3) and all(parse(done.stdout)), done.stderr


def test_libkts_export_reads_back(tour, tmp_path):
    def brief(*target):
        return pick(rows(*target, "trace", "--event", "tour.*"), "time_ns", "cpu", "tid", "pid", "event", "phase")

    copy = export(tour, tmp_path / "out", "kdebug"), "-k", tour.with_name("kernel.elf")
    assert brief(*copy) == brief(tour) != []
    assert rows(*copy, "trace", "-S", "--event", "tour.strings")[0]["args"][0] == "before"
    for trigger, instance in (("timer", "profile"), ("tour.nap", "default")):
        export(tour, tmp_path / "out", "kdebug", "--instance", instance)
        folded = "profile", "--trigger", trigger, "--export", "folded"
        assert ktinspect(*copy, *folded).stdout == ktinspect(tour, *folded).stdout != ""
    export(tour, tmp_path / "out", "kdebug", "--instance", "all")
    gaps = [pick([each for each in rows(*target, "trace", "--instance", "all") if each["event"] == "lost"], "count")
            for target in (copy, [tour])]
    assert gaps[0] == gaps[1] != []
