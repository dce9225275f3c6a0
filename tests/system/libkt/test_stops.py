"""Stopping the world: on busy CPUs, and in the states where a kernel is least ready for it."""
import re

import pytest
from harness import LARGE, PAGED, gdb, must, printed

only_aarch64 = pytest.mark.parametrize("arch", ["aarch64"], indirect=True)
with_cpus = pytest.mark.parametrize("arch", LARGE, indirect=True)
with_mmu = pytest.mark.parametrize("arch", PAGED, indirect=True)


def qemu_gdb(kernel, socket, *commands):
    """QEMU's own server sees what the stub hides."""
    return gdb(kernel.image, commands=["set remotetimeout 30", f"target remote {socket}", *commands])


def test_a_thousand_false_hits_pass_while_three_cpus_doze(boot, arch):
    output = boot().gdb("set $goal = demo_counter + 1000", 'eval "break *demo_tick if n == %lu", $goal', "continue",
                        "print $goal - demo_counter", "info threads")
    assert printed(output) == ["1"] and output.count("running on CPU") == (1 if arch.is_small else 4), output


def test_a_step_works_straight_after_a_stop_from_the_line(boot, arch):
    output = boot().gdb("set $before = $pc", "stepi", "print $pc != $before", "break demo_tick", "continue")
    assert printed(output) == ["1"] and "hit Breakpoint 1" in output, output


@only_aarch64
def test_after_a_panic_from_a_thread_the_stub_runs_with_all_masked(boot, arch, tmp_path):
    kernel = boot("panic", "--cpus", "1", "--qemu-gdb", tmp_path / "q")
    assert printed(qemu_gdb(kernel, tmp_path / "q", "print/x $cpsr & 0x3c0")) == ["0x3c0"]


@only_aarch64
def test_a_panic_before_the_mmu_is_on_runs_no_exclusive(boot, arch, tmp_path):
    kernel = boot("idle", "--wait", "--cpus", "1", "--qemu-gdb", tmp_path / "q")
    exclusives = re.findall(r"^ *(\w+):\s+\w+\s+lda?x[rp]", must(arch.tool("objdump"), "-d", kernel.image), re.M)
    # The example's devices need the MMU, so gdb stands in for the console.
    (tmp_path / "console.gdb").write_text("""
        while $pc == kt_port_console_write
            printf "%s", $x0
            set $pc = $x30
            continue
        end""")
    output = qemu_gdb(kernel, tmp_path / "q", "monitor system_reset", "maintenance flush register-cache",
                      "thbreak *memory_init", "continue", *(f"hbreak *0x{address}" for address in exclusives),
                      "hbreak *kt_port_console_write", "hbreak *kt_port_halt",
                      "set $x0 = scenarios[2].name", "set $pc = kt_panic", "continue",
                      f"source {tmp_path}/console.gdb", "print $pc == kt_port_halt")
    assert exclusives and "\npanic: null-deref\n" in output and printed(output) == ["1"], output
