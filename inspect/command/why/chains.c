/* Chains of waits, as evidence and as findings: deadlocks and long waits. */
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/command/data/address.h"
#include "inspect/command/why/inquest.h"
#include "inspect/command/why/words.h"

#define NS_PER_SECOND 1000000000
#define LONG_WAIT_NS ((uint64_t)5 * NS_PER_SECOND) /* for a lock */
#define LINKS_TOLD 4
#define ROOTS_TOLD 3

static const struct kti_hint *hint_of_kind(const struct kti_inquest *inquest, const char *kind)
{
	KTI_EACH(hint, &inquest->vitals.hints)
		if (!strcmp(hint->kind, kind))
			return hint;
	return NULL;
}

const struct kti_wait *kti_wait_of_thread(const struct kti_inquest *inquest, const char *id)
{
	KTI_EACH(wait, &inquest->waits)
		if (id && !strcmp(wait->thread->id, id))
			return wait;
	return NULL;
}

static const char *name_of(const struct kti_inquest *inquest, const struct kti_thread *thread)
{
	return kti_thread_words(inquest->arena, thread->tid, thread->name);
}

/* As in "mutex table_lock" or "io \"sda\"". */
static const char *object_of(const struct kti_inquest *inquest, const struct kti_thread *thread)
{
	struct kti_arena *arena = inquest->arena;
	const char *kind = thread->wait.kind, *name = NULL;

	if (thread->wait.label)
		name = kti_arena_format(arena, "\"%s\"", thread->wait.label);
	else if (thread->waits_for &&
		 !(name = kti_symbol_at(&inquest->target->program, thread->waits_for, arena)))
		name = kti_arena_format(arena, "0x%" PRIx64, thread->waits_for);
	if (!kind || !strcmp(kind, "unknown"))
		return name ? name : "something unknown";
	return name ? kti_arena_format(arena, "%s %s", kind, name) : kind;
}

static void tell_wait(const struct kti_inquest *inquest, struct kti_diagnosis *finding,
		      const struct kti_wait *wait)
{
	struct kti_arena *arena = inquest->arena;
	const struct kti_thread *thread = wait->thread;

	kti_add_evidence(
		finding, "%s %s %s%s%s%s%s", name_of(inquest, thread),
		thread->on_cpu ? "spins on" : "waits for", object_of(inquest, thread),
		thread->wait.function ? " in " : "",
		thread->wait.function ? thread->wait.function : "",
		thread->wait.detail ? kti_arena_format(arena, " (%s)", thread->wait.detail) : "",
		wait->owner == thread ? ", which names it as the holder"
		: wait->owner
			? kti_arena_format(arena, ", held by %s", name_of(inquest, wait->owner))
			: "");
	if (wait->owner && thread->wait.is_owner_doubtful)
		kti_add_evidence(finding,
				 "or a thread exited with that lock, and %s now has its address",
				 name_of(inquest, wait->owner));
}

static struct kti_stack stack_of(const struct kti_inquest *inquest, const struct kti_thread *thread)
{
	struct kti_target *target = inquest->target;
	struct kti_stack stack = { 0 };

	kti_error_free(KTI_ASK_QUIETLY(target, inquest->arena, target->ops->stack, thread, &stack));
	return stack;
}

void kti_tell_thread(struct kti_inquest *inquest, struct kti_diagnosis *finding, const char *role,
		     const struct kti_thread *thread)
{
	struct kti_stack stack = stack_of(inquest, thread);
	const char *where = kti_stack_words(inquest->arena, &stack);

	kti_add_evidence(finding, "%s %s, %s%s%s", role, name_of(inquest, thread),
			 thread->on_cpu ? kti_arena_format(inquest->arena, "on CPU %d", thread->cpu)
					: kti_arena_format(inquest->arena, "in state %s",
							   thread->state ? thread->state : "?"),
			 where ? ": " : "", where ? where : "");
}

/* Each kind of wait, and the hint that would explain it. */
static const char *const hints_of_waits[][2] = {
	{ "io", "stuck_io" },
	{ "freeze", "frozen" },
	{ "flush", "stuck_work" },
	{ "rcu", "stalled_cpu" },
};

static const struct kti_hint *hint_behind(const struct kti_inquest *inquest,
					  const struct kti_wait *wait)
{
	const char *kind = wait->root == KTI_ROOT_OBJECT ? wait->end->wait.kind : NULL;

	for (size_t i = 0; kind && i < KTI_COUNT(hints_of_waits); i++)
		if (!strcmp(kind, hints_of_waits[i][0]))
			return hint_of_kind(inquest, hints_of_waits[i][1]);
	return NULL;
}

