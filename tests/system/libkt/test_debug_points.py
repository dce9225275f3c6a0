"""Steps and watchpoints where the hardware is awkward: exclusives, tags, and a kernel that uses the debug registers too."""
import re

import pytest
from harness import Client, must
from test_protocol import assembled, load
from test_stops import only_aarch64, qemu_gdb

NEVER = ";X3,220027"  # a condition in gdb's bytecode
with_points = pytest.mark.parametrize("arch", ["x86_64", "aarch64", "i386"], indirect=True)

# Each adds one to the word at `base`, and the label `store` is on its store-exclusive.
SEQUENCES = {
    "loop": ("aarch64", "1: ldaxr x1, [x0]; add x1, x1, 1; store: stlxr w2, x1, [x0]; cbnz w2, 1b"),
    "byte": ("aarch64", "1: ldxrb w1, [x0]; add w1, w1, 1; store: stxrb w2, w1, [x0]; cbnz w2, 1b"),
    "pair": ("aarch64", "1: ldxp x1, x3, [x0]; add x1, x1, 1; store: stxp w2, x1, x3, [x0]; cbnz w2, 1b"),
    "weak": ("aarch64", "1: ldr x4, [x0]; add x5, x4, 1; ldaxr x1, [x0]; cmp x1, x4; b.eq store; clrex; b 1b; "
                        "store: stlxr w2, x5, [x0]; cmp w2, 0; cset w2, eq; tbz w2, 0, 1b"),
    "riscv": ("riscv64", "1: lr.d a1, (a0); addi a1, a1, 1; store: sc.d a2, a1, (a0); bnez a2, 1b"),
    "riscv32": ("riscv32", "1: lr.w a1, (a0); addi a1, a1, 1; store: sc.w a2, a1, (a0); bnez a2, 1b"),
    "thumb": ("cortex-m", "1: ldrex r1, [r0]; adds r1, 1; store: strex r2, r1, [r0]; cmp r2, 0; bne 1b"),
    "thumb-byte-it": ("cortex-m", "1: ldrexb r1, [r0]; adds r1, 1; it ne; store: strexbne r2, r1, [r0]; cmp r2, 0; bne 1b"),
}
each_sequence = pytest.mark.parametrize("arch, text", SEQUENCES.values(), ids=SEQUENCES, indirect=["arch"])


class Snippet:
    """Code that the ticker's thread runs, with the address of a zeroed page in its first argument's register."""

    def __init__(self, kernel, folder, text, tag=0):
        self.client = Client(kernel)
        self.thread, self.code = load(self.client, assembled(kernel.arch, folder, f"{text}; end: nop; nop"))
        self.labels = {name: int(at, 16) for at, name in re.findall(r"(\w+) t (\w+)", must("nm", folder / "code"))}
        self.base = self.client.word_at(kernel.address("demo_freed"))
        register = {"x86_64": "5", "i386": "7", "aarch64": "0", "riscv64": "a", "riscv32": "a", "cortex-m": "0"}[kernel.arch.name]
        self.ok(f"M{self.base:x},40:{'00' * 64}", f"P{register}={kernel.arch.hex(self.base | tag << 56)}")

    def at(self, label):
        return self.code.start + self.labels[label] - self.labels["start"]

    def ok(self, *requests):
        assert [self.client.ask(request) for request in requests] == ["OK"] * len(requests)

    def word(self):
        return self.client.word(f"m{self.base:x},8")


@each_sequence
def test_a_range_step_gets_through_an_exclusive_sequence(boot, arch, text, tmp_path):
    run = Snippet(boot("idle", "--wait", "--cpus", "2"), tmp_path, f"nop; {text}")
    assert run.client.ask(f"vCont;r{run.code.start:x},{run.at('end'):x}:{run.thread};c").startswith("T05")
    assert (run.client.pc(), run.word()) == (run.at("end"), 1)


@each_sequence
def test_a_false_condition_anywhere_in_an_exclusive_sequence_is_passed(boot, arch, text, tmp_path):
    run = Snippet(boot("idle", "--wait", "--cpus", "1"), tmp_path, text)
    places = range(run.code.start, run.at("store") + 1, 4) if arch.name == "aarch64" else [run.code.start, run.at("store")]
    for count, place in enumerate(places, 1):
        run.client.set_pc(run.code.start)
        run.ok(f"Z0,{place:x},4{NEVER}")
        run.client.run_to(run.at("end"))
        run.ok(f"z0,{place:x},4")
        assert run.word() == count


