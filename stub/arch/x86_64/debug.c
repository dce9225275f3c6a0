#include "stub/arch/arch.h"

#define FLAG_TRAP ((uintptr_t)1 << 8)

enum opcode {
	OP_TWO_BYTES = 0x0f,
	OP_SYSCALL = 0x05, /* these three come after OP_TWO_BYTES */
	OP_SYSRET = 0x07,
	OP_SYSENTER = 0x34,
	OP_OPERAND_SIZE = 0x66,
	OP_PUSHF = 0x9c,
	OP_POPF = 0x9d,
	OP_INT3 = 0xcc,
	OP_INT = 0xcd,
	OP_IRET = 0xcf,
	OP_HLT = 0xf4,
	OP_CLI = 0xfa,
	OP_STI = 0xfb,
};

/* clang-format off */
#define SAVED(name, size, type) { #name, size, KT_REMOTE_##type, KT_ARCH_SLOT(name) }
#define ABSENT(name, size, type) { #name, size, KT_REMOTE_##type, -1 }

/* gdb rejects a description that lacks the x87 registers, so they are listed as unavailable. */
static const struct kt_remote_reg regs_for_gdb[] = {
	SAVED(rax, 8, INT), SAVED(rbx, 8, INT), SAVED(rcx, 8, INT), SAVED(rdx, 8, INT),
	SAVED(rsi, 8, INT), SAVED(rdi, 8, INT), SAVED(rbp, 8, DATA_PTR), SAVED(rsp, 8, DATA_PTR),
	SAVED(r8, 8, INT), SAVED(r9, 8, INT), SAVED(r10, 8, INT), SAVED(r11, 8, INT),
	SAVED(r12, 8, INT), SAVED(r13, 8, INT), SAVED(r14, 8, INT), SAVED(r15, 8, INT),
	SAVED(rip, 8, CODE_PTR), { "eflags", 4, KT_REMOTE_INT, KT_ARCH_SLOT(rflags) },
	SAVED(cs, 4, INT), SAVED(ss, 4, INT),
	ABSENT(ds, 4, INT), ABSENT(es, 4, INT), ABSENT(fs, 4, INT), ABSENT(gs, 4, INT),
	ABSENT(st0, 10, I387_EXT), ABSENT(st1, 10, I387_EXT), ABSENT(st2, 10, I387_EXT),
	ABSENT(st3, 10, I387_EXT), ABSENT(st4, 10, I387_EXT), ABSENT(st5, 10, I387_EXT),
	ABSENT(st6, 10, I387_EXT), ABSENT(st7, 10, I387_EXT),
	ABSENT(fctrl, 4, INT), ABSENT(fstat, 4, INT), ABSENT(ftag, 4, INT), ABSENT(fiseg, 4, INT),
	ABSENT(fioff, 4, INT), ABSENT(foseg, 4, INT), ABSENT(fooff, 4, INT), ABSENT(fop, 4, INT),
};
/* clang-format on */

const struct kt_remote_machine kt_arch_machine = {
	.architecture = "i386:x86-64",
	.feature = "org.gnu.gdb.i386.core",
	.regs = regs_for_gdb,
	.reg_count = KT_COUNT(regs_for_gdb),
};

void kt_arch_break(void)
{
	__asm__ volatile("int3" ::: "memory");
}

size_t kt_arch_breakpoint(unsigned kind, uint8_t code[KT_ARCH_MAX_BREAKPOINT])
{
	code[0] = OP_INT3;
	return kind <= 1;
}

uintptr_t kt_arch_breakpoint_address(const struct kt_regs *regs)
{
	uint8_t code[2];

	/* `int $3` in its two-byte form raises the same trap. */
	if (kt_port_read(code, regs->rip - 2, 2) == 2 && code[0] == OP_INT && code[1] == 3)
		return regs->rip - 2;
	return regs->rip - 1;
}

uintptr_t kt_arch_after_breakpoint(uintptr_t address)
{
	uint8_t code[2] = { 0 };

	kt_port_read(code, address, 2);
	if (code[0] == OP_INT3)
		return address + 1;
	return code[0] == OP_INT && code[1] == 3 ? address + 2 : 0;
}

