/* CPU time, as /proc shows it. */
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/sched/threads.h"
#include "inspect/os/linux/time/moment.h"

#define IDLE_ACTIVE 0x4 /* in tick_sched.flags; a macro, which no debug information has */
#define NOHZ 0x10       /* there too */

struct times {
	uint64_t user, system; /* sampled at ticks */
	uint64_t run;          /* measured by the scheduler */
};

/* `owner` is a task_struct or a signal_struct, and `run` names its measured time. */
static void add_times(struct kti_query *q, struct times *times, struct kti_object owner,
		      const char *run)
{
	times->user += kti_read(q, owner, "utime");
	times->system += kti_read(q, owner, "stime");
	times->run += kti_linux_read_intact(q, owner, run);
}

/* The measured time is split as the samples were, but neither part ever falls below what /proc last
 * showed. A kernel that measures both parts keeps no such record. */
static struct kti_amounts scale(struct kti_query *q, struct times times, struct kti_object owner)
{
	uint64_t user = times.user, system = times.system;

	if (kti_has(owner, "prev_cputime.utime")) {
		uint64_t shown_user = kti_read(q, owner, "prev_cputime.utime"),
			 shown_system = kti_read(q, owner, "prev_cputime.stime");
		uint64_t run = KTI_MAX(times.run, shown_user + shown_system);

		if (system)
			system = (uint64_t)((unsigned __int128)system * run /
					    ((unsigned __int128)system + user));
		system = KTI_MIN(KTI_MAX(system, shown_system), run - shown_user);
		user = run - system;
	}
	return (struct kti_amounts){ .of = { [KT_USER_NS] = user, [KT_SYSTEM_NS] = system },
				     .known = 1 << KT_USER_NS | 1 << KT_SYSTEM_NS };
}

static struct kti_usage usage_of(int64_t pid, const char *name)
{
	return (struct kti_usage){ .tid = KTI_UNKNOWN,
				   .pid = pid,
				   .name = name,
				   .cpu = KTI_UNKNOWN,
				   .kind = KTI_UNKNOWN };
}

static void add_thread(struct kti_query *q, const struct kti_thread *thread, kti_usages *usages)
{
	struct kti_usage usage = usage_of(thread->pid, thread->name);
	struct kti_object task = kti_linux_task_of(q, thread);
	struct times times = { 0 };

	add_times(q, &times, task, "se.sum_exec_runtime");
	usage.tid = thread->tid;
	usage.thread = thread->id;
	usage.total = scale(q, times, task);
	if (!q->error)
		*KTI_PUSH(q->arena, usages) = usage;
}

/* A process's signal_struct has the time of its threads that have ended. A sum over only some of
 * the threads would pass for the process's, so any damage drops the row. */
static void add_process(struct kti_query *q, const struct kti_thread *leader, kti_usages *usages)
{
	struct kti_usage usage = usage_of(leader->pid, leader->name);
	struct kti_object task = kti_linux_task_of(q, leader),
			  signal = kti_follow(q, task, "signal");
	struct times times = { 0 };
	size_t damage = q->damage;

	add_times(q, &times, signal, "sum_sched_runtime");
	KTI_FOR(q, thread, kti_linux_thread_group(q, task))
		add_times(q, &times, thread, "se.sum_exec_runtime");
	usage.total = scale(q, times, signal);
	if (!q->error && q->damage == damage)
		*KTI_PUSH(q->arena, usages) = usage;
}

/* The idle tasks are left out, as in /proc: their time is the CPUs' idle time. */
static void add_tasks(struct kti_query *q, enum kti_account_by by, kti_usages *usages)
{
	kti_threads threads = { 0 };

	kti_linux_threads(q, &threads);
	KTI_EACH(thread, &threads) {
		if (thread->tid && by == KTI_BY_THREAD)
			add_thread(q, thread, usages);
		else if (thread->tid && thread->tid == thread->pid)
			add_process(q, thread, usages);
		kti_survive(q, "the times of thread %" PRId64, thread->tid);
	}
}

