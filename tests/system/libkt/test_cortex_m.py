"""Cortex-M in bare firmware, which has what the example kernel lacks: flash, nested handlers and both stacks."""
import contextlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, LIMIT, ROOT, build_kernel, functions, gdb, ktinspect, must, printed, row, rows, wait_until

SOURCES = Path(__file__).with_name("firmware")
# The machine, its CPU, and where its flash, RAM, UART and that's interrupt are.
BOARDS = {
    "m4": ("mps2-an386", "cortex-m4", 0, 0x20000000, 0x40004000, 0),
    "m33": ("mps2-an505", "cortex-m33", 0x10000000, 0x38000000, 0x50200000, 32),
}
STUB = "stepped-by-libkt"
TO_THREAD = ["act", "thread_main", "reset"]
TO_HANDLER = ["act", "inner_handler", "raise", "outer_handler", "interrupted", "call_misaligned", "thread_main", "reset"]


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    """An image for a board. Only the architecture's own files differ in ARMv8-M, so the rest is the example's libkt."""
    build_kernel("cortex-m")
    folder = tmp_path_factory.mktemp("firmware")
    # With no -g, since gas would give its functions odd addresses in DWARF.
    must("arm-linux-gnueabi-gcc", "-mcpu=cortex-m4", "-mfloat-abi=softfp", f"-I{ROOT}/examples/kernel", "-c", SOURCES / "thumb.S",
         "-o", folder / "thumb.o")

    def image_for(board, code="flash"):
        _, cpu, flash, ram, uart, irq = BOARDS[board]
        image = folder / f"{board}-{code}.elf"
        own = [ROOT / "stub/arch/cortex-m" / name for name in ("cpu.c", "entry.c") if board == "m33"]
        extra = {"flash": [], "ram": ["-DCODE_IS_WRITABLE"], "fpb": [SOURCES / "fpb_model.c", "-Wl,--wrap=kt_memory_read"],
                 "small": ["-DCODE_IS_WRITABLE", "-DKT_SMALL"]}[code]
        libkt = BUILD / ("sizes/small" if code == "small" else "") / "cortex-m/libkt.a"
        if not image.exists():
            must("arm-linux-gnueabi-gcc", f"-mcpu={cpu}", "-mthumb", "-mfloat-abi=softfp", "-mfpu=fpv4-sp-d16", "-g", "-O1",
                 "-ffreestanding", "-fno-pie", "-nostdlib", "-static", f"-DUART_BASE={uart}U", f"-DUART_IRQ={irq}",
                 *(f"-I{ROOT / path}" for path in (".", "stub/include", "examples/kernel")), f"-L{ROOT / 'stub'}",
                 f"-Wl,--defsym=flash_start={flash},--defsym=ram_start={ram},--build-id,--gc-sections,-z,noexecstack",
                 f"-T{SOURCES / 'firmware.ld'}", SOURCES / "firmware.c", folder / "thumb.o", *extra, *own,
                 ROOT / "examples/kernel/string.c", libkt, "-o", image)
        return image

    return image_for


def qemu(image, command, log, *options):
    return ["qemu-system-arm", "-accel", "tcg", "-machine", BOARDS[image.name.split("-")[0]][0], "-nodefaults", "-nic", "none",
            "-display", "none", "-kernel", image, "-chardev", f"file,id=log,path={log}",
            "-semihosting-config", f"enable=on,target=native,chardev=log,arg={command}", *options]


def crash(image, command, folder):
    """The console's log with the record alone, and with the core too."""
    must(*qemu(image, command, folder / "core.log"))
    (folder / "record.log").write_text((folder / "core.log").read_text().split("Writing the core")[0])
    return folder / "record.log", folder / "core.log"


@contextlib.contextmanager
def running(image, command, *options):
    """Yields the socket of libkt's stub, or with "-S" that of QEMU's."""
    folder = Path(tempfile.mkdtemp())
    line = f"unix:{folder}/s,server=on,wait=off"
    process = subprocess.Popen(["timeout", str(LIMIT), *qemu(image, command, folder / "log", *options, "-gdb" if options else
                                                             "-serial", line)], stdin=subprocess.DEVNULL)
    try:
        wait_until((folder / "s").exists, "QEMU to start")
        yield folder / "s"
    finally:
        process.terminate()
        process.wait(LIMIT)
        shutil.rmtree(folder)


