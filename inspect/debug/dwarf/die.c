#include "inspect/base/demangle.h"
#include "inspect/debug/dwarf/private.h"

#define MAX_ORIGINS 8

void kti_dwarf_fail(struct kti_dwarf *dwarf, struct kti_error *err)
{
	dwarf = dwarf->owner ? dwarf->owner : dwarf;
	if (dwarf->failure)
		kti_error_free(err);
	else
		dwarf->failure = err;
}

struct kti_error *kti_dwarf_status(struct kti_dwarf *dwarf)
{
	dwarf = dwarf->owner ? dwarf->owner : dwarf;

	struct kti_error *err = dwarf->failure;

	dwarf->failure = NULL;
	return err ? kti_error_wrap(err, "the DWARF of %s", dwarf->image->path)
		   : kti_check_interrupt();
}

struct kti_dwarf *kti_dwarf_holder(struct kti_dwarf *dwarf, uint64_t *offset)
{
	if (!(*offset & KTI_IN_SUPPLEMENT) || !dwarf->supplement)
		return dwarf;
	*offset &= ~KTI_IN_SUPPLEMENT;
	return dwarf->supplement;
}

Dwarf_Die kti_die_at(struct kti_dwarf *dwarf, uint64_t offset)
{
	Dwarf_Die die;

	return offset && dwarf_offdie_b(dwarf->debug, offset, true, &die, NULL) == DW_DLV_OK ? die
											     : NULL;
}

Dwarf_Die kti_die_child(Dwarf_Die die)
{
	Dwarf_Die child;

	return die && dwarf_child(die, &child, NULL) == DW_DLV_OK ? child : NULL;
}

Dwarf_Die kti_die_next(struct kti_dwarf *dwarf, Dwarf_Die die)
{
	Dwarf_Die next;

	if (!die || dwarf_siblingof_b(dwarf->debug, die, true, &next, NULL) != DW_DLV_OK)
		next = NULL;
	kti_die_free(die);
	return next;
}

void kti_die_free(Dwarf_Die die)
{
	if (die)
		dwarf_dealloc_die(die);
}

uint64_t kti_die_offset(Dwarf_Die die)
{
	Dwarf_Off offset;

	return die && dwarf_dieoffset(die, &offset, NULL) == DW_DLV_OK ? offset : 0;
}

unsigned kti_die_tag(Dwarf_Die die)
{
	Dwarf_Half tag;

	return die && dwarf_tag(die, &tag, NULL) == DW_DLV_OK ? tag : 0;
}

bool kti_die_has(Dwarf_Die die, Dwarf_Half name)
{
	Dwarf_Bool has;

	return die && dwarf_hasattr(die, name, &has, NULL) == DW_DLV_OK && has;
}

static Dwarf_Attribute attribute(Dwarf_Die die, Dwarf_Half name, Dwarf_Half *form)
{
	Dwarf_Attribute found;

	*form = 0;
	if (!die || dwarf_attr(die, name, &found, NULL) != DW_DLV_OK)
		return NULL;
	dwarf_whatform(found, form, NULL);
	return found;
}

/* Free the attribute, and return whether the call that read it succeeded. */
static bool finish(Dwarf_Attribute found, int result)
{
	if (found)
		dwarf_dealloc_attribute(found);
	return result == DW_DLV_OK;
}

bool kti_die_number(Dwarf_Die die, Dwarf_Half name, uint64_t *value)
{
	Dwarf_Half form;
	Dwarf_Attribute found = attribute(die, name, &form);
	Dwarf_Unsigned number = 0;
	int result = DW_DLV_NO_ENTRY;

	if (form == DW_FORM_sdata || form == DW_FORM_implicit_const)
		result = dwarf_formsdata(found, (Dwarf_Signed *)&number, NULL);
	else if (form == DW_FORM_udata || form == DW_FORM_data1 || form == DW_FORM_data2 ||
		 form == DW_FORM_data4 || form == DW_FORM_data8)
		result = dwarf_formudata(found, &number, NULL);
	if (!finish(found, result))
		return false;
	*value = number;
	return true;
}

const char *kti_die_string(Dwarf_Die die, Dwarf_Half name)
{
	char *text;

	return die && dwarf_die_text(die, name, &text, NULL) == DW_DLV_OK ? text : NULL;
}

uint64_t kti_die_reference(struct kti_dwarf *dwarf, Dwarf_Die die, Dwarf_Half name)
{
	Dwarf_Half form;
	Dwarf_Attribute found = attribute(die, name, &form);
	Dwarf_Off offset = 0;

	if (form == DW_FORM_ref_sig8)
		kti_dwarf_fail(dwarf, kti_error(KTI_EFAILED, "type units are not supported"));
	else if (form == DW_FORM_ref_addr && dwarf->is_window)
		dwarf->refers_outside = true;
	else if (found)
		dwarf_global_formref(found, &offset, NULL);
	finish(found, DW_DLV_OK);
	return form == DW_FORM_GNU_ref_alt ? offset | KTI_IN_SUPPLEMENT : offset;
}