/* One of the times in a CPU's struct kernel_cpustat, by its enumerator. */
static uint64_t time_in(struct kti_query *q, struct kti_object stats, const char *name)
{
	return kti_read(q, kti_element(q, kti_member(q, stats, "cpustat"), kti_constant(q, name)),
			"");
}

static bool may_stop_tick(struct kti_query *q, unsigned cpu)
{
	if (!kti_program_symbol(q->program, "tick_nohz_active"))
		return false;

	struct kti_object tick = kti_per_cpu(q, kti_variable(q, "tick_cpu_sched"), cpu);

	return kti_has(tick, "nohz_mode") ? kti_linux_read_intact(q, tick, "nohz_mode")
					  : kti_linux_read_intact(q, tick, "flags") & NOHZ;
}

/* An idle CPU whose tick is stopped takes no samples, so the kernel times its idleness instead. */
static uint64_t idle_time(struct kti_query *q, struct kti_object stats, unsigned cpu, uint64_t now)
{
	/* Newer kernels add each idle stretch to the sampled times when it ends. */
	if (kti_has(stats, "idle_elapse") && kti_read(q, stats, "idle_elapse"))
		kti_raise(q, KTI_ENOTFOUND, "its last stretch of idle time is not known");
	if (kti_has(stats, "idle_elapse") || !may_stop_tick(q, cpu))
		return time_in(q, stats, "CPUTIME_IDLE") + time_in(q, stats, "CPUTIME_IOWAIT");

	struct kti_object tick = kti_per_cpu(q, kti_variable(q, "tick_cpu_sched"), cpu);
	bool is_idle = kti_has(tick, "flags") ? kti_read(q, tick, "flags") & IDLE_ACTIVE
					      : kti_read(q, tick, "idle_active");
	uint64_t since = kti_linux_read_intact(q, tick, "idle_entrytime");

	if (is_idle && !now)
		kti_raise(q, KTI_ECORRUPT, "the time of the crash is lost");
	return kti_read(q, tick, "idle_sleeptime") + kti_read(q, tick, "iowait_sleeptime") +
	       (is_idle && now > since ? now - since : 0);
}

static void add_cpu(struct kti_query *q, struct kti_object stats, unsigned cpu, uint64_t now,
		    kti_usages *usages)
{
	struct kti_usage usage = usage_of(KTI_UNKNOWN, NULL);
	uint64_t *of = usage.total.of;

	usage.cpu = (int)cpu;
	usage.is_offline = kti_linux_is_offline(q->program, cpu);
	of[KT_USER_NS] = time_in(q, stats, "CPUTIME_USER") + time_in(q, stats, "CPUTIME_NICE");
	of[KT_SYSTEM_NS] = time_in(q, stats, "CPUTIME_SYSTEM") + time_in(q, stats, "CPUTIME_IRQ") +
			   time_in(q, stats, "CPUTIME_SOFTIRQ");
	/* Every CPU that has started has spent time in the kernel. */
	if (!of[KT_SYSTEM_NS] && !usage.is_offline)
		kti_linux_check_page(q, kti_member(q, stats, "cpustat").address, "its times");
	if (q->error)
		return;
	/* The kernel drops a CPU's record of its idle time, or leaves it running, when the CPU goes
	 * offline. */
	of[KT_IDLE_NS] = usage.is_offline ? 0 : idle_time(q, stats, cpu, now);
	usage.total.known = 1 << KT_USER_NS | 1 << KT_SYSTEM_NS |
			    (!q->error && !usage.is_offline) << KT_IDLE_NS;
	*KTI_PUSH(q->arena, usages) = usage;
}

static void list_usage(struct kti_query *q, enum kti_account_by by, kti_usages *usages)
{
	if (by != KTI_BY_CPU) {
		add_tasks(q, by, usages);
		return;
	}

	uint64_t now = kti_linux_moment(q).monotonic_ns;

	kti_survive(q, "the time of the crash");
	KTI_FOR(q, stats, kti_linux_copies(q, kti_variable(q, "kernel_cpustat"))) {
		add_cpu(q, stats, (unsigned)KTI_KEY(stats), now, usages);
		kti_survive(q, "the times of CPU %" PRIu64, KTI_KEY(stats));
	}
}

const struct kti_subject kti_linux_account_subject = { .usage = list_usage };
