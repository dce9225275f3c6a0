#ifndef KT_STUB_ARCH_CORTEX_M_INLINE_H
#define KT_STUB_ARCH_CORTEX_M_INLINE_H

#define KT_ARCH_MOVES_PC
#include "stub/arch/plain.h"

_Static_assert(KT_MAX_CPUS == 1, "on Cortex-M libkt serves one CPU");

#define KT_ARCH_ELF_MACHINE 40
#define KT_ARCH_CORE_REGS 18
#define KT_ARCH_TRIPLE "thumbv7em-none-eabi"
#define KT_ARCH_MAX_BREAKPOINT 2
#define KT_ARCH_BREAKPOINT_ADVANCE 0
#define KT_ARCH_MAX_POINTS 1
#define KT_ARCH_CODE_MODE_BITS 1
#define KT_ARCH_SAVES_STACKS 1
#define KT_ARCH_FPB 0xe0002000

#define KT_ARCH_PC KT_ARCH_SLOT(pc)
#define KT_ARCH_SP KT_ARCH_SLOT(sp)
#define KT_ARCH_FP KT_ARCH_SLOT(r7)
#define KT_ARCH_MODE KT_ARCH_SLOT(control)
#define KT_ARCH_LINK KT_ARCH_SLOT(lr)
#define KT_ARCH_FRAME_RECORD 0

#define KT_ARM_EXCEPTION_NUMBER 0x1ffU /* in xPSR, as are the next two */
#define KT_ARM_THUMB (1U << 24)
#define KT_ARM_IT_STATE 0x0600fc00U
#define KT_ARM_UNPRIVILEGED 1U /* in CONTROL */
#define KT_ARM_ON_PSP 2U

static inline bool kt_arch_is_user_mode(const struct kt_regs *regs)
{
	return regs->control & KT_ARM_UNPRIVILEGED && !(regs->xpsr & KT_ARM_EXCEPTION_NUMBER);
}

static inline uintptr_t kt_arch_second_stack(const struct kt_regs *regs, uint64_t known_regs)
{
	bool is_thread = known_regs & KT_REG(xpsr) && !(regs->xpsr & KT_ARM_EXCEPTION_NUMBER);

	return known_regs & KT_REG(psp) && !is_thread && regs->psp != regs->sp ? regs->psp : 0;
}

static inline void kt_arch_break(void)
{
	__asm__ volatile("bkpt 0" ::: "memory");
}

void kt_arch_pc_moved(struct kt_regs *regs);

/* There is no exclusive access of 64 bits, so these mask interrupts. An NMI must not use them. */

static inline uintptr_t kt_arm_mask(void)
{
	uintptr_t saved;

	__asm__ volatile("mrs %0, primask; cpsid i" : "=r"(saved) : : "memory");
	return saved;
}

static inline void kt_arm_unmask(uintptr_t saved)
{
	__asm__ volatile("msr primask, %0" : : "r"(saved) : "memory");
}

static inline uint64_t kt_arch_load64(const uint64_t *word)
{
	uintptr_t saved = kt_arm_mask();
	uint64_t value = *word;

	kt_arm_unmask(saved);
	return value;
}

static inline void kt_arch_store64(uint64_t *word, uint64_t value)
{
	uintptr_t saved = kt_arm_mask();

	*word = value;
	kt_arm_unmask(saved);
}

static inline bool kt_arch_swap64(uint64_t *word, uint64_t old, uint64_t new)
{
	uintptr_t saved = kt_arm_mask();
	bool is_same = *word == old;

	if (is_same)
		*word = new;
	kt_arm_unmask(saved);
	return is_same;
}

#define kt_arch_local_swap kt_arch_swap64

#endif
