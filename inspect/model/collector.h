/* What a kernel has recorded of its coverage. */
#ifndef KTI_COLLECTOR_H
#define KTI_COLLECTOR_H

#include "inspect/debug/coverage.h"

struct kti_collector {
	const char *name;
	bool is_trace;
	kti_blocks blocks; /* a trace's are in order, and each has a count of 1 */
	uint64_t lost;     /* how many entries did not fit */
};

struct kti_collectors {
	KTI_VECTOR(const char *) names; /* of all the collectors */
	struct kti_collector chosen;
};

#endif
