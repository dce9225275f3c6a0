"""`waits`, against the waits that the lab's guests plant. See tests/lab/incidents and tests/lab/waits."""
import re
from collections import Counter

import pytest
from dumps import Copy
from harness import rows
from lab import CORES, INCIDENTS, WAITS, lab


def test_a_wait_for_a_disk_names_a_request_of_its_own(incident):
    requests = {request["address"]: request for request in incident.rows("requests")}
    waits = [wait for wait in incident.rows("waits") if wait["name"] == "tenant-disk"]
    arguments = {thread["tid"]: thread["args"] for thread in incident.rows("threads", whole=True)}
    assert sorted(wait["tid"] for wait in waits) == incident.pids("tenant-disk")
    for wait in waits:
        path, operation, sector = arguments[wait["tid"]][2:]
        assert (wait["kind"], wait["owner"], wait["root"]) == ("io", None, "object")
        assert wait["label"] == re.sub(r"^/dev/|p1$", "", path)
        if path != "/dev/dm-0" and "no room" not in wait["detail"]:
            request = requests.pop(wait["object"])
            assert (request["disk"], request["operation"]) == (wait["label"], operation)
            assert operation == "flush" or path.endswith("p1") or f"at sector {sector} " in wait["detail"]
    # No task waits for the hardware queues' own flushes, or for what the device mapper passed on.
    assert [(left["disk"], left["operation"]) for left in requests.values() if left["bytes"]] == [("ktfaulty3", "read")]


def test_frozen_writers_and_file_locks_are_explained_and_the_idle_are_left_out(incident):
    waits = [wait for wait in incident.rows("waits") if wait["name"] != "tenant-disk"]
    asleep = {thread["tid"]: thread["asleep_ns"] for thread in incident.rows("threads")}
    taker = incident.pids("tenant-locks")[0]
    assert sorted((wait["name"], wait["kind"], wait["label"], wait["owner"]) for wait in waits) == [
        ("frozen-writer", "freeze", "/frozen", None),
        # The taker's children have inherited all but its POSIX lock.
        ("tenant-locks", "flock", "/scratch/flocked", None),
        ("tenant-locks", "flock", "/scratch/flocked", None),
        ("tenant-locks", "flock", "/scratch/leased", None),
        ("tenant-locks", "flock", "/scratch/ranged", taker),
    ]
    for wait in waits:
        assert wait["waited_ns"] == asleep[wait["tid"]] > 10**9
        assert (wait["root"], wait["root_tid"]) == (("asleep", taker) if wait["owner"] else ("object", wait["tid"]))


@pytest.mark.parametrize("name", [name for name in CORES if "+history" in name and "+bare" in name and "-6.12-" in name])
def test_a_completion_and_a_spinlock_are_named_and_have_no_holder(name):
    waits = {wait["name"]: (wait["symbol"], wait["owner"]) for wait in rows(lab(name) / "core.elf", "waits")}
    assert waits["stuck"] == ("ktlab_never", None)
    assert "-spin" not in name or waits["crasher"] == ("ktlab_spinlock", None)


@pytest.mark.parametrize("name", [name for name in CORES if "-hang" in name and "rt-" not in name])
def test_an_rwsems_reader_is_only_likely(name):
    (wait,) = rows(lab(name) / "core.elf", 'waits | where name == "ktlab-4"')
    assert wait["owner"] is None and [owner["name"] for owner in wait["likely_owners"]] == ["ktlab-1"]


def test_damage_behind_a_wait_costs_only_its_explanation(tmp_path):
    copy = Copy(INCIDENTS[0], tmp_path / "core")
    whole = {wait["tid"]: wait for wait in rows("--no-debuginfo", copy.original, "waits")}
    looped, lost = (wait for wait in whole.values() if wait["label"] == "ktfaulty0")
    unlinked = next(wait for wait in whole.values() if wait["label"] == "dm-0")
    copy.point(f"((struct request *){looped['object']})->bio->bi_next", f"((struct request *){looped['object']})->bio")
    copy.point(f"((struct request *){lost['object']})->bio", "(void *)0xdead000000000100")
    copy.point(f"((struct completion *){unlinked['object']})->wait.task_list.next", "(void *)0xdead000000000100")
    found = {wait["tid"]: wait for wait in rows("--no-debuginfo", copy.path, "waits")}
    copy.path.unlink()
    assert found[lost["tid"]]["object"] != lost["object"]
    assert found == {
        **whole,
        lost["tid"]: {**lost, "object": found[lost["tid"]]["object"], "detail": None},
        unlinked["tid"]: {**unlinked, "object": None, "label": None},
    }


