/* From an address to its function, the calls inlined there, and their source positions. */
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/debug/dwarf/skim.h"

struct unit {
	uint64_t base;
	const char *producer, *folder;
	kti_ranges functions;
	struct kti_line_table lines;
	KTI_VECTOR(const char *) files; /* by the number that rows and calls use */
};

/* A path as the compiler was given it, without the folder that the compiler ran in. */
static const char *shorten(const char *path, const char *folder)
{
	for (const char *rest;
	     folder && *folder && (rest = kti_after(path, folder)) && *rest == '/';)
		path = rest + 1;
	while (kti_after(path, "./"))
		path += 2;
	return path;
}

static void read_files(struct kti_dwarf *dwarf, Dwarf_Die top, bool from_zero, struct unit *unit)
{
	Dwarf_Signed count;
	char **paths;

	if (dwarf_srcfiles(top, &paths, &count, NULL) != DW_DLV_OK)
		return;
	if (!from_zero)
		*KTI_PUSH(&dwarf->arena, &unit->files) = NULL;
	for (Dwarf_Signed i = 0; i < count; i++) {
		const char *path = shorten(paths[i], unit->folder);

		*KTI_PUSH(&dwarf->arena, &unit->files) =
			kti_arena_text(&dwarf->arena, path, strlen(path));
		dwarf_dealloc(dwarf->debug, paths[i], DW_DLA_STRING);
	}
	dwarf_dealloc(dwarf->debug, paths, DW_DLA_LIST);
}

/* C++ and Rust keep functions in namespaces. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void skim_functions(struct kti_skimmer *skimmer, int depth, struct unit *unit)
{
	struct kti_dwarf *dwarf = skimmer->dwarf;

	for (struct kti_skimmed entry; kti_skim(skimmer, &entry);) {
		Dwarf_Die die = entry.tag == DW_TAG_subprogram && entry.has_code
					? kti_die_at(dwarf, entry.offset)
					: NULL;

		if (die)
			kti_die_ranges(dwarf, die, unit->base, &dwarf->arena, &unit->functions);
		kti_die_free(die);
		if (entry.tag == DW_TAG_namespace && entry.has_children &&
		    depth < KTI_MAX_SCOPE_DEPTH)
			skim_functions(skimmer, depth + 1, unit);
		else
			kti_skim_past(skimmer, &entry);
	}
}

/* Nearly all of a kernel's entries are types and declarations, which libdwarf is slow to pass. */
static void read_functions(struct kti_dwarf *dwarf, Dwarf_Die top, struct unit *unit)
{
	struct kti_skimmer skimmer;
	struct kti_skimmed entry;
	Dwarf_Off header, size;

	if (dwarf_die_CU_offset_range(top, &header, &size, NULL) != DW_DLV_OK)
		return;
	kti_skim_unit(&skimmer, dwarf, header, &entry);
	if (entry.has_children)
		skim_functions(&skimmer, 0, unit);
	kti_arena_free(&skimmer.arena);
	if (skimmer.rest.bad)
		kti_dwarf_fail(dwarf, kti_error(KTI_ECORRUPT, "a unit is corrupt"));
}

static struct unit *unit_at(struct kti_dwarf *dwarf, uint64_t address)
{
	uint64_t offset = kti_unit_by_address(dwarf, address);
	struct unit *unit = kti_map_get(&dwarf->unit_tables, NULL, offset);
	Dwarf_Die top = unit ? NULL : kti_die_at(dwarf, offset);
	uint64_t lines_at;

	if (!top)
		return unit;
	unit = KTI_NEW(&dwarf->arena, struct unit);
	unit->base = kti_die_low_pc(top);
	unit->producer = kti_die_string(top, DW_AT_producer);
	unit->folder = kti_die_string(top, DW_AT_comp_dir);
	read_functions(dwarf, top, unit);
	KTI_SORT(&unit->functions, kti_compare_keys);
	if (kti_die_list(top, DW_AT_stmt_list, &lines_at, &(bool){ false })) {
		kti_line_table_read(dwarf, lines_at, &unit->lines);
		read_files(dwarf, top, unit->lines.version >= 5, unit);
	}
	kti_die_free(top);
	if (!dwarf->failure)
		kti_map_add(&dwarf->unit_tables, NULL, offset, unit);
	return unit;
}

