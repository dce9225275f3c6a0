/* Work items. A struct pool_workqueue joins a workqueue to one pool of workers. An item waits there
 * as inactive while max_active others are ahead of it, and then in the pool as pending. */
#include "inspect/os/linux/sched/workqueues.h"

#include <stdlib.h>

#include "inspect/model/view.h"
#include "inspect/os/linux/lib/callback.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/sched/runnable.h"
#include "inspect/os/linux/time/timers.h"

#define NS_PER_SECOND 1000000000
/* The defaults of the kernel's own watchdogs, for a stalled pool and for a blocked task. */
#define STALLED_SECONDS 30
#define HUNG_SECONDS 120

/* ---- Walks */

struct kti_iterator *kti_linux_workqueues(struct kti_query *q)
{
	return kti_named(kti_list(q, kti_global(q, "workqueues", "struct list_head"),
				  "workqueue_struct", "list"),
			 "the list of workqueues");
}

struct kti_iterator *kti_linux_worker_pools(struct kti_query *q)
{
	struct kti_object tree =
		kti_member(q, kti_global(q, "worker_pool_idr", "struct idr"), "idr_rt");

	if (!kti_read(q, tree, "xa_head"))
		kti_raise(q, KTI_ECORRUPT, "the dump is damaged: it has no worker pools");
	return kti_named(kti_radix(q, tree, kti_struct_at(q, "worker_pool", 0).type),
			 "the worker pools");
}

struct kti_iterator *kti_linux_workers(struct kti_query *q, struct kti_object pool)
{
	return kti_named(kti_list(q, kti_member(q, pool, "workers"), "worker", "node"),
			 "a pool's workers");
}

static struct kti_iterator *items_on(struct kti_query *q, struct kti_object holder,
				     const char *list)
{
	return kti_named(kti_list(q, kti_member(q, holder, list), "work_struct", "entry"),
			 "a list of work items");
}

struct kti_iterator *kti_linux_pending_work(struct kti_query *q, struct kti_object pool)
{
	return items_on(q, pool, "worklist");
}

static struct kti_iterator *inactive_work(struct kti_query *q, struct kti_object link)
{
	return items_on(q, link, "inactive_works|delayed_works");
}

struct kti_iterator *kti_linux_links_of(struct kti_query *q, struct kti_object queue)
{
	return kti_named(kti_list(q, kti_member(q, queue, "pwqs"), "pool_workqueue", "pwqs_node"),
			 "a workqueue's pools");
}

/* ---- Items */

/* In the order in which they are shown. */
enum state {
	RUNNING,
	PENDING,
	INACTIVE,
	DELAYED,
	IDLE
};

struct item {
	enum state state;
	struct kti_object queue, work;  /* a running item's function may have freed `work` */
	struct kti_object pool, worker; /* each has the address 0 if there is none */
	struct kti_linux_callback callback;
	int64_t age_ns; /* negative if it is not known */
	int64_t due_ns;
	size_t position;
};

struct listing {
	struct kti_linux_moment now;
	KTI_VECTOR(struct item) items;
};

static void add_item(struct kti_query *q, struct listing *all, struct item item)
{
	item.position = all->items.count;
	if (!q->error)
		*KTI_PUSH(q->arena, &all->items) = item;
}

/* A queued item's `data` points to its struct pool_workqueue, above the flags and the colour. */
struct kti_object kti_linux_link_of(struct kti_query *q, struct kti_object work)
{
	uint64_t bits = kti_constant(q, "WORK_STRUCT_COLOR_SHIFT") +
			kti_constant(q, "WORK_STRUCT_COLOR_BITS");
	uint64_t data =
		kti_read_at(q, kti_member(q, work, "data").address, q->program->arch->word_size);

	return kti_struct_at(q, "pool_workqueue", data & UINT64_MAX << (bits & 63));
}

