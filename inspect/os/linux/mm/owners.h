/* Who holds the machine's memory. */
#ifndef KTI_LINUX_OWNERS_H
#define KTI_LINUX_OWNERS_H

#include "inspect/os/linux/linux.h"

struct kti_linux_owner {
	const char *kind, *name; /* docs/memory.md lists the kinds */
	uint64_t bytes;
	uint64_t count;     /* of the processes, files, areas or huge pages that it has; or 0 */
	int64_t pid;        /* of the largest of those processes, or KTI_UNKNOWN */
	const char *reason; /* why `bytes` is not known, or NULL */
};

typedef KTI_VECTOR(struct kti_linux_owner) kti_linux_owner_list;

/* Fill an empty list, the largest first. No page is counted twice, and the owner of the kind
 * "unaccounted" makes the sum MemTotal, unless damage has given it a `reason`. */
void kti_linux_owners(struct kti_query *q, kti_linux_owner_list *owners);

#endif
