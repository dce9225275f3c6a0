"""Real Debian kernels, crashed in QEMU, against what they themselves reported.

The first run downloads kernels and debug information. `make linux-matrix` runs these on every core.
"""
import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import pytest
from harness import KTINSPECT, functions, ktinspect, must, row, rows, run, value
from lab import CORES, LAB, LOSES_A_CALLER, has_btf, lab, manifest, truth

CHECKS = ["log", "panic", "threads", "stacks", "account", "modules", "sysctl", "trace"]
TICK_NS = 10_000_000
MACHINES = {"amd64": "x86_64", "arm64": "aarch64", "riscv64": "riscv64", "ppc64el": "ppc64le", "s390x": "s390x"}
# What comes before a frame in an oops, and some registers, with their labels there if those differ.
REPORTS = {
    "amd64": (r"(?:RIP: 0010:|\]  )", dict.fromkeys(("rax", "rbx", "rdi", "r12"))),
    "arm64": (r"\]  ", dict.fromkeys(("x0", "x19", "x29"))),
    "riscv64": (r">\] ", dict.fromkeys(("a0", "s0", "s11"))),
    "ppc64el": (r"(?:(?s:NIP \[\w+\] (?=.*Call Trace))|\w\] \[\w{16}\] |interrupt: \w+ at )",
                {"r0": "GPR00", "r28": "GPR28", "ctr": None}),
    "s390x": (r"  \[<\w+>\] ", {"r0": "GPRS"}),
}


def views(name: str) -> list[tuple[str | Path, ...]]:
    """The ways to open its ELF core that should give whole answers."""
    core = lab(name) / "core.elf"
    return [(core,)] * ("+bare" not in name) + [("--no-debuginfo", core)] * has_btf(name)


def having(*scenarios: str) -> list[str]:
    return [name for name in CORES if name.split("+")[0].endswith(scenarios)]


def calls(stack: dict[str, Any]) -> list[dict[str, Any]]:
    return [frame for frame in stack["frames"] if not frame["inlined"]]


@pytest.mark.parametrize("name", CORES)
def test_the_answers_are_the_kernels_own_or_say_why_not(name: str) -> None:
    folder = lab(name)
    for core in sorted(folder.glob("core.*")):
        for options in [[]] * ("+bare" not in name) + [["--no-debuginfo"]] * has_btf(name):
            done = run(sys.executable, LAB / "score-linux-core", KTINSPECT, folder, "--core", core.name, *options, *CHECKS)
            lines, excuse = done.stdout.splitlines(), None
            # makedumpfile 1.7.2 takes some of 6.12's slab pages for free ones.
            if ".d31." in core.name and "-6.12" in name and manifest(folder)["makedumpfile"] == "1.7.2":
                excuse = "was excluded from the dump"
            wrong = [line for line in lines if not line.startswith("ok ") and not (excuse and excuse in line)]
            assert (len(lines), wrong) == (len(CHECKS), []), (core.name, options, done.stderr)
            assert lines[0].startswith("ok    log")


@pytest.mark.parametrize("name", CORES)
def test_the_summary_fits_a_screen_and_agrees_with_proc(name: str) -> None:
    folder = lab(name)
    memory = {key: int(size) * 1024 for key, size in re.findall(r"(\w+): +(\d+) kB", truth(folder, "meminfo"))}
    uptime = float(truth(folder, "uptime").split()[0])
    for view in views(name):
        done, summary = ktinspect(*view), row(*view, "summary")
        assert done.returncode == 0 and len(done.stdout.splitlines()) <= 24 and "stop_this_cpu" not in done.stdout
        assert (summary["kernel"], summary["cpus"]) == ("linux", int(manifest(folder)["cpus"]))
        assert summary["arch"] == MACHINES[manifest(folder)["arch"]]
        assert f"Linux version {summary['release']} " in truth(folder, "version")
        assert summary["memory_total"] == memory["MemTotal"]
        if name in having("oom"):
            assert summary["memory_free"] < memory["MemFree"] / 10
        else:
            assert summary["memory_free"] == pytest.approx(memory["MemFree"], rel=0.1)
        assert summary["load"][2] == pytest.approx(float(truth(folder, "loadavg").split()[2]), abs=0.3)
        assert uptime - 1 < summary["uptime_ns"] / 1e9 < uptime + 60
        assert ("O" in summary["taint"]) == ("ktlab" in truth(folder, "modules"))
        assert ("out_of_tree" in [hint["kind"] for hint in summary["hints"]]) == (name not in having("sysrq", "live", "oom"))


