#include "stub/arch/paging.h"
#include "remote/code.h"

KT_STUB_CODE;

#define PRESENT 1UL
#define WRITABLE 2UL
#define LARGE 0x80UL
#define ADDRESS 0x000ffffffffff000UL
#define FIVE_LEVELS 0x1000UL /* in CR4 */

bool kt_arch_paging_is_on(void)
{
	return true;
}

bool kt_arch_top_table(uint64_t address, struct kt_level *top)
{
	uint64_t table, control;

	__asm__ volatile("mov %%cr3, %0; mov %%cr4, %1" : "=r"(table), "=r"(control));
	*top = (struct kt_level){ table & ADDRESS, control & FIVE_LEVELS ? 57 : 48, 12, false };
	return kt_is_canonical(address, top->bits);
}

enum kt_entry_kind kt_arch_follow_entry(uint64_t entry, struct kt_level *level)
{
	level->physical = entry & ADDRESS;
	return !(entry & PRESENT)                                 ? KT_ENTRY_NONE
	       : entry & LARGE || level->bits == level->page_bits ? KT_ENTRY_PAGE
								  : KT_ENTRY_TABLE;
}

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
