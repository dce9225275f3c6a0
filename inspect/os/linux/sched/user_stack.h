/* Threads' stacks in user mode. */
#ifndef KTI_LINUX_USER_STACK_H
#define KTI_LINUX_USER_STACK_H

#include "inspect/os/linux/linux.h"

/* As kti_userland says. Only a file's own unwind tables are followed: nothing in a dump proves that
 * user code keeps frame pointers. */
void kti_linux_user_stacks(struct kti_query *q, const kti_threads *threads,
			   struct kti_stack *stacks);

#endif
