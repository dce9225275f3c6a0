/* Finding VMCOREINFO in memory. Each yields its text, which is empty if there is none. */
#ifndef KTI_LINUX_GUEST_H
#define KTI_LINUX_GUEST_H

#include "inspect/kernel/linux/linux.h"

/* vmcoreinfo.c: at a physical address. */
struct kti_cursor kti_vmcoreinfo_at(struct kti_memory *physical, uint64_t address,
				    struct kti_arena *arena);

/* guest.c: that of the kernel that is running. */
struct kti_cursor kti_vmcoreinfo_in_guest(const struct kti_core *core, struct kti_arena *arena);

#endif
