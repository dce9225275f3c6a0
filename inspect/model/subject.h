/* A subject is one part of what is known of a kernel, such as its slab caches or its mounts. It is
 * one file, and one line in its kernel's registry (os/KERNEL/subjects.c). Commands find what a
 * target can answer by looking through its subjects. */
#ifndef KTI_SUBJECT_H
#define KTI_SUBJECT_H

#include "inspect/debug/object/iterator.h"
#include "inspect/lang/expr.h"
#include "inspect/model/target.h"

struct kti_collectors; /* in collector.h */
struct kti_dates;      /* in system.h */
struct kti_explorer;   /* in explorer.h */
struct kti_shots;      /* in shots.h */
struct kti_system;     /* in system.h */
struct kti_trace;      /* in trace.h */
struct kti_userland;   /* in userland.h */
struct kti_view;       /* in view.h */

/* A collection that `walk` knows by name. */
struct kti_walker {
	const char *name;
	const char *summary;
	const char *takes;  /* the tag of the struct that it starts from; NULL if it needs none */
	const char *yields; /* a struct's tag; NULL if that depends on the kernel */
	const char *key;    /* what the iterator's key is, as in "fd"; NULL for a mere position */
	const char *brief;  /* expressions that tell its objects apart, or NULL */
	/* A walker that takes a start has `from`, and any other has `all`. kti_walk calls either.
	 */
	kti_iterator_fn *from;
	struct kti_iterator *(*all)(struct kti_query *q);
};

static inline struct kti_iterator *kti_walk(struct kti_query *q, const struct kti_walker *walker,
					    struct kti_object start)
{
	return walker->takes ? walker->from(q, start) : walker->all(q);
}

enum kti_object_state {
	KTI_OBJECT_UNKNOWN,
	KTI_OBJECT_ALLOCATED,
	KTI_OBJECT_FREE,
};

/* An allocation or a free, as the allocator recorded it. */
struct kti_track {
	int64_t tid;
	int cpu;
	int64_t age_ns;         /* at the crash, in whole ticks; may be KTI_UNKNOWN */
	struct kti_stack stack; /* from the allocator's caller on; never empty */
};

/* One thing that is true of an address. */
struct kti_fact {
	const char *kind;
	const char *name;     /* of the symbol, cache, thread or the like; may be NULL */
	struct kti_span span; /* of the thing that holds the address; a size of 0 is not known */
	const char *text;     /* for people */

	/* For an object of the kind "slab". Each track may be NULL. */
	enum kti_object_state state;
	const struct kti_track *allocated, *freed;
};

typedef KTI_VECTOR(struct kti_fact) kti_facts;

/* What `summary` has read already. A list is empty if it could not be read. */
struct kti_evidence {
	const kti_threads *threads;
	const kti_lines *lines;
};

/* Any member may be NULL. Each function appends what it finds, in the query's arena. */
struct kti_subject {
	const struct kti_view *const *views;  /* from KTI_VIEWS */
	const struct kti_walker *walkers;     /* from KTI_WALKERS */
	const struct kti_function *functions; /* from KTI_FUNCTIONS */
	/* Say what the subject keeps at an address. A sanitizer's tag is still on the pointer. */
	void (*whatis)(struct kti_query *q, uint64_t pointer, kti_facts *facts);
	/* Look for signs of trouble, of which `why` and `summary` make findings. */
	void (*check)(struct kti_query *q, const struct kti_evidence *evidence, kti_hints *hints);
	/* Each subject that has this is one tracer. It adds no instance if it was not in use. */
	void (*trace)(struct kti_query *q, struct kti_trace *trace);

	/* Records for the commands that several kernels share. At most one of a target's subjects
	 * has each, and KTI_OFFER finds it. */

	/* Fill in what is known of the machine's health. */
	void (*vitals)(struct kti_query *q, const struct kti_evidence *evidence,
		       struct kti_vitals *vitals);
	/* These two fill in what is known of the machine, and of the time of day. */
	void (*system)(struct kti_query *q, struct kti_system *system);
	void (*dates)(struct kti_query *q, struct kti_dates *dates);
	/* Set each thread's `waits_for` and `owner`, if that takes more work than listing them. */
	void (*find_waits)(struct kti_query *q, kti_threads *threads);
	/* Give a survived report's frames their addresses and lines, which `panics` leaves out. */
	void (*resolve_frames)(struct kti_query *q, struct kti_panic *panic);
	/* Append the thread that the crash is about, if that is known: the thread that crashed, or
	 * the one that a watchdog reported. */
	void (*culprit)(struct kti_query *q, kti_threads *threads);
	void (*usage)(struct kti_query *q, enum kti_account_by by, kti_usages *usages);
	void (*sysctls)(struct kti_query *q, const struct kti_sysctl_scope *scope,
			kti_sysctls *sysctls);
	bool has_sysctl_scopes; /* otherwise `sysctls` ignores its scope */
	void (*stackshot)(struct kti_query *q, struct kti_shots *shots);
	void (*corpses)(struct kti_query *q, struct kti_shots *shots);
	/* Read the collector of that name, or with NULL the widest. None is chosen if none fits. */
	void (*coverage)(struct kti_query *q, const char *name, struct kti_collectors *collectors);
	const struct kti_explorer *explorer;
	const struct kti_userland *userland;
};

#define KTI_VIEWS(...) ((const struct kti_view *const[]){ __VA_ARGS__, NULL })
#define KTI_WALKERS(...) ((const struct kti_walker[]){ __VA_ARGS__, { 0 } })
#define KTI_FUNCTIONS(...) ((const struct kti_function[]){ __VA_ARGS__, { 0 } })

/* Run a statement with each of the target's subjects whose `member` is set, in the order of the
 * registry. `subject` points to a pointer to the subject. */
#define KTI_EACH_SUBJECT(subject, target, member)                                  \
	for (const struct kti_subject *const *(subject) = (target)->ops->subjects; \
	     (subject) && *(subject); (subject)++)                                 \
		if ((*(subject))->member)

/* That member of the first of the target's subjects to have it, or else NULL. */
#define KTI_OFFER(target, member)                                        \
	({                                                               \
		__typeof__((struct kti_subject){ 0 }.member) offer_ = 0; \
                                                                         \
		KTI_EACH_SUBJECT(offering_, target, member)              \
			offer_ = offer_ ? offer_ : (*offering_)->member; \
		offer_;                                                  \
	})

/* NULL if none of the target's subjects has a view of that name. */
const struct kti_view *kti_target_view(const struct kti_target *target, const char *name);
/* Each counts through all of the target's subjects, and returns NULL past the last. */
const struct kti_walker *kti_target_walker(const struct kti_target *target, size_t index);
const struct kti_function *kti_target_function(const struct kti_target *target, size_t index);

/* Add a fact, whose text is given by the format. */
void kti_add_fact(struct kti_query *q, kti_facts *facts, const char *kind, const char *name,
		  struct kti_span span, const char *format, ...) KTI_PRINTF(6, 7);

#endif
