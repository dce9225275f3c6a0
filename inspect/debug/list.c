#include "inspect/debug/list.h"

#define MAX_NODES (1 << 23) /* twice Linux's limit on process ids */
#define PARENT_FLAGS 3

struct walk {
	struct kti_object head;
	struct kti_shape shape;
	struct kti_map seen;
	struct kti_arena *arena;
	kti_objects *found;
};

struct kti_error *kti_visit_once(struct kti_map *seen, uint64_t address)
{
	if (seen->count == MAX_NODES)
		return kti_error(KTI_ECORRUPT, "it has over %d entries", MAX_NODES);
	return kti_map_add(seen, NULL, address, seen)
		       ? NULL
		       : kti_error(KTI_ECORRUPT, "it leads back to 0x%" PRIx64, address);
}

static void add_entry(struct walk *walk, uint64_t node)
{
	*KTI_PUSH(walk->arena, walk->found) = kti_object_at(walk->head.program, walk->shape.entry,
							    node - walk->shape.node.address);
}

static void reverse_from(kti_objects *objects, size_t first)
{
	for (size_t last = objects->count; first + 1 < last; first++) {
		struct kti_object swapped = objects->items[first];

		objects->items[first] = objects->items[--last];
		objects->items[last] = swapped;
	}
}

static uint64_t link_of(const struct walk *walk, uint64_t node, const char *name,
			struct kti_error **err)
{
	return kti_read(kti_object_at(walk->head.program, walk->head.type, node), name, err);
}

/* Add, in order, the nodes that lead up to `node` and have not been seen, for as long as each
 * links forward again. Returns the node before those, or 0 if the links end in junk. */
static uint64_t add_from_behind(struct walk *walk, uint64_t node)
{
	size_t first = walk->found->count;
	struct kti_error *err = NULL;
	uint64_t start = node, back;

	while ((back = link_of(walk, node, "prev", &err)) != walk->head.address && back != start &&
	       !kti_map_get(&walk->seen, NULL, back)) {
		if (link_of(walk, back, "next", &err) != node || err ||
		    (err = kti_visit_once(&walk->seen, back))) {
			back = 0;
			break;
		}
		add_entry(walk, node = back);
	}
	kti_error_free(err);
	reverse_from(walk->found, first);
	return back;
}

/* `before` leads to `node`, which does not lead back. Fails if the node is none of this list's. */
static struct kti_error *mend(struct walk *walk, uint64_t before, uint64_t node,
			      struct kti_error **damage)
{
	struct kti_error *err = NULL;
	size_t count = walk->found->count;
	bool is_head = node == walk->head.address;
	/* Junk has no sound neighbour. */
	bool is_sound =
		is_head || link_of(walk, link_of(walk, node, "next", &err), "prev", &err) == node;
	uint64_t back = kti_succeeded(err) && is_sound ? add_from_behind(walk, node) : 0;

	err = NULL;
	if (!is_sound || (back == node && !is_head)) {
		walk->found->count = count;
		return kti_error(KTI_ECORRUPT, "0x%" PRIx64 " is not on the list", node);
	}
	if (walk->found->count > count)
		kti_fail(damage,
			 kti_error(KTI_ECORRUPT,
				   "the link at 0x%" PRIx64
				   " skips %zu entries, which were found from the other side",
				   before, walk->found->count - count));
	/* Only that is out of step while `before` is being added or removed. */
	else if (!back || back != link_of(walk, before, "prev", &err))
		kti_fail(damage,
			 kti_error(KTI_ECORRUPT, "0x%" PRIx64 " does not link back to 0x%" PRIx64,
				   node, before));
	kti_error_free(err);
	return NULL;
}

static struct kti_error *follow(struct walk *walk, struct kti_error **damage)
{
	struct kti_error *err = NULL;
	uint64_t before = walk->head.address, node = link_of(walk, before, "next", &err);

