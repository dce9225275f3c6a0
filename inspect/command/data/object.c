#include "inspect/command/data/object.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/data/address.h"

#define MAX_VALUES 2000000
#define MAX_POINTED_TEXT 4096
#define ELEMENTS_SHOWN 200
#define LEAST_REPEATS 8 /* of an element, for the text to fold them */

struct reader {
	struct kti_query *q; /* its error ends the reading */
	size_t values;
	size_t read;                  /* how many scalars could be read */
	struct kti_error *unreadable; /* why the first of the others could not */
};

static const char *enumerator_name(struct kti_type *type, uint64_t value)
{
	KTI_EACH(entry, &type->enumerators)
		if (entry->value == value)
			return entry->name;
	return NULL;
}

/* An `unsigned char *` leads to a dentry's name, but also to a packet's bytes. */
static bool reads_as_text(const char *text)
{
	size_t left = strlen(text), len = 0;

	for (uint32_t character; left; left -= len, text += len)
		if (!(len = kti_utf8_decode(text, left, &character)) || kti_is_control(character))
			return false;
	return len;
}

const char *kti_pointed_text(struct kti_object pointer, struct kti_arena *arena)
{
	const struct kti_type *type = kti_type_strip(pointer.type);
	struct kti_type *target =
		type->kind == KTI_POINTER ? kti_type_strip(type->target) : &kti_void;
	struct kti_query q = kti_query_of(pointer.program, arena);

	if (target->kind != KTI_INT || target->size != 1)
		return NULL;

	const char *text = kti_read_text(&q, pointer, "");

	return kti_succeeded(q.error) && (kti_type_is_char(target) || reads_as_text(text)) ? text
											   : NULL;
}

static void fill_pointer(struct kti_value *out, struct kti_object object, uint64_t address)
{
	const char *text = kti_pointed_text(object, out->arena);
	const char *symbol = text ? NULL : kti_symbol_at(object.program, address, out->arena);

	out->kind = KTI_ADDRESS;
	out->number = address;
	if (text)
		out->remark = kti_arena_format(out->arena, "\"%s\"%s", text,
					       strlen(text) == MAX_POINTED_TEXT ? "..." : "");
	else if (symbol)
		out->remark = kti_arena_format(out->arena, "<%s>", symbol);
}

/* A value that fits no host type, such as an __int128 or a long double, is shown as its bits. */
static void fill_bits(struct kti_query *q, struct kti_value *out, struct kti_object object,
		      struct kti_type *type)
{
	uint8_t ordered[32];
	size_t size = KTI_MIN(type->size, sizeof(ordered));
	bool big_endian = object.program->arch->big_endian;
	const uint8_t *bytes = kti_read_from(q, object, size).at;

	if (q->error)
		return;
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
		return;
	}
	for (size_t i = 0; i < size; i++)
		ordered[i] = bytes[big_endian ? i : size - 1 - i];
	out->kind = KTI_TEXT;
	out->text = kti_arena_format(out->arena, "0x%s", kti_arena_hex(out->arena, ordered, size));
}

static void fill_scalar(struct kti_query *q, struct kti_value *out, struct kti_object object,
			struct kti_type *type)
{
	if (type->kind == KTI_ARRAY) {
		out->kind = KTI_TEXT;
		out->text =
			kti_read_text(q, type->is_incomplete ? kti_op_load(q, object) : object, "");
	} else if (type->kind == KTI_FUNCTION) {
		fill_pointer(out, object, object.address);
	} else if (type->kind == KTI_POINTER) {
		fill_pointer(out, object, kti_read(q, object, ""));
	} else if (type->kind == KTI_FLOAT || (type->size > 8 && !object.bit_size)) {
		fill_bits(q, out, object, type);
	} else {
		out->kind = type->is_signed ? KTI_SIGNED : KTI_UNSIGNED;
		out->number = kti_read(q, object, "");
		out->spare_bits = (64 - (object.bit_size ? object.bit_size : 8 * type->size)) % 64;
		out->remark = type->kind == KTI_BOOL && out->number <= 1
				      ? (out->number ? "true" : "false")
				      : enumerator_name(type, out->number);
	}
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
		kti_check(reader->q, kti_type_error(KTI_ECORRUPT, "", type, " contains itself"));
	if (reader->q->error || !kti_check(reader->q, kti_type_resolve(&type)))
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
	struct kti_query *q = reader->q;
	struct kti_type *type = object.type;

	if (++reader->values > MAX_VALUES)
		kti_raise(q, KTI_EFAILED, "it has over %d values; print a part of it", MAX_VALUES);
	if (!kti_check(q, kti_check_interrupt()) || !kti_check(q, kti_type_resolve(&type)))
		return;

	struct kti_value *out = kti_put(parent, key, KTI_NULL, 0);

	if (kti_type_is_record(type)) {
		out->kind = KTI_RECORD;
		put_members(reader, out, object, depth);
	} else if (type->kind == KTI_ARRAY && !kti_type_is_char(type->target)) {
		out->kind = KTI_LIST;
		if (type->is_incomplete) /* it may have elements, so show where */
			fill_pointer(out, object, object.address);
		for (uint64_t i = 0; i < type->length && !q->error; i++)
			put_object(reader, out, NULL, kti_element(q, object, i), depth + 1);
	} else {
		fill_scalar(q, out, object, type);
		if (q->error)
			*out = (struct kti_value){ .key = key, .remark = "<unreadable>" };
		reader->read += !q->error;
		kti_fail(&reader->unreadable, kti_take_error(q));
	}
}

/* NOLINTEND(misc-no-recursion) */

bool kti_put_object(struct kti_query *q, struct kti_value *parent, const char *key,
		    struct kti_object object)
{
	struct reader reader = { .q = q };

	if (object.text && !q->error)
		return kti_put_text(parent, key, object.text);
	put_object(&reader, parent, key, object, 0);

	bool is_worth_showing = !q->error && (reader.read || !reader.unreadable);

	kti_check(q, reader.unreadable);
	return is_worth_showing;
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

/* A long run of equal elements is shown once. Returns the last child that was accounted for. */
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
