/* An index of top-level entries that grows a unit at a time, until the name asked for turns up.
 * The first definition of a type wins. A variable is found by its address where it can be, since
 * static ones share names. */
#include <string.h>

#include "inspect/debug/dwarf/private.h"

static void add(struct kti_dwarf *dwarf, const char *name, uint64_t number, uint64_t offset)
{
	if (name && offset)
		kti_map_add(&dwarf->names, name, number, (void *)(uintptr_t)offset);
}

static uint64_t get(struct kti_dwarf *dwarf, const char *name, uint64_t number)
{
	return (uintptr_t)kti_map_get(&dwarf->names, name, number);
}

static void index_enumerators(struct kti_dwarf *dwarf, Dwarf_Die type)
{
	Dwarf_Die die = kti_die_child(type);
	const char *first = kti_die_string(die, DW_AT_name);

	/* Most enums come from a header that an earlier unit included too. */
	if (first && !get(dwarf, first, DW_TAG_enumerator))
		for (; die; die = kti_die_next(dwarf, die))
			add(dwarf, kti_die_string(die, DW_AT_name), DW_TAG_enumerator,
			    kti_die_offset(type));
	kti_die_free(die);
}

static void index_variable(struct kti_dwarf *dwarf, Dwarf_Die die)
{
	uint64_t address;

	/* Empty variables share an address with the next, so the name is part of the key. */
	if (kti_die_address(dwarf, die, &address))
		add(dwarf, kti_die_name(dwarf, die), ~address, kti_die_offset(die));
	else if (kti_die_has(die, DW_AT_external))
		add(dwarf, kti_die_string(die, DW_AT_name), DW_TAG_variable, kti_die_offset(die));
}

/* Only variables, by address: a type's bare name could be another namespace's too. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void index_namespace(struct kti_dwarf *dwarf, Dwarf_Die parent, int depth)
{
	for (Dwarf_Die die = kti_die_child(parent); die; die = kti_die_next(dwarf, die)) {
		unsigned tag = kti_die_tag(die);
		uint64_t address;

		if (tag == DW_TAG_variable && kti_die_address(dwarf, die, &address))
			add(dwarf, kti_die_name(dwarf, die), ~address, kti_die_offset(die));
		else if (tag == DW_TAG_namespace && depth < KTI_MAX_SCOPE_DEPTH)
			index_namespace(dwarf, die, depth + 1);
	}
}

static void index_entry(struct kti_dwarf *dwarf, Dwarf_Die die)
{
	unsigned tag = kti_die_tag(die);

	if (tag == DW_TAG_variable)
		index_variable(dwarf, die);
	if (tag == DW_TAG_namespace)
		index_namespace(dwarf, die, 0);
	if (tag == DW_TAG_enumeration_type)
		index_enumerators(dwarf, die);
	if (tag != DW_TAG_typedef && tag != DW_TAG_structure_type && tag != DW_TAG_union_type &&
	    tag != DW_TAG_enumeration_type)
		return;

	const char *name = kti_die_string(die, DW_AT_name);

	if (name && !get(dwarf, name, tag) && !kti_die_has(die, DW_AT_declaration))
		add(dwarf, name, tag, kti_die_offset(die));
}

void kti_names_index_unit(struct kti_dwarf *dwarf, uint64_t unit)
{
	if (!unit || !kti_map_add(&dwarf->indexed_units, NULL, unit, dwarf))
		return;

	Dwarf_Die top = kti_die_at(dwarf, unit);

	for (Dwarf_Die die = kti_die_child(top); die; die = kti_die_next(dwarf, die))
		index_entry(dwarf, die);
	kti_die_free(top);
}

static bool index_more(struct kti_dwarf *dwarf)
{
	uint64_t unit = kti_interrupted ? 0 : kti_unit_by_index(dwarf, dwarf->units_searched);

	dwarf->units_searched += unit != 0;
	kti_names_index_unit(dwarf, unit);
	return unit;
}

void kti_names_index_all(struct kti_dwarf *dwarf)
{
	while (index_more(dwarf))
		continue;
}

uint64_t kti_names_find(struct kti_dwarf *dwarf, unsigned tag, const char *name)
{
	while (!get(dwarf, name, tag) && index_more(dwarf))
		continue;
	return get(dwarf, name, tag);
}

static uint64_t get_variable(struct kti_dwarf *dwarf, const struct kti_symbol *symbol)
{
	const char *plain = kti_symbol_plain_name(symbol), *scope_end = strrchr(plain, ':');
	uint64_t definition = get(dwarf, scope_end ? scope_end + 1 : plain, ~symbol->link_address);

	return definition || !symbol->is_global ? definition
						: get(dwarf, symbol->name, DW_TAG_variable);
}

uint64_t kti_names_find_variable(struct kti_dwarf *dwarf, const struct kti_symbol *symbol)
{
	if (symbol->neighbour && !get_variable(dwarf, symbol))
		kti_names_index_unit(dwarf, kti_unit_by_address(dwarf, symbol->neighbour));
	while (!get_variable(dwarf, symbol) && index_more(dwarf))
		continue;
	/* The linker makes hidden symbols local, and their declarations still say "external". */
	return get_variable(dwarf, symbol) ? get_variable(dwarf, symbol)
					   : get(dwarf, symbol->name, DW_TAG_variable);
}
