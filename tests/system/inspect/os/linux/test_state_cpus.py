"""Run queues, workqueues, timers and interrupts, against the kernel's own reports just before the crash."""
import re
import struct
from collections import Counter
from contextlib import contextmanager

import pytest
from dumps import Copy
from harness import ktinspect, parse, row, rows
from lab import INCIDENTS, lab

SECOND = 10**9
JUNK = 0xdead000000000100


def seconds_since_logged(incident, text):
    """The least and the most that can have passed between that line of the log and the crash."""
    console = (incident.folder / "console.log").read_text(errors="replace")
    start, end = (float(re.search(rf"\[ *([\d.]+)\] {line}", console)[1]) for line in (text, "Kernel panic"))
    return end - start - 0.5, end - start + 0.5


# ---- Run queues

def test_each_cpu_has_its_running_task_and_then_the_others_that_are_runnable(incident):
    found = incident.rows("runqueues")
    threads = [thread for thread in incident.rows("threads") if thread["on_cpu"] or (thread["state"] == "R" and thread["tid"])]
    listed = {(task["cpu"], task["tid"], task["name"], task["state"] in ("running", "idle")) for task in found}
    assert len(listed) == len(found)
    assert listed >= {(thread["cpu"], thread["tid"], thread["name"], thread["on_cpu"]) for thread in threads}
    delayed = incident.rows("walk task | where on_rq && se.sched_delayed | print cpu=thread_info.cpu") \
        if "sched_delayed" in incident.text("type", "struct sched_entity") else []
    for first in (task for task in found if task["nr_running"] is not None):
        own = [task for task in found if task["cpu"] == first["cpu"]]
        assert own[0] is first and first["lag_ns"] < SECOND and first["late_ns"] < SECOND
        waits = [task["for_ns"] for task in own[1:] if task["state"] != "waking"]
        assert waits == sorted(waits, reverse=True)
        # The kernel's count includes each sleeper whose dequeue is delayed.
        count = sum(task["state"] in ("running", "waiting") for task in own)
        assert count + sum(task["cpu"] == first["cpu"] for task in delayed) == first["nr_running"]
    assert {task["pid"] for task in incident.rows("walk runnable")} == {task["tid"] for task in found} - {0}


def test_the_spinners_are_where_the_scheduler_listed_them(incident):
    truth = {}
    for cpu, text in re.findall(r"^cpu#(\d+)(.*?)(?=^cpu#|\Z)", incident.truth("sched"), re.S | re.M):
        truth.update({name: (int(tid), int(cpu)) for name, tid in re.findall(r"R +(spinner-\d) +(\d+)", text)})
    found = {task["name"]: task for task in incident.rows("runqueues") if task["name"].startswith("spinner-")}
    assert {name: task["tid"] for name, task in found.items()} == {name: tid for name, (tid, _) in truth.items()}
    groups = dict(re.findall(r"R +(spinner-\d) .* (/\S*)$", incident.truth("sched"), re.M))
    assert {name: task["cgroup"] for name, task in found.items()} == groups
    for name in "spinner-1", "spinner-2", "spinner-3":
        task = found.pop(name)
        assert (task["cpu"], task["class"], task["priority"]) == (truth[name][1], "fair", 120)
        assert task["state"] in ("running", "waiting") and task["for_ns"] < SECOND
    assert (found["spinner-4"]["class"], found["spinner-4"]["priority"]) == ("deadline", -1)
    assert {task["state"] for task in found.values()} == {"throttled"}


# ---- Workqueues

def test_the_stuck_workqueue_is_as_sysrq_listed_it(incident):
    listing = re.search(r"workqueue ktfaulty_stuck:.*?inactive: [^\n]*", incident.truth("workqueues"), re.S)[0]
    pool = int(re.search(r"pwq (\d+):", listing)[1])
    tid, function = re.search(r"in-flight: (\d+):(\w+)", listing).groups()
    inactive = [name for times, name in re.findall(r"(?:(\d+)\*)?(\w+) \[ktfaulty\]", listing.partition("inactive:")[2])
                for _ in range(int(times or 1))]
    items = incident.rows("workqueues")
    found = [item for item in items if item["workqueue"] == "ktfaulty_stuck"]
    assert [(item["state"], item["function"], item["pool"], item["tid"]) for item in found] == [
        ("running", function, pool, int(tid)), *(("inactive", name, pool, None) for name in inactive),
        ("delayed", "ktfaulty_later_work", None, None)]
    assert found[0] is items[0] and {(item["module"], item["cpu"]) for item in found} == {("ktfaulty", None)}
    least, most = seconds_since_logged(incident, "ktfaulty: the timers are set")
    # The worker starts a little after the line, and one bound of its age leaves out interrupts.
    assert least * 0.9 - 1 < found[0]["age_ns"] / SECOND < most
    assert least < 7200 - found[-1]["due_ns"] / SECOND < most


