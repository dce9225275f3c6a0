#include <kt/account.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tests/unit/machine.h"
#include "tests/unit/test.h"

#define CPUS 3
#define CROSSINGS 200000

struct holder {
	struct kt_account account;
	struct kt_usage tracks[CPUS];
};

static struct holder task, first, second;
static struct kt_usage usage;
static _Thread_local uint64_t now;

static uint64_t own_clock(void)
{
	return now;
}

static void start(enum kt_granularity granularity)
{
	static const uint8_t kinds[CPUS] = { 0, 0, 1 };

	machine = (struct machine){ .cpus = CPUS, .clock = own_clock };
	machine_become_cpu(0);
	now = 1000;
	assert_int_equal(kt_account_init(&(struct kt_account_config){ CPUS, granularity, kinds,
								      1 << KT_CYCLES }),
			 0);
	kt_account_open(&task.account, NULL, 1, "task", task.tracks);
	kt_account_open(&first.account, &task.account, 2, "first", first.tracks);
	kt_account_open(&second.account, &task.account, 3, "second", second.tracks);
}

/* The fake machine runs two cycles in a nanosecond, and also offers counters that we did not ask
 * for. */
static void expect(uint64_t user, uint64_t system, uint64_t idle)
{
	struct kt_usage right = { { user, system,
				    idle, [KT_CYCLES] = 2 * (user + system + idle) } };

	assert_memory_equal(&usage, &right, sizeof(usage));
}

static void run_known_workload(void)
{
	kt_account_switch(&first.account, KT_SYSTEM_NS);
	now += 10;
	assert_int_equal(kt_account_cross(KT_USER_NS), KT_SYSTEM_NS);
	now += 200;
	kt_account_switch(&second.account, KT_IDLE_NS);
	machine_become_cpu(2);
	kt_account_switch(&first.account, KT_USER_NS);
	now += 3000;
	kt_account_switch(NULL, KT_SYSTEM_NS);
	machine_become_cpu(0);
	kt_account_switch(NULL, KT_SYSTEM_NS);
}

TEST(a_known_workload_is_charged_exactly_at_each_granularity)
{
	for (size_t granularity = KT_PER_SYSTEM; granularity <= KT_PER_CPU; granularity++) {
		start(granularity);
		run_known_workload();
		assert_int_equal(kt_account_tracks(), granularity + 1);
		assert_int_equal(first.tracks[granularity].of[KT_USER_NS],
				 granularity ? 3000 : 3200);
		kt_account_read(&first.account, &usage);
		expect(3200, 10, 0);
		kt_account_read(&task.account, &usage);
		expect(3200, 10, 3000);
		kt_account_read_cpu(0, &usage);
		expect(200, 10, 3000);
		kt_account_read_cpu(1, &usage);
		expect(0, 0, 0);
	}
}

TEST(a_clock_that_steps_back_charges_nothing)
{
	start(KT_PER_SYSTEM);
	kt_account_switch(&first.account, KT_USER_NS);
	now -= 5;
	kt_account_cross(KT_USER_NS);
	now += 15;
	kt_account_cross(KT_USER_NS);
	kt_account_read(&first.account, &usage);
	assert_int_equal(usage.of[KT_USER_NS], 10);
}

TEST(a_closed_thread_stays_in_its_task)
{
	start(KT_PER_CPU);
	run_known_workload();
	assert_int_equal(kt_account_close(&second.account), 0);
	assert_int_equal(kt_account_close(&task.account), KT_EBUSY);
	assert_int_equal(kt_account_close(&first.account), 0);
	memset(&first, 0xff, sizeof(first));
	kt_account_read(&task.account, &usage);
	expect(3200, 10, 3000);
	assert_int_equal(kt_account_close(&task.account), 0);
}

TEST(a_bad_configuration_or_a_missing_clock_is_refused)
{
	machine = (struct machine){ .has_no_clock = true };
	assert_int_equal(kt_account_init(&(struct kt_account_config){ .cpus = KT_MAX_CPUS + 1 }),
			 KT_EINVAL);
	assert_int_equal(
		kt_account_init(&(struct kt_account_config){ .cpus = 1, .granularity = 3 }),
		KT_EINVAL);
	assert_int_equal(kt_account_init(&(struct kt_account_config){ .cpus = 1 }), KT_ENODEV);
}

static atomic_uint writers_left;

static void *cross_often(void *holder)
{
	machine_become_cpu(holder == &first ? 1 : 2);
	kt_account_switch(&((struct holder *)holder)->account, KT_USER_NS);
	for (unsigned i = 0; i < CROSSINGS; i++) {
		now += 7;
		kt_account_cross(i % 2 ? KT_USER_NS : KT_SYSTEM_NS);
	}
	writers_left--;
	return NULL;
}

TEST(a_reader_never_sees_half_a_charge)
{
	pthread_t threads[2];

	start(KT_PER_SYSTEM);
	writers_left = 2;
	pthread_create(&threads[0], NULL, cross_often, &first);
	pthread_create(&threads[1], NULL, cross_often, &second);
	while (writers_left) {
		kt_account_read(&task.account, &usage);
		expect(usage.of[KT_USER_NS], usage.of[KT_SYSTEM_NS], 0);
		kt_account_read_cpu(1, &usage);
		expect(usage.of[KT_USER_NS], usage.of[KT_SYSTEM_NS], 0);
	}
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	kt_account_read(&task.account, &usage);
	expect((uint64_t)7 * CROSSINGS, (uint64_t)7 * CROSSINGS, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_known_workload_is_charged_exactly_at_each_granularity),
		cmocka_unit_test(a_clock_that_steps_back_charges_nothing),
		cmocka_unit_test(a_closed_thread_stays_in_its_task),
		cmocka_unit_test(a_bad_configuration_or_a_missing_clock_is_refused),
		cmocka_unit_test(a_reader_never_sees_half_a_charge),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
