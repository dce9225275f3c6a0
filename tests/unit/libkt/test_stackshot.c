#include <kt/account.h>
#include <kt/stackshot.h>

#include "inspect/format/apple/kcdata.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"

#define THREADS 40
#define TASKS 7
#define BIG 32768

static struct machine_thread threads[THREADS];
static uint64_t now;

struct contents {
	uint32_t kind;
	unsigned tasks, brief_tasks, full, brief, waits, flags, left_out;
	uint64_t user_ns[THREADS + 1];
};

static uint64_t read_clock(void)
{
	return now;
}

static void start(void)
{
	machine = (struct machine){ .cpus = 1, .threads = threads, .clock = read_clock };
	for (uint32_t i = 0; i < THREADS; i++)
		threads[i] =
			(struct machine_thread){ .next = i + 1 < THREADS ? &threads[i + 1] : NULL,
						 .tid = i + 1,
						 .pid = (i + 1) % TASKS,
						 .waits_for = i % 4 == 3 ? 0x1000 : 0 };
}

/* Apple's reader is lenient about structure, so this is strict. */
static struct contents parse(const struct kt_stackshot *shot)
{
	struct kti_cursor rest = { .at = shot->buffer, .left = shot->len };
	uint64_t open[2] = { 0 }, seen_tasks = 0, seen_threads = 0;
	struct contents found = { 0 };
	struct kti_kcdata_item item = { 0 };
	size_t depth = 0;

	assert_true(shot->len <= shot->size && kti_kcdata_take(&rest, &item));
	for (found.kind = item.type; kti_kcdata_take(&rest, &item);) {
		assert_int_equal(rest.left % 16, 0);
		if (item.type == KT_KCDATA_OPEN) {
			uint64_t *seen = depth ? &seen_threads : &seen_tasks;

			assert_int_equal(kti_take(&item.payload, 4),
					 KT_KCDATA_TASK_CONTAINER + depth);
			assert_true(depth < 2 && !(*seen >> item.id & 1));
			assert_true(!depth || item.id % TASKS == open[0]);
			*seen |= 1ULL << (open[depth++ % 2] = item.id);
		} else if (item.type == KT_KCDATA_CLOSE) {
			assert_true(depth && open[--depth % 2] == item.id);
		} else if (item.type == KT_KCDATA_THREAD) {
			assert_int_equal(item.payload.left, 112);
			assert_int_equal(kti_decode(item.payload.at, 8, false), open[1]);
			found.user_ns[open[1]] = kti_decode(item.payload.at + 48, 8, false);
			found.full++;
		} else if (item.type == KT_KCDATA_WAIT) {
			assert_int_equal(item.payload.left, 25 * item.count);
			found.waits += item.count;
		} else if (item.type == KT_KCDATA_DELTA_THREAD) {
			assert_int_equal(item.payload.left, 48 * item.count);
			found.brief += item.count;
		} else if (item.type == KT_KCDATA_OUTCOME) {
			found.flags = (unsigned)kti_take(&item.payload, 4);
			found.left_out = (unsigned)kti_take(&item.payload, 4);
		}
		found.tasks += item.type == KT_KCDATA_TASK;
		found.brief_tasks += item.type == KT_KCDATA_DELTA_TASK;
	}
	assert_true(!rest.bad && !rest.left && !depth);
	return found;
}

/* The buffer is a block of its own, so that ASan sees any overrun. */
static struct contents take(struct kt_stackshot shot)
{
	shot.buffer = malloc(shot.size);
	assert_int_equal(kt_stackshot(KT_CALLER_KERNEL, &shot), 0);

	struct contents found = parse(&shot);

	assert_int_equal(shot.is_cut, found.flags & KT_OUTCOME_CUT);
	assert_int_equal(shot.is_cut, found.left_out > 0);
	free(shot.buffer);
	return found;
}

