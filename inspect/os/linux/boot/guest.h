/* Finding VMCOREINFO in memory. Each function yields its text, which is empty if there is none. */
#ifndef KTI_LINUX_GUEST_H
#define KTI_LINUX_GUEST_H

#include "inspect/os/linux/linux.h"

/* vmcoreinfo.c: at a physical address. */
struct kti_cursor kti_vmcoreinfo_at(struct kti_memory *physical, uint64_t address,
				    struct kti_arena *arena);

/* guest.c: in the RAM of a running guest. */
struct kti_cursor kti_vmcoreinfo_in_guest(const struct kti_core *core, struct kti_arena *arena);

/* guest_dump.c: in a dump's RAM, which may also have the notes of earlier boots. Fails if the CPUs
 * do not tell which note is the running kernel's. */
KTI_CHECKED struct kti_error *kti_vmcoreinfo_in_dump(const struct kti_core *core,
						     struct kti_arena *arena,
						     struct kti_cursor *found);

#endif
