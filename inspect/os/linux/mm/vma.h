/* The mappings of a process. */
#ifndef KTI_LINUX_VMA_H
#define KTI_LINUX_VMA_H

#include "inspect/os/linux/linux.h"

/* Each struct vm_area_struct of a task, by address. A kernel thread has none. */
struct kti_iterator *kti_linux_vmas(struct kti_query *q, struct kti_object task);

#endif
