#ifndef KTI_STACKSHOT_H
#define KTI_STACKSHOT_H

#include "inspect/command/command.h"
#include "inspect/model/shots.h"

/* Find the buffer that the option --at names, or else the target's own stackshot. */
KTI_CHECKED struct kti_error *kti_take_stackshot(struct kti_call *call, struct kti_shots *shots);
/* The `check` of a command that calls kti_take_stackshot. */
KTI_CHECKED struct kti_error *kti_check_stackshot(const struct kti_call *call);

#endif
