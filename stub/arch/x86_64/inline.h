#ifndef KT_STUB_ARCH_X86_64_INLINE_H
#define KT_STUB_ARCH_X86_64_INLINE_H

#include "stub/arch/plain.h"

#define KT_ARCH_ELF_MACHINE 62
#define KT_ARCH_CORE_REGS 27
#define KT_ARCH_TRIPLE "x86_64-unknown-none"
#define KT_ARCH_MAX_BREAKPOINT 1
#define KT_ARCH_BREAKPOINT_ADVANCE 1
#define KT_ARCH_MAX_POINTS 4

#define KT_ARCH_PC KT_ARCH_SLOT(rip)
#define KT_ARCH_SP KT_ARCH_SLOT(rsp)
#define KT_ARCH_FP KT_ARCH_SLOT(rbp)
#define KT_ARCH_MODE KT_ARCH_SLOT(cs)
#define KT_ARCH_LINK 0
#define KT_ARCH_FRAME_RECORD 0

#define KT_X86_TRAP_FLAG ((uintptr_t)1 << 8)
#define KT_X86_INTERRUPTS ((uintptr_t)1 << 9)

#define KT_X86_READ_DR(number, variable) \
	__asm__ volatile("mov %%dr" #number ", %0" : "=r"(variable))
#define KT_X86_WRITE_DR(number, value) \
	__asm__ volatile("mov %0, %%dr" #number : : "r"((uint64_t)(value)) : "memory")

static inline bool kt_arch_is_user_mode(const struct kt_regs *regs)
{
	return regs->cs & 3;
}

static inline void kt_arch_break(void)
{
	__asm__ volatile("int3" ::: "memory");
}

/* DR7 has two enable bits for each slot. */
static inline unsigned kt_x86_enabled_slots(void)
{
	uint64_t control;
	unsigned slots = 0;

	KT_X86_READ_DR(7, control);
	for (unsigned slot = 0; slot < KT_ARCH_MAX_POINTS; slot++)
		slots |= (control >> 2 * slot & 3 ? 1U : 0) << slot;
	return slots;
}

/* With no lock prefix it takes a few cycles. */
static inline bool kt_arch_local_swap(uint64_t *word, uint64_t old, uint64_t new)
{
	bool swapped;

	__asm__ volatile("cmpxchg %3, %1"
			 : "=@ccz"(swapped), "+m"(*word), "+a"(old)
			 : "r"(new)
			 : "memory");
	return swapped;
}

#endif
