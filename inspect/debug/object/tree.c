/* Binary trees, and lists that end with NULL, which are trees that have only right children. */
#include "inspect/debug/object/list.h"

#define PARENT_FLAGS 3

struct tree {
	struct kti_iterator iterator;
	struct kti_object first;
	struct kti_shape shape;
	KTI_VECTOR(uint64_t) above; /* the nodes whose left side is being walked */
};

static struct kti_object link_in(struct kti_query *q, const struct tree *tree, uint64_t node,
				 const char *path)
{
	return kti_member(q, kti_object_beside(tree->first, tree->shape.node.type, node), path);
}

/* The node that a link leads to, or 0 at an end or if it is unsound. `parent` holds the link. */
static uint64_t enter(struct kti_query *q, struct tree *tree, struct kti_object link,
		      uint64_t parent)
{
	const struct kti_shape *shape = &tree->shape;
	uint64_t node = kti_read(q, link, "");

	if (!q->error && (!node || (shape->ends_odd && node & 1)))
		return 0;
	kti_read(q, link_in(q, tree, node, shape->next), "");

	uint64_t back = shape->back ? kti_read(q, link_in(q, tree, node, shape->back), "") : 0;

	if (shape->back && (shape->right ? parent && (back & ~(uint64_t)PARENT_FLAGS) != parent
					 : back != link.address))
		kti_raise(q, KTI_ECORRUPT, "0x%" PRIx64 " does not link back", node);
	if (kti_visit_once(q, &tree->iterator, node))
		return node;
	if (parent)
		kti_explain(q, "broken at the node at 0x%" PRIx64, parent);
	else
		kti_explain(q, "broken at its start");
	kti_iterator_survive(q, &tree->iterator);
	return 0;
}

static uint64_t follow(struct kti_query *q, struct tree *tree, uint64_t from, const char *path)
{
	return enter(q, tree, link_in(q, tree, from, path), from);
}

static bool advance(struct kti_query *q, struct kti_iterator *self)
{
	struct tree *tree = (struct tree *)self;
	const struct kti_shape *shape = &tree->shape;
	uint64_t node = self->count ? follow(q, tree, self->object.address + shape->node.address,
					     shape->right ? shape->right : shape->next)
				    : enter(q, tree, tree->first, 0);

	for (; node && shape->right; node = follow(q, tree, node, shape->next))
		*KTI_PUSH(&self->arena, &tree->above) = node;
	if (tree->above.count)
		node = tree->above.items[--tree->above.count];
	self->object = kti_object_beside(tree->first, shape->entry, node - shape->node.address);
	return node && !q->error;
}

struct kti_iterator *kti_nodes(struct kti_query *q, struct kti_object first, struct kti_shape shape)
{
	struct tree *tree = kti_iterator_new(q, sizeof(*tree), advance, NULL);

	if (!tree)
		return NULL;
	tree->first = first;
	tree->shape = shape;
	return kti_named(&tree->iterator, shape.right ? "the tree" : "the list");
}

struct kti_iterator *kti_chain(struct kti_query *q, struct kti_object first, const char *tag,
			       const char *next)
{
	struct kti_shape shape = kti_shape_of(q, tag, "");

	shape.next = next;
	return kti_nodes(q, first, shape);
}

struct kti_iterator *kti_hlist(struct kti_query *q, struct kti_object head, const char *tag,
			       const char *member)
{
	struct kti_shape shape = kti_shape_of(q, tag, member);

	shape.next = "next";
	shape.back = "pprev";
	shape.ends_odd = true;
	return kti_nodes(q, kti_member(q, head, "first"), shape);
}

struct kti_iterator *kti_rbtree(struct kti_query *q, struct kti_object root, const char *tag,
				const char *member)
{
	struct kti_shape shape = kti_shape_of(q, tag, member);

	shape.next = "rb_left";
	shape.right = "rb_right";
	shape.back = "__rb_parent_color";
	return kti_nodes(q, root, shape);
}
