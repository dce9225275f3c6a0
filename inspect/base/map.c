#include "inspect/base/map.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/hash.h"

static size_t hash(const char *name, uint64_t number)
{
	number = (number + (name ? kti_hash_name(name) : 0)) * 0x9e3779b97f4a7c15;
	return (size_t)(number ^ number >> 32);
}

static struct kti_map_entry *find(const struct kti_map *map, const char *name, uint64_t number)
{
	for (size_t i = hash(name, number);; i++) {
		struct kti_map_entry *entry = &map->entries[i & (map->room - 1)];

		if (!entry->value ||
		    (entry->number == number &&
		     (entry->name == name || (name && entry->name && !strcmp(entry->name, name)))))
			return entry;
	}
}

void *kti_map_get(const struct kti_map *map, const char *name, uint64_t number)
{
	return map->room ? find(map, name, number)->value : NULL;
}

static void grow(struct kti_map *map)
{
	struct kti_map old = *map;
	size_t room = KTI_MAX(2 * old.room, 64);

	map->entries = kti_alloc(room, sizeof(*map->entries));
	map->room = room;
	for (size_t i = 0; i < old.room; i++)
		if (old.entries[i].value)
			*find(map, old.entries[i].name, old.entries[i].number) = old.entries[i];
	free(old.entries);
}

bool kti_map_add(struct kti_map *map, const char *name, uint64_t number, void *value)
{
	if (map->count >= map->room / 2)
		grow(map);

	struct kti_map_entry *entry = find(map, name, number);

	if (entry->value)
		return false;
	*entry = (struct kti_map_entry){ name, number, value };
	map->count++;
	return true;
}

void kti_map_free(struct kti_map *map)
{
	free(map->entries);
	*map = (struct kti_map){ 0 };
}