def debug(image, command, *commands, options=()):
    with running(image, command, *options) as socket:
        return gdb(image, commands=["set remotetimeout 30", f"target remote {socket}", *commands, "disconnect"])


def backtrace(output):
    return re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+) \(", output, re.M)


@pytest.mark.parametrize("board, command, words, top", [
    ("m4", "divide", r"usage fault: division by zero \(exception 3, CFSR 0x2000000, HFSR 0x40000000\)", ["divide"]),
    ("m4", "undefined", r"usage fault: undefined instruction \(exception 6,", ["undefined"]),
    ("m4", "unaligned", "usage fault: unaligned access", ["unaligned"]),
    ("m4", "wild_read", "bus fault: access to address 0x70000008 ", ["wild_read"]),
    ("m4", "arm_call", "usage fault: jump without the Thumb bit to address 0x", ["divide", "arm_call"]),
    ("m4", "no_fpu", "usage fault: the FPU or coprocessor is off", ["no_fpu"]),
    ("m4", "breakpoint", "breakpoint with no debugger", ["breakpoint"]),
    ("m4", "masked_svc", "hard fault, such as an SVC", ["masked_svc"]),
    ("m4", "guarded", "memory protection fault: access to address 0x20018044 ", ["guarded"]),
    ("m4", "wild_read-nested", "bus fault", ["wild_read"]),
    ("m4", "give_up-nested", "gave up", ["kt_panic", "give_up"]),
    ("m33", "wild_read-nested", "bus fault", ["wild_read"]),
    ("m33", "give_up", "gave up", ["kt_panic", "give_up"]),
    ("m33", "large_frame", "stack overflow: sp reached its limit", ["large_frame"]),
    ("m33", "large_frame-nested", "stack overflow: sp reached its limit", ["large_frame"]),
])
def test_a_fault_is_told_in_words_and_unwound_to_the_reset(firmware, board, command, words, top, tmp_path):
    for log in crash(firmware(board), command, tmp_path):
        panic = row("-k", firmware(board), log, "panic")
        assert re.match(words, panic["message"])
        assert functions(panic) == top + (TO_HANDLER if "nested" in command else TO_THREAD) and not panic["note"]
        assert row("-k", firmware(board), log, "log")["text"] == f"about to do {command}"
    assert "Core written" in log.read_text()


@pytest.mark.parametrize("board, command, words", [
    ("m4", "wild_stack", "stack overflow, or a bad stack pointer: no memory for stacking at address 0x700000e0"),
    ("m4", "wild_stack-nested", "stack overflow, or a bad stack pointer"),
    ("m4", "bad_return-nested", "usage fault: bad return from an exception"),
    ("m33", "recurse", "stack overflow: sp reached its limit near address 0x38018000"),
    ("m33", "recurse-nested", "stack overflow: sp reached its limit near address 0x38019000"),
])
def test_a_frame_that_the_cpu_could_not_stack_is_not_made_up(firmware, board, command, words, tmp_path):
    for log in crash(firmware(board), command, tmp_path):
        panic = row("-k", firmware(board), log, "panic")
        assert panic["message"].startswith(words) and not panic["frames"] and "could not stack" in panic["note"]
        assert {"sp", "r4"} <= panic["registers"].keys() and not {"pc", "lr", "r0"} & panic["registers"].keys()
    assert "Core written" in log.read_text()


def test_with_no_image_only_the_pc_is_shown(firmware, tmp_path):
    for log in crash(firmware("m4"), "wild_read-nested", tmp_path):
        stack = row(log, "bt")
        assert len(stack["frames"]) == 1 and "only the kernel's image" in stack["note"]


def test_why_reads_the_instruction_from_flash_that_is_in_no_core(firmware, tmp_path):
    _, log = crash(firmware("m4"), "wild_read", tmp_path)
    assert re.search(r"wild_read\+0x\w+ read through (r\d)\+0x8, and \1 is 0x70000000",
                     ktinspect("-k", firmware("m4"), log, "why").stdout)
    assert "bus fault" in ktinspect("-k", firmware("m4"), log, "print", "meanings[8].kind").stdout


def test_gdb_unwinds_a_core_through_both_stacks(firmware, tmp_path):
    _, log = crash(firmware("m4"), "wild_read-nested", tmp_path)
    assert rows("-k", firmware("m4"), log, "save", "-o", tmp_path / "core")
    # A core's notes have no place for psp.
    assert backtrace(gdb(firmware("m4"), tmp_path / "core", commands=["bt"]))[1:6] == ["wild_read", *TO_HANDLER[:4]]
    served = gdb(firmware("m4"), commands=[f"target remote | {BUILD}/ktinspect -k {firmware('m4')} {log} serve -", "bt"])
    assert backtrace(served) == ["wild_read", *TO_HANDLER], served


@pytest.mark.parametrize("board, code", [("m4", "fpb"), ("m33", "ram")])
def test_each_step_leaves_the_registers_as_qemus_own_step_does(firmware, board, code, tmp_path):
    names = [*(f"$r{number}" for number in range(13)), "$sp", "$pc", "$xpsr & ~0x100000"]  # Only a frame has SFPA.
    (tmp_path / "steps.gdb").write_text(f"""
        tbreak *torture + 44
        continue
        while $pc != &torture_end
            printf "at{len(names) * ' %x'}\\n", {', '.join(names)}
            stepi
        end""")
    image, script = firmware(board, code), f"source {tmp_path}/steps.gdb"
    theirs, ours = (re.findall("^at .*", debug(image, command, script, options=options), re.M)
                    for command, options in (("stepped", ["-S"]), (STUB, [])))
    assert len(theirs) > 250 and ours == theirs


@pytest.mark.parametrize("code", ["ram", "fpb"])
def test_steps_pass_an_exclusive_store_and_an_exception_return(firmware, code):
    output = debug(firmware("m4", code), STUB, "tbreak *&torture_end", "continue", *6 * ["stepi"], "print $pc == &torture_stored",
                   "print $r5", "print *(int *)$r2", "tbreak *torture_irq", "continue", "bt", *3 * ["stepi"],
                   "print $pc <= &torture_interrupted && $pc > &torture_stored", "print $r4", "print $xpsr & 0x1ff")
    assert printed(output) == ["1", "1", "7", "1", "1", "0"] and "<signal handler called>" in output, output


def test_flash_takes_a_breakpoint_for_each_comparator_but_that_of_steps(firmware):
    places = ["leaf", "pops_short", "pops_long", "pops_one"]
    output = debug(firmware("m4", "fpb"), STUB, *(f"break *{place}" for place in places), "continue", "delete 1",
                   *3 * ["continue"], "delete", "tbreak *&torture_interrupted", "continue",
                   *2 * ["stepi", "print $pc == (char *)&torture_interrupted + 2"])
    assert output.count("Cannot insert breakpoint") == 1, output
    assert re.findall(r"^Breakpoint (\d), ", output, re.M) == list("234"), output
    # With PRIMASK set a real part may ignore the FPB, so the step over cpsid is refused.
    assert printed(output) == ["1", "1"] and "cannot run so" in output, output


def test_flash_with_no_fpb_refuses_breakpoints_and_writes(firmware):
    output = debug(firmware("m4"), STUB, "break *leaf", "continue", "set var *(short *)act = 0",
                   "print *(short *)act != 0")
    assert "Cannot insert breakpoint" in output and printed(output) == ["1"], output


@pytest.mark.parametrize("board", BOARDS)
def test_the_lines_interrupt_stops_a_handler_and_gdb_unwinds_it_and_calls_from_it(firmware, board):
    with running(firmware(board, "ram"), "spin-nested") as socket:
        wait_until(lambda: "spinning" in socket.with_name("log").read_text(), "the handler")
        output = gdb(firmware(board, "ram"), commands=[
            "set remotetimeout 30", f"target remote {socket}", "set var zero = 1", "tbreak *spun", "continue", "bt",
            "print kt_panic_fetch(0, 0)", "print $xpsr & 0x1ff", "disconnect"])
    assert backtrace(output) == ["spun", "spin", *TO_HANDLER] and printed(output) == ["0", "23"], output


@pytest.mark.parametrize("board, code", [("m4", "flash"), ("m33", "ram")])
def test_the_self_test_passes(firmware, board, code, tmp_path):
    must(*qemu(firmware(board, code), "selftest", tmp_path / "log"))
    assert re.search(r"\d+ ok, 0 failed", (tmp_path / "log").read_text()), (tmp_path / "log").read_text()
