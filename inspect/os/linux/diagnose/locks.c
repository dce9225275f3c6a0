/* Which of the kernel's sleeping locks a task waits for, and which task holds it. */
#include "inspect/os/linux/diagnose/sleeper.h"
#include "inspect/os/linux/sched/tasks.h"

#define OWNER_FLAGS 7   /* in the low bits of a lock's owner */
#define BLOCKER_FLAGS 3 /* in the low bits of a task's pointer to a lock */
#define MUTEX_PICKUP 4  /* it has been handed to its owner, which has yet to wake */
#define RWSEM_READER_OWNED 1
#define RWSEM_READER_SHIFT 8 /* in its count, ever since its owner has been atomic */

/* Newer locks are not on the list of their waiters, but each task points to its lock by the member
 * `blocker`. */
static struct kti_object find_lock(struct kti_query *q, const struct kti_sleeper *sleeper,
				   const char *tag, const char *waiter, const char *blocker)
{
	struct kti_object lock = kti_struct_at(q, tag, 0);

	if (!kti_has(lock, "first_waiter"))
		lock = kti_linux_awaited(q, sleeper,
					 &(struct kti_waiter_kind){ waiter, "task", "list" }, tag,
					 "wait_list");
	else if (!(lock.address = kti_read(q, kti_linux_task_of(q, sleeper->thread), blocker) &
				  ~(uint64_t)BLOCKER_FLAGS))
		kti_raise(q, KTI_ENOTFOUND, "it does not say which %s", tag);
	if (!q->error)
		sleeper->thread->waits_for = lock.address;
	return lock;
}

static uint64_t owner_word(struct kti_query *q, struct kti_object lock)
{
	return kti_read_at(q, kti_member(q, lock, "owner").address, q->program->arch->word_size);
}

static uint64_t tid_in(const struct kti_sleeper *sleeper, uint64_t owner)
{
	return kti_tid_at(sleeper->search, owner & ~(uint64_t)OWNER_FLAGS);
}

static void set_holder(const struct kti_sleeper *sleeper, uint64_t owner)
{
	struct kti_thread *thread = sleeper->thread;

	thread->owner = tid_in(sleeper, owner);
	if (owner > OWNER_FLAGS &&
	    !kti_map_get(&sleeper->search->threads, NULL, owner & ~(uint64_t)OWNER_FLAGS))
		thread->wait.detail =
			"its holder is on no list of tasks, so it has probably exited";
}

void kti_linux_explain_mutex(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	struct kti_object mutex = find_lock(q, sleeper, "mutex", "mutex_waiter", "blocked_on");
	uint64_t owner = owner_word(q, mutex), tid = tid_in(sleeper, owner);

	if (owner & MUTEX_PICKUP && tid == (uint64_t)sleeper->thread->tid)
		sleeper->thread->wait.detail = "it is being handed the mutex";
	else
		set_holder(sleeper, owner);
}

/* The owner of an rwsem that readers hold is the last that took it, and may have let go. With
 * CONFIG_DEBUG_RWSEMS, which adds `magic`, a reader that lets go clears it. */
static void explain_readers(struct kti_query *q, const struct kti_sleeper *sleeper,
			    struct kti_object rwsem, uint64_t owner)
{
	int64_t count =
		kti_has(rwsem, "owner.counter") ? (int64_t)kti_read(q, rwsem, "count.counter") : 0;
	uint64_t readers = count > 0 ? (uint64_t)count >> RWSEM_READER_SHIFT : 0;

	if (!readers)
		return;
	sleeper->thread->wait.detail = kti_arena_format(q->arena, "held by %" PRIu64 " reader%s",
							readers, readers > 1 ? "s" : "");
	if (kti_has(rwsem, "magic"))
		sleeper->thread->owner = tid_in(sleeper, owner);
	kti_remember(sleeper->search, "readers", rwsem.address, readers);
	kti_remember(sleeper->search, "last reader", rwsem.address, owner & ~(uint64_t)OWNER_FLAGS);
}

void kti_linux_explain_rwsem(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	struct kti_thread *thread = sleeper->thread;
	struct kti_object rwsem = find_lock(q, sleeper, "rw_semaphore", "rwsem_waiter", "blocker");
	uint64_t owner = owner_word(q, rwsem);

	if (owner && !(owner & RWSEM_READER_OWNED))
		set_holder(sleeper, owner);
	else
		explain_readers(q, sleeper, rwsem, owner);

	struct kti_object mm = kti_follow(q, kti_linux_task_of(q, thread), "mm");

	if (mm.address && kti_member(q, mm, "mmap_lock|mmap_sem").address == rwsem.address)
		thread->wait.label =
			kti_arena_format(q->arena, "mmap_lock of process %" PRId64, thread->pid);
}

void kti_linux_explain_semaphore(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	find_lock(q, sleeper, "semaphore", "semaphore_waiter", "blocker");
}

bool kti_linux_explain_rt_mutex(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	struct kti_object task = kti_linux_task_of(q, sleeper->thread);

	if (!kti_has(task, "pi_blocked_on") || kti_read(q, task, "pi_blocked_on") <= OWNER_FLAGS)
		return false;

	struct kti_object lock = kti_follow(q, task, "pi_blocked_on.lock");

	sleeper->thread->waits_for = lock.address;
	set_holder(sleeper, owner_word(q, lock));
	return true;
}
