#include "inspect/debug/list.h"

#include "inspect/base/map.h"

#define MAX_NODES (1 << 23) /* twice Linux's limit on process ids */

struct walk {
	struct kti_object head, link; /* link.address is its offset in an entry */
	struct kti_type *entry;
	struct kti_map seen;
	struct kti_arena *arena;
	kti_objects *found;
};

static struct kti_error *follow(struct walk *walk, const char *forward, const char *backward)
{
	struct kti_object node = walk->head;
	struct kti_error *err = NULL;
	uint64_t next = kti_read(node, forward, &err);

	while (!err && next != walk->head.address) {
		uint64_t before = node.address;

		node.address = next;
		next = kti_read(node, forward, &err);

		uint64_t back = kti_read(node, backward, &err);

		/* A node that was being added or removed has one sound neighbour. Junk has none. */
		if (!err && back != before &&
		    kti_read(kti_object_at(node.program, node.type, next), backward, &err) !=
			    node.address)
			kti_fail(&err, kti_error(KTI_ECORRUPT, "0x%" PRIx64 " is not on the list",
						 node.address));
		if (!err && walk->seen.count == MAX_NODES)
			err = kti_error(KTI_ECORRUPT, "it has over %d entries", MAX_NODES);
		if (!err && !kti_map_add(&walk->seen, NULL, node.address, walk))
			err = kti_error(KTI_ECORRUPT, "it leads back to 0x%" PRIx64, node.address);
		if (err)
			return kti_error_wrap(err, "broken after the link at 0x%" PRIx64, before);
		*KTI_PUSH(walk->arena, walk->found) =
			kti_object_at(node.program, walk->entry, node.address - walk->link.address);
	}
	return err;
}

static void reverse(struct kti_object *objects, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		struct kti_object swapped = objects[i];

		objects[i] = objects[count - 1 - i];
		objects[count - 1 - i] = swapped;
	}
}

struct kti_error *kti_list_collect(struct kti_object head, const char *tag, const char *member,
				   struct kti_arena *arena, kti_objects *found)
{
	struct kti_error *err = NULL;
	struct kti_object entry = kti_struct_at(head.program, tag, 0, &err);
	struct walk walk = {
		head, kti_member(entry, member, &err), entry.type, { 0 }, arena, found
	};

	if (!err && (err = follow(&walk, "next", "prev"))) {
		size_t count = found->count;

		kti_error_free(follow(&walk, "prev", "next"));
		if (found->count > count)
			reverse(found->items + count, found->count - count);
	}
	kti_map_free(&walk.seen);
	return err;
}

static struct kti_error *add_child(struct walk *walk, struct kti_object pointer, const char *path)
{
	struct kti_error *err = NULL;
	uint64_t child = kti_read(pointer, path, &err);

	if (!err && walk->seen.count == MAX_NODES)
		err = kti_error(KTI_ECORRUPT, "it has over %d entries", MAX_NODES);
	if (!err && child && !kti_map_add(&walk->seen, NULL, child, walk))
		err = kti_error(KTI_ECORRUPT, "it leads back to 0x%" PRIx64, child);
	if (!err && child)
		*KTI_PUSH(walk->arena, walk->found) =
			kti_object_at(pointer.program, walk->entry, child - walk->link.address);
	return kti_error_wrap(err, "broken at the node at 0x%" PRIx64, pointer.address);
}

struct kti_error *kti_tree_collect(struct kti_object root, const char *tag, const char *member,
				   struct kti_arena *arena, kti_objects *found)
{
	struct kti_error *err = NULL;
	struct kti_object entry = kti_struct_at(root.program, tag, 0, &err);
	struct walk walk = {
		root, kti_member(entry, member, &err), entry.type, { 0 }, arena, found
	};
	size_t next = found->count;

	KTI_TRY(err);
	for (err = add_child(&walk, root, ""); next < found->count; next++) {
		struct kti_object node = walk.link;

		node.address += found->items[next].address;
		kti_fail(&err, add_child(&walk, node, "rb_left"));
		kti_fail(&err, add_child(&walk, node, "rb_right"));
	}
	kti_map_free(&walk.seen);
	return err;
}
