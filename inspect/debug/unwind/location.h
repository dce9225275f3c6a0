/* DWARF expressions, which say where a variable or a saved register is. */
#ifndef KTI_LOCATION_H
#define KTI_LOCATION_H

#include "inspect/debug/object/query.h"

/* One frame, as an expression sees it. */
struct kti_context {
	const struct kti_regs *regs;
	uint64_t bias;                /* of its module */
	const uint64_t *cfa;          /* its canonical frame address; NULL if that is not known */
	struct kti_cursor frame_base; /* the expression for DW_OP_fbreg's base */
	/* What a register held when the function was entered. May be NULL. */
	uint64_t (*entry_value)(struct kti_query *q, const struct kti_context *context,
				uint64_t reg);
};

struct kti_location {
	uint64_t number;
	bool is_value; /* the thing itself, and not its address */
};

/* With `from_cfa` the stack starts with the canonical frame address, as in an unwind rule. Fails
 * with KTI_ENOTFOUND if the frame no longer has what the expression needs. */
struct kti_location kti_locate(struct kti_query *q, const struct kti_context *context,
			       struct kti_cursor code, bool from_cfa);

/* The same for the next piece of a variable. Even after an error, *code is left after that piece.
 * *size becomes the piece's, and stays as it is if the variable is not in pieces. */
struct kti_location kti_locate_piece(struct kti_query *q, const struct kti_context *context,
				     struct kti_cursor *code, uint64_t *size);

/* Whether the expression is only the name of a register. */
bool kti_is_register(struct kti_cursor code, uint64_t *reg);

/* The value of a register, by its DWARF number. */
uint64_t kti_context_reg(struct kti_query *q, const struct kti_context *context, uint64_t reg);

#endif
