/* The times for which a debugger kept a kernel stopped, and so no thread ran. */
#ifndef KTI_STOPS_H
#define KTI_STOPS_H

#include "inspect/base/alloc.h"

struct kti_stop {
	uint64_t began_ns, ended_ns;
	uint64_t earlier_ns; /* the total of the stops before it */
};

/* A zeroed list is empty. */
struct kti_stops {
	KTI_VECTOR(struct kti_stop) all;
	uint64_t count;        /* that the kernel has had, including those that it has forgotten */
	int64_t known_from_ns; /* any earlier time may have had a stop that is not listed */
};

/* Add stops in order of time; a stop that is out of order is left out. */
void kti_stops_add(struct kti_stops *stops, struct kti_arena *arena, uint64_t began_ns,
		   uint64_t ended_ns);

/* How much of that time the kernel is known to have been stopped. `stops` may be NULL. */
uint64_t kti_stopped_between(const struct kti_stops *stops, int64_t from_ns, int64_t to_ns);

#endif
