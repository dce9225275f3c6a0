#include "inspect/model/wall.h"

int64_t kti_wall_time(const struct kti_wall_clock *clock, int64_t time_ns)
{
	int64_t wall_ns;

	return clock && clock->is_known && time_ns >= 0 && time_ns >= clock->known_from_ns &&
			       !__builtin_add_overflow(time_ns, clock->lag_ns, &wall_ns) &&
			       wall_ns >= 0
		       ? wall_ns
		       : -1;
}

void kti_note_wall_doubts(struct kti_report *report, const struct kti_wall_clock *clock)
{
	if (clock->known_from_ns)
		kti_report_note(
			report,
			"the machine was suspended, so the time of day is known only since it last woke");
	if (clock->drift_seconds)
		kti_report_note(report,
				"the time of day was steered by %" PRId64
				" s since boot, so old times may be off by as much",
				clock->drift_seconds);
}
