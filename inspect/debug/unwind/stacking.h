/* Unwinding on a CPU that stacks an exception's frame itself. See struct kti_stacking. */
#ifndef KTI_STACKING_H
#define KTI_STACKING_H

#include "inspect/debug/unwind/unwind.h"

/* A step has just made a return address the pc. Turn that into the caller's pc, or go on through
 * the exception's frame that it stands for, or end the stack. */
KTI_CHECKED struct kti_error *kti_follow_return(struct kti_unwinder *unwinder);

#endif
