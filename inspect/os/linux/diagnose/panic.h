/* The kernel's reports of its own failures. */
#ifndef KTI_LINUX_PANIC_H
#define KTI_LINUX_PANIC_H

#include "inspect/os/linux/linux.h"

/* As kti_target_ops says. */
void kti_linux_panics(struct kti_query *q, kti_panics *panics);

#endif
