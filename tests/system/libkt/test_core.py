"""The example kernel's cores, as ktinspect, gdb and binutils each read them."""
import re
import shutil

import pytest
from harness import BUILD, ROOT, crash, functions, gdb, ktinspect, must, parse, printed, row, rows, value, with_code_from_image

BELOW_SCENARIO = ["scenario_main", "thread_main", "x86_thread_entry"]
NULL_DEREF = ["demo_null_deref", "complete_request", "null_deref", *BELOW_SCENARIO]


def gdb_stacks(image, core):
    """Each thread's frames as (function, file, line), by tid."""
    output = gdb(image, core, commands=["set print frame-arguments none", "thread apply all backtrace"])
    return {
        int(tid): [(name, file.removeprefix(f"{ROOT}/"), int(line))
                   for name, file, line in re.findall(r"(\w+) \(.*\) at (\S+):(\d+)$", body, re.M)]
        for tid, body in re.findall(r"^Thread \d+ \(LWP (\d+)\):\n((?:.+\n)+)", output, re.M)
    }


@pytest.mark.parametrize("scenario, message, stack", [
    ("null-deref", "page fault: read of address 0x0", NULL_DEREF),
    ("null-call", "page fault: jump to address 0x0", [None, "demo_null_call", *BELOW_SCENARIO]),
    ("panic", "the demo gave up after 300 ms", ["kt_panic_with", "demo_panic", *BELOW_SCENARIO]),
])
def test_the_core_and_the_console_tell_the_same_story(crashed, scenario, message, stack):
    folder = crashed(scenario)
    panic = row(folder / "core.vmcore", "panic")
    assert (panic["message"], panic["name"], functions(panic), panic["note"]) == (message, "scenario", stack, None)
    assert panic["signature"].startswith("1:") and "demo_" in panic["signature"]
    assert row(folder / "console.log", "panic") == with_code_from_image(panic)
    assert row(folder / "core.vmcore", "bt")["frames"] == panic["frames"]


def test_a_stack_overflow_gives_a_core_and_its_whole_stack(crashed):
    panic = row(crashed("stack-overflow") / "core.vmcore", "panic")
    assert panic["message"].startswith("stack overflow")
    assert functions(panic).count("demo_recurse") > 50 and functions(panic)[-3:] == BELOW_SCENARIO
    assert "stops early" in row(crashed("stack-overflow") / "console.log", "panic")["note"]


def test_two_panics_at_once_give_one_core(crashed):
    folder = crashed("double-panic")
    console = (folder / "console.log").read_text()
    assert console.count("\npanic: ") == console.count("\nWriting the core\nCore written") == 1
    # The loser may have been stopped just short of its own call to panic.
    on_cpus = [thread for thread in rows(folder / "core.vmcore", "bt", "--all") if thread["on_cpu"]]
    assert sum("demo_double_panic" in functions(thread) for thread in on_cpus) == 2
    assert f"\npanic: {rows(folder / 'core.vmcore', 'panic')[0]['message']}\n" in console


@pytest.mark.parametrize("cpus", [1, 4, 16])
def test_the_summary_fits_a_screen(crashed, cpus):
    core = crashed("null-deref", "--cpus", str(cpus)) / "core.vmcore"
    text = ktinspect(core).stdout
    assert len(text.splitlines()) <= 24 and max(map(len, text.splitlines())) <= 100
    for part in ("libkt example", "page fault", "demo_null_deref", "scenario.c:", '"scenario"', "scenario: null-deref"):
        assert part in text
    assert ("\nCPU " in text) == (cpus > 1)
    summary = row(core, "summary")
    assert [summary[key] for key in ("kernel", "arch", "cpus", "threads")] == ["kt", "x86_64", cpus, cpus + 9]
    assert [cpu["cpu"] for cpu in summary["running"]] == list(range(cpus))


def test_gdb_opens_the_core_by_itself_on_the_thread_that_crashed(image, core):
    output = gdb(image, core, commands=["backtrace 1", "print $_inferior_thread_count", "print $rip"])
    assert "warning" not in output and "#0  demo_null_deref" in output
    assert printed(output)[0] == "13" and row(core, "panic")["registers"]["rip"] in printed(output)[1]
    assert must("readelf", "--notes", core).count("NT_PRSTATUS") == 13


def check_stacks_against_gdb(folder):
    theirs = gdb_stacks(folder / "kernel.elf", folder / "core.vmcore")
    threads = rows(folder / "core.vmcore", "bt", "--all")
    assert sorted(theirs) == [thread["tid"] for thread in threads] and len(threads) == 13
    for thread in threads:
        # gdb shows trap entries without a name.
        ours = [(frame["function"].split(".")[0], frame["file"], frame["line"])
                for frame in thread["frames"] if frame["function"] not in ("x86_trap_entry", "x86_vectors")]
        assert thread["note"] is None
        # gdb hides inlined calls that an interrupt came just before, so only two threads can be compared in full.
        # It also cannot know that a sleeper's pc is a return address, and gives that frame the next line.
        if thread["name"] in ("scenario", "init"):
            assert ours[not thread["on_cpu"]:] == theirs[thread["tid"]][not thread["on_cpu"]:]
        own = {frame["function"].split(".")[0] for frame in thread["frames"] if not frame["inlined"]}
        assert [name for name, _, _ in ours if name in own] == [name for name, _, _ in theirs[thread["tid"]] if name in own]


