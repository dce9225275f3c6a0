#include "stub/arch/paging.h"
#include "remote/code.h"

KT_STUB_CODE;

#define VALID 1UL
#define READABLE 2UL
#define WRITABLE 4UL
#define EXECUTABLE 8UL
#define ACCESSED_AND_DIRTY 0xc0UL
#define CONTIGUOUS (1UL << 63) /* Svnapot: one of sixteen entries that map 64 KiB */
#define PAGE_NUMBER ((1UL << 44) - 1)
#define SV39 8

static uint64_t read_satp(void)
{
	uint64_t satp;

	__asm__ volatile("csrr %0, satp" : "=r"(satp));
	return satp;
}

bool kt_arch_paging_is_on(void)
{
	return read_satp() >> 60;
}

bool kt_arch_top_table(uint64_t address, struct kt_level *top)
{
	uint64_t satp = read_satp();

	*top = (struct kt_level){ (satp & PAGE_NUMBER) << 12,
				  39 + 9 * (unsigned)((satp >> 60) - SV39), 12, false };
	return top->bits <= 57 && kt_is_canonical(address, top->bits);
}

enum kt_entry_kind kt_arch_follow_entry(uint64_t entry, struct kt_level *level)
{
	level->physical = (entry >> 10 & PAGE_NUMBER) << 12;
	if (!(entry & VALID))
		return KT_ENTRY_NONE;
	if (!(entry & (READABLE | EXECUTABLE)))
		return KT_ENTRY_TABLE;
	if (entry & CONTIGUOUS)
		level->bits = 16;
	return KT_ENTRY_PAGE;
}

/* A hart may fault in place of setting the last two. */
uint64_t kt_arch_writable_entry(uint64_t entry)
{
	return entry & WRITABLE ? entry : entry | WRITABLE | ACCESSED_AND_DIRTY;
}

void kt_arch_flush_entry(uintptr_t address)
{
	__asm__ volatile("sfence.vma %0, zero" : : "r"(address) : "memory");
}

void kt_arch_publish_store(uintptr_t address)
{
	(void)address;
	kt_arch_sync_code();
}
