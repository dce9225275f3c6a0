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
	struct kti_span span; /* of the thing that holds the address; a size of 0 is not known */
	const char *text;     /* for people */
};

typedef KTI_VECTOR(struct kti_fact) kti_facts;
typedef KTI_VECTOR(struct kti_span) kti_spans;
typedef KTI_VECTOR(unsigned) kti_cpus;

#define KTI_MAX_ALIASES 2

struct kti_explorer {
	const struct kti_walker *walkers; /* ends with one that has no name */
	/* Add to what is said of any kernel, which is its symbols, modules and per-CPU variables.
	 */
	struct kti_error *(*whatis)(struct kti_target *target, uint64_t address,
				    struct kti_arena *arena, kti_facts *facts);
	/* For a kernel whose `whatis` wants to see a pointer's tag; or else NULL. */
	uint64_t (*untag)(struct kti_target *target, uint64_t pointer);
	/* Those that have a copy of the per-CPU variables. */
	struct kti_error *(*cpus)(struct kti_program *program, struct kti_arena *arena,
				  kti_cpus *cpus);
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

/* If so, its symbols no longer say what the memory holds. */
static inline bool kti_is_freed(struct kti_target *target, uint64_t address)
{
	const struct kti_explorer *explorer = target->ops->explorer;

	return explorer && explorer->is_freed && explorer->is_freed(target, address);
}

/* NULL if the target has none that can be read. */
static inline struct kti_paging *kti_paging_of(struct kti_target *target)
{
	const struct kti_explorer *explorer = target->ops->explorer;

	return explorer && explorer->paging ? explorer->paging(target) : NULL;
}

static inline void kti_add_fact(struct kti_arena *arena, kti_facts *facts, const char *kind,
				const char *name, struct kti_span span, const char *text)
{
	*KTI_PUSH(arena, facts) = (struct kti_fact){ kind, name, span, text };
}

extern const struct kti_explorer kti_linux_explorer, kti_kt_explorer;

#endif
