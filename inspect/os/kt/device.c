/* The adapter for libkt's module in the running Linux, which shows only the tracer. */
#include <kt/abi/anchor.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "inspect/live/local.h"
#include "inspect/live/proc.h"
#include "inspect/model/live.h"
#include "inspect/os/kt/hosted.h"
#include "inspect/os/kt/kt.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode */

/* Events have the first namespace's tids, so /proc of another namespace would misname them. */
static void threads(struct kti_query *q, kti_threads *all)
{
	kti_tasks tasks = { 0 };
	struct stat status;

	if (!stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE) {
		kti_raise(q, KTI_EFAILED, "the kernel's threads are in another pid namespace");
		return;
	}
	kti_list_tasks(0, q->arena, &tasks);
	KTI_EACH(task, &tasks)
		*KTI_PUSH(q->arena, all) = kti_thread_of_task(task, q->arena);
}

static void no_threads(struct kti_query *q, kti_threads *all)
{
	(void)q, (void)all;
}

static void no_panics(struct kti_query *q, kti_panics *panics)
{
	(void)q, (void)panics;
}

static void no_stack(struct kti_query *q, const struct kti_thread *thread, struct kti_stack *stack)
{
	(void)q, (void)thread;
	*stack = (struct kti_stack){ .note = "the module shows only the tracer's memory" };
}

static void trace(struct kti_query *q, struct kti_trace *out)
{
	char *id = kti_local_text(q->arena, "/proc/sys/kernel/random/boot_id");

	out->boot_id = *id ? strsep(&id, "\n") : NULL;
	kti_hosted_trace(q, out);
}

static struct kti_error *control_trace(struct kti_target *target, enum kt_trace_order order,
				       const char *instance, const char *filter,
				       struct kti_arena *arena)
{
	char *args = kti_arena_format(arena, "%c%s %s", order, instance, filter);
	size_t len = strlen(args);

	args[1 + strlen(instance)] = '\0';
	return kti_error_wrap(kti_local_write(target->live, 0, args, len),
			      "it does not exist, or has another owner");
}

static const struct kti_subject subject = {
	.sysctls = kti_hosted_sysctls,
	.trace = trace,
};

static const struct kti_target_ops ops = {
	.panics = no_panics,
	.threads = threads,
	.running = no_threads,
	.stack = no_stack,
	.crashed_cpu = kti_no_crashed_cpu,
	.subjects = (const struct kti_subject *const[]){ &subject, NULL },
};

static const struct kti_control control = { .set_sysctl = kti_hosted_set_sysctl,
					    .trace = control_trace };

struct kti_error *kti_device_open(struct kti_input *input, struct kti_target **out)
{
	static const struct kti_program_ops no_ops;
	const struct kti_live *live = input->core ? input->core->live : NULL;

	if (!live || !live->is_local || live->pid || live->is_kcore)
		return NULL;

	struct kti_target *target = *out = kti_adapter_new(input, sizeof(*target), &ops, &no_ops);
	struct kti_program *program = &target->program;
	struct kti_query q = kti_query_of(program, &program->arena);
	struct utsname names;

	target->kernel = "linux";
	target->release =
		uname(&names) ? NULL : kti_arena_format(&program->arena, "%s", names.release);
	target->has_all_threads = true;
	target->control = &control;
	program->memory = input->core->virtual;
	program->no_dwarf_reason = "the module shows only the tracer's memory";
	if (!strcmp(kti_read_string(&q, 0, KT_ANCHOR_MAGIC_SIZE), KT_ANCHOR_MAGIC))
		target->anchor = kti_read_at(&q, KT_ANCHOR_MAGIC_SIZE, 8);
	kti_error_free(q.error);
	return target->anchor ? NULL
			      : kti_error(KTI_EFAILED, "this is not the device of libkt's module");
}
