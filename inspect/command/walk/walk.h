/* The stages of `walk`. Each takes typed objects one at a time, and passes some on to the next. */
#ifndef KTI_WALK_H
#define KTI_WALK_H

#include "inspect/command/command.h"
#include "inspect/command/pipeline/stages.h"

struct kti_item {
	struct kti_object object;
	const char *key_name; /* as in "fd", from the last walker that had keys; or NULL */
	uint64_t key;
};

struct kti_walk {
	struct kti_call *call;
	struct kti_expr expr;
	struct kti_error *error; /* that ends the whole walk */
};

/* One stage of a running walk. Each kind has a structure that begins with this. */
struct kti_step {
	const struct kti_step_kind *kind;
	const char *text; /* its arguments */
	struct kti_walk *walk;
	struct kti_step *next;

	const struct kti_item *item; /* that it is working on; NULL in the first stage */
	struct kti_expr expr;        /* which sees the item's members and key */
	struct kti_query q;          /* whose arena is emptied before each item */
	size_t count;                /* of items so far, with this one */

	/* The rest is for step.c. */
	struct kti_names keys;
	struct kti_arena scratch;
	struct kti_error *first_failure;
	uint64_t first_failed;
	size_t failures;
};

/* Each function leaves its errors in the step's query. One from `put` costs only that item, unless
 * it would be the same for all. */
struct kti_step_kind {
	const char *name;
	size_t size; /* of its structure */
	enum {
		KTI_YIELDS_OTHERS,
		KTI_FILTERS,
		KTI_PRINTS, /* once the filters after it have run */
		KTI_COUNTS,
	} role;
	void (*open)(struct kti_step *step); /* may be NULL */
	bool (*put)(struct kti_step *step);  /* returns whether it wants more */
	void (*end)(struct kti_step *step);  /* may be NULL */
};

extern const struct kti_step_kind kti_walk_step, kti_container_step, kti_where_step, kti_sort_step,
	kti_head_step, kti_print_step, kti_brief_step, kti_count_step;

/* step.c */

struct kti_step *kti_step_new(struct kti_walk *walk, const struct kti_step_kind *kind,
			      const char *text);
/* Returns whether the step wants more items. */
bool kti_step_put(struct kti_step *step, const struct kti_item *item);
/* Run a chain of steps to its end, and return the walk's error. */
KTI_CHECKED struct kti_error *kti_steps_run(struct kti_step *first);

/* Parse an expression for all of a step's items. With `rest`, it is the first of several. */
const struct kti_syntax *kti_step_parse(struct kti_step *step, const char *text, const char **rest);

/* walk.c */

/* The names of the stages, and NULL past the last. */
const char *kti_walk_stage_name(size_t index);
/* The first object that a line which begins with "walk" would print. False if there is none. */
bool kti_walk_first(struct kti_call *call, const char *line, struct kti_object *object);

/* shapes.c */

/* What the user gave a generic walker. */
struct kti_walk_start {
	const struct kti_syntax *tree;
	struct kti_object object; /* what that yields */
	const char *rest;         /* the arguments after it */
};

/* A way to walk any structure of some shape. */
struct kti_generic_walker {
	const char *name, *usage, *summary;
	const char *key; /* as in a kti_walker */
	struct kti_iterator *(*open)(struct kti_query *q, struct kti_expr *expr,
				     struct kti_walk_start start);
};

/* Ends with one that has no name. */
extern const struct kti_generic_walker kti_generic_walkers[];

/* table.c */
void kti_show_columns(struct kti_screen *screen, const struct kti_value *row, bool is_first);

#endif