TEST(every_thread_is_in_its_own_task_once)
{
	start();

	struct contents found = take((struct kt_stackshot){ .size = BIG });

	assert_int_equal(found.kind, KT_KCDATA_STACKSHOT);
	assert_true(found.tasks == TASKS && found.full == THREADS && found.waits == THREADS / 4 &&
		    !found.flags);
	found = take((struct kt_stackshot){ .size = BIG, .one_process = true, .pid = 6 });
	assert_true(found.tasks == 1 && found.full == 5);
}

TEST(a_buffer_of_any_size_gives_a_valid_stackshot_that_says_what_it_lacks)
{
	unsigned before = 0;

	start();
	for (size_t size = KT_STACKSHOT_MIN_SIZE; before < THREADS; size += 8) {
		struct contents found = take((struct kt_stackshot){ .size = size });

		assert_int_equal(found.full + found.left_out, THREADS);
		assert_true(size < BIG);
		before = found.full;
	}
}

TEST(a_delta_gives_in_full_only_the_threads_that_have_run)
{
	static struct kt_account task, accounts[THREADS];
	static struct kt_usage tracks[THREADS + 1];

	start();
	now = 100;
	assert_int_equal(kt_account_init(&(struct kt_account_config){ .cpus = 1 }), 0);
	kt_account_open(&task, NULL, 0, "task", &tracks[THREADS]);
	for (size_t i = 0; i < THREADS; i++) {
		kt_account_open(&accounts[i], &task, threads[i].tid, "thread", &tracks[i]);
		threads[i].account = &accounts[i];
	}
	now = 300;
	kt_account_switch(&accounts[9], KT_USER_NS);
	now += 11;
	kt_account_switch(&accounts[0], KT_USER_NS);
	now += 22;

	struct contents found = take((struct kt_stackshot){ .size = BIG, .since_ns = 200 });

	assert_int_equal(found.kind, KT_KCDATA_DELTA);
	assert_true(found.full == 2 && found.brief == THREADS - 2 && found.waits == THREADS / 4);
	assert_true(found.tasks == 2 && found.brief_tasks == TASKS - 2);
	assert_true(found.user_ns[10] == 11 && found.user_ns[1] == 22);
	for (size_t size = KT_STACKSHOT_MIN_SIZE; size < 8192; size += 8) {
		found = take((struct kt_stackshot){ .size = size, .since_ns = 200 });
		assert_int_equal(found.full + found.brief + found.left_out, THREADS);
	}
}

TEST(a_list_of_threads_that_loops_is_reported)
{
	start();
	threads[19].next = &threads[4];

	struct contents found = take((struct kt_stackshot){ .size = BIG });

	assert_true(found.full == 20 && found.flags == KT_OUTCOME_THREADS_MISSING);
}

TEST(a_bad_buffer_and_a_user_without_leave_are_refused)
{
	static uint64_t buffer[KT_STACKSHOT_MIN_SIZE];
	struct kt_stackshot shot = { .buffer = buffer, .size = KT_STACKSHOT_MIN_SIZE - 1 };

	start();
	assert_int_equal(kt_stackshot(KT_CALLER_KERNEL, &shot), KT_EINVAL);
	shot.size = sizeof(buffer);
	assert_int_equal(kt_stackshot(KT_CALLER_USER, &shot), KT_EPERM);
	machine.permitted = "";
	assert_int_equal(kt_stackshot(KT_CALLER_USER, &shot), 0);
	assert_int_equal(kt_corpse(&(struct kt_regs){ 0 }, "with no ring"), KT_ENODEV);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_thread_is_in_its_own_task_once),
		cmocka_unit_test(
			a_buffer_of_any_size_gives_a_valid_stackshot_that_says_what_it_lacks),
		cmocka_unit_test(a_delta_gives_in_full_only_the_threads_that_have_run),
		cmocka_unit_test(a_list_of_threads_that_loops_is_reported),
		cmocka_unit_test(a_bad_buffer_and_a_user_without_leave_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
