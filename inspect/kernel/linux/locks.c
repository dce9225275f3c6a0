/* Which lock each sleeping task waits for. A task that waits for a mutex or an rwsem has a record
 * on its stack, linked with those of the other waiters and the lock. That list is the proof. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/kernel/linux/linux.h"

#define FRAMES_SEARCHED 8
#define BYTES_SEARCHED 2048 /* from the stack pointer up */
#define MAX_STACK_SIZE 65536
#define OWNER_FLAGS 7

static const struct lock_kind {
	const char *lock, *waiter;
	const char *functions[4];
	uint64_t shared; /* the owner's flag which says that it is at most one of several */
} kinds[] = {
	{ "mutex", "mutex_waiter", { "__mutex_lock", "__ww_mutex_lock" }, 0 },
	{ "rw_semaphore", "rwsem_waiter", { "rwsem_down_", "__rwsem_down_" }, 1 },
};

struct search {
	struct kti_program *program;
	struct kti_arena arena;
	struct kti_map threads; /* by address */
	struct kti_map locks;   /* by the address of each waiter, as they have been found */
};

static const struct lock_kind *kind_of(struct kti_object task, const struct kti_regs *regs,
				       struct kti_error **err)
{
	struct kti_program *program = task.program;
	uint64_t pcs[FRAMES_SEARCHED];
	size_t count = 0;
	struct kti_place place;

	kti_fail(err, kti_unwind_pcs(program, task.address, regs, pcs, KTI_COUNT(pcs), &count));
	for (size_t i = 0; i < count; i++) {
		if (!kti_succeeded(kti_program_place(program, pcs[i] - 1, &place)) || !place.symbol)
			continue;
		for (size_t k = 0; k < KTI_COUNT(kinds); k++)
			if (kti_starts_with_any(place.symbol->name, kinds[k].functions))
				return &kinds[k];
	}
	return NULL;
}

static bool is_on_own_stack(struct search *search, struct kti_object waiter)
{
	struct kti_error *err = NULL;
	bool is_so = kti_map_get(&search->threads, NULL, kti_read(waiter, "task", &err)) &&
		     waiter.address - kti_read(waiter, "task.stack", &err) < MAX_STACK_SIZE;

	return kti_succeeded(err) && is_so;
}

/* The one link of the list that is no waiter's, or 0. */
static uint64_t find_head(struct search *search, const struct lock_kind *kind,
			  struct kti_object waiter)
{
	struct kti_error *err = NULL;
	struct kti_object link = kti_member(waiter, "list", &err);
	uint64_t head = (uintptr_t)kti_map_get(&search->locks, NULL, waiter.address);
	kti_objects others = { 0 };
	size_t heads = 0;

	if (head)
		return head;
	if (kti_read(link, "next.prev", &err) == link.address &&
	    kti_read(link, "prev.next", &err) == link.address && !err)
		err = kti_list_collect(link, kind->waiter, "list", &search->arena, &others);
	KTI_EACH(other, &others) {
		if (!is_on_own_stack(search, *other)) {
			head = other->address + (link.address - waiter.address);
			heads++;
		}
	}
	if (!kti_succeeded(err) || heads != 1)
		return 0;
	KTI_EACH(other, &others)
		kti_map_add(&search->locks, NULL, other->address, (void *)(uintptr_t)head);
	return head;
}

static void set_wait(struct search *search, struct kti_thread *thread, struct kti_object lock,
		     uint64_t shared, struct kti_error **err)
{
	uint64_t word =
		kti_read_at(search->program, kti_member(lock, "owner", err).address, 8, err);
	const struct kti_thread *owner =
		kti_map_get(&search->threads, NULL, word & ~(uint64_t)OWNER_FLAGS);

	thread->waits_for = lock.address;
	thread->owner = owner && !(word & shared) && !*err ? (uint64_t)owner->tid : 0;
}