	KTI_TRY(err);
	for (uint64_t next;; before = node, node = next) {
		next = link_of(walk, node, "next", &err);
		if (link_of(walk, node, "prev", &err) != before && !err &&
		    !kti_map_get(&walk->seen, NULL, node))
			err = mend(walk, before, node, damage);
		if (node == walk->head.address)
			return err;
		if (err || (err = kti_visit_once(&walk->seen, node)))
			return kti_error_wrap(err, "broken after the link at 0x%" PRIx64, before);
		add_entry(walk, node);
	}
}

struct kti_error *kti_ring_collect(struct kti_object head, struct kti_shape shape,
				   struct kti_arena *arena, kti_objects *found)
{
	struct walk walk = { head, shape, { 0 }, arena, found };
	struct kti_error *damage = NULL, *err = follow(&walk, &damage);

	if (err)
		add_from_behind(&walk, head.address);
	kti_fail(&err, damage);
	kti_map_free(&walk.seen);
	return err;
}

/* The node that a link leads to, or 0 at an end or if it is unsound. `parent` holds the link. */
static uint64_t enter(struct walk *walk, struct kti_object link, uint64_t parent,
		      struct kti_error **first)
{
	const struct kti_shape *shape = &walk->shape;
	struct kti_object node = shape->node;
	struct kti_error *err = NULL;

	node.address = kti_read(link, "", &err);
	if (!err && (!node.address || (shape->ends_odd && node.address & 1)))
		return 0;
	kti_read(node, shape->next, &err);

	uint64_t back = shape->back ? kti_read(node, shape->back, &err) : 0;

	if (shape->back && (shape->right ? parent && (back & ~(uint64_t)PARENT_FLAGS) != parent
					 : back != link.address))
		kti_fail(&err,
			 kti_error(KTI_ECORRUPT, "0x%" PRIx64 " does not link back", node.address));
	if (!err && !(err = kti_visit_once(&walk->seen, node.address)))
		return node.address;
	kti_fail(first, parent ? kti_error_wrap(err, "broken at the node at 0x%" PRIx64, parent)
			       : kti_error_wrap(err, "broken at its start"));
	return 0;
}

static uint64_t step(struct walk *walk, uint64_t from, const char *path, struct kti_error **first)
{
	struct kti_error *err = NULL;
	struct kti_object link = kti_member(
		kti_object_at(walk->head.program, walk->shape.node.type, from), path, &err);

	kti_fail(first, err);
	return err ? 0 : enter(walk, link, from, first);
}

struct kti_error *kti_nodes_collect(struct kti_object first, struct kti_shape shape,
				    struct kti_arena *arena, kti_objects *found)
{
	struct walk walk = { first, shape, { 0 }, arena, found };
	KTI_VECTOR(uint64_t) above = { 0 };
	struct kti_error *err = NULL;

	/* A list is a tree that has only right children. */
	for (uint64_t node = enter(&walk, first, 0, &err); node || above.count;
	     node = step(&walk, node, shape.right ? shape.right : shape.next, &err)) {
		for (; node && shape.right; node = step(&walk, node, shape.next, &err))
			*KTI_PUSH(arena, &above) = node;
		if (shape.right)
			node = above.items[--above.count];
		add_entry(&walk, node);
	}
	kti_map_free(&walk.seen);
	return err;
}

struct kti_shape kti_shape_of(struct kti_program *program, const char *tag, const char *member,
			      struct kti_error **err)
{
	struct kti_object entry = kti_struct_at(program, tag, 0, err);

	return (struct kti_shape){ .entry = entry.type, .node = kti_member(entry, member, err) };
}

struct kti_error *kti_list_collect(struct kti_object head, const char *tag, const char *member,
				   struct kti_arena *arena, kti_objects *found)
{
	struct kti_error *err = NULL;
	struct kti_shape shape = kti_shape_of(head.program, tag, member, &err);

	return err ? err : kti_ring_collect(head, shape, arena, found);
}

struct kti_error *kti_tree_collect(struct kti_object root, const char *tag, const char *member,
				   struct kti_arena *arena, kti_objects *found)
{
	struct kti_error *err = NULL;
	struct kti_shape shape = kti_shape_of(root.program, tag, member, &err);

	shape.next = "rb_left";
	shape.right = "rb_right";
	shape.back = "__rb_parent_color";
	return err ? err : kti_nodes_collect(root, shape, arena, found);
}
