"""Exported traces, decoded by protoc and from the published layout of kdebug files."""
import struct

from exports import export, packets
from harness import ktinspect, rows


def test_perfetto_gets_every_context_switch_on_its_cpu(tour, tmp_path):
    ftrace_events, cpu, event, timestamp, sched_switch, next_pid = 1, 1, 2, 1, 4, 6
    found = [(bundle[event][0][timestamp][0], bundle[cpu][0], bundle[event][0][sched_switch][0][next_pid][0])
             for packet in packets(export(tour, tmp_path / "out", "perfetto")) for bundle in packet[ftrace_events]]
    assert found == [(switch["time_ns"], switch["cpu"], 0 if switch["args"][3] else switch["args"][0])
                     for switch in rows(tour, "trace", "--event", "sched.switch")] != []


def test_perfetto_gets_nested_slices_on_the_threads_track(tour, tmp_path):
    timestamp, track_event, track_descriptor, kind, track, thread, tid = 8, 11, 60, 9, 11, 4, 2
    found = packets(export(tour, tmp_path / "out", "perfetto", "--event", "tour.nap,tour.tour_step"))
    (scenario,) = [described[1][0] for packet in found for described in packet[track_descriptor]
                   if described[thread] and described[thread][0][tid] == [13]]
    edges = [(packet[timestamp][0], event[kind][0], event[track][0]) for packet in found for event in packet[track_event]]
    assert edges == [(event["time_ns"], {"begin": 1, "end": 2}[event["phase"]], scenario)
                     for event in rows(tour, "trace", "--event", "tour.nap,tour.tour_step")]
    assert [kind for _, kind, _ in edges] == 3 * [1, 1, 2, 2]


def kdebug(path):
    data = path.read_bytes()
    magic, threads, is_64_bit, ticks_per_second = struct.unpack_from("<II12xIQ", data)
    assert (magic, is_64_bit, ticks_per_second) == (0x55aa0200, 1, 10**9)
    names = {tid: name.rstrip(b"\0") for tid, _, name in struct.iter_unpack("<Qi20s", data[288:288 + 32 * threads])}
    codes = {int(code, 16): name for code, name in map(str.split, path.with_name(path.name + ".codes").read_text().splitlines())}
    return names, [{"event": codes[debugid & ~3], "time_ns": time, "args": args, "tid": tid, "debugid": debugid, "cpu": cpu}
                   for time, *args, tid, debugid, cpu in struct.iter_unpack("<6Q2I8x", data[288 + 32 * threads:])]


def test_a_kdebug_file_has_the_events_their_names_and_their_strings(tour, tmp_path):
    def brief(events):
        return [[event[key] for key in ("event", "time_ns", "tid", "debugid", "cpu")]
                for event in events if event["event"].startswith(("tour.", "0x"))]

    names, records = kdebug(export(tour, tmp_path / "out", "kdebug"))
    assert brief(records) == brief(rows(tour, "trace")) != [] and 13 in names
    args = {record["event"]: record["args"] for record in records}
    assert args["tour.numbers"] == [2**64 - 1, 2, 0xfedcba9876543210, 0x1000] and args["0x21020014"] == [1, 2, 3, 4]
    (string,) = [record["args"] for record in records if record["args"][1] == args["tour.strings"][0]]
    assert struct.pack("<2Q", *string[2:]).rstrip(b"\0") == b"before"


def test_a_kdebug_file_marks_a_gap(tour, tmp_path):
    _, records = kdebug(export(tour, tmp_path / "out", "kdebug", "--instance", "stopping"))
    assert records[-1]["debugid"] == 0x07020008


def test_an_export_never_replaces_its_input(tour, tmp_path):
    copy = tmp_path / "core"
    copy.write_bytes(tour.read_bytes())
    (tmp_path / "link").symlink_to(copy)
    for command in (["trace", "--export", "perfetto"], ["profile", "--export", "svg"], ["stackshot"], ["corpses"]):
        assert ktinspect(copy, *command, "-o", tmp_path / "link").returncode in (1, 2)
    assert copy.read_bytes() == tour.read_bytes()
