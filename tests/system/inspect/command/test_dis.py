"""`dis` and the faulting instruction, against objdump, gdb and the kernel's own reports."""
import re

import pytest
from harness import ARCHES, BUILD, GDB, build_kernel, ktinspect, must, row, rows
from lab import CORES, lab

OOPS = "amd64-6.1-kdump-oops"
HEAD = ("Unable to handle kernel paging request at virtual address 00000010\nOops: 0000 [#1] SMP\n"
        "CPU: 0 PID: 7 Comm: sh Not tainted 6.1.0 #1\n")
TRACE = "Call Trace:\n caller+0x8/0x20\n"
END = "---[ end trace 0000000000000000 ]---\n"
X86 = "RIP: 0010:victim+0x30/0x80\n"
X86_REGISTERS = ("RAX: 0000000000001000 RBX: 0000000000000003 RCX: 0000000000000000\n"
                 "RDX: 0000000000000000 RSI: 0000000000005000 RDI: 0000000000006000\n")
ARM64 = ("pc : victim+0x30/0x80\nlr : caller+0x8/0x20\nx29: ffff800080003e40\n"
         "x2 : 00000001fffffffe x1 : 0000000000001000 x0 : 0000000000000000\n")
ARM = "PC is at victim+0x30/0x80\npc : [<c0100030>]    lr : [<c0100108>]    psr: 60000013\n"
RISCV = "epc : victim+0x30/0x80\n a0 : 0000000000001000\n s11: 0000000000000000\n"
I386 = "EIP: victim+0x30/0x80\nEAX: 00001000 EBX: fffffffe ECX: c0000000 EDX: 00000000\n"
MACHINES = {"x86_64": X86, "i386": I386, "aarch64": ARM64, "riscv64": RISCV,
            "riscv32": RISCV.replace(8 * "0", "", 1).replace(16 * "0", 8 * "0")}


def plain(text):
    """Without symbols, comments, spacing and the 0x that objdump leaves off an address."""
    return " ".join(re.sub(r"<[^>]*>| # .*|0x", "", text).split())


def logged(tmp_path, text):
    (tmp_path / "log").write_text(HEAD + text + END)
    return tmp_path / "log"


def log_of(tmp_path, image, machine):
    """A report that passes for that image's, so that no kernel need be booted to read its code."""
    build_id = re.search(r"Build ID: (\w+)", must("readelf", "-n", image))[1]
    (tmp_path / "log").write_text(HEAD.replace("6.1.0 #1", f"6.1.0 #1 {build_id}") + machine + TRACE + END)
    return tmp_path / "log"


def test_functions_read_as_in_objdump(tmp_path, arch, crashed):
    build_kernel(arch.name)
    image = BUILD / arch.name / "kernel.elf"
    # A log of Linux on arm would be of A32 code.
    log = crashed("null-deref", "--arch", arch.name) / "console.log" if arch.is_small else log_of(
        tmp_path, image, MACHINES[arch.name])
    for function in ("scenario_main", "kt_vpanic", *["kt_divide"] * arch.is_small):
        listing = must(arch.tool("objdump"), "-w", "--no-show-raw-insn", f"--disassemble={function}", image)
        expected = [(int(at, 16), plain(text.replace("\t", " "))) for at, text in re.findall(r"^ *(\w+):\t(.*)", listing, re.M)]
        found = rows("-k", image, log, "dis", function)
        assert len(found) > 5 and [(int(each["address"], 16), plain(each["text"])) for each in found] == expected
        assert {each["function"] for each in found} == {function} and all(each["line"] for each in found)
        calls = [set(re.findall(r"\s(?:call|bl|jal)\s[^<\n]*<(\w+)>", text))
                 for text in (listing, "\n ".join(each["text"] for each in found))]
        assert calls[0] == calls[1]


