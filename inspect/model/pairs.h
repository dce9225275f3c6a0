/* The intervals that each thread has begun and not ended. */
#ifndef KTI_PAIRS_H
#define KTI_PAIRS_H

#include "inspect/base/map.h"
#include "inspect/model/trace.h"

struct kti_begun {
	const char *name;
	int64_t time_ns;
	bool is_selected;
};

/* One thread's open intervals. */
struct kti_strand {
	int64_t tid, pid;
	size_t number;                     /* from 1 */
	KTI_VECTOR(struct kti_begun) open; /* the innermost last */
	bool is_announced;                 /* for an export to use */
};

struct kti_strands {
	struct kti_arena *arena;
	KTI_VECTOR(struct kti_strand *) all;
	struct kti_map by_thread; /* free it when done */
};

/* Events with no thread, or with an idle thread that shares its tid, have a strand for each CPU. */
struct kti_strand *kti_strand_of(struct kti_strands *strands, const struct kti_event *event);

/* Whether the strand's open intervals may have ended unseen, at this event. */
static inline bool kti_strand_is_broken_by(const struct kti_strand *strand,
					   const struct kti_event *event)
{
	return event->kind == KTI_EVENT_CHANGE ||
	       (event->kind == KTI_EVENT_LOST && (event->tid < 0 || event->tid == strand->tid));
}

/* The innermost open interval that this event ends, or NULL. */
struct kti_begun *kti_strand_find(const struct kti_strand *strand, const struct kti_event *end);
void kti_strand_remove(struct kti_strand *strand, struct kti_begun *begun);

#endif
