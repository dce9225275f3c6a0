/* The arguments and local variables that are in scope at an address, and where each is there. We
 * read location lists ourselves because libdwarf's interface to them differs in every version. */
#include "inspect/debug/dwarf/private.h"

#define MAX_ORIGINS 8

struct reader {
	struct kti_dwarf *dwarf;
	uint64_t address;
	uint64_t base, lists_base; /* of the unit */
	kti_scopes *scopes;
};

static struct kti_cursor section(struct kti_dwarf *dwarf, const char *name,
				 struct kti_section *kept)
{
	if (!kept->bytes.at)
		kti_error_free(kti_image_section(dwarf->image, name, kept));
	return kept->bytes;
}

static struct kti_cursor search_dwarf4(const struct reader *reader, uint64_t offset)
{
	struct kti_dwarf *dwarf = reader->dwarf;
	struct kti_cursor list = kti_cursor_slice(section(dwarf, ".debug_loc", &dwarf->locations),
						  offset, UINT64_MAX);
	size_t word = dwarf->image->word_size;

	for (uint64_t base = reader->base;;) {
		uint64_t start = kti_take(&list, word), end = kti_take(&list, word);

		if (!start && !end)
			return (struct kti_cursor){ 0 };
		if (kti_sign_extend(start, 8 * (unsigned)word) == UINT64_MAX) {
			base = end;
			continue;
		}

		struct kti_cursor code = kti_take_bytes(&list, kti_take(&list, 2));

		if (reader->address - (base + start) < end - start)
			return code;
	}
}

static struct kti_cursor search_dwarf5(const struct reader *reader, Dwarf_Die die, uint64_t offset,
				       bool is_index)
{
	struct kti_dwarf *dwarf = reader->dwarf;
	struct kti_cursor all = section(dwarf, ".debug_loclists", &dwarf->location_lists);
	struct kti_cursor entry = kti_cursor_slice(all, reader->lists_base + 4 * offset, 4);
	struct kti_cursor list = kti_cursor_slice(
		all, is_index ? reader->lists_base + kti_take(&entry, 4) : offset, UINT64_MAX);
	size_t word = dwarf->image->word_size;

	for (uint64_t base = reader->base, kind, start, end; (kind = kti_take(&list, 1));) {
		if (kind == DW_LLE_base_address || kind == DW_LLE_base_addressx) {
			base = kind == DW_LLE_base_address ? kti_take(&list, word)
							   : kti_take_indexed_address(die, &list);
			continue;
		}
		if (kind > DW_LLE_start_length || kind == DW_LLE_default_location)
			break;
		start = kind == DW_LLE_offset_pair ? base + kti_take_uleb(&list)
			: kind >= DW_LLE_start_end ? kti_take(&list, word)
						   : kti_take_indexed_address(die, &list);
		end = kind == DW_LLE_start_end     ? kti_take(&list, word)
		      : kind == DW_LLE_startx_endx ? kti_take_indexed_address(die, &list)
		      : kind == DW_LLE_offset_pair ? base + kti_take_uleb(&list)
						   : start + kti_take_uleb(&list);

		struct kti_cursor code = kti_take_bytes(&list, kti_take_uleb(&list));

		if (reader->address - start < end - start)
			return code;
	}
	return (struct kti_cursor){ 0 };
}

static struct kti_cursor location_of(const struct reader *reader, Dwarf_Die die, Dwarf_Half name)
{
	struct kti_cursor code = kti_die_expression(reader->dwarf, die, name);
	Dwarf_Half version = 0;
	uint64_t offset;
	bool is_index;

	if (code.left || !kti_die_list(die, name, &offset, &is_index))
		return code;
	dwarf_get_version_of_die(die, &version, &(Dwarf_Half){ 0 });
	return version >= 5 ? search_dwarf5(reader, die, offset, is_index)
			    : search_dwarf4(reader, offset);
}

/* An inlined call's variables leave their types to the abstract function's. */
static struct kti_type *type_of(struct kti_dwarf *dwarf, Dwarf_Die die)
{
	uint64_t type = kti_die_reference(dwarf, die, DW_AT_type),
		 origin = kti_die_origin(dwarf, die);

