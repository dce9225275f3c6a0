/* The stages that can follow any command, and work on its rows: where, sort, head, count and bt. */
#ifndef KTI_PIPELINE_H
#define KTI_PIPELINE_H

#include "inspect/base/map.h"
#include "inspect/command/command.h"
#include "inspect/command/pipeline/stages.h"

/* A zeroed one has no stages. */
struct kti_pipeline {
	struct kti_call *call;
	struct kti_call
		*shown; /* the call, or a copy that tells how to show the rows of count or bt */
	kti_stages stages;
	/* A stage keeps its error here, and wants no more rows. A command would take an error from
	 * its sink for damage to the target. */
	struct kti_error *error;
	struct kti_arena scratch; /* for one evaluation */
	struct kti_map threads;   /* for bt: by id, by address and by tid */
};

/* The names of the stages, and NULL past the last. */
const char *kti_row_stage_name(size_t index);

/* Move the stages from the end of the call's words into the pipeline. Those that the command runs
 * itself stay. */
void kti_pipeline_take(struct kti_pipeline *pipeline, struct kti_call *call);
/* Put the stages between the command and its printer. */
KTI_CHECKED struct kti_error *kti_pipeline_connect(struct kti_pipeline *pipeline);
/* Free the pipeline, and return the error that a stage has met, if any. */
KTI_CHECKED struct kti_error *kti_pipeline_close(struct kti_pipeline *pipeline);

#endif
