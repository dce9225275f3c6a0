/* What a kernel has stored as kcdata. */
#ifndef KTI_SHOTS_H
#define KTI_SHOTS_H

#include "inspect/debug/unwind.h"

/* What is left of a user task that faulted. A negative number, or a NULL string, is not known. */
struct kti_corpse {
	struct kti_cursor bytes;
	int64_t time_ns, pid, tid;
	int cpu;
	const char *task, *name, *reason;
	struct kti_stack stack;
};

struct kti_shots {
	struct kti_cursor stackshot;           /* the one taken at the panic */
	KTI_VECTOR(struct kti_corpse) corpses; /* oldest first */
	uint64_t corpses_lost;
};

#endif
