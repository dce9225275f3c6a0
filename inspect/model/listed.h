/* Backtraces that a kernel stored as a list of return addresses. */
#ifndef KTI_LISTED_H
#define KTI_LISTED_H

#include "inspect/debug/unwind/unwind.h"

/* A backtrace that the kernel made by frame pointers. */
struct kti_listed {
	KTI_VECTOR(uint64_t) pcs;
	struct kti_regs regs;
	bool is_exact; /* the first pc is no return address */
	uint64_t top_address;
	struct kti_cursor top; /* a copy of the stack from top_address, or empty */
};

/* Give the addresses their frames, as kti_unwind_listed does. */
void kti_listed_unwind(struct kti_program *program, const struct kti_listed *listed,
		       struct kti_arena *arena, struct kti_stack *stack);

#endif
