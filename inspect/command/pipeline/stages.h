/* The text of a pipeline: stages that '|' separates, each a name and its arguments. */
#ifndef KTI_PIPELINE_STAGES_H
#define KTI_PIPELINE_STAGES_H

#include "inspect/base/error.h"

struct kti_stage {
	const char *name;
	const char *text; /* what follows the name, without spaces at its ends */
};

typedef KTI_VECTOR(struct kti_stage) kti_stages;

/* The length of the first stage: up to a '|' that is outside quotes and brackets. */
size_t kti_stage_len(const char *text);
kti_stages kti_split_stages(const char *text, struct kti_arena *arena);

/* Take the word that a text begins with, and the spaces and commas after it. */
const char *kti_take_word(const char **text, struct kti_arena *arena);

/* The arguments of `head [COUNT]`. */
KTI_CHECKED struct kti_error *kti_parse_head(const char *text, uint64_t *count);
/* Take any -r from the arguments of `sort`. Returns -1 if it was there, and otherwise 1. */
int kti_take_direction(const char **text);

/* The error for a stage whose name is not known. */
KTI_CHECKED struct kti_error *kti_no_such_stage(const struct kti_stage *stage);

#endif
