#include "inspect/model/merge.h"

static bool comes_before(const struct kti_waiting *a, const struct kti_waiting *b)
{
	return a->event.time_ns != b->event.time_ns ? a->event.time_ns < b->event.time_ns
						    : a->order < b->order;
}

static void sift_down(struct kti_merge *merge, size_t at)
{
	struct kti_waiting *heap = merge->heap.items;

	for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
		child += child + 1 < merge->heap.count &&
			 comes_before(&heap[child + 1], &heap[child]);
		if (!comes_before(&heap[child], &heap[at]))
			return;

		struct kti_waiting swapped = heap[at];

		heap[at] = heap[child];
		heap[child] = swapped;
	}
}

static int64_t shifted(const struct kti_stream *stream, int64_t time_ns)
{
	return __builtin_add_overflow(time_ns, stream->shift_ns, &time_ns) ? INT64_MAX
									   : KTI_MAX(time_ns, 0);
}

/* A gap has the time at which it ends, and it began at its stream's previous event. */
static bool advance(struct kti_merge *merge, struct kti_stream *stream, struct kti_event *event)
{
	if (!stream->ops->next(stream, event))
		return false;
	if (stream->shift_ns)
		event->time_ns = shifted(stream, event->time_ns);
	if (event->kind == KTI_EVENT_LOST)
		merge->complete_from_ns = KTI_MAX(merge->complete_from_ns, event->time_ns);
	return true;
}

void kti_merge_rewind(struct kti_merge *merge, struct kti_arena *arena)
{
	merge->heap.count = 0;
	merge->started = false;
	merge->complete_from_ns = 0;
	merge->complete_until_ns = INT64_MAX;
	for (size_t i = 0; i < merge->streams.count; i++) {
		struct kti_stream *stream = merge->streams.items[i];
		struct kti_waiting first = { .order = i };

		if (stream->is_damaged)
			merge->complete_until_ns = -1;
		if (stream->filled_at_ns >= 0)
			merge->complete_until_ns = KTI_MIN(merge->complete_until_ns,
							   shifted(stream, stream->filled_at_ns));
		stream->ops->seek(stream, 0);
		if (advance(merge, stream, &first.event))
			*KTI_PUSH(arena, &merge->heap) = first;
	}
	for (size_t i = merge->heap.count / 2; i--;)
		sift_down(merge, i);
}

struct kti_merge_mark kti_merge_mark(const struct kti_merge *merge, struct kti_arena *arena)
{
	struct kti_merge_mark mark = { .complete_from_ns = merge->complete_from_ns };

	KTI_EACH(waiting, &merge->heap)
		*KTI_PUSH(arena, &mark.places) =
			(struct kti_merge_place){ waiting->order, waiting->number };
	return mark;
}

/* The places are in the heap's order, and the heap has had room for them. */
void kti_merge_seek(struct kti_merge *merge, const struct kti_merge_mark *mark)
{
	merge->heap.count = 0;
	merge->started = false;
	merge->complete_from_ns = mark->complete_from_ns;
	KTI_EACH(place, &mark->places) {
		struct kti_stream *stream = merge->streams.items[place->order];
		struct kti_waiting waiting = { .order = place->order, .number = place->number };

		stream->ops->seek(stream, place->number);
		if (advance(merge, stream, &waiting.event))
			merge->heap.items[merge->heap.count++] = waiting;
	}
}

const struct kti_event *kti_merge_next(struct kti_merge *merge)
{
	struct kti_waiting *top = merge->heap.items;

	if (merge->started && merge->heap.count) {
		top->number++;
		if (!advance(merge, top->event.stream, &top->event))
			*top = top[--merge->heap.count];
		sift_down(merge, 0);
	}
	merge->started = true;
	return merge->heap.count && !kti_interrupted ? &top->event : NULL;
}
