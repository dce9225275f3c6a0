"""Panics on each architecture, and every form that their cores take."""
import random
import re

import pytest
from harness import ARCHES, LIMIT, RUN, functions, gdb, ktinspect, must, printed, row, rows, value
from test_stops import with_cpus


def of(crashed, arch, scenario, *options):
    return crashed(scenario, *(("--arch", arch.name) if arch.name != "x86_64" else ()), *options)


@pytest.mark.parametrize("scenario, message, top", [
    ("null-deref", "page fault: read of address 0x0", ["demo_null_deref", "complete_request", "null_deref", "scenario_main"]),
    ("null-call", "page fault: jump to address 0x0", [None, "demo_null_call", "scenario_main"]),
    ("nested-panic", "page fault: read of address 0x0", ["demo_null_deref", "complete_request", "nested_panic"]),
    ("stack-overflow", "stack overflow into the guard page", 40 * ["demo_recurse"]),
    ("double-panic", "double panic in ", ["kt_panic", "demo_double_panic"]),
    ("deadlock", "watchdog", ["kt_panic", "watchdog"]),
])
def test_the_core_and_the_console_name_the_cause(crashed, arch, scenario, message, top):
    folder = of(crashed, arch, scenario)
    if arch.is_small and scenario == "stack-overflow":  # The CPU has nowhere to save the pc.
        for target in ("core.vmcore", "console.log"):
            panic = row(folder / target, "panic")
            assert panic["message"].startswith("stack overflow") and (panic["name"], panic["frames"]) == ("scenario", [])
        assert "[Current thread is 1 (LWP 10)]" in gdb(folder / "kernel.elf", folder / "core.vmcore", commands=[])
        return
    if arch.is_small:
        message = message.replace("page fault", "memory protection fault").replace("read of", "access to")
    for target in ("core.vmcore", "console.log"):
        panic = rows(folder / target, "panic")[0]
        assert panic["message"].startswith(message) and functions(panic)[:len(top)] == top
    assert re.fullmatch(arch.outermost, functions(rows(folder / "core.vmcore", "panic")[0])[-1])


def test_gdb_and_ktinspect_agree_on_every_stack_of_a_core(crashed, arch):
    folder = of(crashed, arch, "null-deref")
    output = gdb(folder / "kernel.elf", folder / "core.vmcore", commands=["thread apply all backtrace"])
    theirs = {int(tid): re.findall(r"^#\d+ +(?:0x\w+ (?:\[PAC\] )?in )?(\w+) \(", frames, re.M)
              for tid, frames in re.findall(r"LWP (\d+)\):\n((?:#.*\n)+)", output)}
    stacks = rows(folder / "core.vmcore", "bt", "--all")
    assert sorted(theirs) == [stack["tid"] for stack in stacks]
    assert row(folder / "core.vmcore", "summary")["arch"] == arch.machine
    for stack in stacks:
        # gdb gives trap entries no name, and hides inlined calls that an interrupt came just before.
        entry = "(x86|arm|riscv)_(trap_entry|debug_entry|save|restore|vectors)$|kt_arm_deferred"
        ours = [frame["function"].split(".")[0] for frame in stack["frames"]
                if not frame["inlined"] and not re.match(entry, frame["function"])]
        inlined = {frame["function"] for frame in stack["frames"] if frame["inlined"]}
        assert [name for name in theirs[stack["tid"]] if name not in inlined] == [name for name in ours if name not in inlined]


@pytest.mark.parametrize("arch, options", [*((name, ()) for name in ARCHES), ("i386", ("--no-pae",))], indirect=["arch"],
                         ids=[*ARCHES, "i386-no-pae"])
def test_every_facility_works(crashed, arch, options):
    core = of(crashed, arch, "recorder", *options) / "core.vmcore"
    assert row(core, "trace", "--event", "tour.numbers")["text"] == "-1 2 0xfedcba9876543210 0x1000"
    assert functions(rows(core, "profile", "--tid", arch.threads)[0])[:3] == ["tour_spin", "recorder_tour", "scenario_main"]
    assert functions(row(core, "profile", "--trigger", "tour.nap"))[:2] == ["tour_step", "tour_events"]
    assert functions(row(core, "corpses")) == ["user_scribble", "user_crasher", "user_entry"]
    assert row(core, "stackshot")["threads"] == arch.threads and row(core, "sysctl", "bank.hold_ms")["value"] == "8"
    assert sum(task["user_ns"] for task in rows(core, "account", "--by", "task")) > 0


@with_cpus
def test_two_cpus_panic_while_the_threads_are_locked_and_a_third_is_deaf(crashed, arch):
    folder = of(crashed, arch, "deaf-cpu")
    assert (folder / "console.log").read_text().count("Core written") == 1
    running = row(folder / "core.vmcore", "summary")["running"]
    silent = [stack for stack in running if not stack["frames"]]
    assert sum("demo_panic_together" in functions(stack) for stack in running) == 2
    if arch.is_x86:  # Nothing masks an NMI.
        assert not silent and any("demo_go_deaf" in functions(stack) for stack in running)
    else:
        assert silent and all("did not answer" in stack["note"] for stack in silent)
    assert "deaf" in [thread["name"] for thread in rows(folder / "core.vmcore", "threads")]


