/* A kernel has no hardware step, so a step is a breakpoint on the instruction that comes next. */
#ifndef KT_STUB_ARCH_RISCV_DEBUG_H
#define KT_STUB_ARCH_RISCV_DEBUG_H

#include "remote/code.h"
#include "stub/arch/riscv/decode.h"

KT_STUB_CODE;

#define ECALL 0x00000073
#define WFI 0x10500073
#define WORD sizeof(uintptr_t)
#define LONGEST_SEQUENCE 16

enum {
	LOAD_RESERVED = 2,
	STORE_CONDITIONAL = 3,
};

/* clang-format off */
static const struct kt_remote_reg rows[] = {
	{ 0, 0, WORD, KT_REMOTE_FEATURE, KT_REMOTE_GENERAL, 0, 0 },
	KT_GENERAL_REGS(0, 0, WORD, KT_REMOTE_CODE_PTR, ra),
	KT_GENERAL_REGS(0, 0, WORD, KT_REMOTE_DATA_PTR, sp),
	KT_GENERAL_REGS(0, 0, WORD, KT_REMOTE_DATA_PTR, gp),
	KT_GENERAL_REGS(0, 0, WORD, KT_REMOTE_DATA_PTR, tp),
	KT_GENERAL_REGS(0, 3, WORD, KT_REMOTE_INT, t0),
	KT_GENERAL_REGS(0, 0, WORD, KT_REMOTE_DATA_PTR, s0),
	KT_GENERAL_REGS(0, 0, WORD, KT_REMOTE_INT, s1),
	KT_GENERAL_REGS(0, 8, WORD, KT_REMOTE_INT, a0),
	KT_GENERAL_REGS(2, 10, WORD, KT_REMOTE_INT, s2),
	KT_GENERAL_REGS(3, 4, WORD, KT_REMOTE_INT, t3),
	KT_GENERAL_REGS(0, 0, WORD, KT_REMOTE_CODE_PTR, pc),
	KT_FLOAT_REGS(32, 8, KT_REMOTE_FEATURE | KT_REMOTE_IEEE_DOUBLE, 8, 0),
	KT_FLOAT_REGS(0, 4, KT_REMOTE_INT, 4, offsetof(struct kt_float_regs, fcsr)),
	KT_GENERAL_REGS(0, 0, WORD, KT_REMOTE_FEATURE, KT_RISCV_STATUS),
};

/* lldb finds the registers that DWARF means only by the ABI's names. */
const struct kt_remote_machine kt_arch_machine = {
	"riscv:rv" KT_RISCV_BITS "\0riscv.cpu\0zero\0ra\0sp\0gp\0tp\0t\0fp\0s1\0a\0s\0t\0pc\0"
	"riscv.fpu\0f\0fcsr\0riscv.csr\0" KT_RISCV_MODE "status", rows, KT_COUNT(rows),
};
/* clang-format on */

/* The short one serves for any instruction, and is always aligned, so one store plants it. */
size_t kt_arch_breakpoint(unsigned kind, uint8_t code[KT_ARCH_MAX_BREAKPOINT])
{
#ifdef __riscv_compressed
	const size_t size = 2;
#else
	const size_t size = 4;
#endif

	__builtin_memcpy(code, &(uint32_t){ size == 2 ? SHORT_EBREAK : EBREAK }, 4);
	return !kind || kind == 2 || kind == 4 ? size : 0;
}

uintptr_t kt_arch_after_breakpoint(uintptr_t address)
{
	uint32_t code = fetch(address);

	return code == EBREAK ? address + 4 : code == SHORT_EBREAK ? address + 2 : 0;
}

/* ---- Where an instruction goes */

static uintptr_t x(const struct kt_regs *regs, unsigned number)
{
	return number ? ((const uintptr_t *)regs)[number] : 0;
}

static bool is_taken(const struct kt_regs *regs, uint32_t code)
{
	uintptr_t left = x(regs, field(code, 15, 5)), right = x(regs, field(code, 20, 5));
	unsigned test = field(code, 13, 2);

	return field(code, 12, 1) != (!test       ? left == right
				      : test == 2 ? (intptr_t)left < (intptr_t)right
						  : left < right);
}

static struct kt_step_plan plan_short(const struct kt_regs *regs, uint32_t code)
{
	struct kt_step_plan plan = { KT_STEP_SHORT, regs->pc + 2, 0 };

	if (is_short_jump(code) || is_short_call(code)) {
		plan.instead = is_short_call(code) ? plan.next : 0;
		plan.next = regs->pc + offset_in(code, in_short_jump);
	} else if (is_short_branch(code)) {
		if (field(code, 13, 1) != !x(regs, 8 + field(code, 7, 3)))
			plan.next = regs->pc + offset_in(code, in_short_branch);
	} else if ((code & 0xe07f) == 0x8002 && field(code, 7, 5)) { /* c.jr, c.jalr */
		plan.instead = field(code, 12, 1) ? plan.next : 0;
		plan.next = x(regs, field(code, 7, 5)) & ~1UL;
	}
	return plan;
}

static uintptr_t csr_operand(const struct kt_regs *regs, uint32_t code)
{
	return field(code, 14, 1) ? field(code, 15, 5) : x(regs, field(code, 15, 5));
}

static struct kt_step_plan plan_whole(const struct kt_regs *regs, uint32_t code)
{
	struct kt_step_plan plan = { code == ECALL && kt_arch_is_user_mode(regs) ? KT_STEP_LONG
										 : KT_STEP_SHORT,
				     regs->pc + 4, 0 };
	unsigned opcode = field(code, 0, 7);

