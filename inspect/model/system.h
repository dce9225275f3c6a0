/* Which machine a target is from, and when it ran. */
#ifndef KTI_SYSTEM_H
#define KTI_SYSTEM_H

#include "inspect/model/wall.h"

/* Each may be NULL. */
struct kti_system {
	const char *version; /* of the kernel's build, as from uname -v */
	const char *cmdline;
	const char *hardware, *firmware, *cpu_model;
	const char *hypervisor; /* "none" if there is known to be none */
};

/* Times of day are in seconds since 1970, and 0 is not known. */
struct kti_dates {
	struct kti_wall_clock log; /* the clock of the log's lines and of the panics */
	int64_t booted_at;
	int64_t dumped_at; /* when the kernel began its dump, or else its last sign of life */
};

#endif
