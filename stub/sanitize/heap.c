/* The hooks for an allocator of objects, and its quarantine. */
#include "stub/arch/arch.h"
#include "stub/sanitize/access.h"
#include "stub/sanitize/chunk.h"

#define MAX_ALIGN ((size_t)1 << 30)

size_t kt_heap_block_size(size_t size, size_t align)
{
	if (size > SIZE_MAX / 2 || align > MAX_ALIGN || align & (align - 1))
		return 0;
	return (align > KT_SHADOW_ALIGN ? align - KT_SHADOW_ALIGN : 0) + KT_CHUNK_SIZE +
	       (size_t)kt_chunk_padded(size);
}

static size_t block_size_of(const struct kt_chunk *chunk)
{
	return kt_heap_block_size(chunk->size, (size_t)1 << chunk->align_shift);
}

void *kt_heap_alloc(struct kt_heap *heap, void *block, size_t size, size_t align)
{
	uint8_t shift = 0;

	if (!block)
		return NULL;
	while ((size_t)1 << shift < align)
		shift++;

	uintptr_t start = kt_address_of((uintptr_t)block), mask = ((uintptr_t)1 << shift) - 1;
	uintptr_t object = (start + KT_CHUNK_SIZE + mask) & ~mask;
	struct kt_chunk *chunk = (struct kt_chunk *)(object - KT_CHUNK_SIZE);
	struct kt_deed deed = kt_history_note(KT_CALLER_PC);

	kt_shadow_fill((uintptr_t)chunk, KT_CHUNK_SIZE, 0);
	*chunk = (struct kt_chunk){ .padding = (uint32_t)((uintptr_t)chunk - start),
				    .size = size,
				    .heap = heap,
				    .allocated = deed,
				    .state = KT_OBJECT_LIVE,
				    .align_shift = shift };
	kt_shadow_fill(start, block_size_of(chunk), KT_POISON_HEAP);
	/* Even an empty object gets a tag, or its pointer would never be checked. */
	object = kt_shadow_grant(object, size);
	chunk->tag = kt_tag_of(object);
	kt_chunk_publish(chunk);
	return (void *)object;
}

static struct kt_chunk *chunk_of(const struct kt_heap *heap, uintptr_t pointer)
{
	uintptr_t address = kt_address_of(pointer);
	struct kt_chunk *chunk = kt_chunk_at(address - KT_CHUNK_SIZE);

	return chunk && chunk->heap == heap &&
			       (address == pointer || kt_tag_of(pointer) == chunk->tag)
		       ? chunk
		       : NULL;
}

size_t kt_heap_object_size(const struct kt_heap *heap, const void *object)
{
	const struct kt_chunk *chunk = chunk_of(heap, (uintptr_t)object);

	return chunk && chunk->state == KT_OBJECT_LIVE ? chunk->size : 0;
}

/* Add a chunk unless that is NULL, and take out the oldest if more than `keep` bytes are held. */
static struct kt_chunk *turn_quarantine(struct kt_heap *heap, struct kt_chunk *added, size_t keep)
{
	uintptr_t interrupts = kt_arch_mask_interrupts();

	while (__atomic_exchange_n(&heap->lock, true, __ATOMIC_ACQUIRE))
		kt_arch_relax();
	if (added) {
		*(heap->oldest ? &heap->newest->next : &heap->oldest) = added;
		heap->newest = added;
		heap->held += block_size_of(added);
	}

	struct kt_chunk *oldest = heap->held > keep ? heap->oldest : NULL;

	/* A write that was only logged may have spoilt a header. What it leads to is then leaked.
	 */
	if (oldest && !kt_chunk_at((uintptr_t)oldest)) {
		oldest = heap->oldest = NULL;
		heap->held = 0;
	} else if (oldest) {
		heap->oldest = oldest->next;
		heap->held -= block_size_of(oldest);
	}
	__atomic_store_n(&heap->lock, false, __ATOMIC_RELEASE);
	kt_arch_restore_interrupts(interrupts);
	return oldest;
}

static size_t shrink(struct kt_heap *heap, struct kt_chunk *added, size_t keep)
{
	size_t released = 0;

	for (struct kt_chunk *chunk; (chunk = turn_quarantine(heap, added, keep)); added = NULL) {
		uintptr_t block = (uintptr_t)chunk - chunk->padding;
		size_t size = block_size_of(chunk);

		chunk->seal = 0;
		kt_shadow_fill(block, size, 0);
		heap->release(heap, (void *)block, size);
		released += size;
	}
	return released;
}

void kt_heap_free(struct kt_heap *heap, void *object)
{
	if (!object)
		return;

	struct kt_chunk *chunk = chunk_of(heap, (uintptr_t)object);

	if (!chunk || atomic_exchange(&chunk->state, KT_OBJECT_FREED) != KT_OBJECT_LIVE) {
		kt_report_free((uintptr_t)object, chunk, KT_CALLER_PC);
		return;
	}

	struct kt_deed deed = kt_history_note(KT_CALLER_PC);

	chunk->freed.tid = deed.tid;
	chunk->freed.stack = deed.stack;
	kt_shadow_fill((uintptr_t)chunk + KT_CHUNK_SIZE, chunk->size, KT_POISON_FREED);
	shrink(heap, chunk, heap->quarantine_size);
}

size_t kt_heap_drain(struct kt_heap *heap)
{
	return shrink(heap, NULL, 0);
}