@pytest.mark.parametrize("name", WAITS)
def test_each_planted_wait_has_its_kind_its_object_and_its_holder(name):
    core = lab(name) / "core.elf"
    waits = rows(core, "waits")
    names = {thread["tid"]: "worker" if thread["name"].startswith("kworker") else thread["name"]
             for thread in rows(core, "threads")}
    found = Counter((names[wait["tid"]], wait["kind"], wait["label"] or wait["symbol"], names.get(wait["owner"]),
                     wait["root"], None if wait["root"] == "cycle" else names[wait["root_tid"]]) for wait in waits)
    reader = "rcu_reader" if "CONFIG_PREEMPT_RCU=y" in (lab(name) / "config").read_text() else None
    assert found == {
        ("holder", "completion", "ktwaits_completion", None, "object", "holder"): 1,
        ("mutex_user", "mutex", "ktwaits_mutex", "holder", "object", "holder"): 101,
        ("worker", "mutex", "ktwaits_mutex", "holder", "object", "holder"): 1,
        ("flush_item", "flush", "ktwaits_ordered", "worker", "object", "holder"): 101,
        ("flush_next", "flush", "ktwaits_ordered", "worker", "object", "holder"): 1,
        ("flush_all", "flush", "ktwaits_ordered", "worker", "object", "holder"): 2,
        ("canceller", "flush", "ktwaits_cyclic", "worker", "cycle", None): 1,
        ("worker", "mutex", "ktwaits_flush_mutex", "canceller", "cycle", None): 1,
        ("writer", "rwsem", "ktwaits_rwsem", None, "object", "writer"): 101,
        ("pc_writer", "rwsem", None, None, "object", "pc_writer"): 1,
        ("pc_late", "rwsem", "ktwaits_percpu", "pc_writer", "object", "pc_writer"): 1,
        ("downer", "semaphore", "ktwaits_semaphore", None, "object", "downer"): 1,
        ("queued", "waitqueue", "ktwaits_queue", None, "object", "queued"): 102,
        ("bit", "waitqueue", "ktwaits_bits", None, "object", "bit"): 1,
        ("pager", "page", None, None, "object", "pager"): 101,
        ("napper", "timer", None, None, "object", "napper"): 1,
        ("rcu_writer", "rcu", "grace period", reader, *(("asleep", reader) if reader else ("object", "rcu_writer"))): 1,
        ("spinner", "spinlock", "ktwaits_spinlock", None, "object", "spinner"): 2,
        ("frozen-writer", "freeze", "/frozen", None, "object", "frozen-writer"): 1,
        ("worker", "freeze", "/frozen", None, "object", "worker"): 1,
        ("direct-writer", "io", "loop1", None, "object", "direct-writer"): 1,
        ("page-reader", "io", "ktfaulty0", None, "object", "page-reader"): 1,
        ("page-writer", "io", "ktfaulty1", None, "object", "page-writer"): 1,
        ("flock-left", "flock", "/scratch/right", "flock-right", "cycle", None): 1,
        ("flock-right", "flock", "/scratch/left", "flock-left", "cycle", None): 1,
        ("posix-waiter", "flock", "/scratch/posix", "posix-holder", "asleep", "posix-holder"): 1,
        ("pi-waiter", "futex", None, "futex-holder", "asleep", "futex-holder"): 1,
        ("robust-waiter", "futex", None, "futex-holder", "asleep", "futex-holder"): 1,
        ("plain-waiter", "futex", None, None, "object", "plain-waiter"): 1,
    }
    likely = {(wait["name"], owner["name"]) for wait in waits for owner in wait["likely_owners"]}
    assert likely == {("spinner", "hog"), ("writer", "reader"), ("plain-waiter", "futex-holder")}
    assert all(wait["spins"] == (wait["name"] == "spinner") and wait["waited_ns"] for wait in waits)
    details = {wait["name"]: wait["detail"] for wait in waits}
    assert details["writer"].startswith("held by 2 readers") and details["bit"] == "bit 3"
    assert details["flush_item"] == details["flush_all"] == "ktwaits_stuck_work is running"
    assert details["flush_next"] == "ktwaits_next_work has not started"
    assert details["page-reader"] == "a read of 4.0 KiB at sector 8000 is in flight"
    assert details["page-writer"] == "a write of 4.0 KiB at sector 16000 is in flight"
    assert reader or "1" in re.findall(r"\d+", details["rcu_writer"])
