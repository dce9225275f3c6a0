/* The timekeeper has the offsets between its own clocks. printk and the scheduler use another, the
 * local clock, which starts earlier in the boot and which NTP does not steer. Over months the two
 * part by minutes, so the distance between them is measured at the kernel's last tick. */
#include "inspect/os/linux/time/wall.h"

#include <string.h>

#include "inspect/model/system.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/log/printk.h"
#include "inspect/os/linux/sched/runqueues.h"
#include "inspect/os/linux/time/clock.h"

#define NS_PER_SECOND INT64_C(1000000000)
#define STALE_TICK_NS (2 * NS_PER_SECOND)
#define MAX_HEAD_START_NS (86400 * NS_PER_SECOND) /* of the local clock, at boot */

/* The lead of the local clock over the monotonic one.
 *
 * A tick sets the clock of its CPU's run queue, so a ticking CPU has a reading of both. That holds
 * too if it ticked on after a panic had stopped the timekeeper. A later wake-up only adds to the
 * run queue's clock, so the least lead is the best. If every CPU was idle or locked up, the latest
 * run queue is paired with the timekeeper, which the same interrupts keep up to date. */
static int64_t local_lead(struct kti_query *q, const struct kti_linux_timekeeper *keeper)
{
	int64_t tick_ns = NS_PER_SECOND / (int64_t)kti_linux_hz(q), least = INT64_MAX, latest = 0;

	KTI_FOR(q, queue, kti_linux_run_queues(q)) {
		unsigned cpu = (unsigned)KTI_KEY(queue);
		int64_t local = kti_linux_read_time(q, queue, "clock");
		int64_t due = kti_linux_keeps_periodic_time(q, cpu) ? keeper->monotonic + tick_ns
								    : kti_linux_next_tick(q, cpu);

		latest = KTI_MAX(latest, local);
		if (local && due && due > keeper->monotonic - STALE_TICK_NS)
			least = KTI_MIN(least, local - (due - tick_ns));
	}

	int64_t lead = least < INT64_MAX ? least : latest - keeper->monotonic;

	if (!latest ||
	    imaxabs(lead) - keeper->monotonic / 10 > MAX_HEAD_START_NS + keeper->boot_lead)
		kti_raise(q, KTI_ECORRUPT, "the clocks of the run queues are corrupt");
	return q->error ? 0 : lead;
}

/* The local time from which the machine is known not to have been suspended. The kernel keeps only
 * the sum of its sleeps, so the last one has to be found in the log. */
static int64_t awake_since(struct kti_query *q)
{
	kti_lines lines = { 0 };
	size_t damage = q->damage;

	kti_linux_log(q, &lines);
	for (size_t i = lines.count; i--;) {
		const struct kti_line *line = &lines.items[i];

		if (line->after_gap ||
		    (!line->from_user && (strstr(line->text, "PM: suspend exit") ||
					  strstr(line->text, "Restarting tasks"))))
			return line->time_ns;
	}
	return q->damage == damage && lines.count ? KTI_LAST(&lines)->time_ns
						  : KTI_LINUX_MAX_TIME_NS;
}

struct kti_wall_clock kti_linux_wall_clock(struct kti_query *q, enum kti_linux_clock clock)
{
	if (clock == KTI_LINUX_NO_CLOCK)
		return (struct kti_wall_clock){ 0 };

	struct kti_linux_timekeeper keeper = kti_linux_timekeeper(q);
	bool missed_sleep =
		keeper.boot_lead && clock != KTI_LINUX_BOOTTIME && clock != KTI_LINUX_TAI;
	int64_t local = clock == KTI_LINUX_LOCAL || missed_sleep ? local_lead(q, &keeper) : 0;
	const int64_t leads[] = { [KTI_LINUX_LOCAL] = local,
				  [KTI_LINUX_RAW] = keeper.raw - keeper.monotonic,
				  [KTI_LINUX_BOOTTIME] = keeper.boot_lead,
				  [KTI_LINUX_TAI] = keeper.tai_lead };
	struct kti_wall_clock wall = { .lag_ns = keeper.real_lead - leads[clock] };

	if (missed_sleep) {
		int64_t since = awake_since(q);

		wall.known_from_ns =
			KTI_MIN(KTI_MAX(since, 0), KTI_LINUX_MAX_TIME_NS) - local + leads[clock];
	}
	if (clock == KTI_LINUX_LOCAL || clock == KTI_LINUX_RAW)
		wall.drift_seconds = imaxabs(keeper.monotonic - keeper.raw) / NS_PER_SECOND;
	wall.is_known = !q->error;
	return wall;
}

static void read_dates(struct kti_query *q, struct kti_dates *dates)
{
	const struct kti_linux *kernel = kti_linux_of(q->program);
	uint64_t noted = 0;

	/* kdump notes the date, which so needs neither symbols nor types. */
	if (kti_vmcoreinfo_number(kernel->info, "CRASHTIME", 10, &noted) &&
	    noted < KTI_LINUX_MAX_TIME_NS / NS_PER_SECOND)
		dates->dumped_at = (int64_t)noted;

	struct kti_linux_timekeeper keeper = kti_linux_timekeeper(q);
	int64_t last = (keeper.monotonic + keeper.real_lead) / NS_PER_SECOND;

	/* Other CPUs may tick between the note and their stop, but not for long. */
	if (dates->dumped_at && imaxabs(last - dates->dumped_at) > 60)
		kti_raise(q, KTI_ECORRUPT, "the kernel's clock contradicts the date in VMCOREINFO");
	if (q->error)
		return;
	dates->booted_at = (keeper.real_lead - keeper.boot_lead) / NS_PER_SECOND;
	dates->log = kti_linux_wall_clock(q, KTI_LINUX_LOCAL);
	if (!dates->dumped_at && dates->log.is_known)
		dates->dumped_at = last;
}

const struct kti_subject kti_linux_wall_subject = { .dates = read_dates };
