/* The timer wheels and the high-resolution timers. */
#ifndef KTI_LINUX_TIMERS_H
#define KTI_LINUX_TIMERS_H

#include "inspect/os/linux/time/moment.h"

/* Each pending struct timer_list, and each struct hrtimer. The key is the CPU. */
struct kti_iterator *kti_linux_timers(struct kti_query *q);
struct kti_iterator *kti_linux_hrtimers(struct kti_query *q);

/* The struct delayed_work that a struct timer_list will queue. Its address is 0 for any other
 * timer. */
struct kti_object kti_linux_delayed_work_of(struct kti_query *q, struct kti_object timer);

/* How long ago a CPU should have taken a timer interrupt that it has not; 0 if it is on time. */
uint64_t kti_linux_tick_delay(struct kti_query *q, const struct kti_linux_moment *now,
			      unsigned cpu);

#endif
