/* Backtraces that a kernel with no frame chain stored as the top of a stack. */
#ifndef KTI_SAVED_H
#define KTI_SAVED_H

#include "inspect/debug/unwind/unwind.h"

struct kti_saved_stack {
	struct kti_regs regs;
	bool is_exact;
	uint64_t user_pc; /* where the stack ends, if that is not 0 */
	/* The second is of what a handler interrupted, and is usually empty. */
	struct kti_stack_copy {
		uint64_t address;
		struct kti_cursor bytes;
	} copies[2];
};

/* Unwind it with the program's image, and with no memory but the copies. */
void kti_saved_unwind(struct kti_program *program, const struct kti_saved_stack *saved,
		      struct kti_arena *arena, struct kti_stack *stack);

/* The same for the bytes of kt/abi/stack.h, whose frames are appended to the stack. Returns whether
 * they are user mode's. With no image there is only the pc. */
bool kti_add_saved_frames(struct kti_program *program, struct kti_cursor bytes,
			  struct kti_arena *arena, struct kti_stack *stack);

/* The note of a stack that goes on beyond its copy. */
extern const char kti_saved_end_note[];

#endif
