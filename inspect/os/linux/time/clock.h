/* The readings that the kernel stored of its clocks. moment.h has the time of the crash. */
#ifndef KTI_LINUX_CLOCK_H
#define KTI_LINUX_CLOCK_H

#include "inspect/debug/object/object.h"

#define KTI_LINUX_MAX_TIME_NS (INT64_MAX / 2) /* in 2116, and a sum of two cannot overflow */

/* The monotonic and raw clocks at the timekeeper's last update, and the lead of each other clock
 * over the monotonic one. */
struct kti_linux_timekeeper {
	int64_t monotonic, raw;
	int64_t real_lead, boot_lead, tai_lead;
};

struct kti_linux_timekeeper kti_linux_timekeeper(struct kti_query *q);
/* As kti_read, for nanoseconds. A time that no clock can show is corrupt. */
int64_t kti_linux_read_time(struct kti_query *q, struct kti_object object, const char *path);

/* HZ, the number of ticks in a second. It is never 0, even after an error. */
uint64_t kti_linux_hz(struct kti_query *q);
/* The monotonic clock when jiffies last advanced. 0 if the tick is periodic, as it is early in the
 * boot and with `nohz=off highres=off`. */
uint64_t kti_linux_last_jiffy(struct kti_query *q);
/* When a CPU's next tick was due, by the monotonic clock. 0 if its tick is stopped or periodic. */
int64_t kti_linux_next_tick(struct kti_query *q, unsigned cpu);
/* Whether a CPU has stopped its tick, as one does that is idle or under nohz_full. */
bool kti_linux_is_tickless(struct kti_query *q, unsigned cpu);
/* Whether the tick is periodic, and this CPU's is the one that updates the timekeeper. */
bool kti_linux_keeps_periodic_time(struct kti_query *q, unsigned cpu);

#endif
