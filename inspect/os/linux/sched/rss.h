/* How much memory a process has resident. */
#ifndef KTI_LINUX_RSS_H
#define KTI_LINUX_RSS_H

#include "inspect/os/linux/linux.h"

/* In bytes. Pages of hugetlbfs are in none of these. */
struct kti_linux_rss {
	uint64_t anon, file, shmem;
	uint64_t total; /* of those three */
	uint64_t swap;
};

/* The mm_struct of a task's process, though the task itself may have exited. Its address is 0 for a
 * kernel thread, even one that has borrowed an mm, and for a process that has ended. */
struct kti_object kti_linux_process_mm(struct kti_query *q, struct kti_object task);
/* The task, or another of its process, that has that mm. Its address is 0 if none has. */
struct kti_object kti_linux_mm_user(struct kti_query *q, struct kti_object task);

/* The RSS of a task's process; all 0 if it has no mm. This adds what the threads or the CPUs have
 * counted and not yet passed on, which /proc/PID/status may leave out. It visits each of the
 * process's threads, so call it once for a process. */
struct kti_linux_rss kti_linux_rss(struct kti_query *q, struct kti_object task);

#endif
