#include "inspect/format/apple/kcdata_types.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/format/apple/kcdata_table.h"

#define NAME_SIZE 32
#define MAX_FIELDS 1024

enum field_flags {
	IS_ARRAY = 1,
	IS_MERGED = 4,
};

static const struct {
	const char *word, *c_name;
	size_t size;
} scalars[] = {
	[KTI_KC_CHAR] = { "char", "char", 1 },   [KTI_KC_I8] = { "i8", "int8_t", 1 },
	[KTI_KC_U8] = { "u8", "uint8_t", 1 },    [KTI_KC_I16] = { "i16", "int16_t", 2 },
	[KTI_KC_U16] = { "u16", "uint16_t", 2 }, [KTI_KC_I32] = { "i32", "int32_t", 4 },
	[KTI_KC_U32] = { "u32", "uint32_t", 4 }, [KTI_KC_I64] = { "i64", "int64_t", 8 },
	[KTI_KC_U64] = { "u64", "uint64_t", 8 }, [KTI_KC_X32] = { "x32", "uint32_t", 4 },
	[KTI_KC_X64] = { "x64", "uint64_t", 8 },
};

const char *kti_kcdata_scalar_name(enum kti_kcdata_scalar scalar)
{
	return scalars[scalar].c_name;
}

bool kti_kcdata_is_signed(enum kti_kcdata_scalar scalar)
{
	return *scalars[scalar].word == 'i';
}

static bool is_scalar(const char *word, enum kti_kcdata_scalar *scalar)
{
	for (size_t i = KTI_KC_CHAR; i < KTI_COUNT(scalars); i++)
		if (!strcmp(word, scalars[i].word))
			return (*scalar = i);
	return false;
}

static void lay_out(struct kti_kcdata_type *type, const char *layout, struct kti_arena *arena)
{
	struct kti_kcdata_field field = { 0 };

	for (char *rest = kti_arena_format(arena, "%s", layout); rest && *rest;) {
		char *count = strsep(&rest, " ");

		if (is_scalar(count, &field.scalar))
			continue;
		field.name = strsep(&count, "[");
		field.size = scalars[field.scalar].size;
		field.is_array = count;
		field.count = count ? strtoul(count, NULL, 10) : 1;
		*KTI_PUSH(arena, &type->fields) = field;
		field.offset += field.size * field.count;
	}
}

const struct kti_kcdata_type *kti_kcdata_type(uint32_t number, struct kti_arena *arena)
{
	struct kti_kcdata_type *type = KTI_NEW(arena, struct kti_kcdata_type);
	const struct kti_kcdata_row *row = kti_kcdata_table;

	while (row->name && row->number != number)
		row++;
	type->number = number;
	type->name = row->name ? row->name : kti_arena_format(arena, "Type_0x%" PRIx32, number);
	type->shape = row->name ? row->shape : KTI_KC_BARE;
	lay_out(type, row->name ? row->layout : "u8 value[]", arena);
	return type;
}

static const char *take_name(struct kti_cursor *in, struct kti_arena *arena)
{
	struct kti_cursor name = kti_take_bytes(in, NAME_SIZE);

	return kti_arena_text(arena, (const char *)name.at, name.left);
}

static bool take_field(struct kti_cursor *in, struct kti_arena *arena, struct kti_kcdata_type *type)
{
	uint64_t flags = kti_take(in, 1), scalar = kti_take(in, 1), offset = kti_take(in, 2);
	uint64_t size = kti_take(in, 4), count = flags & IS_ARRAY ? size >> 16 : 1;
	struct kti_kcdata_field field = {
		take_name(in, arena), scalar, offset, flags & IS_ARRAY ? size & 0xffff : size,
		flags & IS_ARRAY,     count
	};

	if (in->bad || scalar < KTI_KC_CHAR || scalar > KTI_KC_U64 ||
	    field.size != scalars[scalar].size)
		return false;
	if (flags & IS_MERGED)
		type->shape = KTI_KC_MERGED;
	if (count)
		*KTI_PUSH(arena, &type->fields) = field;
	return true;
}

const struct kti_kcdata_type *kti_kcdata_define(struct kti_cursor payload, struct kti_arena *arena)
{
	struct kti_kcdata_type *type = KTI_NEW(arena, struct kti_kcdata_type);

	type->number = (uint32_t)kti_take(&payload, 4);

	uint64_t count = kti_take(&payload, 4);

	type->name = take_name(&payload, arena);
	if (payload.bad || count > MAX_FIELDS)
		return NULL;
	while (count--)
		if (!take_field(&payload, arena, type))
			return NULL;
	return type;
}
