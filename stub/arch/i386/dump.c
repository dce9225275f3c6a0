#include "stub/arch/arch.h"

const char *kt_arch_reg_name(size_t slot)
{
	static const char names[KT_ARCH_SLOTS][7] = {
		"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip", "eflags", "cs", "ss",
	};

	return names[slot];
}

/* ds, es, fs and gs are not known, and come after eax. */
void kt_arch_core_regs(const struct kt_regs *regs, uintptr_t out[KT_ARCH_CORE_REGS])
{
	const uintptr_t no_system_call = UINTPTR_MAX;
	const uintptr_t ordered[] = {
		regs->ebx, regs->ecx, regs->edx,    regs->esi,
		regs->edi, regs->ebp, regs->eax,    [11] = no_system_call,
		regs->eip, regs->cs,  regs->eflags, regs->esp,
		regs->ss,
	};

	__builtin_memcpy(out, ordered, sizeof(ordered));
}