def test_backtraces_agree_with_gdb(core):
    check_stacks_against_gdb(core.parent)


def layout(core):
    return [(member["name"], member["offset"], member["size"]) for member in row(core, "type", "struct thread")["members"]]


@pytest.mark.parametrize("name, compiler, flags", [
    ("clang-dwarf5", "clang", "-O2 -gdwarf-5"),
    ("gcc-dwarf4", "gcc", "-O1 -gdwarf-4 -gz"),
])
def test_other_compilers_and_dwarf_give_the_same_answers(tmp_path, core, name, compiler, flags):
    crash(tmp_path, "null-deref", KT_BUILD=str(BUILD / name), KERNEL_CC=compiler, KERNEL_CFLAGS=flags)
    other = tmp_path / "core.vmcore"
    check_stacks_against_gdb(tmp_path)
    assert functions(row(other, "panic")) == functions(row(tmp_path / "console.log", "panic")) == NULL_DEREF
    assert row(other, "panic")["signature"] == row(core, "panic")["signature"]
    assert layout(other) == layout(core)
    assert value(other, "cpu_stats.ticks") > 0

    refusal = ktinspect("-k", tmp_path / "kernel.elf", core, "bt")
    assert (refusal.returncode, refusal.stdout) == (1, "")
    assert all(row(target, "summary")["build_id"] in refusal.stderr for target in (core, other))
    forced = ktinspect("--force", "-k", tmp_path / "kernel.elf", core, "log")
    assert forced.returncode == 0 and "may be wrong" in forced.stderr


def test_expressions_agree_with_gdb(image, core):
    expressions = [
        "demo_counter", "demo_bank.accounts[2].balance", "sizeof(struct thread)", "all_threads->next->tid",
        "(long)&demo_bank.accounts[1]", "*(unsigned char *)demo_tick + 0", "(int)all_threads->state * -3",
    ]
    theirs = printed(gdb(image, core, commands=[f"print {text}" for text in expressions]))
    assert [str(value(core, text)) for text in expressions] == theirs


def test_print_gives_values_in_the_shape_of_their_types(core):
    thread = value(core, "*all_threads")
    assert (thread["name"], thread["is_idle"], thread["waits_for"]) == ("idle/0", 1, "0x0")
    assert len(value(core, "demo_bank")["accounts"]) == 3
    assert row(core, "print", "demo_bank.accounts[0].owner")["string"] == "alpha"
    assert "KT_THREAD_RUNNING" in ktinspect(core, "p", "current_thread->state").stdout


def test_per_cpu_variables_belong_to_their_cpus(core):
    for thread in row(core, "summary")["running"]:
        assert value(core, f"per_cpu(current_thread, {thread['cpu']})->name") == thread["name"]
        assert row(core, "print", "--cpu", thread["cpu"], "current_thread")["value"] == thread["address"]
    own = row(core, "print", "current_thread->name")
    assert (own["value"], own["cpu"]) == ("scenario", row(core, "panic")["cpu"])
    assert "CPU 4" in ktinspect(core, "print", "per_cpu(current_thread, 4)").stderr


def test_symbols_and_memory_agree_with_binutils(image, core):
    address, size = (int(word, 16) for word in re.search(r"^(\w+) (\w+) T demo_tick$", must("nm", "-S", image), re.M).groups())
    symbol = row(core, "sym", "demo_tick")
    assert (int(symbol["address"], 16), symbol["size"]) == (address, size)
    assert must("addr2line", "-e", image, hex(address)).strip().endswith(f"{symbol['file']}:{symbol['line']}")
    assert row(core, "sym", f"{address + 2:x}")["offset"] == 2
    assert {"demo_tick", "demo_counter"} < {found["name"] for found in rows(core, "sym", "demo_*")}

    listing = must("objdump", "-d", f"--start-address={address}", f"--stop-address={address + size}", image)
    code = "".join(re.findall(r":\t([0-9a-f ]+)", listing)).replace(" ", "")
    assert "".join(line["bytes"] for line in rows(core, "memory", "demo_tick", size)) == code


def test_a_guard_page_is_not_shown_as_zeros(core):
    assert len(rows(core, "memory", "(long)&data_end - 32", "64", status=3)) == 2
    assert "not mapped" in ktinspect(core, "memory", "(long)&data_end").stderr
    partly = row(core, "print", "*(long (*)[2])((long)&data_end - 8)", status=3)
    assert partly["value"][0] is not None and partly["value"][1] is None


