#include "virt.h"

#define ENTRIES 512
#define GIGABYTE (1UL << 30)

/* The last level for all of RAM is one flat array, so a lookup is an index. */
static _Alignas(PAGE_SIZE) struct {
	uint64_t top[ENTRIES], ram[ENTRIES], pages[RAM_PAGES];
} tables;
static uint8_t flags_of[RAM_PAGES];

void board_map(uintptr_t start, uintptr_t end, enum page_flags flags)
{
	for (uintptr_t page = start; page < end; page += PAGE_SIZE) {
		size_t index = (page - (uintptr_t)ram_start) / PAGE_SIZE;

		tables.pages[index] = ENTRY_ADDRESS(page) | virt_page_entry(flags);
		SYNC_TABLES();
		flags_of[index] = (uint8_t)flags;
	}
}

enum page_flags board_page_flags(uint64_t address)
{
	uint64_t index = (address - (uintptr_t)ram_start) / PAGE_SIZE;

	return index < RAM_PAGES ? flags_of[index] : 0;
}

void board_paging_on(void)
{
	tables.top[(uintptr_t)ram_start / GIGABYTE] =
		ENTRY_ADDRESS((uintptr_t)tables.ram) | ENTRY_TABLE;
	tables.top[DEVICES / GIGABYTE] = ENTRY_DEVICES;
	tables.top[RAM_ALIAS / GIGABYTE] = ENTRY_ADDRESS((uintptr_t)ram_start) | ENTRY_ALIAS;
	for (size_t i = 0; i < RAM_PAGES / ENTRIES; i++)
		tables.ram[i] = ENTRY_ADDRESS((uintptr_t)&tables.pages[i * ENTRIES]) | ENTRY_TABLE;
	virt_use_tables(tables.top);
}
