/* A buffer's whole tree, in the shape that Apple's readers give it. */

#include "inspect/base/map.h"
#include "inspect/command/crash/stackshot.h"
#include "inspect/format/apple/kcdata_tree.h"

/* Fields that a buffer defines may overlap, so its size alone does not bound them. */
#define VALUES_FOR_A_BYTE 4
#define MAX_VALUES 20000000
#define UUID_SIZE 16

struct builder {
	struct kti_arena *arena;
	struct kti_map keys; /* each record's fields */
	size_t room, repeats;
};

static struct kti_value *add(struct builder *builder, struct kti_value *parent, const char *key,
			     enum kti_value_kind kind)
{
	builder->room -= !!builder->room;
	return kti_put(parent, key, kind, 0);
}

/* A record's field, made if it is new. Lists, and records of containers, gather what repeats their
 * key. Anything else keeps its first value, and this then returns NULL. */
static struct kti_value *claim(struct builder *builder, struct kti_value *record, const char *key,
			       enum kti_value_kind kind, bool gathers)
{
	struct kti_value *field = kti_map_get(&builder->keys, key, (uintptr_t)record);

	if (field && gathers && field->kind == kind)
		return field;
	if (field) {
		builder->repeats++;
		return NULL;
	}
	field = add(builder, record, key, kind);
	kti_map_add(&builder->keys, key, (uintptr_t)record, field);
	return field;
}

static void set_number(struct builder *builder, struct kti_value *out, struct kti_cursor *bytes,
		       const struct kti_kcdata_field *field)
{
	out->kind = kti_kcdata_is_signed(field->scalar) ? KTI_SIGNED : KTI_UNSIGNED;
	out->number = kti_kcdata_take_number(bytes, field);
	if (field->scalar >= KTI_KC_X32)
		out->remark = kti_arena_format(builder->arena, "%#" PRIx64, out->number);
}

/* `out` stays null if the value is too short to have the field. */
static void set_field(struct builder *builder, struct kti_value *out, struct kti_kcdata_value value,
		      const struct kti_kcdata_field *field)
{
	struct kti_cursor bytes = kti_kcdata_field_bytes(value, field);

	if (!out || bytes.bad)
		return;
	if (field->scalar == KTI_KC_CHAR) {
		out->kind = KTI_TEXT;
		out->text = kti_arena_text(builder->arena, (const char *)bytes.at, bytes.left);
		builder->room -= KTI_MIN(builder->room, bytes.left / sizeof(*out));
	} else if (!field->is_array) {
		set_number(builder, out, &bytes, field);
	} else {
		out->kind = KTI_LIST;
		if (bytes.left == UUID_SIZE && field->size == 1)
			out->remark = kti_arena_hex(builder->arena, bytes.at, bytes.left);
		while (bytes.left && builder->room)
			set_number(builder, add(builder, out, NULL, KTI_NULL), &bytes, field);
	}
}

static void put_fields(struct builder *builder, struct kti_value *record,
		       struct kti_kcdata_value value)
{
	KTI_EACH(field, &value.type->fields) {
		builder->room -= !!builder->room;
		if (builder->room && !kti_kcdata_field_bytes(value, field).bad)
			set_field(builder, claim(builder, record, field->name, KTI_NULL, false),
				  value, field);
	}
}

static void set_value(struct builder *builder, struct kti_value *out, struct kti_kcdata_value value)
{
	if (out && value.type->shape == KTI_KC_BARE) {
		set_field(builder, out, value, value.type->fields.items);
	} else if (out) {
		out->kind = KTI_RECORD;
		put_fields(builder, out, value);
	}
}

static void put_item(struct builder *builder, struct kti_value *record,
		     struct kti_kcdata_value value)
{
	const char *label = kti_kcdata_text(value, "label", builder->arena);

	if (value.type->shape == KTI_KC_MERGED)
		put_fields(builder, record, value);
	else if (value.type->shape == KTI_KC_LABELLED)
		set_field(builder, claim(builder, record, label ? label : "", KTI_NULL, false),
			  value, KTI_LAST(&value.type->fields));
	else
		set_value(builder, claim(builder, record, value.type->name, KTI_NULL, false),
			  value);
}

