/* The registers of the architecture that the kernel is compiled for. */
#ifndef KT_REGS_H
#define KT_REGS_H

#include <kt/base.h>

/* A set of registers is a uint64_t mask: KT_REG(rip) | KT_REG(rsp). */
#define KT_REG(name) ((uint64_t)1 << offsetof(struct kt_regs, name) / sizeof(uintptr_t))

/* Each of these defines struct kt_regs, struct kt_float_regs, and the sets KT_REGS_ALL and
 * KT_REGS_SWITCHED: what a context switch keeps, which is the pc, the stack pointer and the
 * callee-saved registers. */
#if defined(__x86_64__)
#include <kt/arch/x86_64.h>
#elif defined(__i386__)
#include <kt/arch/i386.h>
#elif defined(__aarch64__)
#include <kt/arch/aarch64.h>
#elif defined(__riscv) && __riscv_xlen == 64
#include <kt/arch/riscv64.h>
#elif defined(__riscv) && __riscv_xlen == 32 && !defined(__riscv_32e)
#include <kt/arch/riscv32.h>
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M' && __ARM_ARCH_ISA_THUMB == 2
#include <kt/arch/cortex-m.h>
#else
#error "libkt has no port to this architecture"
#endif

#endif
