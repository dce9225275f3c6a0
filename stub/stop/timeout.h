/* Deadlines for code that may run with the world stopped. */
#ifndef KT_STUB_TIMEOUT_H
#define KT_STUB_TIMEOUT_H

#include "stub/base/deadline.h"
#include "stub/stop/stop.h"

/* kt_deadline_passed by the port's clock, under a guard in a stop: what crashed may be the clock.
 */
static inline bool kt_timed_out(struct kt_deadline *deadline)
{
	return kt_deadline_passed(deadline,
				  kt_stop_is_mine() ? kt_stop_time_ns() : kt_port_time_ns());
}

#endif
