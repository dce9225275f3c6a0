/* The bits of an entry, which are alike in every form of page table. */
#ifndef KT_STUB_ARCH_X86_PAGING_H
#define KT_STUB_ARCH_X86_PAGING_H

#include "remote/code.h"
#include "stub/arch/paging.h"

KT_STUB_CODE;

#define PRESENT 1ULL
#define WRITABLE 2ULL
#define LARGE 0x80ULL
#define ADDRESS 0x000ffffffffff000ULL

uint64_t kt_arch_writable_entry(uint64_t entry)
{
	return entry | WRITABLE;
}

void kt_arch_flush_entry(uintptr_t address)
{
	__asm__ volatile("invlpg (%0)" : : "r"(address) : "memory");
}

/* The instruction cache is coherent. */
void kt_arch_publish_store(uintptr_t address)
{
	(void)address;
}

#endif