uint64_t kti_die_origin(struct kti_dwarf *dwarf, Dwarf_Die die)
{
	uint64_t origin = kti_die_reference(dwarf, die, DW_AT_abstract_origin);

	return origin ? origin : kti_die_reference(dwarf, die, DW_AT_specification);
}

static const char *inherited_string(struct kti_dwarf *dwarf, Dwarf_Die die, Dwarf_Half which)
{
	const char *text = kti_die_string(die, which);
	uint64_t origin = text ? 0 : kti_die_origin(dwarf, die);

	for (int i = 0; !text && origin && i < MAX_ORIGINS; i++) {
		dwarf = kti_dwarf_holder(dwarf, &origin);
		die = kti_die_at(dwarf, origin);
		text = kti_die_string(die, which);
		origin = kti_die_origin(dwarf, die);
		kti_die_free(die);
	}
	return text;
}

const char *kti_die_name(struct kti_dwarf *dwarf, Dwarf_Die die)
{
	return inherited_string(dwarf, die, DW_AT_name);
}

const char *kti_die_full_name(struct kti_dwarf *dwarf, Dwarf_Die die)
{
	const char *linkage = inherited_string(dwarf, die, DW_AT_linkage_name);
	const char *full = linkage ? kti_demangle(linkage, &dwarf->arena) : NULL;

	return full != linkage ? full : kti_die_name(dwarf, die);
}

struct kti_cursor kti_die_expression(struct kti_dwarf *dwarf, Dwarf_Die die, Dwarf_Half name)
{
	Dwarf_Half form;
	Dwarf_Attribute found = attribute(die, name, &form);
	Dwarf_Unsigned len = 0;
	Dwarf_Ptr code = NULL;

	if (!finish(found, form == DW_FORM_exprloc ? dwarf_formexprloc(found, &len, &code, NULL)
						   : DW_DLV_NO_ENTRY))
		return (struct kti_cursor){ 0 };
	return (struct kti_cursor){ code, len, dwarf->image->big_endian, false };
}

bool kti_die_list(Dwarf_Die die, Dwarf_Half name, uint64_t *where, bool *is_index)
{
	Dwarf_Half form;
	Dwarf_Attribute found = attribute(die, name, &form);
	Dwarf_Unsigned value = 0;
	bool is_list = finish(found, form == DW_FORM_loclistx ? dwarf_formudata(found, &value, NULL)
				     : form == DW_FORM_sec_offset || (name == DW_AT_stmt_list &&
								      form == DW_FORM_data4)
					     ? dwarf_global_formref(found, &value, NULL)
					     : DW_DLV_NO_ENTRY);

	*where = value;
	*is_index = form == DW_FORM_loclistx;
	return is_list;
}

bool kti_die_address(struct kti_dwarf *dwarf, Dwarf_Die die, uint64_t *address)
{
	struct kti_cursor expression = kti_die_expression(dwarf, die, DW_AT_location);
	Dwarf_Addr result = 0;
	uint64_t operation = kti_take(&expression, 1);

	if (operation == DW_OP_addr)
		result = kti_take(&expression, dwarf->image->word_size);
	else if (operation != DW_OP_addrx ||
		 dwarf_debug_addr_index_to_addr(die, kti_take_uleb(&expression), &result, NULL) !=
			 DW_DLV_OK)
		return false;
	*address = result;
	return !expression.bad && !expression.left;
}

uint64_t kti_die_low_pc(Dwarf_Die die)
{
	Dwarf_Addr low;

	return die && dwarf_lowpc(die, &low, NULL) == DW_DLV_OK ? low : 0;
}

struct collector {
	struct kti_arena *arena;
	kti_ranges *ranges;
	uint64_t die;
};

/* Code that the linker discarded is left at address 0. */
static void collect(const struct collector *into, uint64_t start, uint64_t end)
{
	if (start && start < end)
		*KTI_PUSH(into->arena, into->ranges) = (struct kti_range){ start, end, into->die };
}

static void collect_dwarf4(struct kti_dwarf *dwarf, Dwarf_Die die, Dwarf_Off offset, uint64_t base,
			   const struct collector *into)
{
	Dwarf_Ranges *list;
	Dwarf_Signed count;

	if (dwarf_get_ranges_b(dwarf->debug, offset, die, &offset, &list, &count,
			       &(Dwarf_Unsigned){ 0 }, NULL) != DW_DLV_OK)
		return;
	for (Dwarf_Signed i = 0; i < count; i++) {
		if (list[i].dwr_type == DW_RANGES_ADDRESS_SELECTION)
			base = list[i].dwr_addr2;
		else if (list[i].dwr_type == DW_RANGES_ENTRY)
			collect(into, base + list[i].dwr_addr1, base + list[i].dwr_addr2);
	}
	kti_libdwarf_free_ranges(dwarf, list, count);
}

