/* Include <kt/regs.h>, not this file. The kernel runs in M-mode. */
#ifndef KT_ARCH_RISCV32_H
#define KT_ARCH_RISCV32_H

#include <kt/base.h>

/* Records store the registers in this order, which is DWARF's as far as t6. */
struct kt_regs {
	uint32_t zero, ra, sp, gp, tp, t0, t1, t2, s0, s1, a0, a1, a2, a3, a4, a5, a6, a7;
	uint32_t s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, t3, t4, t5, t6;
	uint32_t pc, mstatus; /* in a trap, mepc and mstatus as the handler finds them */
};

#define KT_REGS_ALL ((KT_REG(mstatus) << 1) - 1)
#define KT_REGS_SWITCHED \
	(KT_REG(pc) | KT_REG(sp) | KT_REG(s0) | KT_REG(s1) | (KT_REG(t3) - KT_REG(s2)))

/* With only the F extension, set the upper half of each to ones. */
struct kt_float_regs {
	uint64_t f[32];
	uint32_t fcsr;
};

#endif
