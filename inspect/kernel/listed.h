#ifndef KTI_LISTED_H
#define KTI_LISTED_H

#include "inspect/debug/unwind.h"

/* A backtrace that the kernel made by frame pointers. */
struct kti_listed {
	KTI_VECTOR(uint64_t) pcs;
	struct kti_regs regs;
	bool is_exact;
	uint64_t top_address;
	struct kti_cursor top; /* the stack's memory there as it was then, or empty */
};

void kti_listed_unwind(struct kti_program *program, const struct kti_listed *listed,
		       struct kti_arena *arena, struct kti_stack *stack);

#endif
