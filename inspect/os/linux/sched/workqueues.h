/* Workqueues, the pools of threads that serve them, and their items. */
#ifndef KTI_LINUX_WORKQUEUES_H
#define KTI_LINUX_WORKQUEUES_H

#include "inspect/os/linux/linux.h"

/* Each struct workqueue_struct. */
struct kti_iterator *kti_linux_workqueues(struct kti_query *q);
/* Each struct worker_pool. The key is its id. */
struct kti_iterator *kti_linux_worker_pools(struct kti_query *q);
/* A pool's struct workers, busy or idle, with any rescuer that is helping it. */
struct kti_iterator *kti_linux_workers(struct kti_query *q, struct kti_object pool);
/* The struct work_structs that wait for one of a pool's workers, in their order. */
struct kti_iterator *kti_linux_pending_work(struct kti_query *q, struct kti_object pool);
/* Each struct pool_workqueue that joins a workqueue to a pool. */
struct kti_iterator *kti_linux_links_of(struct kti_query *q, struct kti_object queue);
/* The struct pool_workqueue of a queued item. */
struct kti_object kti_linux_link_of(struct kti_query *q, struct kti_object work);

#endif
