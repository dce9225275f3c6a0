#include "remote/code.h"
#include "stub/arch/aarch64/exclusive.h"

KT_STUB_CODE;

#define PSTATE_STEP (1UL << 21)
#define MASKS 0x3c0UL
#define INTERRUPTS (KT_ARM_MASK_IRQ | KT_ARM_MASK_FIQ)
#define OUR_MASKS (INTERRUPTS | KT_ARM_MASK_DEBUG)

/* Instructions, without their register or their immediate. */
#define BRK 0xd4200000
#define SVC 0xd4000001
#define WITHOUT_IMMEDIATE(code) ((code)&0xffe0001f)
#define READ_DAIF 0xd53b4220
#define WRITE_DAIF 0xd51b4220
#define SET_DAIF 0xd50340df
#define CLEAR_DAIF 0xd50340ff
#define WITHOUT_MASKS(code) ((code) & ~0xf00U)
#define WFE 0xd503205f
#define WFI 0xd503207f

/* clang-format off */
static const struct kt_remote_reg rows[] = {
	KT_GENERAL_REGS(0, 31, 8, KT_REMOTE_FEATURE, x0),
	KT_GENERAL_REGS(0, 0, 8, KT_REMOTE_DATA_PTR, sp),
	KT_GENERAL_REGS(0, 0, 8, KT_REMOTE_CODE_PTR, pc),
	KT_GENERAL_REGS(0, 0, 4, KT_REMOTE_INT, pstate),
	KT_FLOAT_REGS(32, 16, KT_REMOTE_FEATURE | KT_REMOTE_UINT128, 16, 0),
	KT_FLOAT_REGS(0, 4, KT_REMOTE_INT, 4, offsetof(struct kt_float_regs, fpsr)),
	KT_FLOAT_REGS(0, 4, KT_REMOTE_INT, 4, offsetof(struct kt_float_regs, fpcr)),
	{ .size = 8, .type = KT_REMOTE_FEATURE, .bank = KT_REMOTE_SIGNATURE_MASK },
	{ .size = 8, .bank = KT_REMOTE_SIGNATURE_MASK },
};

const struct kt_remote_machine kt_arch_machine = {
	"aarch64\0aarch64.core\0x\0sp\0pc\0cpsr\0aarch64.fpu\0v\0fpsr\0fpcr\0"
	"aarch64.pauth\0pauth_dmask\0pauth_cmask", rows, KT_COUNT(rows),
};
/* clang-format on */

static uint64_t operand(const struct kt_regs *regs, uint32_t code)
{
	return code % 32 == 31 ? 0 : ((const uint64_t *)regs)[code % 32];
}

size_t kt_arch_breakpoint(unsigned kind, uint8_t code[KT_ARCH_MAX_BREAKPOINT])
{
	__builtin_memcpy(code, &(uint32_t){ BRK }, 4);
	return !kind || kind == 4 ? 4 : 0;
}

uintptr_t kt_arch_after_breakpoint(uintptr_t address)
{
	return WITHOUT_IMMEDIATE(kt_arm_fetch(address)) == BRK ? address + 4 : 0;
}

/* Any trap overwrites ELR_EL1, so from its being set to the eret is one step. */
struct kt_step_plan kt_arch_plan_step(const struct kt_regs *regs)
{
	uint32_t code = kt_arm_fetch(regs->pc);

	if (WITHOUT_REGISTER(code) == WRITE_ELR)
		return (struct kt_step_plan){ KT_STEP_LONG, operand(regs, code), 0 };
	return (struct kt_step_plan){ WITHOUT_IMMEDIATE(code) == SVC ? KT_STEP_LONG
								     : KT_STEP_BY_TRAP,
				      regs->pc + 4, 0 };
}

/* Do here what would notice that interrupts are masked. False for any other instruction. */
static bool emulate(struct kt_regs *regs, uint32_t code)
{
	uint64_t masks = (uint64_t)(code >> 8 & 15) << 6;

	if (WITHOUT_REGISTER(code) == READ_DAIF && code % 32 != 31)
		*kt_reg(regs, code % 32) = regs->pstate & MASKS;
	else if (WITHOUT_REGISTER(code) == WRITE_DAIF)
		regs->pstate = (regs->pstate & ~MASKS) | (operand(regs, code) & MASKS);
	else if (WITHOUT_MASKS(code) == SET_DAIF)
		regs->pstate |= masks;
	else if (WITHOUT_MASKS(code) == CLEAR_DAIF)
		regs->pstate &= ~masks;
	else
		return code == WFI || code == WFE;
	return true;
}

/* Without PSTATE_STEP the trap comes before any instruction. */
void kt_arch_step_begin(struct kt_regs *regs, struct kt_arch_step *step)
{
	bool is_done = kt_arm_exclusive_begin(regs, step) ||
		       (!kt_arch_is_user_mode(regs) && emulate(regs, kt_arm_fetch(regs->pc)));

	step->pc = regs->pc;
	step->saved = regs->pstate;
	regs->pc += is_done ? 4 : 0;
	regs->pstate = (regs->pstate & ~(OUR_MASKS | PSTATE_STEP)) | INTERRUPTS |
		       (is_done ? 0 : PSTATE_STEP);
}

void kt_arch_step_end(struct kt_regs *regs, struct kt_arch_step *step)
{
	regs->pstate = (regs->pstate & ~(OUR_MASKS | PSTATE_STEP)) | (step->saved & OUR_MASKS);
	kt_arm_exclusive_end(regs, step);
}

/* ---- Debug exceptions are masked in a handler and within libkt, and each has one cause. */

struct kt_debug_causes kt_arch_debug_causes(const struct kt_arch_step *step)
{
	uint64_t syndrome;

	KT_ARM_READ(esr_el1, syndrome);
	return (struct kt_debug_causes){ .step = step && KT_ARM_CLASS(syndrome) == KT_ARM_STEP };
}
