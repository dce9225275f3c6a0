#include "memory.h"

#include <kt/panic.h>

#include "cpu.h"

static atomic_uintptr_t next_free;
static uint8_t kinds[RAM_PAGES];

void memory_init(void)
{
	board_map((uintptr_t)text_start, (uintptr_t)text_end, PAGE_READ | PAGE_EXECUTE);
	board_map((uintptr_t)text_end, (uintptr_t)rodata_end, PAGE_READ);
	board_map((uintptr_t)rodata_end, (uintptr_t)user_end, PAGE_READ | PAGE_EXECUTE | PAGE_USER);
	board_map((uintptr_t)user_end, (uintptr_t)data_end, PAGE_READ | PAGE_WRITE);
	board_map((uintptr_t)boot_stack, (uintptr_t)boot_stack_top, PAGE_READ | PAGE_WRITE);
	board_map((uintptr_t)kept_start, (uintptr_t)kept_start + KEPT_SIZE, PAGE_READ | PAGE_WRITE);
#ifdef SHADOW_MODE
	board_map((uintptr_t)shadow_start, (uintptr_t)kept_start, PAGE_READ | PAGE_WRITE);
#endif
	for (const char *page = text_end; page < data_end; page += PAGE_SIZE)
		memory_mark(page, KT_PAGE_ESSENTIAL);
	board_paging_on();
	next_free = (uintptr_t)boot_stack_top;
}

void *memory_alloc(size_t size, enum page_flags flags)
{
	size = (size + PAGE_SIZE - 1) & ~(PAGE_SIZE - 1);

	uintptr_t start = atomic_fetch_add(&next_free, PAGE_SIZE + size) + PAGE_SIZE;

	if (start + size > (uintptr_t)shadow_start)
		kt_panic("out of memory for %zu bytes", size);
	board_map(start, start + size, flags | PAGE_READ | PAGE_WRITE);
	__builtin_memset(flags & PAGE_USER ? memory_alias(start) : (void *)start, 0, size);
	return (void *)start;
}

void *memory_alias(uintptr_t address)
{
	static char *const volatile alias = ram_alias;

	return alias + (address - (uintptr_t)ram_start);
}

void memory_mark(const void *page, enum kt_page_kind kind)
{
	kinds[((uintptr_t)page - (uintptr_t)ram_start) / PAGE_SIZE] = (uint8_t)kind;
}

enum kt_page_kind memory_kind(uint64_t address)
{
	return kinds[(address - (uintptr_t)ram_start) / PAGE_SIZE];
}

uintptr_t memory_alloc_stack(enum page_flags flags)
{
	return (uintptr_t)memory_alloc(STACK_SIZE, flags) + STACK_SIZE;
}

size_t memory_accessible(uint64_t address, size_t len, enum page_flags flags)
{
	size_t good = 0;

	while (good < len && (board_page_flags(address + good) & flags) == flags)
		good += PAGE_SIZE - (address + good) % PAGE_SIZE;
	return good < len ? good : len;
}
