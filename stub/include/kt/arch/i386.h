/* Include <kt/regs.h>, not this file. */
#ifndef KT_ARCH_I386_H
#define KT_ARCH_I386_H

#include <kt/base.h>

/* Records store the registers in this order, which is gdb's, and DWARF's as far as eflags. In a
 * trap from kernel mode the CPU pushes no esp or ss, so esp is the address above what it pushed. */
struct kt_regs {
	uint32_t eax, ecx, edx, ebx, esp, ebp, esi, edi;
	uint32_t eip, eflags, cs, ss;
};

#define KT_REGS_ALL ((KT_REG(ss) << 1) - 1)
#define KT_REGS_SWITCHED \
	(KT_REG(eip) | KT_REG(esp) | KT_REG(ebp) | KT_REG(ebx) | KT_REG(esi) | KT_REG(edi))

/* As FXSAVE stores them. */
struct kt_float_regs {
	uint8_t bytes[512];
} __attribute__((aligned(16)));

#endif
