/* What `ps` would say of each thread. */
#ifndef KTI_LINUX_DETAILS_H
#define KTI_LINUX_DETAILS_H

#include "inspect/model/userland.h"
#include "inspect/os/linux/time/moment.h"

/* As kti_userland says. */
void kti_linux_describe(struct kti_query *q, const kti_threads *threads, bool wants_args,
			struct kti_thread_details *details);

/* How long before `now`, which is kti_linux_sched_now's, a thread left its CPU to sleep or stop; 0
 * if it can run. Fails with KTI_ENOTFOUND if the kernel kept no time. */
uint64_t kti_linux_asleep_ns(struct kti_query *q, const struct kti_thread *thread, uint64_t now);

#endif
