/* Who probably holds a lock that records no holder: a spinlock, or an rwsem that readers have.
 * Code that took a lock most often keeps its address, so as to let go of it. */
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/debug/code/listing.h"
#include "inspect/model/identity.h"
#include "inspect/os/linux/diagnose/sleeper.h"
#include "inspect/os/linux/sched/threads.h"

#define MAX_SUSPECTS 4
#define CODE_SEARCHED 4096 /* bytes before a frame's pc */

struct lock {
	uint64_t address;
	const struct kti_thread *waiter; /* the one that has waited longest */
	kti_suspects suspects;
	bool is_settled; /* its only reader has been found */
};

typedef KTI_VECTOR(struct lock *) locks;

struct hunt {
	struct kti_query *q;
	struct kti_wait_search *search;
	locks all;
	/* The locks by "address", by the start of their "object", and by their symbols' names. */
	struct kti_map index;
	struct kti_map named; /* by a pc, the locks that the code before it names */
	bool has_symbols, has_rwsems;
	KTI_VECTOR(const struct kti_thread *) busy; /* on a CPU, and perhaps in the kernel */
};

static bool is_spinlock(const struct lock *lock)
{
	return lock->waiter->on_cpu;
}

static bool lacks_holder(const struct hunt *hunt, const struct kti_thread *thread)
{
	return thread->waits_for && !thread->owner &&
	       (thread->on_cpu || kti_recall(hunt->search, "readers", thread->waits_for));
}

static void add_lock(struct hunt *hunt, const struct kti_thread *waiter)
{
	struct kti_arena *arena = hunt->q->arena;
	struct lock *lock = kti_map_get(&hunt->index, "address", waiter->waits_for);

	if (lock) {
		lock->waiter = waiter->wait.ns > lock->waiter->wait.ns ? waiter : lock->waiter;
		return;
	}
	lock = *KTI_PUSH(arena, &hunt->all) = KTI_NEW(arena, struct lock);
	*lock = (struct lock){ .address = waiter->waits_for, .waiter = waiter };
	kti_map_add(&hunt->index, "address", lock->address, lock);
	hunt->has_rwsems |= !is_spinlock(lock);

	struct kti_identity home = kti_identify(kti_target_of(hunt->q), lock->address, arena);

	if (!kti_name_in(home.fact.kind, (const char *[]){ "slab", "symbol", "percpu", NULL }))
		return;
	if (home.offset)
		kti_map_add(&hunt->index, "object", home.fact.span.start, lock);
	if (!strcmp(home.fact.kind, "symbol"))
		hunt->has_symbols |= kti_map_add(
			&hunt->index, kti_code_label(arena, home.fact.name, (uint64_t)home.offset),
			0, lock);
}

/* The first clue against a thread stays. */
static void suspect(struct hunt *hunt, struct lock *lock, const struct kti_thread *thread,
		    const char *clue)
{
	KTI_EACH(known, &lock->suspects)
		if (known->thread == thread)
			return;
	if (!lock->is_settled && lock->suspects.count <= MAX_SUSPECTS)
		*KTI_PUSH(hunt->q->arena, &lock->suspects) = (struct kti_suspect){ thread, clue };
}

/* ---- Clues on stacks */

struct site {
	const struct kti_thread *thread;
	const struct kti_frame *frame;
	bool is_under_wait; /* an interrupt came here, and that is what waits */
};

/* A waiter has its own lock's address as a matter of course. A spinlock's holder cannot sleep. */
static void note(struct hunt *hunt, const struct site *site, struct lock *lock, const char *where,
		 const char *what)
{
	if (!lock || (site->thread->waits_for == lock->address && !site->is_under_wait) ||
	    (is_spinlock(lock) && !site->thread->on_cpu))
		return;
	suspect(hunt, lock, site->thread,
		kti_arena_format(hunt->q->arena, "%s %s%s %s", where, site->frame->function,
				 site->is_under_wait ? ", which it interrupted," : "", what));
}

static void note_value(struct hunt *hunt, const struct site *site, const char *where,
		       uint64_t value)
{
	note(hunt, site, kti_map_get(&hunt->index, "address", value), where, "points to the lock");
	note(hunt, site, kti_map_get(&hunt->index, "object", value), where,
	     "points to the lock's object");
}

static const locks *locks_named_before(struct hunt *hunt, uint64_t pc)
{
	locks *named = kti_map_get(&hunt->named, NULL, pc);
	struct kti_program *program = hunt->q->program;
	struct kti_arena scratch = { 0 };
	struct kti_code_window window;
	kti_instructions code = { 0 };

	if (named)
		return named;
	kti_map_add(&hunt->named, NULL, pc, named = KTI_NEW(hunt->q->arena, locks));
	if (kti_succeeded(kti_read_code(program, pc, CODE_SEARCHED, 1, &scratch, &window)))
		kti_error_free(kti_list_code(program, &window, CODE_SEARCHED, 0, &scratch, &code));
	KTI_EACH(instruction, &code) {
		const char *label = strrchr(instruction->text, '<');
		struct lock *lock = label ? kti_map_get(&hunt->index, label, 0) : NULL;

		if (lock)
			*KTI_PUSH(hunt->q->arena, named) = lock;
	}
	kti_arena_free(&scratch);
	return named;
}

