/* The shadow, in both its encodings. A pointer may have a tag, and an address has none. */
#ifndef KT_STUB_SHADOW_H
#define KT_STUB_SHADOW_H

#include <kt/shadow.h>
#include <stdatomic.h>

#include "stub/base/base.h"

struct kt_shadowed {
	uintptr_t start;
	atomic_size_t size;
};

extern struct kt_shadow {
	unsigned mode;
	uintptr_t offset;
	uintptr_t tag_mask;  /* 0 unless there are tags */
	uintptr_t plain_tag; /* what the kernel's own addresses have under that mask */
	atomic_uint count;
	struct kt_shadowed regions[KT_SHADOW_MAX_REGIONS];
} kt_shadow;

static inline uintptr_t kt_granule(void)
{
	return (uintptr_t)1 << kt_shadow.mode;
}

static inline uintptr_t kt_address_of(uintptr_t pointer)
{
	return (pointer & ~kt_shadow.tag_mask) | kt_shadow.plain_tag;
}

static inline uint8_t kt_tag_of(uintptr_t pointer)
{
	return (uint8_t)((uint64_t)pointer >> KT_TAG_SHIFT);
}

/* How many bytes from an address on are covered. */
static inline size_t kt_shadow_reach(uintptr_t address)
{
	for (unsigned i = 0, count = kt_shadow.count; i < count; i++) {
		size_t into = address - kt_shadow.regions[i].start,
		       size = kt_shadow.regions[i].size;

		if (into < size)
			return size - into;
	}
	return 0;
}

/* Only for an address that is covered. */
static inline uint8_t *kt_shadow_of(uintptr_t address)
{
	return (uint8_t *)((address >> kt_shadow.mode) + kt_shadow.offset);
}

/* The shadow byte, or -1 if the address is not covered. */
static inline int kt_shadow_at(uintptr_t address)
{
	return kt_shadow_reach(address) ? *kt_shadow_of(address) : -1;
}

/* Set the shadow of every granule that the range touches. */
void kt_shadow_fill(uintptr_t address, size_t size, uint8_t value);

/* Allow exactly these bytes, and return the pointer that may reach them, with a new tag if there
 * are tags. That may be stored in what is left of the last granule. */
uintptr_t kt_shadow_grant(uintptr_t address, size_t size);

/* One that is neither a length nor poison, and differs from the last 223. */
uint8_t kt_new_tag(void);

/* How many bytes of an access come before the first that is not allowed. */
size_t kt_shadow_allows(uintptr_t pointer, size_t size);

#endif
