#include <stdlib.h>

#include "inspect/debug/dwarf/private.h"

/* Ranges do not nest, but a few overlap. */
#define MAX_OVERLAPS 4

struct kti_cursor kti_take_unit(struct kti_cursor *section, size_t *offset_size)
{
	uint64_t len = kti_take(section, 4);

	*offset_size = len == UINT32_MAX ? 8 : 4;
	return kti_take_bytes(section, len == UINT32_MAX ? kti_take(section, 8) : len);
}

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

/* libdwarf would visit the header of every unit, and so map most of the image. */
static void read_aranges(struct kti_dwarf *dwarf)
{
	size_t word = dwarf->image->word_size, offset_size;

	for (struct kti_cursor rest = dwarf->sections[KTI_DEBUG_ARANGES].bytes; rest.left;) {
		size_t before = rest.left;
		struct kti_cursor set = kti_take_unit(&rest, &offset_size);
		uint64_t version = kti_take(&set, 2), header = kti_take(&set, offset_size);

		if (version != 2 || kti_take(&set, 1) != word || kti_take(&set, 1))
			continue;
		kti_take_bytes(&set,
			       (rest.left + set.left - before) & (2 * word - 1)); /* padding */
		while (set.left >= 2 * word) {
			uint64_t start = kti_take(&set, word), len = kti_take(&set, word);

			if (start && len)
				*KTI_PUSH(&dwarf->arena, &dwarf->aranges) =
					(struct kti_range){ start, start + len, header + 1 };
		}
	}
	KTI_SORT(&dwarf->aranges, kti_compare_keys);
	dwarf->aranges_read = true;
}

bool kti_unit_header_by_address(struct kti_dwarf *dwarf, uint64_t address, uint64_t *header)
{
	if (!dwarf->aranges_read)
		read_aranges(dwarf);
	*header = kti_ranges_find(&dwarf->aranges, address) - 1;
	return *header < dwarf->sections[KTI_DEBUG_INFO].bytes.left;
}

uint64_t kti_unit_with_code_before(const struct kti_dwarf *dwarf, uint64_t header)
{
	uint64_t last = 0;

	KTI_EACH(range, &dwarf->aranges)
		if (range->die - 1 < header)
			last = KTI_MAX(last, range->die - 1);
	return last;
}

/* clang writes no .debug_aranges unless asked to. */
static void read_unit_ranges(struct kti_dwarf *dwarf)
{
	for (size_t i = 0; kti_unit_by_index(dwarf, i); i++) {
		Dwarf_Die unit = kti_die_at(dwarf, kti_unit_by_index(dwarf, i));

		kti_die_ranges(dwarf, unit, kti_die_low_pc(unit), &dwarf->arena,
			       &dwarf->unit_ranges);
		kti_die_free(unit);
	}
	KTI_SORT(&dwarf->unit_ranges, kti_compare_keys);
	dwarf->unit_ranges_read = true;
}

uint64_t kti_unit_by_address(struct kti_dwarf *dwarf, uint64_t address)
{
	uint64_t header;
	Dwarf_Off unit;

	if (dwarf->is_window)
		return kti_unit_by_index(dwarf, 0);
	/* libdwarf 20210528 crashes here unless an earlier call has made it load the section. */
	if (kti_unit_header_by_address(dwarf, address, &header) && kti_unit_by_index(dwarf, 0) &&
	    dwarf_get_cu_die_offset_given_cu_header_offset_b(dwarf->debug, header, true, &unit,
							     NULL) == DW_DLV_OK)
		return unit;
	if (!dwarf->unit_ranges_read)
		read_unit_ranges(dwarf);
	return kti_ranges_find(&dwarf->unit_ranges, address);
}
