"""What ktinspect and the kernel print of an address is taken back as input."""
import re

import pytest
from harness import ktinspect, parse, row, rows
from lab import lab

OOPS = "amd64-6.1-kdump-oops"


def place(symbol):
    return int(symbol["address"], 16) + symbol["offset"]


def test_each_frame_of_a_backtrace_leads_to_its_pc(core):
    frames = [frame for frame in row(core, "bt")["frames"] if not frame["inlined"]]
    texts = [f"{frame['function']}+{frame['offset']:#x}" for frame in frames]
    assert len(frames) > 2
    for command, address in (("sym {}", place), ("x {} 1", lambda found: int(found["address"], 16))):
        found = rows(core, "-c", ";".join(map(command.format, texts)))
        assert [address(each) for each in found] == [int(frame["pc"], 16) for frame in frames]


def test_an_offset_counts_bytes_but_cs_arithmetic_stays(core):
    def at(text):
        return int(row(core, "x", text, "1")["address"], 16)

    bank, accounts, first = at("demo_bank"), at("demo_bank.accounts"), at("all_threads")
    size = row(core, "p sizeof(demo_bank.accounts[0])")["value"]
    assert [at(text) - bank for text in ("demo_bank+0x18", "demo_bank+24", f"{bank:x}+208", f"{bank:x} - 8")] == [24, 24, 208, -8]
    assert [at("demo_bank.accounts" + text) - accounts for text in ("+0x2", "+2", " + 0x2")] == [2 * size] * 3
    array = "x86_gdt"
    step = row(core, f"p sizeof({array}[0])")["value"]
    assert step > 1 and [at(array + text) - at(array) for text in ("+0x2", "+2", " + 0x2")] == [2, 2 * step, 2 * step]
    assert at("all_threads+0") == first and at("&all_threads+1") == at("&all_threads") + 8


@pytest.mark.parametrize("options", [[], ["--no-debuginfo"]])
def test_each_line_of_linuxs_own_trace_is_an_address(options):
    core = lab(OOPS) / "core.elf"
    log = ktinspect("--no-debuginfo", core, "log").stdout
    lines = sorted(set(re.findall(r"(([\w.]+)\+(0x\w+)/0x\w+(?: \[(\w+)\])?)", log)))
    found = rows(*options, core, "-c", ";".join(f"sym {text}" for text, *_ in lines))
    assert len(lines) > 5 and any(module for *_, module in lines)
    starts = {(each["name"], each["address"]) for each in rows(*options, core, "-c", ";".join(f"sym {n}" for _, n, *_ in lines))}
    for (_, name, offset, module), symbol in zip(lines, found, strict=True):
        assert (name, hex(place(symbol) - int(offset, 16))) in starts and symbol["module"] == (module or None)


def test_a_dotted_name_is_a_symbol_and_another_builds_size_is_refused():
    core = lab(OOPS) / "core.elf"
    cold = rows("--no-debuginfo", core, "sym do_*.cold")[0]
    assert place(row("--no-debuginfo", core, "sym", cold["name"] + "+0x4")) == place(cold) + 4
    for text, complaint in (("schedule+0x4/0x9000", "another build"), ("schedule+0x4/0x8", "another build"),
                            ("schedule+0x4 [loop]", "symbol schedule [loop]")):
        done = ktinspect("--no-debuginfo", core, "sym", text)
        assert done.returncode == 1 and complaint in done.stderr


def test_a_name_of_unsigned_chars_is_text_and_other_bytes_are_not():
    done = ktinspect("--json", "--no-debuginfo", lab(OOPS) / "core.elf", "-c",
                     "p init_task.fs->root.dentry->d_name.name; p (unsigned char *)&init_task.tasks")
    assert [each["string"] for each in parse(done.stdout)] == ["/", None]


def test_an_untyped_name_says_how_to_cast_it():
    done = ktinspect("--no-debuginfo", lab(OOPS) / "core.elf", "p panic_on_oops")
    assert done.returncode == 1 and "(int)panic_on_oops" in done.stderr
