#include "inspect/debug/object/iterator.h"

#include <stdlib.h>

void *kti_iterator_new(struct kti_query *q, size_t size,
		       bool (*advance)(struct kti_query *q, struct kti_iterator *self),
		       struct kti_iterator *source)
{
	if (q->error) {
		kti_iterator_free(&source);
		return NULL;
	}

	struct kti_iterator *iterator = kti_alloc(1, size);

	iterator->advance = advance;
	iterator->source = source;
	return iterator;
}

/* NOLINTNEXTLINE(misc-no-recursion): iterators nest only as deep as the code that makes them */
void kti_iterator_free(struct kti_iterator **iterator)
{
	if (!*iterator)
		return;
	kti_iterator_free(&(*iterator)->inner);
	kti_iterator_free(&(*iterator)->source);
	kti_arena_free(&(*iterator)->arena);
	kti_map_free(&(*iterator)->seen);
	free(*iterator);
	*iterator = NULL;
}

struct kti_iterator *kti_named(struct kti_iterator *iterator, const char *name)
{
	if (iterator)
		iterator->name = name;
	return iterator;
}

/* Any other error, such as a member that the type lacks, would be the same for every item. */
static bool has_bad_data(const struct kti_query *q)
{
	return kti_error_is(q->error, KTI_EUNMAPPED) || kti_error_is(q->error, KTI_EABSENT) ||
	       kti_error_is(q->error, KTI_ETRUNCATED) || kti_error_is(q->error, KTI_ECORRUPT);
}

bool kti_iterator_survive(struct kti_query *q, const struct kti_iterator *self)
{
	return has_bad_data(q) ? kti_survive(q, "%s", self->name ? self->name : "the walk")
			       : !q->error;
}

bool kti_next(struct kti_query *q, struct kti_iterator *iterator, struct kti_object *object)
{
	if (!iterator || !iterator->advance)
		return false;
	if (iterator->count && has_bad_data(q))
		kti_survive(q, "the %s at 0x%" PRIx64,
			    kti_type_declare(&iterator->arena, iterator->object.type, ""),
			    iterator->object.address);
	iterator->key = iterator->count;
	if (!kti_check(q, kti_check_interrupt()))
		return false;
	if (!iterator->advance(q, iterator)) {
		iterator->advance = NULL;
		kti_iterator_survive(q, iterator);
		return false;
	}
	iterator->count++;
	*object = iterator->object;
	return true;
}

bool kti_visit_once(struct kti_query *q, struct kti_iterator *self, uint64_t node)
{
	if (!q->error && !kti_map_add(&self->seen, NULL, node, self))
		kti_raise(q, KTI_ECORRUPT, "it leads back to 0x%" PRIx64, node);
	return !q->error;
}

struct elements {
	struct kti_iterator iterator;
	struct kti_object first;
	uint64_t size, count;
};

static bool next_element(struct kti_query *q, struct kti_iterator *self)
{
	const struct elements *elements = (struct elements *)self;

	(void)q;
	self->object = elements->first;
	self->object.address += self->key * elements->size;
	return self->key < elements->count;
}

struct kti_iterator *kti_elements(struct kti_query *q, struct kti_object array, uint64_t count)
{
	struct kti_object first = kti_element(q, array, 0);
	uint64_t size = kti_sizeof(q, first);
	struct elements *self = kti_iterator_new(q, sizeof(*self), next_element, NULL);

	if (self)
		*self = (struct elements){ self->iterator, first, size, count };
	return (struct kti_iterator *)self;
}

/* A pointer that cannot be read ends the walk: a damaged count could claim billions more. */
static bool next_target(struct kti_query *q, struct kti_iterator *self)
{
	for (struct kti_object pointer; !q->error && kti_next(q, self->source, &pointer);) {
		self->object = kti_element(q, pointer, 0);
		self->key = self->source->key;
		if (self->object.address)
			return true;
	}
	return false;
}

struct kti_iterator *kti_targets(struct kti_query *q, struct kti_iterator *pointers)
{
	return kti_iterator_new(q, sizeof(*pointers), next_target, pointers);
}

struct listed {
	struct kti_iterator iterator;
	kti_objects objects;
};

static bool next_listed(struct kti_query *q, struct kti_iterator *self)
{
	const kti_objects *objects = &((struct listed *)self)->objects;

	(void)q;
	if (self->key == objects->count)
		return false;
	self->object = objects->items[self->key];
	return true;
}

struct kti_iterator *kti_vector(struct kti_query *q, kti_objects objects)
{
	struct listed *self = kti_iterator_new(q, sizeof(*self), next_listed, NULL);

	if (self)
		self->objects = objects;
	return (struct kti_iterator *)self;
}

struct nested {
	struct kti_iterator iterator;
	kti_iterator_fn *open;
};

static bool next_nested(struct kti_query *q, struct kti_iterator *self)
{
	for (struct kti_object from; !kti_next(q, self->inner, &self->object);) {
		kti_iterator_free(&self->inner);
		if (!kti_next(q, self->source, &from))
			return false;
		self->inner = ((struct nested *)self)->open(q, from);
	}
	self->key = self->inner->key;
	return true;
}

struct kti_iterator *kti_nested(struct kti_query *q, struct kti_iterator *source,
				kti_iterator_fn *open)
{
	struct nested *self = kti_iterator_new(q, sizeof(*self), next_nested, source);

	if (self)
		self->open = open;
	return (struct kti_iterator *)self;
}
