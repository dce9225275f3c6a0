"""Real Debian kernels, crashed in QEMU, against what they themselves reported.

The first run downloads the kernel and its debug information. Cores are kept in build/lab.
"""
import json
import os
import re
import shutil
import sys

import pytest
from harness import BUILD, KTINSPECT, ROOT, functions, ktinspect, must, row, rows, run, value

LAB = ROOT / "tests/lab"
CORES = {
    "qemu-sysrq": [],
    "kdump-sysrq": ["--kdump"],
    "qemu-irq": ["--scenario", "irq"],
    "kdump-oops": ["--kdump", "--scenario", "oops"],
}


def lab(name):
    folder = BUILD / "lab" / name
    if not ((folder / "manifest").exists() and (folder / "vmlinux").exists()):
        if "ID=debian" not in open("/etc/os-release").read().split() and not os.environ.get("CI"):
            pytest.skip("the kernel is fetched from this machine's package sources, which must be Debian's")
        shutil.rmtree(folder, ignore_errors=True)
        must(LAB / "make-linux-core", folder, "--refresh", "--timeout", "300", *CORES[name], timeout=900)
    return folder


def truth(folder, name):
    return (folder / "truth" / name).read_text()


@pytest.mark.parametrize("name", CORES)
def test_the_answers_are_the_kernels_own(name):
    report = must(sys.executable, LAB / "score-linux-core", KTINSPECT, lab(name), "log", "panic", "threads", "stacks", "modules")
    assert report.count("ok ") == 5


@pytest.mark.parametrize("name", CORES)
def test_the_summary_fits_a_screen_and_every_stack_is_whole(name):
    core = lab(name) / "core.elf"
    done = ktinspect(core)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout.splitlines()) <= 24 and '"crasher"' in done.stdout and "stop_this_cpu" not in done.stdout
    summary, threads = row(core, "summary"), rows(core, "bt", "--all")
    assert (summary["kernel"], summary["arch"], summary["cpus"]) == ("linux", "x86_64", 2)
    assert f"Linux version {summary['release']} " in truth(core.parent, "version")
    assert summary["threads"] == len({thread["thread"] for thread in threads}) == len(threads)
    assert [thread["name"] for thread in threads if thread["tid"] == 0] == ["swapper/0", "swapper/1"]
    # A running CPU can be caught in entry code, for which the kernel has no unwind information.
    assert [thread for thread in threads if thread["note"] and thread["state"] != "Z" and not thread["on_cpu"]] == []


@pytest.mark.parametrize("name", ["qemu-irq", "kdump-oops"])
def test_an_oops_has_the_frames_and_registers_that_the_kernel_printed(name):
    folder = lab(name)
    panic, console = rows(folder / "core.elf", "panic")[0], (folder / "console.log").read_text(errors="replace")
    report = console[console.index(panic["message"]):].split("</TASK>")[0]
    theirs = re.findall(r"(?:RIP: 0010:|\]  )([\w.]+)\+0x(\w+)/", report)
    ours = [(frame["function"], f"{frame['offset']:x}") for frame in panic["frames"] if not frame["inlined"]]
    assert ours == theirs and panic["note"] is None and panic["frames"][0]["module"] == "ktlab"
    assert f"CPU: {panic['cpu']} " in report and f" PID: {panic['tid']} Comm: {panic['name']} " in report
    for register in ("rax", "rbx", "rdi", "r12"):
        assert int(re.search(rf"{register.upper()}: (\w+)", report)[1], 16) == int(panic["registers"][register], 16)


def test_lines_and_inlined_frames_are_those_of_llvm_symbolizer():
    folder = lab("qemu-irq")
    offset, stacks = int(row(folder / "core.elf", "summary")["load_offset"], 16), {}
    for thread in rows(folder / "core.elf", "bt", "--all"):
        group, exact = [], thread["on_cpu"]
        for frame in thread["frames"]:
            exact |= frame["interrupted"]
            group.append(frame)
            if not frame["inlined"]:
                if frame["file"] and frame["offset"]:
                    stacks[int(frame["pc"], 16) - offset - (not exact)] = group
                group, exact = [], False
    answers = must("llvm-symbolizer", "--output-style=JSON", f"--obj={folder / 'vmlinux'}", input="\n".join(map(hex, stacks)))
    assert len(stacks) > 50 and any(len(group) > 2 for group in stacks.values())
    for ours, answer in zip(stacks.values(), answers.splitlines(), strict=True):
        theirs = json.loads(answer)["Symbol"]
        assert [frame["line"] for frame in ours] == [frame["Line"] for frame in theirs]
        assert [frame["function"] for frame in ours[:-1]] == [frame["FunctionName"] for frame in theirs[:-1]]
        assert all(their["FileName"].endswith(our["file"]) for our, their in zip(ours, theirs))


def test_variables_are_what_the_guest_set():
    folder = lab("kdump-sysrq")
    core = folder / "core.elf"
    assert value(core, "vm_swappiness") == 17
    assert value(core, "init_uts_ns.name.nodename") == "ktlab"
    assert value(core, "files_stat.max_files") == 123456789012
    assert value(core, "init_net.ipv4.sysctl_tcp_rmem") == [4096, 65536, 4194304]
    assert value(core, "linux_banner") == truth(folder, "version")
    assert row(core, "print", "saved_command_line")["string"] == truth(folder, "cmdline").strip()
    assert value(core, "container_of(init_task.tasks.next, struct task_struct, tasks)->pid") == 1
    assert value(core, "runqueues.curr->comm") == "crasher"
    assert [value(core, f"per_cpu(runqueues, {cpu}).idle->comm") for cpu in (0, 1)] == ["swapper/0", "swapper/1"]


