#include "stub/arch/x86/paging.h"

#define CR0_PAGING (1U << 31)
#define CR4_LARGE_PAGES (1U << 4)
#define CR4_PAE (1U << 5)

static uint32_t read_cr4(void)
{
	uint32_t control;

	__asm__ volatile("mov %%cr4, %0" : "=r"(control));
	return control;
}

bool kt_arch_paging_is_on(void)
{
	uint32_t control;

	__asm__ volatile("mov %%cr0, %0" : "=r"(control));
	return control & CR0_PAGING;
}

/* With PAE the top table has four entries, and is aligned only to its size. */
bool kt_arch_top_table(uint64_t address, struct kt_level *top)
{
	bool has_pae = read_cr4() & CR4_PAE;
	uint32_t table;

	__asm__ volatile("mov %%cr3, %0" : "=r"(table));
	*top = (struct kt_level){ table & (has_pae ? ~31U : ~4095U), 32, 12, !has_pae };
	return !(address >> 32);
}

enum kt_entry_kind kt_arch_follow_entry(uint64_t entry, struct kt_level *level)
{
	bool is_last = level->bits == level->page_bits;
	bool is_large =
		!is_last && entry & LARGE && (!level->is_narrow || read_cr4() & CR4_LARGE_PAGES);

	level->physical = entry & ADDRESS;
	/* PSE-36: a page of 4 MiB has bits 39 to 32 of its address in bits 20 to 13. */
	if (is_large && level->is_narrow)
		level->physical |= (entry >> 13 & 0xff) << 32;
	return !(entry & PRESENT)    ? KT_ENTRY_NONE
	       : is_large || is_last ? KT_ENTRY_PAGE
				     : KT_ENTRY_TABLE;
}
