/* The areas of vmalloc's address range. */
#ifndef KTI_LINUX_VMALLOC_H
#define KTI_LINUX_VMALLOC_H

#include "inspect/os/linux/linux.h"

/* Each struct vmap_area that is in use. */
struct kti_iterator *kti_linux_vmaps(struct kti_query *q);
/* The struct vm_struct of each of those that has one. */
struct kti_iterator *kti_linux_vm_structs(struct kti_query *q);
/* The size of the pages that a vm_struct owns. An area that only maps others' has none. */
uint64_t kti_linux_vm_bytes(struct kti_query *q, struct kti_object area);
/* The function that made a vm_struct, as in "xt_alloc_table_info [x_tables]", or its address. */
const char *kti_linux_vm_caller(struct kti_query *q, struct kti_arena *arena,
				struct kti_object area);

struct kti_linux_vm_caller {
	const char *name;
	uint64_t areas, bytes;
	uint64_t size; /* of the areas' addresses, with their guard pages */
};

typedef KTI_VECTOR(struct kti_linux_vm_caller) kti_linux_vm_callers;

/* Fill an empty list with the sums of each function's areas, but for those whose vm_struct's
 * address is in `except`. */
void kti_linux_vmalloc_callers(struct kti_query *q, const struct kti_map *except,
			       kti_linux_vm_callers *callers);

/* The address at which vmalloc has a physical one. False if vmalloc does not own that page. The
 * first call indexes every area. */
bool kti_linux_vmalloc_address(struct kti_program *program, uint64_t physical, uint64_t *address);

#endif
