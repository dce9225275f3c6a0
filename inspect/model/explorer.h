/* What an adapter knows of how its kernel's memory is laid out. */
#ifndef KTI_EXPLORER_H
#define KTI_EXPLORER_H

#include "inspect/debug/object/list.h"
#include "inspect/memory/paging.h"
#include "inspect/model/subject.h"

typedef KTI_VECTOR(struct kti_span) kti_spans;
typedef KTI_VECTOR(unsigned) kti_cpus;

#define KTI_MAX_ALIASES 2

struct kti_explorer {
	/* Remove a sanitizer's tag from a pointer. NULL for a kernel that has no such tags. */
	uint64_t (*untag)(struct kti_target *target, uint64_t pointer);
	/* The CPUs that have a copy of the per-CPU variables. */
	void (*cpus)(struct kti_query *q, kti_cpus *cpus);
	/* All the memory that the target holds, which is physical if it has page tables. It appends
	 * nothing if that is not known. */
	void (*extent)(struct kti_target *target, struct kti_arena *arena, kti_spans *spans);

	/* These are NULL for a kernel whose page tables are not known. */

	/* NULL if this target has no physical memory. */
	struct kti_paging *(*paging)(struct kti_target *target);
	/* The addresses that the kernel gives a physical one, with the one that it uses first: in
	 * its image or an area of its own, and in its map of all memory. Returns how many there
	 * are. */
	size_t (*aliases)(struct kti_target *target, uint64_t physical, uint64_t *addresses);
	/* Whether the address is in a part of the image that the kernel has freed. */
	bool (*is_freed)(struct kti_target *target, uint64_t address);
};

/* The symbols in a freed part of the image no longer say what its memory holds. */
static inline bool kti_is_freed(struct kti_target *target, uint64_t address)
{
	const struct kti_explorer *explorer = KTI_OFFER(target, explorer);

	return explorer && explorer->is_freed && explorer->is_freed(target, address);
}

/* NULL if the target has no page tables that can be read. */
static inline struct kti_paging *kti_paging_of(struct kti_target *target)
{
	const struct kti_explorer *explorer = KTI_OFFER(target, explorer);

	return explorer && explorer->paging ? explorer->paging(target) : NULL;
}

#endif
