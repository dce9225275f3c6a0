#include "inspect/os/linux/sched/rss.h"

#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/sched/tasks.h"

enum {
	ANON,
	FILE_BACKED,
	SHMEM,
	SWAP,
	KINDS
};

struct kti_object kti_linux_mm_user(struct kti_query *q, struct kti_object task)
{
	if (!(kti_read(q, task, "flags") & KTI_PF_KTHREAD)) {
		if (kti_read(q, task, "mm"))
			return task;
		KTI_FOR(q, thread, kti_linux_thread_group(q, task))
			if (kti_read(q, thread, "mm"))
				return thread;
	}
	task.address = 0;
	return task;
}

struct kti_object kti_linux_process_mm(struct kti_query *q, struct kti_object task)
{
	struct kti_object user = kti_linux_mm_user(q, task);

	return user.address ? kti_follow(q, user, "mm") : kti_struct_at(q, "mm_struct", 0);
}

/* What is the same for every process. */
struct kti_linux_rss_layout {
	uint64_t indexes[KINDS];
	KTI_VECTOR(uint64_t) cpu_offsets; /* only where the counters are per CPU */
};

static const struct kti_linux_rss_layout *layout_of(struct kti_query *q, struct kti_object mm)
{
	static const char *const names[KINDS] = { "MM_ANONPAGES", "MM_FILEPAGES", "MM_SHMEMPAGES",
						  "MM_SWAPENTS" };
	struct kti_linux *kernel = kti_linux_of(q->program);
	size_t damage = q->damage;

	if (kernel->rss_layout)
		return kernel->rss_layout;

	struct kti_linux_rss_layout *layout =
		KTI_NEW(&q->program->arena, struct kti_linux_rss_layout);

	for (int kind = 0; kind < KINDS; kind++)
		layout->indexes[kind] = kti_constant(q, names[kind]);
	if (kti_has(mm, "rss_stat[0].counters"))
		KTI_FOR(q, copy, kti_linux_copies(q, kti_object_at(q->program, &kti_void, 0)))
			*KTI_PUSH(&q->program->arena, &layout->cpu_offsets) = copy.address;
	if (!q->error && q->damage == damage)
		kernel->rss_layout = layout;
	return layout;
}

static void add_cache(struct kti_query *q, struct kti_object thread, const uint64_t *indexes,
		      uint64_t *pages)
{
	struct kti_object cache = kti_member(q, thread, "rss_stat.count");

	for (int kind = 0; kind < KINDS; kind++)
		pages[kind] += kti_read(q, kti_element(q, cache, indexes[kind]), "");
}

/* Before Linux 6.2, each thread counted up to 64 faults by itself. */
static void add_thread_caches(struct kti_query *q, struct kti_object task, const uint64_t *indexes,
			      uint64_t *pages)
{
	if (kti_read(q, task, "signal.nr_threads") == 1) {
		add_cache(q, task, indexes, pages);
		return;
	}
	KTI_FOR(q, thread, kti_linux_thread_group(q, task))
		add_cache(q, thread, indexes, pages);
}

static uint64_t count_pages(struct kti_query *q, const struct kti_linux_rss_layout *layout,
			    struct kti_object mm, int kind)
{
	bool is_per_cpu = kti_has(mm, "rss_stat[0]");
	struct kti_object counter =
		kti_element(q, kti_member(q, mm, is_per_cpu ? "rss_stat" : "rss_stat.count"),
			    layout->indexes[kind]);
	uint64_t pages = kti_read(q, counter, is_per_cpu ? "count" : "counter");

	if (!layout->cpu_offsets.count)
		return pages;

	struct kti_object share = kti_follow(q, counter, "counters");

	KTI_EACH(offset, &layout->cpu_offsets)
		pages += kti_read(q, kti_object_beside(share, share.type, share.address + *offset),
				  "");
	return pages;
}

struct kti_linux_rss kti_linux_rss(struct kti_query *q, struct kti_object task)
{
	uint64_t pages[KINDS], bytes[KINDS];
	size_t damage = q->damage;
	struct kti_object mm = kti_linux_process_mm(q, task);

	if (!mm.address)
		return (struct kti_linux_rss){ 0 };

	const struct kti_linux_rss_layout *layout = layout_of(q, mm);

	for (int kind = 0; kind < KINDS; kind++)
		pages[kind] = count_pages(q, layout, mm, kind);
	if (kti_has(task, "rss_stat"))
		add_thread_caches(q, task, layout->indexes, pages);
	if (q->damage > damage)
		kti_raise(q, KTI_ECORRUPT, "some of the RSS counters are lost");
	/* A sum that is taken during an update can be just under 0. */
	for (int kind = 0; kind < KINDS; kind++)
		bytes[kind] = q->error || (int64_t)pages[kind] < 0
				      ? 0
				      : pages[kind] * kti_linux_of(q->program)->page_size;
	return (struct kti_linux_rss){
		.anon = bytes[ANON],
		.file = bytes[FILE_BACKED],
		.shmem = bytes[SHMEM],
		.total = bytes[ANON] + bytes[FILE_BACKED] + bytes[SHMEM],
		.swap = bytes[SWAP],
	};
}
