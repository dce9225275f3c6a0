/* Locks that processes take: futexes and locks on files. */
#include "inspect/os/linux/diagnose/sleeper.h"
#include "inspect/os/linux/fs/locks.h"
#include "inspect/os/linux/fs/path.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/sched/user_memory.h"
#include "inspect/os/linux/sched/user_regs.h"

#define FUTEX_WAITERS 0x80000000
#define FUTEX_TID_MASK 0x3fffffff
#define FUTEX_LIST_FLAGS 1
#define FUTEX_CONTENDED 2 /* a mutex that has waiters, to glibc, bionic and Rust */
#define GLIBC_OWNER_AT 8  /* in a pthread_mutex_t, after its futex and a count */
#define ROBUST_LIST_LIMIT 2048

/* ---- Futexes */

/* A thread lists the robust futexes that it holds, so that the kernel can free them if it dies. The
 * list's head has the first link, and then the offset from each link to its futex. */
static void index_robust_list(struct kti_query *q, struct kti_wait_search *search,
			      const char *index, struct kti_object task, struct kti_memory *memory)
{
	struct kti_object head =
		kti_object_in(kti_follow(q, task, "robust_list|futex.robust_list"), memory);

	if (!head.address)
		return;

	struct kti_object link = kti_member(q, head, "list");
	uint64_t offset = kti_read(q, head, "futex_offset");

	for (size_t i = 0; i < ROBUST_LIST_LIMIT; i++) {
		link.address = kti_read(q, link, "next") & ~(uint64_t)FUTEX_LIST_FLAGS;
		if (q->error || link.address == head.address ||
		    kti_recall(search, index, link.address + offset))
			break;
		kti_remember(search, index, link.address + offset, task.address);
	}
}

/* The task of the waiter's process that has the futex on its robust list, or 0. */
static uint64_t robust_holder(struct kti_query *q, const struct kti_sleeper *sleeper,
			      uint64_t futex)
{
	const char *index = kti_arena_format(q->arena, "robust %" PRId64, sleeper->thread->pid);

	if (kti_must_index(sleeper->search, index)) {
		struct kti_object waiter = kti_linux_task_of(q, sleeper->thread);
		struct kti_linux_space space = { 0 };

		kti_linux_open_space(q, waiter, &space);
		KTI_FOR(q, task, kti_linux_thread_group(q, waiter)) {
			index_robust_list(q, sleeper->search, index, task, &space.space.memory);
			kti_worked(q);
		}
	}
	return kti_recall(sleeper->search, index, futex);
}

/* glibc notes the holder's tid, as its own namespace has it, beside the futex. */
static void suspect_glibc_owner(struct kti_query *q, const struct kti_sleeper *sleeper,
				uint64_t futex)
{
	struct kti_object waiter = kti_linux_task_of(q, sleeper->thread);
	const char *index = kti_arena_format(q->arena, "tids %" PRId64, sleeper->thread->pid);
	struct kti_linux_space space = { 0 };

	if (kti_must_index(sleeper->search, index))
		KTI_FOR(q, task, kti_linux_thread_group(q, waiter)) {
			struct kti_object pid = kti_follow(q, task, "thread_pid");
			struct kti_object own = kti_element(q, kti_member(q, pid, "numbers"),
							    kti_read(q, pid, "level"));

			kti_remember(sleeper->search, index, kti_read(q, own, "nr"), task.address);
		}
	kti_linux_open_space(q, waiter, &space);

	uint8_t bytes[sizeof(uint32_t)];
	struct kti_cursor tid = { .at = bytes,
				  .left = sizeof(bytes),
				  .big_endian = q->program->arch->big_endian };

	if (q->error || !kti_check(q, kti_memory_read(&space.space.memory, futex + GLIBC_OWNER_AT,
						      bytes, sizeof(bytes), NULL)))
		return;

	const struct kti_thread *holder =
		kti_map_get(&sleeper->search->threads, NULL,
			    kti_recall(sleeper->search, index, kti_take(&tid, sizeof(bytes))));

	if (holder)
		*KTI_PUSH(q->arena, &sleeper->thread->wait.suspects) =
			(struct kti_suspect){ holder,
					      "its tid is where glibc notes a mutex's holder" };
}

