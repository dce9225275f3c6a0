/* What each CPU runs, what waits for it, and whether it has stalled.
 *
 * The waiting tasks are found in the list of all tasks. The scheduler's own trees differ with each
 * class and release, and none of them has a task that is throttled or is being woken. */
#include "inspect/os/linux/sched/runnable.h"

#include <stdlib.h>

#include "inspect/model/view.h"
#include "inspect/os/linux/cgroup/cgroups.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/sched/runqueues.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/time/clock.h"
#include "inspect/os/linux/time/timers.h"

#define NS_PER_SECOND 1000000000
#define TASK_WAKING 0x200 /* a macro, which has not changed since 4.14 */
#define STALL_SECONDS 10  /* after which the kernel's own watchdog reports a hard lockup */

/* ---- Tasks */

/* RHEL 9 has both members, and its thread_info.cpu stays 0. A kernel for one CPU has neither. */
static unsigned cpu_of(struct kti_query *q, struct kti_object task)
{
	const char *path = "cpu|thread_info.cpu";

	return kti_has(task, path) ? (unsigned)kti_read(q, task, path) : 0;
}

static bool flag(struct kti_query *q, struct kti_object object, const char *path)
{
	return kti_has(object, path) && kti_read(q, object, path);
}

/* EEVDF leaves a task that has gone to sleep on the queue until it has paid for its time. */
static bool is_queued(struct kti_query *q, struct kti_object task)
{
	return kti_read(q, task, "on_rq") && !flag(q, task, "se.sched_delayed");
}

static bool next_runnable(struct kti_query *q, struct kti_iterator *self)
{
	while (kti_next(q, self->source, &self->object)) {
		struct kti_object task = self->object;

		if ((is_queued(q, task) || kti_read(q, task, "__state|state") == TASK_WAKING) &&
		    kti_read(q, task, "pid")) {
			self->key = cpu_of(q, task);
			if (!q->error)
				return true;
		}
	}
	return false;
}

struct kti_iterator *kti_linux_runnable_tasks(struct kti_query *q)
{
	return kti_iterator_new(q, sizeof(struct kti_iterator), next_runnable, kti_linux_tasks(q));
}

/* exec_start is by the queue's clock_task, which leaves out interrupts and stolen time. */
uint64_t kti_linux_time_off_cpu(struct kti_query *q, const struct kti_linux_moment *now,
				struct kti_object task)
{
	struct kti_object queue = kti_linux_run_queue(q, cpu_of(q, task));
	uint64_t ran = kti_read(q, task, "se.exec_start"), clock = kti_read(q, queue, "clock_task");

	if (!ran || ran > clock || kti_read(q, queue, "curr") == task.address)
		return 0;

	int64_t off = (int64_t)(now->sched_ns - kti_read(q, queue, "clock") + (clock - ran));

	return off > 0 ? (uint64_t)off : 0;
}

enum class {
	STOP,
	DEADLINE,
	REALTIME,
	FAIR,
	EXT,
	IDLE,
	CLASSES
};

static const struct {
	const char *name, *symbol;
} classes[] = {
	{ "stop", "stop_sched_class" },   { "deadline", "dl_sched_class" },
	{ "realtime", "rt_sched_class" }, { "fair", "fair_sched_class" },
	{ "ext", "ext_sched_class" },     { "idle", "idle_sched_class" },
};

static enum class class_of(struct kti_query *q, struct kti_object task) {
	uint64_t address = kti_read(q, task, "sched_class");

		for (enum class class = 0; class < CLASSES;
		     class ++){ const struct kti_symbol *symbol =
					kti_program_symbol(q->program, classes[class].symbol);

				if (symbol && symbol->address == address) return class;
}
kti_raise(q, KTI_ECORRUPT, "0x%" PRIx64 " is no scheduling class", address);
return IDLE;
}

