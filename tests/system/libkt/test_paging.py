"""kt/paging.h on tables that the example kernel does not have."""
from pathlib import Path

from harness import ROOT, must


def test_every_granule_and_width_and_a_second_range_of_ram_agree_with_the_cpu(tmp_path):
    sources = [Path(__file__).with_name("granules.c"), ROOT / "examples/kernel/string.c", ROOT / "stub/paging/paging.c",
               *(ROOT / "stub/arch/aarch64" / name for name in ("paging.c", "cpu.c"))]
    must("aarch64-linux-gnu-gcc", "-O1", "-ffreestanding", "-fno-pie", "-mgeneral-regs-only", "-mstrict-align",
         "-mno-outline-atomics", "-nostdlib", "-static", "-Wl,-Ttext-segment=0x40200000", f"-I{ROOT}", f"-I{ROOT}/stub/include",
         *sources, "-o", tmp_path / "program")
    output = must("qemu-system-aarch64", "-accel", "tcg", "-machine", "virt", "-cpu", "max", "-m", "1024", "-nodefaults", "-nic",
                  "none", "-display", "none", "-serial", "stdio", "-kernel", tmp_path / "program", timeout=30)
    assert output.splitlines() == ["compared"] * 12
