/* A hash table from a name and a number, either of which may be left out, to a pointer. */
#ifndef KTI_MAP_H
#define KTI_MAP_H

#include "inspect/base/alloc.h"

struct kti_map_entry {
	const char *name; /* not copied */
	uint64_t number;
	void *value; /* NULL in a free entry */
};

/* A zeroed map is empty. */
struct kti_map {
	struct kti_map_entry *entries;
	size_t count, room;
};

void *kti_map_get(const struct kti_map *map, const char *name, uint64_t number);
/* Returns false, and changes nothing, if the key is there already. `value` is not NULL. */
bool kti_map_add(struct kti_map *map, const char *name, uint64_t number, void *value);
void kti_map_free(struct kti_map *map);

#endif