def test_arm64s_data_is_named_from_a_page_and_an_offset(tmp_path):
    source = "f: adrp x1, v; add x0, x1, :lo12:v; adrp x1, v; ldr x0, [x1, :lo12:v+8]; adrp x1, v; add x0, x2, :lo12:v"
    must("aarch64-linux-gnu-gcc", "-nostdlib", "-static", "-Wl,--build-id,-e,f", "-xassembler", "-", "-o", tmp_path / "image",
         input=f".global f; .type f, %function; {source}; .size f, .-f; .data; .balign 8; .zero 64; v: .zero 16; .size v, 16\n")
    found = rows("-k", tmp_path / "image", log_of(tmp_path, tmp_path / "image", ARM64), "dis", "f")
    assert [each["text"].partition(" # ")[2] for each in found] == ["", "<v>", "", "<v+0x8>", "", ""]


def test_the_fault_reads_the_address_that_the_kernel_reported(crashed, arch):
    folder = crashed("null-deref", *([] if arch.name == "x86_64" else ["--arch", arch.name]))
    names, words = ("request->id", "request"), "request->id, and request is NULL"
    if arch.name == "i386":  # The argument lives on the stack, so no register is known to hold it.
        names, words = (None, None), "through eax, and eax is NULL"
    for target, origin in (("core.vmcore", "memory"), ("console.log", "image")):
        panic = row(folder / target, "panic")
        instruction = panic["instruction"]
        assert (instruction["address"], instruction["origin"]) == (panic["frames"][0]["pc"], origin)
        (access,) = instruction["accesses"]
        assert access["reads"] and not access["writes"]
        assert int(access["address"], 16) == int(re.search(r"0x\w+", panic["message"])[0], 16)
        assert (access["expression"], access["pointer"], int(access["base"], 16)) == (*names, 0)
        assert "request" not in names or f"; reads {words}" in ktinspect(folder / target, "summary").stdout
        (current,) = [each for each in rows(folder / target, "dis") if each["current"]]
        assert current == instruction | {"accesses": None}
    assert f"read {words}" in rows(folder / "core.vmcore", "why")[0]["text"]


def test_a_call_to_panic_has_no_faulting_instruction(crashed):
    assert rows(crashed("deadlock") / "core.vmcore", "panic")[0]["instruction"] is None


def test_a_chosen_frame_is_shown_at_its_return_address(core):
    frames = row(core, "bt")["frames"]
    number = next(at for at, frame in enumerate(frames) if at and not frame["inlined"])
    found = rows(core, "-c", f"frame {number}; dis")[1:]
    at = [each["current"] for each in found].index(True)
    assert found[at]["address"] == frames[number]["pc"] and f"<{frames[0]['function']}>" in found[at - 1]["text"]


def test_a_count_starts_at_the_place(core):
    whole = rows(core, "dis scenario_main")
    assert rows(core, "dis -n 3 scenario_main") == whole[:3]
    assert [each["text"] for each in rows(core, "dis", "-n", "2", whole[4]["address"])] == [each["text"] for each in whole[4:6]]
    assert [ktinspect(core, "dis", *words).returncode for words in (["-n", "0"], ["0x10"], ["no_such_function"])] == [2, 1, 1]


def test_linuxs_code_is_as_gdb_sees_it_in_memory(monkeypatch):
    """With no vmlinux, so gdb's names are those that ktinspect gave it from kallsyms."""
    monkeypatch.setenv("KTINSPECT_GDB", GDB)
    core = lab(OOPS) / "core.elf"
    found = rows("--no-debuginfo", core, "dis do_exit")
    done = ktinspect("--no-debuginfo", core, "gdb", "-nx", "-batch", "-ex", f"x/{len(found)}i do_exit", "-ex", "bt 1",
                     "-ex", "x/s &linux_banner")
    expected = re.findall(r"^ +(0x\w+) <do_exit(?:\+\d+)?>:\t(.*)", done.stdout, re.M)
    assert len(found) > 100 and [(each["address"], plain(each["text"])) for each in found] == [
        (at, plain(text)) for at, text in expected]
    assert re.findall(r"call +0x\w+ <([\w.]+)>", done.stdout).count("exit_signals") == 1
    assert sum(each["text"].endswith(" <exit_signals>") for each in found) == 1
    assert re.search(r"#0 .* in ktlab_complete", done.stdout) and '"Linux version 6.1' in done.stdout
    assert found[0]["text"].startswith("nop")  # The image has a call to __fentry__ there.


