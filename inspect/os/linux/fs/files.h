/* Open files. */
#ifndef KTI_LINUX_FILES_H
#define KTI_LINUX_FILES_H

#include "inspect/os/linux/linux.h"

/* The struct file of each of a task's descriptors, which is the key. */
struct kti_iterator *kti_linux_files(struct kti_query *q, struct kti_object task);

/* A task for each table of descriptors that a task's process has, the task itself first. Threads
 * can unshare their tables, and a leader that has exited has none. */
struct kti_iterator *kti_linux_file_holders(struct kti_query *q, struct kti_object task);

#endif
