/* From a kernel's own clock to the time of day. */
#ifndef KTI_WALL_H
#define KTI_WALL_H

#include "inspect/base/report.h"

/* How one clock stood to the time of day when the kernel stopped. All zeros is a clock of which
 * that is not known. */
struct kti_wall_clock {
	bool is_known;
	int64_t lag_ns;        /* add this to a reading for nanoseconds since 1970 */
	int64_t known_from_ns; /* the machine was suspended, and earlier readings have another lag
				*/
	int64_t drift_seconds; /* by which the lag has slowly changed since boot, either way */
};

/* Nanoseconds since 1970 at that reading of the clock, or -1. `clock` may be NULL. */
int64_t kti_wall_time(const struct kti_wall_clock *clock, int64_t time_ns);
/* Tell the user which times are missing or may be off, if any. */
void kti_note_wall_doubts(struct kti_report *report, const struct kti_wall_clock *clock);

#endif
