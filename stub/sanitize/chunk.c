#include "stub/sanitize/chunk.h"

#include "stub/base/layout.h"

static struct kt_chunks {
	atomic_size_t largest; /* which bounds the search for a header */
} kt_chunks;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_heap),
	KT_LAYOUT_MEMBER(kt_heap, name, "*char"),
	KT_LAYOUT_STRUCTURE(kt_chunk),
	KT_LAYOUT_MEMBER(kt_chunk, seal, "unsigned"),
	KT_LAYOUT_MEMBER(kt_chunk, size, "unsigned"),
	KT_LAYOUT_MEMBER(kt_chunk, heap, "*kt_heap"),
	KT_LAYOUT_MEMBER(kt_chunk, allocated, "kt_deed"),
	KT_LAYOUT_MEMBER(kt_chunk, freed, "kt_deed"),
	KT_LAYOUT_MEMBER(kt_chunk, state, "unsigned"),
	KT_LAYOUT_MEMBER(kt_chunk, tag, "unsigned"),
	KT_LAYOUT_STRUCTURE(kt_chunks),
	KT_LAYOUT_MEMBER(kt_chunks, largest, "unsigned"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_chunks, rows);

static uint32_t seal_of(const struct kt_chunk *chunk)
{
	return kt_chunk_seal((uintptr_t)chunk, chunk->size, (uintptr_t)chunk->heap);
}

void kt_chunk_publish(struct kt_chunk *chunk)
{
	size_t extent = KT_CHUNK_SIZE + kt_chunk_padded(chunk->size), largest = kt_chunks.largest;

	if (!largest)
		kt_layouts_publish(&layouts);
	while (largest < extent &&
	       !atomic_compare_exchange_weak(&kt_chunks.largest, &largest, extent))
		continue;
	chunk->seal = seal_of(chunk);
	kt_shadow_fill((uintptr_t)chunk, 1, KT_POISON_HEADER);
}

struct kt_chunk *kt_chunk_at(uintptr_t address)
{
	struct kt_chunk *chunk = (struct kt_chunk *)address, copy;
	int shadow = kt_shadow_at(address);

	/* Where there is no shadow to vouch for it, the address may not even be mapped. */
	if (address % KT_SHADOW_ALIGN ||
	    (shadow < 0 ? kt_port_read(&copy, address, sizeof(copy)) < sizeof(copy)
			: shadow != KT_POISON_HEADER))
		return NULL;
	return chunk->seal == seal_of(chunk) ? chunk : NULL;
}

bool kt_find_chunk(uintptr_t address, struct kt_object *object)
{
	for (uintptr_t at = address - address % KT_SHADOW_ALIGN;
	     address - at < kt_chunks.largest && kt_shadow_reach(at); at -= KT_SHADOW_ALIGN) {
		const struct kt_chunk *chunk = kt_chunk_at(at);

		if (!chunk || address - at >= KT_CHUNK_SIZE + kt_chunk_padded(chunk->size))
			continue;
		object->kind = chunk->state == KT_OBJECT_LIVE ? KT_OBJECT_LIVE : KT_OBJECT_FREED;
		object->start = at + KT_CHUNK_SIZE;
		object->size = chunk->size;
		object->tag = chunk->tag;
		object->allocated =
			(struct kt_deed){ chunk->allocated.tid, chunk->allocated.stack };
		object->freed = (struct kt_deed){ chunk->freed.tid, chunk->freed.stack };
		kt_copy_text(object->name, sizeof(object->name), chunk->heap->name);
		return true;
	}
	return false;
}
