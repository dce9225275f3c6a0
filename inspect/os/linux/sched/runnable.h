/* The tasks that want a CPU. */
#ifndef KTI_LINUX_RUNNABLE_H
#define KTI_LINUX_RUNNABLE_H

#include "inspect/os/linux/time/moment.h"

/* Each task that runs, waits for a CPU, is throttled or is being woken, but for the idle tasks. The
 * key is its CPU. */
struct kti_iterator *kti_linux_runnable_tasks(struct kti_query *q);

/* At least how long ago a task last ran; 0 if it is on a CPU. */
uint64_t kti_linux_time_off_cpu(struct kti_query *q, const struct kti_linux_moment *now,
				struct kti_object task);

#endif
