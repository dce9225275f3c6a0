/* A process's memory, as far as the dump has it. */
#ifndef KTI_LINUX_USER_MEMORY_H
#define KTI_LINUX_USER_MEMORY_H

#include "inspect/model/userland.h"
#include "inspect/os/linux/linux.h"

struct kti_linux_space {
	struct kti_user_space space;
	struct kti_object task; /* one that has the mm */
	struct kti_object vma;  /* the last that was looked up */
	struct kti_span vma_span;
};

/* Set up the user address space of a task's process. Fails with KTI_ENOTFOUND if it has none. To
 * read objects there, give `space.memory` to kti_object_in.
 *
 * A page of a file that the process has not touched is read from the page cache. A read fails with
 * KTI_EUNMAPPED where nothing is mapped, and with KTI_EABSENT for a page that was filtered out of
 * the dump or was not in memory. */
void kti_linux_open_space(struct kti_query *q, struct kti_object task,
			  struct kti_linux_space *space);

/* A process's arguments, as in /proc/PID/cmdline, and the environment that it began with. Neither
 * has any for a kernel thread. */
kti_strings kti_linux_arguments(struct kti_query *q, struct kti_object task);
kti_strings kti_linux_environment(struct kti_query *q, struct kti_object task);

#endif
