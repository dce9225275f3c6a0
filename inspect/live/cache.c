#include "inspect/live/cache.h"

#include <string.h>

#define MAX_SIZE (256 << 20)
#define MAX_FETCH 4096

void kti_cache_clear(struct kti_cache *cache)
{
	kti_map_free(&cache->lines);
	kti_arena_free(&cache->arena);
}

/* Fetch the lines that are wanted and missing. They end with the page, as the mapping may. */
static struct kti_error *fetch(struct kti_cache *cache, uint64_t start, size_t wanted)
{
	size_t line = cache->line_size, len = line, done = 0;
	uint8_t bytes[MAX_FETCH];

	while (len < wanted && (start + len) % MAX_FETCH &&
	       !kti_map_get(&cache->lines, NULL, start + len))
		len += line;
	if (cache->lines.count * line > MAX_SIZE)
		kti_cache_clear(cache);

	struct kti_error *err = kti_memory_read(cache->source, start, bytes, len, &done);

	for (size_t at = 0; at + line <= done; at += line)
		kti_map_add(&cache->lines, NULL, start + at,
			    memcpy(kti_arena_alloc(&cache->arena, line, 1), bytes + at, line));
	return err;
}

static struct kti_error *read_some(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	struct kti_cache *cache = KTI_CONTAINER(memory, struct kti_cache, memory);
	size_t offset = address % cache->line_size;
	const uint8_t *line = kti_map_get(&cache->lines, NULL, address - offset);

	if (!line) {
		kti_error_free(fetch(cache, address - offset, offset + KTI_MIN(*len, MAX_FETCH)));
		line = kti_map_get(&cache->lines, NULL, address - offset);
	}
	*len = KTI_MIN(*len, cache->line_size - offset);
	/* Part of the cache line may still be readable. If not, the error names the right
	 * address. */
	if (!line)
		return cache->source->read_some(cache->source, address, buffer, len);
	memcpy(buffer, line + offset, *len);
	return NULL;
}

void kti_cache_init(struct kti_cache *cache, struct kti_memory *source, size_t line_size)
{
	kti_cache_clear(cache);
	cache->memory.read_some = read_some;
	cache->source = source;
	cache->line_size = line_size;
}
