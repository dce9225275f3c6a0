#include "inspect/debug/dwarf/skim.h"

#include <string.h>

#define MAX_CODE 0xffff /* compilers number abbreviations from 1 up */
#define VARIABLE_SIZE SIZE_MAX

/* An attribute that is wanted, or whose size varies, and the size of those before it that are
 * neither. */
struct kti_skim_step {
	size_t skip, size;
	unsigned attribute, form; /* the attribute is 0 unless it is wanted */
};

struct kti_abbreviation {
	struct kti_skimmed model;
	size_t first_step, step_count, tail;
};

static inline void skip(struct kti_cursor *cursor, uint64_t len)
{
	if (len > cursor->left) {
		cursor->bad = true;
		len = cursor->left;
	}
	cursor->at += len;
	cursor->left -= len;
}

static inline uint64_t take_uleb(struct kti_cursor *cursor)
{
	if (!cursor->left || *cursor->at & 0x80)
		return kti_take_uleb(cursor);
	cursor->left--;
	return *cursor->at++;
}

static size_t size_of_form(const struct kti_skimmer *skimmer, uint64_t form)
{
	/* clang-format off */
	static const uint8_t sizes[] = {
		[DW_FORM_data1] = 1, [DW_FORM_ref1] = 1, [DW_FORM_strx1] = 1, [DW_FORM_addrx1] = 1,
		[DW_FORM_data2] = 2, [DW_FORM_ref2] = 2, [DW_FORM_strx2] = 2, [DW_FORM_addrx2] = 2,
		[DW_FORM_data4] = 4, [DW_FORM_ref4] = 4, [DW_FORM_strx4] = 4, [DW_FORM_addrx4] = 4,
		[DW_FORM_data8] = 8, [DW_FORM_ref8] = 8, [DW_FORM_strx3] = 3, [DW_FORM_addrx3] = 3,
		[DW_FORM_flag] = 1, [DW_FORM_ref_sup4] = 4, [DW_FORM_ref_sup8] = 8,
		[DW_FORM_ref_sig8] = 8, [DW_FORM_data16] = 16,
	};
	/* clang-format on */

	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_addr:
		return skimmer->address_size;
	case DW_FORM_ref_addr:
		return skimmer->reference_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return skimmer->offset_size;
	default:
		return form < KTI_COUNT(sizes) && sizes[form] ? sizes[form] : VARIABLE_SIZE;
	}
}

/* Set the attribute in the entry if it is one of the flags, and return whether it is. */
static bool set_flag(struct kti_skimmed *entry, uint64_t attribute, bool value)
{
	bool *flag = attribute == DW_AT_declaration  ? &entry->is_declaration
		     : attribute == DW_AT_external   ? &entry->is_external
		     : attribute == DW_AT_enum_class ? &entry->is_enum_class
						     : NULL;

	if (flag)
		*flag = value;
	return flag;
}

static bool is_wanted(unsigned tag, uint64_t attribute)
{
	return attribute == DW_AT_sibling || attribute == DW_AT_language ||
	       (attribute == DW_AT_import && tag == DW_TAG_imported_unit) ||
	       attribute == DW_AT_str_offsets_base || attribute == DW_AT_addr_base ||
	       (attribute == DW_AT_location && tag == DW_TAG_variable) ||
	       (attribute == DW_AT_name && tag != DW_TAG_subprogram && tag != DW_TAG_member &&
		tag != DW_TAG_formal_parameter && tag != DW_TAG_compile_unit);
}

static struct kti_abbreviation take_abbreviation(struct kti_skimmer *skimmer,
						 struct kti_cursor *table)
{
	struct kti_abbreviation made = { .model.name_offset = KTI_NOT_POOLED,
					 .first_step = skimmer->steps.count };

	made.model.tag = (unsigned)take_uleb(table);
	made.model.has_children = take_uleb(table);
	for (;;) {
		uint64_t attribute = take_uleb(table), form = take_uleb(table);
		size_t size = size_of_form(skimmer, form);

		if (!attribute && !form)
			break;
		if (form == DW_FORM_implicit_const)
			kti_take_sleb(table);
		made.model.has_code |= attribute == DW_AT_low_pc || attribute == DW_AT_ranges;
		skimmer->refers_outside |= form == DW_FORM_ref_addr || form == DW_FORM_indirect;

		bool is_flag = set_flag(&made.model, attribute, true);
		bool wanted = size && (is_flag || is_wanted(made.model.tag, attribute));

		if (!wanted && size != VARIABLE_SIZE) {
			made.tail += size;
			continue;
		}
		*KTI_PUSH(&skimmer->arena, &skimmer->steps) =
			(struct kti_skim_step){ made.tail, size, wanted ? (unsigned)attribute : 0,
						(unsigned)form };
		made.tail = 0;
		made.step_count++;
	}
	return made;
}

