/* What an adapter knows of its kernel's own structures, and of how its memory is laid out. */
#ifndef KTI_EXPLORER_H
#define KTI_EXPLORER_H

#include "inspect/debug/list.h"
#include "inspect/kernel/target.h"
#include "inspect/source/paging.h"

/* A collection that has a name. */
struct kti_walker {
	const char *name;
	const char *summary;
	const char *yields; /* a struct's tag; NULL if that depends on the kernel */
	const char *brief;  /* expressions that tell one of those from another, or NULL */
	const char *takes;  /* the tag of what it starts from; NULL if it needs no start */
	/* Append all that can be found, and fail if that is not everything. */
	struct kti_error *(*walk)(struct kti_object from, struct kti_arena *arena,
				  kti_objects *found);
};

/* One thing that is true of an address. */
struct kti_fact {
	const char *kind;
	const char *name;     /* of the symbol, cache, thread or the like; may be NULL */
	struct kti_span span; /* of the thing that holds the address; 0 is not known */
	const char *text;     /* for people */
};

typedef KTI_VECTOR(struct kti_fact) kti_facts;
typedef KTI_VECTOR(struct kti_span) kti_spans;

struct kti_explorer {
	const struct kti_walker *walkers; /* ends with one that has no name */
	/* Add to what is said of any kernel, which is its symbols, modules and per-CPU variables.
	 */
	struct kti_error *(*whatis)(struct kti_target *target, uint64_t address,
				    struct kti_arena *arena, kti_facts *facts);
	/* All the memory that the target holds, which is physical if it has page tables. It appends
	 * nothing if that is not known. */
	void (*extent)(struct kti_target *target, struct kti_arena *arena, kti_spans *spans);

	/* These may be NULL. */
	struct kti_paging *(*paging)(struct kti_target *target);
	/* Where the kernel's map of all memory would have it. The caller checks the page tables. */
	bool (*direct_address)(struct kti_target *target, uint64_t physical, uint64_t *address);
};

extern const struct kti_explorer kti_linux_explorer, kti_kt_explorer;

#endif
