#include "inspect/debug/radix.h"

/* An entry's low bits say what it is. Internal ones that are small are markers, and not nodes. */
#define TAG_BITS 3
#define INTERNAL 2
#define LAST_MARKER 4096
#define MAPLE_FLAGS 0xff
#define MAX_DEPTH 32

enum maple_type {
	MAPLE_LEAF = 1,
	MAPLE_RANGE,
	MAPLE_RANGE_WITH_GAPS,
};

struct walk {
	struct kti_object entry;
	struct kti_map seen;
	struct kti_arena *arena;
	kti_objects *found;
	struct kti_error *err;
};

static bool is_node(uint64_t slot)
{
	return (slot & TAG_BITS) == INTERNAL && slot > LAST_MARKER;
}

static void add_entry(struct walk *walk, uint64_t slot)
{
	walk->entry.address = slot;
	if (slot && !(slot & TAG_BITS))
		*KTI_PUSH(walk->arena, walk->found) = walk->entry;
}

static struct kti_object enter(struct walk *walk, const char *tag, uint64_t address, int depth,
			       struct kti_error **err)
{
	*err = depth > MAX_DEPTH ? kti_error(KTI_ECORRUPT, "it is over %d deep", MAX_DEPTH)
				 : kti_visit_once(&walk->seen, address);
	return kti_struct_at(walk->entry.program, tag, address, err);
}

static void check_parent(uint64_t claimed, uint64_t parent, struct kti_error **err)
{
	if (parent && claimed != parent)
		kti_fail(err,
			 kti_error(KTI_ECORRUPT, "it does not link back to 0x%" PRIx64, parent));
}

static void leave(struct walk *walk, uint64_t address, struct kti_error *err)
{
	kti_fail(&walk->err, kti_error_wrap(err, "broken at the node at 0x%" PRIx64, address));
}

static uint64_t element(struct kti_object array, uint64_t index, struct kti_error **err)
{
	return kti_read(kti_element(array, index, err), "", err);
}

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH */

static void walk_xarray(struct walk *walk, uint64_t slot, uint64_t parent, int depth)
{
	if (!is_node(slot)) {
		add_entry(walk, slot);
		return;
	}

	struct kti_error *err;
	struct kti_object node = enter(walk, "xa_node", slot - INTERNAL, depth, &err);
	struct kti_object slots = kti_member(node, "slots", &err);

	check_parent(kti_read(node, "parent", &err), parent, &err);
	for (uint64_t i = 0; !err && i < kti_type_strip(slots.type)->length; i++)
		walk_xarray(walk, element(slots, i, &err), node.address, depth + 1);
	leave(walk, slot - INTERNAL, err);
}

/* Each pivot is the last index of its slot. The slot that reaches `last` is the last in use. */
static void walk_maple(struct walk *walk, uint64_t slot, uint64_t parent, uint64_t last, int depth)
{
	uint64_t type = slot >> 3 & 0xf, address = slot & ~(uint64_t)MAPLE_FLAGS, pivot = 0;
	struct kti_error *err;
	struct kti_object node = kti_member(enter(walk, "maple_node", address, depth, &err),
					    type == MAPLE_RANGE_WITH_GAPS ? "ma64" : "mr64", &err);
	struct kti_object pivots = kti_member(node, "pivot", &err);

	if (type < MAPLE_LEAF || type > MAPLE_RANGE_WITH_GAPS)
		kti_fail(&err, kti_error(KTI_ECORRUPT, "its type is %" PRIu64, type));
	check_parent(kti_read(node, "parent", &err) & ~(uint64_t)MAPLE_FLAGS, parent, &err);
	for (uint64_t i = 0; !err && (!i || pivot < last); i++) {
		pivot = i < kti_type_strip(pivots.type)->length ? element(pivots, i, &err) : last;
		pivot = i && !pivot ? last : pivot;
		slot = element(kti_member(node, "slot", &err), i, &err);
		if (type == MAPLE_LEAF)
			add_entry(walk, slot);
		else if (slot)
			walk_maple(walk, slot, address, pivot, depth + 1);
	}
	leave(walk, address, err);
}

/* NOLINTEND(misc-no-recursion) */

struct kti_error *kti_radix_collect(struct kti_object tree, struct kti_type *entry,
				    struct kti_arena *arena, kti_objects *found)
{
	struct walk walk = { kti_object_at(tree.program, entry, 0), { 0 }, arena, found, NULL };
	bool is_maple = kti_has(tree, "ma_root");
	uint64_t root = kti_read(tree, is_maple ? "ma_root" : "xa_head", &walk.err);

	if (is_maple && is_node(root))
		walk_maple(&walk, root, 0, UINT64_MAX, 0);
	else
		walk_xarray(&walk, root, 0, 0);
	kti_map_free(&walk.seen);
	return walk.err;
}
