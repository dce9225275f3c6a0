"""ftrace's buffers in cores of real kernels, against the kernels' own text and trace-cmd."""
import re
import shutil
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from dumps import KDUMP, Copy
from exports import export, packets
from harness import KTINSPECT, ktinspect, must, rows, value
from lab import CORES, lab, truth

TRACING = [name for name in CORES if "+tracers" in name]
INSTANCES = ["default", "common", "rare", "functions", "stacks", "counted", "full", "drained"]
LINE = re.compile(r" *(.*?)-(\d+) +(?:\(.{7}\) )?\[(\d+)\] (\S+) +([\d.]+): (.*)")
REPORT_LINE = re.compile(r" *(?:(\w+): )?.*?-(\d+) +\[(\d+)\] +([\d.]+): (\w+): +(.*)")
# The kernel hashes pointers, and reckons an inode's age when it is asked.
VARYING = re.compile(r"\(____ptrval____\)|(?:\b|(?<=0x))[0-9a-f]{16}\b|(?<= age=)\d+")


def events(text: str) -> list[list[str]]:
    """Each one's name, tid, CPU, context, time and words."""
    found: list[list[str]] = []
    for line in VARYING.sub("", text).split("\n"):
        if match := LINE.fullmatch(line):
            found.append(list(match.groups()))
        elif line and not line.startswith(("#", "CPU:")):
            found[-1][-1] += "\n" + line
    return found


def text_of(folder: Path, instance: str) -> str:
    return truth(folder, "trace" if instance == "default" else f"trace-{instance}")


def counts(folder: Path, instance: str, counter: str) -> dict[int, int]:
    found = re.findall(rf"cpu(\d+)/stats:{counter}: (\d+)", truth(folder, f"trace-{instance}-stats"))
    return {int(cpu): int(count) for cpu, count in found if int(count)}


def trace(core: Path, *options: str, status: int = 0) -> list[dict[str, Any]]:
    return rows(core, "trace", *options, status=status)


def report(path: Path) -> str:
    return must("trace-cmd", "report", "-t", "-N", "-i", path, errors="replace")


@pytest.fixture(params=TRACING)
def folder(request: pytest.FixtureRequest) -> Path:
    return lab(request.param)


@pytest.fixture
def core(folder: Path) -> Path:
    return folder / "core.elf"


@pytest.mark.parametrize("instance", INSTANCES)
def test_every_instance_exports_as_the_kernel_printed_it(folder: Path, core: Path, instance: str) -> None:
    theirs = events(text_of(folder, instance))
    ours = events(must(KTINSPECT, core, "trace", "--instance", instance, "--export", "ftrace", "-o", "-", errors="replace"))
    assert len(ours) == len(theirs) > 0
    for got, want in zip(ours, theirs):
        # We also know the names of tasks that ftrace forgot.
        assert got[want[0] == "<...>":] == want[want[0] == "<...>":]


def test_those_instances_have_every_kind_of_event(core: Path) -> None:
    names = {event["event"] for event in trace(core, "--instance", "all")}
    assert names >= {"print", "bprint", "bputs", "raw_data", "function", "kernel_stack", "user_stack", "sys_enter_write"}
    assert names >= {"open", "opened", "timer", "forked", "woken", "started", "rpc_task_begin", "inet_sock_set_state"}
    assert len(names) > 150


def test_overwritten_and_dropped_events_are_counted_where_they_were(folder: Path, core: Path) -> None:
    for instance, counter, place in ("common", "overrun", 0), ("full", "dropped events", -1):
        found, lost = trace(core, "--instance", instance), counts(folder, instance, counter)
        assert {event["cpu"]: event["count"] for event in found if event["event"] == "lost"} == lost != {}
        assert all([event for event in found if event["cpu"] == cpu][place]["event"] == "lost" for cpu in lost)
    assert "events were lost here" in must(KTINSPECT, core, "trace", "--instance", "full")


def test_reverse_gives_the_same_events_and_gaps_across_its_batches(core: Path) -> None:
    forwards = trace(core, "--instance", "all", "-n", "10000")
    assert len(forwards) >= 10000
    assert trace(core, "--instance", "all", "-n", "10000", "--reverse") == forwards[::-1]


def test_a_clock_that_only_counts_gives_no_times(folder: Path, core: Path, tmp_path: Path) -> None:
    found = trace(core, "--instance", "counted")
    assert {(event["time_ns"], event["clock"]) for event in found} == {(None, "counter")}
    assert [str(event["timestamp"]) for event in found] == [event[4] for event in events(text_of(folder, "counted"))]
    for options in ["--latency"], ["--last", "1"], ["--export", "perfetto", "-o", tmp_path / "out"]:
        done = ktinspect(core, "trace", "--instance", "counted", *options)
        assert done.returncode == 1 and 'the clock "counter"' in done.stderr


def test_fields_are_arguments_and_threads_have_their_process(core: Path) -> None:
    for switch in trace(core, "--event", "sched_switch"):
        assert switch["args"]["prev_pid"] == switch["tid"]
        assert switch["text"].endswith("next_comm={next_comm} next_pid={next_pid} next_prio={next_prio}".format(**switch["args"]))
    marker = trace(core, "--event", "print", "-p", "1")[-1]
    assert (marker["name"], marker["text"]) == ("init", "tracing_mark_write: ktlab last marker")


