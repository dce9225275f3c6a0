"""Deadlocks, equal stacks, and what subsystems add to a panic."""
import struct

from harness import functions, ktinspect, row, rows, value


def test_a_deadlock_is_named_with_or_without_an_image(crashed):
    core = crashed("deadlock") / "core.vmcore"
    tids = {thread["name"]: thread["tid"] for thread in rows(core, "threads")}
    for options in ([], ["--no-debuginfo"]):
        stuck = {wait["name"]: (wait["object"], wait["owner"]) for wait in rows(*options, core, "waits") if wait["deadlock"]}
        assert stuck == {
            "scenario": (value(core, "&demo_second_lock"), tids["rival"]),
            "rival": (value(core, "&demo_first_lock"), tids["scenario"]),
        }
    summary = ktinspect(core).stdout
    assert "watchdog" in row(core, "summary")["panic"] and len(summary.splitlines()) <= 24
    assert "Deadlock" in summary and "demo_first_lock" in summary


def test_a_core_that_has_lost_its_threads_does_not_deny_a_deadlock(tmp_path, crashed):
    (tmp_path / "cut").write_bytes((crashed("deadlock") / "core.vmcore").read_bytes()[:6000])
    assert row(tmp_path / "cut", "summary", status=3)["deadlock"] is None


def test_waiting_for_a_lock_is_no_deadlock(core):
    for wait in rows(core, "waits"):
        assert wait["name"].startswith("teller") and wait["symbol"] == "demo_bank" and not wait["deadlock"]
    assert row(core, "summary")["deadlock"] == []


def test_stacks_groups_exactly_the_threads_whose_backtraces_are_equal(crashed):
    core = crashed("null-deref", "--cpus", "16") / "core.vmcore"
    groups, threads = rows(core, "stacks"), {thread["tid"]: thread["frames"] for thread in rows(core, "bt", "--all")}
    assert sorted(tid for group in groups for tid in group["tids"]) == list(threads)
    assert all(threads[tid] == group["frames"] for group in groups for tid in group["tids"])
    assert len({str(group["frames"]) for group in groups}) == len(groups) < len(threads)
    assert [group["count"] for group in groups] == sorted((len(group["tids"]) for group in groups), reverse=True)


def test_a_panic_shows_its_own_data_and_what_subsystems_added(crashed):
    folder = crashed("panic")
    parts = {part["name"]: part for part in row(folder / "console.log", "panic")["data"]}
    assert parts["excuse"]["text"] == "nothing was wrong"
    balances = [account["balance"] for account in value(folder / "core.vmcore", "demo_bank.accounts")]
    assert list(struct.unpack("<3q", bytes.fromhex(parts["bank balances"]["bytes"]))) == balances
    assert "nothing was wrong" in ktinspect(folder / "core.vmcore", "panic").stdout


def test_a_hook_that_faults_is_marked_and_the_first_panic_is_kept(crashed):
    panic = row(crashed("nested-panic") / "core.vmcore", "panic")
    assert functions(panic)[0] == "demo_null_deref"
    assert {part["name"]: part["faulted"] for part in panic["data"]} == {"bank balances": False, "faulty hook": True}