	if ((opcode == OP_JAL || opcode == OP_JALR) && field(code, 7, 5))
		plan.instead = plan.next;
	if (opcode == OP_JAL)
		plan.next = regs->pc + offset_in(code, in_jal);
	else if (opcode == OP_JALR)
		plan.next = (x(regs, field(code, 15, 5)) + (uintptr_t)((int32_t)code >> 20)) & ~1UL;
	else if (opcode == OP_BRANCH && is_taken(regs, code))
		plan.next = regs->pc + offset_in(code, in_branch);
	/* Any trap overwrites that CSR, so from its being set to the return is one step. */
	if (csr_action(code, CSR_EPC) == CSR_WRITE)
		plan = (struct kt_step_plan){ KT_STEP_LONG, csr_operand(regs, code), 0 };
	return plan;
}

/* Interrupts cannot be masked in user mode. */
struct kt_step_plan kt_arch_plan_step(const struct kt_regs *regs)
{
	uint32_t code = fetch(regs->pc);
	struct kt_step_plan plan = is_short(code) ? plan_short(regs, code) : plan_whole(regs, code);

	if (kt_arch_is_user_mode(regs))
		plan.way = KT_STEP_LONG;
	return plan;
}

/* ---- Instructions that would notice being stepped */

static void set_result(struct kt_regs *regs, uint32_t code, uintptr_t value)
{
	if (field(code, 7, 5))
		*kt_reg(regs, field(code, 7, 5)) = value;
}

static void emulate_status(struct kt_regs *regs, uint32_t code)
{
	const uintptr_t of_trap =
		KT_RISCV_INTERRUPTS | KT_RISCV_HAD_INTERRUPTS | KT_RISCV_WAS_KERNEL;
	uintptr_t old = regs->KT_RISCV_STATUS | KT_RISCV_HAD_INTERRUPTS,
		  operand = csr_operand(regs, code);
	unsigned action = csr_action(code, CSR_STATUS);

	old = (old & ~KT_RISCV_WAS_KERNEL) |
	      (regs->KT_RISCV_STATUS & KT_RISCV_HAD_INTERRUPTS ? KT_RISCV_INTERRUPTS : 0);

	uintptr_t new = action == CSR_WRITE ? operand
			: action == CSR_SET ? old | operand
					    : old & ~operand;

	regs->KT_RISCV_STATUS = (new & ~of_trap) | KT_RISCV_WAS_KERNEL |
				(new &KT_RISCV_INTERRUPTS ? KT_RISCV_HAD_INTERRUPTS : 0);
	set_result(regs, code, old);
}

static bool is_atomic(uint32_t code, unsigned which)
{
	return field(code, 0, 7) == OP_ATOMIC && code >> 27 == which;
}

/* Only a short, straight sequence is sure to succeed, so no other is looked for. */
bool kt_arch_is_in_exclusive(uintptr_t pc)
{
	for (unsigned count = 0; count < LONGEST_SEQUENCE; count++) {
		uint32_t code = fetch(pc), opcode = field(code, 0, 7);

		if (is_atomic(code, STORE_CONDITIONAL))
			return true;
		if (!code || opcode == OP_ATOMIC || opcode == OP_JAL || opcode == OP_JALR ||
		    is_short_jump(code) || is_short_call(code) ||
		    (code & 0xe07f) == 0x8002) /* c.jr, c.jalr */
			return false;
		pc += is_short(code) ? 2 : 4;
	}
	return false;
}

static void emulate_store(struct kt_regs *regs, uint32_t code, struct kt_arch_step *step)
{
	uintptr_t value = x(regs, field(code, 20, 5)), wide = (uintptr_t)*step->reserved;
	uint32_t narrow = (uint32_t)wide;
	void *at = (void *)step->reserved_at;

	step->reserved_at = 0;
	set_result(regs, code,
		   field(code, 12, 1)
			   ? !__atomic_compare_exchange_n((uintptr_t *)at, &wide, value, false,
							  __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
			   : !__atomic_compare_exchange_n((uint32_t *)at, &narrow, (uint32_t)value,
							  false, __ATOMIC_SEQ_CST,
							  __ATOMIC_SEQ_CST));
}

void kt_arch_step_begin(struct kt_regs *regs, struct kt_arch_step *step)
{
	uint32_t code = fetch(step->pc = regs->pc);
	uintptr_t address = x(regs, field(code, 15, 5));

	regs->pc += 4;
	if (csr_action(code, CSR_STATUS))
		emulate_status(regs, code);
	else if (is_atomic(code, STORE_CONDITIONAL) && address && address == step->reserved_at)
		emulate_store(regs, code, step);
	else if (code != WFI)
		regs->pc = step->pc;
	if (is_atomic(code, LOAD_RESERVED))
		step->reserved_at = address;
	step->saved = regs->KT_RISCV_STATUS;
	regs->KT_RISCV_STATUS &= ~KT_RISCV_HAD_INTERRUPTS;
}

void kt_arch_step_end(struct kt_regs *regs, struct kt_arch_step *step)
{
	uint32_t code = fetch(step->pc);

	regs->KT_RISCV_STATUS |= step->saved & KT_RISCV_HAD_INTERRUPTS;
	if (is_atomic(code, LOAD_RESERVED) && regs->pc != step->pc)
		*step->reserved = x(regs, field(code, 7, 5));
	else if (is_atomic(code, LOAD_RESERVED))
		step->reserved_at = 0;
}

/* ---- Only a kernel that has set a trigger through its firmware passes KT_TRAP_DEBUG. */

struct kt_debug_causes kt_arch_debug_causes(const struct kt_arch_step *step)
{
	(void)step;
	return (struct kt_debug_causes){ .kernel = true };
}

#endif
