/* Builds types from entries. Members are read only when they are wanted. */
#include "inspect/debug/dwarf/private.h"

#define MAX_DIMENSIONS 16

static struct kti_dwarf *dwarf_of(struct kti_type_source *source)
{
	return KTI_CONTAINER(source, struct kti_dwarf, types);
}

static struct kti_type *type_at(struct kti_dwarf *dwarf, uint64_t offset, int depth);

/* NOLINTBEGIN(misc-no-recursion): bounded by KTI_MAX_TYPE_DEPTH */

static struct kti_type *target_of(struct kti_dwarf *dwarf, Dwarf_Die die, int depth)
{
	return type_at(dwarf, kti_die_reference(dwarf, die, DW_AT_type), depth + 1);
}

static void fill_base(Dwarf_Die die, struct kti_type *type)
{
	uint64_t encoding = 0;

	kti_die_number(die, DW_AT_encoding, &encoding);
	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->kind = encoding == DW_ATE_boolean                                     ? KTI_BOOL
		     : encoding == DW_ATE_float || encoding == DW_ATE_complex_float ? KTI_FLOAT
										    : KTI_INT;
}

/* One entry holds every dimension, outermost first. */
static void fill_array(struct kti_dwarf *dwarf, Dwarf_Die die, struct kti_type *type, int depth)
{
	struct kti_type *element = target_of(dwarf, die, depth), *innermost = NULL;

	*type = (struct kti_type){ .kind = KTI_ARRAY, .is_incomplete = true, .target = element };
	die = kti_die_child(die);
	for (int i = 0; die && i < MAX_DIMENSIONS; i++, die = kti_die_next(dwarf, die)) {
		if (innermost)
			innermost = innermost->target = kti_type_array(&dwarf->arena, element, 0);
		else
			innermost = type;
		innermost->is_incomplete = false;
		if (kti_die_number(die, DW_AT_upper_bound, &innermost->length))
			innermost->length++;
		else if (!kti_die_number(die, DW_AT_count, &innermost->length))
			innermost->is_incomplete = true;
	}
	kti_die_free(die);
}

static const char *qualifier_of(unsigned tag)
{
	return tag == DW_TAG_const_type      ? "const"
	       : tag == DW_TAG_volatile_type ? "volatile"
	       : tag == DW_TAG_restrict_type ? "restrict"
	       : tag == DW_TAG_atomic_type   ? "_Atomic"
					     : NULL;
}

static void fill(struct kti_dwarf *dwarf, Dwarf_Die die, struct kti_type *type, int depth)
{
	unsigned tag = kti_die_tag(die);

	type->name = kti_die_string(die, DW_AT_name);
	kti_die_number(die, DW_AT_byte_size, &type->size);
	switch (tag) {
	case DW_TAG_base_type:
		fill_base(die, type);
		return;
	case DW_TAG_array_type:
		fill_array(dwarf, die, type, depth);
		return;
	case DW_TAG_enumeration_type:
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		type->kind = tag == DW_TAG_enumeration_type ? KTI_ENUM
			     : tag == DW_TAG_union_type     ? KTI_UNION
							    : KTI_STRUCT;
		type->is_signed = kti_type_strip(target_of(dwarf, die, depth))->is_signed;
		type->is_incomplete = kti_die_has(die, DW_AT_declaration);
		type->source = &dwarf->types;
		return;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		type->kind = KTI_POINTER;
		type->size = dwarf->image->word_size;
		break;
	case DW_TAG_subroutine_type:
	case DW_TAG_subprogram:
		type->kind = KTI_FUNCTION;
		type->source = &dwarf->types;
		break;
	case DW_TAG_typedef:
		type->kind = KTI_TYPEDEF;
		break;
	default:
		/* A type that we cannot use, such as an assembler's unspecified type, stays void.
		 */
		if (!(type->name = qualifier_of(tag))) {
			*type = kti_void;
			return;
		}
		type->kind = KTI_QUALIFIED;
	}
	type->target = target_of(dwarf, die, depth);
}

/* A type is remembered only once it is whole, so a cycle runs into the limit, and none is built. */
static struct kti_type *type_at(struct kti_dwarf *dwarf, uint64_t offset, int depth)
{
	dwarf = kti_dwarf_holder(dwarf, &offset);

	const struct kti_dwarf *owner = dwarf->owner ? dwarf->owner : dwarf;
	struct kti_type *type = offset ? kti_map_get(&dwarf->built_types, NULL, offset) : &kti_void;

	if (type)
		return type;

	Dwarf_Die die =
		depth < KTI_MAX_TYPE_DEPTH && !owner->failure ? kti_die_at(dwarf, offset) : NULL;

	if (!die) {
		kti_dwarf_fail(dwarf,
			       kti_error(KTI_ECORRUPT,
					 "the type at 0x%" PRIx64 " is missing, or contains itself",
					 offset));
		return &kti_void;
	}
	type = KTI_NEW(&dwarf->arena, struct kti_type);
	type->id = offset;
	fill(dwarf, die, type, depth);
	kti_die_free(die);
	if (!owner->failure)
		kti_map_add(&dwarf->built_types, NULL, offset, type);
	return type;
}

/* NOLINTEND(misc-no-recursion) */

