/* The debugger's expressions: C over a program's variables and types. Parse one once, and then run
 * it as often as needed. */
#ifndef KTI_EXPR_H
#define KTI_EXPR_H

#include "inspect/lang/operator.h"

struct kti_syntax;

/* A function that expressions can call. Its arguments have not been read. */
struct kti_function {
	const char *name;
	const char *usage; /* of its arguments */
	const char *summary;
	size_t arity; /* at most KTI_MAX_ARGUMENTS */
	struct kti_object (*call)(struct kti_query *q, const struct kti_object *arguments);
	/* The name of the result's type, for where no call is made, as in sizeof. NULL means a
	 * string. */
	const char *type;
};

#define KTI_MAX_ARGUMENTS 4

/* Names that a caller supplies, such as a row's keys, a frame's locals, $registers and $variables.
 * Embed it in a structure of your own. Any member may be NULL. */
struct kti_names {
	/* Whether there is such a name, which includes any $. If it has no value, as a register
	 * that was not saved, raise an error and return true. For a text give kti_op_string. */
	bool (*find)(struct kti_query *q, struct kti_names *self, const char *name,
		     struct kti_object *object);
	/* Carry out `$name = value`. A scalar has been read; anything else is still a place in
	 * memory. Its type and text may be in the arena of this query, or of the one that parsed.
	 */
	void (*assign)(struct kti_query *q, struct kti_names *self, const char *name,
		       struct kti_object value);
	/* Counts through its functions, and returns NULL past the last. */
	const struct kti_function *(*function)(struct kti_names *self, size_t index);
	struct kti_names *outer; /* is asked next */
};

/* What an expression's names mean. A name is sought among the members of `scope`, then in `names`,
 * then among the program's variables and enumerators. `::name` skips the first two. */
struct kti_expr {
	struct kti_program *program; /* these two are for the functions that take no query */
	struct kti_arena *arena;
	unsigned cpu; /* whose copy a per-CPU variable's name stands for */
	/* `this` points to it or, for a scalar, is it. A static variable then needs "::" before its
	 * name. May be NULL. */
	const struct kti_object *scope;
	struct kti_names *names;   /* may be NULL */
	struct kti_memory *memory; /* to read in place of the program's own, or NULL */
	bool is_memory_apart; /* it lacks the program's variables, and all that they point to */

	bool used_cpu;  /* set if `cpu` mattered to the last run */
	bool only_type; /* read no memory: only the type is wanted, and the text may name a type */
};

/* The tree is in the query's arena. Bad syntax is KTI_EUSAGE. Names are not bound yet, but one that
 * `expr` knows by now is not taken for a typedef, which saves a search of all DWARF. */
const struct kti_syntax *kti_expr_parse(struct kti_query *q, const struct kti_expr *expr,
					const char *text);
/* The first of several that commas or spaces separate, after which *text is at the next. An
 * operator with a space only before it, as in `a &b` or `a (b)`, begins another. */
const struct kti_syntax *kti_expr_parse_next(struct kti_query *q, const struct kti_expr *expr,
					     const char **text);

/* The result is not read, so it may lie at a bad address. It may be a string (see `text`), and for
 * a variable with no debug information its type is void. */
struct kti_object kti_expr_run(struct kti_query *q, struct kti_expr *expr,
			       const struct kti_syntax *tree);
/* The same, but a variable with no type is an error that says how to cast it. */
struct kti_object kti_expr_run_typed(struct kti_query *q, struct kti_expr *expr,
				     const struct kti_syntax *tree);

/* Parse and run. A string is an error. */
KTI_CHECKED struct kti_error *kti_expr_evaluate(struct kti_expr *expr, const char *text,
						struct kti_object *result);

/* An expression as an address: a pointer's or an integer's value, or where anything else lies.
 * A lone name that is no pointer means that symbol's address. */
KTI_CHECKED struct kti_error *kti_expr_address(struct kti_expr *expr, const char *text,
					       uint64_t *address);

#endif
