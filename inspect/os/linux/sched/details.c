#include "inspect/os/linux/sched/details.h"

#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/sched/rss.h"
#include "inspect/os/linux/sched/runqueues.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/sched/user_memory.h"

uint64_t kti_linux_asleep_ns(struct kti_query *q, const struct kti_thread *thread, uint64_t now)
{
	if (thread->on_cpu || *thread->state == 'R')
		return 0;

	struct kti_object task = kti_linux_task_of(q, thread);
	uint64_t left = kti_linux_read_intact(q, task, "se.exec_start");
	uint64_t arrived =
		kti_has(task, "sched_info") ? kti_read(q, task, "sched_info.last_arrival") : 0;

	/* exec_start is when it left, by a clock that may omit interrupts and stolen time. Its last
	 * arrival is by the full clock. Neither is too late, so the later is the nearer. */
	if (left && !arrived) {
		struct kti_object queue = kti_linux_run_queue(q, (unsigned)KTI_MAX(thread->cpu, 0));

		left += kti_read(q, queue, "clock") - kti_read(q, queue, "clock_task");
	}
	left = KTI_MAX(left, arrived);
	if (!left)
		kti_raise(q, KTI_ENOTFOUND, "the kernel did not record when it last ran");
	return now - KTI_MIN(left, now);
}

/* Clear the query's error, and return its message, or NULL if there is none. */
static const char *settle(struct kti_query *q, const struct kti_thread *thread, const char *what,
			  bool is_damage)
{
	if (!q->error)
		return NULL;

	const char *reason = kti_arena_text(q->arena, q->error->message, SIZE_MAX);

	if (is_damage)
		kti_survive(q, "the %s of thread %" PRId64, what, thread->tid);
	kti_worked(q);
	return reason;
}

static struct kti_figure figure(struct kti_query *q, const struct kti_thread *thread,
				const char *what, uint64_t value)
{
	return (struct kti_figure){ value, settle(q, thread, what,
						  !kti_error_is(q->error, KTI_ENOTFOUND)) };
}

static uint64_t virtual_size(struct kti_query *q, struct kti_object task)
{
	struct kti_object mm = kti_linux_process_mm(q, task);

	return mm.address ? kti_linux_read_intact(q, mm, "total_vm") *
				    kti_linux_of(q->program)->page_size
			  : 0;
}

static void describe_process(struct kti_query *q, const struct kti_thread *thread, bool wants_args,
			     struct kti_thread_details *details)
{
	struct kti_object task = kti_linux_task_of(q, thread);

	details->vsz = figure(q, thread, "mm", virtual_size(q, task));
	if (details->vsz.reason) {
		details->rss.reason = details->why_no_args = details->vsz.reason;
		return;
	}
	details->rss = figure(q, thread, "RSS", kti_linux_rss(q, task).total);
	if (wants_args)
		details->args = kti_linux_arguments(q, task);
	/* A process can unmap its own arguments. */
	details->why_no_args = settle(q, thread, "arguments",
				      !kti_error_is(q->error, KTI_EABSENT) &&
					      !kti_error_is(q->error, KTI_EUNMAPPED));
}

void kti_linux_describe(struct kti_query *q, const kti_threads *threads, bool wants_args,
			struct kti_thread_details *details)
{
	if (!q->program->types) {
		const struct kti_figure unknown = { .reason = "the kernel's types are not known" };

		for (size_t i = 0; i < threads->count; i++)
			details[i] = (struct kti_thread_details){
				.ppid = unknown,
				.uid = unknown,
				.euid = unknown,
				.rss = unknown,
				.vsz = unknown,
				.asleep_ns = unknown,
				.why_no_args = unknown.reason,
			};
		return;
	}

	uint64_t now = kti_linux_sched_now(q);
	const char *no_clock =
		q->error ? kti_arena_text(q->arena, q->error->message, SIZE_MAX) : NULL;

	kti_survive(q, "the time of the crash");
	for (size_t i = 0; i < threads->count && kti_check(q, kti_check_interrupt()); i++) {
		const struct kti_thread *thread = &threads->items[i];
		struct kti_object task = kti_linux_task_of(q, thread);
		struct kti_thread_details *own = &details[i];

		/* A process's threads are listed together. */
		if (i && thread->pid == thread[-1].pid)
			*own = own[-1];
		else
			describe_process(q, thread, wants_args, own);
		own->ppid = figure(q, thread, "parent",
				   kti_linux_read_intact(q, task, "real_parent.tgid"));
		own->uid = figure(q, thread, "credentials",
				  kti_linux_read_intact(q, task, "real_cred.uid.val"));
		own->euid = own->uid.reason ? own->uid
					    : figure(q, thread, "credentials",
						     kti_read(q, task, "real_cred.euid.val"));
		own->asleep_ns =
			no_clock ? (struct kti_figure){ .reason = no_clock }
				 : figure(q, thread, "times", kti_linux_asleep_ns(q, thread, now));
	}
}
