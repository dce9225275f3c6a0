/* What lies at a bad address. Each finder trusts nothing that the bug may have overwritten. */
#ifndef KT_STUB_OBJECT_H
#define KT_STUB_OBJECT_H

#include "stub/sanitize/history.h"

struct kt_object {
	enum kt_object_kind kind;
	uintptr_t start;
	size_t size;
	char name[48];
	uint8_t tag; /* these three are a heap's */
	struct kt_deed allocated, freed;
};

/* How far an address is outside an object: 0 within it, and 1 for the byte on either side. */
static inline size_t kt_distance(uintptr_t address, uintptr_t start, size_t size)
{
	if (address < start)
		return start - address;
	return address - start < size ? 0 : address - start - size + 1;
}

/* Each returns whether the address is in such an object, or in its red zones. */
bool kt_find_chunk(uintptr_t address, struct kt_object *object);
bool kt_find_global(uintptr_t address, struct kt_object *object);
bool kt_find_local(uintptr_t address, struct kt_object *object);

#endif