/* The wait of the only thread that probably holds what a chain ends in, or NULL. */
static const struct kti_wait *likely_next(const struct kti_inquest *inquest,
					  const struct kti_wait *wait)
{
	const kti_suspects *suspects = &wait->end->wait.suspects;

	return wait->root == KTI_ROOT_OBJECT && suspects->count == 1
		       ? kti_wait_of_thread(inquest, suspects->items->thread->id)
		       : NULL;
}

const struct kti_wait *kti_likely_cycle(const struct kti_inquest *inquest,
					const struct kti_wait *wait)
{
	const struct kti_wait *seen[LINKS_TOLD];

	for (size_t count = 0; wait && count < LINKS_TOLD; wait = likely_next(inquest, wait)) {
		for (size_t i = 0; i < count; i++)
			if (seen[i]->end == wait->end)
				return wait;
		seen[count++] = wait;
	}
	return NULL;
}

bool kti_is_told(const struct kti_inquest *inquest, const struct kti_wait *wait)
{
	KTI_EACH(end, &inquest->roots_told)
		if (*end == wait->end)
			return true;
	return false;
}

static void tell_suspects(struct kti_inquest *inquest, struct kti_diagnosis *finding,
			  const struct kti_thread *waiter)
{
	KTI_EACH(suspect, &waiter->wait.suspects) {
		const struct kti_thread *thread = suspect->thread;

		kti_add_evidence(finding, "that is likely held by %s: %s",
				 thread == waiter ? "the same thread" : name_of(inquest, thread),
				 suspect->clue);
		if (!thread->wait.kind)
			kti_tell_thread(inquest, finding, "that is", thread);
		if (thread->tid > 0)
			kti_add_next(finding, "bt %" PRId64, thread->tid);
	}
}

static void tell_links(struct kti_inquest *inquest, struct kti_diagnosis *finding,
		       const struct kti_wait *wait)
{
	const struct kti_wait *last = kti_wait_of_thread(inquest, wait->end->id), *link = wait;
	const struct kti_hint *hint = hint_behind(inquest, wait);

	/* A cycle's links come round again, and evidence is not repeated. */
	for (size_t told = 0; link && told < LINKS_TOLD; told++, link = link->next)
		tell_wait(inquest, finding, link);
	if (last)
		tell_wait(inquest, finding, last);
	else
		kti_tell_thread(inquest, finding, "the root is", wait->end);
	if (hint)
		kti_add_evidence(finding, "%s", hint->text);
	kti_add_next(finding, "waits");
	if (wait->end->tid > 0)
		kti_add_next(finding, "bt %" PRId64, wait->end->tid);
	tell_suspects(inquest, finding, wait->end);
	*KTI_PUSH(inquest->arena, &inquest->roots_told) = wait->end;
}

void kti_tell_chain(struct kti_inquest *inquest, struct kti_diagnosis *finding,
		    const struct kti_wait *wait)
{
	const struct kti_wait *link = wait;
	const struct kti_thread *root = wait->end;

	for (size_t told = 0; link && told < LINKS_TOLD;
	     told++, link = likely_next(inquest, link)) {
		tell_links(inquest, finding, link);
		root = link->end->wait.suspects.count == 1 ? link->end->wait.suspects.items->thread
							   : link->end;
	}
	if (strcmp(finding->kind, "deadlock") != 0 && kti_likely_cycle(inquest, wait))
		kti_add_evidence(finding, "so this is likely a deadlock");

	struct kti_stack stack = stack_of(inquest, root);

	kti_suspect_module(inquest, &stack, "at the root of the waits");
}

void kti_tell_spinners(struct kti_inquest *inquest, struct kti_diagnosis *finding)
{
	size_t told = 0;

	KTI_EACH(wait, &inquest->waits)
		if (wait->thread->on_cpu && !kti_is_told(inquest, wait) && told++ < ROOTS_TOLD)
			kti_tell_chain(inquest, finding, wait);
}

/* A thread that an oops killed keeps its locks, and a later thread may be put at its address. */
static bool has_survived_oops(const struct kti_inquest *inquest)
{
	KTI_EACH(panic, &inquest->panics)
		if (panic->was_survived && !panic->from_earlier_boot && panic->kind == KTI_OOPS)
			return true;
	return false;
}

/* A lock on the cycle records no holder. */
static void explain_likely_deadlock(struct kti_inquest *inquest, const struct kti_wait *wait)
{
	const struct kti_wait *first = kti_likely_cycle(inquest, wait);
	bool is_alone = first->thread == first->end && likely_next(inquest, first) == first;

	kti_tell_chain(
		inquest,
		kti_add_diagnosis(
			inquest->arena, &inquest->findings, "deadlock", KTI_LIKELY, "%s, on %s%s",
			is_alone ? "a thread waits for itself" : "threads wait for one another",
			object_of(inquest, first->end), is_alone ? "" : " and more"),
		first);
}