def test_all_adds_each_idle_workqueue_once(incident):
    busy, everything = incident.rows("workqueues"), incident.rows("workqueues", "--all")
    idle = everything[len(busy):]
    assert everything[:len(busy)] == busy and {item["state"] for item in idle} == {"idle"}
    assert sorted([*{item["workqueue_address"] for item in busy}, *(item["workqueue_address"] for item in idle)]) == sorted(
        queue["address"] for queue in incident.rows("walk workqueue"))


def test_the_pools_have_each_worker_thread(incident):
    workers = incident.rows("walk worker_pool | walk worker | where task && !rescue_wq | print pid=task->pid")
    assert {worker["pid"] for worker in workers} == {
        thread["tid"] for thread in incident.rows("threads") if re.match(r"kworker/u?\d+:", thread["name"])}


# ---- Timers

def test_the_drivers_timer_is_due_an_hour_after_it_was_set(incident):
    timers = incident.rows("timers")
    (timer,) = [timer for timer in timers if timer["function"] == "ktfaulty_watchdog"]
    least, most = seconds_since_logged(incident, "ktfaulty: the timers are set")
    assert (timer["state"], timer["clock"], timer["module"]) == ("pending", "jiffies", "ktfaulty")
    assert least < 3600 - timer["due_ns"] / SECOND < most
    assert Counter(timer["for"] for timer in timers if timer["function"] == "delayed_work_timer_fn"
                   and timer["state"] != "running") == Counter(
        item["function"] for item in incident.rows("workqueues") if item["state"] == "delayed")
    walked = incident.rows("walk timer") + incident.rows("walk hrtimer")
    assert sorted((timer["cpu"], timer["address"]) for timer in walked) == sorted(
        (timer["cpu"], timer["address"]) for timer in timers if timer["state"] != "running")


def test_the_distant_hrtimers_are_those_of_proc_timer_list(incident):
    text, truth, distant = incident.truth("timer-list"), [], 600 * SECOND
    for cpu, own in re.findall(r"^cpu: (\d+)(.*?)\.expires_next", text, re.S | re.M):
        for index, base in re.findall(r"^ clock (\d+):(.*?)(?=^ clock|\Z)", own, re.S | re.M):
            clock = ["monotonic", "realtime", "boottime", "tai"][int(index) % 4]
            truth += [(int(cpu), clock, function, int(expires), int(due)) for function, expires, due
                      in re.findall(r">, (\w+).*\n.*-(\d+) nsecs \[in \S+ to (\S+)", base) if int(due) > distant]
    found = sorted((timer["cpu"], timer["clock"], timer["function"], timer["expires"], timer["due_ns"], timer["tid"])
                   for timer in incident.rows("timers") if timer["clock"] != "jiffies" and timer["due_ns"] > distant)
    assert truth and [timer[:4] for timer in found] == [timer[:4] for timer in sorted(truth)]
    listed_at = int(re.search(r"now at (\d+)", text)[1])
    passed = incident.rows("summary")[0]["uptime_ns"] - listed_at
    assert all(abs(then[4] - now[4] - passed) < SECOND / 2 for then, now in zip(sorted(truth), found))
    sleepers = [timer[5] for timer in found if timer[2] == "hrtimer_wakeup"]
    assert sleepers and len(set(sleepers)) == len(sleepers)
    assert all(any("hrtimeout" in frame["function"] or "nanosleep" in frame["function"] for frame in thread["frames"])
               for thread in incident.rows("bt", *map(str, sleepers)))


# ---- Interrupts

def counted(text):
    """The label, the counts and the rest of each line."""
    head, *lines = text.splitlines()
    pattern = r" *([\w/]+):((?: +\d+\b){1,%d})(.*)" % len(head.split())
    return [(label, list(map(int, counts.split())), rest.strip())
            for label, counts, rest in (re.match(pattern, line).groups() for line in lines)]


def test_the_interrupts_are_those_of_proc(incident):
    found = incident.rows("irqs")
    truth = counted(incident.truth("interrupts")) + counted(incident.truth("softirqs"))
    assert sorted(line["irq"] for line in found) == sorted(label for label, _, _ in truth)
    assert [line["count"] for line in found] == sorted((line["count"] for line in found), reverse=True)
    left = incident.rows("summary")[0]["uptime_ns"] / SECOND - float(incident.truth("date").split()[1])
    for line in found:
        # On ppc64 two lines have one label.
        counts, rest = max((each[1:] for each in truth if each[0] == line["irq"]), key=lambda each: each[1] == line["name"])
        now = line["per_cpu"] or [line["count"]]
        assert sum(now) == line["count"] and len(now) == len(counts)
        # A line that was quiet stays so, but for the interrupt that stops the other CPUs.
        slack = 1000 * left if sum(counts) > 200 else 30 if sum(counts) else 2
        assert all(0 <= after - before <= slack for before, after in zip(counts, now)), line
        if line["kind"] == "device":
            chip, hwirq, flow, names = re.fullmatch(r"(\S+) +(\d+)(?:-(\w+)| Level| Edge) +(.*)", rest).groups()
            assert (line["hwirq"], line["flow"], line["name"]) == (int(hwirq), flow, names)
            assert line["chip"] == chip or "computes" in line["unknown"]["chip"]
            assert len(line["functions"]) == len(names.split(", ")) and not line["functions"][0].startswith("0x")
        elif line["kind"] == "cpu":
            assert (line["name"] or "") == rest
        if line["count"] and line["per_cpu"]:
            assert line["busiest"].startswith(f"{now.index(max(now))}:{100 * max(now) / sum(now):.0f}%")