static void read_abbreviations(struct kti_skimmer *skimmer, uint64_t offset)
{
	struct kti_cursor table = kti_cursor_slice(skimmer->dwarf->sections[KTI_DEBUG_ABBREV].bytes,
						   offset, UINT64_MAX);

	for (uint64_t code; (code = take_uleb(&table)) && code <= MAX_CODE;) {
		while (skimmer->abbreviations.count <= code)
			(void)KTI_PUSH(&skimmer->arena, &skimmer->abbreviations);
		skimmer->abbreviations.items[code] = take_abbreviation(skimmer, &table);
	}
}

/* A value of varying size. For a string or a block it is the length, and the bytes are passed. */
static uint64_t take_varying(struct kti_cursor *rest, unsigned form)
{
	uint64_t len;

	switch (form) {
	case DW_FORM_string:
		return strlen(kti_take_string(rest));
	case DW_FORM_block1:
	case DW_FORM_block2:
	case DW_FORM_block4:
		len = kti_take(rest, form == DW_FORM_block1 ? 1 : form == DW_FORM_block2 ? 2 : 4);
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		len = take_uleb(rest);
		break;
	case DW_FORM_sdata:
		return (uint64_t)kti_take_sleb(rest);
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		return take_uleb(rest);
	default:
		len = UINT64_MAX;
	}
	skip(rest, len);
	return len;
}

