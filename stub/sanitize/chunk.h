/* The header of a heap's object. A block is padding, this, the object, and a red zone. */
#ifndef KT_STUB_CHUNK_H
#define KT_STUB_CHUNK_H

#include "stub/sanitize/object.h"
#include "stub/sanitize/shadow.h"

/* It is poisoned, so it is never copied whole: that could call a checked memcpy. The bytes just
 * before the object are spare, since an underflow that is only logged goes ahead. */
struct kt_chunk {
	uint32_t seal;
	uint32_t padding;
	size_t size;
	struct kt_heap *heap;
	struct kt_chunk *next; /* in quarantine */
	struct kt_deed allocated, freed;
	atomic_uint state; /* KT_OBJECT_LIVE or KT_OBJECT_FREED */
	uint8_t tag;
	uint8_t align_shift;
};

_Static_assert(sizeof(struct kt_chunk) <= KT_CHUNK_SIZE - 8, "a word is spare");

/* Seal a header, and let it be found. */
void kt_chunk_publish(struct kt_chunk *chunk);

/* The header at that address, or NULL if there is no sound one. */
struct kt_chunk *kt_chunk_at(uintptr_t address);

#endif
