/* Circular, doubly linked lists. */
#include "inspect/debug/object/list.h"

struct list {
	struct kti_iterator iterator;
	struct kti_object head;
	struct kti_shape shape;
	uint64_t before, node;      /* `before` was visited last, and links to `node` */
	KTI_VECTOR(uint64_t) ready; /* nodes to yield before going on, the next one last */
	bool has_ended;
};

static uint64_t link_of(struct kti_query *q, const struct list *list, uint64_t node,
			const char *name)
{
	struct kti_object object = list->head;

	object.address = node;
	return kti_read(q, object, name);
}

static bool has_seen(const struct list *list, uint64_t node)
{
	return kti_map_get(&list->iterator.seen, NULL, node);
}

/* Queue the unseen nodes that lead up to `node`, for as long as each links forward again. Returns
 * the node before those, or 0 if the links end in junk. */
static uint64_t queue_from_behind(struct kti_query *q, struct list *list, uint64_t node)
{
	uint64_t start = node, back;

	while ((back = link_of(q, list, node, "prev")) != list->head.address && back != start &&
	       !has_seen(list, back)) {
		if (link_of(q, list, back, "next") != node ||
		    !kti_visit_once(q, &list->iterator, back)) {
			back = 0;
			break;
		}
		*KTI_PUSH(&list->iterator.arena, &list->ready) = node = back;
	}
	kti_worked(q);
	return back;
}

/* `before` leads to `node`, which does not lead back. Fails if the node is none of this list's. */
static void repair(struct kti_query *q, struct list *list)
{
	uint64_t before = list->before, node = list->node;
	size_t queued = list->ready.count;
	bool is_head = node == list->head.address;
	/* Junk has no sound neighbour. */
	bool is_sound = is_head || link_of(q, list, link_of(q, list, node, "next"), "prev") == node;
	uint64_t back = kti_worked(q) && is_sound ? queue_from_behind(q, list, node) : 0;

	if (!is_sound || (back == node && !is_head)) {
		kti_raise(q, KTI_ECORRUPT, "0x%" PRIx64 " is not on the list", node);
		return;
	}

	/* Only one link is out of step while `before` is being added or removed. */
	bool is_changing = back && back == link_of(q, list, before, "prev");

	kti_worked(q);
	if (list->ready.count > queued)
		kti_raise(q, KTI_ECORRUPT,
			  "the link at 0x%" PRIx64
			  " skips %zu entries, which were found from the other side",
			  before, list->ready.count - queued);
	else if (!is_changing)
		kti_raise(q, KTI_ECORRUPT, "0x%" PRIx64 " does not link back to 0x%" PRIx64, node,
			  before);
	kti_iterator_survive(q, &list->iterator);
}

/* Queue the next node, with any that the link to it skips. */
static void step(struct kti_query *q, struct list *list)
{
	uint64_t node = list->node, next = link_of(q, list, node, "next");

	list->has_ended = node == list->head.address;
	if (!list->has_ended)
		*KTI_PUSH(&list->iterator.arena, &list->ready) = node;
	if (link_of(q, list, node, "prev") != list->before && !q->error && !has_seen(list, node))
		repair(q, list);
	if (list->has_ended ? !q->error : kti_visit_once(q, &list->iterator, node)) {
		list->before = node;
		list->node = next;
		return;
	}
	list->has_ended = true;
	list->ready.count = 0;
	kti_explain(q, "broken after the link at 0x%" PRIx64, list->before);
	kti_iterator_survive(q, &list->iterator);
	if (!q->error)
		queue_from_behind(q, list, list->head.address);
}

static bool advance(struct kti_query *q, struct kti_iterator *self)
{
	struct list *list = (struct list *)self;

	if (!list->ready.count && !list->has_ended)
		step(q, list);
	if (!list->ready.count)
		return false;
	self->object = list->head;
	self->object.type = list->shape.entry;
	self->object.address = list->ready.items[--list->ready.count] - list->shape.node.address;
	return true;
}

struct kti_iterator *kti_circular(struct kti_query *q, struct kti_object head,
				  struct kti_shape shape)
{
	uint64_t first = kti_read(q, head, "next");
	struct list *list = kti_iterator_new(q, sizeof(*list), advance, NULL);

	if (!list)
		return NULL;
	*list = (struct list){ list->iterator, head, shape, .before = head.address, .node = first };
	return kti_named(&list->iterator, "the list");
}

struct kti_shape kti_shape_of(struct kti_query *q, const char *tag, const char *member)
{
	struct kti_object entry = kti_struct_at(q, tag, 0);

	return (struct kti_shape){ .entry = entry.type, .node = kti_member(q, entry, member) };
}

struct kti_iterator *kti_list(struct kti_query *q, struct kti_object head, const char *tag,
			      const char *member)
{
	return kti_circular(q, head, kti_shape_of(q, tag, member));
}
