/* CPU time, as /proc shows it. */
#include "inspect/kernel/linux/linux.h"

#define IDLE_ACTIVE 0x4 /* in tick_sched.flags; a macro, which no debug information has */

struct times {
	uint64_t user, system; /* sampled at ticks */
	uint64_t run;          /* measured by the scheduler */
};

static void add_times(struct times *times, struct kti_object owner, const char *run,
		      struct kti_error **err)
{
	times->user += kti_read(owner, "utime", err);
	times->system += kti_read(owner, "stime", err);
	times->run += kti_linux_read_intact(owner, run, err);
}

/* The measured time is split as the samples were, but neither part ever falls below what /proc last
 * showed. A kernel that measures both parts keeps no such record. */
static struct kti_amounts scale(struct times times, struct kti_object owner, struct kti_error **err)
{
	uint64_t user = times.user, system = times.system;

	if (kti_has(owner, "prev_cputime.utime")) {
		uint64_t shown_user = kti_read(owner, "prev_cputime.utime", err),
			 shown_system = kti_read(owner, "prev_cputime.stime", err);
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

static struct kti_error *add_thread(struct kti_object task, const struct kti_thread *thread,
				    struct kti_arena *arena, kti_usages *usages)
{
	struct kti_usage usage = usage_of(thread->pid, thread->name);
	struct kti_error *err = NULL;
	struct times times = { 0 };

	add_times(&times, task, "se.sum_exec_runtime", &err);
	usage.tid = thread->tid;
	usage.thread = thread->id;
	usage.total = scale(times, task, &err);
	if (!err)
		*KTI_PUSH(arena, usages) = usage;
	return err;
}

/* The structure for a process's signals also has the time of its threads that have ended. */
static struct kti_error *add_process(struct kti_object task, const struct kti_thread *leader,
				     struct kti_arena *arena, kti_usages *usages)
{
	struct kti_usage usage = usage_of(leader->pid, leader->name);
	struct kti_error *err = NULL;
	struct kti_object signal = kti_follow(task, "signal", &err),
			  head = kti_member(signal, "thread_head", &err);
	struct times times = { 0 };
	kti_objects threads = { 0 };

	if (!err)
		err = kti_list_collect(head, "task_struct", "thread_node", arena, &threads);
	add_times(&times, signal, "sum_sched_runtime", &err);
	KTI_EACH(thread, &threads)
		add_times(&times, *thread, "se.sum_exec_runtime", &err);
	usage.total = scale(times, signal, &err);
	if (!err)
		*KTI_PUSH(arena, usages) = usage;
	return err;
}

/* The idle tasks are left out, as in /proc: their time is the CPUs' idle time. */
static struct kti_error *add_tasks(struct kti_target *target, enum kti_account_by by,
				   struct kti_arena *arena, kti_usages *usages)
{
	kti_threads threads = { 0 };
	struct kti_error *first = kti_linux_threads(target, arena, &threads);

	KTI_EACH(thread, &threads) {
		struct kti_error *err = NULL;
		struct kti_object task =
			kti_struct_at(&target->program, "task_struct", thread->address, &err);

		if (!err && thread->tid && by == KTI_BY_THREAD)
			err = add_thread(task, thread, arena, usages);
		else if (!err && thread->tid && thread->tid == thread->pid)
			err = add_process(task, thread, arena, usages);
		kti_fail(&first, kti_error_wrap(err, "the times of thread %" PRId64, thread->tid));
	}
	return first;
}

static uint64_t sum_of(struct kti_object counts, const char *const *names, struct kti_error **err)
{
	uint64_t sum = 0;

	for (; *names; names++)
		sum += kti_read(kti_element(counts, kti_constant(counts.program, *names, err), err),
				"", err);
	return sum;
}

/* With the tick stopped in idle, there are no samples of it, and it is timed instead. */
static uint64_t idle_time(struct kti_object stats, unsigned cpu, struct kti_error **err)
{
	struct kti_program *program = stats.program;
	struct kti_object counts = kti_member(stats, "cpustat", err);
	const struct kti_symbol *is_tickless = kti_program_symbol(program, "tick_nohz_active");
	struct kti_object tick =
		is_tickless && kti_read_at(program, is_tickless->address, 1, err)
			? kti_per_cpu(kti_variable(program, "tick_cpu_sched", err), cpu, err)
			: kti_object_at(program, &kti_void, 0);

	/* Newer kernels add each stretch of it to the counts when it ends. */
	if (kti_has(stats, "idle_elapse") && kti_read(stats, "idle_elapse", err))
		kti_fail(err,
			 kti_error(KTI_ENOTFOUND, "its last stretch of idle time is not known"));
	if (tick.type == &kti_void || kti_has(stats, "idle_elapse"))
		return sum_of(counts, (const char *[]){ "CPUTIME_IDLE", "CPUTIME_IOWAIT", NULL },
			      err);

	bool is_idle = kti_has(tick, "flags") ? kti_read(tick, "flags", err) & IDLE_ACTIVE
					      : kti_read(tick, "idle_active", err);
	uint64_t since = kti_linux_read_intact(tick, "idle_entrytime", err),
		 now = kti_linux_now(program, err);

	return kti_read(tick, "idle_sleeptime", err) + kti_read(tick, "iowait_sleeptime", err) +
	       (is_idle && now > since ? now - since : 0);
}

static struct kti_error *add_cpu(struct kti_program *program, unsigned cpu, struct kti_arena *arena,
				 kti_usages *usages)
{
	struct kti_usage usage = usage_of(KTI_UNKNOWN, NULL);
	struct kti_error *err = NULL;
	struct kti_object stats = kti_per_cpu(kti_variable(program, "kernel_cpustat", &err), cpu,
					      &err),
			  counts = kti_member(stats, "cpustat", &err);
	uint64_t *of = usage.total.of;

	of[KT_USER_NS] =
		sum_of(counts, (const char *[]){ "CPUTIME_USER", "CPUTIME_NICE", NULL }, &err);
	of[KT_SYSTEM_NS] = sum_of(
		counts,
		(const char *[]){ "CPUTIME_SYSTEM", "CPUTIME_IRQ", "CPUTIME_SOFTIRQ", NULL }, &err);
	/* Every CPU that has started has spent time in the kernel. */
	if (!of[KT_SYSTEM_NS] && !kti_linux_is_offline(program, cpu))
		kti_linux_check_page(program, counts.address, "its times", &err);
	KTI_TRY(err);
	/* The kernel drops a CPU's record of its idle time, or leaves it running, when it goes
	 * offline. */
	usage.is_offline = kti_linux_is_offline(program, cpu);
	of[KT_IDLE_NS] = usage.is_offline ? 0 : idle_time(stats, cpu, &err);
	usage.cpu = (int)cpu;
	usage.total.known =
		1 << KT_USER_NS | 1 << KT_SYSTEM_NS | (!err && !usage.is_offline) << KT_IDLE_NS;
	*KTI_PUSH(arena, usages) = usage;
	return err;
}

struct kti_error *kti_linux_usage(struct kti_target *target, enum kti_account_by by,
				  struct kti_arena *arena, kti_usages *usages)
{
	kti_cpus cpus = { 0 };

	if (by != KTI_BY_CPU)
		return add_tasks(target, by, arena, usages);
	KTI_TRY(kti_linux_prepare(&target->program, "account_user_time"));
	kti_program_prefer(&target->program, "get_cpu_idle_time_us");

	struct kti_error *err = kti_linux_cpus(&target->program, arena, &cpus);

	KTI_EACH(cpu, &cpus)
		kti_fail(&err, kti_error_wrap(add_cpu(&target->program, *cpu, arena, usages),
					      "the times of CPU %u", *cpu));
	return err;
}
