/* C expressions over a program's variables and types. */
#ifndef KTI_EXPR_H
#define KTI_EXPR_H

#include "inspect/debug/object.h"

struct kti_expr {
	struct kti_program *program;
	struct kti_arena *arena;
	unsigned cpu; /* whose copy a per-CPU variable's name stands for */
	/* Its members hide variables, and `this` points to it or, for a scalar, is it. A static
	 * variable then needs "::" before its name. May be NULL. */
	const struct kti_object *scope;

	bool used_cpu;  /* set if that mattered */
	bool only_type; /* read no memory: only the result's type is wanted, and it may be a type
			   name */
};

/* Bad syntax fails with KTI_EUSAGE. The result is not read, so it may lie at a bad address. */
KTI_CHECKED struct kti_error *kti_expr_evaluate(struct kti_expr *expr, const char *text,
						struct kti_object *result);

/* The first of several that commas or spaces separate, after which *text is at the next. An
 * operator with a space only before it, as in `a &b` or `a (b)`, begins another. */
KTI_CHECKED struct kti_error *kti_expr_take(struct kti_expr *expr, const char **text,
					    struct kti_object *result);

/* An expression as an address: a pointer's or an integer's value, or where anything else lies.
 * A lone name that is no pointer means that symbol's address, and 8 to 16 hex digits need no 0x. */
KTI_CHECKED struct kti_error *kti_expr_address(struct kti_expr *expr, const char *text,
					       uint64_t *address);

#endif
