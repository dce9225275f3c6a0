/* The registers of the architecture that the kernel is compiled for. */
#ifndef KT_REGS_H
#define KT_REGS_H

#include <kt/base.h>

/* A set of registers is a uint64_t mask: KT_REG(rip) | KT_REG(rsp). */
#define KT_REG(name) ((uint64_t)1 << offsetof(struct kt_regs, name) / sizeof(uintptr_t))

/* Each of these defines struct kt_regs, and the sets KT_REGS_ALL and KT_REGS_SWITCHED: what a
 * context switch keeps, which is the pc, the stack pointer and the callee-saved registers. */
#if defined(__x86_64__)
#include <kt/arch/x86_64.h>
#else
#error "libkt has no port to this architecture"
#endif

#endif
