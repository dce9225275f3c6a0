/* The block layer's requests, found by the tags that they hold. */
#ifndef KTI_LINUX_TAGS_H
#define KTI_LINUX_TAGS_H

#include "inspect/os/linux/linux.h"

/* Each struct blk_mq_hw_ctx of a struct request_queue. A bio-based queue has none. */
struct kti_iterator *kti_linux_hardware_queues(struct kti_query *q, struct kti_object queue);

/* Each struct request that has been submitted and has not ended, wherever it waits, of all the
 * queues that share a struct blk_mq_tag_set. */
struct kti_iterator *kti_linux_requests_of(struct kti_query *q, struct kti_object tag_set);
/* The same for the tag sets of all disks, including those that are being removed. */
struct kti_iterator *kti_linux_requests(struct kti_query *q);

#endif
