/* What DWARF can recover of a call in progress, beyond what unwinding needed. */
#ifndef KTI_ACTIVATION_H
#define KTI_ACTIVATION_H

#include "inspect/debug/unwind/location.h"
#include "inspect/debug/unwind/unwind.h"

/* Add to the activation's registers those that its callees saved. */
void kti_recover_regs(struct kti_activation *activation, struct kti_arena *arena);

/* An activation as DWARF describes it. It must not be moved, since `context` points into it. */
struct kti_described {
	struct kti_context
		context; /* which can give the registers' values at the function's entry */
	struct kti_activation *activation;
	struct kti_module *module;
	kti_scopes scopes;
	uint64_t cfa;
	unsigned depth; /* how many callees asked for a value before this one was asked */
};

/* NULL, with KTI_ENOTFOUND in the query, if DWARF does not describe it. */
struct kti_described *kti_describe_activation(struct kti_query *q,
					      struct kti_activation *activation);

/* The variables of the function itself as they were at its entry, or none. */
struct kti_scope kti_scope_at_entry(struct kti_query *q, const struct kti_described *described);

#endif