static void put_definition(struct builder *builder, struct kti_value *record,
			   const struct kti_kcdata_type *type)
{
	struct kti_arena *arena = builder->arena;
	struct kti_value *out =
		claim(builder, record, kti_arena_format(arena, "typedef[%s]", type->name),
		      KTI_RECORD, false);

	if (!out)
		return;
	kti_put_text(out, "name", type->name);
	kti_put(out, "typeID", KTI_UNSIGNED, type->number);
	kti_put(out, "numOfFields", KTI_UNSIGNED, type->fields.count);
	out = kti_put(out, "fields", KTI_LIST, 0);
	KTI_EACH(field, &type->fields)
		kti_put_text(out, NULL,
			     kti_arena_format(arena, "[%zu,%zu] %s  %s%s;", field->offset,
					      field->size * field->count,
					      kti_kcdata_scalar_name(field->scalar), field->name,
					      field->is_array ? kti_arena_format(arena, "[%zu]",
										 field->count)
							      : ""));
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth */
static void put_node(struct builder *builder, struct kti_value *record,
		     const struct kti_kcdata *node)
{
	const char *name = node->type->name;
	struct kti_value *out = NULL;

	switch (node->kind) {
	case KTI_KC_ITEM:
		put_item(builder, record, kti_kcdata_element(node, 0));
		return;
	case KTI_KC_DEFINITION:
		put_definition(builder, record, node->type);
		return;
	case KTI_KC_ARRAY:
		out = claim(builder, record, name, KTI_LIST, true);
		for (size_t i = 0; out && i < node->count && builder->room; i++)
			set_value(builder, add(builder, out, NULL, KTI_NULL),
				  kti_kcdata_element(node, i));
		return;
	case KTI_KC_CONTAINER:
		if ((out = claim(builder, record, name, KTI_RECORD, true)))
			out = claim(builder, out,
				    kti_arena_format(builder->arena, "%" PRIu64, node->id),
				    KTI_RECORD, false);
		break;
	case KTI_KC_BUFFER:
		out = claim(builder, record, name, KTI_RECORD, false);
		break;
	}
	for (node = node->first; out && node && builder->room; node = node->next)
		put_node(builder, out, node);
}

static struct kti_error *emit(struct kti_call *call, struct kti_cursor buffer)
{
	struct kti_arena arena = { 0 };
	struct builder builder = { &arena,
				   .room = KTI_MIN(VALUES_FOR_A_BYTE * buffer.left, MAX_VALUES) };
	struct kti_value *row = kti_row(&arena);
	const struct kti_kcdata *root;

	kti_report_damage(call->report, kti_kcdata_parse(buffer, &arena, &root));
	put_node(&builder, row, root);
	if (!builder.room)
		kti_report_damage(
			call->report,
			kti_error(KTI_EFAILED, "the buffer has too many values to show them all"));
	if (builder.repeats)
		kti_report_note(call->report,
				"items that repeat an earlier one's name were left out: %zu",
				builder.repeats);

	struct kti_error *err = kti_emit(call, row);

	kti_map_free(&builder.keys);
	kti_arena_free(&arena);
	return err;
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_shots shots = { 0 };

	KTI_TRY(kti_take_stackshot(call, &shots));
	if (!shots.buffers.count)
		return emit(call, shots.stackshot);
	KTI_EACH(buffer, &shots.buffers)
		KTI_TRY(emit(call, *buffer));
	return NULL;
}

/* Whether a value fits on one line: a scalar, or a list of numbers. */
static bool is_flat(const struct kti_value *value)
{
	return value->kind != KTI_RECORD && (!value->first || value->first->kind <= KTI_SIGNED);
}

static void show_flat(struct kti_screen *screen, const struct kti_value *value)
{
	for (const struct kti_value *each = value->first && !value->remark ? value->first : value;
	     each; each = each == value ? NULL : each->next) {
		kti_print(screen, KTI_PLAIN, " ");
		if (each->remark)
			kti_print(screen, KTI_PLAIN, "%s", each->remark);
		else if (each->kind != KTI_LIST)
			kti_print_scalar(screen, KTI_PLAIN, each);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void show_children(struct kti_screen *screen, const struct kti_value *parent, int indent)
{
	size_t index = 0;

	for (const struct kti_value *child = parent->first; child; child = child->next) {
		if (parent->kind == KTI_LIST && is_flat(child))
			kti_print(screen, KTI_FAINT, "%*s-", indent, "");
		else if (parent->kind == KTI_LIST)
			kti_print(screen, KTI_FAINT, "%*s[%zu]", indent, "", index++);
		else
			kti_print(screen, is_flat(child) ? KTI_NAME : KTI_HEADING, "%*s%s:", indent,
				  "", child->key);
		if (is_flat(child))
			show_flat(screen, child);
		/* A frame is a record of one field, and a stack reads better without a line for
		 * each brace. */
		bool is_brief = parent->kind == KTI_LIST && child->kind == KTI_RECORD &&
				child->count == 1 && is_flat(child->first);

		if (!is_brief)
			kti_newline(screen);
		if (!is_flat(child))
			show_children(screen, child, is_brief ? 1 : indent + 2);
	}
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	if (!is_first)
		kti_newline(screen);
	show_children(screen, row, 0);
}

const struct kti_command kti_kcdata_command = {
	.name = "kcdata",
	.summary = "every item of a stackshot, a corpse or other kcdata",
	.details =
		"In a libkt core it shows the panic's stackshot. The JSON has the shape and the\n"
		"names that Apple's readers give it.\n",
	.group = KTI_GROUP_THREADS,
	.options =
		KTI_OPTIONS({ "at", KTI_TAKES_TEXT("ADDRESS"), .help = "show the buffer there" }),
	.check = kti_check_stackshot,
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
