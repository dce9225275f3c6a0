/* A record has only a tid. Its name is the one that ftrace saved, or else that of the task which
 * has the tid now. Its process is that task's, or else the one that ftrace saved. */
#include "inspect/kernel/linux/ftrace/ftrace.h"

#define NAME_SIZE 16

void kti_ftrace_find_threads(struct kti_ftrace *ftrace)
{
	struct kti_program *program = ftrace->program;
	struct kti_report *report = program->report, unheard = { 0 };
	kti_threads threads = { 0 };

	/* A thread that is missed has an unknown process, which is no damage to the trace. */
	program->report = &unheard;
	kti_error_free(kti_linux_threads(&kti_linux_of(program)->target, ftrace->arena, &threads));
	program->report = report;
	kti_report_clear(&unheard);
	KTI_EACH(thread, &threads)
		kti_map_add(&ftrace->alive, NULL, (uint64_t)thread->tid, thread);
}

static const char *saved_name(struct kti_ftrace *ftrace, uint64_t tid)
{
	struct kti_program *program = ftrace->program;
	struct kti_error *err = NULL;
	struct kti_object saved = kti_struct_at(program, "saved_cmdlines_buffer",
						kti_linux_read(program, "savedcmd", 8, &err), &err);
	struct kti_object slots = kti_member(saved, "map_pid_to_cmdline", &err),
			  names = kti_member(saved, "saved_cmdlines", &err);
	uint64_t count = kti_type_strip(slots.type)->length;
	uint64_t slot =
		kti_read(kti_element(slots, count > 1 ? tid % (count - 1) : 0, &err), "", &err);
	const char *name = NULL;

	if (slot < kti_read(saved, "cmdline_num", &err) &&
	    kti_read(kti_element(kti_member(saved, "map_cmdline_to_pid", &err), slot, &err), "",
		     &err) == tid)
		name = kti_read_string(program, kti_element(names, slot * NAME_SIZE, &err).address,
				       NAME_SIZE - 1, ftrace->arena, &err);
	return kti_succeeded(err) ? name : NULL;
}

/* It keeps these only with the option record-tgid. */
static int64_t saved_pid(struct kti_program *program, uint64_t tid)
{
	struct kti_error *err = NULL;
	uint64_t map = kti_linux_read(program, "tgid_map", 8, &err);
	uint64_t pid = map && tid <= kti_linux_read(program, "tgid_map_max", 8, &err)
			       ? kti_read_at(program, map + 4 * tid, 4, &err)
			       : 0;

	return kti_succeeded(err) && pid ? (int64_t)pid : KTI_UNKNOWN;
}

static void identify(struct kti_ftrace *ftrace, struct kti_ftrace_thread *thread)
{
	const struct kti_thread *alive = kti_map_get(&ftrace->alive, NULL, thread->tid);
	struct kti_error *err = NULL;

	thread->name = saved_name(ftrace, thread->tid);
	if (!alive) {
		thread->pid = saved_pid(ftrace->program, thread->tid);
		return;
	}
	thread->name = thread->name ? thread->name : alive->name;
	thread->pid = alive->pid;
	thread->start_ns = (int64_t)kti_read(
		kti_struct_at(ftrace->program, "task_struct", alive->address, &err), "start_time",
		&err);
	kti_error_free(err);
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
