/* Finding VMCOREINFO in memory. Each yields its text, which is empty if there is none. */
#ifndef KTI_LINUX_GUEST_H
#define KTI_LINUX_GUEST_H

#include "inspect/kernel/linux/linux.h"

/* vmcoreinfo.c: at a physical address. */
struct kti_cursor kti_vmcoreinfo_at(struct kti_memory *physical, uint64_t address,
				    struct kti_arena *arena);

/* guest.c: that of the kernel that is running. */
struct kti_cursor kti_vmcoreinfo_in_guest(const struct kti_core *core, struct kti_arena *arena);

/* The running kernel's among those in a dump's RAM. It fails if there are some, and the CPUs do
 * not tell which is that one. */
KTI_CHECKED struct kti_error *kti_vmcoreinfo_in_dump(const struct kti_core *core,
						     struct kti_arena *arena,
						     struct kti_cursor *found);

#endif
