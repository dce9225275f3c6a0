"""Where gdb may break in a port that has no kt_port_can_break."""
import re

import pytest
from harness import ARCHES, BUILD, LIMIT, ROOT, Client, build_kernel, must
from test_selftest import relink, selftest, verdicts


def without_can_break(folder, arch, more=""):
    port = f"{folder}/kernel/port.o"
    relink(folder, arch, f"{port} $(filter-out %/port.c.o,$(KERNEL_OBJECTS)) $(KT_LIB)\n\t$(LINK_KERNEL) {more}\n"
                         f"{port}: $(KERNEL_DIR)/examples/kernel/port.c.o\n\tmkdir -p $(@D)\n"
                         f"\t{ARCHES[arch].tool('objcopy')} --localize-symbol=kt_port_can_break $< $@")


FATAL = ["kt_port_read", "kt_port_write", "kt_port_cpu", "kt_port_doze", "kt_port_debug_trap", "kernel_debug_trap", "board_cpu",
         "board_timer_set", "board_doze"]
ENTRIES = {"x86_64": [], "i386": [], "aarch64": ["arm_debug_vector", "arm_save"], "riscv64": ["riscv_save", "sbi"],
           "cortex-m": ["kt_exception_entry", "kt_port_exception", "board_page_flags"],
           "riscv32": ["riscv_save", "mode_end_stop", "board_page_flags"]}
ORDINARY = ["demo_tick", "mutex_lock", "thread_sleep", "syscall_dispatch", "kt_panic", "kt_panic_trap", "console_write"]

# Other traps' handlers, to which no vector leads. A breakpoint at each `needs_` would spoil that trap's registers.
HANDLERS = """
    needs_cause: {call} spares_all; {read_cause}; ret
    needs_pc_later: {branch} 1f; ret; 1: {read_pc}
    spares_all: ret
    spares_return: {set_pc}
    needs_return: nop; {back}
    spares_exit: {set_vector}
    needs_vector: nop; {set_pc}
    needs_pc_that_was_set: nop; ret
    spares_start: {set_vector}
    spares_started: ret
"""
INSTRUCTIONS = {
    "aarch64": dict(call="bl", branch="cbz x0,", read_cause="mrs x0, esr_el1", read_pc="mrs x1, elr_el1",
                    set_pc="msr elr_el1, x2", set_vector="msr vbar_el1, x3", back="eret"),
    "riscv64": dict(call="call", branch="beqz a0,", read_cause="csrr a0, scause", read_pc="csrr a1, sepc",
                    set_pc="csrw sepc, a2", set_vector="csrw stvec, a3", back="sret"),
    "riscv32": dict(call="c.jal", branch="beqz a0,", read_cause="csrr a0, mcause", read_pc="csrr a1, mepc",
                    set_pc="csrw mepc, a2", set_vector="csrw mtvec, a3", back="mret"),
}


def test_by_default_the_trap_path_is_refused_and_the_rest_is_not(boot, arch, tmp_path, monkeypatch):
    handlers = HANDLERS.format(**INSTRUCTIONS[arch.name]) if arch.name in INSTRUCTIONS else ""
    (tmp_path / "handlers.s").write_text(f'.section .note.GNU-stack, ""\n.section .text.other, "axR"\n.balign 4\n{handlers}')
    needy, sparing = (re.findall(rf"({kind}_\w+):", handlers) for kind in ("needs", "spares"))
    without_can_break(tmp_path, arch.name, f"$(KT_CFLAGS) {tmp_path}/handlers.s")
    monkeypatch.setenv("KT_BUILD", str(tmp_path))
    kernel = boot("idle")
    client = Client(kernel)

    def is_allowed(name):
        address = int(re.search(rf"^(\w+) [tTW] {name}(\.\S+)?$", must("nm", kernel.image), re.M)[1], 16)
        reply = client.ask(f"Z0,{address:x},{arch.breakpoint_kind}")
        client.breakpoint(address, "z")
        return reply == "OK"

    fatal = [name for name in FATAL if (name, arch.name) != ("kt_port_debug_trap", "cortex-m")]
    assert list(filter(is_allowed, fatal + ENTRIES[arch.name] + needy + sparing + ORDINARY)) == sparing + ORDINARY
    client.run_to(kernel.address("demo_tick"))
    client.send("k")
    assert kernel.process.wait(LIMIT) == 0


