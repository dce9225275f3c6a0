"""The example with what current CPUs turn on, and with memory that must not leave it."""
import re

import pytest
from harness import KTINSPECT, LIMIT, PAGED, Client, functions, gdb, ktinspect, must, printed, row
from test_protocol import SPIN, assembled
from test_stops import only_aarch64, with_mmu

CALLERS = ["demo_null_deref", "complete_request", "null_deref", "scenario_main", "thread_main"]
SP_AND_FP = {"x86_64": "7 6", "i386": "4 5", "aarch64": "1f 1d", "riscv64": "2 8", "cortex-m": "d 7", "riscv32": "2 8"}


def death(kernel):
    assert kernel.process.wait(LIMIT) == 0
    return kernel.folder / "core.vmcore"


@with_mmu
def test_the_kernel_cannot_touch_user_memory_and_gdb_can(boot, arch):
    kernel = boot("null-deref", "--wait", "--cpus", "1")
    output = kernel.gdb("break *demo_null_deref", "continue", "delete", f"set {arch.argument} = user_entry",
                        "print *(char *)user_entry += 0", "continue", "kill")
    assert len(printed(output)) == 1, output
    assert row(death(kernel), "panic")["message"] == f"page fault: read of address {kernel.address('user_entry'):#x}"


@pytest.mark.parametrize("arch, options", [*((name, ()) for name in PAGED), ("i386", ("--no-pae",))], indirect=["arch"],
                         ids=[*PAGED, "i386-no-pae"])
def test_text_is_patched_where_ram_has_no_writable_map_and_is_then_read_only_again(boot, arch, options, tmp_path):
    kernel = boot("idle", "--wait", "--cpus", "2", *options)
    store = {"x86_64": "mov %al, start(%rip)", "aarch64": "adr x0, start; strb w0, [x0]", "riscv64": "auipc a0, 0; sb a0, (a0)",
             "i386": "call 1f; 1: pop %eax; mov %al, start - 1b(%eax)"}
    # The kernel cannot read user pages through the map that holds its text, so a sample or a corpse must not try.
    return_0 = {"x86_64": "xor %eax, %eax; ret", "aarch64": "mov x0, 0; ret", "riscv64": "li a0, 0; ret",
                "i386": "xor %eax, %eax; ret"}
    (tmp_path / "return_0.bin").write_bytes(assembled(arch, tmp_path, return_0[arch.name]))
    assembled(arch, tmp_path, store[arch.name])
    output = kernel.gdb("set var *(char **)&'port.c'::alias = &text_start",
                        f"restore {tmp_path}/return_0.bin binary kt_port_user_read", "break *demo_tick", "continue", "continue",
                        "print demo_counter", "delete", f"restore {tmp_path}/code.bin binary demo_tick", "continue", "kill")
    assert output.count("hit Breakpoint 1") == 2 and printed(output) == ["0"], output
    assert f"panic: page fault: write to address {kernel.address('demo_tick'):#x}" in kernel.console()


@only_aarch64
def test_a_call_through_a_bad_pointer_in_the_panic_path_is_survived_under_bti(boot, arch):
    kernel = boot("nested-panic", "--wait", "--cpus", "1")
    # The hook is then no landing pad, so this is BTI's own fault.
    kernel.gdb("set var nested_panic::part.hook = (char *)demo_tick + 4", "continue", "kill")
    assert functions(row(death(kernel), "panic"))[0] == "demo_null_deref"
    assert "faulted" in ktinspect(death(kernel), "panic").stdout


@only_aarch64
def test_gdb_can_move_the_pc_away_from_a_landing_pad(boot, arch):
    output = boot("idle", "--wait", "--cpus", "1").gdb(
        "break *ticker", "continue", "print $cpsr >> 10 & 3", "delete", "break *demo_tick", "jump *((char *)ticker + 4)")
    assert printed(output) == ["2"] and "hit Breakpoint 2" in output, output


def test_signed_return_addresses_unwind_in_every_reader(crashed, tmp_path):
    folder = crashed("null-deref", "--arch", "aarch64")
    core, image = folder / "core.vmcore", folder / "kernel.elf"
    assert "paciasp" in must("aarch64-linux-gnu-objdump", "--disassemble=scenario_main", image)
    printed_stack = re.search(r"panicked.*?stack((?:\s+\w{16})+)", (folder / "console.log").read_text(), re.S)[1].split()
    assert len(printed_stack) > 3 and all(int(pc, 16) >> 32 == 0 for pc in printed_stack)
    for source in (core, folder / "console.log"):
        assert functions(row(source, "panic"))[:5] == CALLERS
    must(KTINSPECT, core, "save", "-o", tmp_path / "saved")
    for output in (gdb(image, core, commands=["backtrace"]), gdb(image, tmp_path / "saved", commands=["backtrace"]),
                   gdb(image, commands=[f"target remote | {KTINSPECT} {core} serve -", "backtrace"])):
        assert re.search(r"#4 .* thread_main .*\n#5 .* virt_thread_entry", output), output


def move_stack(client, address):
    for number in SP_AND_FP[client.kernel.arch.name].split():
        assert client.ask(f"P{number}={client.kernel.arch.hex(address)}") == "OK"


def assert_never_leaves(client, byte):
    """The example fills each page that a core leaves out with a byte of its own."""
    kernel = client.kernel
    assert client.ask("D") == "OK"
    kernel.wait_for("Waiting for gdb")
    kernel.stop()
    assert byte.hex() * kernel.arch.word not in kernel.console()
    assert byte * 16 not in (kernel.folder / "core.vmcore").read_bytes()


def test_no_byte_of_a_secret_stack_reaches_the_console_or_the_core(boot, arch):
    client = Client(boot("null-deref", "--wait", "--cpus", "1"))
    client.run_to(client.kernel.address("demo_null_deref"))
    sp = client.word_at(client.kernel.address("demo_secret")) + 4096 - 256
    move_stack(client, sp)
    if arch.name == "i386":  # The function takes its argument from there, and faults on it.
        assert client.ask(f"M{sp + 4:x},4:00000000") == "OK"
    assert_never_leaves(client, b"3")


def test_a_users_stack_and_frame_pointers_are_not_followed_into_the_kernel(boot, arch, tmp_path):
    client = Client(boot("panic", "--wait"))
    spin, code = client.kernel.address("user_set_float"), assembled(arch, tmp_path, SPIN[arch.name])
    client.run_to(spin)
    assert client.ask(f"M{spin:x},{len(code):x}:{code.hex()}") == "OK"
    move_stack(client, client.word_at(client.kernel.address("demo_freed")) + 2048)
    assert_never_leaves(client, b"2")
