/* gdb's registers, and the breakpoint instruction. */
#include "remote/code.h"
#include "stub/arch/cortex-m/thumb.h"
#include "stub/drivers/fpb.h"

KT_STUB_CODE;

/* clang-format off */
static const struct kt_remote_reg rows[] = {
	KT_GENERAL_REGS(0, 13, 4, KT_REMOTE_FEATURE, r0),
	KT_GENERAL_REGS(0, 0, 4, KT_REMOTE_DATA_PTR, sp),
	KT_GENERAL_REGS(0, 0, 4, KT_REMOTE_INT, lr),
	KT_GENERAL_REGS(0, 0, 4, KT_REMOTE_CODE_PTR, pc),
	KT_GENERAL_REGS(0, 0, 4, KT_REMOTE_INT, xpsr),
	KT_GENERAL_REGS(0, 0, 4, KT_REMOTE_FEATURE | KT_REMOTE_DATA_PTR, msp),
	KT_GENERAL_REGS(0, 0, 4, KT_REMOTE_DATA_PTR, psp),
	KT_GENERAL_REGS(0, 0, 4, KT_REMOTE_INT, primask),
	KT_GENERAL_REGS(0, 0, 4, KT_REMOTE_INT, basepri),
	KT_GENERAL_REGS(0, 0, 4, KT_REMOTE_INT, control),
	KT_FLOAT_REGS(16, 8, KT_REMOTE_FEATURE | KT_REMOTE_IEEE_DOUBLE, 8, 0),
	KT_FLOAT_REGS(0, 4, KT_REMOTE_INT, 4, offsetof(struct kt_float_regs, fpscr)),
};

const struct kt_remote_machine kt_arch_machine = {
	"arm\0arm.m-profile\0r\0sp\0lr\0pc\0xpsr\0"
	"arm.m-system\0msp\0psp\0primask\0basepri\0control\0arm.vfp\0d\0fpscr", rows, KT_COUNT(rows),
};
/* clang-format on */

/* BKPT serves for either size of instruction, and traps whatever an IT block's condition is. */
size_t kt_arch_breakpoint(unsigned kind, uint8_t code[KT_ARCH_MAX_BREAKPOINT])
{
	code[0] = 0;
	code[1] = BKPT >> 8;
	return !kind || (kind >= 2 && kind <= 4) ? 2 : 0;
}

uintptr_t kt_arch_after_breakpoint(uintptr_t address)
{
	return kt_thumb_fetch(address) >> 8 == BKPT >> 8 || kt_fpb_is_set(KT_ARCH_FPB, address)
		       ? address + 2
		       : 0;
}

/* Only a kernel that uses the DWT itself passes KT_TRAP_DEBUG. */
struct kt_debug_causes kt_arch_debug_causes(const struct kt_arch_step *step)
{
	(void)step;
	return (struct kt_debug_causes){ .kernel = true };
}
