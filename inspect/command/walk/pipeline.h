/* A pipeline: each stage turns one list of typed objects into another. */
#ifndef KTI_PIPELINE_H
#define KTI_PIPELINE_H

#include "inspect/command/command.h"
#include "inspect/kernel/explorer.h"

struct kti_pipeline {
	struct kti_call *call;
	struct kti_expr expr;     /* its scope is the current object */
	struct kti_arena scratch; /* for expr; emptied before each object */
	const char *stage;        /* the name of the one that is running */
	const char *start;        /* in a `walk`, the text after the walker's name */
	kti_objects objects;      /* its input, and then its output */
	bool has_input;           /* false in the first stage */
};

struct kti_stage {
	const char *name;
	struct kti_error *(*run)(struct kti_pipeline *pipeline, const char *text);
	enum kti_role {
		KTI_YIELDS_OTHERS,
		KTI_FILTERS,
		KTI_PRINTS, /* once the filters after it have run */
		KTI_COUNTS,
	} role;
};

/* A way to walk any structure of some shape. */
struct kti_generic_walker {
	const char *name, *usage, *summary;
	/* `rest` is what follows the expression that gave `start`. */
	struct kti_error *(*walk)(struct kti_pipeline *pipeline, struct kti_object start,
				  const char *rest, kti_objects *found);
};

/* Each ends with one that has no name. */
extern const struct kti_stage kti_stages[];
extern const struct kti_generic_walker kti_generic_walkers[];

/* pipeline.c */

/* The target's named collections, which end in the same way. */
const struct kti_walker *kti_walkers_of(const struct kti_target *target);

/* Run the stages in `text`, which begins with the arguments of a `walk`, and free `scratch`. Unless
 * `shows`, it leaves out print and count. */
KTI_CHECKED struct kti_error *kti_pipeline_run(struct kti_pipeline *pipeline, const char *text,
					       bool shows);

/* Call `visit` with each object as the scope. A failure for only some of them is damage. */
KTI_CHECKED struct kti_error *
kti_pipeline_each(struct kti_pipeline *pipeline,
		  struct kti_error *(*visit)(struct kti_pipeline *pipeline, void *arg), void *arg);

/* Take the word that a text begins with, and the spaces and commas after it. */
const char *kti_take_word(const char **text, struct kti_arena *arena);

/* sources.c */
struct kti_error *kti_walk_stage(struct kti_pipeline *pipeline, const char *text);

/* shapes.c */
struct kti_error *kti_container_stage(struct kti_pipeline *pipeline, const char *text);

/* filters.c */
struct kti_error *kti_where_stage(struct kti_pipeline *pipeline, const char *text);
struct kti_error *kti_sort_stage(struct kti_pipeline *pipeline, const char *text);
struct kti_error *kti_head_stage(struct kti_pipeline *pipeline, const char *text);

/* table.c */
struct kti_error *kti_print_stage(struct kti_pipeline *pipeline, const char *text);
struct kti_error *kti_count_stage(struct kti_pipeline *pipeline, const char *text);
/* For a pipeline that ends with neither. */
KTI_CHECKED struct kti_error *kti_print_briefly(struct kti_pipeline *pipeline);
void kti_show_columns(struct kti_screen *screen, const struct kti_value *row, bool is_first);

#endif
