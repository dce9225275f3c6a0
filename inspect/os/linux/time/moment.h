/* The moment of the crash by each of the kernel's clocks, from which ages and delays are measured.
 */
#ifndef KTI_LINUX_MOMENT_H
#define KTI_LINUX_MOMENT_H

#include "inspect/os/linux/linux.h"

/* Each is the last reading that the kernel stored, so the crash came a little later. Time that
 * passed after a panic is left out. The readings are 0 after an error. */
struct kti_linux_moment {
	uint64_t sched_ns; /* the newest of the run queues' clocks */
	uint64_t monotonic_ns;
	uint64_t jiffies, tick_ns;
};

struct kti_linux_moment kti_linux_moment(struct kti_query *q);
/* The moment's sched_ns, but any damage to the run queues is an error. */
uint64_t kti_linux_sched_now(struct kti_query *q);
/* Its monotonic_ns with the time spent suspended, as in /proc/uptime. */
uint64_t kti_linux_uptime(struct kti_query *q);

/* Nanoseconds from the moment until the value of jiffies that a member holds; negative if past. */
int64_t kti_linux_until_jiffy(struct kti_query *q, const struct kti_linux_moment *now,
			      struct kti_object object, const char *member);
/* Nanoseconds since a reading of the scheduler's clock. */
uint64_t kti_linux_since(const struct kti_linux_moment *now, uint64_t sched_ns);

#endif
