#include "inspect/os/linux/sched/runqueues.h"

#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"

struct kti_iterator *kti_linux_run_queues(struct kti_query *q)
{
	return kti_linux_copies(q, kti_variable(q, "runqueues"));
}

struct kti_object kti_linux_run_queue(struct kti_query *q, unsigned cpu)
{
	return kti_per_cpu(q, kti_variable(q, "runqueues"), cpu);
}

struct kti_object kti_linux_queued_task(struct kti_query *q, struct kti_object queue, unsigned cpu,
					const char *member)
{
	struct kti_object task = kti_follow(q, queue, member);

	if (!task.address && !kti_linux_is_offline(q->program, cpu))
		kti_linux_check_page(q, kti_member(q, queue, member).address, member);
	return task;
}

const struct kti_subject kti_linux_runqueues_subject = {
	.walkers = KTI_WALKERS({ .name = "cpu",
				 .summary = "each CPU's run queue",
				 .yields = "rq",
				 .brief = "cpu nr_running comm=curr->comm",
				 .all = kti_linux_run_queues },
			       { .name = "runqueue",
				 .summary = "the same as cpu",
				 .yields = "rq",
				 .all = kti_linux_run_queues }),
};
