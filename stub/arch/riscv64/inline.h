#ifndef KT_STUB_ARCH_RISCV64_INLINE_H
#define KT_STUB_ARCH_RISCV64_INLINE_H

#include "stub/arch/plain.h"

#define KT_ARCH_ELF_MACHINE 243
#define KT_ARCH_CORE_REGS 32
#define KT_ARCH_TRIPLE "riscv64-unknown-none"
#define KT_ARCH_MAX_BREAKPOINT 4
#define KT_ARCH_BREAKPOINT_ADVANCE 0
#define KT_ARCH_MAX_POINTS 1

#define KT_ARCH_PC KT_ARCH_SLOT(pc)
#define KT_ARCH_SP KT_ARCH_SLOT(sp)
#define KT_ARCH_FP KT_ARCH_SLOT(s0)
#define KT_ARCH_MODE KT_ARCH_SLOT(sstatus)
#define KT_ARCH_LINK KT_ARCH_SLOT(ra)
#define KT_ARCH_FRAME_RECORD (-16)

/* Bits of sstatus. A trap moves the first into the second. */
#define KT_RISCV_INTERRUPTS 0x2UL
#define KT_RISCV_HAD_INTERRUPTS 0x20UL
#define KT_RISCV_WAS_KERNEL 0x100UL

static inline bool kt_arch_is_user_mode(const struct kt_regs *regs)
{
	return !(regs->sstatus & KT_RISCV_WAS_KERNEL);
}

static inline void kt_arch_break(void)
{
	__asm__ volatile("ebreak" ::: "memory");
}

static inline bool kt_arch_local_swap(uint64_t *word, uint64_t old, uint64_t new)
{
	return __atomic_compare_exchange_n(word, &old, new, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}

#endif
