/* Linux's two trees of pointers by index: the xarray and the maple tree. */
#include "inspect/debug/object/list.h"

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

/* A pointer, and the range of indexes that it stands for. */
struct slot {
	uint64_t value, first, last;
	bool is_node;
};

/* A node on the way from the root. `rest` is the range of the slots that have not been read. */
struct level {
	struct kti_object node;
	uint64_t index;
	struct slot rest;
	bool has_ended;
};

struct radix {
	struct kti_iterator iterator;
	bool is_maple;
	struct slot root;
	struct level levels[MAX_DEPTH];
	size_t depth;
};

static bool is_node(uint64_t value)
{
	return (value & TAG_BITS) == INTERNAL && value > LAST_MARKER;
}

static enum maple_type maple_type(uint64_t value)
{
	return (enum maple_type)(value >> 3 & 0xf);
}

static uint64_t element(struct kti_query *q, struct kti_object node, const char *array,
			uint64_t index)
{
	return kti_read(q, kti_element(q, kti_member(q, node, array), index), "");
}

static uint64_t length(struct kti_query *q, struct kti_object node, const char *array)
{
	return kti_type_strip(kti_member(q, node, array).type)->length;
}

static struct slot next_in_xarray(struct kti_query *q, struct level *level)
{
	uint64_t index = level->index++, value = element(q, level->node, "slots", index);

	level->has_ended = level->index >= length(q, level->node, "slots");
	return (struct slot){ .value = value,
			      .first = level->rest.first +
				       (index << (kti_read(q, level->node, "shift") & 63)),
			      .is_node = is_node(value) };
}

/* Each pivot is the last index of its slot. The slot that reaches the node's end is the last. */
static struct slot next_in_maple(struct kti_query *q, struct level *level)
{
	struct slot slot = level->rest;
	uint64_t index = level->index++;
	uint64_t pivot = index < length(q, level->node, "pivot")
				 ? element(q, level->node, "pivot", index)
				 : slot.last;

	slot.last = index && !pivot ? slot.last : pivot;
	slot.value = element(q, level->node, "slot", index);
	slot.is_node = slot.value && maple_type(level->rest.value) != MAPLE_LEAF;
	level->has_ended = slot.last >= level->rest.last;
	level->rest.first = slot.last + 1;
	return slot;
}

static void survive(struct kti_query *q, struct radix *radix, uint64_t node)
{
	kti_explain(q, "broken at the node at 0x%" PRIx64, node);
	kti_iterator_survive(q, &radix->iterator);
}

static void descend(struct kti_query *q, struct radix *radix, struct slot slot)
{
	uint64_t flags = radix->is_maple ? MAPLE_FLAGS : TAG_BITS, address = slot.value & ~flags;
	struct kti_object node =
		kti_struct_at(q, radix->is_maple ? "maple_node" : "xa_node", address);
	uint64_t parent = radix->depth ? radix->levels[radix->depth - 1].node.address : 0;
	enum maple_type type = maple_type(slot.value);

	if (radix->depth == MAX_DEPTH)
		kti_raise(q, KTI_ECORRUPT, "it is over %d deep", MAX_DEPTH);
	kti_visit_once(q, &radix->iterator, address);
	if (radix->is_maple && (type < MAPLE_LEAF || type > MAPLE_RANGE_WITH_GAPS))
		kti_raise(q, KTI_ECORRUPT, "its type is %d", type);
	if (radix->is_maple)
		node = kti_member(q, node, type == MAPLE_RANGE_WITH_GAPS ? "ma64" : "mr64");
	if ((kti_read(q, node, "parent") & ~flags) != parent && parent)
		kti_raise(q, KTI_ECORRUPT, "it does not link back to 0x%" PRIx64, parent);
	if (!q->error)
		radix->levels[radix->depth++] = (struct level){ .node = node, .rest = slot };
	survive(q, radix, address);
}

/* False at the end of the tree. */
static bool next_slot(struct kti_query *q, struct radix *radix, struct slot *slot)
{
	if (radix->root.value) {
		*slot = radix->root;
		radix->root.value = 0;
		return true;
	}
	for (; radix->depth && !q->error; radix->depth--) {
		struct level *level = &radix->levels[radix->depth - 1];

		if (level->has_ended)
			continue;
		*slot = radix->is_maple ? next_in_maple(q, level) : next_in_xarray(q, level);
		if (!q->error)
			return true;
		survive(q, radix, level->node.address);
	}
	return false;
}

static bool advance(struct kti_query *q, struct kti_iterator *self)
{
	struct radix *radix = (struct radix *)self;

	for (struct slot slot; next_slot(q, radix, &slot);) {
		if (slot.is_node) {
			descend(q, radix, slot);
		} else if (slot.value && !(slot.value & TAG_BITS)) {
			self->object.address = slot.value;
			self->key = slot.first;
			return true;
		}
	}
	return false;
}

struct kti_iterator *kti_radix(struct kti_query *q, struct kti_object tree, struct kti_type *entry)
{
	bool is_maple = kti_has(tree, "ma_root");
	uint64_t root = kti_read(q, tree, is_maple ? "ma_root" : "xa_head");
	struct radix *radix = kti_iterator_new(q, sizeof(*radix), advance, NULL);

	if (!radix)
		return NULL;
	radix->iterator.object = kti_object_at(q->program, entry, 0);
	radix->is_maple = is_maple;
	radix->root = (struct slot){ root, 0, UINT64_MAX, is_node(root) };
	return kti_named(&radix->iterator, "the tree");
}
