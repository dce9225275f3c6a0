/* Who waits for whom. A thread waits for at most one other, so waits form chains, and each chain
 * has one root. */
#ifndef KTI_WAITS_H
#define KTI_WAITS_H

#include "inspect/model/target.h"

enum kti_root_kind {
	KTI_ROOT_CYCLE,   /* a deadlock */
	KTI_ROOT_RUNNING, /* a holder that is on a CPU, or wants one */
	KTI_ROOT_ASLEEP,  /* a holder that sleeps or is stopped, and waits for nothing known */
	KTI_ROOT_OBJECT,  /* something that no known thread holds, such as a disk */
};

struct kti_wait {
	const struct kti_thread *thread;
	const struct kti_thread *owner; /* NULL if not known, or not among the threads */
	bool is_deadlocked;             /* the thread is on a cycle, and not merely behind one */
	const struct kti_wait *next;    /* the owner's wait, or NULL */
	enum kti_root_kind root;
	/* The chain's last thread: the holder, the one that waits for the object, or the same one
	 * of a cycle for all that lead to it. */
	const struct kti_thread *end;
};

typedef KTI_VECTOR(struct kti_wait) kti_waits;

/* The chains that end in the same cycle, holder or object. Objects of one kind and label, such as
 * the requests of a disk, count as one. */
struct kti_wait_root {
	enum kti_root_kind kind;
	const struct kti_thread *thread; /* the `end` of `longest`; its `wait` tells of an object */
	const struct kti_wait *longest;  /* the wait that has lasted longest */
	size_t count;                    /* of the waits that lead to it */
};

typedef KTI_VECTOR(struct kti_wait_root) kti_wait_roots;

/* Fill an empty vector with a wait for each of the threads that is blocked on something. */
void kti_waits_find(const kti_threads *threads, struct kti_arena *arena, kti_waits *waits);

/* Cycles come first, and then the roots that hold up the most threads. */
kti_wait_roots kti_roots_of(const kti_waits *waits, struct kti_arena *arena);

/* "cycle", "running", "asleep" or "object". */
const char *kti_root_name(enum kti_root_kind kind);

#endif
