/* Pages. Nothing is ever freed. */
#ifndef MEMORY_H
#define MEMORY_H

#include <kt/port.h>

#include "board.h"

#define STACK_SIZE (4 * PAGE_SIZE)
#define KEPT_SIZE (16 * PAGE_SIZE) /* at kept_start */

/* Map the kernel's image, and turn paging on. */
void memory_init(void);

/* Zeroed pages, with an unmapped guard page below them. */
void *memory_alloc(size_t size, enum page_flags flags);

/* Where the kernel reaches a user's memory, which the CPU forbids at its own address. */
void *memory_alias(uintptr_t address);

/* What a core should make of a page. */
void memory_mark(const void *page, enum kt_page_kind kind);
enum kt_page_kind memory_kind(uint64_t address);

/* Returns the top of a new stack. */
uintptr_t memory_alloc_stack(enum page_flags flags);

/* How many of the `len` bytes at `address` come before a page that lacks one of the flags. */
size_t memory_accessible(uint64_t address, size_t len, enum page_flags flags);

#endif