def test_a_graph_has_the_kernels_calls_and_durations(folder: Path, core: Path) -> None:
    theirs = text_of(folder, "graph")
    if "function_graph" not in theirs:
        pytest.skip("this kernel allows function_graph only in the default instance")
    found = trace(core, "--instance", "graph")
    calls = Counter(event["text"].strip()[:-4] for event in found if event["phase"] == "begin")
    assert calls == Counter(re.findall(r"\| +([\w.]+)\(\)", theirs)) != Counter()
    # The kernel leaves out the last digits of long ones.
    durations = Counter(int(float(event["text"].split()[-2])) for event in found if event["phase"] == "end")
    assert durations == Counter(int(float(us)) for us in re.findall(r"([\d.]+) us +\|", theirs))
    assert {interval["event"] for interval in rows(core, "trace", "--instance", "graph", "--latency")} == set(calls)


def test_trace_cmd_reads_every_event_of_every_instance(core: Path, tmp_path: Path) -> None:
    text = report(export(core, tmp_path / "trace.dat", "trace.dat", "--instance", "all"))
    lines = re.sub(r"CPU:.*DROPPED\]\n", "", text).split("\n")
    theirs = [match.groups() for line in lines if (match := REPORT_LINE.fullmatch(line))]
    ours = trace(core, "--instance", "all")
    assert Counter((name or "default", int(tid), int(cpu), int(time.replace(".", "")), event)
                   for name, tid, cpu, time, event, _ in theirs) == \
        Counter((event["instance"], event["tid"], event["cpu"], event["timestamp"], event["event"])
                for event in ours if event["event"] != "lost")
    for gap in trace(core, "--instance", "common", "--event", "lost"):
        assert f"CPU:{gap['cpu']} [{gap['count']} EVENTS DROPPED]" in text
    assert " init-1 " in text and "ktlab_trace: plain 7 seven" in text and " function=tick_" in text


def test_a_selection_goes_into_a_trace_dat_even_through_a_pipe(core: Path, tmp_path: Path) -> None:
    script = '"$0" "$1" trace --event sched_switch -n 5 --export trace.dat -o - | cat >"$2"'
    must("sh", "-c", script, KTINSPECT, core, tmp_path / "out")
    assert [f"{match[5]}: {match[6]}" for match in REPORT_LINE.finditer(report(tmp_path / "out"))] == \
        [event["text"] for event in trace(core, "--event", "sched_switch", "-n", "5")] != []


def test_perfetto_gets_switches_and_a_slice_for_each_system_call(core: Path, tmp_path: Path) -> None:
    ftrace_events, cpu, event, sched_switch, timestamp, track_event, kind, track, name = 1, 1, 2, 4, 8, 11, 9, 11, 23
    fields = {"prev_pid": 2, "prev_prio": 3, "prev_state": 4, "next_pid": 6, "next_prio": 7}
    selection = ("--event", "sched_switch,sys_*_wait4")
    found, ours = packets(export(core, tmp_path / "out", "perfetto", *selection)), trace(core, *selection)
    assert [(bundle[cpu][0], [bundle[event][0][sched_switch][0][number][0] for number in fields.values()])
            for packet in found for bundle in packet[ftrace_events]] == \
        [(switch["cpu"], [switch["args"][field] for field in fields]) for switch in ours if not switch["phase"]] != []
    edges = [(packet[timestamp][0], edge[kind][0], edge[track][0], edge[name])
             for packet in found for edge in packet[track_event]]
    calls = [call for call in ours if call["phase"]]
    assert [(time, kind, name) for time, kind, _, name in edges] == \
        [(call["time_ns"], *{"begin": (1, ["sys_wait4"]), "end": (2, [])}[call["phase"]]) for call in calls] != []
    assert len({(edge[2], call["tid"]) for edge, call in zip(edges, calls)}) == len({edge[2] for edge in edges})


@pytest.fixture
def copy(tmp_path: Path) -> Iterator[Copy]:
    yield Copy(KDUMP, tmp_path / "core")
    shutil.rmtree(tmp_path)


def test_a_damaged_page_leaves_a_gap_of_its_size_and_all_else(copy: Copy) -> None:
    whole = trace(copy.original)
    cpu = Counter(event["cpu"] for event in whole).most_common()[0][0]
    page = f"((struct buffer_page *)global_trace.array_buffer.buffer->buffers[{cpu}]->commit_page->list.prev)"
    copy.write(copy.address(f"{page}->page") + 2000, bytes(64))
    found = trace(copy.path, status=3)
    (gap,) = [event for event in found if event["event"] == "lost"]
    assert gap["cpu"] == cpu and 0 < gap["count"] < value(copy.original, f"{page}->entries.a.counter & 0xfffff")
    texts = [[event["text"] for event in events if event["cpu"] == cpu] for events in (whole, found)]
    start = texts[1].index(None)
    assert texts[1] == texts[0][:start] + [None] + texts[0][start + gap["count"]:]
    assert len(found) - 1 + gap["count"] == len(whole)
    assert f"the ring of CPU {cpu}: the page at" in ktinspect(copy.path, "trace").stderr


def test_a_format_that_we_cannot_evaluate_gives_the_raw_fields_and_the_reason(copy: Copy) -> None:
    copy.write(copy.address("event_sched_switch.print_fmt"), b'"%s", decode(REC->prev_pid)\0')
    copy.write(copy.address("&event_sched_waking.print_fmt"), struct.pack("<Q", 8))
    switch = trace(copy.path, "--event", "sched_switch", status=3)[0]
    assert switch["text"] == "sched_switch: [raw] " + " ".join(f"{name}={value}" for name, value in switch["args"].items())
    assert switch["reason"] == "its format calls decode" and len(switch["args"]) == 7
    done = ktinspect(copy.path, "trace", "--event", "sched_waking")
    assert done.returncode == 3 and "sched_waking: [raw] comm=" in done.stdout and "0x8 is not mapped" in done.stderr
