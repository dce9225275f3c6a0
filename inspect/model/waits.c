#include "inspect/model/waits.h"

#include <stdlib.h>

#include "inspect/base/map.h"
#include "inspect/base/match.h"

static struct kti_wait *next_of(kti_waits *waits, const struct kti_wait *wait)
{
	return wait->next ? &waits->items[wait->next - waits->items] : NULL;
}

static bool can_run(const struct kti_thread *thread)
{
	static const char *const states[] = { "R", "running", "runnable", NULL };

	return thread->on_cpu || (thread->state && kti_name_in(thread->state, states));
}

/* Each wait is passed once on the way to a root, and once more to be told of it. */
static void follow_chain(kti_waits *waits, struct kti_wait *start)
{
	struct kti_wait *last = start, *at = start;

	/* Until the root is known, an `end` of the start's own thread marks this walk's trail. */
	for (; at && !at->end; last = at, at = next_of(waits, at))
		at->end = start->thread;

	struct kti_wait found;

	if (at && at->end != start->thread) {
		found = *at;
	} else if (at) {
		found = (struct kti_wait){ .root = KTI_ROOT_CYCLE, .end = at->thread };
		for (; !at->is_deadlocked; at = next_of(waits, at))
			at->is_deadlocked = true;
	} else if (last->owner) {
		found.root = can_run(last->owner) ? KTI_ROOT_RUNNING : KTI_ROOT_ASLEEP;
		found.end = last->owner;
	} else {
		found = (struct kti_wait){ .root = KTI_ROOT_OBJECT, .end = last->thread };
	}
	for (at = start;; at = next_of(waits, at)) {
		at->root = found.root;
		at->end = found.end;
		if (at == last)
			break;
	}
}

void kti_waits_find(const kti_threads *threads, struct kti_arena *arena, kti_waits *waits)
{
	struct kti_map by_tid = { 0 }, by_thread = { 0 };

	KTI_EACH(thread, threads)
		kti_map_add(&by_tid, NULL, (uint64_t)thread->tid, thread);
	KTI_EACH(thread, threads)
		if (thread->waits_for || thread->wait.kind)
			*KTI_PUSH(arena, waits) = (struct kti_wait){
				.thread = thread,
				.owner = thread->owner ? kti_map_get(&by_tid, NULL, thread->owner)
						       : NULL,
			};
	KTI_EACH(wait, waits)
		kti_map_add(&by_thread, NULL, (uintptr_t)wait->thread, wait);
	KTI_EACH(wait, waits)
		wait->next = kti_map_get(&by_thread, NULL, (uintptr_t)wait->owner);
	KTI_EACH(wait, waits)
		if (!wait->end)
			follow_chain(waits, wait);
	kti_map_free(&by_tid);
	kti_map_free(&by_thread);
}

/* Equal for the waits that have one root. With no object, waits in one function count as one. */
static const char *root_key(const struct kti_wait *wait, struct kti_arena *arena)
{
	const struct kti_thread *end = wait->end;
	const char *kind = end->wait.kind ? end->wait.kind : "";
	const char *name = end->wait.label || end->waits_for ? end->wait.label : end->wait.function;

	if (wait->root != KTI_ROOT_OBJECT || !(name || end->waits_for))
		return kti_arena_format(arena, "%p", (const void *)end);
	return name ? kti_arena_format(arena, "%s:%s", kind, name)
		    : kti_arena_format(arena, "%s@%" PRIx64, kind, end->waits_for);
}

static int compare_roots(const void *left, const void *right)
{
	const struct kti_wait_root *a = left, *b = right;

	if ((a->kind == KTI_ROOT_CYCLE) != (b->kind == KTI_ROOT_CYCLE))
		return a->kind == KTI_ROOT_CYCLE ? -1 : 1;
	return a->count != b->count ? KTI_COMPARE(b->count, a->count)
				    : KTI_COMPARE(a->longest, b->longest);
}

kti_wait_roots kti_roots_of(const kti_waits *waits, struct kti_arena *arena)
{
	kti_wait_roots roots = { 0 };
	struct kti_map positions = { 0 }; /* each counts from 1 */

	KTI_EACH(wait, waits) {
		const char *key = root_key(wait, arena);

		if (kti_map_add(&positions, key, 0, (void *)(roots.count + 1)))
			*KTI_PUSH(arena, &roots) = (struct kti_wait_root){ .kind = wait->root };

		struct kti_wait_root *root =
			&roots.items[(uintptr_t)kti_map_get(&positions, key, 0) - 1];

		if (!root->count++ || wait->thread->wait.ns > root->longest->thread->wait.ns) {
			root->longest = wait;
			root->thread = wait->end;
		}
	}
	kti_map_free(&positions);
	KTI_SORT(&roots, compare_roots);
	return roots;
}

const char *kti_root_name(enum kti_root_kind kind)
{
	static const char *const names[] = { "cycle", "running", "asleep", "object" };

	return names[kind];
}