static struct kti_error *search_stack(struct search *search, struct kti_thread *thread,
				      const struct lock_kind *kind, uint64_t sp)
{
	struct kti_program *program = search->program;
	struct kti_error *err = NULL;
	struct kti_object waiter = kti_struct_at(program, kind->waiter, 0, &err),
			  lock = kti_struct_at(program, kind->lock, 0, &err);
	uint64_t task_at = kti_member(waiter, "task", &err).address,
		 list_at = kti_member(lock, "wait_list", &err).address, head = 0;

	for (uint64_t at = sp; at < sp + BYTES_SEARCHED && !head && !err; at += 8) {
		waiter.address = at - task_at;
		if (kti_read_at(program, at, 8, &err) == thread->address)
			head = find_head(search, kind, waiter);
	}
	lock.address = head - list_at;
	if (head)
		set_wait(search, thread, lock, kind->shared, &err);
	else
		kti_fail(&err, kti_error(KTI_ECORRUPT, "it is on the list of no %s", kind->lock));
	return err;
}

/* Newer locks are not on the list of their waiters, but their tasks point to them. */
static struct kti_error *ask_task(struct search *search, struct kti_thread *thread,
				  const struct lock_kind *kind, struct kti_object task)
{
	const uint64_t kind_bits = 3;
	struct kti_error *err = NULL;
	uint64_t address =
		kti_read(task, kind->shared ? "blocker" : "blocked_on", &err) & ~kind_bits;

	if (address)
		set_wait(search, thread, kti_struct_at(search->program, kind->lock, address, &err),
			 kind->shared, &err);
	else
		kti_fail(&err, kti_error(KTI_ENOTFOUND, "it does not say which %s", kind->lock));
	return err;
}

static struct kti_error *find_wait(struct search *search, struct kti_thread *thread)
{
	struct kti_program *program = search->program;
	struct kti_error *err = NULL;
	struct kti_object task = kti_struct_at(program, "task_struct", thread->address, &err);
	struct kti_regs regs;

	/* A task knows which rt_mutex it waits for, and on a real-time kernel every lock is one. */
	if (kti_has(task, "pi_blocked_on") && kti_read(task, "pi_blocked_on", &err) > OWNER_FLAGS) {
		set_wait(search, thread, kti_follow(task, "pi_blocked_on.lock", &err), 0, &err);
		return err;
	}
	KTI_TRY(err);
	KTI_TRY(kti_linux_of(program)->arch->switched_regs(task, &regs));

	const struct lock_kind *kind = kind_of(task, &regs, &err);

	if (!kind)
		return err;
	kti_error_free(err);
	err = NULL;
	if (kti_has(kti_struct_at(program, kind->lock, 0, &err), "first_waiter"))
		return ask_task(search, thread, kind, task);
	return err ? err : search_stack(search, thread, kind, regs.value[program->arch->sp]);
}

struct kti_error *kti_linux_waits(struct kti_target *target, kti_threads *threads)
{
	struct search search = { .program = &target->program };
	struct kti_error *err = NULL;

	KTI_TRY(kti_linux_prepare_stacks(search.program));
	kti_program_prefer(search.program, "mutex_lock");
	kti_program_prefer(search.program, "down_read");
	KTI_EACH(thread, threads)
		kti_map_add(&search.threads, NULL, thread->address, thread);
	for (size_t i = 0; i < threads->count && !kti_interrupted; i++) {
		struct kti_thread *thread = &threads->items[i];
		struct kti_error *own = !thread->on_cpu && strchr("SD", *thread->state)
						? find_wait(&search, thread)
						: NULL;

		kti_fail(&own, kti_linux_name_wait(target, thread));
		kti_fail(&err,
			 kti_error_wrap(own, "what thread %" PRId64 " waits for", thread->tid));
	}
	kti_map_free(&search.threads);
	kti_map_free(&search.locks);
	kti_arena_free(&search.arena);
	return err ? err : kti_check_interrupt();
}
