/* Which of the kernel's locks a task waits for, and which task holds it. */
#include "inspect/os/linux/diagnose/sleeper.h"
#include "inspect/os/linux/sched/tasks.h"

#define OWNER_FLAGS 7   /* in the low bits of a lock's owner */
#define BLOCKER_FLAGS 3 /* in the low bits of a task's pointer to a lock */
#define MUTEX_PICKUP 4  /* it has been handed to its owner, which has yet to wake */
#define RWSEM_READER_OWNED 1
#define RWSEM_READER_SHIFT 8 /* in its count, ever since its owner has been atomic */

/* ---- Locks that sleep */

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

void kti_linux_explain_mutex(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	struct kti_object mutex = find_lock(q, sleeper, "mutex", "mutex_waiter", "blocked_on");
	uint64_t owner = owner_word(q, mutex), tid = tid_in(sleeper, owner);

	if (owner & MUTEX_PICKUP && tid == (uint64_t)sleeper->thread->tid)
		sleeper->thread->wait.detail = "it is being handed the mutex";
	else
		sleeper->thread->owner = tid;
}

/* The owner of an rwsem that readers hold is only one that took it lately, and may have let go. */
static const char *describe_readers(struct kti_query *q, struct kti_object rwsem, uint64_t latest)
{
	int64_t count =
		kti_has(rwsem, "owner.counter") ? (int64_t)kti_read(q, rwsem, "count.counter") : 0;
	uint64_t readers = count > 0 ? (uint64_t)count >> RWSEM_READER_SHIFT : 0;

	if (!readers)
		return NULL;

	const char *text = kti_arena_format(q->arena, "held by %" PRIu64 " reader%s", readers,
					    readers > 1 ? "s" : "");

	return latest ? kti_arena_format(q->arena, "%s, perhaps thread %" PRIu64, text, latest)
		      : text;
}

void kti_linux_explain_rwsem(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	struct kti_thread *thread = sleeper->thread;
	struct kti_object rwsem = find_lock(q, sleeper, "rw_semaphore", "rwsem_waiter", "blocker");
	uint64_t owner = owner_word(q, rwsem);

	if (owner && !(owner & RWSEM_READER_OWNED))
		thread->owner = tid_in(sleeper, owner);
	else
		thread->wait.detail = describe_readers(q, rwsem, tid_in(sleeper, owner));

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
	sleeper->thread->owner = tid_in(sleeper, owner_word(q, lock));
	return true;
}

/* ---- Spinlocks */

/* A qspinlock's word, in kernels for fewer than 16,384 CPUs. */
enum {
	LOCKED = 0x1,
	PARAVIRT_SLOW = 0x2,
	PENDING = 0x100,
	TAIL_SHIFT = 16,
	TAIL_CPU_SHIFT = 18,
};

/* Under a hypervisor that offers no help, waiters leave no mark in the lock. */
static bool spins_unqueued(struct kti_query *q)
{
	return kti_program_symbol(q->program, "virt_spin_lock_key") &&
	       kti_read(q, kti_global(q, "virt_spin_lock_key", "struct static_key"),
			"enabled.counter");
}

static bool is_contended(const struct kti_wait_search *search, uint64_t word)
{
	uint64_t low = word % (1 << TAIL_SHIFT);

	if ((low & ~(uint64_t)(PARAVIRT_SLOW | PENDING)) != LOCKED)
		return false;
	return word == low ? word != LOCKED
			   : kti_recall(search, "spinning", word >> TAIL_CPU_SHIFT) != 0;
}

/* The slow path keeps the lock's address in a register. It is known if no other register points to
 * something that looks like a lock with waiters. */
void kti_linux_explain_spinlock(struct kti_query *q, struct kti_wait_search *search,
				struct kti_thread *thread, const struct kti_regs *regs)
{
	struct kti_object lock = kti_struct_at(q, "qspinlock", 0);
	bool is_unqueued = spins_unqueued(q);
	uint64_t found = 0;

	for (unsigned i = 0; i < q->program->arch->reg_count && !q->error; i++) {
		lock.address = kti_regs_has(regs, i) ? regs->value[i] : 0;
		if (!lock.address || lock.address % sizeof(uint32_t) || lock.address == found)
			continue;

		uint64_t word = (uint32_t)kti_read(q, lock, "val.counter");

		if (!kti_worked(q) || !(is_unqueued ? word == LOCKED : is_contended(search, word)))
			continue;
		if (found)
			return;
		found = lock.address;
	}
	thread->waits_for = found;
}
