/* The debugger's last stops, as stub/gdb/stops.c keeps them. */
#include "inspect/kernel/kt/trace.h"

#define MAX_SLOTS (1 << 20)

struct kti_error *kti_kt_read_stops(struct kti_kt *kt, struct kti_arena *arena,
				    struct kti_stops *stops)
{
	struct kti_error *err = NULL;
	struct kti_object root;

	/* With no index, a kernel that keeps none cannot be told from one whose are lost. */
	if (kt->index.damage || !kti_kt_facility(kt, "kt_stops", &root, &err))
		return err;

	struct kti_object spans = kti_member(root, "spans", &err);
	uint64_t count = kti_read(root, "count", &err),
		 size = kti_sizeof(kti_element(spans, 0, &err), &err);
	uint64_t slots = size ? kti_sizeof(spans, &err) / size : 0;

	if (!err && (!slots || slots > MAX_SLOTS))
		err = kti_error(KTI_ECORRUPT, "their layout is bad");
	for (uint64_t number = KTI_MAX(stops->count, count - KTI_MIN(count, slots));
	     number < count && !err; number++) {
		struct kti_object span = kti_element(spans, number % slots, &err);
		uint64_t began_ns = kti_read(span, "began_ns", &err);

		if (number != stops->count)
			stops->known_from_ns = kti_kt_time(began_ns);
		stops->count = number + 1;
		kti_stops_add(stops, arena, began_ns, kti_read(span, "ended_ns", &err));
	}
	return kti_error_wrap(err, "the debugger's stops");
}