# ---- Edited cores

@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    made = Copy(INCIDENTS[0], tmp_path_factory.mktemp("cpus") / "core")
    yield made
    made.path.unlink()


def answer(core, *words, status=0):
    return rows("--no-debuginfo", core, *words, status=status)


def place(copy, stages, member):
    found = row("--no-debuginfo", copy.original, f"{stages} | print at=(void *)&{member} old=(u64){member}")
    return int(found["at"], 16), found["old"]


@contextmanager
def edited(copy, *edits):
    """Each edit is a pipeline that yields one object, one of its 64-bit members, and a function of that's value."""
    saved = []
    for stages, member, change in edits:
        address, old = place(copy, stages, member)
        for offset in copy.offsets(address):
            saved.append((offset, copy.read_at(offset, 8)))
            copy.write_at(offset, struct.pack("<Q", change(old) % 2**64))
    try:
        yield copy.path
    finally:
        for offset, old in saved:
            copy.write_at(offset, old)


def hints(core):
    return {hint["kind"]: hint["text"] for hint in answer(core, "summary")[0]["hints"]}


def earlier(seconds):
    return lambda old: old - seconds * SECOND


def other_cpu(copy):
    return 1 - answer(copy.original, "panic")[0]["cpu"]


STUCK = 'walk workqueue | where name == "ktfaulty_stuck"'
WORKER = 'walk worker_pool | walk worker | where current_func == ::ktfaulty_reset_work'


def test_a_sound_machine_has_no_hint(copy):
    assert not {"stalled_cpu", "stuck_work"} & set(hints(copy.original))


def test_a_locked_up_cpu_comes_first_and_has_a_hint(copy):
    cpu = other_cpu(copy)
    first = next(timer for timer in answer(copy.original, "walk hrtimer") if timer["cpu"] == cpu)["address"]
    with edited(copy, (f"walk cpu | where cpu == {cpu}", "clock", earlier(15)),
                (f"walk hrtimer | where this == {first}", "node.expires", earlier(15))) as core:
        found = answer(core, "runqueues")[0]
        assert (found["cpu"], round(found["lag_ns"] / SECOND), round(found["late_ns"] / SECOND)) == (cpu, 15, 15)
        assert re.match(f"CPU {cpu} has been late for its timers by 1[45] s", hints(core)["stalled_cpu"])
        overdue = next(timer for timer in answer(core, "timers") if timer["state"] != "running")
        assert (overdue["state"], overdue["address"]) == ("overdue", first)


def test_a_cpu_that_has_stopped_its_tick_does_not_lag(copy):
    cpu = other_cpu(copy)
    tick = int(row("--no-debuginfo", copy.original, "print", "--cpu", str(cpu), "&tick_cpu_sched")["value"], 16)
    (bit,) = [member for member in row("--no-debuginfo", copy.original, "type", "struct tick_sched")["members"]
              if member["name"] == "tick_stopped"]
    queue = f"walk cpu | where cpu == {cpu}"
    with edited(copy, (queue, "clock", earlier(15)),
                (queue, f"*(u64 *){tick + bit['offset']:#x}", lambda old: old | 1 << bit["bit_offset"] % 8)) as core:
        found = next(task for task in answer(core, "runqueues") if task["cpu"] == cpu)
        assert (found["tickless"], found["lag_ns"]) == (True, None) and found["late_ns"] < SECOND
        assert "stalled_cpu" not in hints(core)


def test_time_that_passes_after_the_panic_is_no_lag(copy):
    cpu = 1 - other_cpu(copy)
    tick = row("--no-debuginfo", copy.original, "print", "--cpu", str(cpu), "&tick_cpu_sched")["value"]
    queue = f"walk cpu | where cpu == {cpu}"
    with edited(copy, (queue, "clock", earlier(-60)),
                (queue, f"((struct tick_sched *){tick})->sched_timer._softexpires", earlier(-60))) as core:
        assert all(max(task["lag_ns"] or 0, task["late_ns"] or 0) < SECOND for task in answer(core, "runqueues"))
        assert "stalled_cpu" not in hints(core)


