/* Memory behind a gdb server, each part of which is fetched once. */
#ifndef KTI_CACHE_H
#define KTI_CACHE_H

#include "inspect/base/map.h"
#include "inspect/memory/memory.h"

struct kti_cache {
	struct kti_memory memory;
	struct kti_memory *source;
	size_t line_size; /* a power of two, and no larger than a page */
	struct kti_map lines;
	struct kti_arena arena;
};

void kti_cache_init(struct kti_cache *cache, struct kti_memory *source, size_t line_size);
/* Drop every cached line. */
void kti_cache_clear(struct kti_cache *cache);

#endif
