#include "inspect/kernel/waits.h"

#include "inspect/base/map.h"

static struct kti_wait *wait_of(const struct kti_map *by_tid, const struct kti_thread *thread)
{
	return thread ? kti_map_get(by_tid, NULL, (uint64_t)thread->tid) : NULL;
}

/* A thread waits for at most one other, so a walk that meets its own trail has found a cycle. */
static void mark_cycles(kti_waits *waits, struct kti_arena *arena)
{
	struct kti_wait **walked_from = kti_arena_alloc(arena, waits->count, sizeof(void *));
	struct kti_map by_tid = { 0 };

	KTI_EACH(wait, waits)
		kti_map_add(&by_tid, NULL, (uint64_t)wait->thread->tid, wait);
	KTI_EACH(start, waits) {
		struct kti_wait *at = start;

		for (; at && !walked_from[at - waits->items]; at = wait_of(&by_tid, at->owner))
			walked_from[at - waits->items] = start;
		for (; at && walked_from[at - waits->items] == start && !at->is_deadlocked;
		     at = wait_of(&by_tid, at->owner))
			at->is_deadlocked = true;
	}
	kti_map_free(&by_tid);
}

void kti_waits_find(const kti_threads *threads, struct kti_arena *arena, kti_waits *waits)
{
	struct kti_map by_tid = { 0 };

	KTI_EACH(thread, threads)
		kti_map_add(&by_tid, NULL, (uint64_t)thread->tid, thread);
	KTI_EACH(thread, threads)
		if (thread->waits_for || thread->wait.kind)
			*KTI_PUSH(arena, waits) = (struct kti_wait){
				.thread = thread,
				.owner = thread->owner ? kti_map_get(&by_tid, NULL, thread->owner)
						       : NULL,
			};
	kti_map_free(&by_tid);
	mark_cycles(waits, arena);
}
