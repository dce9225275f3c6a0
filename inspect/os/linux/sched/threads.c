#include "inspect/os/linux/sched/threads.h"

#include "inspect/base/progress.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/sched/runqueues.h"
#include "inspect/os/linux/sched/tasks.h"

#define LEAD 24 /* processes, by which the walk of their list runs ahead of reading them */
#define MAX_TASKS (4 << 20) /* the limit of pids */

/* These are macros, which no debug information has. They have not changed since 4.14. */
enum {
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_REPORT = 0x7f,
	TASK_IDLE = 0x402,
	TASK_RTLOCK_WAIT = 0x1000,
	TASK_FROZEN = 0x8000,
};

/* The highest reported bit decides, as in /proc. */
static const char *state_letter(uint64_t state, uint64_t exit_state)
{
	static const char letters[][2] = { "R", "S", "D", "T", "t", "X", "Z", "P" };
	size_t index = 0;

	if ((state & TASK_IDLE) == TASK_IDLE)
		return "I";
	if (state & (TASK_RTLOCK_WAIT | TASK_FROZEN))
		state = TASK_UNINTERRUPTIBLE;
	for (uint64_t bits = (state | exit_state) & TASK_REPORT; bits; bits >>= 1)
		index++;
	return letters[index];
}

/* With KTI_UNKNOWN for `cpu`, the task says which CPU it last ran on. */
static void add_task(struct kti_query *q, struct kti_object task, int cpu, kti_threads *threads)
{
	/* RHEL 9 has both, and its thread_info.cpu stays 0. */
	const char *cpu_path = kti_has(task, "cpu") ? "cpu" : "thread_info.cpu";
	uint64_t state =
		kti_linux_read_intact(q, task, kti_has(task, "__state") ? "__state" : "state");
	struct kti_thread thread = {
		.id = kti_arena_format(q->arena, "0x%" PRIx64, task.address),
		.tid = (int64_t)kti_linux_read_intact(q, task, "pid"),
		.pid = (int64_t)kti_read(q, task, "tgid"),
		.name = kti_read_text(q, task, "comm"),
		.state = state_letter(state, kti_read(q, task, "exit_state")),
		.cpu = cpu < 0 && kti_has(task, cpu_path) ? (int)kti_read(q, task, cpu_path) : cpu,
		.address = task.address,
	};

	thread.is_offline =
		cpu >= 0 && !thread.tid && kti_linux_is_offline(q->program, (unsigned)cpu);
	if (!*thread.name)
		kti_linux_check_page(q, kti_member(q, task, "comm").address, "comm");
	if (!q->error)
		*KTI_PUSH(q->arena, threads) = thread;
	kti_progress("listing threads", threads->count, 0);
}

/* Add each CPU's "curr" or "idle" task. */
static void add_cpu_tasks(struct kti_query *q, const char *member, kti_threads *threads)
{
	KTI_FOR(q, queue, kti_linux_run_queues(q)) {
		unsigned cpu = (unsigned)KTI_KEY(queue);
		struct kti_object task = kti_linux_queued_task(q, queue, cpu, member);

		if (task.address) {
			add_task(q, task, (int)cpu, threads);
			kti_explain(q, "the task at 0x%" PRIx64, task.address);
		}
		kti_survive(q, "the run queue of CPU %u", cpu);
	}
}

/* With no types, all that is known of a running thread is its CPU's registers. */
static void add_unknown_tasks(struct kti_query *q, kti_threads *threads)
{
	kti_cpus cpus = { 0 };

	kti_linux_cpus(q, &cpus);
	KTI_EACH(cpu, &cpus)
		*KTI_PUSH(q->arena, threads) = (struct kti_thread){
			.id = kti_arena_format(q->arena, "cpu%u", *cpu),
			.tid = KTI_UNKNOWN,
			.pid = KTI_UNKNOWN,
			.state = "R",
			.cpu = (int)*cpu,
			.is_offline = kti_linux_is_offline(q->program, *cpu),
		};
}

void kti_linux_running(struct kti_query *q, kti_threads *threads)
{
	kti_program_load(q->program);
	if (q->program->types)
		add_cpu_tasks(q, "curr", threads);
	else
		add_unknown_tasks(q, threads);
	KTI_EACH(thread, threads)
		thread->on_cpu = !thread->is_offline;
}

