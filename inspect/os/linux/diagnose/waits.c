/* What each task waits for. The functions on its stack tell the kind of wait, and those of
 * sleeper.h then find the object and its holder. */
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/progress.h"
#include "inspect/os/linux/diagnose/sleeper.h"
#include "inspect/os/linux/sched/details.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/sched/threads.h"

#define TICK_NS 10000000 /* the longest, by which the monotonic clock may lag */

/* A function belongs to the first row that fits it. One with a `name` is a wait's own, and one
 * without has asked to wait. */
/* clang-format off */
static const struct wait_kind {
	const char *name;
	const char *functions[8];
	kti_explain_fn *lock;    /* a sleeper in them is on the list of a lock, or the dump is damaged */
	kti_explain_fn *explain; /* may find nothing */
	bool is_interruptible;   /* `explain` is for such a sleep too */
	bool spins;              /* a task in these functions may be on a CPU */
	bool is_qspinlock;
} kinds[] = {
	{ "spinlock", { "queued_spin_lock_slowpath*", "native_queued_spin_lock_slowpath*",
			"__pv_queued_spin_lock_slowpath*" }, .spins = true, .is_qspinlock = true },
	{ "spinlock", { "queued_read_lock_slowpath*", "queued_write_lock_slowpath*",
			"arch_spin_lock_wait*", "arch_read_lock_wait*", "arch_write_lock_wait*" }, .spins = true },
	{ "spinlock", .functions = { "rt_spin_lock*", "rtlock_slowlock*", "_raw_*", "do_raw_*" } },
	{ "mutex", { "mutex_spin_on_owner*" }, .spins = true },
	{ "mutex", { "__mutex_lock*", "__ww_mutex_lock*" }, .lock = kti_linux_explain_mutex },
	{ "mutex", .functions = { "mutex_lock*", "rt_mutex_*", "__rt_mutex_*" } },
	{ "rwsem", { "rwsem_spin_on_owner*", "rwsem_optimistic_spin*" }, .spins = true },
	{ "rwsem", { "rwsem_down_*", "__rwsem_down_*" }, .lock = kti_linux_explain_rwsem },
	{ "rwsem", .functions = { "rwsem_*", "__rwsem_*", "down_read*", "down_write*", "rwbase_*", "__rwbase_*" } },
	{ "rwsem", { "percpu_rwsem_wait*" }, .explain = kti_linux_explain_queue },
	{ "rwsem", .functions = { "__percpu_down_read", "percpu_down_write" } },
	{ "semaphore", { "__down*", "___down*", "down", "down_killable", "down_timeout", "down_interruptible" },
	  .explain = kti_linux_explain_semaphore, .is_interruptible = true },
	{ "completion", { "wait_for_completion*", "*wait_for_common", "__wait_for_common*" },
	  .explain = kti_linux_explain_completion },
	{ "io", .functions = { "io_schedule*" } },
	{ "timer", .functions = { "msleep", "usleep_range*" } },
	{ NULL, { "futex_wait*", "__futex_wait", "futex_do_wait", "futex_lock_pi*", "__futex_lock_pi*" },
	  .explain = kti_linux_explain_futex, .is_interruptible = true },
	{ NULL, { "*lock_inode_wait", "*lock_file_wait", "fcntl_setlk*", "*sys_flock", "__break_lease" },
	  .explain = kti_linux_explain_file_lock, .is_interruptible = true },
	{ NULL, { "__wait_rcu_gp", "synchronize_rcu*", "exp_funnel_lock", "rcu_barrier*", "__synchronize_srcu*",
		  "synchronize_srcu*", "srcu_barrier" }, .explain = kti_linux_explain_rcu },
}, no_kind;
/* clang-format on */

struct spin {
	struct kti_thread *thread;
	const struct kti_frame *frame;
};

struct search {
	struct kti_wait_search shared;
	struct kti_map kinds; /* of each function that has been seen, by its symbol */
	struct kti_span scheduler;
	KTI_VECTOR(struct spin) spins;
};

/* What a sleeping task's stack shows. Each may be NULL. */
struct sleep {
	const char *kind;
	kti_explain_fn *lock;
	const struct wait_kind *explainer; /* the outermost that has an `explain` */
	const char *function;              /* the first that is not the wait's own */
};

static const struct wait_kind *kind_of(const char *function)
{
	for (const struct wait_kind *kind = kinds; kind < kinds + KTI_COUNT(kinds); kind++)
		if (kti_name_in(function, kind->functions))
			return kind;
	return &no_kind;
}

/* Thousands of tasks sleep in the same few functions. */
static const struct wait_kind *kind_of_symbol(struct search *search,
					      const struct kti_symbol *symbol)
{
	const struct wait_kind *kind = kti_map_get(&search->kinds, NULL, (uintptr_t)symbol);

	if (!kind)
		kti_map_add(&search->kinds, NULL, (uintptr_t)symbol,
			    (void *)(kind = kind_of(symbol->name)));
	return kind;
}