	for (int i = 0; !type && origin && i < MAX_ORIGINS; i++) {
		dwarf = kti_dwarf_holder(dwarf, &origin);
		die = kti_die_at(dwarf, origin);
		type = kti_die_reference(dwarf, die, DW_AT_type);
		origin = kti_die_origin(dwarf, die);
		kti_die_free(die);
	}
	return kti_type_at(dwarf, type);
}

static void add_variable(const struct reader *reader, Dwarf_Die die, size_t scope)
{
	struct kti_dwarf *dwarf = reader->dwarf;
	struct kti_declared variable = {
		.name = kti_die_name(dwarf, die),
		.type = type_of(dwarf, die),
		.is_argument = kti_die_tag(die) == DW_TAG_formal_parameter,
		.location = location_of(reader, die, DW_AT_location),
	};

	variable.is_constant = kti_die_number(die, DW_AT_const_value, &variable.number);
	variable.is_static = !variable.is_constant && kti_die_address(dwarf, die, &variable.number);
	if (variable.name && !kti_die_has(die, DW_AT_declaration) &&
	    !kti_die_has(die, DW_AT_artificial))
		*KTI_PUSH(&reader->dwarf->arena, &reader->scopes->items[scope].variables) =
			variable;
}

/* The search finds the same calls as that of lines.c: gcc's blocks need not cover the calls in
 * them. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void read_block(const struct reader *reader, Dwarf_Die block, size_t scope, bool is_entered,
		       int depth)
{
	struct kti_dwarf *dwarf = reader->dwarf;
	Dwarf_Die die = depth < KTI_MAX_SCOPE_DEPTH ? kti_die_child(block) : NULL;

	for (; die; die = kti_die_next(dwarf, die)) {
		unsigned tag = kti_die_tag(die);

		if ((tag == DW_TAG_formal_parameter || tag == DW_TAG_variable) && is_entered) {
			add_variable(reader, die, scope);
		} else if (tag == DW_TAG_lexical_block) {
			read_block(reader, die, scope,
				   kti_die_covers(dwarf, die, reader->base, reader->address),
				   depth + 1);
		} else if (tag == DW_TAG_inlined_subroutine && reader->scopes->count == scope + 1 &&
			   kti_die_covers(dwarf, die, reader->base, reader->address)) {
			struct kti_cursor frame_base = reader->scopes->items->frame_base;

			KTI_PUSH(&reader->dwarf->arena, reader->scopes)->frame_base = frame_base;
			read_block(reader, die, scope + 1, true, depth + 1);
		}
	}
}

static struct kti_error *read_scopes(struct kti_dwarf *dwarf, uint64_t address, kti_scopes *scopes)
{
	Dwarf_Die unit = kti_die_at(dwarf, kti_unit_by_address(dwarf, address));
	Dwarf_Die function = kti_die_at(dwarf, kti_function_by_address(dwarf, address));
	struct reader reader = { dwarf, address, kti_die_low_pc(unit), 0, scopes };

	kti_die_list(unit, DW_AT_loclists_base, &reader.lists_base, &(bool){ false });
	if (function) {
		KTI_PUSH(&dwarf->arena, scopes)->frame_base =
			location_of(&reader, function, DW_AT_frame_base);
		read_block(&reader, function, 0, true, 0);
	}
	kti_die_free(function);
	kti_die_free(unit);
	KTI_TRY(kti_dwarf_status(dwarf));
	KTI_EACH(scope, scopes)
		KTI_EACH(variable, &scope->variables)
			variable->type_name = kti_type_declare(&dwarf->arena, variable->type, "");
	return kti_dwarf_status(dwarf);
}

struct kti_error *kti_dwarf_scopes(struct kti_dwarf *dwarf, uint64_t address, kti_scopes *scopes)
{
	kti_scopes *found = kti_map_get(&dwarf->scopes, NULL, address);

	*scopes = (kti_scopes){ 0 };
	if (!found) {
		found = KTI_NEW(&dwarf->arena, kti_scopes);
		KTI_TRY(read_scopes(kti_names_reader_at(dwarf, address), address, found));
		kti_map_add(&dwarf->scopes, NULL, address, found);
	}
	*scopes = *found;
	return NULL;
}