@pytest.mark.parametrize("name", [name for name in CORES if re.search("-(oops|irq)", name)])
def test_a_log_quotes_the_code_that_the_core_has(name):
    folder = lab(name)
    in_core = {each["offset"]: each for each in rows(folder / "core.elf", "dis")}
    # The size that a log gives a function includes the padding after it.
    in_log = [each for each in rows("--no-debuginfo", folder / "console.log", "dis") if each["offset"] <= max(in_core)]
    # On these, few boundaries before the pc can be proved.
    assert len(in_log) > (0 if name.startswith(("s390x", "riscv64")) else 3) and {each["origin"] for each in in_log} == {"log"}
    assert all((each["bytes"], each["current"]) == (in_core[each["offset"]]["bytes"], in_core[each["offset"]]["current"])
               for each in in_log)


@pytest.mark.parametrize("before, after, text", [
    ("EIP: victim+0x30/0x80\nCode: 55 89 e5 <8b> 40 10 5d\n", "", "mov 0x10(%eax),%eax"),
    ("RIP: 0010:[<ffffffff81000030>] victim+0x30/0x80\n", "Code: 55 <e8> 0b 00 00 00\n", "call 0xffffffff81000040 <victim+0x40>"),
    (X86 + "Code: 55 <e8> 00 10 00 00\n", "", "call <?>"),
    (ARM64, "Code: ???????? d503201f f9400c00 (b9401800)\n", "ldr w0, [x0, #24]"),
    (ARM, "Code: e5903000 (e5930010)\n", "ldr r0, [r3, #16]"),
    (RISCV, "Code: 0001 0001 (3503) 0105 8082\n", "ld a0,16(a0)"),
    ("NIP [c000000000000030] victim+0x30/0x80\nGPR00: 0000000000000000\n",
     "Code: 60000000 <e8630010> 4e800020\n", "ld r3,16(r3)"),
    ("NIP [c000000000000030] victim+0x30/0x80\nGPR00: 0000000000000000\n",
     "Instruction dump:\n" + "XXXXXXXX " * 8 + "\n" + "60000000 " * 4 + "<e8630010> 4e800020 \n", "ld r3,16(r3)"),
    ("$ 0   : 00000000 00000001\nepc   : 80000030 victim+0x30/0x80\n", "Code: 00000000 <8c820010> 03e00008\n", "lw v0,16(a0)"),
    # Cut short, unmarked, Thumb, and a process's code or another frame's.
    (X86 + "Code: 55 <48> 8b\n", "", None),
    (X86 + "Code: 55 48 8b 00\n", "", None),
    (ARM, "Code: 4604 (6903) 4604 4604\n", None),
    (X86, "RIP: 0033:0x7f0000001000\nCode: 0f 05 <48> 8b 00\n", None),
    (X86, "RIP: 0010:other+0x4/0x10\nCode: 0f 05 <48> 8b 00\n", None),
    (X86 + "Code: Bad RIP value.\n", "Code: 0f 05 <48> 8b 00\n", None),
])
def test_a_code_line_gives_the_faulting_instruction(tmp_path, before, after, text):
    instruction = row(logged(tmp_path, before + TRACE + after), "panic")["instruction"]
    assert (instruction and instruction["text"]) == text


