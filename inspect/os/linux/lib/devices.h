/* Device numbers. */
#ifndef KTI_LINUX_LIB_DEVICES_H
#define KTI_LINUX_LIB_DEVICES_H

#include "inspect/os/linux/linux.h"

/* The kernel's dev_t as "MAJOR:MINOR". */
static inline const char *kti_linux_device_text(struct kti_arena *arena, uint64_t device)
{
	const unsigned minor_bits = 20;

	return kti_arena_format(arena, "%" PRIu64 ":%" PRIu64, device >> minor_bits,
				device % (1 << minor_bits));
}

#endif
