#include "inspect/command/object.h"

#include <string.h>

#include "inspect/command/fields.h"

#define MAX_VALUES 2000000
#define MAX_POINTED_TEXT 4096
#define ELEMENTS_SHOWN 200
#define LEAST_REPEATS 8 /* of an element, for the text to fold them */

struct reader {
	size_t values;
	size_t read; /* how many scalars could be read */
	struct kti_error *unreadable, *fatal;
};

static const char *enumerator_name(struct kti_type *type, uint64_t value)
{
	KTI_EACH(entry, &type->enumerators)
		if (entry->value == value)
			return entry->name;
	return NULL;
}

const char *kti_pointed_text(struct kti_object pointer, uint64_t address, struct kti_arena *arena)
{
	struct kti_error *err = NULL;
	const char *text =
		kti_type_is_char(kti_type_strip(pointer.type)->target)
			? kti_read_string(pointer.program, address, MAX_POINTED_TEXT, arena, &err)
			: NULL;

	return kti_succeeded(err) ? text : NULL;
}

static void fill_pointer(struct kti_value *out, struct kti_object object, uint64_t address)
{
	const char *text = kti_type_strip(object.type)->kind == KTI_POINTER
				   ? kti_pointed_text(object, address, out->arena)
				   : NULL;
	const char *symbol = text ? NULL : kti_symbol_at(object.program, address, out->arena);

	out->kind = KTI_ADDRESS;
	out->number = address;
	if (text)
		out->remark = kti_arena_format(out->arena, "\"%s\"%s", text,
					       strlen(text) == MAX_POINTED_TEXT ? "..." : "");
	else if (symbol)
		out->remark = kti_arena_format(out->arena, "<%s>", symbol);
}

/* What has no number here, such as an __int128 or a long double, is shown as its bits. */
static struct kti_error *fill_bits(struct kti_value *out, struct kti_object object,
				   struct kti_type *type)
{
	uint8_t bytes[32], ordered[sizeof(bytes)];
	size_t size = KTI_MIN(type->size, sizeof(bytes));
	bool big_endian = object.program->arch->big_endian;

	KTI_TRY(kti_memory_read(object.program->memory, object.address, bytes, size, NULL));
	if (type->kind == KTI_FLOAT && (size == sizeof(float) || size == sizeof(double))) {
		union {
			uint64_t bits;
			double real;
		} wide = { kti_decode(bytes, size, big_endian) };
		union {
			uint32_t bits;
			float real;
		} narrow = { (uint32_t)wide.bits };

		out->kind = KTI_REAL;
		out->real = size == sizeof(float) ? narrow.real : wide.real;
		return NULL;
	}
	for (size_t i = 0; i < size; i++)
		ordered[i] = bytes[big_endian ? i : size - 1 - i];
	out->kind = KTI_TEXT;
	out->text = kti_arena_format(out->arena, "0x%s", kti_arena_hex(out->arena, ordered, size));
	return NULL;
}

static struct kti_error *fill_scalar(struct kti_value *out, struct kti_object object,
				     struct kti_type *type)
{
	struct kti_error *err = NULL;

	if (type->kind == KTI_ARRAY) {
		out->text = kti_read_string(object.program, object.address,
					    type->is_incomplete ? MAX_POINTED_TEXT : type->length,
					    out->arena, &err);
		out->kind = KTI_TEXT;
	} else if (type->kind == KTI_FUNCTION) {
		fill_pointer(out, object, object.address);
	} else if (type->kind == KTI_POINTER) {
		fill_pointer(out, object, kti_read(object, "", &err));
	} else if (type->kind == KTI_FLOAT || (type->size > 8 && !object.bit_size)) {
		err = fill_bits(out, object, type);
	} else {
		out->kind = type->is_signed ? KTI_SIGNED : KTI_UNSIGNED;
		out->number = kti_read(object, "", &err);
		out->spare_bits = (64 - (object.bit_size ? object.bit_size : 8 * type->size)) % 64;
		out->remark = type->kind == KTI_BOOL && out->number <= 1
				      ? (out->number ? "true" : "false")
				      : enumerator_name(type, out->number);
	}
	return err;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by KTI_MAX_TYPE_DEPTH */

static void put_object(struct reader *reader, struct kti_value *parent, const char *key,
		       struct kti_object object, int depth);

/* The members of an anonymous member belong to the record around it, as they do in C. */
static void put_members(struct reader *reader, struct kti_value *record, struct kti_object object,
			int depth)
{
	struct kti_type *type = object.type;

	if (depth > KTI_MAX_TYPE_DEPTH)
		kti_fail(&reader->fatal,
			 kti_type_error(KTI_ECORRUPT, "", type, " contains itself"));
	if (reader->fatal || (reader->fatal = kti_type_resolve(&type)))
		return;
	KTI_EACH(member, &type->members) {
		if (member->name)
			put_object(reader, record, member->name, kti_field(object, member),
				   depth + 1);
		else if (kti_type_is_record(member->type))
			put_members(reader, record, kti_field(object, member), depth + 1);
	}
}

static void put_object(struct reader *reader, struct kti_value *parent, const char *key,
		       struct kti_object object, int depth)
{
	struct kti_type *type = object.type;

