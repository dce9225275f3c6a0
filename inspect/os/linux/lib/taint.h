/* The kernel's taint flags. */
#ifndef KTI_LINUX_TAINT_H
#define KTI_LINUX_TAINT_H

#include "inspect/debug/object/object.h"

/* The letters for a mask of taints, as in "OE". NULL after an error. */
const char *kti_linux_taint(struct kti_query *q, uint64_t mask);

#endif
