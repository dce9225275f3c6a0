#include "inspect/format/apple/kcdata_tree.h"

#include <string.h>

#include "inspect/base/map.h"
#include "inspect/format/apple/kcdata_file.h"

#define NESTED 0x38
#define MAX_DEPTH 32
#define MAX_TYPES 4096

struct parser {
	struct kti_arena *arena;
	const uint8_t *start;
	struct kti_map types; /* each a slot, which a later definition fills anew */
	struct kti_error *err;
};

static void damage(struct parser *parser, const uint8_t *at, const char *what)
{
	if (!parser->err)
		parser->err = kti_error(KTI_ECORRUPT, "the kcdata %s at byte %td", what,
					at - parser->start);
}

static const struct kti_kcdata_type **slot_of(struct parser *parser, uint32_t number)
{
	const struct kti_kcdata_type **slot = kti_map_get(&parser->types, NULL, number);

	if (!slot) {
		slot = KTI_NEW(parser->arena, const struct kti_kcdata_type *);
		*slot = kti_kcdata_type(number, parser->arena);
		kti_map_add(&parser->types, NULL, number, slot);
	}
	return slot;
}

static struct kti_kcdata *add(struct parser *parser, struct kti_kcdata *parent, uint32_t type,
			      struct kti_kcdata node)
{
	struct kti_kcdata *child = KTI_NEW(parser->arena, struct kti_kcdata);

	*child = node;
	child->type = *slot_of(parser, type);
	if (parent) {
		*(parent->last ? &parent->last->next : &parent->first) = child;
		parent->last = child;
	}
	return child;
}

/* The kind of container that an item opens, or 0. */
static uint32_t opens(struct kti_kcdata_item item)
{
	return item.type == KT_KCDATA_OPEN && !item.is_array ? (uint32_t)kti_take(&item.payload, 4)
							     : 0;
}

/* Sizes are all that link one item to the next, so after a bad one nothing can be placed until a
 * task begins. */
static struct kti_cursor next_task(struct kti_cursor rest)
{
	while (!kti_take_bytes(&rest, 4).bad) {
		struct kti_cursor ahead = rest;
		struct kti_kcdata_item item;

		if (kti_kcdata_take(&ahead, &item) && item.payload.left <= KT_KCDATA_HEADER_SIZE &&
		    opens(item) == KT_KCDATA_TASK_CONTAINER)
			break;
	}
	return rest;
}

static void add_leaf(struct parser *parser, struct kti_kcdata *parent,
		     const struct kti_kcdata_item *item)
{
	const struct kti_kcdata_type *defined;

	if (item->is_array && item->count &&
	    (!item->payload.left || item->payload.left % item->count)) {
		damage(parser, item->payload.at, "has an array of the wrong size");
		parent->has_holes = true;
	} else if (item->is_array || item->type != KT_KCDATA_DEFINITION) {
		add(parser, parent, item->type,
		    (struct kti_kcdata){ .kind = item->is_array ? KTI_KC_ARRAY : KTI_KC_ITEM,
					 .count = item->is_array ? item->count : 1,
					 .payload = item->payload });
	} else if ((defined = kti_kcdata_define(item->payload, parser->arena))) {
		*slot_of(parser, defined->number) = defined;
		add(parser, parent, defined->number,
		    (struct kti_kcdata){ .kind = KTI_KC_DEFINITION });
	} else {
		damage(parser, item->payload.at, "has a corrupt definition");
	}
}

static struct kti_kcdata *parse_buffer(struct parser *parser, struct kti_kcdata *parent,
				       struct kti_cursor rest, unsigned depth);

