/* Where facilities meet without linking each other in. */
#include "stub/base/clock.h"
#include "stub/base/lock.h"

atomic_uint kt_locks_wanted;
void (*kt_forgive_stop)(uint64_t ns);
