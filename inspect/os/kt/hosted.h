/* libkt's tracer in a process or in Linux. The adapter finds its anchor, and these do the rest. */
#ifndef KTI_KT_HOSTED_H
#define KTI_KT_HOSTED_H

#include "inspect/model/subject.h"

/* The address of an anchor in that memory, or 0. */
uint64_t kti_anchor_in(struct kti_program *program, struct kti_span span);

/* Each of these uses the target's `anchor`. */
void kti_hosted_trace(struct kti_query *q, struct kti_trace *trace);
void kti_hosted_sysctls(struct kti_query *q, const struct kti_sysctl_scope *scope,
			kti_sysctls *sysctls);
struct kti_error *kti_hosted_set_sysctl(struct kti_target *target, const char *name,
					const char *value, struct kti_arena *arena);

/* Name those threads of a process that have no name yet, if they have had events. */
void kti_hosted_name_threads(struct kti_query *q, kti_threads *threads);

#endif
