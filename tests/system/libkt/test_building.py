"""libkt in other people's builds, and what it does for a port that leaves things out."""
import re

import pytest
from harness import BUILD, ROOT, build_kernel, must


def make(folder, *words):
    return must("make", "-rR", "-f", ROOT / "libkt.mk", "KT_ARCH=x86_64", "KT_SOURCES=stub/base/format.c", *words,
                "libkt/libkt.a", cwd=folder, env={"PATH": "/usr/bin:/bin"})


def test_libkt_builds_without_makes_own_rules_and_again_when_its_flags_change(tmp_path):
    assert "format.c" in make(tmp_path) and "kt_format" in must("nm", tmp_path / "libkt/libkt.a")
    for flags, rebuilds in [("", False), ("-O1 -DNAME='\"a b\"'", True), ("-O1 -DNAME='\"a b\"' -Wall", False), ("-O1", True)]:
        assert ("format.c" in make(tmp_path, f"CFLAGS={flags}")) == rebuilds, flags
    assert "format.c" in make(tmp_path, "CFLAGS=-O1", "CC=clang")


@pytest.mark.parametrize("compiler, standard", [("g++", "c++11"), ("g++", "c++17"), ("g++", "c++20"), ("clang++", "c++17")])
def test_the_manuals_sysctls_are_constant_data_in_cxx(tmp_path, compiler, standard):
    (example,) = re.findall(r"static int ttl.*?\n\n.*?\n\n", (ROOT / "docs/porting.md").read_text(), re.S)
    example += """static char host[16];
        KT_SYSCTL(name, .parent = &net, .name = "host", KT_SYSCTL_STRING(host), .flags = KT_SYSCTL_WRITABLE);
        int main() { return !(net_ttl.data == &ttl && net_ttl.max == 255 && net_ttl.parent == &net && name.size == 16); }"""
    if standard != "c++11":
        example += '\nstatic KT_SYSCTL(any_order, .max = 1, .description = "", KT_SYSCTL_VARIABLE(ttl), .name = "any");'
    must(compiler, f"-std={standard}", "-Wall", "-Werror", f"-I{ROOT}/stub/include", "-xc++", "-", "-o", tmp_path / "out",
         input="#include <kt/sysctl.h>\n" + example)
    must(tmp_path / "out")
    assert "_GLOBAL__sub_I" not in must("nm", tmp_path / "out")


def test_a_panic_writes_its_record_back_from_the_caches_by_default(arch):
    build_kernel(arch.name)
    code = "".join(must(arch.tool("objdump"), f"--disassemble={name}", BUILD / arch.name / "kernel.elf")
                   for name in ("kt_port_persist", *["kt_arm_clean_caches"] * arch.is_small))
    wanted = {"aarch64": r"dc\tcvac.*dsb\tsy", "riscv64": "fence", "riscv32": "fence",
              "cortex-m": r"<kt_arm_clean_caches>\n.*0xf68"}
    assert re.search(wanted.get(arch.name, r"clflush.*mfence"), code, re.S)