static void add_member(struct kti_dwarf *dwarf, Dwarf_Die die, struct kti_type *owner)
{
	struct kti_member member = { kti_die_string(die, DW_AT_name), target_of(dwarf, die, 0), 0,
				     0 };
	uint64_t offset = 0, bits = 0, from_top, unit = kti_type_strip(member.type)->size;

	if (!kti_die_number(die, DW_AT_data_member_location, &offset) &&
	    kti_die_has(die, DW_AT_data_member_location))
		kti_dwarf_fail(
			dwarf,
			kti_error(KTI_EFAILED,
				  "computed member offsets, as in DWARF 2, are not supported"));
	member.bit_offset = 8 * offset;
	kti_die_number(die, DW_AT_data_bit_offset, &member.bit_offset);
	kti_die_number(die, DW_AT_bit_size, &bits);
	member.bit_size = (unsigned)bits;
	/* The older form counts from the most significant bit of a storage unit. */
	if (kti_die_number(die, DW_AT_bit_offset, &from_top)) {
		kti_die_number(die, DW_AT_byte_size, &unit);
		member.bit_offset +=
			dwarf->image->big_endian ? from_top : 8 * unit - from_top - bits;
	}
	*KTI_PUSH(&dwarf->arena, &owner->members) = member;
}

static void add_enumerator(struct kti_dwarf *dwarf, Dwarf_Die die, struct kti_type *owner)
{
	struct kti_enumerator enumerator = { kti_die_string(die, DW_AT_name), 0 };

	if (enumerator.name && kti_die_number(die, DW_AT_const_value, &enumerator.value))
		*KTI_PUSH(&dwarf->arena, &owner->enumerators) = enumerator;
}

static struct kti_error *load_members(struct kti_type_source *source, struct kti_type *type)
{
	struct kti_dwarf *dwarf = dwarf_of(source);
	Dwarf_Die top = kti_die_at(dwarf, type->id);

	type->members.count = type->enumerators.count = 0;
	for (Dwarf_Die die = kti_die_child(top); die; die = kti_die_next(dwarf, die)) {
		unsigned tag = kti_die_tag(die);

		if ((tag == DW_TAG_member && !kti_die_has(die, DW_AT_declaration)) ||
		    tag == DW_TAG_inheritance || tag == DW_TAG_formal_parameter)
			add_member(dwarf, die, type);
		else if (tag == DW_TAG_enumerator)
			add_enumerator(dwarf, die, type);
		else if (tag == DW_TAG_unspecified_parameters)
			type->is_variadic = true;
	}
	kti_die_free(top);
	return kti_dwarf_status(dwarf);
}

static struct kti_error *yield(struct kti_dwarf *dwarf, uint64_t offset, struct kti_type **type)
{
	*type = offset ? type_at(dwarf, offset, 0) : NULL;
	return kti_dwarf_status(dwarf);
}

struct kti_type *kti_type_at(struct kti_dwarf *dwarf, uint64_t offset)
{
	return type_at(dwarf, offset, 0);
}

unsigned kti_tag_of_kind(enum kti_kind kind)
{
	return kind == KTI_STRUCT  ? DW_TAG_structure_type
	       : kind == KTI_UNION ? DW_TAG_union_type
	       : kind == KTI_ENUM  ? DW_TAG_enumeration_type
				   : DW_TAG_typedef;
}

static struct kti_error *yield_named(struct kti_dwarf *dwarf, unsigned tag, const char *name,
				     struct kti_type **type)
{
	uint64_t offset = kti_names_find(dwarf, tag, name);

	*type = NULL;
	KTI_TRY(kti_dwarf_status(dwarf));
	dwarf = kti_names_reader(dwarf, &offset);
	return yield(dwarf, offset, type);
}

static struct kti_error *find(struct kti_type_source *source, enum kti_kind kind, const char *name,
			      struct kti_type **type)
{
	return yield_named(dwarf_of(source), kti_tag_of_kind(kind), name, type);
}

static struct kti_error *enum_of(struct kti_type_source *source, const char *enumerator,
				 struct kti_type **type)
{
	return yield_named(dwarf_of(source), DW_TAG_enumerator, enumerator, type);
}

static struct kti_error *type_of(struct kti_type_source *source, const struct kti_symbol *symbol,
				 struct kti_type **type)
{
	struct kti_dwarf *dwarf = dwarf_of(source);
	uint64_t offset = symbol->kind == KTI_SYMBOL_FUNCTION
				  ? kti_function_by_address(dwarf, symbol->link_address)
			  : symbol->is_code ? 0
					    : kti_names_find_variable(dwarf, symbol);

	*type = NULL;
	KTI_TRY(kti_dwarf_status(dwarf));
	dwarf = kti_names_reader(dwarf, &offset);
	/* A definition may leave its type to its declaration, and a function to its abstract form.
	 */
	for (int depth = 0; offset && depth < KTI_MAX_TYPE_DEPTH; depth++) {
		dwarf = kti_dwarf_holder(dwarf, &offset);

		Dwarf_Die die = kti_die_at(dwarf, offset);
		/* A class may declare its static variable as a member. */
		bool is_variable =
			kti_die_tag(die) == DW_TAG_variable || kti_die_tag(die) == DW_TAG_member;
		uint64_t own = is_variable ? kti_die_reference(dwarf, die, DW_AT_type) : 0;
		uint64_t origin = kti_die_origin(dwarf, die);

		kti_die_free(die);
		if (own || !origin)
			return yield(dwarf, is_variable ? own : offset, type);
		offset = origin;
	}
	return yield(dwarf, 0, type);
}

const struct kti_type_source kti_dwarf_type_source = { find, type_of, enum_of, load_members, NULL };
