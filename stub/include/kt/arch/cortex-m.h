/* Include <kt/regs.h>, not this file. ARMv7-M, and ARMv8-M with the main extension. */
#ifndef KT_ARCH_CORTEX_M_H
#define KT_ARCH_CORTEX_M_H

#include <kt/base.h>

/* Records store the registers in this order, which is DWARF's as far as the pc. `sp` is the stack
 * pointer in use, and overrides whichever of `msp` and `psp` that is. */
struct kt_regs {
	uintptr_t r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10, r11, r12, sp, lr, pc;
	uintptr_t xpsr, msp, psp, primask, basepri, control;
};

#define KT_REGS_ALL ((KT_REG(control) << 1) - 1)
/* `psp` leads from a handler's frames to those that it interrupted. In a thread, set it to `sp`. */
#define KT_REGS_SWITCHED (KT_REG(pc) | KT_REG(sp) | KT_REG(psp) | (KT_REG(r12) - KT_REG(r4)))

struct kt_float_regs {
	uint64_t d[16];
	uint32_t fpscr;
};

#endif