static void add_queued(struct kti_query *q, struct listing *all, struct item item)
{
	struct kti_object link = kti_linux_link_of(q, item.work);

	if (kti_read(q, link, "pool") != item.pool.address)
		kti_raise(q, KTI_ECORRUPT, "it does not belong to the pool that has it");
	item.queue = kti_follow(q, link, "wq");
	item.callback = kti_linux_callback(q, item.work, "func");
	/* That is a rescuer's bookmark, and never runs. */
	if (!kti_linux_calls(item.callback, "mayday_cursor_func"))
		add_item(q, all, item);
}

static int64_t time_since(struct kti_query *q, const struct listing *all, struct kti_object object,
			  const char *member)
{
	int64_t until = kti_linux_until_jiffy(q, &all->now, object, member);

	return until < 0 ? -until : 0;
}

/* Only the newest kernels note when an item starts. In the others, it is at least as old as its
 * worker's sleep and, where they count that, the CPU time that it has used. */
static int64_t running_age(struct kti_query *q, const struct listing *all, struct kti_object worker)
{
	if (kti_has(worker, "current_start"))
		return time_since(q, all, worker, "current_start");

	struct kti_object task = kti_follow(q, worker, "task");
	uint64_t age = task.address ? kti_linux_time_off_cpu(q, &all->now, task) : 0;

	if (task.address && kti_has(worker, "current_at"))
		age += kti_read(q, task, "se.sum_exec_runtime") - kti_read(q, worker, "current_at");
	return age ? (int64_t)age : KTI_UNKNOWN;
}

static void add_pool(struct kti_query *q, struct listing *all, struct kti_object pool)
{
	KTI_FOR(q, worker, kti_linux_workers(q, pool)) {
		if (!kti_read(q, worker, "current_work"))
			continue;
		add_item(q, all,
			 (struct item){ .state = RUNNING,
					kti_follow(q, worker, "current_pwq.wq"),
					kti_follow(q, worker, "current_work"),
					pool,
					worker,
					kti_linux_callback(q, worker, "current_func"),
					running_age(q, all, worker) });
		KTI_FOR(q, work, items_on(q, worker, "scheduled"))
			add_queued(q, all,
				   (struct item){ PENDING, .work = work, .pool = pool,
						  .worker = worker, .age_ns = KTI_UNKNOWN });
	}
	/* The stamp is from when the pool last took an item or got its first, so it dates the
	 * first. */
	KTI_FOR(q, work, kti_linux_pending_work(q, pool))
		add_queued(
			q, all,
			(struct item){
				PENDING, .work = work, .pool = pool,
				.age_ns = KTI_KEY(work)
						  ? KTI_UNKNOWN
						  : time_since(q, all, pool,
							       "last_progress_ts|watchdog_ts") });
}

static void add_inactive(struct kti_query *q, struct listing *all, struct kti_object queue)
{
	KTI_FOR(q, link, kti_linux_links_of(q, queue))
		KTI_FOR(q, work, inactive_work(q, link))
			add_queued(q, all,
				   (struct item){ INACTIVE, .work = work,
						  .pool = kti_follow(q, link, "pool"),
						  .age_ns = KTI_UNKNOWN });
}

static void add_delayed(struct kti_query *q, struct listing *all)
{
	KTI_FOR(q, timer, kti_linux_timers(q)) {
		struct kti_object delayed = kti_linux_delayed_work_of(q, timer);

		if (delayed.address)
			add_item(q, all,
				 (struct item){ DELAYED, kti_follow(q, delayed, "wq"),
						kti_member(q, delayed, "work"),
						.callback =
							kti_linux_callback(q, delayed, "work.func"),
						.age_ns = KTI_UNKNOWN,
						.due_ns = kti_linux_until_jiffy(q, &all->now, timer,
										"expires") });
	}
}

static void add_idle(struct kti_query *q, struct listing *all, kti_objects queues)
{
	struct kti_map busy = { 0 };

	KTI_EACH(item, &all->items)
		kti_map_add(&busy, NULL, item->queue.address, all);
	KTI_EACH(queue, &queues)
		if (!kti_map_get(&busy, NULL, queue->address))
			add_item(q, all, (struct item){ IDLE, *queue, .age_ns = KTI_UNKNOWN });
	kti_map_free(&busy);
}

