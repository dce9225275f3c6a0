/* Who waits for whom. */
#ifndef KTI_WAITS_H
#define KTI_WAITS_H

#include "inspect/kernel/target.h"

struct kti_wait {
	const struct kti_thread *thread;
	const struct kti_thread *owner; /* NULL if it is not known, or not among the threads */
	bool is_deadlocked;             /* it is on a cycle, and not merely behind one */
};

typedef KTI_VECTOR(struct kti_wait) kti_waits;

/* Append a wait for each of the threads that is blocked on something. */
void kti_waits_find(const kti_threads *threads, struct kti_arena *arena, kti_waits *waits);

#endif
