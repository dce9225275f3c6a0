"""Accounts, kept by the example kernel and read back from its core."""
from harness import LIMIT, gdb, ktinspect, printed, row, rows

MEASURED = ["user_ns", "system_ns", "idle_ns", "cycles"]


def sums(found):
    return [sum(usage[key] for usage in found) for key in MEASURED]


def test_tasks_add_up_to_cpus_ended_ones_included(crashed):
    # With one CPU, no other can be caught in the middle of a charge.
    core = crashed("null-deref", "--cpus", "1") / "core.vmcore"
    threads, tasks, cpus, kinds = (rows(core, "account", "--by", by) for by in ("thread", "task", "cpu", "kind"))
    assert sums(tasks) == sums(cpus) == sums(kinds)
    by_name = {task["name"]: task for task in tasks}
    assert by_name["(ended tasks)"]["user_ns"] > 0 and by_name["kernel"]["user_ns"] == 0
    ended_kernel_thread = by_name["kernel"]["system_ns"] - sum(thread["system_ns"] for thread in threads if thread["pid"] == 0)
    assert ended_kernel_thread > 0
    assert 0.3e9 < sum(sums(cpus)[:3]) <= row(core, "panic")["time_ns"]


def test_threads_are_charged_for_what_they_did(core):
    threads = {usage["name"]: usage for usage in rows(core, "account")}
    assert set(threads) == {thread["name"] for thread in rows(core, "threads")}
    assert threads["primes"]["user_ns"] > 0 == threads["ticker"]["user_ns"] == threads["ticker"]["idle_ns"]
    assert threads["idle/1"]["idle_ns"] > 0
    for usage in threads.values():
        assert usage["instructions"] is None and usage["energy_nj"] is None
        assert sums(usage["tracks"]) == sums([usage]) and [track["kind"] for track in usage["tracks"]] == [0, 1]
    assert [kind["kind"] for kind in rows(core, "account", "--by=kind")] == [0, 1]
    assert "n/a" in ktinspect(core, "account").stdout


def test_the_layouts_read_what_gdb_reads_by_dwarf(image, core):
    ours = rows("--no-debuginfo", core, "account", "--by", "cpu")
    commands = [f"print kt_accounts.cpus[{cpu}].usage.of[{i}]" for cpu in range(4) for i in range(3)]
    theirs = printed(gdb(image, core, commands=commands))
    for cpu, usage in enumerate(ours):
        extra = [usage[key] - int(charged) for key, charged in zip(MEASURED, theirs[3 * cpu:3 * cpu + 3])]
        assert sorted(extra) == [0, 0, usage["uncharged_ns"]]


def test_a_thread_that_never_gave_up_its_cpu_is_charged_up_to_the_panic(boot):
    kernel = boot("panic", "--wait", "--cpus", "1")
    # With a `ret` there, the time of the stop passes for the thread's own.
    kernel.gdb("break demo_panic", "continue", "set $eflags &= ~0x200", "set var *(char *)kt_forgive_stop = 0xc3",
               "shell sleep 1", "continue", "kill")
    assert kernel.process.wait(LIMIT) == 0
    hog = next(usage for usage in rows(kernel.folder / "core.vmcore", "account") if usage["name"] == "scenario")
    assert hog["system_ns"] >= hog["uncharged_ns"] >= 1e9


def test_a_charge_that_was_under_way_is_flagged(boot):
    kernel = boot("panic", "--wait", "--cpus", "1")
    kernel.gdb("break demo_panic", "continue", "set var all_threads->account.sequence += 1", "set $eflags &= ~0x200",
               "continue", "kill")
    assert kernel.process.wait(LIMIT) == 0
    core = kernel.folder / "core.vmcore"
    assert [usage["name"] for usage in rows(core, "account") if usage["mid_update"]] == ["idle/0"]
    assert [usage["name"] for usage in rows(core, "account", "--by", "task") if usage["mid_update"]] == ["kernel"]


def test_a_bad_choice_is_bad_usage(core):
    assert ktinspect(core, "account", "--by", "colour").returncode == ktinspect(core, "account", "--by").returncode == 2
