"""kt_selftest on the example's port, whole and broken."""
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, ROOT, RUN, build_kernel, must, run

BROKEN = Path(__file__).with_name("broken_port.c")


def relink(folder, arch, rule):
    """The example's objects, linked by this rule as FOLDER/ARCH/kernel.elf."""
    build_kernel(arch)
    (folder / arch).mkdir(exist_ok=True)
    (folder / "rule.mk").write_text(f"{folder}/{arch}/kernel.elf: $(KERNEL_SCRIPTS) {rule}\n")
    must("make", "-rs", "-C", ROOT, "-f", "Makefile", "-f", folder / "rule.mk", f"BUILD={os.environ.get('KT_BUILD', 'build')}",
         f"ARCH={arch}", folder / arch / "kernel.elf")


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("broken")
    wraps = "".join(f",--wrap={name}" for name in re.findall(r"^WRAP\(\w+, (\w+)", BROKEN.read_text(), re.M))

    def boot(arch, mistake):
        if not (folder / arch).exists():
            relink(folder, arch,
                   f"{BROKEN} $(KERNEL_OBJECTS) $(KT_LIB)\n\t$(LINK_KERNEL) $(KT_CFLAGS) $(KERNEL_INCLUDES) -Wl{wraps}")
        return selftest(folder, arch, "--append", f"debug.mistake={mistake}", KT_BUILD=str(folder))

    return boot


def selftest(folder, arch, *options, **environment):
    return run(RUN, "--no-build", "--arch", arch, "--out", folder, *options, "selftest", env={**os.environ, **environment})


def verdicts(done, verdict):
    return dict(re.findall(rf"^selftest: ([^:\n]*): {verdict}: (.*)", done.stdout, re.M))


def test_the_examples_port_passes_on_four_cpus(arch, tmp_path):
    build_kernel(arch.name)
    done = selftest(tmp_path, arch.name)
    assert done.returncode == 0, done.stdout
    lacking = ["stopping each CPU"] * arch.is_small + ["a watchpoint"] * (not arch.has_watchpoints)
    assert list(verdicts(done, "not tried")) == lacking
    assert arch.is_small or verdicts(done, "ok")["stopping each CPU"].startswith("4 CPUs")
    assert len(verdicts(done, "(?:ok|not tried)")) == 13


def test_what_a_machine_lacks_is_not_tried(tmp_path):
    build_kernel("x86_64")
    done = selftest(tmp_path, "x86_64", "--cpus", "1", "--disk-kb", "0")
    assert done.returncode == 0 and list(verdicts(done, "not tried")) == ["stopping each CPU", "the dump device"], done.stdout


MISTAKES = [
    ("x86_64", "read-is-memcpy", "reading memory", "faulted on an address that is not mapped"),
    ("riscv64", "read-returns-the-rest", "reading memory", "kt_port_read returned 0 for 13 bytes"),
    ("aarch64", "write-is-memcpy", "patching text", "kt_port_write faulted on text"),
    ("riscv64", "breakpoint-not-offered", "a breakpoint", "must pass KT_TRAP_BREAKPOINT"),
    ("aarch64", "sp-is-the-frames", "a breakpoint", "sp was 0x"),
    ("aarch64", "nothing-copied-back", "a breakpoint", "comes again and again"),
    ("x86_64", "nothing-copied-back", "a breakpoint", "a change to rip was lost"),
    ("riscv64", "register-not-copied-back", "a breakpoint", "a change to t6 was lost"),
    ("x86_64", "flags-not-copied-back", "a step", "did not stop after one instruction"),
    ("x86_64", "debug-is-a-fault", "a step", "must pass KT_TRAP_DEBUG"),
    ("aarch64", "debug-is-a-fault", "a step", "must pass KT_TRAP_DEBUG"),
    ("aarch64", "debug-masked", "a watchpoint", "debug exceptions unmasked"),
    ("riscv64", "breaks-anywhere", "refusing fatal breakpoints", "allows a breakpoint in kt_port_read"),
    ("x86_64", "absent-cpu-is-online", "stopping each CPU", "CPU 4 did not stop"),
    ("x86_64", "list-is-circular", "listing threads", "must return 0 after the last"),
    ("x86_64", "getc-is-unsigned", "the debugger's line", "keeps returning 255"),
    ("x86_64", "region-is-the-image", "the core's regions", "the stack of thread"),
    ("aarch64", "disk-not-mapped", "the dump device", "whether the device is mapped"),
]


@pytest.mark.parametrize("machine, mistake, check, words", MISTAKES, ids=[f"{row[1]}-{row[0]}" for row in MISTAKES])
def test_a_mistake_is_named_and_nothing_else_is_blamed(broken, machine, mistake, check, words):
    done = broken(machine, mistake)
    failed = verdicts(done, "FAILED")
    assert list(failed) == [check] and words in failed[check], done.stdout
    assert ", 1 failed, " in done.stdout and done.returncode == 1


def test_a_line_that_nobody_listens_to_does_not_pass(broken):
    assert "gdb cannot attach" in verdicts(broken("x86_64", "input-not-offered"), "not tried")["listening for gdb"]


def test_a_trial_that_takes_the_machine_down_has_said_where_to_look(broken):
    done = broken("x86_64", "breakpoint-resets")
    assert done.returncode == 1 and re.search(r"trying a breakpoint .*KT_TRAP_BREAKPOINT\)\n\Z", done.stdout), done.stdout


def test_a_dump_on_the_device_is_kept(crashed, tmp_path):
    folder = crashed("null-deref")
    shutil.copy(folder / "core.vmcore", tmp_path / "disk")
    console = must("qemu-system-x86_64", "-accel", "tcg", "-cpu", "qemu64,+smep,+smap", "-m", "64", "-nodefaults", "-nic", "none",
                   "-display", "none", "-serial", "stdio", "-kernel", folder / "kernel.elf", "-append",
                   "scenario=selftest cpus=1 ", "-drive", f"file={tmp_path}/disk,format=raw,if=virtio")
    assert "the dump device: ok" in console
    assert (tmp_path / "disk").read_bytes() == (folder / "core.vmcore").read_bytes()


def test_it_costs_nothing_unless_called_and_asks_only_for_kt_port_read(tmp_path):
    def symbols(*entry_points):
        must("ld", "-r", "-o", tmp_path / "part.o", *(f"--undefined={name}" for name in entry_points), BUILD / "x86_64/libkt.a")
        return must("nm", tmp_path / "part.o")

    build_kernel("x86_64")
    assert not re.search("selftest|kt_trial|kt_check_", symbols("kt_gdb_enable", "kt_trap", "kt_panic", "kt_panic_init"))
    assert re.findall(r" U (kt_\w+)", symbols("kt_selftest")) == ["kt_port_read"]