def failures_with_handler(folder, declarations, body):
    """The self-test's, when this code stands between the entry code and the example's handler, `real`."""
    (folder / "handler.c").write_text(f"""
        #include "trap.h"
        #define real __real_kernel_debug_trap
        __typeof__(kernel_debug_trap) real, __wrap_kernel_debug_trap;
        {declarations}
        void __wrap_kernel_debug_trap(enum kt_trap trap, struct kt_regs *regs, bool user) {{ {body} }}""")
    without_can_break(folder, "x86_64", f"$(KT_CFLAGS) $(KERNEL_INCLUDES) {folder}/handler.c -Wl,--wrap=kernel_debug_trap")
    done = selftest(folder, "x86_64", KT_BUILD=str(folder))
    assert " ok, " in done.stdout, done.stdout
    return verdicts(done, "FAILED")


def test_by_default_a_trap_path_that_cannot_be_followed_allows_no_breakpoint(tmp_path):
    failed = failures_with_handler(tmp_path, "static __typeof__(real) *volatile handler = real;", "handler(trap, regs, user);")
    assert list(failed) == ["refusing fatal breakpoints"] and "so write one" in failed["refusing fatal breakpoints"]


def test_a_handler_that_leads_to_millions_of_calls_is_followed(tmp_path):
    tree = "static volatile int never; static __attribute__((noinline)) void f0(void) { never++; }" + "".join(
        f"static __attribute__((noinline)) void f{level + 1}(void) {{ {f'f{level}();' * 50} }}" for level in range(8))
    assert failures_with_handler(tmp_path, tree, "if (never) f8(); real(trap, regs, user);") == {}


@pytest.mark.parametrize("arch", ["x86_64", "i386"], indirect=True)
def test_the_x86_decoder_that_follows_the_trap_path_agrees_with_objdump(arch, tmp_path):
    build_kernel(arch.name)
    listing = must("objdump", "-d", "-j", ".text", "--insn-width=16", BUILD / arch.name / "kernel.elf")
    functions = [text for text in listing.split("\n\n") if re.match(r"\w+ <(kt_|demo_|thread_|x86_)", text)]
    code = re.findall(r"^ *(\w+):\t([0-9a-f ]+?) *\t(.*)", "\n".join(functions), re.M)
    (tmp_path / "decode.c").write_text(r"""
        #include <stdio.h>
        #include <string.h>
        #include "stub/arch/flow.h"
        static uint8_t code[16];
        size_t kt_port_read(void *dst, uint64_t src, size_t len) { return memcpy(dst, code, len), len; }
        int main(void) {
            for (unsigned long pc, size; scanf("%lx %lu", &pc, &size) == 2;) {
                for (unsigned long i = 0; i < size && scanf("%hhx", &code[i]); i++);
                struct kt_flow flow = kt_arch_flow(pc);
                printf("%u %lx %d\n", flow.size, flow.target, flow.kind == KT_FLOW_ENDS);
            }
        }""")
    # The host may run no 32-bit program, so the decoder is only told the mode.
    must("gcc", f"-I{ROOT}", f"-I{ROOT}/stub/include", f"-DKT_X86_WORD={arch.word}", tmp_path / "decode.c",
         ROOT / "stub/arch/x86_64/flow.c", "-o", tmp_path / "decode")
    output = must(tmp_path / "decode", input="".join(f"{pc} {len(data.split())} {data}\n" for pc, data, _ in code))

    def expected(data, text):
        target = re.match(r"(?:j\w+|call|loop\w*) +([0-9a-f]+) <", text)
        return f"{len(data.split())} {target[1] if target else 0} {int(text.startswith(('ud2', 'int3')))}"

    assert len(code) > 10000
    assert [(row, got) for row, got in zip(code, output.splitlines(), strict=True) if got != expected(*row[1:])] == []
