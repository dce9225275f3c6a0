#ifndef KT_STUB_ARCH_RISCV64_INLINE_H
#define KT_STUB_ARCH_RISCV64_INLINE_H

#define KT_RISCV_BITS "64"
#define KT_RISCV_WORD "8"
#define KT_RISCV_LOAD "ld"
#define KT_RISCV_STORE "sd"

#define KT_RISCV_MODE "s"
#define KT_RISCV_CSRS 0x100
#define KT_RISCV_STATUS sstatus
#define KT_RISCV_INTERRUPTS 0x2UL
#define KT_RISCV_HAD_INTERRUPTS 0x20UL
#define KT_RISCV_WAS_KERNEL 0x100UL

#include "stub/arch/riscv/inline.h"

static inline bool kt_arch_local_swap(uint64_t *word, uint64_t old, uint64_t new)
{
	return __atomic_compare_exchange_n(word, &old, new, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}

#endif
