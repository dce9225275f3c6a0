/* Flushes of workqueues. One who flushes an item queues a barrier behind it, and one who flushes a
 * whole workqueue is on that queue's list of flushers. Both then sleep on a completion. */
#include "inspect/os/linux/diagnose/sleeper.h"
#include "inspect/os/linux/lib/callback.h"
#include "inspect/os/linux/sched/workqueues.h"

struct flush {
	uint64_t object; /* the item, or the workqueue */
	const char *queue, *detail;
	uint64_t task; /* of a worker whose item must end first, or 0 */
};

static struct flush *new_flush(struct kti_query *q, struct flush flush)
{
	struct flush *kept = KTI_NEW(q->arena, struct flush);

	*kept = flush;
	return kept;
}

static const char *running_text(struct kti_query *q, struct kti_object worker)
{
	return kti_arena_format(q->arena, "%s is running",
				kti_linux_callback(q, worker, "current_func").function);
}

/* Index the barriers on a list. Each waits for the item before it, and those at the front for
 * `flush`. The others wait for `blocker` to end, if that is not 0. */
static void index_barriers(struct kti_query *q, struct kti_wait_search *search,
			   struct kti_object list, const struct flush *flush, uint64_t blocker)
{
	uint64_t work_at = kti_shape_of(q, "wq_barrier", "work").node.address;
	struct kti_object item = { 0 };

	KTI_FOR(q, work, kti_list(q, list, "work_struct", "entry")) {
		if (!kti_linux_calls(kti_linux_callback(q, work, "func"), "wq_barrier_func")) {
			item = work;
			flush = NULL;
			continue;
		}
		if (!flush && item.address)
			flush = new_flush(
				q, (struct flush){
					   item.address,
					   kti_read_text(q, kti_linux_link_of(q, item), "wq.name"),
					   kti_arena_format(
						   q->arena, "%s has not started",
						   kti_linux_callback(q, item, "func").function),
					   blocker });

		struct kti_object barrier = kti_struct_at(q, "wq_barrier", work.address - work_at);

		if (!q->error)
			kti_remember(search, "flush", kti_member(q, barrier, "done").address,
				     (uintptr_t)flush);
	}
}

/* Whether the worker's item is the only one that its struct pool_workqueue may have active. */
static bool runs_alone(struct kti_query *q, struct kti_object link)
{
	return kti_read(q, link, "max_active|wq.max_active") == 1 &&
	       kti_read(q, link, "nr_active") == 1;
}

/* A flush waits for the items of one colour, and each later flush waits for that one. */
static bool delays_flush(struct kti_query *q, struct kti_object worker)
{
	struct kti_object link = kti_follow(q, worker, "current_pwq");
	int64_t colour = (int64_t)kti_read(q, link, "flush_color");

	if (colour < 0)
		return false;
	return kti_has(worker, "current_color")
		       ? kti_read(q, worker, "current_color") == (uint64_t)colour
		       : runs_alone(q, link);
}

static void index_worker(struct kti_query *q, struct kti_wait_search *search,
			 struct kti_object worker)
{
	struct kti_object link = kti_follow(q, worker, "current_pwq");
	struct flush flush = { kti_read(q, worker, "current_work"),
			       kti_read_text(q, link, "wq.name"), running_text(q, worker),
			       kti_read(q, worker, "task") };

	index_barriers(q, search, kti_member(q, worker, "scheduled"), new_flush(q, flush),
		       flush.task);
	if (runs_alone(q, link))
		kti_remember(search, "sole worker", link.address, flush.task);
	flush.object = kti_read(q, link, "wq");
	if (delays_flush(q, worker) && !q->error)
		kti_remember(search, "flush", flush.object, (uintptr_t)new_flush(q, flush));
}

static void index_flusher(struct kti_query *q, struct kti_wait_search *search,
			  struct kti_object queue, struct kti_object flusher)
{
	uint64_t flush = kti_recall(search, "flush", queue.address);

	if (!flush)
		flush = (uintptr_t)new_flush(
			q,
			(struct flush){ queue.address, .queue = kti_read_text(q, queue, "name") });
	if (!q->error)
		kti_remember(search, "flush", kti_member(q, flusher, "done").address, flush);
}

static void index_queue(struct kti_query *q, struct kti_wait_search *search,
			struct kti_object queue)
{
	static const char *const lists[] = { "flusher_queue", "flusher_overflow" };

	KTI_FOR(q, link, kti_linux_links_of(q, queue))
		index_barriers(q, search, kti_member(q, link, "inactive_works|delayed_works"), NULL,
			       kti_recall(search, "sole worker", link.address));
	if (!kti_read(q, queue, "first_flusher"))
		return;
	index_flusher(q, search, queue, kti_follow(q, queue, "first_flusher"));
	for (size_t i = 0; i < KTI_COUNT(lists); i++)
		KTI_FOR(q, flusher,
			kti_list(q, kti_member(q, queue, lists[i]), "wq_flusher", "list"))
			index_flusher(q, search, queue, flusher);
}

static void index_flushes(struct kti_query *q, struct kti_wait_search *search)
{
	KTI_FOR(q, pool, kti_linux_worker_pools(q)) {
		KTI_FOR(q, worker, kti_linux_workers(q, pool))
			if (kti_read(q, worker, "current_work"))
				index_worker(q, search, worker);
		index_barriers(q, search, kti_member(q, pool, "worklist"), NULL, 0);
	}
	KTI_FOR(q, queue, kti_linux_workqueues(q))
		index_queue(q, search, queue);
}

void kti_linux_explain_flush(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	static const char *const flushers[] = { "flush_work*", "__flush_work*", "__cancel_work*",
						"drain_workqueue*", NULL };
	struct kti_thread *thread = sleeper->thread;

	if (!thread->waits_for || !kti_sleeps_in(q, sleeper, flushers))
		return;
	if (kti_must_index(sleeper->search, "flush"))
		index_flushes(q, sleeper->search);

	const struct flush *flush =
		kti_map_get(&sleeper->search->indexes, "flush", thread->waits_for);

	if (!flush)
		return;
	thread->waits_for = flush->object;
	thread->owner = kti_tid_at(sleeper->search, flush->task);
	thread->wait.kind = "flush";
	thread->wait.label = flush->queue;
	thread->wait.detail = flush->detail;
}
