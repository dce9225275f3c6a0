/* Types of code that is built into some kernels, and is a module of others. */
#ifndef KTI_LINUX_SCOPED_H
#define KTI_LINUX_SCOPED_H

#include "inspect/debug/object/query.h"

/* Given "MODULE::TAG", the name by which that struct is found: just TAG if the kernel has it. */
const char *kti_linux_scoped(struct kti_query *q, const char *scoped);

#endif
