/* What a running kernel can be told, besides being read. */
#ifndef KTI_KERNEL_LIVE_H
#define KTI_KERNEL_LIVE_H

#include <kt/abi/service.h>

#include "inspect/model/target.h"

struct kti_control {
	struct kti_error *(*set_sysctl)(struct kti_target *target, const char *name,
					const char *value, struct kti_arena *arena);
	struct kti_error *(*trace)(struct kti_target *target, enum kt_trace_order order,
				   const char *instance, const char *filter,
				   struct kti_arena *arena);
	/* Take a stackshot, into the buffer from which the target's `stackshot` reads. */
	struct kti_error *(*take_stackshot)(struct kti_target *target, struct kti_arena *arena);
	/* The notes and segments of the core that the kernel would write. Their bytes are in
	 * `virtual`. */
	struct kti_error *(*plan_core)(struct kti_target *target, bool is_minimal,
				       struct kti_arena *arena, struct kti_core *core);
	/* The lines since the log was last read. */
	struct kti_error *(*more_log)(struct kti_target *target, struct kti_arena *arena,
				      kti_lines *lines);
};

#endif
