/* Include <kt/regs.h>, not this file. */
#ifndef KT_ARCH_X86_64_H
#define KT_ARCH_X86_64_H

#include <kt/base.h>

/* Records store the registers in this order, which is DWARF's as far as rip. */
struct kt_regs {
	uint64_t rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp;
	uint64_t r8, r9, r10, r11, r12, r13, r14, r15;
	uint64_t rip, rflags, cs, ss;
};

#define KT_REGS_ALL ((KT_REG(ss) << 1) - 1)
#define KT_REGS_SWITCHED                                                                     \
	(KT_REG(rip) | KT_REG(rsp) | KT_REG(rbp) | KT_REG(rbx) | KT_REG(r12) | KT_REG(r13) | \
	 KT_REG(r14) | KT_REG(r15))

/* As FXSAVE stores them. */
struct kt_float_regs {
	uint8_t bytes[512];
} __attribute__((aligned(16)));

#endif
