/* Where a command's rows go, one at a time. A stage of a pipeline is a sink that passes rows on to
 * `next`, and the last sink prints them. */
#ifndef KTI_MODEL_SINK_H
#define KTI_MODEL_SINK_H

#include "inspect/debug/object/query.h"
#include "inspect/model/value.h"

/* Each kind of sink has a structure that begins with this. Errors are left in the query. */
struct kti_row_sink {
	/* Take a row, and return whether more are wanted. The row lasts only for the call: keep it
	 * with kti_value_copy. */
	bool (*put)(struct kti_query *q, struct kti_row_sink *self, struct kti_value *row);
	/* No more rows will come, so pass on any that were held back. May be NULL. */
	void (*end)(struct kti_query *q, struct kti_row_sink *self);
	struct kti_row_sink *next;
	bool is_full; /* `put` has returned false, and is not called again */
};

/* Returns whether the sink wants more rows, which it does not after an error. */
bool kti_sink_put(struct kti_query *q, struct kti_row_sink *sink, struct kti_value *row);
/* End each sink of the chain in turn. */
void kti_sink_end(struct kti_query *q, struct kti_row_sink *sink);

/* A sink that holds all rows, and at its end passes them on in the order of a key, with "-" before
 * it for the largest first. Null comes last either way, and equal rows keep their order. */
struct kti_row_sink *kti_sink_ordered(struct kti_arena *arena, const char *order,
				      struct kti_row_sink *next);

#endif