bool kt_arch_step_is_long(const struct kt_regs *regs)
{
	uint8_t code[2] = { 0 };

	kt_port_read(code, regs->rip, sizeof(code));
	return code[0] == OP_INT ? code[1] != 3
				 : code[0] == OP_TWO_BYTES &&
					   (code[1] == OP_SYSCALL || code[1] == OP_SYSENTER);
}

bool kt_arch_set_step_trap(struct kt_regs *regs, bool on)
{
	bool was_on = regs->rflags & FLAG_TRAP;

	regs->rflags = (regs->rflags & ~FLAG_TRAP) | (on ? FLAG_TRAP : 0);
	return was_on;
}

/* A step runs with interrupts masked, and some instructions would notice. */
enum step_kind {
	STEP_PLAIN,
	STEP_SETS_MASK, /* the mask that it leaves is the right one */
	STEP_PUSHES_FLAGS,
	/* A nop is stepped in place of these two. */
	STEP_HALTS,   /* it would never wake */
	STEP_UNMASKS, /* the debug trap may come an instruction late */
};

static enum step_kind classify(const struct kt_regs *regs)
{
	uint8_t code[4] = { 0 }, *op = code;

	kt_port_read(code, regs->rip, sizeof(code));
	if ((*op == OP_HLT || *op == OP_STI) && !kt_arch_is_user_mode(regs))
		return *op == OP_HLT ? STEP_HALTS : STEP_UNMASKS;
	op += *op == OP_OPERAND_SIZE;
	op += (*op & 0xf0) == 0x40; /* REX */
	if (*op == OP_CLI || *op == OP_STI || *op == OP_POPF || *op == OP_IRET ||
	    (*op == OP_TWO_BYTES && op[1] == OP_SYSRET))
		return STEP_SETS_MASK;
	return *op == OP_PUSHF ? STEP_PUSHES_FLAGS : STEP_PLAIN;
}

static uintptr_t unstepped(uintptr_t flags, const struct kt_arch_step *step)
{
	return (flags & ~FLAG_TRAP) | (step->saved & KT_X86_INTERRUPTS);
}

extern const char kt_x86_nop[];
__asm__(".pushsection .text\nkt_x86_nop: nop; ud2\n.popsection");

void kt_arch_step_begin(struct kt_regs *regs, struct kt_arch_step *step)
{
	*step = (struct kt_arch_step){ .saved = regs->rflags, .pc = regs->rip };
	step->kind = classify(regs);
	regs->rflags = (regs->rflags | FLAG_TRAP) & ~KT_X86_INTERRUPTS;
	if (step->kind >= STEP_HALTS)
		regs->rip = (uintptr_t)kt_x86_nop;
}

void kt_arch_step_end(struct kt_regs *regs, const struct kt_arch_step *step)
{
	uint16_t pushed;

	if (step->kind == STEP_SETS_MASK)
		regs->rflags &= ~FLAG_TRAP;
	else
		regs->rflags = unstepped(regs->rflags, step);
	if (step->kind >= STEP_HALTS)
		regs->rip = step->pc + 1;
	if (step->kind == STEP_UNMASKS)
		regs->rflags |= KT_X86_INTERRUPTS;
	if (step->kind == STEP_PUSHES_FLAGS && kt_port_read(&pushed, regs->rsp, 2) == 2) {
		pushed = (uint16_t)unstepped(pushed, step);
		kt_port_write(regs->rsp, &pushed, 2);
	}
}

bool kt_arch_step_cancel(struct kt_regs *regs, const struct kt_arch_step *step)
{
	uintptr_t start = step->kind >= STEP_HALTS ? (uintptr_t)kt_x86_nop : step->pc;

	if (!(regs->rflags & FLAG_TRAP) || regs->rip != start)
		return false;
	regs->rflags = unstepped(regs->rflags, step);
	regs->rip = step->pc;
	return true;
}
