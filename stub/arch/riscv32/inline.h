#ifndef KT_STUB_ARCH_RISCV32_INLINE_H
#define KT_STUB_ARCH_RISCV32_INLINE_H

#define KT_RISCV_BITS "32"
#define KT_RISCV_WORD "4"
#define KT_RISCV_LOAD "lw"
#define KT_RISCV_STORE "sw"

#define KT_RISCV_MODE "m"
#define KT_RISCV_CSRS 0x300
#define KT_RISCV_STATUS mstatus
#define KT_RISCV_INTERRUPTS 0x8UL
#define KT_RISCV_HAD_INTERRUPTS 0x80UL
#define KT_RISCV_WAS_KERNEL 0x1800UL

#include "stub/arch/riscv/inline.h"

uint64_t kt_arch_load64(const uint64_t *word);
void kt_arch_store64(uint64_t *word, uint64_t value);
bool kt_arch_swap64(uint64_t *word, uint64_t old, uint64_t new);

#define kt_arch_local_swap kt_arch_swap64

#endif
