#include "inspect/os/linux/mm/vma.h"

#include "inspect/os/linux/sched/rss.h"

struct vmas {
	struct kti_iterator iterator;
	uint64_t expected;
	bool is_damaged;
};

/* A tree that has lost a node can still look sound, so the mm's own count is checked at the end. */
static bool next_vma(struct kti_query *q, struct kti_iterator *self)
{
	struct vmas *vmas = (struct vmas *)self;
	size_t damage = q->damage;
	bool is_found = kti_next(q, self->source, &self->object);

	vmas->is_damaged |= q->damage > damage;
	if (!is_found && !vmas->is_damaged && self->count != vmas->expected)
		kti_raise(q, KTI_ECORRUPT, "its mm counts %" PRIu64 " areas, and has %zu",
			  vmas->expected, self->count);
	return is_found;
}

struct kti_iterator *kti_linux_vmas(struct kti_query *q, struct kti_object task)
{
	struct kti_object mm = kti_linux_process_mm(q, task);

	if (!mm.address)
		return NULL;

	uint64_t expected = kti_read(q, mm, "map_count");
	struct kti_iterator *areas =
		kti_has(mm, "mm_mt")
			? kti_radix(q, kti_member(q, mm, "mm_mt"),
				    kti_struct_at(q, "vm_area_struct", 0).type)
			: kti_chain(q, kti_member(q, mm, "mmap"), "vm_area_struct", "vm_next");
	struct vmas *self = kti_iterator_new(q, sizeof(*self), next_vma, areas);

	if (self)
		self->expected = expected;
	return kti_named((struct kti_iterator *)self, "the mappings");
}

const struct kti_subject kti_linux_vma_subject = {
	.walkers = KTI_WALKERS({ .name = "vma",
				 .summary = "a task's mappings",
				 .takes = "task_struct",
				 .yields = "vm_area_struct",
				 .brief = "start=(void *)vm_start end=(void *)vm_end",
				 .from = kti_linux_vmas }),
};
