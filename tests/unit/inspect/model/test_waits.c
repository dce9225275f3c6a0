#include "inspect/model/waits.h"
#include "tests/unit/test.h"

#define THREADS 5

/* The slow and plain way: follow the owners, and see whether they lead back. */
static bool leads_back(const struct kti_thread *threads, uint64_t tid)
{
	uint64_t at = tid;

	for (int step = 0; step < THREADS; step++) {
		if (!at || at > THREADS || !threads[at - 1].waits_for)
			return false;
		if ((at = threads[at - 1].owner) == tid)
			return true;
	}
	return false;
}

static void check_root(const struct kti_thread *threads, const struct kti_wait *wait)
{
	const struct kti_thread *at = wait->thread;

	for (int step = 0; step < THREADS && at->waits_for && at->owner - 1 < THREADS; step++)
		at = &threads[at->owner - 1];
	if (leads_back(threads, (uint64_t)at->tid)) {
		assert_int_equal(wait->root, KTI_ROOT_CYCLE);
		assert_true(leads_back(threads, (uint64_t)wait->end->tid));
		assert_ptr_equal(wait->end, wait->next->end);
	} else {
		assert_int_equal(wait->root, at->waits_for ? KTI_ROOT_OBJECT : KTI_ROOT_ASLEEP);
		assert_ptr_equal(wait->end, at);
	}
}

TEST(in_every_graph_exactly_the_threads_on_a_cycle_are_deadlocked)
{
	/* Each thread waits for one of the others, for nobody known, for one that is gone, or not
	 * at all. */
	const unsigned choices = THREADS + 3,
		       graphs = choices * choices * choices * choices * choices;

	for (unsigned graph = 0; graph < graphs; graph++) {
		struct kti_thread items[THREADS];
		struct kti_arena arena = { 0 };
		kti_waits waits = { 0 };
		size_t waiting = 0;

		for (unsigned i = 0, rest = graph; i < THREADS; i++, rest /= choices) {
			items[i] = (struct kti_thread){ .tid = i + 1,
							.waits_for = rest % choices != choices - 1,
							.owner = rest % choices };
			waiting += items[i].waits_for;
		}
		kti_waits_find(&(kti_threads){ items, THREADS, THREADS }, &arena, &waits);
		assert_int_equal(waits.count, waiting);
		KTI_EACH(wait, &waits) {
			assert_int_equal(wait->is_deadlocked,
					 leads_back(items, (uint64_t)wait->thread->tid));
			check_root(items, wait);
		}

		kti_wait_roots roots = kti_roots_of(&waits, &arena);

		KTI_EACH(root, &roots)
			waiting -= root->count;
		assert_int_equal(waiting, 0);
		kti_arena_free(&arena);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(in_every_graph_exactly_the_threads_on_a_cycle_are_deadlocked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