static bool is_realtime_throttled(struct kti_query *q, struct kti_object task, unsigned cpu)
{
	if (!kti_has(task, "rt.rt_rq"))
		return flag(q, kti_linux_run_queue(q, cpu), "rt.rt_throttled");
	KTI_FOR(q, group,
		kti_chain(q, kti_member(q, task, "rt.parent"), "sched_rt_entity", "parent"))
		if (flag(q, group, "rt_rq.rt_throttled"))
			return true;
	return flag(q, task, "rt.rt_rq.rt_throttled");
}

static bool is_throttled(struct kti_query *q, struct kti_object task, unsigned cpu)
{
	switch (class_of(q, task)) {
	case DEADLINE:
		return kti_read(q, task, "dl.dl_throttled");
	case REALTIME:
		return is_realtime_throttled(q, task, cpu);
	case FAIR:
		/* Newer kernels throttle each task, on its way back to user mode. */
		return flag(q, task, "throttled|se.cfs_rq.throttle_count");
	default:
		return false;
	}
}

/* ---- The view */

typedef KTI_VECTOR(struct waiter {
	struct kti_object task;
	uint64_t waited_ns;
}) waiters;

struct cpu {
	unsigned number;
	struct kti_object queue, current;
	bool is_offline, is_idle, is_tickless, lacks_timers;
	uint64_t lag_ns, late_ns;
	waiters waiters;
};

typedef KTI_VECTOR(struct cpu) cpus;

static bool has_times(struct kti_query *q, struct kti_object task)
{
	return flag(q, task, "sched_info.last_queued") || flag(q, task, "sched_info.last_arrival");
}

/* A task that was preempted on its way to sleep has no stamp, and has waited since it ran. */
static uint64_t time_waited(struct kti_query *q, const struct kti_linux_moment *now,
			    struct kti_object task)
{
	return flag(q, task, "sched_info.last_queued")
		       ? kti_linux_since(now, kti_read(q, task, "sched_info.last_queued"))
		       : kti_linux_time_off_cpu(q, now, task);
}

static void read_cpus(struct kti_query *q, const struct kti_linux_moment *now, cpus *all)
{
	KTI_FOR(q, queue, kti_linux_run_queues(q)) {
		struct cpu cpu = { .number = (unsigned)KTI_KEY(queue), .queue = queue };

		cpu.current = kti_linux_queued_task(q, queue, cpu.number, "curr");
		cpu.is_idle = cpu.current.address == kti_read(q, queue, "idle");
		cpu.is_offline = kti_linux_is_offline(q->program, cpu.number);
		cpu.is_tickless = kti_linux_is_tickless(q, cpu.number);
		if (!cpu.is_offline && !cpu.is_tickless)
			cpu.lag_ns = kti_linux_since(now, kti_read(q, queue, "clock"));
		if (q->error)
			continue;

		size_t damage = q->damage;

		cpu.late_ns = cpu.is_offline ? 0 : kti_linux_tick_delay(q, now, cpu.number);
		kti_survive(q, "the timers of CPU %u", cpu.number);
		cpu.lacks_timers = q->damage > damage;
		*KTI_PUSH(q->arena, all) = cpu;
	}
}

static void find_waiters(struct kti_query *q, const struct kti_linux_moment *now, cpus *all)
{
	struct kti_map by_number = { 0 };

	KTI_EACH(cpu, all)
		kti_map_add(&by_number, NULL, cpu->number, cpu);
	KTI_FOR(q, task, kti_linux_runnable_tasks(q)) {
		struct cpu *cpu = kti_map_get(&by_number, NULL, KTI_KEY(task));

		if (!cpu) {
			kti_raise(q, KTI_ECORRUPT, "its CPU, %" PRIu64 ", has no run queue",
				  KTI_KEY(task));
		} else if (task.address != cpu->current.address) {
			struct waiter waiter = { task, time_waited(q, now, task) };

			if (!q->error)
				*KTI_PUSH(q->arena, &cpu->waiters) = waiter;
		}
	}
	kti_map_free(&by_number);
}

static uint64_t seconds_stalled(const struct cpu *cpu)
{
	return KTI_MAX(cpu->lag_ns, cpu->late_ns) / NS_PER_SECOND;
}

