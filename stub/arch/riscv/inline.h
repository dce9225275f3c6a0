/* What riscv64 and riscv32 share. Each first defines its word, and the mode that its kernels run
 *in:
 *
 *	KT_RISCV_BITS, KT_RISCV_WORD, KT_RISCV_LOAD, KT_RISCV_STORE: strings, for assembly
 *	KT_RISCV_MODE: the first letter of that mode's CSRs; KT_RISCV_CSRS: the first one's number
 *	KT_RISCV_STATUS: the member of struct kt_regs
 *	KT_RISCV_INTERRUPTS, KT_RISCV_HAD_INTERRUPTS, KT_RISCV_WAS_KERNEL: bits of that. A trap
 *		moves the first into the second. */
#ifndef KT_STUB_ARCH_RISCV_INLINE_H
#define KT_STUB_ARCH_RISCV_INLINE_H

#include "stub/arch/plain.h"

#define KT_ARCH_ELF_MACHINE 243
#define KT_ARCH_CORE_REGS 32
#define KT_ARCH_TRIPLE "riscv" KT_RISCV_BITS "-unknown-none"
#define KT_ARCH_MAX_BREAKPOINT 4
#define KT_ARCH_BREAKPOINT_ADVANCE 0
#define KT_ARCH_MAX_POINTS 1

#define KT_ARCH_PC KT_ARCH_SLOT(pc)
#define KT_ARCH_SP KT_ARCH_SLOT(sp)
#define KT_ARCH_FP KT_ARCH_SLOT(s0)
#define KT_ARCH_MODE KT_ARCH_SLOT(KT_RISCV_STATUS)
#define KT_ARCH_LINK KT_ARCH_SLOT(ra)
#define KT_ARCH_FRAME_RECORD (-2 * __SIZEOF_POINTER__)

/* In assembly: move a register to or from the word of that index above a base. */
#define KT_RISCV_AT(index, base) ", (" index ") * " KT_RISCV_WORD "(" base ")\n"
#define KT_RISCV_GET(reg, index, base) KT_RISCV_LOAD " " reg KT_RISCV_AT(index, base)
#define KT_RISCV_PUT(reg, index, base) KT_RISCV_STORE " " reg KT_RISCV_AT(index, base)

static inline bool kt_arch_is_user_mode(const struct kt_regs *regs)
{
	return !(regs->KT_RISCV_STATUS & KT_RISCV_WAS_KERNEL);
}

static inline void kt_arch_break(void)
{
	__asm__ volatile("ebreak" ::: "memory");
}

#endif
