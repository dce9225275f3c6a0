/* How long a tick of a Mach clock is. */
#ifndef KTI_TIMEBASE_H
#define KTI_TIMEBASE_H

#include <stdbool.h>
#include <stdint.h>

/* Nanoseconds are ticks * numer / denom. A zeroed one is not known. */
struct kti_timebase {
	uint64_t numer, denom;
};

static inline bool kti_timebase_is_known(struct kti_timebase timebase)
{
	return timebase.numer && timebase.denom && timebase.numer <= UINT64_MAX / timebase.denom;
}

/* Negative if the timebase is not known, or the answer does not fit. */
static inline int64_t kti_ticks_to_ns(struct kti_timebase timebase, uint64_t ticks)
{
	int64_t ns;

	if (!kti_timebase_is_known(timebase) ||
	    __builtin_mul_overflow(ticks / timebase.denom, timebase.numer, &ns) ||
	    __builtin_add_overflow(ns, ticks % timebase.denom * timebase.numer / timebase.denom,
				   &ns))
		return -1;
	return ns;
}

#endif
