/* An index of types, enumerators and variables that grows a unit at a time, until the name asked
 * for turns up. The first definition of a type wins. What is in a namespace or a class has a name
 * such as "a::b::T". A variable is found by its address where it can be, since static ones share
 * names. */
#include <string.h>

#include "inspect/base/progress.h"
#include "inspect/debug/dwarf/skim.h"

/* How many units to try from that of a variable's neighbour, before also trying from the first. */
#define NEARBY_UNITS 16

/* Empty variables share an address with the next, so an address may have several. */
struct placed {
	uint64_t offset;
	struct placed *next;
};

static uint64_t get(struct kti_dwarf *dwarf, const char *name, unsigned tag)
{
	return (uintptr_t)kti_map_get(&dwarf->names, name, tag);
}

static uint8_t bit_of(unsigned tag)
{
	return tag == DW_TAG_typedef          ? 1
	       : tag == DW_TAG_structure_type ? 2
	       : tag == DW_TAG_union_type     ? 4
	       : tag == DW_TAG_enumerator     ? 8
	       : tag == DW_TAG_variable       ? 16
					      : 32;
}

/* `scope` is NULL at the top level. */
static const char *scoped(struct kti_arena *arena, const char *scope, const char *name)
{
	return scope && name ? kti_arena_format(arena, "%s::%s", scope, name) : name ? name : scope;
}

/* Returns whether the name is new. */
static bool add(struct kti_skimmer *unit, const char *scope, const struct kti_skimmed *entry,
		unsigned tag, uint64_t offset)
{
	struct kti_dwarf *dwarf = unit->dwarf->owner ? unit->dwarf->owner : unit->dwarf;

	if (!entry->name)
		return false;
	if (unit->dwarf->owner)
		offset |= KTI_IN_SUPPLEMENT;
	if (scope) {
		const char *name = scoped(&unit->arena, scope, entry->name);

		return !get(dwarf, name, tag) &&
		       kti_map_add(&dwarf->names, kti_arena_text(&dwarf->arena, name, strlen(name)),
				   tag, (void *)(uintptr_t)offset);
	}
	/* Most names come from a header that earlier units included too, and need no hashing. */
	if (entry->name_offset != KTI_NOT_POOLED) {
		if (dwarf->indexed_strings[entry->name_offset] & bit_of(tag))
			return false;
		dwarf->indexed_strings[entry->name_offset] |= bit_of(tag);
	}
	return kti_map_add(&dwarf->names, entry->name, tag, (void *)(uintptr_t)offset);
}

static void add_placed(struct kti_dwarf *dwarf, const struct kti_skimmed *variable)
{
	struct placed *placed = KTI_NEW(&dwarf->arena, struct placed);
	struct placed *first = kti_map_get(&dwarf->placed, NULL, variable->address);

	*placed = (struct placed){ variable->offset, first ? first->next : NULL };
	if (first)
		first->next = placed;
	else
		kti_map_add(&dwarf->placed, NULL, variable->address, placed);
}

static void index_enumerators(struct kti_skimmer *unit, const char *scope,
			      const struct kti_skimmed *type)
{
	struct kti_skimmed entry;

	if (type->is_enum_class)
		scope = scoped(&unit->arena, scope, type->name);
	for (bool is_first = true; kti_skim(unit, &entry); is_first = false) {
		bool is_known = entry.tag == DW_TAG_enumerator &&
				!add(unit, scope, &entry, DW_TAG_enumerator, type->offset);

		kti_skim_past(unit, &entry);
		if (is_first && is_known) {
			kti_skim_past(unit, type);
			return;
		}
	}
}

static bool has_scopes(const struct kti_skimmer *unit)
{
	return unit->language == DW_LANG_Rust || unit->language == DW_LANG_C_plus_plus ||
	       unit->language == DW_LANG_C_plus_plus_03 ||
	       unit->language == DW_LANG_C_plus_plus_11 || unit->language == DW_LANG_C_plus_plus_14;
}

static void index_children(struct kti_skimmer *unit, const char *scope, int depth);

