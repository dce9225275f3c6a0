/* The subject of processes: their details, memory, registers and stacks. */
#include <string.h>

#include "inspect/os/linux/sched/details.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/sched/user_memory.h"
#include "inspect/os/linux/sched/user_regs.h"
#include "inspect/os/linux/sched/user_stack.h"

static struct kti_user_space *space_of(struct kti_query *q, const struct kti_thread *thread)
{
	struct kti_linux_space *space = KTI_NEW(q->arena, struct kti_linux_space);

	kti_linux_open_space(q, kti_linux_task_of(q, thread), space);
	return q->error ? NULL : &space->space;
}

static void regs_of(struct kti_query *q, const struct kti_thread *thread, struct kti_regs *regs)
{
	*regs = kti_linux_user_state(q, thread).regs;
}

static void add_variables(struct kti_query *q, struct kti_rows *out,
			  const struct kti_thread *thread)
{
	kti_strings strings = kti_linux_environment(q, kti_linux_task_of(q, thread));

	kti_explain(q, "the environment of process %" PRId64, thread->pid);
	for (size_t i = 0; i < strings.count && !q->error; i++) {
		const char *text = strings.items[i], *equals = strchr(text, '=');

		KTI_CELL(out, "pid", thread->pid);
		KTI_CELL(out, "name", kti_arena_text(&out->arena, text, strcspn(text, "=")));
		KTI_CELL(out, "value", equals ? equals + 1 : NULL);
		kti_end_row(out);
	}
}

static void list_environment(struct kti_query *q, struct kti_rows *out)
{
	/* A filter leaves out user pages on purpose. */
	if (q->report)
		q->report->why_absent = NULL;
	KTI_EACH(thread, &out->threads) {
		if (thread != out->threads.items && thread->pid == thread[-1].pid)
			continue;
		kti_survive(q, "environ");
		add_variables(q, out, thread);
	}
}

static const struct kti_view environ_view = {
	.name = "environ",
	.group = KTI_GROUP_THREADS,
	.summary = "the environment that a process began with",
	.details = "It needs a dump with user pages. Values are shown as they are, secrets too.\n",
	.argument = KTI_THREAD_ARGUMENT,
	.needs_argument = true,
	.columns = KTI_COLUMNS({ "pid", KTI_AS_NUMBER }, { "name", KTI_AS_TEXT },
			       { "value", KTI_AS_TEXT }),
	.if_empty = "it has no environment",
	.rows = list_environment,
};

static const struct kti_userland userland = {
	.describe = kti_linux_describe,
	.space = space_of,
	.regs = regs_of,
	.stacks = kti_linux_user_stacks,
};

const struct kti_subject kti_linux_userland_subject = {
	.views = KTI_VIEWS(&kti_linux_syscalls_view, &environ_view),
	.userland = &userland,
};