def times(core):
    """What is measured from the crash."""
    return [answer(core, "summary")[0]["uptime_ns"], *(request["age_ns"] for request in answer(core, "requests")),
            *(thread["asleep_ns"] for thread in answer(core, "threads", "--state", "D")),
            *(timer["due_ns"] for timer in answer(core, "timers") if timer["clock"] == "monotonic" and timer["tid"])]


@pytest.mark.parametrize("is_periodic", [False, True])
def test_ages_end_at_the_panic_whether_or_not_the_tick_is_periodic(copy, is_periodic):
    """The CPU that panicked ticks on for an hour."""
    crashed = 1 - other_cpu(copy)
    queue = f"walk cpu | where cpu == {crashed}"
    edits = [(queue, "clock", earlier(-3600))]
    if is_periodic:
        edits += [(queue, f"per_cpu(tick_cpu_sched, {cpu}).sched_timer._softexpires", lambda _: 0) for cpu in (0, 1)]
        edits += [(queue, "::last_jiffies_update", lambda _: 0),
                  (queue, "*(u64 *)&::tick_do_timer_cpu", lambda old: old >> 32 << 32 | 1 - crashed)]
    else:
        edits += [(queue, f"per_cpu(tick_cpu_sched, {crashed}).sched_timer._softexpires", earlier(-3600)),
                  (queue, "::last_jiffies_update", earlier(-3600)), (queue, "jiffies_64", lambda old: old + 3600 * 250)]
    with edited(copy, *edits) as core:
        assert times(core) == pytest.approx(times(copy.original), abs=SECOND / 2)
        assert answer(core, "system")[0]["crashed_at"] == pytest.approx(answer(copy.original, "system")[0]["crashed_at"], abs=1)


def test_an_old_item_that_holds_others_up_has_a_hint(copy):
    with edited(copy, *((f"walk cpu | where cpu == {cpu}", "clock_task", earlier(-200)) for cpu in (0, 1))) as core:
        assert re.fullmatch(r'ktfaulty_reset_work has held up workqueue "ktfaulty_stuck" for at least \d{3} s',
                            hints(core)["stuck_work"])


def test_a_function_that_is_gone_is_shown_by_its_address(copy):
    with edited(copy, ("walk timer | where function == ::ktfaulty_watchdog", "function", lambda old: JUNK)) as core:
        assert [timer["module"] for timer in answer(core, "timers") if timer["function"] == hex(JUNK)] == [None]


@pytest.mark.parametrize("command, stages, member, key, lost", [
    ("workqueues", WORKER, "current_pwq", "function", {"ktfaulty_reset_work"}),
    ("workqueues", STUCK, "pwqs.next", "function", set()),
    ("workqueues", STUCK, "list.next", "function", set()),
    ("workqueues", WORKER, "*((u64 *)current_pwq->inactive_works.next - 1)", "function", {"ktfaulty_queued_work"}),
    ("timers", "walk timer | where function == ::ktfaulty_watchdog", "*entry.pprev", "function", {"ktfaulty_watchdog"}),
    ("irqs", "walk irq | where irq_data.irq == 4", "kstat_irqs", "irq", {"4"}),
    ("runqueues", 'walk runnable | where comm == "spinner-1"', "sched_class", "name", {"spinner-1"}),
])
def test_damage_costs_only_its_own_rows(copy, command, stages, member, key, lost):
    whole = answer(copy.original, command)
    with edited(copy, (stages, member, lambda old: JUNK)) as core:
        found = answer(core, command, status=3)
    changed = [line for line in whole if line not in found]
    assert {line[key] for line in changed} >= lost and len(changed) <= len(lost) + (command == "timers")
    assert all(line in whole or "unknown" in line for line in found)


def test_a_cycle_of_handlers_ends(copy):
    action = "walk irq | where irq_data.irq == 4 | walk irqaction"
    itself = int(answer(copy.original, action)[0]["address"], 16)
    with edited(copy, (action, "next", lambda old: itself)) as core:
        done = ktinspect("--json", "--no-debuginfo", core, "irqs")
    assert done.returncode == 3 and len(parse(done.stdout)) == len(answer(copy.original, "irqs"))


def test_an_offline_cpu_is_shown_as_such_and_a_handler_that_crashed_as_running():
    found = answer(lab("amd64-6.1-qemu-oom+history") / "core.elf", "runqueues")[-1]
    assert (found["cpu"], found["state"], found["lag_ns"], found["tid"]) == (1, "offline", None, None)
    timer = answer(lab("amd64-6.1-qemu-irq") / "core.elf", "timers")[0]
    assert (timer["state"], timer["function"], timer["module"]) == ("running", "ktlab_expired", "ktlab")
