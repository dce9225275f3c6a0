/* A time limit for a polling loop. It also ends when the port has no clock, or when the clock
 * stands still, as a tick count does with interrupts off. */
#ifndef KT_STUB_DEADLINE_H
#define KT_STUB_DEADLINE_H

#include "stub/base/base.h"

#define KT_MILLISECOND 1000000ULL
#define KT_SECOND (1000 * KT_MILLISECOND)

/* Set the first two members, and zero the rest. */
struct kt_deadline {
	uint64_t limit_ns;
	uint64_t poll_ns; /* the least that one round of the loop takes */

	uint64_t last, elapsed_ns, stalled_ns;
};

/* Call once a round, with the port's time or KT_NO_TIME. The first call starts the wait. */
static inline bool kt_deadline_passed(struct kt_deadline *deadline, uint64_t now)
{
	if (now != KT_NO_TIME && now > deadline->last) {
		deadline->elapsed_ns += deadline->last ? now - deadline->last : 0;
		deadline->last = now;
		deadline->stalled_ns = 0;
	} else {
		deadline->stalled_ns += deadline->poll_ns;
	}
	return deadline->elapsed_ns + deadline->stalled_ns >= deadline->limit_ns;
}

#endif