def test_the_log_is_what_the_kernel_printed(core, console):
    # The panic may have cut the last one short.
    printed_lines = re.findall(r"^\[ *[\d.]+\] .*\n", console.read_text(), re.M)[:-1]
    assert len(printed_lines) >= 5
    assert ktinspect(core, "log").stdout.startswith("".join(printed_lines))
    assert row(core, "log", "-n", "1")["text"] == "scenario: null-deref"


def test_panic_log_and_threads_need_no_kernel_image(tmp_path, core):
    crash(tmp_path, "panic")
    moved = tmp_path / "elsewhere/core"
    moved.parent.mkdir()
    shutil.move(tmp_path / "core.vmcore", moved)
    with_image = rows(moved, "-c", "log; threads; panic")
    assert with_image[-1]["frames"][0]["function"], "the image is found at the path that the core records"
    (tmp_path / "kernel.elf").unlink()

    done = ktinspect("--json", moved, "-c", "log; threads; panic")
    without = parse(done.stdout)
    assert done.returncode == 0 and "give it with -k" in done.stderr
    assert without[:-1] == with_image[:-1] and without[-1]["message"] == with_image[-1]["message"]
    assert [frame["pc"] for frame in without[-1]["frames"]] == [frame["pc"] for frame in with_image[-1]["frames"]]
    assert set(functions(without[-1])) == {None}
    assert ktinspect(moved, "print", "demo_counter").returncode == 1


def test_a_stripped_image_still_gives_names(tmp_path, image, core):
    must("strip", "--strip-debug", "-o", tmp_path / "stripped", image)
    done = ktinspect("-k", tmp_path, core, "-c", "bt; log")
    assert done.returncode == 0 and "demo_null_deref" in done.stdout and "no debug information" in done.stderr


def test_a_corrupt_image_is_named_and_still_gives_names(tmp_path, image, core):
    (tmp_path / "junk").write_bytes(bytes([8, 0, 0, 0, 5, 0, 8, 0, 0, 0, 0, 0]) + b"\x55" * 40)
    must("objcopy", f"--update-section=.debug_rnglists={tmp_path / 'junk'}", image, tmp_path / "image")
    done = ktinspect("-k", tmp_path / "image", core, "bt")
    assert done.returncode == 0 and "demo_null_deref" in done.stdout and "is corrupt" in done.stderr


def test_a_full_dump_device_leaves_a_core_that_says_it_is_cut(tmp_path):
    crash(tmp_path, "null-deref", "--disk-kb", "100")
    assert "cut short by a full device" in (tmp_path / "console.log").read_text()
    done = ktinspect(tmp_path / "core.vmcore")
    assert done.returncode == 3 and "cut short at 102400" in done.stderr
    assert "null_deref+" in done.stdout and "scenario: null-deref" in done.stdout


def test_a_core_cut_anywhere_answers_rightly_or_says_what_is_missing(tmp_path, image, core):
    data, cut = core.read_bytes(), tmp_path / "cut"
    commands = ["panic", "log", "threads", "bt --all", "print demo_bank"]
    whole = {command: ktinspect("--json", core, *command.split()).stdout for command in commands}
    statuses = set()
    for size in [*range(1, 20000, 397), *range(20000, len(data), len(data) // 50)]:
        cut.write_bytes(data[:size])
        for command in [*commands, "summary"]:
            done = ktinspect("--json", "-k", image, cut, *command.split())
            statuses.add(done.returncode)
            assert "cut short" in done.stderr and bool(done.stdout) == (done.returncode != 1), (size, command)
            if done.returncode == 0 and command != "bt --all":
                assert done.stdout == whole[command], (size, command)
    assert statuses == {0, 1, 3}


def test_gdb_by_way_of_ktinspect_shows_neither_old_data_nor_an_unsaved_register(tmp_path, image, core):
    """The disk is as a dump that lost its power leaves it: the count stops short, and old data follows."""
    data = bytearray(core.read_bytes())
    address = int(row(core, "print", "demo_counter")["address"], 16)
    loads = [[int(field, 16) for field in fields]
             for fields in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", must("readelf", "-lW", core))]
    (cut,) = [(offset + address - start) // 4096 * 4096 for offset, start, size in loads if start <= address < start + size]
    data[cut:] = b"\x77" * (len(data) - cut)
    data[80:88] = cut.to_bytes(8, "little")
    (tmp_path / "disk").write_bytes(data)
    commands = ["print/x demo_counter", "thread apply all -q -s info registers rax", "print $rip"]
    done = ktinspect("-k", image, tmp_path / "disk", "gdb", "-nx", "-batch", *(f"-ex={command}" for command in commands))
    assert "Cannot access memory" in done.stderr and "7777" not in done.stdout and "demo_null_deref" in done.stdout
    known = [line for line in done.stdout.splitlines() if line.startswith("rax") and "<unavailable>" not in line]
    # A CPU that was spinning stops itself by a call, which does not keep rax.
    trapped = [stack for stack in rows(core, "bt", "--all") if stack["on_cpu"] and functions(stack)[0] != "kt_poll_stop"]
    assert 1 <= len(known) == len(trapped) <= 4 < done.stdout.count("rax")