@pytest.mark.parametrize("arch, text", [SEQUENCES["loop"], SEQUENCES["weak"]], ids=["loop", "weak"], indirect=["arch"])
def test_a_watched_store_exclusive_is_reported_and_can_be_stepped_over(boot, arch, text, tmp_path):
    run = Snippet(boot("idle", "--wait", "--cpus", "1"), tmp_path, text)
    run.ok(f"Z2,{run.base:x},8")
    assert f"watch:{run.base:x};" in run.client.ask("vCont;c") and run.client.pc() == run.at("store")
    run.ok(f"z2,{run.base:x},8")
    run.client.ask(f"vCont;s:{run.thread}")
    assert (run.client.pc(), run.word()) == (run.at("store") + 4, 1)
    run.client.set_pc(run.code.start)
    run.ok(f"Z2,{run.base:x},8")
    assert f"watch:{run.base:x};" in run.client.ask(f"vCont;r{run.code.start:x},{run.at('end'):x}:{run.thread}")


@only_aarch64
def test_gdb_watches_a_spin_lock_being_taken(boot, arch):
    output = boot("idle", "--wait", "--cpus", "2").gdb("watch *(int *)&scheduler_lock", *6 * ["continue"])
    assert re.findall(r"New value = (\d)", output) == list("101010"), output


@only_aarch64
@pytest.mark.parametrize("watched, used", [(0, 0), (0x5a, 0), (0xa5, 0xa5)])
def test_a_watchpoint_ignores_tags_and_the_nearest_wins(boot, arch, watched, used, tmp_path):
    run = Snippet(boot("idle", "--wait", "--cpus", "1"), tmp_path, "str xzr, [x0, 16]; stp xzr, xzr, [x0, 24]", tag=used)
    points = [(run.base | watched << 56) + offset for offset in (16, 32)]
    run.ok(*(f"Z2,{point:x},8" for point in points))
    assert f"watch:{points[0]:x};" in run.client.ask("vCont;c")
    run.client.set_pc(run.client.pc() + 4)
    assert f"watch:{points[1]:x};" in run.client.ask("vCont;c")


# The kernel watches `base` in its last slot, which is the one that libkt would take first.
OWN_WATCH = {
    "x86_64": "mov %rdi, %dr3; mov $0x90000480, %eax; mov %rax, %dr7; armed: movq $1, 32(%rdi); own: movq $1, (%rdi); jmp .",
    "i386": "mov %edi, %dr3; mov $0xd0000480, %eax; mov %eax, %dr7; armed: movl $1, 32(%edi); own: movl $1, (%edi); jmp .",
    "aarch64": "msr oslar_el1, xzr; msr dbgwvr3_el1, x0; mov x1, 0x1ff3; msr dbgwcr3_el1, x1; mov x1, 0xa000; "
               "msr mdscr_el1, x1; isb; armed: str x1, [x0, 32]; own: str x1, [x0]; b .",
}


@with_points
@pytest.mark.parametrize("how", ["alone", "beside ours", "in a step"])
def test_the_kernels_own_watchpoint_goes_to_the_kernel_with_its_status(boot, arch, how, tmp_path):
    kernel = boot("idle", "--wait", "--cpus", "1", "--qemu-gdb", tmp_path / "q")
    run = Snippet(kernel, tmp_path, OWN_WATCH[arch.name])
    if how == "beside ours":
        run.client.run_to(run.at("armed"))
        run.ok(f"Z2,{run.base + 32:x},{arch.word}")
        assert f"watch:{run.base + 32:x};" in run.client.ask("vCont;c")
        run.client.set_pc(run.at("own"))
    if how == "in a step":
        run.client.run_to(run.at("own"))
        if arch.is_x86:  # One trap ends the step and is the kernel's hit.
            assert run.client.ask(f"vCont;s:{run.thread}").startswith("T05")
    run.client.send(f"vCont;s:{run.thread}" if (how, arch.name) == ("in a step", "aarch64") else "vCont;c")
    kernel.wait_for("panic: a debug trap that is not the debugger's")
    status = qemu_gdb(kernel, tmp_path / "q", "monitor info registers", "print/x $ESR_EL1 >> 26", "print/x $FAR_EL1")
    assert (f"DR6={0xffff0ff8:0{2 * arch.word}x}" if arch.is_x86 else f"= 0x35\n$2 = {run.base:#x}") in status, status