static void search_frame(struct hunt *hunt, const struct site *site)
{
	const struct kti_arch *arch = hunt->q->program->arch;
	const struct kti_frame *frame = site->frame;
	struct kti_arena scratch = { 0 };
	uint64_t start;

	if (hunt->has_symbols)
		KTI_EACH(lock, locks_named_before(hunt, frame->pc))
			note(hunt, site, *lock, "the code of", "names the lock");
	for (unsigned i = 0; frame->regs && i < arch->pc; i++)
		if (kti_regs_has(frame->regs, i))
			note_value(hunt, site, "a register in", frame->regs->value[i]);
	for (struct kti_cursor bytes = kti_frame_bytes(hunt->q->program, frame, &scratch, &start);
	     bytes.left >= arch->word_size;)
		note_value(hunt, site, "a word in the frame of", kti_take(&bytes, arch->word_size));
	kti_arena_free(&scratch);
}

/* Whether a CPU was in user mode, or in its idle loop and in no interrupt. */
static bool is_at_rest(const struct kti_thread *thread, const struct kti_stack *stack)
{
	if (stack->own_from == stack->frames.count)
		return stack->from_user || stack->frames.count || thread->is_offline;
	for (size_t i = stack->own_from + 1; i < stack->frames.count; i++)
		if (stack->frames.items[i].interrupted)
			return false;
	return !thread->tid && !thread->wait.kind;
}

/* The frame that asked to wait, or the end of the stack. */
static size_t index_of_wait(const struct kti_thread *thread, const struct kti_stack *stack)
{
	size_t i = stack->own_from;

	while (i < stack->frames.count &&
	       !kti_name_in(stack->frames.items[i].function,
			    (const char *[]){ thread->wait.function, NULL }))
		i++;
	return i;
}

static void search_thread(struct hunt *hunt, const struct kti_thread *thread)
{
	struct kti_stack stack = kti_linux_named_stack(hunt->q, thread);
	size_t first = stack.own_from, wait = index_of_wait(thread, &stack);
	struct site site = { .thread = thread };

	kti_worked(hunt->q);
	if (thread->on_cpu && is_at_rest(thread, &stack))
		return;
	if (thread->on_cpu)
		*KTI_PUSH(hunt->q->arena, &hunt->busy) = thread;
	/* A watchdog's frames, on top of the spinning, have only copies of its registers. */
	for (size_t i = first; i < wait && wait < stack.frames.count; i++)
		first = stack.frames.items[i].interrupted ? i : first;
	for (size_t i = first; i < stack.frames.count; i++) {
		site.frame = &stack.frames.items[i];
		site.is_under_wait |= i > wait && site.frame->interrupted;
		if (!site.frame->inlined && site.frame->function)
			search_frame(hunt, &site);
	}
}

/* ---- Without such a clue */

/* A spinlock's holder has kept its CPU since before the spinning began. A spinner had its own for a
 * while before that, so half of its time must do. */
static void eliminate(struct hunt *hunt, struct lock *lock, uint64_t now)
{
	KTI_EACH(thread, &hunt->busy) {
		uint64_t ns = kti_linux_on_cpu_ns(hunt->q, *thread, now);

		if ((*thread)->waits_for != lock->address &&
		    (!kti_worked(hunt->q) || !ns || ns >= lock->waiter->wait.ns / 2))
			suspect(hunt, lock, *thread,
				"it is on a CPU, and nothing rules it out as it does the others");
	}
	if (!lock->suspects.count)
		suspect(hunt, lock, lock->waiter,
			"no other CPU can have it, unless a holder slept or never let go");
}

/* An rwsem's `owner` stays when that reader lets go. One that now waits for the same rwsem has most
 * often done so, and one that is not blocked at all is only a last resort. */
static void suspect_last_reader(struct hunt *hunt, struct lock *lock, bool is_last_resort)
{
	const struct kti_thread *last =
		kti_map_get(&hunt->search->threads, NULL,
			    kti_recall(hunt->search, "last reader", lock->address));

	if (!last || last->waits_for == lock->address || !(last->wait.kind || is_last_resort))
		return;
	suspect(hunt, lock, last, "it was the last to take it for reading");
	lock->is_settled = kti_recall(hunt->search, "readers", lock->address) == 1;
}

void kti_linux_find_suspects(struct kti_query *q, struct kti_wait_search *search,
			     kti_threads *threads, uint64_t now)
{
	struct hunt hunt = { .q = q, .search = search };

	KTI_EACH(thread, threads)
		if (lacks_holder(&hunt, thread))
			add_lock(&hunt, thread);
	KTI_EACH(lock, &hunt.all)
		suspect_last_reader(&hunt, *lock, false);
	KTI_EACH(thread, threads)
		if (hunt.all.count && !kti_interrupted &&
		    (thread->on_cpu ||
		     (hunt.has_rwsems && (thread->wait.kind || *thread->state == 'R'))))
			search_thread(&hunt, thread);
	KTI_EACH(lock, &hunt.all)
		if (!(*lock)->suspects.count && is_spinlock(*lock))
			eliminate(&hunt, *lock, now);
		else if (!(*lock)->suspects.count)
			suspect_last_reader(&hunt, *lock, true);
	KTI_EACH(thread, threads) {
		const struct lock *lock = kti_map_get(&hunt.index, "address", thread->waits_for);

		/* A crowd of suspects points at nobody. */
		if (lock && !thread->owner && lock->suspects.count <= MAX_SUSPECTS)
			thread->wait.suspects = lock->suspects;
	}
	kti_map_free(&hunt.index);
	kti_map_free(&hunt.named);
}
