#include "inspect/dtrace/script.h"

#include <string.h>

#define WORD sizeof(uint32_t)

/* Convert between the host's byte order and the kernel's, either way. */
static void convert(void *to, const void *from, size_t size, size_t unit, bool big_endian)
{
	for (size_t at = 0; at < size; at += unit) {
		uint32_t word = (uint32_t)kti_decode((const uint8_t *)from + at, unit, big_endian);

		if (unit == WORD)
			memcpy((uint8_t *)to + at, &word, WORD);
		else
			((uint8_t *)to)[at] = (uint8_t)word;
	}
}

static size_t unit_of(size_t table)
{
	return table < KT_TABLE_CODE ? WORD : 1;
}

#define EACH_TABLE(script, action)                                                                \
	action(KT_TABLE_FAMILIES, (script)->families), action(KT_TABLE_PROBES, (script)->probes), \
		action(KT_TABLE_ENABLINGS, (script)->enablings),                                  \
		action(KT_TABLE_CLAUSES, (script)->clauses),                                      \
		action(KT_TABLE_ACTIONS, (script)->actions),                                      \
		action(KT_TABLE_MAPS, (script)->maps), action(KT_TABLE_CODE, (script)->code),     \
		action(KT_TABLE_CONSTANTS, (script)->constants)

struct kti_cursor kti_script_encode(const struct kti_script *script, bool big_endian,
				    struct kti_arena *arena)
{
#define LOCATE(table, vector) [table] = {(vector).items, (vector).count * sizeof(*(vector).items) }
	const struct {
		const void *items;
		size_t size;
	} tables[KT_TABLES] = { EACH_TABLE(script, LOCATE) };
	struct kt_script header = script->header;
	size_t size = sizeof(header);

	for (size_t i = 0; i < KT_TABLES; i++) {
		header.tables[i].offset = (uint32_t)size;
		header.tables[i].size = (uint32_t)tables[i].size;
		size += (tables[i].size + WORD - 1) / WORD * WORD;
	}

	uint8_t *bytes = kti_arena_alloc(arena, size, 1);

	convert(bytes, &header, sizeof(header), WORD, big_endian);
	for (size_t i = 0; i < KT_TABLES; i++)
		convert(bytes + header.tables[i].offset, tables[i].items, tables[i].size,
			unit_of(i), big_endian);
	return (struct kti_cursor){ .at = bytes, .left = size, .big_endian = big_endian };
}

static void *load(struct kti_cursor bytes, const struct kt_script *header, size_t table, size_t row,
		  size_t *count, struct kti_arena *arena)
{
	bytes = kti_cursor_slice(bytes, header->tables[table].offset, header->tables[table].size);
	*count = bytes.left / row;

	void *items = kti_arena_alloc(arena, *count + 1, row);

	convert(items, bytes.at, *count * row, unit_of(table), bytes.big_endian);
	return items;
}

static bool is_consistent(const struct kti_script *script)
{
	bool is = script->maps.count <= KT_PROBE_MAX_MAPS;

	KTI_EACH(probe, &script->probes)
		is &= probe->family < script->families.count &&
		      (uint64_t)probe->first + probe->count <= script->enablings.count;
	KTI_EACH(clause, &script->enablings)
		is &= *clause < script->clauses.count;
	KTI_EACH(clause, &script->clauses)
		is &= (uint64_t)clause->first + clause->count <= script->actions.count;
	KTI_EACH(action, &script->actions)
		for (struct kti_cursor maps = kti_script_bytes(script, action->maps); maps.left;)
			is &= kti_take(&maps, 1) < script->maps.count;
	KTI_EACH(map, &script->maps)
		is &= map->kind < KT_MAP_KINDS && map->levels <= KT_PROBE_MAX_LEVELS;
	return is;
}

struct kti_error *kti_script_decode(struct kti_cursor bytes, struct kti_arena *arena,
				    struct kti_script *script)
{
	*script = (struct kti_script){ 0 };
	if (bytes.left >= sizeof(script->header))
		convert(&script->header, bytes.at, sizeof(script->header), WORD, bytes.big_endian);
	if (script->header.version != KT_PROBE_VERSION)
		return kti_error(KTI_ECORRUPT, "the script is damaged, or of a later version");
#define LOAD(table, vector)                                                           \
	(vector).items = load(bytes, &script->header, table, sizeof(*(vector).items), \
			      &(vector).count, arena)
	EACH_TABLE(script, LOAD);
	return is_consistent(script) ? NULL : kti_error(KTI_ECORRUPT, "the script is damaged");
}

struct kti_cursor kti_script_bytes(const struct kti_script *script, uint64_t blob)
{
	struct kti_cursor all = { .at = script->constants.items, .left = script->constants.count };

	return kti_cursor_slice(all, KT_BLOB_OFFSET(blob), KT_BLOB_LEN(blob));
}

const char *kti_script_text(const struct kti_script *script, uint64_t blob, struct kti_arena *arena)
{
	struct kti_cursor bytes = kti_script_bytes(script, blob);

	return bytes.left ? kti_arena_text(arena, (const char *)bytes.at, bytes.left) : "";
}