/* The kernel's count leaves out the idle tasks. */
void kti_linux_count_threads(struct kti_query *q, uint64_t *count)
{
	int64_t others = (int64_t)kti_read(q, kti_global(q, "nr_threads", "int"), "");
	kti_cpus cpus = { 0 };

	kti_linux_cpus(q, &cpus);
	if (others < 0 || others > MAX_TASKS)
		kti_raise(q, KTI_ECORRUPT, "the kernel claims %" PRId64 " threads", others);
	*count = (uint64_t)others + cpus.count;
}

static void add_process(struct kti_query *q, struct kti_object leader, kti_threads *threads)
{
	add_task(q, leader, KTI_UNKNOWN, threads);
	KTI_FOR(q, task, kti_linux_thread_group(q, leader)) {
		if (task.address != leader.address)
			add_task(q, task, KTI_UNKNOWN, threads);
		kti_survive(q, "the task at 0x%" PRIx64, task.address);
	}
	kti_survive(q, "the task at 0x%" PRIx64, leader.address);
}

static void expect_process(struct kti_program *program, struct kti_object leader)
{
	struct kti_query q = { .program = program };
	uint64_t addresses[] = { leader.address,
				 kti_member(&q, leader, "signal.thread_head").address };

	for (size_t i = 0; i < KTI_COUNT(addresses) && !q.error; i++)
		kti_memory_expect(program->memory, (struct kti_span){ addresses[i], 1 });
	kti_error_free(q.error);
}

/* Only the page with its link is needed to get past a process. The others are unpacked meanwhile.
 */
static void add_processes(struct kti_query *q, kti_threads *threads)
{
	size_t lead = q->program->memory->expect ? LEAD : 0, found = 0, added = 0;
	struct kti_object queue[LEAD + 1];

	KTI_FOR(q, leader, kti_linux_processes(q)) {
		if (lead)
			expect_process(q->program, leader);
		queue[found++ % KTI_COUNT(queue)] = leader;
		if (found > lead)
			add_process(q, queue[added++ % KTI_COUNT(queue)], threads);
	}
	kti_survive(q, "the list of processes");
	while (added < found)
		add_process(q, queue[added++ % KTI_COUNT(queue)], threads);
}

/* A running task may have left the lists on its way out, or the lists may be broken. */
static void mark_running(struct kti_query *q, const kti_threads *running, kti_threads *threads)
{
	struct kti_map places = { 0 }; /* in `threads`, by a running task's address */

	KTI_EACH(thread, running)
		kti_map_add(&places, NULL, thread->address, KTI_NEW(q->arena, size_t));
	for (size_t i = threads->count; i; i--) {
		size_t *place = kti_map_get(&places, NULL, threads->items[i - 1].address);

		if (place)
			*place = i;
	}
	KTI_EACH(thread, running) {
		size_t *place = kti_map_get(&places, NULL, thread->address);

		if (!*place) {
			*KTI_PUSH(q->arena, threads) = *thread;
			*place = threads->count;
		}
		threads->items[*place - 1] = *thread;
	}
	kti_map_free(&places);
}

/* Where a run queue is lost, its running task must not pass for a sleeping one. */
static void ask_tasks(struct kti_query *q, kti_threads *threads)
{
	KTI_EACH(thread, threads) {
		thread->on_cpu |= !thread->is_offline &&
				  kti_linux_claims_cpu(q, kti_linux_task_of(q, thread));
		kti_worked(q);
	}
}

void kti_linux_threads(struct kti_query *q, kti_threads *threads)
{
	kti_threads running = { 0 };

	/* With no types there are only the CPUs. With them, each source of tasks may fail alone. */
	kti_global(q, "init_task", "struct task_struct");
	if (q->error) {
		struct kti_query bare = { .program = q->program, .arena = q->arena };

		if (!q->program->types)
			kti_linux_running(&bare, threads);
		kti_error_free(bare.error);
		return;
	}
	add_cpu_tasks(q, "idle", threads);
	kti_survive(q, "the CPUs");
	add_processes(q, threads);

	size_t damage = q->damage;

	kti_linux_running(q, &running);
	kti_survive(q, "the CPUs");
	mark_running(q, &running, threads);
	if (q->damage > damage)
		ask_tasks(q, threads);
}
