#include "inspect/model/stops.h"

void kti_stops_add(struct kti_stops *stops, struct kti_arena *arena, uint64_t began_ns,
		   uint64_t ended_ns)
{
	struct kti_stop last = stops->all.count ? *KTI_LAST(&stops->all) : (struct kti_stop){ 0 };

	if (began_ns >= last.ended_ns && ended_ns > began_ns && ended_ns <= INT64_MAX)
		*KTI_PUSH(arena, &stops->all) =
			(struct kti_stop){ began_ns, ended_ns,
					   last.earlier_ns + last.ended_ns - last.began_ns };
}

static uint64_t stopped_before(const struct kti_stops *stops, uint64_t time_ns)
{
	size_t count = KTI_COUNT_UP_TO(&stops->all, time_ns);
	const struct kti_stop *last = count ? &stops->all.items[count - 1] : NULL;

	return last ? last->earlier_ns + KTI_MIN(time_ns, last->ended_ns) - last->began_ns : 0;
}

uint64_t kti_stopped_between(const struct kti_stops *stops, int64_t from_ns, int64_t to_ns)
{
	return stops && from_ns >= 0 && to_ns > from_ns
		       ? stopped_before(stops, (uint64_t)to_ns) -
				 stopped_before(stops, (uint64_t)from_ns)
		       : 0;
}
