/* What is known of a struct request. tags.h finds them. */
#ifndef KTI_LINUX_REQUESTS_H
#define KTI_LINUX_REQUESTS_H

#include "inspect/os/linux/block/tags.h"
#include "inspect/os/linux/time/moment.h"

struct kti_request_age {
	uint64_t ns;
	/* What it counts from: "submitted", or else "issued" to the driver or "timer", of which the
	 * request may be older. NULL if the kernel kept no time, or `now` is not known. */
	const char *since;
};

struct kti_request_age kti_linux_request_age(struct kti_query *q,
					     const struct kti_linux_moment *now,
					     struct kti_object request);

/* Whether the driver has the request, and has not reported it complete. */
bool kti_linux_is_in_flight(struct kti_query *q, struct kti_object request);

/* NULL for a queue that has no disk, such as that of a SCSI enclosure. */
const char *kti_linux_request_disk(struct kti_query *q, struct kti_object request);
/* As in "a read of 4.0 KiB at sector 8 is in flight". */
const char *kti_linux_request_text(struct kti_query *q, struct kti_object request);

#endif
