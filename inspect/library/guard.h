/* Keeps what goes wrong in one call of the library from harming the program that made it. */
#ifndef KTI_GUARD_H
#define KTI_GUARD_H

#include <stdbool.h>

struct kti_guard {
	bool may_leave_work; /* a stopped kernel or a draft, should a signal end the program */
	bool defers_signals; /* as ktinspect_defer_signals says */
};

void kti_guard_begin(struct kti_guard guard);
/* Call work(arg). If memory runs out or a mapped input cannot be read, abandon the call where it is
 * and return why, as a constant line of text. Otherwise return NULL. */
const char *kti_guard_run(void (*work)(void *), void *arg);
/* Deferred signals are delivered now. */
void kti_guard_end(void);

/* Call these around a callback into the program, whose faults and errno are its own. */
void kti_guard_pause(void);
void kti_guard_resume(void);

#endif
