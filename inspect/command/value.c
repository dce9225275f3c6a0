#include "inspect/command/value.h"

#include <string.h>

struct kti_value *kti_row(struct kti_arena *arena)
{
	struct kti_value *row = KTI_NEW(arena, struct kti_value);

	*row = (struct kti_value){ .kind = KTI_RECORD, .arena = arena };
	return row;
}

struct kti_value *kti_put(struct kti_value *parent, const char *key, enum kti_value_kind kind,
			  uint64_t number)
{
	struct kti_value *child = kti_row(parent->arena);

	child->kind = kind;
	child->key = key;
	child->number = number;
	*(parent->last ? &parent->last->next : &parent->first) = child;
	parent->count++;
	return parent->last = child;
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

const struct kti_value *kti_get(const struct kti_value *record, const char *key)
{
	static const struct kti_value null = { .kind = KTI_NULL };

	for (const struct kti_value *field = record->first; field; field = field->next)
		if (field->key && *field->key == *key && !strcmp(field->key, key))
			return field;
	return &null;
}

const char *kti_get_text(const struct kti_value *record, const char *key, const char *otherwise)
{
	const char *text = kti_get(record, key)->text;

	return text ? text : otherwise;
}
