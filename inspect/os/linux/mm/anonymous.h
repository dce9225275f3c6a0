/* The anonymous memory of processes, with each page counted once. */
#ifndef KTI_LINUX_ANONYMOUS_H
#define KTI_LINUX_ANONYMOUS_H

#include "inspect/os/linux/linux.h"

struct kti_linux_share {
	struct kti_object task, mm;
	uint64_t bytes;
};

typedef KTI_VECTOR(struct kti_linux_share) kti_linux_shares;

/* Append one share for each mm, the oldest process first. A page that a fork left shared belongs to
 * the oldest process that maps it. A process whose share cannot be found has 0, and is damage. */
void kti_linux_anonymous_shares(struct kti_query *q, kti_linux_shares *shares);

#endif
