/* Include <kt/regs.h>, not this file. The kernel runs at EL1. */
#ifndef KT_ARCH_AARCH64_H
#define KT_ARCH_AARCH64_H

#include <kt/base.h>

/* Records store the registers in this order, which is DWARF's as far as sp. */
struct kt_regs {
	uint64_t x0, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12, x13, x14, x15;
	uint64_t x16, x17, x18, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, x30;
	uint64_t sp, pc, pstate; /* in a trap, the last two are ELR_EL1 and SPSR_EL1 */
};

#define KT_REGS_ALL ((KT_REG(pstate) << 1) - 1)
#define KT_REGS_SWITCHED (KT_REG(pc) | KT_REG(sp) | (KT_REG(x30) - KT_REG(x19)))

struct kt_float_regs {
	uint64_t v[32][2];
	uint32_t fpsr, fpcr;
} __attribute__((aligned(16)));

#endif
