"""`why`, on crashes whose causes were planted."""
import re
import struct

import pytest
from dumps import Copy
from harness import KTINSPECT, must, row, rows
from lab import CORES, PLANTED, WAITS, has_btf, lab

# What each scenario does: the first finding's kind, and words that it must have.
CAUSES = {
    "sysrq": ("requested", '"crasher"'),
    "live": ("requested", "had not crashed"),
    "nmi": ("requested", "ktlab_spin"),
    "oops": ("null_pointer", "ktlab_complete"),
    "hooked": ("null_pointer", "ktlab_complete"),
    "null-call": ("null_pointer", "jump to 0x0"),
    "irq": ("assertion", "ktlab_expired"),
    "overflow": ("stack_overflow", "ktlab_recurse is on the stack"),
    "hang": ("deadlock", "ktlab_left", "ktlab_right", '"ktlab-0"', '"ktlab-1"'),
    "spin": ("lockup", "ktlab_lock_twice", "spinlock", "likely held by the same thread"),
    "oom": ("out_of_memory", 'process "tail" had'),
    "freed": ("use_after_free", "ktlab_flush", "a free kmalloc-192 object"),
    "wild": ("wild_pointer", "ktlab_flush", '"of-guest"'),
    "list": ("list_corruption", "ktlab_close", "list_del corruption"),
    "mce": ("machine_check", "Bank 1"),
    "abba": ("lockup", "ktlab_transfer", '"teller-0": ', '"teller-1": ', "likely a deadlock"),
    "hog": ("lockup", "ktlab_audit", '"teller-1": ', "ktlab_poll_device"),
    "rcu-stall": ("lockup", '"teller-1"', "ktlab_poll_device"),
    "reader": ("deadlock", "ktlab_reconcile", '"teller-1": it was the last to take it'),
    "leaked": (("blocked", "deadlock"), "ktlab_withdraw", "exited"),
    "double-free": ("double_free", "ktlab_discard"),
    "refcount": ("use_after_free", "ktlab_put", "refcount_t: underflow"),
}
IN_THE_MODULE = set(CAUSES) - {"sysrq", "live", "oom", "mce"}
SCORED = [name for name in CORES + PLANTED if has_btf(name)]


def scenario_of(name):
    return name.split("+")[0].split("-", 3)[3]


def words_of(finding):
    return "\n".join([finding["text"], *finding["evidence"]])


def why(path):
    return rows("--no-debuginfo", path, "why")


@pytest.mark.parametrize("name", SCORED)
def test_the_first_finding_is_what_was_planted_and_nothing_else_is_proved(name):
    scenario, core = scenario_of(name), lab(name) / "core.elf"
    kind, *words = CAUSES[scenario]
    first, *others = why(core)
    # The exited holder's task_struct may or may not have been given to the waiter.
    assert first["kind"] in (kind if scenario == "leaked" else [kind]), first
    assert all(word in words_of(first) for word in words), first
    assert (first["kind"], first["certainty"]) != ("deadlock", "proved") or scenario == "hang"
    assert scenario != "overflow" or first["certainty"] == "proved"
    planted = {"module": scenario in IN_THE_MODULE, "earlier_report": "+history" in name, "out_of_memory": scenario == "hang"}
    found = {other["kind"]: other["certainty"] for other in others}
    assert found == {kind: "likely" for kind, is_planted in planted.items() if is_planted}
    for command in first["next"]:
        must(KTINSPECT, "--no-debuginfo", core, "-c", command)
    if scenario == "hang":
        (kill,) = (other for other in others if other["kind"] == "out_of_memory")
        assert re.search(r'the victim, process \d+ "tail", had [\d.]+ MiB', words_of(kill))
    if "+poison" in name:
        assert first["certainty"] == "proved"
        assert re.search(r"freed by ktlab_close.*\nallocated by ktlab_open", words_of(first))


@pytest.mark.parametrize("name", SCORED)
def test_the_summary_leads_with_it_and_its_log_has_no_registers(name):
    core = lab(name) / "core.elf"
    findings, text = why(core), must(KTINSPECT, "--no-debuginfo", core, "summary")
    assert row("--no-debuginfo", core, "summary")["findings"] == findings
    assert text.startswith(f"Why      {findings[0]['title']} (") and len(text.splitlines()) <= 24
    assert not re.search(r"\] +(</?TASK>|R[A-Z0-9]+: |CR2|Code: |x\d+ ?: |---\[|\w+\+0x)|Stack +(__schedule|__switch_to)", text)


