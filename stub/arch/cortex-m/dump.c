#include "stub/arch/arch.h"

/* A thread that is off its CPU may have no xPSR, and gdb must still take its code for Thumb. */
void kt_arch_core_regs(const struct kt_regs *regs, uintptr_t out[KT_ARCH_CORE_REGS])
{
	__builtin_memcpy(out, regs, KT_ARCH_SLOT(xpsr) * sizeof(*out));
	out[KT_ARCH_SLOT(xpsr)] = regs->xpsr ? regs->xpsr : KT_ARM_THUMB;
}
