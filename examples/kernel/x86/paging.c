#include "x86.h"

#define ENTRIES 512
#define HUGE_PAGE (ENTRIES * PAGE_SIZE)
#define RAM_ALIAS (KERNEL_BASE - ENTRIES * HUGE_PAGE) /* also in board.ld */

#define PRESENT (1UL << 0)
#define WRITABLE (1UL << 1)
#define USER (1UL << 2)
#define UNCACHED (1UL << 4)
#define HUGE (1UL << 7)
#define NO_EXECUTE (1UL << 63)
#define TABLE (PRESENT | WRITABLE | USER) /* the last level decides */

/* The last level for all of RAM is one flat array, so a lookup is an index. */
static _Alignas(PAGE_SIZE) struct {
	uint64_t top[ENTRIES], high[ENTRIES], ram[ENTRIES], alias[ENTRIES], devices[ENTRIES];
	uint64_t pages[RAM_SIZE / PAGE_SIZE];
} tables;

static size_t index_of(uint64_t address, int level)
{
	return address >> (12 + 9 * level) & (ENTRIES - 1);
}

void board_map(uintptr_t start, uintptr_t end, enum page_flags flags)
{
	for (uint64_t page = start - KERNEL_BASE; page < end - KERNEL_BASE; page += PAGE_SIZE)
		tables.pages[page / PAGE_SIZE] =
			page | PRESENT | (flags & PAGE_WRITE ? WRITABLE : 0) |
			(flags & PAGE_USER ? USER : 0) | (flags & PAGE_EXECUTE ? 0 : NO_EXECUTE);
}

enum page_flags board_page_flags(uint64_t address)
{
	uint64_t offset = address - KERNEL_BASE;
	uint64_t entry = offset < RAM_SIZE ? tables.pages[offset / PAGE_SIZE] : 0;

	if (!(entry & PRESENT))
		return 0;
	return PAGE_READ | (entry & WRITABLE ? PAGE_WRITE : 0) | (entry & USER ? PAGE_USER : 0) |
	       (entry & NO_EXECUTE ? 0 : PAGE_EXECUTE);
}

static void link_tables(void)
{
	uintptr_t devices = (uintptr_t)DEVICE(DEVICES_START);

	tables.top[index_of(KERNEL_BASE, 3)] = physical(tables.high) | TABLE;
	tables.high[index_of(KERNEL_BASE, 2)] = physical(tables.ram) | TABLE;
	tables.high[index_of(devices, 2)] = physical(tables.devices) | TABLE;
	tables.high[index_of(RAM_ALIAS, 2)] = physical(tables.alias) | TABLE;
	for (size_t i = 0; i < RAM_SIZE / HUGE_PAGE; i++) {
		tables.ram[i] = physical(&tables.pages[i * ENTRIES]) | TABLE;
		tables.alias[i] = i * HUGE_PAGE | PRESENT | WRITABLE | HUGE | NO_EXECUTE;
	}
	for (size_t i = 0; i < 2; i++)
		tables.devices[index_of(devices, 1) + i] = (DEVICES_START + i * HUGE_PAGE) |
							   PRESENT | WRITABLE | UNCACHED | HUGE |
							   NO_EXECUTE;
}

void board_paging_on(void)
{
	if (!tables.ram[0])
		link_tables();
	__asm__ volatile("mov %0, %%cr3" : : "r"(physical(tables.top)) : "memory");
}
