/* The time of day, and how the kernel's other clocks stood to it. */
#ifndef KTI_LINUX_WALL_H
#define KTI_LINUX_WALL_H

#include "inspect/model/wall.h"
#include "inspect/os/linux/linux.h"

enum kti_linux_clock {
	KTI_LINUX_NO_CLOCK, /* for a count that is not of nanoseconds */
	KTI_LINUX_LOCAL,    /* local_clock(), of printk and the scheduler */
	KTI_LINUX_MONOTONIC,
	KTI_LINUX_RAW,
	KTI_LINUX_BOOTTIME,
	KTI_LINUX_TAI,
};

/* The kernel keeps no history of the time of day, so a step of it moves all earlier times too. */
struct kti_wall_clock kti_linux_wall_clock(struct kti_query *q, enum kti_linux_clock clock);

#endif
