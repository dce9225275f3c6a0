#include "inspect/base/alloc.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* AddressSanitizer can only guard an allocation that has a chunk to itself. */
#ifdef KTI_EXACT_ALLOCATIONS
#define CHUNK_SIZE 0
#else
#define CHUNK_SIZE 16384
#endif

#define HUGE_PAGE ((size_t)2 << 20)

struct kti_chunk {
	struct kti_chunk *next;
	size_t size, used;
	_Alignas(max_align_t) char data[];
};

void (*kti_out_of_memory)(void) = abort;
bool kti_watches_heap;

void kti_check_heap(void)
{
	if (kti_watches_heap && errno == ENOMEM)
		kti_out_of_memory();
}

static void *checked(void *memory)
{
	if (!memory) {
		kti_out_of_memory();
		abort();
	}
	/* malloc leaves ENOMEM behind when only its first way of getting memory failed. */
	if (errno == ENOMEM)
		errno = 0;
	return memory;
}

void *kti_alloc(size_t count, size_t size)
{
	kti_check_heap();
	return checked(calloc(count ? count : 1, size));
}

void *kti_realloc(void *old, size_t size)
{
	kti_check_heap();
	return checked(realloc(old, size));
}

/* Most texts are short, and need only the first pass. */
char *kti_vformat(const char *format, va_list args)
{
	char first[256];
	va_list again;

	va_copy(again, args);

	int len = vsnprintf(first, sizeof(first), format, args);
	char *text = len < 0 ? checked(NULL) : kti_realloc(NULL, (size_t)len + 1);

	if ((size_t)len < sizeof(first))
		memcpy(text, first, (size_t)len + 1);
	else
		vsnprintf(text, (size_t)len + 1, format, again);
	va_end(again);
	return text;
}

char *kti_format(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = kti_vformat(format, args);
	va_end(args);
	return text;
}

void kti_close_memstream(FILE *file, char *const *text)
{
	kti_check_heap();
	checked(fclose(file) ? NULL : *text);
}

/* Faulting a large table in by small pages takes longer than filling it, so it gets huge pages if
 * the system has them. The rest of its last one serves later allocations. */
static struct kti_chunk *new_chunk(size_t size)
{
	bool is_huge = CHUNK_SIZE && size >= HUGE_PAGE / 4;
	size_t room = is_huge ? (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE
			      : KTI_MAX(size, CHUNK_SIZE);
	struct kti_chunk *chunk = kti_alloc(1, sizeof(*chunk) + room + (is_huge ? HUGE_PAGE : 0));

	chunk->used = is_huge ? (0 - (uintptr_t)chunk->data) % HUGE_PAGE : 0;
	chunk->size = chunk->used + room;
	if (is_huge && madvise(chunk->data + chunk->used, room, MADV_HUGEPAGE))
		errno = 0; /* for kti_check_heap */
	return chunk;
}

void *kti_arena_alloc(struct kti_arena *arena, size_t count, size_t size)
{
	const size_t align = _Alignof(max_align_t);
	struct kti_chunk *chunk = arena->chunks;

	kti_check_heap();
	if (size && count > SIZE_MAX / 2 / size)
		checked(NULL);
	size *= count;
	if (!chunk || chunk->used + size > chunk->size) {
		chunk = new_chunk(size);
		chunk->next = arena->chunks;
		arena->chunks = chunk;
	}

	void *memory = chunk->data + chunk->used;

	chunk->used += (size + align - 1) / align * align;
	return memory;
}

char *kti_arena_text(struct kti_arena *arena, const char *text, size_t len)
{
	len = len ? strnlen(text, len) : 0;

	char *copy = kti_arena_alloc(arena, len + 1, 1);

	return len ? memcpy(copy, text, len) : copy;
}

char *kti_arena_format(struct kti_arena *arena, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = kti_vformat(format, args);
	va_end(args);

	char *copy = kti_arena_text(arena, text, strlen(text));

	free(text);
	return copy;
}

char *kti_arena_hex(struct kti_arena *arena, const void *bytes, size_t len)
{
	char *text = kti_arena_alloc(arena, 2 * len + 1, 1);

	for (size_t i = 0; i < len; i++)
		snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
	return text;
}

void *kti_arena_resize(struct kti_arena *arena, void *block, size_t size)
{
	struct kti_chunk *older = block ? arena->chunks->next : arena->chunks;

	arena->chunks = kti_realloc(block ? arena->chunks : NULL, sizeof(struct kti_chunk) + size);
	*arena->chunks = (struct kti_chunk){ older, size, size };
	return arena->chunks->data;
}

void kti_arena_free(struct kti_arena *arena)
{
	for (struct kti_chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
	arena->chunks = NULL;
}

void kti_arena_reset(struct kti_arena *arena)
{
	struct kti_chunk *kept = arena->chunks;

	if (!kept || kept->next || kept->size != CHUNK_SIZE) {
		kti_arena_free(arena);
		return;
	}
	memset(kept->data, 0, KTI_MIN(kept->used, kept->size));
	kept->used = 0;
}

void *kti_arena_grow(struct kti_arena *arena, void *items, size_t count, size_t *room, size_t size)
{
	if (count < *room) {
		memset((char *)items + count * size, 0, size); /* The vector may have shrunk. */
		return items;
	}
	*room = KTI_MAX(2 * count, 8);

	void *larger = kti_arena_alloc(arena, *room, size);

	return count ? memcpy(larger, items, count * size) : larger;
}

size_t kti_count_up_to(const void *items, size_t count, size_t size, uint64_t key)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size) <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

int kti_compare_keys(const void *left, const void *right)
{
	return KTI_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}
