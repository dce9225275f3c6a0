/* DWARF expressions, which say where a variable or a saved register is. */
#ifndef KTI_LOCATION_H
#define KTI_LOCATION_H

#include "inspect/debug/program.h"

/* One frame, as an expression sees it. */
struct kti_context {
	struct kti_program *program;
	const struct kti_regs *regs;
	uint64_t bias;                /* of its module */
	const uint64_t *cfa;          /* its canonical frame address; NULL if that is not known */
	struct kti_cursor frame_base; /* an expression too */
};

struct kti_location {
	uint64_t number;
	bool is_value; /* the thing itself, and not its address */
};

/* With `from_cfa` the stack starts with that, as in an unwind rule. Fails with KTI_ENOTFOUND if the
 * frame no longer has what it takes. */
KTI_CHECKED struct kti_error *kti_locate(const struct kti_context *context, struct kti_cursor code,
					 bool from_cfa, struct kti_location *location);

/* The value of a register, with errors as in object.h. */
uint64_t kti_context_reg(const struct kti_context *context, uint64_t reg, struct kti_error **err);

#endif
