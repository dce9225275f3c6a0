/* The CPUs' run queues. */
#ifndef KTI_LINUX_RUNQUEUES_H
#define KTI_LINUX_RUNQUEUES_H

#include "inspect/os/linux/linux.h"

/* Each CPU's struct rq. The key is the CPU. */
struct kti_iterator *kti_linux_run_queues(struct kti_query *q);
struct kti_object kti_linux_run_queue(struct kti_query *q, unsigned cpu);
/* The task that a run queue's member "curr" or "idle" points to. Its address is 0 if the CPU has
 * not got that far in its boot. */
struct kti_object kti_linux_queued_task(struct kti_query *q, struct kti_object queue, unsigned cpu,
					const char *member);

#endif