static size_t load_of(const struct cpu *cpu)
{
	return cpu->waiters.count + !cpu->is_idle;
}

static int compare_cpus(const void *left, const void *right)
{
	const struct cpu *a = left, *b = right;

	return seconds_stalled(a) != seconds_stalled(b)
		       ? KTI_COMPARE(seconds_stalled(b), seconds_stalled(a))
	       : load_of(a) != load_of(b) ? KTI_COMPARE(load_of(b), load_of(a))
					  : KTI_COMPARE(a->number, b->number);
}

static int compare_waiters(const void *left, const void *right)
{
	const struct waiter *a = left, *b = right;

	return a->waited_ns != b->waited_ns ? KTI_COMPARE(b->waited_ns, a->waited_ns)
					    : KTI_COMPARE(a->task.address, b->task.address);
}

/* The cgroup of the CPU controller. An autogroup is none, and stands in for the root. */
static const char *group_of(struct kti_query *q, struct kti_arena *arena, struct kti_object task)
{
	const char *path = "sched_task_group.css.cgroup";

	if (!kti_has(task, path))
		return NULL;
	return kti_read(q, task, path) ? kti_linux_cgroup_path(q, arena, kti_follow(q, task, path))
				       : "/";
}

static void put_task(struct kti_query *q, struct kti_rows *out, struct kti_object task)
{
	KTI_CELL(out, "address", task.address);
	KTI_CELL(out, "tid", kti_read(q, task, "pid"));
	KTI_CELL(out, "name", kti_linux_read_name(q, task, "comm"));
	KTI_CELL(out, "class", classes[class_of(q, task)].name);
	KTI_CELL(out, "priority", (int64_t)kti_read(q, task, "prio"));
	KTI_CELL(out, "cgroup", group_of(q, &out->arena, task));
}

static void put_duration(struct kti_query *q, struct kti_rows *out, struct kti_object task,
			 uint64_t ns)
{
	if (has_times(q, task))
		KTI_CELL(out, "for_ns", ns);
	else
		kti_cell_unknown(out, "for_ns", "the kernel does not time its run queues");
}

static bool put_current(struct kti_query *q, struct kti_rows *out,
			const struct kti_linux_moment *now, const struct cpu *cpu)
{
	const char *arrival = "sched_info.last_arrival";

	KTI_CELL(out, "cpu", cpu->number);
	KTI_CELL(out, "state", cpu->is_offline ? "offline" : cpu->is_idle ? "idle" : "running");
	if (cpu->is_offline)
		return kti_end_row(out);
	KTI_CELL(out, "tickless", cpu->is_tickless);
	if (!cpu->is_tickless)
		KTI_CELL(out, "lag_ns", cpu->lag_ns);
	if (cpu->lacks_timers)
		kti_cell_unknown(out, "late_ns", "the CPU's timers are damaged");
	else
		KTI_CELL(out, "late_ns", cpu->late_ns);
	KTI_CELL(out, "nr_running", kti_read(q, cpu->queue, "nr_running"));
	put_task(q, out, cpu->current);
	if (!cpu->is_idle)
		put_duration(q, out, cpu->current,
			     kti_has(cpu->current, arrival)
				     ? kti_linux_since(now, kti_read(q, cpu->current, arrival))
				     : 0);
	return kti_end_row(out);
}

static bool put_waiter(struct kti_query *q, struct kti_rows *out, unsigned cpu,
		       const struct waiter *waiter)
{
	bool is_waking = !is_queued(q, waiter->task);

	KTI_CELL(out, "cpu", cpu);
	KTI_CELL(out, "state",
		 is_waking                            ? "waking"
		 : is_throttled(q, waiter->task, cpu) ? "throttled"
						      : "waiting");
	put_task(q, out, waiter->task);
	if (!is_waking)
		put_duration(q, out, waiter->task, waiter->waited_ns);
	return kti_end_row(out);
}

