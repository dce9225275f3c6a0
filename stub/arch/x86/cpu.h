/* Waiting, serializing and masking interrupts. */
#ifndef KT_STUB_ARCH_X86_CPU_H
#define KT_STUB_ARCH_X86_CPU_H

#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

void kt_arch_relax(void)
{
	__asm__ volatile("pause" ::: "memory");
}

/* A write to CR2 serializes as cpuid does, and no hypervisor traps it. */
void kt_arch_sync_code(void)
{
	uintptr_t address;

	__asm__ volatile("mov %%cr2, %0; mov %0, %%cr2" : "=r"(address) : : "memory");
}

uintptr_t kt_arch_mask_interrupts(void)
{
#ifdef __x86_64__
	uintptr_t flags = __builtin_ia32_readeflags_u64();
#else
	uintptr_t flags = __builtin_ia32_readeflags_u32();
#endif

	__asm__ volatile("cli" ::: "memory");
	return flags & KT_X86_INTERRUPTS;
}

void kt_arch_restore_interrupts(uintptr_t saved)
{
	if (saved)
		__asm__ volatile("sti" ::: "memory");
}

#endif
