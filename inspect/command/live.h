/* For the commands that do more when the kernel is running. */
#ifndef KTI_COMMAND_LIVE_H
#define KTI_COMMAND_LIVE_H

#include "inspect/command/command.h"
#include "inspect/kernel/live.h"

/* Fails, for `what`, unless the target has a `control`. */
KTI_CHECKED struct kti_error *kti_need_control(const struct kti_call *call, const char *what);

/* Flush the output, let the kernel run for a moment, and call `show_more`; and so on until Ctrl-C,
 * which is no failure, until the kernel panics, or for that many milliseconds. */
KTI_CHECKED struct kti_error *kti_follow_target(struct kti_call *call, uint64_t most_ms,
						struct kti_error *(*show_more)(void *), void *arg);

/* Whether it will run until it is ended. */
bool kti_call_lingers(const struct kti_call *call);

/* Take --follow and --for SECONDS, which implies it. *ms is 0 with neither. */
KTI_CHECKED struct kti_error *kti_take_follow(struct kti_call *call, uint64_t *ms);

#endif