void kti_explain_deadlock(struct kti_inquest *inquest, const struct kti_wait *wait)
{
	if (wait->root != KTI_ROOT_CYCLE) {
		explain_likely_deadlock(inquest, wait);
		return;
	}

	const struct kti_wait *first = kti_wait_of_thread(inquest, wait->end->id);
	const char *locks = object_of(inquest, first->thread);
	size_t members = 0, behind = 0;
	bool can_end = false; /* a signal or a timeout ends an interruptible sleep */
	bool has_doubt = has_survived_oops(inquest);

	KTI_EACH(other, &inquest->waits) {
		has_doubt |= other->end == wait->end && other->is_deadlocked &&
			     other->thread->wait.is_owner_doubtful;
		can_end |= other->end == wait->end && other->is_deadlocked &&
			   kti_name_in(other->thread->state, (const char *[]){ "S", NULL });
		members += other->end == wait->end && other->is_deadlocked;
		behind += other->end == wait->end && !other->is_deadlocked;
	}
	if (members > 1)
		locks = kti_arena_format(
			inquest->arena, "%s%s%s%s", locks, members > 2 ? ", " : " and ",
			object_of(inquest, first->next->thread), members > 2 ? " and more" : "");

	struct kti_diagnosis *finding = kti_add_diagnosis(
		inquest->arena, &inquest->findings, "deadlock",
		can_end || has_doubt ? KTI_LIKELY : KTI_PROVED, "%s, on %s",
		members > 1 ? kti_arena_format(inquest->arena, "%zu threads wait for one another",
					       members)
		: first->thread->wait.is_owner_doubtful
			? "a thread waits for itself or for one that has exited"
			: "a thread waits for itself",
		locks);

	kti_tell_chain(inquest, finding, first);
	if (can_end)
		kti_add_evidence(finding, "a signal or a timeout could still end one of the waits");
	if (has_survived_oops(inquest))
		kti_add_evidence(finding, "or a thread that an oops killed kept one of the locks");
	if (behind)
		kti_add_evidence(finding, "%zu more %s stuck behind that", behind,
				 behind == 1 ? "thread is" : "threads are");
}

/* A process may wait for another for as long as it likes, so only a sleep that no signal ends
 * counts. A lock whose holder is not known is most often behind some other trouble. */
static bool is_too_long(const struct kti_inquest *inquest, const struct kti_wait_root *root)
{
	const struct kti_thread *waiter = root->longest->thread;
	bool is_alone = !inquest->roots_told.count && !inquest->vitals.hints.count;

	if (waiter->wait.ns < LONG_WAIT_NS || !waiter->state || *waiter->state != 'D')
		return false;
	return root->kind != KTI_ROOT_OBJECT ||
	       (is_alone &&
		kti_name_in(root->thread->wait.kind, (const char *[]){ "mutex", "rwsem", NULL }));
}

static void explain_long_wait(struct kti_inquest *inquest, const struct kti_wait_root *root)
{
	struct kti_diagnosis *finding = kti_add_diagnosis(
		inquest->arena, &inquest->findings, "blocked", KTI_LIKELY,
		"%s has held up %zu thread%s, for at least %s",
		root->kind == KTI_ROOT_OBJECT ? object_of(inquest, root->thread)
					      : name_of(inquest, root->thread),
		root->count, root->count == 1 ? "" : "s",
		kti_duration_words(inquest->arena, root->longest->thread->wait.ns));

	kti_tell_chain(inquest, finding, root->longest);
}

void kti_explain_waits(struct kti_inquest *inquest)
{
	kti_wait_roots roots = kti_roots_of(&inquest->waits, inquest->arena);
	size_t told = 0;

	KTI_EACH(root, &roots) {
		bool is_cycle = root->kind == KTI_ROOT_CYCLE ||
				(root->longest->thread->wait.ns >= LONG_WAIT_NS &&
				 kti_likely_cycle(inquest, root->longest));

		if ((!is_cycle && !is_too_long(inquest, root)) ||
		    kti_is_told(inquest, root->longest) || told++ >= ROOTS_TOLD)
			continue;
		if (is_cycle)
			kti_explain_deadlock(inquest, root->longest);
		else
			explain_long_wait(inquest, root);
	}
}

void kti_tell_waiters(const struct kti_inquest *inquest, struct kti_diagnosis *finding,
		      const struct kti_hint *hint)
{
	const struct kti_wait *longest = NULL;
	size_t count = 0;

	KTI_EACH(wait, &inquest->waits) {
		if (hint_behind(inquest, wait) != hint)
			continue;
		count++;
		longest = !longest || wait->thread->wait.ns > longest->thread->wait.ns ? wait
										       : longest;
	}
	if (!longest)
		return;
	tell_wait(inquest, finding, longest);
	if (count > 1)
		kti_add_evidence(finding, "%zu threads in all are held up by a wait of that kind",
				 count);
	kti_add_next(finding, "waits");
}
