/* The parts of Linux's explorer. */
#ifndef KTI_LINUX_EXPLORER_H
#define KTI_LINUX_EXPLORER_H

#include "inspect/kernel/linux/linux.h"

/* explorer.c: where the map of all memory has a physical address. False if it has not. */
bool kti_linux_direct_address(struct kti_linux *kernel, uint64_t physical, uint64_t *address);

/* walkers.c */

extern const struct kti_walker kti_linux_walkers[];

/* Run the one of those that has this name, and takes no start. */
KTI_CHECKED struct kti_error *kti_linux_walk(struct kti_program *program, const char *name,
					     struct kti_arena *arena, kti_objects *found);

/* whatis.c */
struct kti_error *kti_linux_whatis(struct kti_target *target, uint64_t address,
				   struct kti_arena *arena, kti_facts *facts);

/* slab.c: add the slab object, if there is one, at an address in the map of all memory. */
KTI_CHECKED struct kti_error *kti_linux_find_slab(struct kti_linux *kernel, uint64_t address,
						  uint64_t physical, struct kti_arena *arena,
						  kti_facts *facts);

#endif
