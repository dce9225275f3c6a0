#include "inspect/os/linux/time/timers.h"

#include <stdlib.h>

#include "inspect/model/view.h"
#include "inspect/os/linux/lib/callback.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"

/* These are macros, which no debug information has. They have not changed since 4.8. */
enum {
	TIMER_DEFERRABLE = 0x80000,
	TIMER_ARRAYSHIFT = 22, /* the flags have the timer's bucket from this bit up */
	BUCKETS_PER_LEVEL = 64,
	LEVEL_SHIFT = 3, /* a level's buckets are 8 times as coarse as those of the one below */
};

/* A timer that is late by no more than this is merely about to fire. */
#define GRACE_TICKS 2

/* ---- Walks */

static struct kti_iterator *all_of(struct kti_query *q, struct kti_object array)
{
	return kti_elements(q, array, kti_type_strip(array.type)->length);
}

static struct kti_iterator *timers_in_bucket(struct kti_query *q, struct kti_object head)
{
	return kti_read(q, head, "first")
		       ? kti_named(kti_hlist(q, head, "timer_list", "entry"), "a bucket of timers")
		       : NULL;
}

static struct kti_iterator *timers_in_wheel(struct kti_query *q, struct kti_object wheel)
{
	kti_linux_read_intact(q, wheel, "clk");
	return kti_nested(q, all_of(q, kti_member(q, wheel, "vectors")), timers_in_bucket);
}

static struct kti_iterator *timers_in_wheels(struct kti_query *q, struct kti_object wheels)
{
	return kti_nested(q, all_of(q, wheels), timers_in_wheel);
}

static struct kti_iterator *clocks_of(struct kti_query *q, struct kti_object bases)
{
	return all_of(q, kti_member(q, bases, "clock_base"));
}

/* The soonest comes first. */
static struct kti_iterator *hrtimers_on_clock(struct kti_query *q, struct kti_object clock)
{
	kti_linux_read_intact(q, clock, "cpu_base");
	return kti_named(
		kti_rbtree(
			q,
			kti_member(q, clock, "active.rb_root.rb_root.rb_node|active.head.rb_node"),
			"hrtimer", "node.node.node|node.node"),
		"a tree of hrtimers");
}

static struct kti_iterator *hrtimers_on_clocks(struct kti_query *q, struct kti_object bases)
{
	return kti_nested(q, clocks_of(q, bases), hrtimers_on_clock);
}

/* Where BTF lacks the array's type: a kernel that can stop its tick has a second wheel for the
 * timers that may be put off, and one that migrates timers has a third. */
static struct kti_object timer_bases(struct kti_query *q)
{
	return kti_global(
		q, "timer_bases",
		kti_program_symbol(q->program, "tmigr_handle_remote") ? "struct timer_base [3]"
		: kti_program_symbol(q->program, "timer_clear_idle")  ? "struct timer_base [2]"
								      : "struct timer_base [1]");
}

static struct kti_object hrtimer_bases(struct kti_query *q)
{
	return kti_global(q, "hrtimer_bases", "struct hrtimer_cpu_base");
}

/* The source is kti_nested over the CPUs, whose own source has the CPU for its key. */
static bool next_by_cpu(struct kti_query *q, struct kti_iterator *self)
{
	if (!kti_next(q, self->source, &self->object))
		return false;
	self->key = self->source->source->key;
	return true;
}

static struct kti_iterator *by_cpu(struct kti_query *q, struct kti_object variable,
				   kti_iterator_fn *open)
{
	return kti_iterator_new(q, sizeof(struct kti_iterator), next_by_cpu,
				kti_nested(q, kti_linux_copies(q, variable), open));
}

struct kti_iterator *kti_linux_timers(struct kti_query *q)
{
	return by_cpu(q, timer_bases(q), timers_in_wheels);
}

struct kti_iterator *kti_linux_hrtimers(struct kti_query *q)
{
	return by_cpu(q, hrtimer_bases(q), hrtimers_on_clocks);
}

/* The `struct tag` whose member "timer" this is. */
static struct kti_object owner_of(struct kti_query *q, struct kti_object timer, const char *tag)
{
	return kti_struct_at(q, tag, timer.address - kti_shape_of(q, tag, "timer").node.address);
}

struct kti_object kti_linux_delayed_work_of(struct kti_query *q, struct kti_object timer)
{
	return kti_linux_calls(kti_linux_callback(q, timer, "function"), "delayed_work_timer_fn")
		       ? owner_of(q, timer, "delayed_work")
		       : kti_struct_at(q, "delayed_work", 0);
}

