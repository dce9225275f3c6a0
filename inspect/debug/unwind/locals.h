/* The arguments and local variables of a frame. */
#ifndef KTI_LOCALS_H
#define KTI_LOCALS_H

#include "inspect/debug/object/object.h"
#include "inspect/debug/unwind/unwind.h"

struct kti_local {
	const char *name;
	bool is_argument;
	struct kti_object object; /* only its type counts if there is a reason */
	const char *reason;       /* why it has no value, or NULL */
	bool is_at_entry; /* it is what the caller passed, which the function may have changed since
			   */
	bool is_assembled;     /* it was gathered from registers, so its address means nothing */
	const char *type_name; /* NULL unless it is at hand */
};

typedef KTI_VECTOR(struct kti_local) kti_locals;

/* Fails with KTI_ENOTFOUND if DWARF does not describe the frame, or the frame has no registers. */
KTI_CHECKED struct kti_error *kti_frame_locals(struct kti_program *program,
					       const struct kti_frame *frame,
					       struct kti_arena *arena, kti_locals *locals);

/* The registers whose values in that frame can be recovered. */
struct kti_regs kti_frame_regs(const struct kti_frame *frame, struct kti_arena *arena);

#endif