def test_stacks_groups_the_sleepers_by_their_three_ways_of_sleeping():
    core = lab("qemu-sysrq") / "core.elf"
    numbers = [{int(name[5:]) % 3 for name in group["names"] if name.startswith("task-")} for group in rows(core, "stacks")]
    assert all(len(ways) == 1 for ways in numbers if ways) and len([ways for ways in numbers if ways]) == 3
    assert ktinspect(core, "waits").returncode == ktinspect(core, "sysctl").returncode == 1


def test_symbols_are_where_kallsyms_says_despite_kaslr():
    folder = lab("qemu-sysrq")
    theirs = {(line.split()[2], int(line[:16], 16)) for line in truth(folder, "kallsyms").splitlines() if line[17] in "tT"}
    ours = {(symbol["name"], int(symbol["address"], 16)) for symbol in rows(folder / "core.elf", "sym", "*")}
    assert len(theirs) > 10000 and [symbol for symbol in theirs - ours if not symbol[0].startswith("bpf_")] == []


def test_layouts_are_what_the_kernel_wrote_in_its_vmcoreinfo():
    core = lab("qemu-sysrq") / "core.elf"
    with core.open("rb") as file:
        notes = file.read(16384).decode("latin-1")
    sizes = re.findall(r"^SIZE\((page|zone|printk_\w+)\)=(\d+)", notes, re.M)
    theirs = {f"sizeof(struct {tag})": int(size) for tag, size in sizes}
    for tag, member, offset in re.findall(r"^OFFSET\((page|zone|printk_\w+|prb_\w+)\.(\w+)\)=(\d+)", notes, re.M):
        theirs[f"offsetof(struct {tag}, {member})"] = int(offset)
    assert len(theirs) > 20
    assert [found["value"] for found in rows(core, "-c", ";".join(f"print {text}" for text in theirs))] == list(theirs.values())
    assert row(core, "type", "page")["size"] == theirs["sizeof(struct page)"]


def test_without_the_right_vmlinux_it_says_what_to_do(tmp_path, image):
    folder = lab("qemu-sysrq")
    summary = row(folder / "core.elf", "summary")
    wrong = ktinspect("-k", image, folder / "core.elf")
    assert wrong.returncode == 1 and summary["build_id"] in wrong.stderr and summary["release"] in wrong.stderr
    bare = ktinspect("--no-debuginfo", folder / "core.elf")
    assert bare.returncode == 3 and summary["release"] in bare.stdout and "not known" in bare.stdout and "vmlinux" in bare.stderr
    assert ktinspect("--no-debuginfo", folder / "core.elf", "bt").returncode == 1


def edited_copy(folder, tmp_path, old, new):
    """A copy of the core with a change to its notes."""
    copy = tmp_path / "core"
    shutil.copyfile(folder / "core.elf", copy)
    with copy.open("r+b") as file:
        notes = file.read(16384)
        assert old in notes
        file.seek(0)
        file.write(notes.replace(old, new))
    return copy


@pytest.mark.parametrize("old, new, message", [
    (b"VMCOREINFO", b"XXXXXXXXXX", ""),
    (b"BUILD-ID=", b"XXXXXXXX=", "matched by its release"),
])
def test_a_dump_that_says_less_of_itself_still_opens(tmp_path, old, new, message):
    folder = lab("qemu-sysrq")
    copy = edited_copy(folder, tmp_path, old, new)
    done = ktinspect(folder / "vmlinux", copy, "panic")
    copy.unlink()
    assert done.stdout == ktinspect(folder / "core.elf", "panic").stdout and message in done.stderr


def test_with_no_registers_the_log_supplies_the_frames(tmp_path):
    folder = lab("qemu-irq")
    copy = edited_copy(folder, tmp_path, b"CORE\0", b"XXXX\0")
    crashed, panic = row(folder / "vmlinux", copy, "bt"), rows(folder / "vmlinux", copy, "panic")[0]
    copy.unlink()
    assert crashed["frames"] == [] and "no registers" in crashed["note"]
    assert functions(panic) == functions(rows(folder / "core.elf", "panic")[0]) and "log" in panic["note"]


def test_a_cut_dump_answers_rightly_or_says_what_is_missing(tmp_path):
    folder, cut = lab("kdump-oops"), tmp_path / "core"
    shutil.copyfile(folder / "core.elf", cut)
    commands, size = ["panic", "log", "threads", "bt --all"], cut.stat().st_size
    whole = {command: ktinspect(folder / "core.elf", *command.split()).stdout for command in commands}
    for keep in (size - 4096, size * 9 // 10, size // 2, size // 6, size // 20, 6000, 300):
        os.truncate(cut, keep)
        for command in [*commands, "summary"]:
            done = run(KTINSPECT, folder / "vmlinux", cut, *command.split())
            assert done.returncode in (0, 1, 3) and "cut short" in done.stderr
            assert done.returncode or done.stdout == whole[command]
