/* A record has only a tid. Its name is the one that ftrace saved, or else that of the task which
 * has the tid now. Its process is that task's, or else the one that ftrace saved. */
#include "inspect/os/linux/sched/threads.h"
#include "inspect/os/linux/ftrace/ftrace.h"

#define NAME_SIZE 16

/* The table of pids takes a few pages, where the list of tasks takes one or two for each. False if
 * the kernel has no such table, or it is damaged. */
static bool list_pids(struct kti_ftrace *ftrace)
{
	struct kti_query q = { .program = ftrace->program, .arena = ftrace->arena };
	struct kti_object table =
		kti_member(&q, kti_global(&q, "init_pid_ns", "struct pid_namespace"), "idr.idr_rt");

	kti_member(&q, kti_struct_at(&q, "task_struct", 0), "pid_links");
	KTI_FOR(&q, pid, kti_radix(&q, table, kti_struct_at(&q, "pid", 0).type))
		kti_map_add(&ftrace->pids, NULL, KTI_KEY(pid), (void *)(uintptr_t)pid.address);
	if (!kti_worked(&q) || q.damage)
		kti_map_free(&ftrace->pids);
	return ftrace->pids.count;
}

void kti_ftrace_find_threads(struct kti_ftrace *ftrace)
{
	/* A thread that is missed has an unknown process, which is no damage to the trace. */
	struct kti_query quiet = { .program = ftrace->program, .arena = ftrace->arena };
	kti_threads threads = { 0 };

	/* A task that is exiting can still run after it has lost its pid. */
	(list_pids(ftrace) ? kti_linux_running : kti_linux_threads)(&quiet, &threads);
	kti_error_free(quiet.error);
	KTI_EACH(thread, &threads)
		kti_map_add(&ftrace->alive, NULL, (uint64_t)thread->tid, thread);
}

/* The task that has this tid now, or NULL. */
static const struct kti_thread *find_alive(struct kti_ftrace *ftrace, uint64_t tid)
{
	const struct kti_thread *known = kti_map_get(&ftrace->alive, NULL, tid);
	uint64_t pid = (uintptr_t)kti_map_get(&ftrace->pids, NULL, tid);

	if (known || !pid)
		return known;

	/* The first of a pid's lists is PIDTYPE_PID's. It is empty if only a group has the number.
	 */
	struct kti_query q = { .program = ftrace->program, .arena = ftrace->arena };
	uint64_t link = kti_read(&q, kti_struct_at(&q, "pid", pid), "tasks[0].first");
	struct kti_object task = kti_struct_at(&q, "task_struct", 0);
	struct kti_thread *thread = KTI_NEW(q.arena, struct kti_thread);

	task.address = link - kti_member(&q, task, "pid_links").address;
	*thread = (struct kti_thread){ .tid = (int64_t)kti_read(&q, task, "pid"),
				       .pid = (int64_t)kti_read(&q, task, "tgid"),
				       .name = kti_read_text(&q, task, "comm"),
				       .address = task.address };
	return kti_worked(&q) && link && thread->tid == (int64_t)tid ? thread : NULL;
}

static const char *saved_name(struct kti_query *q, uint64_t tid)
{
	struct kti_object saved =
		kti_follow(q, kti_global(q, "savedcmd", "struct saved_cmdlines_buffer *"), "");
	struct kti_object slots = kti_member(q, saved, "map_pid_to_cmdline"),
			  names = kti_member(q, saved, "saved_cmdlines");
	uint64_t count = kti_type_strip(slots.type)->length;
	uint64_t slot = kti_read(q, kti_element(q, slots, count > 1 ? tid % (count - 1) : 0), "");
	const char *name = NULL;

	if (slot < kti_read(q, saved, "cmdline_num") &&
	    kti_read(q, kti_element(q, kti_member(q, saved, "map_cmdline_to_pid"), slot), "") ==
		    tid)
		name = kti_read_string(q, kti_element(q, names, slot * NAME_SIZE).address,
				       NAME_SIZE - 1);
	return kti_worked(q) ? name : NULL;
}

/* ftrace saves each thread's process only with the option record-tgid. */
static int64_t saved_pid(struct kti_query *q, uint64_t tid)
{
	struct kti_object map = kti_global(q, "tgid_map", "int *");
	uint64_t pid =
		kti_read(q, map, "") &&
				tid <= kti_read(q, kti_global(q, "tgid_map_max", "unsigned long"),
						"")
			? kti_read(q, kti_element(q, map, tid), "")
			: 0;

	return kti_worked(q) && pid ? (int64_t)pid : KTI_UNKNOWN;
}

static void identify(struct kti_ftrace *ftrace, struct kti_ftrace_thread *thread)
{
	const struct kti_thread *alive = find_alive(ftrace, thread->tid);
	struct kti_query q = kti_query_of(ftrace->program, ftrace->arena);

	thread->name = saved_name(&q, thread->tid);
	thread->pid = alive ? alive->pid : saved_pid(&q, thread->tid);
	if (alive) {
		thread->name = thread->name ? thread->name : alive->name;
		thread->start_ns = (int64_t)kti_read(
			&q, kti_struct_at(&q, "task_struct", alive->address), "start_time");
	}
	kti_error_free(q.error);
}

const struct kti_ftrace_thread *kti_ftrace_thread(struct kti_ftrace *ftrace, uint64_t tid)
{
	static const struct kti_ftrace_thread idle = { .name = "<idle>" };
	struct kti_ftrace_thread *thread = kti_map_get(&ftrace->threads, NULL, tid);

	if (!tid || thread)
		return tid ? thread : &idle;
	thread = KTI_NEW(ftrace->arena, struct kti_ftrace_thread);
	thread->tid = tid;
	identify(ftrace, thread);
	kti_map_add(&ftrace->threads, NULL, tid, thread);
	return thread;
}
