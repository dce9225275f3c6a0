/* C's operators on objects, with errors as in object.h. */
#ifndef KTI_OPERATOR_H
#define KTI_OPERATOR_H

#include "inspect/debug/object.h"

struct kti_evaluator {
	struct kti_program *program;
	struct kti_arena *arena;
	struct kti_error *err;
	bool dry; /* as within sizeof: types are computed, and every value read is 0 */
	const struct kti_object *scope; /* as in struct kti_expr */
};

/* int, long or either's unsigned type, by size. */
struct kti_object kti_op_integer(struct kti_evaluator *eval, uint64_t value, uint64_t size,
				 bool is_signed);

/* The value of a scalar, or a pointer to an array's first element or to a function. */
struct kti_object kti_op_load(struct kti_evaluator *eval, struct kti_object object);
struct kti_object kti_op_address(struct kti_evaluator *eval, struct kti_object object);
struct kti_object kti_op_index(struct kti_evaluator *eval, struct kti_object object,
			       uint64_t index);
struct kti_object kti_op_cast(struct kti_evaluator *eval, struct kti_type *type,
			      struct kti_object object);

/* One of + - ~ ! */
struct kti_object kti_op_unary(struct kti_evaluator *eval, char op, struct kti_object object);
/* A literal's text, or that in an array of bytes or at a pointer to them. NULL for a null pointer.
 */
const char *kti_op_text(struct kti_evaluator *eval, struct kti_object object);
/* Any binary operator but && and ||, as C writes it. With a string literal, == and != compare text.
 * ~ matches text against a shell's pattern. */
struct kti_object kti_op_binary(struct kti_evaluator *eval, const char *op, struct kti_object left,
				struct kti_object right);

#endif