/* ---- The view */

/* Waiting items keep the order in which they will run. */
static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	if (a->state != b->state)
		return KTI_COMPARE(a->state, b->state);
	if (a->state == RUNNING && a->age_ns != b->age_ns)
		return KTI_COMPARE(b->age_ns, a->age_ns);
	return a->due_ns != b->due_ns ? KTI_COMPARE(a->due_ns, b->due_ns)
				      : KTI_COMPARE(a->position, b->position);
}

/* flush_work() queues a barrier behind the item, and sleeps until that has run. */
static int64_t flusher_of(struct kti_query *q, const struct item *item)
{
	if (item->state == RUNNING || !kti_linux_calls(item->callback, "wq_barrier_func"))
		return KTI_UNKNOWN;

	uint64_t offset = kti_shape_of(q, "wq_barrier", "work").node.address;

	return (int64_t)kti_read(q, kti_struct_at(q, "wq_barrier", item->work.address - offset),
				 "task.pid");
}

static void put_item(struct kti_query *q, struct kti_rows *out, const struct item *item)
{
	static const char *const states[] = { "running", "pending", "inactive", "delayed", "idle" };

	KTI_CELL(out, "workqueue", kti_linux_read_name(q, item->queue, "name"));
	KTI_CELL(out, "workqueue_address", item->queue.address);
	KTI_CELL(out, "state", states[item->state]);
	if (item->state == IDLE)
		return;
	KTI_CELL(out, "address", item->work.address);
	KTI_CELL(out, "function", item->callback.function);
	KTI_CELL(out, "module", item->callback.module);
	KTI_CELL(out, "flusher", flusher_of(q, item));
	if (item->state == RUNNING && item->age_ns < 0)
		kti_cell_unknown(out, "age_ns", "this kernel does not note when an item starts");
	else
		KTI_CELL(out, "age_ns", item->age_ns);
	if (item->state == DELAYED)
		KTI_CELL(out, "due_ns", item->due_ns);
	if (item->pool.address) {
		KTI_CELL(out, "pool", kti_read(q, item->pool, "id"));
		KTI_CELL(out, "cpu", (int64_t)kti_read(q, item->pool, "cpu"));
	}
	/* The worker of a WQ_BH workqueue is a softirq, and has no task. */
	if (item->worker.address && kti_read(q, item->worker, "task"))
		KTI_CELL(out, "tid", kti_read(q, item->worker, "task.pid"));
}

static void list_items(struct kti_query *q, struct kti_rows *out)
{
	struct listing all = { .now = kti_linux_moment(q) };
	kti_objects queues = { 0 };

	KTI_FOR(q, pool, kti_linux_worker_pools(q))
		add_pool(q, &all, pool);
	KTI_FOR(q, queue, kti_linux_workqueues(q)) {
		*KTI_PUSH(q->arena, &queues) = queue;
		add_inactive(q, &all, queue);
	}
	add_delayed(q, &all);
	/* A workqueue whose items were lost would pass for idle. */
	if (kti_option_given(out->args, "all") && !q->damage)
		add_idle(q, &all, queues);
	if (q->error)
		return;
	KTI_SORT(&all.items, compare_items);
	KTI_EACH(item, &all.items) {
		put_item(q, out, item);
		if (!kti_end_row(out))
			break;
	}
}

