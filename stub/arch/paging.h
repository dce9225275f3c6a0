/* What kt/paging.h needs from an architecture: its paging.c. */
#ifndef KT_STUB_ARCH_PAGING_H
#define KT_STUB_ARCH_PAGING_H

#include "stub/arch/arch.h"

/* A table, or once a walk has ended the page or block, and which bits of an address it covers. */
struct kt_level {
	uint64_t physical;
	unsigned bits;      /* all below this one */
	unsigned page_bits; /* A table fills at most a page. */
	bool is_narrow;     /* Its entries have 4 bytes, and not 8. */
};

enum kt_entry_kind {
	KT_ENTRY_NONE,
	KT_ENTRY_TABLE,
	KT_ENTRY_PAGE,
};

bool kt_arch_paging_is_on(void);

/* The top table for that address. False if it has none, or is not canonical. */
bool kt_arch_top_table(uint64_t address, struct kt_level *top);

/* `level` has the bits that the entry covers, and receives where it leads. */
enum kt_entry_kind kt_arch_follow_entry(uint64_t entry, struct kt_level *level);

/* A page's entry, changed to allow a store. */
uint64_t kt_arch_writable_entry(uint64_t entry);

/* Make this CPU see that the entry of that address has changed. */
void kt_arch_flush_entry(uintptr_t address);

/* Make instruction fetches see an aligned store of at most 8 bytes at that address. */
void kt_arch_publish_store(uintptr_t address);

/* Whether the bits from `bits` - 1 up are all alike. */
static inline bool kt_is_canonical(uint64_t address, unsigned bits)
{
	return (address + ((uint64_t)1 << (bits - 1))) >> bits == 0;
}

#endif
