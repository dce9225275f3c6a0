/* The traces that a timeline is made of, and how their clocks are brought together. */
#ifndef KTI_ORIGINS_H
#define KTI_ORIGINS_H

#include "inspect/command/command.h"
#include "inspect/model/trace.h"

/* One tracer of one target. A Linux dump can have two. */
struct kti_origin {
	const char *name;
	const char *path; /* of its target, as the user gave it */
	struct kti_target *target;
	struct kti_trace trace;
	KTI_VECTOR(struct kti_stream *) streams; /* that are chosen */
};

struct kti_origins {
	KTI_VECTOR(const char *) paths; /* of the further targets */
	KTI_VECTOR(struct kti_target *) opened;
	KTI_VECTOR(struct kti_origin *) all;
};

/* Take the words that name further targets. */
void kti_origins_take(struct kti_call *call, struct kti_origins *origins);

/* Open the further targets, and read each trace, which starts as a copy of `wishes`. Damage goes to
 * the report. */
KTI_CHECKED struct kti_error *kti_origins_open(struct kti_call *call, struct kti_origins *origins,
					       const struct kti_trace *wishes);
void kti_origins_close(struct kti_origins *origins);

/* Shift the chosen streams onto one clock, and say where that is in doubt. Returns the time of day
 * at which that clock was 0, or a negative number. */
int64_t kti_origins_align(struct kti_call *call, const struct kti_origins *origins);

#endif
