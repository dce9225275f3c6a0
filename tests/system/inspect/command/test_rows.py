"""where, sort, head, count and bt after any command."""
import pytest
from harness import ktinspect, parse, row, rows
from lab import lab

OOPS = "amd64-6.1-kdump-oops"


def each_answer(target, lines, *options):
    found = {line: [] for line in lines}
    done = ktinspect("--json", *options, target, "-c", ";".join(lines))
    assert done.returncode == 0, done.stderr
    for answer in parse(done.stdout):
        del answer["command"]
        found[lines[[" ".join(line.split()) for line in lines].index(answer.pop("command_line"))]].append(answer)
    return found


def test_every_commands_rows_can_be_cut_counted_and_ordered(tour):
    commands = ["summary", "panic", "log", "threads", "bt --all", "stacks", "waits", "account", "trace", "trace --latency",
                "profile", "corpses", "sysctl", "sym demo_*", "x demo_bank", "type struct thread", "whatis demo_bank", "walk",
                "search -n 3 0", "help", "frame"]
    found = each_answer(tour, [command + stages for command in commands for stages in ("", " | head 2", " | count", " | sort 0")])
    for command in commands:
        whole = found[command]
        assert (found[command + " | head 2"], found[command + " | sort 0"]) == (whole[:2], whole), command
        assert found[command + " | count"] == [{"count": len(whole)}], command
    assert sum(len(found[command]) > 2 for command in commands) > 10


def test_where_and_sort_do_what_python_does_to_the_json(core):
    threads = rows(core, "bt", "--all")

    def calls(thread):
        return [frame["function"] for frame in thread["frames"]]

    placed = [thread for thread in threads if thread["cpu"] is not None]
    expected = {
        'where state == "sleeping" && name ~ "t*"': [t for t in threads if t["state"] == "sleeping" and t["name"][0] == "t"],
        'where name < "j" || tid % 4 == 3': [t for t in threads if t["name"] < "j" or t["tid"] % 4 == 3],
        "where tid - 5 < -1": threads[:3],
        "where on_cpu == true": [t for t in threads if t["on_cpu"]],
        "where address == (void *)all_threads": threads[:1],
        'where frames.function == "demo_null_deref"': [t for t in threads if "demo_null_deref" in calls(t)],
        'where frames.function != "thread_main"': [t for t in threads if "thread_main" not in calls(t)],
        'where frames[1].function == "complete_request"': [t for t in threads if calls(t)[1:2] == ["complete_request"]],
        "sort -r sizeof frames": sorted(threads, key=lambda t: -len(t["frames"])),
        "sort name | sort state | head 9": sorted(threads, key=lambda t: (t["state"], t["name"]))[:9],
        # Null is unknown: it is neither equal nor unequal, and comes last either way.
        "where cpu != 1": [t for t in placed if t["cpu"] != 1],
        "where !(cpu == 1)": [t for t in placed if t["cpu"] != 1],
        "where cpu == null": [t for t in threads if t not in placed],
        "where cpu == 1 || tid == 6": [t for t in threads if t["cpu"] == 1 or t["tid"] == 6],
        "where !(cpu == 1 && tid == 6)": [t for t in threads if t["tid"] != 6],
        "sort -r cpu": sorted(placed, key=lambda t: -t["cpu"]) + [t for t in threads if t not in placed],
    }
    found = each_answer(core, [f"bt --all | {stages}" for stages in expected])
    for stages, chosen in expected.items():
        assert chosen and found[f"bt --all | {stages}"] == chosen, stages


def test_text_keeps_the_commands_form_however_the_line_is_given(core):
    title, *lines = ktinspect(core, "threads").stdout.splitlines()
    for words in (["threads|where tid>11"], ["threads", "|", "where", "tid", ">", "11"], ["threads", "| where tid > 11"]):
        assert ktinspect(core, *words).stdout.splitlines() == [title, *lines[11:]]
    assert ktinspect(core, "threads | where tid > 11 | count").stdout == "2\n"
    assert ktinspect(core, "threads | where tid > 11 | wc -l").stdout == "3\n"
    assert ktinspect(core, "threads | where tid == 13 | bt").stdout == ktinspect(core, "bt", "13").stdout


def test_rows_need_no_memory_and_no_target(console):
    assert row("--no-debuginfo", console, 'threads | where name == "scenario" | count') == {"count": 1}
    assert row("help", "|", "where", 'name == "bt"')["name"] == "bt"


@pytest.mark.parametrize("line, complaint", [
    ("threads | where stat == 1 | count", "no key stat; the keys are tid pid"),
    ("threads | where 1 || stat | count", "no key stat"),
    ("threads | head 0 | sort stat | count", "no key stat"),
    ("bt | where frames.fnction | count", "no key fnction"),
    ("threads | where state == 1 | count", "a text and a number"),
    ("threads | where tid == | count", "expected"),
    ("threads | head few", "takes a number"),
    ("stackshot -o - | count", "no rows for a stage"),
    ("log | bt", "bt needs rows with"),
])
def test_a_mistake_gets_no_answer(core, line, complaint):
    done = ktinspect(core, line)
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr


def test_a_key_that_only_some_events_have_is_null_in_the_rest():
    lines = ["trace", "trace | where args.next_pid == 1", "trace | where args.next_pid == null | head 1"]
    core = lab("amd64-6.1-qemu-oom+history") / "core.elf"
    events, to_init, other = each_answer(core, lines, "--no-debuginfo").values()
    assert to_init and to_init == [event for event in events if (event.get("args") or {}).get("next_pid") == 1]
    assert other == [next(event for event in events if "next_pid" not in (event.get("args") or {}))]


def test_a_walk_feeds_bt_and_takes_a_tid():
    lines = ['walk task | where comm ~ "kworker/0*" | bt', 'bt --all | where name ~ "kworker/0*"', "walk task | where !pid | bt",
             "bt 0", "walk task | bt | head 1", "walk file 1", "walk process | where pid == 1 | walk file",
             "walk file 1 | where fd == 2 | print fd", "walk thread 1 | print pid", "walk array init_task.comm | head 2"]
    found = list(each_answer(lab(OOPS) / "core.elf", lines, "--no-debuginfo").values())
    assert found[0] and found[0] == found[1] and len(found[2]) > 1 and found[2] == found[3] and len(found[4]) == 1
    assert found[5] == found[6] and [file["fd"] for file in found[5]][:3] == [0, 1, 2]
    assert found[7:9] == [[{"fd": 2}], [{"pid": 1}]]
    assert [(each["index"], each["value"]) for each in found[9]] == list(enumerate(b"sw"))

    shared = ktinspect("--no-debuginfo", lab(OOPS) / "core.elf", "walk task | head 1 | print pid | bt")
    assert (shared.returncode, shared.stdout) == (3, "") and "more than one thread whose pid is 0" in shared.stderr
