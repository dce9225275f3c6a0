/* The events of several streams, in order of time. */
#ifndef KTI_MERGE_H
#define KTI_MERGE_H

#include "inspect/model/trace.h"

struct kti_merge {
	KTI_VECTOR(struct kti_stream *) streams;
	/* The end of the last gap seen so far, and when the first ring stopped for being full. */
	int64_t complete_from_ns, complete_until_ns;

	KTI_VECTOR(struct kti_waiting {
		struct kti_event event;
		size_t order;    /* of its stream, in `streams` */
		uint64_t number; /* within that stream */
	})
	heap;
	bool started;
};

/* Go to the oldest event, once `streams` is filled in. */
void kti_merge_rewind(struct kti_merge *merge, struct kti_arena *arena);

/* A place in a merge: the event that each stream had waiting, unless it had ended. */
struct kti_merge_mark {
	KTI_VECTOR(struct kti_merge_place {
		size_t order;
		uint64_t number;
	})
	places;
	int64_t complete_from_ns;
};

/* Mark the event just yielded, and go back so that it is yielded next. */
struct kti_merge_mark kti_merge_mark(const struct kti_merge *merge, struct kti_arena *arena);
void kti_merge_seek(struct kti_merge *merge, const struct kti_merge_mark *mark);

/* NULL at the end, and after Ctrl-C. The event lasts until the next call. */
const struct kti_event *kti_merge_next(struct kti_merge *merge);

/* Whether no stream lacks events at the time of the event just yielded. */
static inline bool kti_merge_is_complete(const struct kti_merge *merge,
					 const struct kti_event *event)
{
	return event->time_ns >= merge->complete_from_ns &&
	       event->time_ns <= merge->complete_until_ns;
}

/* Whether the event's thread lacks no events, so that begins and ends can be paired. A thread of a
 * process has just one ring, whose gaps are marked. */
static inline bool kti_merge_can_pair(const struct kti_merge *merge, const struct kti_event *event)
{
	return (event->stream->cpu < 0 && !event->stream->is_damaged) ||
	       kti_merge_is_complete(merge, event);
}

#endif
