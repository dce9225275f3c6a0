/* Breakpoints and steps. */
#ifndef KT_STUB_ARCH_X86_DEBUG_H
#define KT_STUB_ARCH_X86_DEBUG_H

#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

/* The self-test links this file into ports that have no gdb, and then steps nothing. */
#pragma weak kt_port_write

#define FLAG_RESUME ((uintptr_t)1 << 16)

/* Bits of DR6. */
#define STATUS_STEP 0x4000UL
#define STATUS_OTHERS 0xa000UL /* an access to a debug register, and a task switch */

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

/* For the description of the registers. gdb rejects one that lacks any of those after ss, and
 * FXSAVE has no whole tag word or segments. */
/* clang-format off */
#define SAVED(name, size, type) KT_GENERAL_REGS(0, 0, size, KT_REMOTE_##type, name)
#define FLOAT(kept, offset) KT_FLOAT_REGS(0, 4, KT_REMOTE_INT, kept, offset)
#define ABSENT { .size = 4 }

#define ROWS_AFTER_SS(xmm_count) \
	ABSENT, ABSENT, ABSENT, ABSENT, \
	KT_FLOAT_REGS(8, 10, KT_REMOTE_I387_EXT, 10, 32), \
	FLOAT(2, 0), FLOAT(2, 2), ABSENT, ABSENT, FLOAT(4, 8), ABSENT, FLOAT(4, 16), FLOAT(2, 6), \
	KT_FLOAT_REGS(xmm_count, 16, KT_REMOTE_FEATURE | KT_REMOTE_UINT128, 16, 160), FLOAT(4, 24)
#define NAMES_AFTER_SS \
	"ds\0es\0fs\0gs\0st\0fctrl\0fstat\0ftag\0fiseg\0fioff\0foseg\0fooff\0fop\0" \
	"i386.sse\0xmm\0mxcsr"
/* clang-format on */

size_t kt_arch_breakpoint(unsigned kind, uint8_t code[KT_ARCH_MAX_BREAKPOINT])
{
	code[0] = OP_INT3;
	return kind <= 1;
}

uintptr_t kt_arch_breakpoint_address(const struct kt_regs *regs)
{
	uint8_t code[2];

	/* `int $3` in its two-byte form raises the same trap. */
	if (kt_port_read(code, regs->KT_X86_IP - 2, 2) == 2 && code[0] == OP_INT && code[1] == 3)
		return regs->KT_X86_IP - 2;
	return regs->KT_X86_IP - 1;
}

uintptr_t kt_arch_after_breakpoint(uintptr_t address)
{
	uint8_t code[2] = { 0 };

	kt_port_read(code, address, 2);
	if (code[0] == OP_INT3)
		return address + 1;
	return code[0] == OP_INT && code[1] == 3 ? address + 2 : 0;
}

struct kt_step_plan kt_arch_plan_step(const struct kt_regs *regs)
{
	uint8_t code[2] = { 0 };

	kt_port_read(code, regs->KT_X86_IP, sizeof(code));

	bool is_call = code[0] == OP_INT ? code[1] != 3
					 : code[0] == OP_TWO_BYTES && (code[1] == OP_SYSCALL ||
								       code[1] == OP_SYSENTER);

	return (struct kt_step_plan){ is_call ? KT_STEP_LONG : KT_STEP_BY_TRAP, regs->KT_X86_IP + 2,
				      0 };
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

	kt_port_read(code, regs->KT_X86_IP, sizeof(code));
	if ((*op == OP_HLT || *op == OP_STI) && !kt_arch_is_user_mode(regs))
		return *op == OP_HLT ? STEP_HALTS : STEP_UNMASKS;
	op += *op == OP_OPERAND_SIZE;
	op += sizeof(uintptr_t) == 8 && (*op & 0xf0) == 0x40; /* REX */
	if (*op == OP_CLI || *op == OP_STI || *op == OP_POPF || *op == OP_IRET ||
	    (*op == OP_TWO_BYTES && op[1] == OP_SYSRET))
		return STEP_SETS_MASK;
	return *op == OP_PUSHF ? STEP_PUSHES_FLAGS : STEP_PLAIN;
}

static uintptr_t unstepped(uintptr_t flags, const struct kt_arch_step *step)
{
	return (flags & ~KT_X86_TRAP_FLAG) | (step->saved & KT_X86_INTERRUPTS);
}

extern const char kt_x86_nop[];
__asm__(".pushsection .text\nkt_x86_nop: nop; ud2\n.popsection");

void kt_arch_step_begin(struct kt_regs *regs, struct kt_arch_step *step)
{
	step->saved = regs->KT_X86_FLAGS;
	step->pc = regs->KT_X86_IP;
	step->kind = classify(regs);
	regs->KT_X86_FLAGS = (regs->KT_X86_FLAGS | KT_X86_TRAP_FLAG) & ~KT_X86_INTERRUPTS;
	if (step->kind >= STEP_HALTS)
		regs->KT_X86_IP = (uintptr_t)kt_x86_nop;
}

bool kt_arch_step_can_end(const struct kt_regs *regs, const struct kt_arch_step *step)
{
	return regs->KT_X86_FLAGS & KT_X86_TRAP_FLAG &&
	       regs->KT_X86_IP == (step->kind >= STEP_HALTS ? (uintptr_t)kt_x86_nop : step->pc);
}

void kt_arch_step_end(struct kt_regs *regs, struct kt_arch_step *step)
{
	bool has_run = !kt_arch_step_can_end(regs, step);
	enum step_kind effect = has_run ? step->kind : STEP_PLAIN;
	uint16_t pushed;

	regs->KT_X86_FLAGS = effect == STEP_SETS_MASK ? regs->KT_X86_FLAGS & ~KT_X86_TRAP_FLAG
						      : unstepped(regs->KT_X86_FLAGS, step);
	if (step->kind >= STEP_HALTS)
		regs->KT_X86_IP = step->pc + has_run;
	if (effect == STEP_UNMASKS)
		regs->KT_X86_FLAGS |= KT_X86_INTERRUPTS;
	if (effect == STEP_PUSHES_FLAGS && kt_port_read(&pushed, regs->KT_X86_SP, 2) == 2) {
		pushed = (uint16_t)unstepped(pushed, step);
		kt_port_write(regs->KT_X86_SP, &pushed, 2);
	}
}

bool kt_arch_is_in_exclusive(uintptr_t pc)
{
	(void)pc;
	return false;
}

/* QEMU raises the watchpoint of a stepped instruction a second time, at the handler's start. */
bool kt_arch_debug_is_early(const struct kt_regs *regs, const struct kt_arch_step *step)
{
	return step && step->kind != STEP_SETS_MASK && !(regs->KT_X86_FLAGS & KT_X86_TRAP_FLAG);
}

void kt_arch_debug_ignore(struct kt_regs *regs)
{
	regs->KT_X86_FLAGS |= FLAG_RESUME;
}

struct kt_debug_causes kt_arch_debug_causes(const struct kt_arch_step *step)
{
	uintptr_t status, ours = step ? STATUS_STEP : 0;

	KT_X86_READ_DR(6, status);
	KT_X86_WRITE_DR(6, status & ~ours);
	return (struct kt_debug_causes){
		.step = status & ours,
		.kernel = status & ~ours & (STATUS_STEP | STATUS_OTHERS | kt_x86_enabled_slots()),
	};
}

#endif
