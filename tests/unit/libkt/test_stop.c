/* Stopping the world on a fake machine. Each check runs in the child that machine_crash forks. */
#include <kt/trap.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "stub/stop/stop.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"

#define CPUS 3
#define SOME_REGS (KT_REG(rip) | KT_REG(rsp) | KT_REG(cs))

static atomic_uint dozing, ran_stale_code;
static atomic_bool is_stale[CPUS];

static void require(bool condition)
{
	if (!condition)
		abort();
}

void kt_port_doze(unsigned round)
{
	(void)round;
	dozing++;
	ran_stale_code += is_stale[kt_port_cpu()];
	usleep(1000);
	dozing--;
}

static uint64_t real_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void stop(void (*run)(void *), void *arg)
{
	struct kt_regs regs = { 0 };

	require(kt_stop_enter(&regs, KT_REGS_SWITCHED) && kt_stop_world(run, arg));
	kt_stop_leave();
}

static void count_answers(void *count)
{
	for (unsigned cpu = 0; cpu < CPUS; cpu++)
		*(unsigned *)count += kt_stop_cpu(cpu) != NULL;
}

static unsigned answers(void)
{
	unsigned count = 0;

	stop(count_answers, &count);
	return count;
}

static void lose_one(void)
{
	machine.lost_interrupts = 1;
	require(answers() == CPUS);
	kt_panic("done");
}

TEST(a_lost_stop_interrupt_is_sent_again_within_the_stop)
{
	machine = (struct machine){ .cpus = CPUS, .clock = real_clock };
	machine_crash(0, lose_one);
}

static uint64_t hasty_clock(void)
{
	return real_clock() * (machine.lost_interrupts ? 100 : 1);
}

static void lose_all_of_a_stop(void)
{
	machine.lost_interrupts = 1000;
	require(answers() == 1);
	machine.lost_interrupts = 0;

	/* A CPU that was silent gets little time, and the host may be busy. */
	unsigned stops = 0;

	while (answers() < CPUS)
		require(++stops < 50);
	kt_panic("done");
}

TEST(a_cpu_that_lost_every_interrupt_of_one_stop_answers_a_later_one)
{
	machine = (struct machine){ .cpus = CPUS, .clock = hasty_clock };
	machine_crash(0, lose_all_of_a_stop);
}

static void sync_code(void)
{
	is_stale[kt_port_cpu()] = false;
}

static void change_code(void *unused)
{
	(void)unused;
	for (unsigned cpu = 0; cpu < CPUS; cpu++)
		is_stale[cpu] = true;
	for (int i = 0; i < 20; i++, usleep(100))
		require(!dozing);
}

static void patch_twice(void *unused)
{
	(void)unused;
	for (int i = 0; i < 2; i++) {
		while (!dozing)
			usleep(100);
		require(kt_stop_patch(change_code, NULL) && !is_stale[0]);
	}
	while (is_stale[1] || is_stale[2])
		usleep(100);
}

static void patch_in_a_stop(void)
{
	stop(patch_twice, NULL);
	require(!ran_stale_code);
	kt_panic("done");
}

TEST(parked_cpus_stay_out_of_the_port_while_code_changes_and_then_sync)
{
	machine = (struct machine){ .cpus = CPUS, .on_sync_code = sync_code };
	machine_crash(0, patch_in_a_stop);
}

static void check_partial(void *unused)
{
	(void)unused;
	require(kt_stop_cpu(1) && kt_stop_cpu(1)->known_regs == SOME_REGS);
}

static void take_partial_traps(void)
{
	for (struct kt_regs regs = { 0 };; usleep(100))
		kt_trap_partial(KT_TRAP_STOP, &regs, SOME_REGS);
}

static void stop_in_a_partial_trap(void)
{
	machine_start_cpu(1, take_partial_traps);
	stop(check_partial, NULL);
	kt_panic("done");
}

TEST(a_trap_that_saved_only_some_registers_shows_only_those)
{
	machine = (struct machine){ .cpus = 2 };
	machine_crash(0, stop_in_a_partial_trap);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_lost_stop_interrupt_is_sent_again_within_the_stop),
		cmocka_unit_test(a_cpu_that_lost_every_interrupt_of_one_stop_answers_a_later_one),
		cmocka_unit_test(parked_cpus_stay_out_of_the_port_while_code_changes_and_then_sync),
		cmocka_unit_test(a_trap_that_saved_only_some_registers_shows_only_those),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
