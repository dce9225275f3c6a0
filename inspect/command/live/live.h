/* For the commands that do more when the kernel is running. */
#ifndef KTI_COMMAND_LIVE_H
#define KTI_COMMAND_LIVE_H

#include "inspect/command/command.h"
#include "inspect/model/live.h"

/* Fails unless the target can be given orders. `what` names the request in the error. */
KTI_CHECKED struct kti_error *kti_need_control(const struct kti_call *call, const char *what);

/* Flush the output, let the kernel run for a moment, and call `show_more`; and so on until Ctrl-C,
 * which is no failure, until the kernel panics, or for that many milliseconds. */
KTI_CHECKED struct kti_error *kti_follow_target(struct kti_call *call, uint64_t most_ms,
						struct kti_error *(*show_more)(void *), void *arg);

/* Whether the call runs until the user ends it, as with --follow. */
bool kti_call_lingers(const struct kti_call *call);

#define KTI_FOLLOW_OPTIONS                                                         \
	{ "follow", KTI_FLAG, .help = "on a running target, go on until Ctrl-C" }, \
	{                                                                          \
		"for", KTI_TAKES_SECONDS, .help = "follow for that long"           \
	}

/* How long --follow or --for asks to follow; 0 with neither. */
KTI_CHECKED struct kti_error *kti_take_follow(struct kti_call *call, uint64_t *ms);

#endif