@pytest.mark.parametrize("name", CORES)
def test_every_stack_is_whole_and_the_same_without_debuginfo(name: str) -> None:
    found = []
    for view in views(name):
        summary, threads = row(*view, "summary"), rows(*view, "bt", "--all")
        assert summary["threads"] == len({thread["thread"] for thread in threads}) == len(threads)
        assert len([thread for thread in threads if thread["tid"] == 0]) == summary["cpus"]
        # A running CPU can be caught in entry code, for which the kernel has no unwind information.
        asleep = [thread for thread in threads if thread["state"] != "Z" and not thread["on_cpu"] and not thread.get("offline")]
        assert [thread for thread in asleep if thread["note"]] == []
        found.append([[frame["pc"] for frame in calls(thread)] for thread in threads if not thread["note"]])
    assert all(stack in found[0] for stack in found[-1])


@pytest.mark.parametrize("name", CORES)
def test_times_by_cpu_and_by_process_agree_with_proc(name: str) -> None:
    folder = lab(name)
    ticks = [[int(word) for word in line.split()[1:]] for line in re.findall(r"^cpu\d.*", truth(folder, "stat"), re.M)]
    process = truth(folder, "process-stat").split()
    for view in views(name):
        since = max(row(*view, "summary")["uptime_ns"] - float(truth(folder, "uptime").split()[0]) * 1e9, 0) + 1e9
        cpus = [cpu for cpu in rows(*view, "account", "--by", "cpu") if not cpu.get("offline")]
        for cpu, (user, nice, system, idle, waiting, hard, soft, *_) in zip(cpus, ticks, strict=True):
            for key, theirs in (("user_ns", user + nice), ("system_ns", system + hard + soft), ("idle_ns", idle + waiting)):
                # A CPU that is idle for good is counted only up to the last tick.
                assert -1e9 * (key == "idle_ns") <= cpu[key] - theirs * TICK_NS < since, (key, cpu)
        (ours,) = [task for task in rows(*view, "account", "--by", "task") if task["pid"] == int(process[0])]
        assert [ours["user_ns"] // TICK_NS, ours["system_ns"] // TICK_NS] == [int(process[13]), int(process[14])]
        assert [thread["pid"] for thread in rows(*view, "threads")].count(ours["pid"]) == int(process[19]) > 2


@pytest.mark.parametrize("name", CORES)
def test_sysctls_in_other_namespaces_are_what_a_process_there_read(name: str) -> None:
    theirs = defaultdict(list)
    for key, text in re.findall(r"^(\S+) = (.*)", truth(lab(name), "sysctl-inner"), re.M):
        if re.match(r"net\.|user\.|fs\.mqueue|kernel\.(msg|shm|sem|hostname|domainname)", key):
            theirs[key] += text.split()
    for view in views(name):
        ours = {leaf["name"]: leaf["value"] for leaf in rows(*view, "sysctl", "--thread", "inner")}
        known = {key: ours[key].split() for key in theirs if ours[key] is not None}
        assert known == {key: theirs[key] for key in known} and len(known) > 0.95 * len(theirs)
        assert [ours[key] for key in ("kernel.hostname", "kernel.msgmax", "net.ipv4.ip_default_ttl")] == ["inner", "4444", "33"]


def test_changed_sysctls_are_those_that_differ_from_the_image() -> None:
    core = lab("amd64-6.1-qemu-irq") / "core.elf"
    changed = {leaf["name"]: (leaf["initial"], leaf["value"]) for leaf in rows(core, "sysctl", "--changed")}
    assert changed["vm.swappiness"] == ("60", "17") and changed["kernel.printk_ratelimit"] == ("5", "7")
    assert changed["kernel.hostname"] == ("(none)", "ktlab") and changed["kernel.core_pattern"] == ("core", "/cores/%e.%p")
    assert not {"vm.dirty_ratio", "kernel.ostype", "net.ipv4.tcp_syn_retries"} & set(changed)
    assert "were not compared" in ktinspect(core, "sysctl", "--changed").stderr
    bare = ktinspect("--no-debuginfo", core, "sysctl", "--changed")
    assert bare.returncode == 1 and "vmlinux" in bare.stderr
    computed = row(core, "sysctl", "fs.file-nr")
    assert computed["value"] is None and computed["handler"] == "proc_nr_files" and "proc_nr_files" in computed["reason"]


@pytest.mark.parametrize("name", having("oops", "irq", "null-call", "hooked"))
def test_an_oops_has_the_frames_and_registers_that_the_kernel_printed(name: str) -> None:
    folder = lab(name)
    console = (folder / "console.log").read_text(errors="replace")
    starts = {line.split()[2]: line.split()[0] for line in truth(folder, "kallsyms").splitlines()}
    for view in views(name):
        panic = rows(*view, "panic")[0]
        report = re.split(r"</TASK>|---\[ end|Last Breaking", console[console.index(panic["message"]):])[0]
        line, registers = REPORTS[manifest(folder)["arch"]]
        theirs = re.findall(line + r"([\w.]+)\+0x(\w+)/\w+(?!\w| .unreliable)", report)
        # The kernel prints no name for a trampoline of ftrace's.
        ours = [(frame["function"], f"{frame['offset']:x}") for frame in calls(panic)
                if frame["function"] not in (None, "ftrace_trampoline")]
        # Some traces lack the caller of a function that has no frame, which is then in the link register.
        link = re.findall(r" (?:lr :|LR \[\w+\]) ([\w.]+)\+0x(\w+)/", report)[:1]
        if name.startswith("riscv64"):  # Its trace ends where the stack of interrupts does.
            ours = ours[:len(theirs) if "irq" in name else None]
        if name.startswith("s390x"):  # Its pc is after the fault, and its link register has no name.
            theirs[0], link = (theirs[0][0], ours[0][1]), ours[1:2]
            assert calls(panic)[1]["pc"] == panic["registers"]["r14"] or ours == theirs
        if name in LOSES_A_CALLER:
            link = ours[1:2]
        # A function may have several names.
        ours, theirs, link = ([(starts.get(function, function), offset) for function, offset in frames]
                              for frames in (ours, theirs, link))
        assert ours in (theirs, link + theirs, theirs[:1] + link + theirs[1:]) and panic["note"] is None
        assert f"CPU: {panic['cpu']} " in report and f" PID: {panic['tid']} Comm: {panic['name']} " in report
        for key, label in registers.items():
            printed = re.findall(rf" {label or key} ?: (\w+)", report, re.I)[0]
            assert int(printed, 16) == int(panic["registers"][key], 16)


@pytest.mark.parametrize("name", having("overflow"))
def test_a_backtrace_names_an_overflow_and_crosses_to_the_tasks_stack(name: str) -> None:
    for view in views(name):
        stack = row(*view, "bt")
        names = functions(stack)
        assert stack["overflowed"] and stack["from_user"]
        # kdump saves the registers of the fault itself.
        assert "kdump" in name or {"handle_stack_overflow", "handle_bad_stack"} & set(names[:names.index("ktlab_recurse")])
        assert names.count("ktlab_recurse") > 30 and names.index("ktlab_recurse") < names.index("ksys_write")
        assert ktinspect(*view).stdout.startswith("Why      Stack overflow (proved)")


@pytest.mark.parametrize("name", having("nmi", "irq"))
def test_a_backtrace_crosses_a_trap_and_the_interrupt_that_it_struck(name: str) -> None:
    for view in views(name):
        stack = row(*view, "bt")
        struck = {frame["pc"] for frame in stack["frames"] if frame["interrupted"]} | {stack["frames"][0]["pc"]}
        crossed = [frame["function"] for frame in calls(stack) if frame["pc"] in struck]
        # The timer strikes ktlab_fault, the call that starts the timer, or the softirq of an earlier interrupt.
        assert ("ktlab_spin" if "nmi" in name else "ktlab_expired") in crossed[:-1]
        rest = functions(stack)[functions(stack).index(crossed[-1]):]
        assert stack["from_user"] and "ktlab_fault" in rest and "ksys_write" in rest


@pytest.mark.parametrize("name", having("hooked"))
def test_a_backtrace_crosses_ftraces_trampoline_a_bpf_program_and_its_trampoline(name: str) -> None:
    for view in views(name):
        stack = rows(*view, "panic")[0]
        assert re.match(r"ktlab_complete\S* ktlab_hook (\w+ )?ftrace_\w+ bpf_user_rnd_u32 bpf_prog_\w+_on_sync "
                        r"bpf_trampoline_\w+ iterate_supers ksys_sync ", " ".join(frame["function"] for frame in calls(stack)))
        assert stack["from_user"]


@pytest.mark.parametrize("name", having("null-call"))
def test_after_a_call_to_0_comes_the_caller(name: str) -> None:
    for view in views(name):
        frames = calls(rows(*view, "panic")[0])
        assert frames[0]["pc"] == "0x0"
        assert [frame["function"].split(".")[0] for frame in frames[1:3]] == ["ktlab_call", "ktlab_fault"]


@pytest.mark.parametrize("name", having("hang"))
def test_a_deadlock_has_its_locks_and_owners_and_the_summary_tells_the_story(name: str) -> None:
    for view in views(name):
        waits = {wait["name"]: (wait["symbol"], wait["owner_name"], wait["deadlock"]) for wait in rows(*view, "waits")}
        expected = {
            "ktlab-0": ("ktlab_right", "ktlab-1", True),
            "ktlab-1": ("ktlab_left", "ktlab-0", True),
            "ktlab-2": ("ktlab_left", "ktlab-0", False),
            "ktlab-3": ("ktlab_written", "ktlab-0", False),
            "ktlab-4": ("ktlab_read", None, False),  # Readers leave no proof.
        }
        if "rt-" in name:  # An rwsem is built around an rt_mutex, which a writer holds while it waits for readers.
            expected["ktlab-3"] = ("ktlab_written+0x8", "ktlab-0", False)
            expected["ktlab-4"] = (None, None, False)
        if name.startswith("arm64-6.1-"):  # It keeps no names for modules' variables.
            expected = {waiter: (None, *rest) for waiter, (_, *rest) in expected.items()}
        assert waits == expected
        summary = row(*view, "summary")
        hints = {hint["kind"]: hint["text"] for hint in summary["hints"]}
        assert "Killed process" in hints["out_of_memory"] and "ktlab-" in hints["blocked"] and len(summary["deadlock"]) == 2


@pytest.mark.parametrize("name", [name for name in having("oops") if "+bare" not in name])
def test_frames_have_their_arguments_and_a_module_has_its_lines(name: str) -> None:
    folder = lab(name)
    frames = rows(folder / "core.elf", "panic", "--locals")[0]["frames"]
    source = (LAB / "ktlab.c.in").read_text().splitlines()
    assert frames[0]["module"] == "ktlab" and re.search("ktlab_parent_id|parent.->id", source[frames[0]["line"] - 1])
    known = defaultdict(set)
    for variable in (variable for frame in frames for variable in frame["arguments"] or []):
        assert (variable["value"] is None) != (variable["reason"] is None)
        if variable["value"] is not None:
            known[variable["name"]].add(str(variable["value"]))
    (request,) = known["request"]
    assert value(folder / "core.elf", f"*(unsigned long *){request}") == 0x6b746c6162
    assert known["count"] | known["len"] == {str(len("oops\n"))}


def test_lines_and_inlined_frames_are_those_of_llvm_symbolizer() -> None:
    folder = lab("amd64-6.1-qemu-irq")
    offset, stacks = int(row(folder / "core.elf", "summary")["load_offset"], 16), {}
    for thread in rows(folder / "core.elf", "bt", "--all"):
        group, exact = [], thread["on_cpu"]
        for frame in thread["frames"]:
            exact |= frame["interrupted"]
            group.append(frame)
            if not frame["inlined"]:
                if frame["file"] and frame["offset"] and not frame["module"]:
                    stacks[int(frame["pc"], 16) - offset - (not exact)] = group
                group, exact = [], False
    answers = must("llvm-symbolizer", "--output-style=JSON", f"--obj={folder / 'vmlinux'}", input="\n".join(map(hex, stacks)))
    assert len(stacks) > 50 and any(len(group) > 2 for group in stacks.values())
    for ours, answer in zip(stacks.values(), answers.splitlines(), strict=True):
        theirs = json.loads(answer)["Symbol"]
        assert [frame["line"] for frame in ours] == [frame["Line"] for frame in theirs]
        assert [frame["function"] for frame in ours[:-1]] == [frame["FunctionName"] for frame in theirs[:-1]]
        assert all(their["FileName"].endswith(our["file"]) for our, their in zip(ours, theirs))


def test_variables_are_what_the_guest_set() -> None:
    folder = lab("amd64-6.1-kdump-oops")
    core = folder / "core.elf"
    assert value(core, "vm_swappiness") == 17
    assert value(core, "ktlab_orphan.id") == 0x6b746c6162
    assert value(core, "init_uts_ns.name.nodename") == "ktlab"
    assert value(core, "files_stat.max_files") == 123456789012
    assert value(core, "init_net.ipv4.sysctl_tcp_rmem") == [4096, 65536, 4194304]
    assert value(core, "linux_banner") == truth(folder, "version")
    assert row(core, "print", "saved_command_line")["string"] == truth(folder, "cmdline").strip()
    assert value(core, "container_of(init_task.tasks.next, struct task_struct, tasks)->pid") == 1
    assert value(core, "runqueues.curr->comm") == "crasher"
    assert [value(core, f"per_cpu(runqueues, {cpu}).idle->comm") for cpu in (0, 1)] == ["swapper/0", "swapper/1"]


def test_stacks_groups_the_sleepers_by_their_three_ways_of_sleeping() -> None:
    core = lab("amd64-6.1-qemu-irq") / "core.elf"
    numbers = [{int(name[5:]) % 3 for name in group["names"] if name.startswith("task-")} for group in rows(core, "stacks")]
    assert all(len(ways) == 1 for ways in numbers if ways) and len([ways for ways in numbers if ways]) == 3


@pytest.mark.parametrize("name", [name for name in CORES if re.search(r"qemu-(sysrq|irq)|\+bare", name)])
def test_symbols_are_where_kallsyms_says_despite_kaslr(name: str) -> None:
    lines = [line for line in truth(lab(name), "kallsyms").splitlines() if not re.search(r"\$|\[(bpf|__)| \.L", line)]
    theirs = {(line.split()[2], int(line[:16], 16)) for line in lines if line[17] in "tT"}
    for view in views(name):
        ours = {(symbol["name"], int(symbol["address"], 16)) for symbol in rows(*view, "sym", "*")}
        # Rust's names are shown demangled.
        missing = {(symbol, at) for symbol, at in theirs - ours if not symbol.startswith("_R")}
        assert len(theirs) > 10000 and not missing and {at for _, at in theirs} <= {at for _, at in ours}


def test_layouts_are_what_the_kernel_wrote_in_its_vmcoreinfo() -> None:
    core = lab("amd64-6.1-qemu-irq") / "core.elf"
    with core.open("rb") as file:
        notes = file.read(16384).decode("latin-1")
    sizes = re.findall(r"^SIZE\((page|zone|printk_\w+)\)=(\d+)", notes, re.M)
    theirs = {f"sizeof(struct {tag})": int(size) for tag, size in sizes}
    for tag, member, offset in re.findall(r"^OFFSET\((page|zone|printk_\w+|prb_\w+)\.(\w+)\)=(\d+)", notes, re.M):
        theirs[f"offsetof(struct {tag}, {member})"] = int(offset)
    assert len(theirs) > 20
    assert [found["value"] for found in rows(core, "-c", ";".join(f"print {text}" for text in theirs))] == list(theirs.values())
    assert row(core, "type", "page")["size"] == theirs["sizeof(struct page)"]


def test_btf_and_dwarf_give_the_same_layouts() -> None:
    core = lab("amd64-6.1-qemu-irq") / "core.elf"
    script = "; ".join(f"type struct {tag}" for tag in ("task_struct", "page", "pt_regs", "sk_buff", "module", "cred"))
    dwarf, btf = (
        [[(member["name"], member["offset"], member["bit_offset"], member["bit_size"]) for member in found["members"]]
         for found in rows(*options, core, "-c", script)]
        for options in ([], ["--no-debuginfo"])
    )
    assert dwarf == btf and len(dwarf[0]) > 100
    assert row("--no-debuginfo", core, "print", "init_uts_ns.name.nodename")["value"] == "ktlab"


def test_with_no_image_at_hand_it_names_the_package(tmp_path: Path) -> None:
    folder = lab("amd64-6.1-kdump-oops")
    (tmp_path / "vmcore").symlink_to(folder / "core.d31.zlib")
    done = ktinspect(tmp_path / "vmcore")
    assert done.returncode == 0 and "ktlab_complete" in done.stdout
    assert "frames have no lines" in done.stderr and f"install linux-image-{manifest(folder)['release']}-dbg" in done.stderr
