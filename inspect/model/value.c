#include "inspect/model/value.h"

#include <assert.h>
#include <string.h>

struct kti_value *kti_row(struct kti_arena *arena)
{
	struct kti_value *row = KTI_NEW(arena, struct kti_value);

	*row = (struct kti_value){ .kind = KTI_RECORD, .arena = arena };
	return row;
}

struct kti_value *kti_value_list(struct kti_arena *arena)
{
	struct kti_value *list = kti_row(arena);

	list->kind = KTI_LIST;
	return list;
}

static struct kti_value *append(struct kti_value *parent, struct kti_value *child)
{
	*(parent->last ? &parent->last->next : &parent->first) = child;
	parent->count++;
	return parent->last = child;
}

static const char *copy_text(struct kti_arena *arena, const char *text)
{
	return text ? kti_arena_text(arena, text, SIZE_MAX) : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): values nest no deeper than types */
struct kti_value *kti_value_copy(struct kti_arena *arena, const struct kti_value *value)
{
	struct kti_value *copy = kti_row(arena);

	*copy = *value;
	copy->arena = arena;
	copy->key = copy_text(arena, value->key);
	copy->text = copy_text(arena, value->text);
	copy->remark = copy_text(arena, value->remark);
	copy->first = copy->last = copy->next = NULL;
	copy->count = 0;
	for (const struct kti_value *child = value->first; child; child = child->next)
		append(copy, kti_value_copy(arena, child));
	return copy;
}

int kti_value_compare(const struct kti_value *a, const struct kti_value *b)
{
	if (a->kind != b->kind)
		return KTI_COMPARE(a->kind, b->kind);
	switch (a->kind) {
	case KTI_TEXT:
		return strcmp(a->text, b->text);
	case KTI_SIGNED:
		return KTI_COMPARE((int64_t)a->number, (int64_t)b->number);
	case KTI_REAL:
		return KTI_COMPARE(a->real, b->real);
	case KTI_LIST:
	case KTI_RECORD:
		return KTI_COMPARE(a->count, b->count);
	default:
		return a->kind ? KTI_COMPARE(a->number, b->number) : 0;
	}
}

/* Keys are mostly literals, of which the linker keeps one copy. */
static bool is_same_key(const char *a, const char *b)
{
	return a == b || (*a == *b && !strcmp(a, b));
}

const struct kti_column *kti_column_find(const struct kti_column *columns, const char *key)
{
	for (; columns && columns->key; columns++)
		if (is_same_key(columns->key, key))
			return columns;
	return NULL;
}

struct kti_value *kti_put(struct kti_value *parent, const char *key, enum kti_value_kind kind,
			  uint64_t number)
{
	struct kti_value *child = kti_row(parent->arena);

	child->kind = kind;
	child->key = key;
	child->number = number;
	return append(parent, child);
}

struct kti_value *kti_put_text(struct kti_value *parent, const char *key, const char *text)
{
	struct kti_value *child = kti_put(parent, key, text ? KTI_TEXT : KTI_NULL, 0);

	child->text = text;
	return child;
}

struct kti_value *kti_put_known(struct kti_value *parent, const char *key, int64_t number)
{
	return kti_put(parent, key, number < 0 ? KTI_NULL : KTI_UNSIGNED,
		       number < 0 ? 0 : (uint64_t)number);
}

const struct kti_value *kti_find(const struct kti_value *record, const char *key)
{
	const struct kti_value *field = record->first;

	while (field && !(field->key && is_same_key(field->key, key)))
		field = field->next;
	return field;
}

const struct kti_value *kti_get(const struct kti_value *record, const char *key)
{
	static const struct kti_value null = { .kind = KTI_NULL };
	const struct kti_value *field = kti_find(record, key);

	assert(field || !record->columns || kti_column_find(record->columns, key));
	return field ? field : &null;
}

const char *kti_get_text(const struct kti_value *record, const char *key, const char *otherwise)
{
	const char *text = kti_get(record, key)->text;

	return text ? text : otherwise;
}