uint64_t kti_take_indexed_address(Dwarf_Die die, struct kti_cursor *list)
{
	Dwarf_Addr address = 0;

	list->bad |= dwarf_debug_addr_index_to_addr(die, kti_take_uleb(list), &address, NULL) !=
		     DW_DLV_OK;
	return address;
}

/* A unit that refers to its range lists by index has a table of their offsets. */
static uint64_t offset_of_ranges(struct kti_dwarf *dwarf, Dwarf_Die die, uint64_t index)
{
	Dwarf_Half size = 0;
	Dwarf_Off unit_at = 0;
	uint64_t table = 0;

	dwarf_get_version_of_die(die, &(Dwarf_Half){ 0 }, &size);
	dwarf_CU_dieoffset_given_die(die, &unit_at, NULL);

	Dwarf_Die unit = kti_die_at(dwarf, unit_at);
	bool has_table = kti_die_list(unit, DW_AT_rnglists_base, &table, &(bool){ false });
	struct kti_cursor entry = kti_cursor_slice(dwarf->sections[KTI_DEBUG_RNGLISTS].bytes,
						   table + index * size, size);
	uint64_t offset = table + kti_take(&entry, size);

	kti_die_free(unit);
	return has_table && !entry.bad ? offset : UINT64_MAX;
}

/* libdwarf would first read the header of every unit's lists, and again for each window. */
static void collect_dwarf5(struct kti_dwarf *dwarf, Dwarf_Die die, uint64_t offset, uint64_t base,
			   const struct collector *into)
{
	struct kti_cursor list =
		kti_cursor_slice(dwarf->sections[KTI_DEBUG_RNGLISTS].bytes, offset, UINT64_MAX);
	size_t word = dwarf->image->word_size;

	for (uint64_t kind, start, end; (kind = kti_take(&list, 1));) {
		start = kind == DW_RLE_offset_pair    ? base + kti_take_uleb(&list)
			: kind >= DW_RLE_base_address ? kti_take(&list, word)
						      : kti_take_indexed_address(die, &list);
		if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
			base = start;
			continue;
		}
		end = kind == DW_RLE_start_end ? kti_take(&list, word)
		      : kind == DW_RLE_startx_endx
			      ? kti_take_indexed_address(die, &list)
			      : (kind == DW_RLE_offset_pair ? base : start) + kti_take_uleb(&list);
		list.bad |= kind > DW_RLE_start_length;
		if (!list.bad)
			collect(into, start, end);
	}
	if (list.bad)
		kti_dwarf_fail(dwarf,
			       kti_error(KTI_ECORRUPT,
					 "the ranges of the entry at 0x%" PRIx64 " are corrupt",
					 into->die));
}

void kti_die_ranges(struct kti_dwarf *dwarf, Dwarf_Die die, uint64_t base, struct kti_arena *arena,
		    kti_ranges *ranges)
{
	struct collector into = { arena, ranges, kti_die_offset(die) };
	Dwarf_Half form, version = 0;
	Dwarf_Attribute found = attribute(die, DW_AT_ranges, &form);
	Dwarf_Unsigned where;
	enum Dwarf_Form_Class class;
	Dwarf_Addr high;

	if (!found) {
		uint64_t low = kti_die_low_pc(die);

		if (low && dwarf_highpc_b(die, &high, &form, &class, NULL) == DW_DLV_OK)
			collect(&into, low, class == DW_FORM_CLASS_CONSTANT ? low + high : high);
		return;
	}
	dwarf_get_version_of_die(die, &version, &(Dwarf_Half){ 0 });
	if ((form == DW_FORM_rnglistx ? dwarf_formudata(found, &where, NULL)
				      : dwarf_global_formref(found, &where, NULL)) == DW_DLV_OK) {
		if (version >= 5)
			collect_dwarf5(dwarf, die,
				       form == DW_FORM_rnglistx
					       ? offset_of_ranges(dwarf, die, where)
					       : where,
				       base, &into);
		else
			collect_dwarf4(dwarf, die, where, base, &into);
	}
	finish(found, DW_DLV_OK);
}

bool kti_die_covers(struct kti_dwarf *dwarf, Dwarf_Die die, uint64_t base, uint64_t address)
{
	struct kti_arena scratch = { 0 };
	kti_ranges ranges = { 0 };
	bool found = false;

	kti_die_ranges(dwarf, die, base, &scratch, &ranges);
	KTI_EACH(range, &ranges)
		found |= range->start <= address && address < range->end;
	kti_arena_free(&scratch);
	return found;
}