/* ---- Expiry */

static int64_t hrtimer_due(struct kti_query *q, const struct kti_linux_moment *now,
			   struct kti_object timer)
{
	uint64_t expires = kti_read(q, timer, "node.expires");

	return expires == INT64_MAX
		       ? INT64_MAX
		       : (int64_t)(expires - kti_read(q, timer, "base.offset") - now->monotonic_ns);
}

static int64_t grace_ns(const struct kti_linux_moment *now)
{
	return (int64_t)(GRACE_TICKS * now->tick_ns);
}

/* Only the monotonic clock counts: a step of any other makes its timers overdue at once. */
uint64_t kti_linux_tick_delay(struct kti_query *q, const struct kti_linux_moment *now, unsigned cpu)
{
	struct kti_object clocks =
		kti_member(q, kti_per_cpu(q, hrtimer_bases(q), cpu), "clock_base");
	struct kti_object clock = kti_element(q, clocks, kti_constant(q, "HRTIMER_BASE_MONOTONIC"));

	KTI_FOR(q, first, hrtimers_on_clock(q, clock)) {
		int64_t due = hrtimer_due(q, now, first);

		return due < -grace_ns(now) ? -(uint64_t)due : 0;
	}
	return 0;
}

/* ---- The view */

/* In the order in which they are shown. */
enum state {
	RUNNING,
	OVERDUE,
	PENDING,
	DEFERRED
};

struct timer {
	struct kti_object object;
	unsigned cpu;
	bool is_hrtimer;
	enum state state;
	int64_t due_ns;
};

struct listing {
	struct kti_linux_moment now;
	KTI_VECTOR(struct timer) timers;
};

/* The wheel fires a timer at the end of its bucket, and a deferrable one only on a busy CPU. */
static enum state wheel_state(struct kti_query *q, const struct kti_linux_moment *now,
			      struct kti_object timer, int64_t due_ns)
{
	uint32_t flags = (uint32_t)kti_read(q, timer, "flags");
	unsigned level = KTI_MIN((flags >> TIMER_ARRAYSHIFT) / BUCKETS_PER_LEVEL, 8);

	if (due_ns >= -(int64_t)(now->tick_ns << (level * LEVEL_SHIFT)) - grace_ns(now))
		return PENDING;
	return flags & TIMER_DEFERRABLE ? DEFERRED : OVERDUE;
}

static void add_timer(struct kti_query *q, struct listing *all, struct kti_object object,
		      uint64_t cpu, bool is_running)
{
	struct timer timer = { object, (unsigned)cpu, kti_has(object, "base"), RUNNING, 0 };

	if (!object.address)
		return;
	timer.due_ns = timer.is_hrtimer ? hrtimer_due(q, &all->now, object)
					: kti_linux_until_jiffy(q, &all->now, object, "expires");
	if (!is_running && timer.is_hrtimer)
		timer.state = timer.due_ns < -grace_ns(&all->now) ? OVERDUE : PENDING;
	else if (!is_running)
		timer.state = wheel_state(q, &all->now, object, timer.due_ns);
	if (!q->error)
		*KTI_PUSH(q->arena, &all->timers) = timer;
}

static int compare_timers(const void *left, const void *right)
{
	const struct timer *a = left, *b = right;

	return a->state != b->state     ? KTI_COMPARE(a->state, b->state)
	       : a->due_ns != b->due_ns ? KTI_COMPARE(a->due_ns, b->due_ns)
					: KTI_COMPARE(a->object.address, b->object.address);
}

static void find_timers(struct kti_query *q, struct listing *all)
{
	KTI_FOR(q, wheels, kti_linux_copies(q, timer_bases(q)))
		KTI_FOR(q, wheel, all_of(q, wheels))
			add_timer(q, all, kti_follow(q, wheel, "running_timer"), KTI_KEY(wheels),
				  true);
	KTI_FOR(q, bases, kti_linux_copies(q, hrtimer_bases(q)))
		KTI_FOR(q, clock, clocks_of(q, bases))
			add_timer(q, all, kti_follow(q, clock, "running"), KTI_KEY(bases), true);
	KTI_FOR(q, timer, kti_linux_timers(q))
		add_timer(q, all, timer, KTI_KEY(timer), false);
	KTI_FOR(q, timer, kti_linux_hrtimers(q))
		add_timer(q, all, timer, KTI_KEY(timer), false);
	KTI_SORT(&all->timers, compare_timers);
}

