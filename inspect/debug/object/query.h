/* The context of one question that is put to a program. */
#ifndef KTI_QUERY_H
#define KTI_QUERY_H

#include "inspect/debug/object/program.h"

/* Once `error` is set, every function that takes the query does nothing, and yields 0, "" or an
 * object of type void. So a caller chains calls and checks once. To go on after an error, it either
 * records that as damage, which makes the answer partial, or drops it. */
struct kti_query {
	struct kti_program *program;
	struct kti_arena *arena;   /* for results */
	struct kti_report *report; /* is told of damage; if NULL, damage is only counted */
	struct kti_error *error;
	size_t damage;
	struct kti_error **first_damage; /* with no report: where to keep that, or NULL */
};

/* A query that reports its damage to the user. */
struct kti_query kti_query_of(struct kti_program *program, struct kti_arena *arena);

/* Both keep an earlier error. kti_check takes over `err`, and returns whether all is still well. */
bool kti_check(struct kti_query *q, struct kti_error *err);
void kti_raise(struct kti_query *q, enum kti_code code, const char *format, ...) KTI_PRINTF(3, 4);

/* Put context before the error's message, if there is an error. */
void kti_explain(struct kti_query *q, const char *format, ...) KTI_PRINTF(2, 3);

/* The next two clear an error so that the query can go on, and return whether there was none.
 * Neither clears an interruption. */

/* Record the error as damage to the thing that the format names. */
bool kti_survive(struct kti_query *q, const char *format, ...) KTI_PRINTF(2, 3);
/* Drop the error: the answer does without what failed. */
bool kti_worked(struct kti_query *q);

/* Hand the error over, to return it. */
KTI_CHECKED struct kti_error *kti_take_error(struct kti_query *q);

#endif