static void list_run_queues(struct kti_query *q, struct kti_rows *out)
{
	struct kti_linux_moment now = kti_linux_moment(q);
	cpus all = { 0 };

	read_cpus(q, &now, &all);
	find_waiters(q, &now, &all);
	KTI_SORT(&all, compare_cpus);
	KTI_EACH(cpu, &all) {
		if (q->error || !put_current(q, out, &now, cpu))
			return;
		KTI_SORT(&cpu->waiters, compare_waiters);
		KTI_EACH(waiter, &cpu->waiters)
			if (!put_waiter(q, out, cpu->number, waiter))
				return;
	}
}

static const struct kti_view runqueues = {
	.name = "runqueues",
	.alias = "runq",
	.group = KTI_GROUP_THREADS,
	.summary = "each CPU's task and those that wait for it; stalled and crowded CPUs first",
	.details =
		"LAG is how far a CPU's clock is behind the newest. A CPU that has stopped its tick has\n"
		"none. LATE is how long its timer interrupt is overdue. Seconds of either mean that it\n"
		"was locked up with interrupts off, or that its hypervisor did not run it.\n",
	.columns = KTI_COLUMNS(
		{ "cpu", KTI_AS_NUMBER },
		{ "lag_ns", KTI_AS_DURATION, .help = "of the CPU's clock behind the newest" },
		{ "late_ns", KTI_AS_DURATION,
		  .help = "how long the CPU's timer interrupt is overdue" },
		{ "state", KTI_AS_TEXT,
		  .help = "running, idle or offline; then waiting, throttled or waking" },
		{ "for_ns", KTI_AS_DURATION, .help = "how long the task has run or waited" },
		{ "class", KTI_AS_TEXT, .help = "stop, deadline, realtime, fair, ext or idle" },
		{ "priority", KTI_AS_SIGNED, .title = "PRIO",
		  .help = "the kernel's: the lowest runs first, and 120 is nice 0" },
		{ "tid", KTI_AS_NUMBER }, { "name", KTI_AS_TEXT },
		{ "cgroup", KTI_AS_TEXT, .help = "the nearest that has the CPU controller" },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct task_struct",
		  .json_only = true },
		{ "tickless", KTI_AS_BOOLEAN, .help = "the CPU has stopped its tick",
		  .json_only = true },
		{ "nr_running", KTI_AS_NUMBER, .help = "the CPU's own count of its tasks",
		  .json_only = true }),
	.rows = list_run_queues,
};

/* ---- The hint */

/* Timers prove a stall. The lag does not, since any CPU that wakes a task sets its queue's clock.
 */
static void check(struct kti_query *q, const struct kti_evidence *evidence, kti_hints *hints)
{
	struct kti_query quiet = { .program = q->program, .arena = q->arena };
	struct kti_linux_moment now = kti_linux_moment(&quiet);
	const struct cpu *worst = NULL;
	cpus all = { 0 };
	size_t count = 0;

	read_cpus(&quiet, &now, &all);
	KTI_EACH(cpu, &all) {
		if (cpu->late_ns / NS_PER_SECOND < STALL_SECONDS)
			continue;
		count++;
		worst = !worst || cpu->late_ns > worst->late_ns ? cpu : worst;
	}
	if (!kti_succeeded(quiet.error) || quiet.damage || !worst)
		return;
	*KTI_PUSH(q->arena, hints) = (struct kti_hint){
		"stalled_cpu",
		kti_arena_format(q->arena, "CPU %u has been late for its timers by %" PRIu64 " s",
				 worst->number, worst->late_ns / NS_PER_SECOND),
		KTI_UNKNOWN, count, .next = "runqueues"
	};
	KTI_EACH(thread, evidence->threads)
		if (thread->on_cpu && thread->cpu == (int)worst->number)
			KTI_LAST(hints)->thread = thread->id;
}

const struct kti_subject kti_linux_runnable_subject = {
	.views = KTI_VIEWS(&runqueues),
	.walkers = KTI_WALKERS({ .name = "runnable",
				 .summary = "the tasks that run or wait for a CPU",
				 .yields = "task_struct",
				 .key = "cpu",
				 .brief = "pid comm",
				 .all = kti_linux_runnable_tasks }),
	.check = check,
};