	if (++reader->values > MAX_VALUES)
		kti_fail(&reader->fatal,
			 kti_error(KTI_EFAILED, "it has over %d values; print a part of it",
				   MAX_VALUES));
	if (reader->fatal || (reader->fatal = kti_check_interrupt()) ||
	    (reader->fatal = kti_type_resolve(&type)))
		return;

	struct kti_value *out = kti_put(parent, key, KTI_NULL, 0);

	if (kti_type_is_record(type)) {
		out->kind = KTI_RECORD;
		put_members(reader, out, object, depth);
	} else if (type->kind == KTI_ARRAY && !kti_type_is_char(type->target)) {
		out->kind = KTI_LIST;
		if (type->is_incomplete) /* so it is not known to be empty */
			fill_pointer(out, object, object.address);
		for (uint64_t i = 0; i < type->length && !reader->fatal; i++)
			put_object(reader, out, NULL, kti_element(object, i, &reader->fatal),
				   depth + 1);
	} else {
		struct kti_error *err = fill_scalar(out, object, type);

		if (err)
			*out = (struct kti_value){ .key = key, .remark = "<unreadable>" };
		reader->read += !err;
		kti_fail(&reader->unreadable, err);
	}
}

/* NOLINTEND(misc-no-recursion) */

struct kti_error *kti_put_object(struct kti_value *parent, const char *key,
				 struct kti_object object, bool *is_shown)
{
	struct reader reader = { 0 };

	put_object(&reader, parent, key, object, 0);
	*is_shown = !reader.fatal && (reader.read || !reader.unreadable);
	kti_fail(&reader.fatal, reader.unreadable);
	return reader.fatal;
}

static bool is_compound(const struct kti_value *value)
{
	return value->kind == KTI_LIST || value->kind == KTI_RECORD;
}

/* NOLINTBEGIN(misc-no-recursion): values nest no deeper than types */

static bool same(const struct kti_value *a, const struct kti_value *b)
{
	if (a->kind != b->kind || a->number != b->number || a->real != b->real ||
	    (a->text && strcmp(a->text, b->text) != 0))
		return false;
	for (a = a->first, b = b->first; a && b; a = a->next, b = b->next)
		if (!same(a, b))
			return false;
	return !a && !b;
}

static void show_scalar(struct kti_screen *screen, const struct kti_value *value, bool hex)
{
	if (value->kind == KTI_TEXT)
		kti_print(screen, KTI_PLAIN, "\"%s\"", value->text);
	else if (hex && (value->kind == KTI_UNSIGNED || value->kind == KTI_SIGNED))
		kti_print(screen, KTI_PLAIN, "0x%" PRIx64,
			  value->number << value->spare_bits >> value->spare_bits);
	else if (value->kind)
		kti_print_scalar(screen, KTI_PLAIN, value);
	if (value->remark)
		kti_print(screen, KTI_PATH, "%s%s", value->kind ? " " : "", value->remark);
}

/* Returns the last of the elements that it stood for. */
static const struct kti_value *show_child(struct kti_screen *screen, const struct kti_value *child,
					  size_t indent, bool hex)
{
	const struct kti_value *last = child;
	size_t count = 1;

	if (child->key) {
		kti_print(screen, KTI_NAME, "%s", child->key);
		kti_print(screen, KTI_PLAIN, " = ");
	}
	kti_show_object(screen, child, indent, hex);
	for (; !child->key && last->next && same(child, last->next); last = last->next)
		count++;
	if (count < LEAST_REPEATS)
		return child;
	kti_print(screen, KTI_FAINT, " <%zu times>", count);
	return last;
}

/* Scalar elements, and a lone scalar member, share lines. All else has a line each. */
void kti_show_object(struct kti_screen *screen, const struct kti_value *value, size_t indent,
		     bool hex)
{
	bool flows = !value->first ||
		     (!is_compound(value->first) && (value->kind == KTI_LIST || value->count == 1));
	size_t shown = 0;

	if (!is_compound(value)) {
		show_scalar(screen, value, hex);
		return;
	}
	kti_print(screen, KTI_PLAIN, "{");
	for (const struct kti_value *child = value->first; child; child = child->next) {
		if (!flows || (shown && screen->column + 24 > screen->width))
			kti_newline(screen);
		kti_tab(screen, screen->column ? 0 : indent + 2);
		if (++shown > ELEMENTS_SHOWN && value->kind == KTI_LIST) {
			kti_print(screen, KTI_FAINT, "... (--json shows all %zu)", value->count);
			break;
		}
		child = show_child(screen, child, indent + 2, hex);
		kti_print(screen, KTI_PLAIN, "%s", child->next ? "," : "");
	}
	if (!flows)
		kti_newline(screen);
	kti_tab(screen, flows ? 0 : indent);
	kti_print(screen, KTI_PLAIN, "}");
}

/* NOLINTEND(misc-no-recursion) */
