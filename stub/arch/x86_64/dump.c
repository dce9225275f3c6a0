#include "stub/arch/arch.h"

const char *kt_arch_reg_name(size_t slot)
{
	static const char names[KT_ARCH_SLOTS][7] = {
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",    "r8", "r9",
		"r10", "r11", "r12", "r13", "r14", "r15", "rip", "rflags", "cs", "ss",
	};

	return names[slot];
}

void kt_arch_core_regs(const struct kt_regs *regs, uintptr_t out[KT_ARCH_CORE_REGS])
{
	const uintptr_t no_system_call = UINTPTR_MAX;
	const uintptr_t ordered[] = {
		regs->r15, regs->r14,      regs->r13, regs->r12, regs->rbp,    regs->rbx, regs->r11,
		regs->r10, regs->r9,       regs->r8,  regs->rax, regs->rcx,    regs->rdx, regs->rsi,
		regs->rdi, no_system_call, regs->rip, regs->cs,  regs->rflags, regs->rsp, regs->ss,
	};

	__builtin_memcpy(out, ordered, sizeof(ordered));
}
