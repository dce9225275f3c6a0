"""Real kernels that lived through trouble before they died of something else, and what every lab core is named for."""
import re

import pytest
from harness import KTINSPECT, functions, ktinspect, must, row, rows, value
from lab import CORES, LOSES_A_CALLER, has_option, lab, manifest, truth
from test_linux import having, views

WITH_HISTORY = [name for name in CORES if "+history" in name]


@pytest.mark.parametrize("name", [name for name in CORES if name not in having("live")])
def test_every_command_and_the_console_name_the_same_crash(name):
    console = lab(name) / "console.log"
    for view in views(name):
        cause, stack, triaged = row(*view, "summary")["first_panic"], row(*view, "bt"), row(*view[:-1], "triage", view[-1])
        assert rows(*view, "panic")[0] == cause and not cause["survived"]
        assert (triaged["message"], triaged["signature"]) == (cause["message"], cause["signature"])
        assert stack["thread"] == cause["thread"] and functions(cause)[0] in functions(stack)
        # kdump can start before the console has had the report.
        if "kdump" in name and name in having("nmi", "overflow"):
            continue
        logged = row(console, "summary")["first_panic"]
        assert (logged["message"], logged["time_ns"] // 1000) == (cause["message"], cause["time_ns"] // 1000)
        if logged["frames"]:
            assert logged["tid"] == row(console, "bt")["tid"] == cause["tid"]
            assert (row("triage", console)["signature"] == cause["signature"]) != (name in LOSES_A_CALLER)
        else:
            assert name in WITH_HISTORY and name in having("sysrq") and "prints no trace" in logged["note"]


@pytest.mark.parametrize("name", WITH_HISTORY)
def test_what_the_kernel_survived_is_listed_apart_by_the_core_and_by_its_log(name):
    def listed(*target):
        return sorted((report["time_ns"] // 1000, report["message"], report["kind"]) for report in rows(*target, "panic"))

    dmesg = truth(lab(name), "dmesg")
    for view in views(name):
        summary = row(*view, "summary")
        survived = [report for report in rows(*view, "panic") if report["survived"]]
        assert [(report["kind"], report["name"]) for report in survived] == [
            ("warning", "init"), ("stall", "stuck"), ("oops", "victim")]
        assert [report["message"] for report in summary["earlier"]] == [report["message"] for report in survived]
        assert all(f"{report['time_ns'] // 1000 / 1e6:.6f}] {report['message']}" in dmesg for report in summary["earlier"])
        assert (summary["panic"] is None) == (name in having("live"))
        assert "blocked" not in [hint["kind"] for hint in summary["hints"]]
        assert listed(*view) == listed(lab(name) / "console.log")


@pytest.mark.parametrize("name", WITH_HISTORY)
def test_an_offline_cpu_is_not_running_and_earns_no_idle_time(name):
    assert re.findall(r"^cpu(\d)", truth(lab(name), "stat"), re.M) == ["0", "2"]
    for view in views(name):
        running, times = row(*view, "summary")["running"], rows(*view, "account", "--by", "cpu")
        assert [(cpu["cpu"], cpu["on_cpu"], bool(cpu.get("offline"))) for cpu in running] == [
            (0, True, False), (1, False, True), (2, True, False)]
        assert (running[1]["frames"], running[1]["note"]) == ([], "its CPU is offline")
        assert all(cpu["frames"] or cpu["from_user"] for cpu in (running[0], running[2]))
        assert [(cpu["idle_ns"] is None, bool(cpu.get("offline"))) for cpu in times] == [(0, 0), (1, 1), (0, 0)]
        assert row(*view, "account", "--by", "kind")["idle_ns"] == times[0]["idle_ns"] + times[2]["idle_ns"]
        assert "3 CPUs (1 offline)" in must(KTINSPECT, *view)


@pytest.mark.parametrize("name", CORES)
def test_every_blocked_or_spinning_thread_has_a_wait(name):
    for view in views(name):
        waits = {wait["tid"]: wait for wait in rows(*view, "waits")}
        blocked = {thread["tid"] for thread in rows(*view, "threads") if thread["state"] == "D" and not thread["on_cpu"]}
        assert blocked <= set(waits)
        named = {wait["name"]: (wait["kind"], wait["function"]) for wait in waits.values()}
        assert name not in WITH_HISTORY or named["stuck"] == ("completion", "ktlab_stuck")
        assert name not in having("spin") or named["crasher"] == ("spinlock", "ktlab_lock_twice")
        assert name not in having("hang") or (named["ktlab-0"][0], named["ktlab-3"][0]) == ("mutex", "rwsem")


@pytest.mark.parametrize("name", CORES)
def test_a_slab_object_is_told_on_every_kernel(name):
    init = "container_of(init_task.tasks.next, struct task_struct, tasks)"
    for view in views(name):
        found = rows(*view, "-c", f"whatis {init}; whatis {init}->fs->root.dentry")
        assert [(fact["name"], fact["offset"]) for fact in found if fact["kind"] == "slab"] == [("task_struct", 0), ("dentry", 0)]
        tasks = rows(*view, "walk process | head 12 | print address=this")
        found = rows(*view, "-c", ";".join(f"whatis {task['address']}" for task in tasks))
        assert [fact["start"] for fact in found if fact["kind"] == "slab"] == [task["address"] for task in tasks]


@pytest.mark.parametrize("name", CORES)
def test_memory_has_the_address_at_which_the_kernel_uses_it(name):
    view = views(name)[-1]
    stack, module = (row(*view, "print", text)["value"] for text in (
        "container_of(init_task.tasks.next, struct task_struct, tasks)->stack", "modules.next"))
    for address in [stack] * has_option(name, "VMAP_STACK") + [module]:
        physical = row(*view, "translate", address)["physical"]
        used, direct = rows(*view, "translate", "--physical", physical)
        word = row(*view, "memory", "--words", address, "8")["word"]
        match = row(*view, "search", "--physical", "--from", physical, "--length", "8", word)
        assert match["address"] == used["address"] == address
        assert [fact["text"] for fact in rows(*view, "whatis", direct["address"]) if fact["kind"] == "alias"] == [
            f"the kernel uses this memory at {address}"]


@pytest.mark.parametrize("name", CORES)
def test_freed_parts_of_the_image_have_neither_its_symbols_nor_its_addresses(name):
    view = views(name)[-1]
    freed, start = (int(row(*view, "sym", symbol)["address"], 16) for symbol in ("start_kernel", "_stext"))
    physical = hex(int(row(*view, "translate", "_stext")["physical"], 16) + freed - start)
    kinds = [fact["kind"] for fact in rows(*view, "whatis", hex(freed))]
    assert "freed" in kinds and "symbol" not in kinds and row(*view, "translate", hex(freed))["symbol"] is None
    aliases = rows(*view, "translate", "--physical", physical)
    # On these machines the image may lie in the direct map.
    assert hex(freed) not in [alias["address"] for alias in aliases][name.startswith(("ppc64el", "s390x")):]
    byte = row(*view, "memory", aliases[0]["address"], "1")["bytes"]
    match = row(*view, "search", "--physical", "--from", physical, "--length", "1", "--bytes", byte)
    assert (match["address"], match["symbol"]) == (aliases[0]["address"], aliases[0]["symbol"]) != (None, "start_kernel")
    kept = ["schedule", *["init_task"] * has_option(name, "KALLSYMS_ALL")]
    assert [rows(*view, "whatis", symbol)[0]["name"] for symbol in kept] == kept


def test_a_bare_name_in_a_pipeline_is_never_some_files_static():
    folder = lab("amd64-6.1-qemu-irq")
    assert re.search(r" [bd] state$", truth(folder, "kallsyms"), re.M) and manifest(folder)["release"].startswith("6.1")
    for view in views(folder.name):
        done = ktinspect(*view, "walk task | where state == 2 | count")
        assert (done.returncode, done.stdout) == (1, "") and "nearest is __state" in done.stderr and "::state" in done.stderr
        assert "nearest is comm" in ktinspect(*view, "walk task | print com").stderr
        assert row(*view, "walk task | where this == &init_task | print pid")["pid"] == 0
        assert row(*view, "walk task | head 1 | print at=&::modules")["at"] == row(*view, "sym", "modules")["address"]


@pytest.mark.parametrize("expression, bits", [
    ("(long)&init_task", None), ("-1", "0xffffffff"), ("(signed char)-2", "0xfe"), ("(short)-32768", "0x8000"), ("7", "0x7"),
])
def test_hex_is_the_values_bits(expression, bits):
    core = lab("amd64-6.1-qemu-irq") / "core.kdump"
    bits = bits or value(core, "&init_task")
    assert must(KTINSPECT, core, "print", "--hex", expression).split()[-1] == bits
    assert must(KTINSPECT, core, f"walk task | head 1 | print --hex {expression}").split() == [bits]
