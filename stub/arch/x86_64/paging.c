#include "stub/arch/x86/paging.h"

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
