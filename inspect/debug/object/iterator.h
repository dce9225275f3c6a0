/* Lazy iterators over a program's objects. Each object comes with a key, such as its index.
 *
 * An iterator reads nothing ahead, so a loop that ends early costs only what it saw. A bad link is
 * recorded as the query's damage, and the iterator goes on with what it can still reach. A function
 * that makes an iterator returns NULL, which is an empty one, if the query has an error. */
#ifndef KTI_ITERATOR_H
#define KTI_ITERATOR_H

#include "inspect/base/map.h"
#include "inspect/debug/object/object.h"

/* Each kind of iterator has a structure that begins with this. */
struct kti_iterator {
	/* Set `object` and return true, or return false at the end. Errors are left in the query.
	 */
	bool (*advance)(struct kti_query *q, struct kti_iterator *self);
	struct kti_object object;
	uint64_t key;     /* the object's position, unless the iterator sets another */
	const char *name; /* of the collection, for messages */

	struct kti_iterator *source, *inner; /* other iterators that it owns, or NULL */
	struct kti_arena arena;              /* these two are freed with it */
	struct kti_map seen;
	size_t count;
};

/* Run a statement with each `item`, and free the iterator however the loop is left. If the
 * statement leaves an error from a bad read or bad data, that is recorded as damage to its item and
 * the loop goes on. Any other error ends the loop. */
#define KTI_FOR(q, item, iterator)                                             \
	for (struct kti_iterator * item##_iterator                             \
		     __attribute__((cleanup(kti_iterator_free))) = (iterator), \
		     *item##_once = item##_iterator;                           \
	     item##_once; item##_once = NULL)                                  \
		for (struct kti_object item; kti_next(q, item##_iterator, &(item));)

/* The key of the item of an enclosing KTI_FOR. */
#define KTI_KEY(item) (item##_iterator->key)

bool kti_next(struct kti_query *q, struct kti_iterator *iterator, struct kti_object *object);
void kti_iterator_free(struct kti_iterator **iterator);

/* Give the collection a name for messages, as in "the list of tasks". Returns the iterator. */
struct kti_iterator *kti_named(struct kti_iterator *iterator, const char *name);

/* The first `count` elements of an array, or of what a pointer points to, by index. */
struct kti_iterator *kti_elements(struct kti_query *q, struct kti_object array, uint64_t count);
/* What each of the source's pointers leads to, with the same keys. NULL pointers are left out. */
struct kti_iterator *kti_targets(struct kti_query *q, struct kti_iterator *pointers);
/* The vector's objects, which must outlast the iterator. */
struct kti_iterator *kti_vector(struct kti_query *q, kti_objects objects);

typedef struct kti_iterator *kti_iterator_fn(struct kti_query *q, struct kti_object from);

/* For each of the source's objects in turn, all that `open` yields from it, with those keys. */
struct kti_iterator *kti_nested(struct kti_query *q, struct kti_iterator *source,
				kti_iterator_fn *open);

/* ---- For new kinds of iterator */

/* A zeroed structure of `size` bytes that owns `source`. NULL if the query has an error. */
void *kti_iterator_new(struct kti_query *q, size_t size,
		       bool (*advance)(struct kti_query *q, struct kti_iterator *self),
		       struct kti_iterator *source);

/* Fail if the iterator has been at that node before. That bounds a walk by the size of the
 * dump, since each new node needs a link of its own. */
bool kti_visit_once(struct kti_query *q, struct kti_iterator *self, uint64_t node);
/* As kti_survive, for damage to the collection itself. */
bool kti_iterator_survive(struct kti_query *q, const struct kti_iterator *self);

#endif
