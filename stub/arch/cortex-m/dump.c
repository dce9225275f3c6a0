#include "stub/arch/arch.h"

const char *kt_arch_reg_name(size_t slot)
{
	static const char names[KT_ARCH_SLOTS][8] = {
		"r0",   "r1",  "r2",  "r3",      "r4",      "r5",      "r6", "r7",
		"r8",   "r9",  "r10", "r11",     "r12",     "sp",      "lr", "pc",
		"xpsr", "msp", "psp", "primask", "basepri", "control",
	};

	return names[slot];
}

/* A thread that is off its CPU may have no xPSR, and gdb must still take its code for Thumb. */
void kt_arch_core_regs(const struct kt_regs *regs, uintptr_t out[KT_ARCH_CORE_REGS])
{
	__builtin_memcpy(out, regs, KT_ARCH_SLOT(xpsr) * sizeof(*out));
	out[KT_ARCH_SLOT(xpsr)] = regs->xpsr ? regs->xpsr : KT_ARM_THUMB;
}
