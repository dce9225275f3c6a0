/* The debugger's last stops, as stub/gdb/stops.c keeps them. */
#include "inspect/os/kt/trace.h"

#define MAX_SLOTS (1 << 20)

void kti_kt_read_stops(struct kti_query *q, struct kti_stops *stops)
{

	struct kti_object root;

	if (!kti_kt_has(q, "kt_stops", &root))
		return;

	struct kti_object spans = kti_member(q, root, "spans");
	uint64_t count = kti_read(q, root, "count"), size = kti_sizeof(q, kti_element(q, spans, 0));
	uint64_t slots = size ? kti_sizeof(q, spans) / size : 0;

	if (!slots || slots > MAX_SLOTS)
		kti_raise(q, KTI_ECORRUPT, "their layout is bad");
	for (uint64_t number = KTI_MAX(stops->count, count - KTI_MIN(count, slots));
	     number < count && !q->error; number++) {
		struct kti_object span = kti_element(q, spans, number % slots);
		uint64_t began_ns = kti_read(q, span, "began_ns");

		if (number != stops->count)
			stops->known_from_ns = kti_kt_time(began_ns);
		stops->count = number + 1;
		kti_stops_add(stops, q->arena, began_ns, kti_read(q, span, "ended_ns"));
	}
	kti_survive(q, "the debugger's stops");
}
