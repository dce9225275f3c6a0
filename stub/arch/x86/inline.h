/* The files of this folder hold what x86-64 and i386 share. Each is included by the file of the
 * same name in their folders, so a build lists only the architecture's own. */
#ifndef KT_STUB_ARCH_X86_INLINE_H
#define KT_STUB_ARCH_X86_INLINE_H

#include "stub/arch/plain.h"

#define KT_ARCH_X86
#define KT_ARCH_MAX_BREAKPOINT 1
#define KT_ARCH_BREAKPOINT_ADVANCE 1
#define KT_ARCH_MAX_POINTS 4

#define KT_ARCH_PC KT_ARCH_SLOT(KT_X86_IP)
#define KT_ARCH_SP KT_ARCH_SLOT(KT_X86_SP)
#define KT_ARCH_FP KT_ARCH_SLOT(KT_X86_BP)
#define KT_ARCH_MODE KT_ARCH_SLOT(cs)
#define KT_ARCH_LINK 0
#define KT_ARCH_FRAME_RECORD 0

#define KT_X86_TRAP_FLAG ((uintptr_t)1 << 8)
#define KT_X86_INTERRUPTS ((uintptr_t)1 << 9)

#define KT_X86_READ_DR(number, variable) \
	__asm__ volatile("mov %%dr" #number ", %0" : "=r"(variable))
#define KT_X86_WRITE_DR(number, value) \
	__asm__ volatile("mov %0, %%dr" #number : : "r"((uintptr_t)(value)) : "memory")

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
	uintptr_t control;
	unsigned slots = 0;

	KT_X86_READ_DR(7, control);
	for (unsigned slot = 0; slot < KT_ARCH_MAX_POINTS; slot++)
		slots |= (control >> 2 * slot & 3 ? 1U : 0) << slot;
	return slots;
}

#endif
