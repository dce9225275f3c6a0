#include <stdlib.h>

#include "inspect/debug/dwarf/private.h"

/* Ranges do not nest, but a few overlap. */
#define MAX_OVERLAPS 4

static void list_next_unit(struct kti_dwarf *dwarf)
{
	Dwarf_Die unit = NULL;

	if (dwarf_next_cu_header_d(dwarf->debug, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
				   NULL, &(Dwarf_Unsigned){ 0 }, &(Dwarf_Half){ 0 },
				   NULL) != DW_DLV_OK)
		dwarf->units_ended = true;
	else if (dwarf_siblingof_b(dwarf->debug, NULL, true, &unit, NULL) == DW_DLV_OK)
		*KTI_PUSH(&dwarf->arena, &dwarf->units) = kti_die_offset(unit);
	kti_die_free(unit);
}

uint64_t kti_unit_by_index(struct kti_dwarf *dwarf, size_t index)
{
	while (index >= dwarf->units.count && !dwarf->units_ended)
		list_next_unit(dwarf);
	return index < dwarf->units.count ? dwarf->units.items[index] : 0;
}

uint64_t kti_ranges_find(const kti_ranges *ranges, uint64_t address)
{
	size_t count = KTI_COUNT_UP_TO(ranges, address);

	for (size_t back = 1; back <= count && back <= MAX_OVERLAPS; back++)
		if (address < ranges->items[count - back].end)
			return ranges->items[count - back].die;
	return 0;
}

static void read_aranges(struct kti_dwarf *dwarf)
{
	Dwarf_Arange *list;
	Dwarf_Signed count;

	if (dwarf_get_aranges(dwarf->debug, &list, &count, NULL) != DW_DLV_OK)
		return;
	for (Dwarf_Signed i = 0; i < count; i++) {
		Dwarf_Unsigned unused, len;
		Dwarf_Addr start;
		Dwarf_Off unit;

		if (dwarf_get_arange_info_b(list[i], &unused, &unused, &start, &len, &unit, NULL) ==
			    DW_DLV_OK &&
		    start && len)
			*KTI_PUSH(&dwarf->arena, &dwarf->unit_ranges) =
				(struct kti_range){ start, start + len, unit };
		dwarf_dealloc(dwarf->debug, list[i], DW_DLA_ARANGE);
	}
	dwarf_dealloc(dwarf->debug, list, DW_DLA_LIST);
}

/* clang writes no .debug_aranges unless asked to. */
static void read_unit_ranges(struct kti_dwarf *dwarf)
{
	dwarf->unit_ranges.count = 0;
	for (size_t i = 0; kti_unit_by_index(dwarf, i); i++) {
		Dwarf_Die unit = kti_die_at(dwarf, kti_unit_by_index(dwarf, i));

		kti_die_ranges(dwarf, unit, kti_die_low_pc(unit), &dwarf->arena,
			       &dwarf->unit_ranges);
		kti_die_free(unit);
	}
}

uint64_t kti_unit_by_address(struct kti_dwarf *dwarf, uint64_t address)
{
	uint64_t unit;

	while (!(unit = kti_ranges_find(&dwarf->unit_ranges, address)) &&
	       dwarf->ranges_read != KTI_FROM_UNITS) {
		if (++dwarf->ranges_read == KTI_FROM_ARANGES)
			read_aranges(dwarf);
		else
			read_unit_ranges(dwarf);
		KTI_SORT(&dwarf->unit_ranges, kti_compare_keys);
	}
	return unit;
}