/* Returns false, with `rest` at the item that is out of place, unless the node's end is found. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_DEPTH */
static bool fill(struct parser *parser, struct kti_kcdata *node, struct kti_cursor *rest,
		 unsigned depth)
{
	for (struct kti_kcdata_item item; depth < MAX_DEPTH && parser->types.count < MAX_TYPES;) {
		struct kti_cursor after = *rest;
		bool is_end = !kti_kcdata_take(&after, &item);
		bool is_close = item.type == KT_KCDATA_CLOSE && !item.is_array;
		uint32_t kind = opens(item);

		if (after.bad || !item.type || (is_end && node->kind != KTI_KC_BUFFER) ||
		    (is_close && (node->kind != KTI_KC_CONTAINER || item.id != node->id)) ||
		    (kind == KT_KCDATA_TASK_CONTAINER && node->kind != KTI_KC_BUFFER))
			break;
		*rest = after;
		if (is_end || is_close)
			return true;
		if (kind) {
			struct kti_kcdata *child =
				add(parser, node, kind,
				    (struct kti_kcdata){ .kind = KTI_KC_CONTAINER, .id = item.id });

			if (!fill(parser, child, rest, depth + 1))
				break;
		} else if (item.type == NESTED && !item.is_array &&
			   kti_kcdata_begins(item.payload)) {
			parse_buffer(parser, node, item.payload, depth + 1);
		} else {
			add_leaf(parser, node, &item);
		}
	}
	node->has_holes = true;
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static struct kti_kcdata *parse_buffer(struct parser *parser, struct kti_kcdata *parent,
				       struct kti_cursor rest, unsigned depth)
{
	struct kti_kcdata_item begin;

	kti_kcdata_take(&rest, &begin);

	struct kti_kcdata *buffer =
		add(parser, parent, begin.type, (struct kti_kcdata){ .kind = KTI_KC_BUFFER });

	for (const uint8_t *tried = NULL; !fill(parser, buffer, &rest, depth);) {
		struct kti_cursor ahead = rest;
		struct kti_kcdata_item item;
		bool is_task = kti_kcdata_take(&ahead, &item) &&
			       opens(item) == KT_KCDATA_TASK_CONTAINER && rest.at != tried;

		damage(parser, rest.at, ahead.bad ? "is cut short or corrupt" : "is corrupt");
		if (parent || (rest = is_task ? rest : next_task(rest)).bad)
			break;
		tried = rest.at;
	}
	return buffer;
}

struct kti_error *kti_kcdata_parse(struct kti_cursor buffer, struct kti_arena *arena,
				   const struct kti_kcdata **root)
{
	struct parser parser = { .arena = arena, .start = buffer.at };

	*root = parse_buffer(&parser, NULL, buffer, 0);
	kti_map_free(&parser.types);
	return parser.err;
}

const struct kti_kcdata *kti_kcdata_next(const struct kti_kcdata *parent, const char *name,
					 const struct kti_kcdata *after)
{
	const struct kti_kcdata *child = after ? after->next : parent ? parent->first : NULL;

	while (child && (child->kind == KTI_KC_DEFINITION || strcmp(child->type->name, name) != 0))
		child = child->next;
	return child;
}

struct kti_kcdata_value kti_kcdata_element(const struct kti_kcdata *node, size_t index)
{
	if (!node || index >= node->count)
		return (struct kti_kcdata_value){ 0 };

	size_t size = node->payload.left / node->count;

	return (struct kti_kcdata_value){ node->type,
					  kti_cursor_slice(node->payload, index * size, size) };
}

struct kti_kcdata_value kti_kcdata_get(const struct kti_kcdata *parent, const char *name)
{
	return kti_kcdata_element(kti_kcdata_find(parent, name), 0);
}

struct kti_cursor kti_kcdata_field_bytes(struct kti_kcdata_value value,
					 const struct kti_kcdata_field *field)
{
	kti_take_bytes(&value.bytes, field->offset);
	return kti_take_bytes(
		&value.bytes,
		field->size * (field->count ? field->count : value.bytes.left / field->size));
}

static const struct kti_kcdata_field *field_of(struct kti_kcdata_value value, const char *name)
{
	if (value.type)
		KTI_EACH(field, &value.type->fields)
			if (!strcmp(field->name, name))
				return field;
	return NULL;
}

struct kti_cursor kti_kcdata_bytes(struct kti_kcdata_value value, const char *field)
{
	const struct kti_kcdata_field *found = field_of(value, field);

	return found ? kti_kcdata_field_bytes(value, found) : (struct kti_cursor){ .bad = true };
}

uint64_t kti_kcdata_take_number(struct kti_cursor *bytes, const struct kti_kcdata_field *field)
{
	return kti_sign_extend(kti_take(bytes, field->size),
			       kti_kcdata_is_signed(field->scalar) ? 8 * (unsigned)field->size : 0);
}

uint64_t kti_kcdata_number(struct kti_kcdata_value value, const char *field, uint64_t otherwise)
{
	const struct kti_kcdata_field *found = field_of(value, field);

	if (!found)
		return otherwise;

	struct kti_cursor bytes = kti_kcdata_field_bytes(value, found);
	uint64_t number = kti_kcdata_take_number(&bytes, found);

	return bytes.bad ? otherwise : number;
}

const char *kti_kcdata_text(struct kti_kcdata_value value, const char *field,
			    struct kti_arena *arena)
{
	struct kti_cursor bytes = kti_kcdata_bytes(value, field);

	return bytes.left && *bytes.at ? kti_arena_text(arena, (const char *)bytes.at, bytes.left)
				       : NULL;
}