@pytest.mark.parametrize("name", SCORED)
def test_the_console_alone_tells_no_other_story(name):
    scenario = scenario_of(name)
    # kdump can start before the console has had the report.
    if scenario == "live" or re.search("kdump-(nmi|overflow)", name):
        return
    # Only memory shows that a NULL came from a free object, or who waits for whom.
    kind = {"hang": "blocked", "reader": "blocked", "leaked": "blocked",
            "freed": "use_after_free" if "+poison" in name else "null_pointer"}.get(scenario)
    assert why(lab(name) / "console.log")[0]["kind"] == (kind or CAUSES[scenario][0])


def test_a_crash_on_request_is_followed_by_what_was_wrong(incident):
    first, *others = incident.rows("why")
    found = {finding["kind"]: finding for finding in others}
    assert (first["kind"], first["certainty"]) == ("requested", "proved")
    assert "/frozen" in found["frozen"]["text"] and "ktfaulty" in found["stuck_io"]["text"]
    assert all(finding["certainty"] == "likely" for finding in others)


@pytest.mark.parametrize("name", [name for name in SCORED if name == "amd64-6.12-kdump-hang+bare"])
def test_a_hang_that_is_no_cycle_is_followed_to_its_root(name, tmp_path):
    copy = Copy(name, tmp_path / "core")
    (holder,) = (thread for thread in rows(copy.path, "threads") if thread["name"] == "task-3")
    owner = int(row(copy.path, "sym", "ktlab_left")["address"], 16)  # A mutex begins with its owner.
    copy.write(owner, struct.pack("<Q", int(holder["address"], 16) | 1))
    first, *others = why(copy.path)
    assert first["kind"] == "blocked" and '"ktlab-0"' in first["text"] and f"bt {holder['tid']}" in first["next"]
    assert re.search(r'ktlab_right.*"ktlab-1"\n.*ktlab_left.*"task-3"\nthe root is .*"task-3", in state S: ', words_of(first))
    assert "deadlock" not in [other["kind"] for other in others]


@pytest.mark.parametrize("name", [name for name in SCORED if name == "amd64-6.12-kdump-hang+bare"])
def test_a_mutex_that_is_being_handed_to_its_waiter_is_no_deadlock(name, tmp_path):
    copy = Copy(name, tmp_path / "core")
    (waiter,) = (thread for thread in rows(copy.path, "threads") if thread["name"] == "ktlab-1")
    pickup = 4
    copy.write(int(row(copy.path, "sym", "ktlab_left")["address"], 16), struct.pack("<Q", int(waiter["address"], 16) | pickup))
    assert "deadlock" not in [finding["kind"] for finding in why(copy.path)]


@pytest.mark.parametrize("name", [name for name in SCORED if name == "amd64-6.12-kdump-hang+bare"])
def test_an_owner_that_may_be_a_dead_task_at_the_same_address_proves_no_deadlock(name, tmp_path):
    copy = Copy(name, tmp_path / "core")
    (waiter,) = (thread for thread in rows(copy.path, "threads") if thread["name"] == "ktlab-1")
    born = copy.address(f"&((struct task_struct *){waiter['address']})->start_time")
    copy.write(born, struct.pack("<Q", row(copy.path, "summary")["uptime_ns"]))
    first = why(copy.path)[0]
    assert (first["kind"], first["certainty"]) == ("deadlock", "likely") and '"ktlab-1" now has its address' in words_of(first)
    owner = int(row(copy.path, "sym", "ktlab_left")["address"], 16)
    copy.write(owner, struct.pack("<Q", owner | 1))
    first = why(copy.path)[0]
    assert first["kind"] == "blocked" and "has probably exited" in words_of(first)


@pytest.mark.parametrize("name", WAITS)
def test_a_cycle_that_a_signal_can_end_is_only_likely(name):
    deadlocks = [finding for finding in why(lab(name) / "core.elf") if finding["kind"] == "deadlock"]
    assert {"flock" in finding["text"]: finding["certainty"] for finding in deadlocks} == {True: "likely", False: "proved"}
