#include "stub/arch/paging.h"
#include "remote/code.h"

KT_STUB_CODE;

#define VALID 1UL
#define NOT_A_BLOCK 2UL
#define READ_ONLY 0x80UL
#define ADDRESS 0x0000fffffffff000UL
#define TABLE_ADDRESS 0x0000fffffffffffeUL

/* TCR_EL1 has these for the lower half, and sixteen bits up for the upper. */
#define UNUSED_BITS(control) ((control)&63)
#define NO_WALKS 0x80UL
#define GRANULE(control) ((control) >> 14 & 3)
#define IGNORES_TAGS (1UL << 37) /* and the next bit for the upper half */

bool kt_arch_paging_is_on(void)
{
	uint64_t control;

	KT_ARM_READ(sctlr_el1, control);
	return control & 1;
}

bool kt_arch_top_table(uint64_t address, struct kt_level *top)
{
	static const uint8_t page_bits[2][4] = { { 12, 16, 14, 12 }, { 12, 14, 12, 16 } };
	unsigned upper = address >> 55 & 1;
	uint64_t control, table;

	KT_ARM_READ(tcr_el1, control);
	if (upper)
		KT_ARM_READ(ttbr1_el1, table);
	else
		KT_ARM_READ(ttbr0_el1, table);
	if (control & IGNORES_TAGS << upper)
		address = kt_arch_untag(address);
	control >>= 16 * upper;
	*top = (struct kt_level){ table & TABLE_ADDRESS, 64 - (unsigned)UNUSED_BITS(control),
				  page_bits[upper][GRANULE(control)], false };
	return !(control & NO_WALKS) && top->bits <= 48 &&
	       !((upper ? ~address : address) >> top->bits);
}

enum kt_entry_kind kt_arch_follow_entry(uint64_t entry, struct kt_level *level)
{
	level->physical = entry & ADDRESS & ~((1UL << level->page_bits) - 1);
	if (!(entry & VALID))
		return KT_ENTRY_NONE;
	if (level->bits == level->page_bits)
		return entry & NOT_A_BLOCK ? KT_ENTRY_PAGE : KT_ENTRY_NONE;
	return entry & NOT_A_BLOCK ? KT_ENTRY_TABLE : KT_ENTRY_PAGE;
}

uint64_t kt_arch_writable_entry(uint64_t entry)
{
	return entry & ~READ_ONLY;
}

void kt_arch_flush_entry(uintptr_t address)
{
	__asm__ volatile("dsb ishst; tlbi vaae1is, %0; dsb ish; isb"
			 :
			 : "r"(address >> 12 & ((1UL << 44) - 1))
			 : "memory");
}

/* An instruction cache that is not physically indexed cannot be reached through an alias. */
void kt_arch_publish_store(uintptr_t address)
{
	uint64_t caches;

	KT_ARM_READ(ctr_el0, caches);
	__asm__ volatile("dc cvau, %0; dsb ish" : : "r"(address) : "memory");
	if ((caches >> 14 & 3) == 3)
		__asm__ volatile("ic ivau, %0" : : "r"(address) : "memory");
	else
		__asm__ volatile("ic ialluis" ::: "memory");
	__asm__ volatile("dsb ish; isb" ::: "memory");
}
