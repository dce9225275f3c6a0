#ifndef KTI_STACKSHOT_H
#define KTI_STACKSHOT_H

#include "inspect/command/command.h"
#include "inspect/kernel/shots.h"

/* Take --at, which has to be the last option left, and find that buffer or else the target's own.
 */
KTI_CHECKED struct kti_error *kti_take_stackshot(struct kti_call *call, struct kti_shots *shots);

#endif