uint64_t kti_function_by_address(struct kti_dwarf *dwarf, uint64_t address)
{
	address = kti_image_past_sled(dwarf->image, address);

	const struct unit *unit = unit_at(dwarf, address);

	return unit ? kti_ranges_find(&unit->functions, address) : 0;
}

static void place(const struct unit *unit, uint64_t file, uint64_t line,
		  struct kti_position *position)
{
	position->file = line && file < unit->files.count ? unit->files.items[file] : NULL;
	position->line = position->file ? (unsigned)line : 0;
}

/* Push the calls that are inlined at the address within `scope`, innermost first. `here` starts as
 * the address's own position, and ends as that of the outermost of those calls. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool add_inlined(struct kti_dwarf *dwarf, const struct unit *unit, Dwarf_Die scope,
			uint64_t address, int depth, struct kti_position *here, kti_positions *out)
{
	Dwarf_Die die = depth < KTI_MAX_SCOPE_DEPTH ? kti_die_child(scope) : NULL;
	bool found = false;

	for (; die && !found; die = kti_die_next(dwarf, die)) {
		unsigned tag = kti_die_tag(die);
		uint64_t file = 0, line = 0;

		/* gcc's blocks need not cover all the calls in them, so every block is searched. */
		if (tag == DW_TAG_lexical_block)
			found = add_inlined(dwarf, unit, die, address, depth + 1, here, out);
		if (tag != DW_TAG_inlined_subroutine ||
		    !kti_die_covers(dwarf, die, unit->base, address))
			continue;
		found = true;
		add_inlined(dwarf, unit, die, address, depth + 1, here, out);
		here->function = kti_die_full_name(dwarf, die);
		*KTI_PUSH(&dwarf->arena, out) = *here;
		kti_die_number(die, DW_AT_call_file, &file);
		kti_die_number(die, DW_AT_call_line, &line);
		place(unit, file, line, here);
	}
	kti_die_free(die);
	return found;
}

static struct kti_error *describe(struct kti_dwarf *dwarf, uint64_t address, kti_positions *out)
{
	const struct unit *unit = unit_at(dwarf, address);

	*out = (kti_positions){ 0 };
	if (!unit)
		return kti_dwarf_status(dwarf);

	struct kti_line_row row = kti_line_table_find(&unit->lines, address);
	Dwarf_Die function = kti_die_at(dwarf, kti_ranges_find(&unit->functions, address));
	struct kti_position here = { 0 };

	place(unit, row.file, row.line, &here);
	add_inlined(dwarf, unit, function, address, 0, &here, out);
	here.function = kti_die_name(dwarf, function);
	*KTI_PUSH(&dwarf->arena, out) = here;
	kti_die_free(function);
	return kti_dwarf_status(dwarf);
}

struct kti_error *kti_dwarf_positions(struct kti_dwarf *dwarf, uint64_t address,
				      const kti_positions **positions)
{
	address = kti_image_past_sled(dwarf->image, address);
	if ((*positions = kti_map_get(&dwarf->positions, NULL, address)))
		return NULL;

	kti_positions *found = KTI_NEW(&dwarf->arena, kti_positions);
	struct kti_dwarf *window = kti_dwarf_window(dwarf, address);

	if (window)
		KTI_TRY(describe(window, address, found));
	if (!window || window->refers_outside)
		KTI_TRY(describe(dwarf, address, found));
	kti_map_add(&dwarf->positions, NULL, address, found);
	*positions = found;
	return NULL;
}

struct kti_error *kti_dwarf_source(struct kti_dwarf *dwarf, uint64_t start, uint64_t size,
				   struct kti_arena *arena, struct kti_source *source)
{
	const struct unit *unit = unit_at(dwarf, start);

	*source = (struct kti_source){ .producer = unit ? unit->producer : NULL,
				       .folder = unit ? unit->folder : NULL };
	for (uint64_t address = start; unit && address - start < size; address++) {
		struct kti_line_row row = kti_line_table_find(&unit->lines, address);
		struct kti_position position;

		if (row.address != address)
			continue;
		place(unit, row.file, row.line, &position);
		*KTI_PUSH(arena, &source->rows) =
			(struct kti_source_row){ address, position.file, position.line };
	}
	return kti_dwarf_status(dwarf);
}