def test_the_next_boot_finds_the_record_in_ram(crashed, arch, tmp_path):
    folder = of(crashed, arch, "panic", "--append", "kern.reboot_on_panic=1")
    (tmp_path / "second.log").write_text((folder / "console.log").read_text().split("The last boot panicked")[1])
    (tmp_path / "first.log").write_text((folder / "console.log").read_text().split("The last boot panicked")[0])
    assert rows(tmp_path / "second.log", "panic") == rows(tmp_path / "first.log", "panic")
    assert rows(folder / "console.log", "panic") == rows(tmp_path / "first.log", "panic")
    assert row(tmp_path / "second.log", "panic")["message"] == "the demo gave up after 300 ms"


ANSWERS = "panic; bt --all; log; waits; trace; profile; sysctl; account; stackshot; corpses; print demo_bank"


def answers(*target):
    """Without the keys that name the file."""
    return [{key: line[key] for key in line.keys() - {"origin", "target"}} for line in rows(*target, "-c", ANSWERS)]


@pytest.mark.parametrize("form", ["minimal", "compressed"])
def test_a_smaller_core_gives_every_answer(crashed, core, form, tmp_path):
    folder = crashed("null-deref", "--append", f"dump={form}")
    found = answers(folder / "core.vmcore")
    assert {line["command"] for line in found} | {"waits"} == {command.split()[0] for command in ANSWERS.split(";")}
    assert (folder / "core.vmcore").stat().st_size < core.stat().st_size * (0.9 if form == "minimal" else 0.2)
    assert ktinspect(folder / "core.vmcore", "save", "-o", tmp_path / "saved").returncode == 0
    assert answers("-k", folder, tmp_path / "saved") == found
    output = gdb(folder / "kernel.elf", tmp_path / "saved", commands=["backtrace 1", "print demo_counter"])
    assert "demo_null_deref" in output and printed(output) == [str(value(folder / "core.vmcore", "demo_counter"))]


def test_free_and_secret_pages_are_left_out_and_never_pass_for_zeros(core, image):
    for name, why, byte in (("demo_freed", "free", b"2"), ("demo_secret", "secret", b"3")):
        done = ktinspect(core, "memory", name)
        assert done.returncode == 1 and f"as {why}" in done.stderr and 4096 * byte not in core.read_bytes()
        assert "Cannot access memory" in gdb(image, core, commands=[f"x/c {name}"])


def test_a_disk_that_fills_up_keeps_the_record_then_the_stacks_then_the_buffers(core, image, tmp_path):
    data, first = core.read_bytes(), {}
    for size in (*range(1024, 65536, 2048), *range(65536, len(data), 32768)):
        (tmp_path / "cut").write_bytes(data[:size])
        for command in {"panic", "bt --all", "trace", "memory kt_panic"} - first.keys():
            done = ktinspect("-k", image, tmp_path / "cut", *command.split())
            if done.returncode == 0 or (command == "panic" and "demo_null_deref" in done.stdout):
                first[command] = size
    assert first["panic"] < 8192 < first["bt --all"] < len(data) / 6 < first["trace"] < first.get("memory kt_panic", len(data))


def test_with_no_disk_the_core_goes_out_on_the_console(arch, tmp_path):
    must(RUN, "--arch", arch.name, "--cpus", "1", "--disk-kb", "0", "--append", "dump=console dump=minimal", "--out", tmp_path,
         "null-deref", timeout=3 * LIMIT)
    log, lines = tmp_path / "console.log", (tmp_path / "console.log").read_text().splitlines()
    whole = answers(log)
    assert ktinspect(log, "save", "-o", tmp_path / "saved").returncode == 0 and answers(tmp_path / "saved") == whole

    marked = [at for at, line in enumerate(lines) if line.startswith("@KTC:")]
    lost = set(random.Random(1).sample(marked[len(marked) // 2:], 3))
    (tmp_path / "noisy.log").write_text("".join(f"[12:00] {line}\n" for at, line in enumerate(lines) if at not in lost))
    assert rows(tmp_path / "noisy.log", "bt", "--all") == rows(log, "bt", "--all")
    assert "bytes are lost" in ktinspect(tmp_path / "noisy.log").stderr
    assert ktinspect(tmp_path / "noisy.log", "save", "-o", tmp_path / "saved").returncode == 3
    assert ktinspect(tmp_path / "saved").returncode == 3


@pytest.mark.parametrize("options", [(), ("--append", "dump=compressed"), ("--arch", "i386")])
def test_a_core_is_found_in_a_partition_of_a_disk(crashed, options, tmp_path):
    folder = crashed("null-deref", *options)
    junk = bytes(512) + random.Random(2).randbytes(1 << 20) + (folder / "kernel.elf").read_bytes()[:4096]
    (tmp_path / "disk").write_bytes(junk + (folder / "core.vmcore").read_bytes() + junk)
    assert answers("-k", folder, tmp_path / "disk") == answers(folder / "core.vmcore")
    assert f"at byte {len(junk)} of a disk" in row(tmp_path / "disk", "summary")["format"]
