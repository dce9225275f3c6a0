#include "stub/arch/flow.h"
#include "stub/arch/aarch64/exclusive.h"

/* A target that is a signed count of instructions, `width` bits wide from bit `at`. */
static struct kt_flow relative(enum kt_flow_kind kind, uintptr_t pc, uint32_t code, unsigned at,
			       unsigned width)
{
	int64_t count = (int32_t)(code << (32 - at - width)) >> (32 - width);

	return (struct kt_flow){ kind, 4, pc + (uint64_t)count * 4 };
}

struct kt_flow kt_arch_flow(uintptr_t pc)
{
	uint32_t code = kt_arm_fetch(pc);

	if ((code & 0x7c000000) == 0x14000000) /* b, bl */
		return relative(code >> 31 ? KT_FLOW_CALLS : KT_FLOW_JUMPS, pc, code, 0, 26);
	if (code >> 24 == 0x54 || (code & 0x7e000000) == 0x34000000) /* b.cond; cbz, cbnz */
		return relative(KT_FLOW_BRANCHES, pc, code, 5, 19);
	if ((code & 0x7e000000) == 0x36000000) /* tbz, tbnz */
		return relative(KT_FLOW_BRANCHES, pc, code, 5, 14);
	if (code >> 25 == 0x6b && (code >> 21 & 7) != 1) /* br, ret and eret, but not blr */
		return (struct kt_flow){ KT_FLOW_RETURNS, 4, 0 };
	if (!(code >> 16) || code >> 21 == 0x6a1) /* udf, brk */
		return (struct kt_flow){ KT_FLOW_ENDS, 4, 0 };
	return (struct kt_flow){ KT_FLOW_GOES_ON, 4, 0 };
}

enum kt_trap_use kt_arch_trap_use(uintptr_t pc)
{
	uint32_t code = kt_arm_fetch(pc);

	switch (WITHOUT_REGISTER(code)) {
	case 0xd5384000: /* mrs from SPSR_EL1, ELR_EL1 and ESR_EL1 */
	case 0xd5384020:
	case 0xd5385200:
	case 0xd69f03e0: /* eret, eretaa and eretab */
	case 0xd69f0be0:
	case 0xd69f0fe0:
		return KT_TRAP_USES_OLD;
	case WRITE_ELR:
		return KT_TRAP_SETS_PC;
	case 0xd518c000: /* msr to VBAR_EL1 */
		return KT_TRAP_SETS_VECTOR;
	default:
		return KT_TRAP_USES_NONE;
	}
}

/* A kernel whose threads run on SP_EL0 has its breakpoints at the table's start. */
uintptr_t kt_arch_vector(unsigned index)
{
	static const uint16_t offsets[] = { 0x200, 0, 0x400 };
	uintptr_t table;

	KT_ARM_READ(vbar_el1, table);
	return index < KT_COUNT(offsets) ? table + offsets[index] : 0;
}