static const struct kti_symbol *symbol_of(struct kti_query *q, uint64_t return_address)
{
	struct kti_place place;

	return kti_succeeded(kti_program_place(q->program, return_address - 1, &place))
		       ? place.symbol
		       : NULL;
}

bool kti_sleeps_in(struct kti_query *q, const struct kti_sleeper *sleeper,
		   const char *const *functions)
{
	for (size_t i = 0; i < sleeper->count; i++) {
		const struct kti_symbol *symbol = symbol_of(q, sleeper->pcs[i]);

		if (symbol && kti_name_in(symbol->name, functions))
			return true;
	}
	return false;
}

struct kti_stack kti_linux_named_stack(struct kti_query *q, const struct kti_thread *thread)
{
	bool names_sufficed = q->program->names_suffice;
	struct kti_stack stack;

	q->program->names_suffice = true;
	kti_linux_stack(q, thread, &stack);
	q->program->names_suffice = names_sufficed;
	return stack;
}

/* A watchdog's or a panic's frames may lie on top of a CPU's spinning. An rwlock's waiters queue on
 * a spinlock of its own, so the outermost slow path counts. */
static void find_spin(struct kti_query *q, struct search *search, struct kti_thread *thread)
{
	struct kti_stack stack = kti_linux_named_stack(q, thread);
	const struct kti_frame *slow_path = NULL;

	KTI_EACH(frame, &stack.frames) {
		const struct wait_kind *kind = kind_of(frame->function);

		if (frame->inlined || thread->wait.function)
			continue;
		if (kind->is_qspinlock)
			kti_remember(&search->shared, "spinning", (uint64_t)thread->cpu + 1, true);
		if (kind->spins && frame->activation && !strcmp(kind->name, "spinlock"))
			slow_path = frame;
		if (!thread->wait.kind && kind->spins)
			thread->wait.kind = kind->name;
		else if (thread->wait.kind && !kind->name)
			thread->wait.function = frame->function;
	}
	if (slow_path)
		*KTI_PUSH(q->arena, &search->spins) = (struct spin){ thread, slow_path };
}

static struct sleep read_sleep(struct kti_query *q, struct search *search,
			       struct kti_sleeper *sleeper)
{
	struct kti_object task = kti_linux_task_of(q, sleeper->thread);
	struct kti_regs regs = { 0 };
	struct sleep sleep = { 0 };

	if (!q->error && kti_check(q, kti_linux_of(q->program)->arch->switched_regs(task, &regs)))
		kti_check(q, kti_unwind_pcs(q->program, task.address, &regs, sleeper->pcs,
					    KTI_COUNT(sleeper->pcs), &sleeper->count));
	sleeper->sp = regs.value[q->program->arch->sp];
	for (size_t i = 0; i < sleeper->count && !sleep.function; i++) {
		const struct kti_symbol *symbol = symbol_of(q, sleeper->pcs[i]);

		if (!symbol)
			continue;

		const struct wait_kind *kind = kind_of_symbol(search, symbol);

		/* A real-time kernel builds every lock on an rt_mutex, so the outermost kind
		 * counts. */
		if (kind->name)
			sleep.kind = kind->name;
		else if (!kti_span_has(search->scheduler, sleeper->pcs[i] - 1) &&
			 strcmp(symbol->name, "__switch_to") != 0)
			sleep.function = symbol->name;
		sleep.lock = sleep.lock ? sleep.lock : kind->lock;
		sleep.explainer = kind->explain ? kind : sleep.explainer;
	}
	return sleep;
}

static void survive(struct kti_query *q, const struct kti_thread *thread)
{
	kti_survive(q, "what thread %" PRId64 " waits for", thread->tid);
}

/* Damage to a disk, a workqueue or the like is for its own command to report. Here it only leaves a
 * wait less well explained. */
static void attempt(struct kti_query *outer, kti_explain_fn *explain,
		    const struct kti_sleeper *sleeper)
{
	struct kti_query quiet = { .program = outer->program, .arena = outer->arena };

	explain(&quiet, sleeper);
	kti_worked(&quiet);
	kti_check(outer, kti_take_error(&quiet));
}

static bool is_kind(const struct kti_thread *thread, const char *kind)
{
	return !strcmp(thread->wait.kind, kind);
}

/* Of an uninterruptible sleep: from what it sleeps on to the cause behind that. */
static void find_cause(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	const struct kti_thread *thread = sleeper->thread;

	if (is_kind(thread, "unknown") || is_kind(thread, "io"))
		attempt(q, kti_linux_explain_queue, sleeper);
	if (is_kind(thread, "rwsem"))
		attempt(q, kti_linux_explain_freeze, sleeper);
	if (is_kind(thread, "completion"))
		attempt(q, kti_linux_explain_flush, sleeper);
	if (is_kind(thread, "completion") || is_kind(thread, "io"))
		attempt(q, kti_linux_explain_io, sleeper);
}

