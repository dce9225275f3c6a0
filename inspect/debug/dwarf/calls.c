/* The calls that a function makes. DWARF 5 renamed all that GNU's extension had for them. */
#include "inspect/debug/dwarf/private.h"

struct reader {
	struct kti_dwarf *dwarf;
	struct kti_calls *calls;
};

static struct kti_cursor expression(struct kti_dwarf *dwarf, Dwarf_Die die, Dwarf_Half name,
				    Dwarf_Half gnu_name)
{
	return kti_die_expression(dwarf, die, kti_die_has(die, name) ? name : gnu_name);
}

static uint64_t return_address(Dwarf_Die site)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr address = 0;

	if (dwarf_attr(site, DW_AT_call_return_pc, &attribute, NULL) != DW_DLV_OK)
		return kti_die_low_pc(site);
	if (dwarf_formaddr(attribute, &address, NULL) != DW_DLV_OK)
		address = 0;
	dwarf_dealloc_attribute(attribute);
	return address;
}

/* The first range is the one that is entered, wherever a cold part lies. */
static uint64_t entry_of(const struct reader *reader, Dwarf_Die function, uint64_t base)
{
	kti_ranges ranges = { 0 };

	if (function)
		kti_die_ranges(reader->dwarf, function, base, &reader->dwarf->arena, &ranges);
	return ranges.count ? ranges.items->start : 0;
}

static void add_call(const struct reader *reader, Dwarf_Die site, uint64_t base)
{
	struct kti_dwarf *dwarf = reader->dwarf;
	uint64_t origin = kti_die_reference(dwarf, site, DW_AT_call_origin);

	origin = origin ? origin : kti_die_origin(dwarf, site);

	struct kti_dwarf *holder = kti_dwarf_holder(dwarf, &origin);
	Dwarf_Die callee = kti_die_at(holder, origin);
	struct kti_declared_call call = {
		.return_address = return_address(site),
		.is_tail = kti_die_has(site, DW_AT_call_tail_call) ||
			   kti_die_has(site, DW_AT_GNU_tail_call),
		.callee = entry_of(reader, callee, base),
		.callee_name = callee ? kti_die_full_name(holder, callee) : NULL,
		.target = expression(dwarf, site, DW_AT_call_target, DW_AT_GNU_call_site_target),
	};

	kti_die_free(callee);
	for (Dwarf_Die die = kti_die_child(site); die; die = kti_die_next(dwarf, die))
		*KTI_PUSH(&reader->dwarf->arena, &call.arguments) =
			(struct kti_passed){ kti_die_expression(dwarf, die, DW_AT_location),
					     expression(dwarf, die, DW_AT_call_value,
							DW_AT_GNU_call_site_value) };
	*KTI_PUSH(&reader->dwarf->arena, &reader->calls->list) = call;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void read_block(const struct reader *reader, Dwarf_Die block, uint64_t base, int depth)
{
	Dwarf_Die die = depth < KTI_MAX_SCOPE_DEPTH ? kti_die_child(block) : NULL;

	for (; die; die = kti_die_next(reader->dwarf, die)) {
		unsigned tag = kti_die_tag(die);

		if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
			add_call(reader, die, base);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
			read_block(reader, die, base, depth + 1);
	}
}

static struct kti_error *read_calls(struct kti_dwarf *dwarf, uint64_t address,
				    struct kti_calls *calls)
{
	static const Dwarf_Half promises[] = { DW_AT_call_all_calls, DW_AT_call_all_tail_calls,
					       DW_AT_GNU_all_call_sites,
					       DW_AT_GNU_all_tail_call_sites };
	Dwarf_Die unit = kti_die_at(dwarf, kti_unit_by_address(dwarf, address));
	Dwarf_Die function = kti_die_at(dwarf, kti_function_by_address(dwarf, address));
	struct reader reader = { dwarf, calls };

	*calls = (struct kti_calls){ .entry = entry_of(&reader, function, kti_die_low_pc(unit)) };
	for (size_t i = 0; i < KTI_COUNT(promises); i++)
		calls->has_all_tail_calls |= kti_die_has(function, promises[i]);
	read_block(&reader, function, kti_die_low_pc(unit), 0);
	kti_die_free(function);
	kti_die_free(unit);
	return kti_dwarf_status(dwarf);
}

struct kti_error *kti_dwarf_calls(struct kti_dwarf *dwarf, uint64_t address,
				  struct kti_calls *calls)
{
	struct kti_calls *found = kti_map_get(&dwarf->calls, NULL, address);

	*calls = (struct kti_calls){ 0 };
	if (!found) {
		found = KTI_NEW(&dwarf->arena, struct kti_calls);
		KTI_TRY(read_calls(kti_names_reader_at(dwarf, address), address, found));
		kti_map_add(&dwarf->calls, NULL, address, found);
	}
	*calls = *found;
	return NULL;
}