@pytest.mark.parametrize("machine, source, expected", [
    ("x86_64", "mov -8(%rax,%rbx,4),%ecx", ["r 0x1004"]),
    ("x86_64", "movq $1,0x10(%rax)", ["w 0x1010"]),
    ("x86_64", "lock incl (%rax)", ["rw 0x1000"]),
    ("x86_64", "cmpb $0,0x20(,%rbx,8)", ["r 0x38"]),
    ("x86_64", "rep movsb", ["r 0x5000", "w 0x6000"]),
    ("x86_64", "call *8(%rax)", ["r 0x1008"]),
    ("x86_64", "mov 0x18,%eax", ["r 0x18"]),
    ("x86_64", "mov %gs:(%rax),%eax", ["r None"]),
    ("x86_64", "mov (%eax),%eax", ["r None"]),
    ("x86_64", "mov 8(%rip),%eax", ["r None"]),
    ("x86_64", "lock bts %rbx,(%rax)", ["rw None"]),
    ("x86_64", "lea 8(%rax),%rbx", []),
    ("x86_64", "call *%rax", []),
    ("x86_64", "ud2", []),
    ("i386", "mov 8(%eax,%ebx,4),%ecx", ["r 0x1000"]),
    ("i386", "incl 0xc0200000(%eax)", ["rw 0xc0201000"]),
    ("i386", "mov %edx,0x40000010(%ecx)", ["w 0x10"]),
    ("i386", "mov %fs:(%eax),%eax", ["r None"]),
    ("aarch64", "ldp x3, x4, [x1, #-16]!", ["r 0xff0"]),
    ("aarch64", "str x3, [x1], #8", ["w 0x1000"]),
    ("aarch64", "ldr x3, [x1, w2, sxtw #3]", ["r 0xff0"]),
    ("aarch64", "ldrb w3, [x1, w2, uxtw]", ["r 0x100000ffe"]),
    ("aarch64", "strh w3, [x1, x2, lsl #1]", ["w 0x400000ffc"]),
    ("aarch64", ".arch armv8.1-a; casal x3, x4, [x1]", ["rw 0x1000"]),
    ("aarch64", "prfm pldl1keep, [x1]", []),
    ("riscv64", "sd a1,-8(a0)", ["w 0xff8"]),
    ("riscv64", "lw a1,16(zero)", ["r 0x10"]),
    ("riscv64", "amoadd.w a1,a2,(a0)", ["rw 0x1000"]),
    ("riscv64", "jalr 8(a0)", []),
])
def test_memory_operands_are_worked_out_from_the_registers(tmp_path, machine, source, expected):
    arch = ARCHES[machine]
    must(arch.tool("as"), *["--32"] * (arch.word == 4), "-o", tmp_path / "o", input=source + "\n")
    must(arch.tool("objcopy"), "-O", "binary", "-j", ".text", tmp_path / "o")
    code, width = (tmp_path / "o").read_bytes(), arch.breakpoint_kind
    first, *rest = [code[at:at + width][::-1].hex() for at in range(0, len(code), width)]
    line = f"Code: <{first}> {' '.join(rest)}\n"
    text = {"x86_64": X86 + line + X86_REGISTERS + TRACE, "aarch64": ARM64 + TRACE + line, "riscv64": RISCV + TRACE + line,
            "i386": I386 + TRACE + line}
    accesses = row(logged(tmp_path, text[machine]), "panic")["instruction"]["accesses"]
    assert [f"{'r' * each['reads']}{'w' * each['writes']} {each['address'] and hex(int(each['address'], 16))}"
            for each in accesses] == expected


def test_a_quotation_that_begins_within_an_instruction_shows_only_proved_boundaries(tmp_path):
    whole = ["48b81122334455667788", "4889c7", "488b4710", "31d2", "4885c0", "7405", "488b7808", "4889fe", "4889c1"]
    starts = {len("".join(whole[:at])) // 2 - len("".join(whole)) // 2 + 0x30: code for at, code in enumerate(whole)}
    for cut in range(1, 10):
        quoted = " ".join(re.findall("..", "".join(whole))[cut:])
        *before, current = rows(logged(tmp_path, f"{X86}Code: {quoted} <48> 8b 00\n{TRACE}"), "dis")
        assert current["current"] and before and all(starts[each["offset"]] == each["bytes"] for each in before)


def test_with_no_library_only_dis_fails(core, monkeypatch):
    monkeypatch.setenv("KTINSPECT_OPCODES", "/nonexistent")
    done = ktinspect(core, "dis")
    assert done.returncode == 1 and "install binutils-multiarch" in done.stderr
    assert row(core, "panic")["instruction"] is None and row(core, "summary")["first_panic"]["instruction"] is None