static const char *clock_name(struct kti_query *q, const struct timer *timer)
{
	/* By clockid_t, which is part of the system call interface. */
	static const char *const names[] = { "realtime",
					     "monotonic", [7] = "boottime", [11] = "tai" };
	uint64_t id = timer->is_hrtimer ? kti_read(q, timer->object, "base.clockid") : 0;

	return !timer->is_hrtimer ? "jiffies" : id < KTI_COUNT(names) ? names[id] : NULL;
}

/* A few functions serve many timers, so say what each of those is for. */
static void put_purpose(struct kti_query *q, struct kti_rows *out, struct kti_object timer)
{
	struct kti_linux_callback callback = kti_linux_callback(q, timer, "function");
	const char *sleeper = kti_linux_calls(callback, "hrtimer_wakeup")    ? "hrtimer_sleeper"
			      : kti_linux_calls(callback, "process_timeout") ? "process_timer"
									     : NULL;

	KTI_CELL(out, "function", callback.function);
	if (sleeper) {
		struct kti_object task = kti_follow(q, owner_of(q, timer, sleeper), "task");

		if (task.address) {
			KTI_CELL(out, "tid", kti_read(q, task, "pid"));
			KTI_CELL(out, "for", kti_linux_read_name(q, task, "comm"));
		}
	} else if (kti_linux_calls(callback, "delayed_work_timer_fn")) {
		callback = kti_linux_callback(q, owner_of(q, timer, "delayed_work"), "work.func");
		KTI_CELL(out, "for", callback.function);
	}
	KTI_CELL(out, "module", callback.module);
}

static void list_timers(struct kti_query *q, struct kti_rows *out)
{
	static const char *const states[] = { "running", "overdue", "pending", "deferred" };
	struct listing all = { .now = kti_linux_moment(q) };

	find_timers(q, &all);
	if (q->error)
		return;
	KTI_EACH(timer, &all.timers) {
		KTI_CELL(out, "cpu", timer->cpu);
		KTI_CELL(out, "address", timer->object.address);
		KTI_CELL(out, "state", states[timer->state]);
		KTI_CELL(out, "clock", clock_name(q, timer));
		KTI_CELL(out, "expires", kti_read(q, timer->object, "expires|node.expires"));
		if (timer->due_ns != INT64_MAX)
			KTI_CELL(out, "due_ns", timer->due_ns);
		put_purpose(q, out, timer->object);
		if (!kti_end_row(out))
			break;
	}
}

static const struct kti_view timers = {
	.name = "timers",
	.group = KTI_GROUP_SYSTEM,
	.summary = "timers and hrtimers: the running and the overdue, then the soonest",
	.details =
		"The wheel's timers have the CLOCK jiffies, and may fire an eighth of their delay late.\n"
		"One that is deferred is past its time, but is not meant to wake an idle CPU.\n",
	.columns = KTI_COLUMNS(
		{ "cpu", KTI_AS_NUMBER },
		{ "state", KTI_AS_TEXT, .help = "running, overdue, pending or deferred" },
		{ "due_ns", KTI_AS_SIGNED_DURATION, .help = "from the crash until it expires" },
		{ "clock", KTI_AS_TEXT, .help = "jiffies, monotonic, realtime, boottime or tai" },
		{ "expires", KTI_AS_NUMBER, .help = "by that clock, in jiffies or nanoseconds",
		  .json_only = true },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct timer_list or struct hrtimer",
		  .json_only = true },
		{ "function", KTI_AS_TEXT },
		{ "module", KTI_AS_TEXT, .help = "of the function, or of the work's" },
		{ "tid", KTI_AS_NUMBER, .help = "of the thread that it will wake" },
		{ "for", KTI_AS_TEXT,
		  .help = "that thread's name, or the function of the work that it will queue" }),
	.rows = list_timers,
};

const struct kti_subject kti_linux_timers_subject = {
	.views = KTI_VIEWS(&timers),
	.walkers = KTI_WALKERS({ .name = "timer",
				 .summary = "the timers in each CPU's wheels",
				 .yields = "timer_list",
				 .key = "cpu",
				 .brief = "expires function",
				 .all = kti_linux_timers },
			       { .name = "hrtimer",
				 .summary = "each CPU's high-resolution timers",
				 .yields = "hrtimer",
				 .key = "cpu",
				 .brief = "expires=node.expires function",
				 .all = kti_linux_hrtimers }),
};