/* An interruptible sleep counts as a wait only if it is for a lock. */
static void find_sleep(struct kti_query *q, struct search *search, struct kti_thread *thread)
{
	struct kti_sleeper sleeper = { &search->shared, .thread = thread };
	bool is_on_rt_mutex = kti_linux_explain_rt_mutex(q, &sleeper);
	bool is_blocked = *thread->state == 'D';

	survive(q, thread);

	struct sleep sleep = read_sleep(q, search, &sleeper);

	survive(q, thread);
	if (sleep.lock && !is_on_rt_mutex)
		sleep.lock(q, &sleeper);
	survive(q, thread);
	if (is_blocked || thread->waits_for)
		thread->wait.kind = sleep.kind ? sleep.kind : "unknown";
	/* A function that waits in its own way may also take a lock. */
	if (sleep.explainer && (is_blocked || sleep.explainer->is_interruptible) && !sleep.lock &&
	    !(is_on_rt_mutex && is_blocked))
		attempt(q, sleep.explainer->explain, &sleeper);
	if (!thread->wait.kind && thread->waits_for)
		thread->wait.kind = sleep.kind;
	if (thread->wait.kind)
		thread->wait.function = sleep.function;
	if (is_blocked)
		find_cause(q, &sleeper);
}

static void find_spinlocks(struct kti_query *outer, struct search *search)
{
	KTI_EACH(spin, &search->spins) {
		struct kti_query quiet = { .program = outer->program, .arena = outer->arena };

		kti_linux_explain_spinlock(&quiet, &search->shared, spin->thread, spin->frame);
		kti_error_free(quiet.error);
	}
}

uint64_t kti_linux_on_cpu_ns(struct kti_query *q, const struct kti_thread *thread, uint64_t now)
{
	struct kti_object task = kti_linux_task_of(q, thread);
	uint64_t arrived = thread->tid && kti_has(task, "sched_info")
				   ? kti_read(q, task, "sched_info.last_arrival")
				   : 0;

	return arrived ? now - KTI_MIN(arrived, now) : 0;
}

/* A task that exits with a lock leaves its address there, and a new task is often put at the same.
 * That task then seems to wait for itself, or to have taken the lock after its waiter slept. */
static void doubt_owners(struct kti_query *q, kti_threads *threads)
{
	static const char *const kinds_with_address[] = { "mutex", "rwsem", "spinlock", NULL };
	uint64_t now = kti_linux_moment(q).monotonic_ns;
	struct kti_map by_tid = { 0 };

	kti_worked(q);
	KTI_EACH(thread, threads)
		kti_map_add(&by_tid, NULL, (uint64_t)thread->tid, thread);
	KTI_EACH(thread, threads) {
		if (!thread->owner || thread->on_cpu ||
		    !kti_name_in(thread->wait.kind, kinds_with_address))
			continue;

		const struct kti_thread *owner = kti_map_get(&by_tid, NULL, thread->owner);
		uint64_t born = owner ? kti_read(q, kti_linux_task_of(q, owner), "start_time") : 0;

		thread->wait.is_owner_doubtful = !kti_worked(q) || owner == thread ||
						 (now && born + thread->wait.ns > now + TICK_NS);
	}
	kti_map_free(&by_tid);
}

/* A wait whose time is lost is still a wait. */
static void weigh(const struct kti_query *outer, struct search *search, kti_threads *threads)
{
	struct kti_query quiet = { .program = outer->program, .arena = outer->arena }, *q = &quiet;
	uint64_t now = kti_linux_sched_now(q);

	if (!kti_worked(q))
		now = 0;
	KTI_EACH(thread, threads) {
		if (!now || !thread->wait.kind)
			continue;

		uint64_t ns = thread->on_cpu ? kti_linux_on_cpu_ns(q, thread, now)
					     : kti_linux_asleep_ns(q, thread, now);

		thread->wait.ns = kti_worked(q) ? ns : 0;
	}
	doubt_owners(q, threads);
	kti_linux_find_suspects(q, &search->shared, threads, now);
	kti_error_free(q->error);
}

static void find_waits(struct kti_query *q, kti_threads *threads)
{
	struct search search = { .scheduler = kti_linux_span(q->program, "__sched_text_start",
							     "__sched_text_end") };

	KTI_EACH(thread, threads)
		kti_map_add(&search.shared.threads, NULL, thread->address, thread);
	KTI_EACH(thread, threads) {
		if (!kti_check(q, kti_check_interrupt()))
			break;

		size_t done = (size_t)(thread - threads->items);

		kti_progress("reading what threads wait for", done, threads->count);
		kti_linux_expect_stacks(q->program, thread, threads->count - done);
		if (thread->on_cpu)
			find_spin(q, &search, thread);
		else if (strchr("SD", *thread->state))
			find_sleep(q, &search, thread);
		survive(q, thread);
	}
	find_spinlocks(q, &search);
	weigh(q, &search, threads);
	kti_map_free(&search.shared.threads);
	kti_map_free(&search.shared.indexes);
	kti_map_free(&search.kinds);
}

const struct kti_subject kti_linux_waits_subject = { .find_waits = find_waits };
