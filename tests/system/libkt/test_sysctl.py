"""Sysctls, set in the example kernel and read back from its core."""
from harness import LIMIT, ktinspect, row, rows


def values(found):
    return {sysctl["name"]: sysctl["value"] for sysctl in found}


def test_a_core_has_what_the_boot_arguments_set_with_or_without_an_image(crashed):
    folder = crashed("panic", "--cpus", "2", "--append", 'kern.hostname="a b" bank.amount=-7 bank.tellers=1')
    found = rows(folder / "core.vmcore", "sysctl")
    assert found == rows("--no-debuginfo", folder / "core.vmcore", "sysctl")
    assert values(sysctl for sysctl in found if not sysctl["name"].startswith("debug.ktr.")) == {
        "bank.amount": "-7", "bank.hold_ms": "8", "bank.log_level": "7", "bank.tellers": "3", "kern.cpus": "2",
        "kern.hostname": "a b", "kern.reboot_on_panic": "0", "kern.uptime_ms": None}
    console = (folder / "console.log").read_text()
    assert "moved -7 from" in console and "bank.tellers=1: it is read-only" in console


def test_a_computed_value_is_marked_and_is_no_damage(core):
    uptime = row(core, "sysctl", "kern.up")
    assert uptime["value"] is None and "handler" in uptime["reason"] and uptime["description"] == "milliseconds since boot"
    assert row(core, "sysctl", uptime["number"]) == uptime
    assert ktinspect(core, "sysctl", "nothing").returncode == 1


def test_only_the_privileged_user_task_may_set_one(core):
    log = [line["text"] for line in rows(core, "log")]
    assert "init: may set sysctls" in log and "clock: may not set sysctls" in log


def test_a_corrupt_tree_shows_what_is_left(boot):
    kernel = boot("panic", "--wait")
    kernel.gdb("break demo_panic", "continue", "set var sysctl_cpus.next = &sysctl_cpus", "set var sysctl_cpus.data = 8",
               "continue", "kill")
    assert kernel.process.wait(LIMIT) == 0
    found = values(rows(kernel.folder / "core.vmcore", "sysctl", status=3))
    assert found["kern.cpus"] is None and found["bank.amount"] == "10"


def test_a_console_log_has_none_and_says_why(console):
    done = ktinspect(console, "sysctl")
    assert done.returncode == 1 and "core" in done.stderr