/* Of a supplement, only the units that are imported count: the rest are other programs'. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by KTI_MAX_SCOPE_DEPTH */
static void index_import(const struct kti_skimmer *importer, uint64_t entry, int depth)
{
	struct kti_dwarf *shared =
		importer->dwarf->owner ? importer->dwarf : importer->dwarf->supplement;
	struct kti_skimmer unit;
	struct kti_skimmed top;

	if (!shared || depth >= KTI_MAX_SCOPE_DEPTH)
		return;

	const struct kti_cursor info = shared->sections[KTI_DEBUG_INFO].bytes;

	if (!shared->headers.count)
		for (struct kti_cursor rest = info; rest.left && !rest.bad;
		     kti_take_unit(&rest, &(size_t){ 0 }))
			*KTI_PUSH(&shared->arena, &shared->headers) = info.left - rest.left;

	size_t count = KTI_COUNT_UP_TO(&shared->headers, entry);

	if (!count || !kti_map_add(&shared->indexed_units, NULL, count, shared))
		return;
	kti_skim_unit(&unit, shared, shared->headers.items[count - 1], &top);
	unit.language = unit.language ? unit.language : importer->language;
	if (top.has_children)
		index_children(&unit, NULL, depth + 1);
	kti_arena_free(&unit.arena);
	if (unit.rest.bad)
		kti_dwarf_fail(shared,
			       kti_error(KTI_ECORRUPT, "%s is corrupt", shared->image->path));
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by KTI_MAX_SCOPE_DEPTH */
static void index_children(struct kti_skimmer *unit, const char *scope, int depth)
{
	for (struct kti_skimmed entry; kti_skim(unit, &entry);) {
		unsigned tag = entry.tag == DW_TAG_class_type ? DW_TAG_structure_type : entry.tag;
		bool is_record = tag == DW_TAG_structure_type || tag == DW_TAG_union_type;

		if (entry.import)
			index_import(unit, entry.import, depth);
		else if (entry.has_address)
			add_placed(unit->dwarf, &entry);
		else if (tag == DW_TAG_variable && entry.is_external && !scope)
			add(unit, NULL, &entry, tag, entry.offset);
		/* In C++ and Rust a tag is a type's name too. */
		if ((is_record || tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef) &&
		    !entry.is_declaration && add(unit, scope, &entry, tag, entry.offset) &&
		    has_scopes(unit))
			add(unit, scope, &entry, DW_TAG_typedef, entry.offset);
		if (!entry.has_children)
			continue;
		if (tag == DW_TAG_enumeration_type)
			index_enumerators(unit, scope, &entry);
		else if ((tag == DW_TAG_namespace || (is_record && has_scopes(unit))) &&
			 depth < KTI_MAX_SCOPE_DEPTH)
			index_children(unit, scoped(&unit->arena, scope, entry.name), depth + 1);
		else
			kti_skim_past(unit, &entry);
	}
}

/* Index the unit whose header is at *header, and move that to the next. False after the last. */
static bool index_unit(struct kti_dwarf *dwarf, uint64_t *header)
{
	uint64_t start = *header, next = (uintptr_t)kti_map_get(&dwarf->indexed_units, NULL, start);
	struct kti_skimmer unit;
	struct kti_skimmed top;

	if (kti_interrupted || start >= dwarf->sections[KTI_DEBUG_INFO].bytes.left)
		return false;
	if (next) {
		*header = next;
		return true;
	}
	kti_progress("indexing DWARF", start, dwarf->sections[KTI_DEBUG_INFO].bytes.left);
	if (!dwarf->indexed_strings)
		dwarf->indexed_strings =
			kti_alloc(dwarf->sections[KTI_DEBUG_STR].bytes.left + 1, 1);
	*header = kti_skim_unit(&unit, dwarf, start, &top);
	if (top.has_children)
		index_children(&unit, NULL, 0);
	kti_arena_free(&unit.arena);
	if (start && !unit.refers_outside)
		*KTI_PUSH(&dwarf->arena, &dwarf->closed_units) =
			(struct kti_span){ start, *header - start };
	if (unit.rest.bad)
		kti_dwarf_fail(dwarf, kti_error(KTI_ECORRUPT,
						"the unit at 0x%" PRIx64 " is corrupt", start));
	kti_map_add(&dwarf->indexed_units, NULL, start, (void *)(uintptr_t)*header);
	return true;
}

void kti_names_index_all(struct kti_dwarf *dwarf)
{
	while (index_unit(dwarf, &dwarf->next_to_index))
		continue;
}

bool kti_dwarf_has_near(struct kti_dwarf *dwarf, uint64_t address, enum kti_kind kind,
			const char *name)
{
	unsigned tag = kind == KTI_VOID ? DW_TAG_enumerator : kti_tag_of_kind(kind);
	uint64_t header;

	index_unit(dwarf, &(uint64_t){ 0 });
	if (address && kti_unit_header_by_address(dwarf, address, &header)) {
		index_unit(dwarf, &(uint64_t){ header });
		/* No address leads to a unit that has only data. */
		for (uint64_t earlier = kti_unit_with_code_before(dwarf, header);
		     !get(dwarf, name, tag) && earlier < header && index_unit(dwarf, &earlier);)
			continue;
	}
	return get(dwarf, name, tag);
}

struct kti_dwarf *kti_names_reader(struct kti_dwarf *dwarf, uint64_t *offset)
{
	KTI_EACH(unit, &dwarf->closed_units) {
		struct kti_dwarf *window = kti_span_has(*unit, *offset)
						   ? kti_dwarf_window_at(dwarf, unit->start)
						   : NULL;

		if (window) {
			*offset -= unit->start;
			return window;
		}
	}
	return dwarf;
}

struct kti_dwarf *kti_names_reader_at(struct kti_dwarf *dwarf, uint64_t address)
{
	struct kti_skimmer unit;
	uint64_t header;

	if (!kti_unit_header_by_address(dwarf, address, &header))
		return dwarf;
	kti_skim_unit(&unit, dwarf, header, &(struct kti_skimmed){ 0 });
	kti_arena_free(&unit.arena);

	struct kti_dwarf *window =
		unit.refers_outside || unit.rest.bad ? NULL : kti_dwarf_window_at(dwarf, header);

	return window ? window : dwarf;
}

uint64_t kti_names_find(struct kti_dwarf *dwarf, unsigned tag, const char *name)
{
	while (!get(dwarf, name, tag) && index_unit(dwarf, &dwarf->next_to_index))
		continue;
	return get(dwarf, name, tag);
}

static uint64_t get_variable(struct kti_dwarf *dwarf, const struct kti_symbol *symbol)
{
	const char *plain = kti_symbol_plain_name(symbol), *scope_end = strrchr(plain, ':');
	const struct placed *placed = kti_map_get(&dwarf->placed, NULL, symbol->link_address);

	for (; placed; placed = placed->next) {
		uint64_t offset = placed->offset;
		struct kti_dwarf *reader = kti_names_reader(dwarf, &offset);
		Dwarf_Die die = kti_die_at(reader, offset);
		const char *name = kti_die_name(reader, die);

		kti_die_free(die);
		if (name && !strcmp(name, scope_end ? scope_end + 1 : plain))
			return placed->offset;
	}
	return symbol->is_global ? get(dwarf, symbol->name, DW_TAG_variable) : 0;
}

uint64_t kti_names_find_variable(struct kti_dwarf *dwarf, const struct kti_symbol *symbol)
{
	uint64_t found = get_variable(dwarf, symbol), header;
	bool has_neighbour = !found && symbol->neighbour &&
			     kti_unit_header_by_address(dwarf, symbol->neighbour, &header);

	for (size_t i = 0; !found; i++) {
		has_neighbour = has_neighbour && index_unit(dwarf, &header);
		if ((!has_neighbour || i >= NEARBY_UNITS) &&
		    !index_unit(dwarf, &dwarf->next_to_index))
			break;
		found = get_variable(dwarf, symbol);
	}
	/* The linker makes hidden symbols local, and their declarations still say "external". */
	return found ? found : get(dwarf, symbol->name, DW_TAG_variable);
}
