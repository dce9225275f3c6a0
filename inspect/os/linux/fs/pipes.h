/* The memory that waits in pipes. */
#ifndef KTI_LINUX_PIPES_H
#define KTI_LINUX_PIPES_H

#include "inspect/os/linux/linux.h"

struct kti_linux_piped {
	uint64_t pages, pipes;
	int64_t pid; /* of the process with the most; a pipe counts for its oldest holder */
};

/* The pages that were written to the pipes that processes have open, and not yet read. A page that
 * was spliced in has another owner, and is left out. */
struct kti_linux_piped kti_linux_piped(struct kti_query *q);

#endif