static const struct kti_view workqueues = {
	.name = "workqueues",
	.group = KTI_GROUP_SYSTEM,
	.summary = "work items: the running, the pending, the inactive and the delayed",
	.details =
		"A pending item waits for a worker, an inactive one for its workqueue's max_active, and a\n"
		"delayed one for its timer. AGE is a lower bound. Of the waiting items, only the first of\n"
		"each pool has one.\n",
	.options = KTI_OPTIONS(
		{ "all", KTI_FLAG, .help = "add a row for each workqueue that has no item" }),
	.columns = KTI_COLUMNS(
		{ "workqueue", KTI_AS_TEXT },
		{ "state", KTI_AS_TEXT, .help = "running, pending, inactive, delayed or idle" },
		{ "age_ns", KTI_AS_DURATION, .help = "at least how long it has run or waited" },
		{ "due_ns", KTI_AS_SIGNED_DURATION,
		  .help = "from the crash until a delayed item is queued" },
		{ "pool", KTI_AS_NUMBER, .help = "the id of its pool of workers" },
		{ "cpu", KTI_AS_NUMBER, .help = "of a pool that is bound to one" },
		{ "tid", KTI_AS_NUMBER, .title = "WORKER", .help = "of the worker that has it" },
		{ "flusher", KTI_AS_NUMBER,
		  .help = "of a barrier: the thread that waits for the item before it" },
		{ "module", KTI_AS_TEXT }, { "function", KTI_AS_TEXT },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct work_struct",
		  .json_only = true },
		{ "workqueue_address", KTI_AS_ADDRESS, .help = "of its struct workqueue_struct",
		  .json_only = true }),
	.if_empty = "no workqueue has an item",
	.rows = list_items,
};

/* ---- The hint */

static bool is_empty(struct kti_query *q, struct kti_iterator *items)
{
	KTI_FOR(q, item, items)
		return false;
	return true;
}

/* Some items run for ever by design, so a long one is a suspect only if it holds others up. */
static bool is_stuck(struct kti_query *q, const struct item *item)
{
	if (item->state == PENDING)
		return item->age_ns / NS_PER_SECOND >= STALLED_SECONDS;
	return item->age_ns / NS_PER_SECOND >= HUNG_SECONDS &&
	       !(is_empty(q, items_on(q, item->worker, "scheduled")) &&
		 is_empty(q, inactive_work(q, kti_follow(q, item->worker, "current_pwq"))));
}

static void check(struct kti_query *q, const struct kti_evidence *evidence, kti_hints *hints)
{
	struct kti_query quiet = { .program = q->program, .arena = q->arena };
	struct listing all = { .now = kti_linux_moment(&quiet) };
	const struct item *worst = NULL;
	size_t count = 0;

	(void)evidence;
	KTI_FOR(&quiet, pool, kti_linux_worker_pools(&quiet))
		add_pool(&quiet, &all, pool);
	KTI_EACH(item, &all.items) {
		if (!is_stuck(&quiet, item))
			continue;
		count++;
		worst = !worst || item->age_ns > worst->age_ns ? item : worst;
	}

	const char *queue = worst ? kti_linux_read_name(&quiet, worst->queue, "name") : NULL;

	if (kti_succeeded(quiet.error) && !quiet.damage && worst)
		*KTI_PUSH(q->arena, hints) = (struct kti_hint){
			"stuck_work",
			kti_arena_format(q->arena,
					 "%s has %s workqueue \"%s\" for at least %" PRId64 " s",
					 worst->callback.function,
					 worst->state == RUNNING ? "held up" : "waited in", queue,
					 worst->age_ns / NS_PER_SECOND),
			KTI_UNKNOWN, count, .next = "workqueues"
		};
}

const struct kti_subject kti_linux_workqueues_subject = {
	.views = KTI_VIEWS(&workqueues),
	.walkers = KTI_WALKERS({ .name = "workqueue",
				 .summary = "every workqueue",
				 .yields = "workqueue_struct",
				 .brief = "name",
				 .all = kti_linux_workqueues },
			       { .name = "worker_pool",
				 .summary = "the pools of workers that workqueues share",
				 .yields = "worker_pool",
				 .key = "id",
				 .brief = "cpu nr_workers nr_idle",
				 .all = kti_linux_worker_pools },
			       { .name = "worker",
				 .summary = "a pool's workers",
				 .takes = "worker_pool",
				 .yields = "worker",
				 .brief = "id current_func",
				 .from = kti_linux_workers },
			       { .name = "work",
				 .summary = "the items that wait for a pool's workers",
				 .takes = "worker_pool",
				 .yields = "work_struct",
				 .brief = "func",
				 .from = kti_linux_pending_work }),
	.check = check,
};
