/* The time of day, for traces and stackshots. */
#ifndef KT_CLOCK_H
#define KT_CLOCK_H

#include <kt/base.h>

KT_BEGIN_DECLS

/* Say what time it is now, in nanoseconds since 1970 in UTC. The latest call counts, for earlier
 * events too. Context: any. Returns 0, or KT_ENODEV if the port has no clock. */
int kt_clock_set(uint64_t wall_ns);

KT_END_DECLS

#endif
