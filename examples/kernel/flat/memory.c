/* With no MMU, the pages' flags bind only the kernel's own checks. */
#include "board.h"

static uint8_t flags_of[RAM_PAGES];

void board_map(uintptr_t start, uintptr_t end, enum page_flags flags)
{
	for (uintptr_t page = start; page < end; page += PAGE_SIZE)
		flags_of[(page - (uintptr_t)ram_start) / PAGE_SIZE] = (uint8_t)flags;
}

NO_BREAK enum page_flags board_page_flags(uint64_t address)
{
	uint64_t index = (address - (uintptr_t)ram_start) / PAGE_SIZE;

	return index < RAM_PAGES ? flags_of[index] : 0;
}

NO_BREAK size_t board_mapped(uint64_t address, size_t len)
{
	size_t good = 0;

	while (good < len && board_page_flags(address + good))
		good += PAGE_SIZE - (address + good) % PAGE_SIZE;
	return good < len ? good : len;
}