static inline uint64_t take_fixed(struct kti_cursor *rest, size_t size)
{
	const uint8_t *at = rest->at;

	if (size != 4 || rest->left < 4 || rest->big_endian)
		return kti_take(rest, KTI_MIN(size, 8));
	skip(rest, 4);
	return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

/* An entry of .debug_str_offsets or .debug_addr. */
static bool look_up(const struct kti_skimmer *skimmer, enum kti_debug_section section,
		    uint64_t base, size_t size, uint64_t *index)
{
	struct kti_cursor entry = kti_cursor_slice(skimmer->dwarf->sections[section].bytes,
						   base + *index * size, size);

	*index = kti_take(&entry, size);
	return !entry.bad;
}

static void set_name(const struct kti_skimmer *skimmer, unsigned form, uint64_t value,
		     struct kti_skimmed *entry)
{
	bool is_shared = skimmer->dwarf->supplement && form == DW_FORM_GNU_strp_alt;
	const struct kti_dwarf *holder = is_shared ? skimmer->dwarf->supplement : skimmer->dwarf;
	const struct kti_cursor *pool = &holder->sections[KTI_DEBUG_STR].bytes;
	bool is_index = form == DW_FORM_strx || (form >= DW_FORM_strx1 && form <= DW_FORM_strx4);

	if (form == DW_FORM_string)
		entry->name = (const char *)skimmer->rest.at - value - 1;
	if ((is_index ? look_up(skimmer, KTI_DEBUG_STR_OFFSETS, skimmer->string_base,
				skimmer->offset_size, &value)
		      : form == DW_FORM_strp || is_shared) &&
	    value < pool->left && !pool->at[pool->left - 1]) {
		entry->name = (const char *)pool->at + value;
		entry->name_offset = holder->owner ? KTI_NOT_POOLED : value;
	}
}

/* The location expression is the `len` bytes that were just passed. */
static void set_address(const struct kti_skimmer *skimmer, uint64_t len, struct kti_skimmed *entry)
{
	struct kti_cursor code = { skimmer->rest.at - len, len, skimmer->rest.big_endian, false };
	uint64_t operation = kti_take(&code, 1);

	entry->address = operation == DW_OP_addr ? kti_take(&code, skimmer->address_size)
						 : kti_take_uleb(&code);
	entry->has_address =
		!code.bad && !code.left &&
		(operation == DW_OP_addr || (operation == DW_OP_addrx &&
					     look_up(skimmer, KTI_DEBUG_ADDR, skimmer->address_base,
						     skimmer->address_size, &entry->address)));
}

static void take_step(struct kti_skimmer *skimmer, const struct kti_skim_step *step,
		      struct kti_skimmed *entry)
{
	unsigned form = step->form;
	size_t size = step->size;

	skip(&skimmer->rest, step->skip);
	if (form == DW_FORM_indirect) {
		form = (unsigned)take_uleb(&skimmer->rest);
		size = size_of_form(skimmer, form);
	}

	uint64_t value = size == VARIABLE_SIZE ? take_varying(&skimmer->rest, form)
					       : take_fixed(&skimmer->rest, size);

	if (!step->attribute || skimmer->rest.bad)
		return;
	if (step->attribute == DW_AT_name)
		set_name(skimmer, form, value, entry);
	else if (step->attribute == DW_AT_sibling)
		entry->sibling = form == DW_FORM_ref_addr ? 0 : value;
	else if (step->attribute == DW_AT_import)
		entry->import = form == DW_FORM_GNU_ref_alt || skimmer->dwarf->owner ? value : 0;
	else if (step->attribute == DW_AT_language)
		skimmer->language = value;
	else if (step->attribute == DW_AT_str_offsets_base)
		skimmer->string_base = value;
	else if (step->attribute == DW_AT_addr_base)
		skimmer->address_base = value;
	else if (!set_flag(entry, step->attribute, value) &&
		 (form == DW_FORM_exprloc || form == DW_FORM_block1))
		set_address(skimmer, value, entry);
}

bool kti_skim(struct kti_skimmer *skimmer, struct kti_skimmed *entry)
{
	uint64_t offset =
		(uint64_t)(skimmer->rest.at - skimmer->dwarf->sections[KTI_DEBUG_INFO].bytes.at);
	uint64_t code = skimmer->rest.left ? take_uleb(&skimmer->rest) : 0;

	if (!code)
		return false;
	if (code >= skimmer->abbreviations.count || !skimmer->abbreviations.items[code].model.tag) {
		skip(&skimmer->rest, UINT64_MAX);
		return false;
	}

	const struct kti_abbreviation *abbreviation = &skimmer->abbreviations.items[code];

	*entry = abbreviation->model;
	entry->offset = offset;
	for (size_t i = 0; i < abbreviation->step_count; i++)
		take_step(skimmer, &skimmer->steps.items[abbreviation->first_step + i], entry);
	skip(&skimmer->rest, abbreviation->tail);
	return !skimmer->rest.bad;
}

/* Returns false if the entry does not say where its sibling is, or points backwards. */
static bool jump_past(struct kti_skimmer *skimmer, const struct kti_skimmed *entry)
{
	if (!skimmer->rest.left || entry->sibling <= (uint64_t)(skimmer->rest.at - skimmer->header))
		return false;
	skip(&skimmer->rest, entry->sibling - (uint64_t)(skimmer->rest.at - skimmer->header));
	return true;
}

void kti_skim_past(struct kti_skimmer *skimmer, const struct kti_skimmed *entry)
{
	struct kti_skimmed inner;

	for (size_t depth = entry->has_children && !jump_past(skimmer, entry); depth;) {
		if (!kti_skim(skimmer, &inner))
			depth--;
		else if (inner.has_children && !jump_past(skimmer, &inner))
			depth++;
	}
}

uint64_t kti_skim_unit(struct kti_skimmer *skimmer, struct kti_dwarf *dwarf, uint64_t header,
		       struct kti_skimmed *top)
{
	const struct kti_cursor info = dwarf->sections[KTI_DEBUG_INFO].bytes;
	struct kti_cursor after = kti_cursor_slice(info, header, UINT64_MAX);
	struct kti_cursor *rest = &skimmer->rest;

	*skimmer = (struct kti_skimmer){ .dwarf = dwarf, .header = after.at };
	*rest = kti_take_unit(&after, &skimmer->offset_size);

	uint64_t version = kti_take(rest, 2), kind = version >= 5 ? kti_take(rest, 1) : 0;

	if (version >= 5)
		skimmer->address_size = kti_take(rest, 1);

	uint64_t abbreviations = kti_take(rest, skimmer->offset_size);

	if (version < 5)
		skimmer->address_size = kti_take(rest, 1);
	if (kind == DW_UT_type || kind == DW_UT_skeleton)
		skip(rest, kind == DW_UT_type ? 8 + skimmer->offset_size : 8);
	skimmer->reference_size = version == 2 ? skimmer->address_size : skimmer->offset_size;
	*top = (struct kti_skimmed){ 0 };
	rest->bad |= version < 2 || version > 5 || skimmer->address_size > 8;
	if (!rest->bad) {
		read_abbreviations(skimmer, abbreviations);
		kti_skim(skimmer, top);
	}
	return after.bad ? info.left : info.left - after.left;
}
