/* What the parts of `waits` share. waits.c tells the kind of each wait from the task's stack, and
 * the functions here find its object and its holder. */
#ifndef KTI_LINUX_SLEEPER_H
#define KTI_LINUX_SLEEPER_H

#include "inspect/os/linux/linux.h"

/* What a search over all the threads has learnt. An index is built when a wait first needs it. */
struct kti_wait_search {
	struct kti_map threads; /* each struct kti_thread, by its address */
	struct kti_map indexes; /* by the index's name and a key */
};

/* The first value for a key stays. A value of 0 is not kept. */
static inline void kti_remember(struct kti_wait_search *search, const char *index, uint64_t key,
				uint64_t value)
{
	if (key && value)
		kti_map_add(&search->indexes, index, key, (void *)(uintptr_t)value);
}

static inline uint64_t kti_recall(const struct kti_wait_search *search, const char *index,
				  uint64_t key)
{
	return key ? (uintptr_t)kti_map_get(&search->indexes, index, key) : 0;
}

/* True only the first time. */
static inline bool kti_must_index(struct kti_wait_search *search, const char *index)
{
	return kti_map_add(&search->indexes, index, 0, search);
}

/* The tid of the task at that address, or 0 if there is none. */
static inline uint64_t kti_tid_at(const struct kti_wait_search *search, uint64_t task)
{
	const struct kti_thread *thread = kti_map_get(&search->threads, NULL, task);

	return thread ? (uint64_t)thread->tid : 0;
}

#define KTI_SLEEPER_FRAMES 16
#define KTI_SLEEPER_BYTES 2048 /* of its stack are searched, from the stack pointer up */

struct kti_sleeper {
	struct kti_wait_search *search;
	struct kti_thread *thread;
	uint64_t sp, pcs[KTI_SLEEPER_FRAMES];
	size_t count;
};

/* Whether one of these functions, as for kti_name_in, is among the sleeper's innermost. */
bool kti_sleeps_in(struct kti_query *q, const struct kti_sleeper *sleeper,
		   const char *const *functions);

/* A thread's stack, without the cost of source lines. */
struct kti_stack kti_linux_named_stack(struct kti_query *q, const struct kti_thread *thread);
/* How long before `now`, which is kti_linux_sched_now's, a running thread got its CPU, or 0. */
uint64_t kti_linux_on_cpu_ns(struct kti_query *q, const struct kti_thread *thread, uint64_t now);

/* ---- waiters.c: a sleeper has a record on its stack, which is linked into a list of the object
 * that it waits for. That is the proof of which object it is. */

struct kti_waiter_kind {
	const char *tag, *task, *link;
};

extern const struct kti_waiter_kind kti_linux_queue_entry;

/* The first record above `after` that names the task and is on a list. Its address is 0 if there is
 * none. Give the stack pointer for `after` at first, and then the last record's address. */
struct kti_object kti_linux_next_waiter(struct kti_query *q, const struct kti_sleeper *sleeper,
					const struct kti_waiter_kind *kind, uint64_t after);
/* The one link of a record's list that is on no waiter's stack, or 0. */
uint64_t kti_linux_list_head(struct kti_query *q, struct kti_wait_search *search,
			     const struct kti_waiter_kind *kind, struct kti_object waiter);
/* The `struct tag` whose list `head` has a record of the sleeper's. Fails if there is none. */
struct kti_object kti_linux_awaited(struct kti_query *q, const struct kti_sleeper *sleeper,
				    const struct kti_waiter_kind *kind, const char *tag,
				    const char *head);

/* ---- Each of these sets what it can prove of the thread's `waits_for`, `owner` and `wait`. */

typedef void kti_explain_fn(struct kti_query *q, const struct kti_sleeper *sleeper);

/* locks.c */
kti_explain_fn kti_linux_explain_mutex, kti_linux_explain_rwsem, kti_linux_explain_semaphore;
/* Returns false if the task waits for no rt_mutex. On a real-time kernel every lock is one. */
bool kti_linux_explain_rt_mutex(struct kti_query *q, const struct kti_sleeper *sleeper);

/* spinlocks.c: `frame` is of the lock's slow path. The index "spinning" has each CPU, counted from
 * 1, that is in a qspinlock's. */
void kti_linux_explain_spinlock(struct kti_query *q, struct kti_wait_search *search,
				struct kti_thread *thread, const struct kti_frame *frame);

/* suspects.c: set `wait.suspects`, once the waits and their times are known. The indexes "readers"
 * and "last reader" have the number and the task for each rwsem that readers hold. */
void kti_linux_find_suspects(struct kti_query *q, struct kti_wait_search *search,
			     kti_threads *threads, uint64_t now);

/* wait_queues.c */
kti_explain_fn kti_linux_explain_completion, kti_linux_explain_queue;
/* wait_rcu.c */
kti_explain_fn kti_linux_explain_rcu;
/* wait_user.c */
kti_explain_fn kti_linux_explain_futex, kti_linux_explain_file_lock;

/* wait_freeze.c, wait_flush.c and wait_io.c: each looks for the cause behind the object, if any,
 * that the thread is known to wait for. */
kti_explain_fn kti_linux_explain_freeze, kti_linux_explain_flush, kti_linux_explain_io;
/* A page is locked while it is read, and under writeback while it is written. */
void kti_linux_explain_page_io(struct kti_query *q, const struct kti_sleeper *sleeper,
			       bool is_write);

#endif
