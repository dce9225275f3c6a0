/* The time of day, for a kernel that has told it to libkt. */
#include "inspect/model/system.h"
#include "inspect/os/kt/kt.h"

#define NS_PER_SECOND 1000000000

int64_t kti_kt_boot_wall_ns(struct kti_query *q)
{
	struct kti_object clock;
	uint64_t ns =
		kti_kt_facility(q, "kt_clock", &clock) ? kti_read(q, clock, "boot_wall_ns") : 0;

	return !q->error && ns ? kti_kt_time(ns) : KTI_UNKNOWN;
}

static void read_dates(struct kti_query *q, struct kti_dates *dates)
{
	int64_t ns = kti_kt_of(q)->is_core ? kti_kt_boot_wall_ns(q) : KTI_UNKNOWN;

	if (ns < 0)
		return;
	dates->log = (struct kti_wall_clock){ .is_known = true, .lag_ns = ns };
	dates->booted_at = ns / NS_PER_SECOND;
}

const struct kti_subject kti_kt_dates = { .dates = read_dates };
