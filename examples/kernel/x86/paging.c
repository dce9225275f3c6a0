/* Page tables of four levels, of three with PAE, or of two with entries of 32 bits. */
#include "x86.h"

#define RAM_ALIAS (KERNEL_BASE - (1UL << 30)) /* also in board.ld */
#define DEVICES_SIZE (4UL << 20)

#define PRESENT (1ULL << 0)
#define WRITABLE (1ULL << 1)
#define USER (1ULL << 2)
#define UNCACHED (1ULL << 4)
#define HUGE (1ULL << 7)
#define NO_EXECUTE (1ULL << 63)           /* an entry of 32 bits loses it */
#define TABLE (PRESENT | WRITABLE | USER) /* the last level decides */

/* The last level for all of RAM is one flat array, so a lookup is an index. */
static _Alignas(PAGE_SIZE) struct {
	uint8_t upper[5][PAGE_SIZE]; /* the top one first */
	uint8_t pages[RAM_SIZE / PAGE_SIZE * sizeof(uint64_t)];
} tables;

static size_t upper_tables_used;

static unsigned index_bits(void)
{
	return page_levels() == 2 ? 10 : 9;
}

static uint64_t get_entry(const void *table, size_t index)
{
	return page_levels() == 2 ? ((const uint32_t *)table)[index]
				  : ((const uint64_t *)table)[index];
}

static void set_entry(void *table, size_t index, uint64_t entry)
{
	if (page_levels() == 2)
		((uint32_t *)table)[index] = (uint32_t)entry;
	else
		((uint64_t *)table)[index] = entry;
}

void board_map(uintptr_t start, uintptr_t end, enum page_flags flags)
{
	for (uintptr_t page = start - KERNEL_BASE; page < end - KERNEL_BASE; page += PAGE_SIZE)
		set_entry(tables.pages, page / PAGE_SIZE,
			  page | PRESENT | (flags & PAGE_WRITE ? WRITABLE : 0) |
				  (flags & PAGE_USER ? USER : 0) |
				  (flags & PAGE_EXECUTE ? 0 : NO_EXECUTE));
}

enum page_flags board_page_flags(uint64_t address)
{
	uint64_t offset = address - KERNEL_BASE;
	uint64_t entry =
		offset < RAM_SIZE ? get_entry(tables.pages, (size_t)offset / PAGE_SIZE) : 0;

	if (!(entry & PRESENT))
		return 0;
	return PAGE_READ | (entry & WRITABLE ? PAGE_WRITE : 0) | (entry & USER ? PAGE_USER : 0) |
	       (entry & NO_EXECUTE ? 0 : PAGE_EXECUTE);
}

static size_t index_of(uintptr_t address, unsigned level)
{
	return address >> (12 + index_bits() * level) & ((1U << index_bits()) - 1);
}

/* Set an address's entry in the last level but one, and add the tables that lead there. */
static void set_directory_entry(uintptr_t address, uint64_t entry)
{
	/* With three levels, the top one has no bits for rights. */
	uint64_t link = page_levels() == 3 ? PRESENT : TABLE;
	void *table = tables.upper[0];

	for (unsigned level = page_levels() - 1; level > 1; level--) {
		size_t index = index_of(address, level);

		if (!get_entry(table, index))
			set_entry(table, index, physical(tables.upper[upper_tables_used++]) | link);
		table = (void *)(KERNEL_BASE +
				 (uintptr_t)get_entry(table, index) / PAGE_SIZE * PAGE_SIZE);
	}
	set_entry(table, index_of(address, 1), entry);
}

static void link_tables(void)
{
	const uint64_t data = PRESENT | WRITABLE | HUGE | NO_EXECUTE;
	const uintptr_t huge_page = PAGE_SIZE << index_bits();

	upper_tables_used = 1;
	for (uintptr_t at = 0; at < RAM_SIZE; at += huge_page) {
		set_directory_entry(KERNEL_BASE + at,
				    physical(tables.pages + at / huge_page * PAGE_SIZE) | TABLE);
		set_directory_entry(RAM_ALIAS + at, at | data);
	}
	for (uintptr_t at = DEVICES_START; at < DEVICES_START + DEVICES_SIZE; at += huge_page)
		set_directory_entry((uintptr_t)DEVICE(at), at | data | UNCACHED);
}

void board_paging_on(void)
{
	if (!upper_tables_used)
		link_tables();
	__asm__ volatile("mov %0, %%cr3" : : "r"(physical(tables.upper[0])) : "memory");
}
