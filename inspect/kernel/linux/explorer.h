/* The parts of Linux's explorer. */
#ifndef KTI_LINUX_EXPLORER_H
#define KTI_LINUX_EXPLORER_H

#include "inspect/kernel/linux/linux.h"

/* aliases.c */

/* Where the map of all memory has a physical address. False if it has not. */
bool kti_linux_direct_address(struct kti_linux *kernel, uint64_t physical, uint64_t *address);
size_t kti_linux_aliases(struct kti_target *target, uint64_t physical, uint64_t *addresses);
bool kti_linux_is_freed(struct kti_target *target, uint64_t address);

/* page.c, with errors as in object.h */

/* Its address is 0 if that memory has no struct page. */
struct kti_object kti_linux_page(struct kti_linux *kernel, uint64_t physical,
				 struct kti_error **err);
/* The first page of the compound page that this is part of, or else itself. */
struct kti_object kti_linux_head_page(struct kti_object page, struct kti_error **err);
bool kti_linux_page_has(struct kti_object page, uint64_t flag, struct kti_error **err);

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