/* Most who sleep on a futex are idle. So a thread has a wait only if the holder is proved, by the
 * rt_mutex of a PI futex or by a robust list, or if it expects the value of a contended mutex. */
void kti_linux_explain_futex(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	struct kti_thread *thread = sleeper->thread;

	if (thread->waits_for)
		thread->wait.kind = "futex";

	struct kti_linux_user_state call = kti_linux_user_state(q, thread);
	uint64_t futex = call.arguments[0], expected = call.arguments[2];

	if (!q->error && !thread->waits_for && expected & FUTEX_WAITERS &&
	    expected & FUTEX_TID_MASK) {
		thread->owner = kti_tid_at(sleeper->search, robust_holder(q, sleeper, futex));
		thread->waits_for = thread->owner ? futex : 0;
	}
	if (!q->error && !thread->waits_for && (uint32_t)expected == FUTEX_CONTENDED) {
		thread->waits_for = futex;
		thread->wait.kind = "futex";
		thread->wait.detail = "probably a mutex";
		suspect_glibc_owner(q, sleeper, futex);
		return;
	}
	if (q->error || !thread->waits_for)
		return;
	thread->wait.kind = "futex";
	thread->wait.detail =
		thread->waits_for == futex
			? "a robust futex"
			: kti_arena_format(q->arena, "the PI futex at 0x%" PRIx64, futex);
}

/* ---- Locks on files */

struct file_wait {
	uint64_t lock, pid, tid;
	const char *path, *detail;
};

/* A process holds a lock as a whole, so a thread is its holder only if there is no other. */
static uint64_t only_thread(struct kti_query *q, struct kti_object process)
{
	return kti_read(q, process, "signal.nr_threads") == 1 ? kti_read(q, process, "pid") : 0;
}

static void index_file_lock(struct kti_query *q, struct kti_wait_search *search,
			    struct kti_linux_viewer *viewer, struct kti_object lock,
			    struct kti_object keeper)
{
	struct file_wait *wait = KTI_NEW(q->arena, struct file_wait);
	int taker = (int)kti_read(q, lock, "flc_pid|fl_pid");

	wait->lock = lock.address;
	if (keeper.address) {
		wait->pid = kti_read(q, keeper, "tgid");
		wait->tid = only_thread(q, keeper);
	} else if (taker > 0) {
		wait->detail = kti_arena_format(
			q->arena, "pid %d took it, and `locks` shows who keeps it", taker);
	}
	wait->path = kti_linux_path(q, viewer, q->arena, kti_follow(q, lock, "flc_file|fl_file"));
	KTI_FOR(q, request, kti_linux_lock_requests(q, lock))
		KTI_FOR(q, entry,
			kti_list(q, kti_member(q, request, "flc_wait.head|fl_wait.head"),
				 "wait_queue_entry", "entry"))
			kti_remember(search, "file lock", kti_read(q, entry, "private"),
				     (uintptr_t)wait);
}

static void index_file_locks(struct kti_query *q, struct kti_wait_search *search)
{
	struct kti_linux_viewer viewer = kti_linux_init_viewer(q);
	kti_objects locks = { 0 };

	KTI_FOR(q, lock, kti_linux_file_locks(q))
		KTI_FOR(q, request, kti_linux_lock_requests(q, lock)) {
			*KTI_PUSH(q->arena, &locks) = lock;
			break;
		}

	kti_objects keepers = kti_linux_lock_keepers(q, locks);

	KTI_FOR(q, lock, kti_vector(q, locks))
		index_file_lock(q, search, &viewer, lock, keepers.items[KTI_KEY(lock)]);
	kti_linux_viewer_free(&viewer);
}

void kti_linux_explain_file_lock(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	struct kti_thread *thread = sleeper->thread;

	if (kti_must_index(sleeper->search, "file lock"))
		index_file_locks(q, sleeper->search);

	const struct file_wait *wait =
		kti_map_get(&sleeper->search->indexes, "file lock", thread->address);

	if (!wait)
		return;
	thread->waits_for = wait->lock;
	thread->owner = wait->tid;
	thread->wait.kind = "flock";
	thread->wait.label = wait->path;
	thread->wait.detail = wait->detail;
	thread->wait.owner_pid = wait->pid;
}
