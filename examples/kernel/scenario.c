#include "scenario.h"

#include <kt/log.h>
#include <kt/panic.h>
#include <kt/selftest.h>

#include "probes.h"
#include "recorder.h"
#include "thread.h"
#include "workload.h"

#define WORKLOAD_MS 300

struct request {
	long id;
};

static struct request *volatile missing_request;
static void (*volatile missing_function)(void);
static volatile long result;

static DEMO long demo_null_deref(const struct request *request)
{
	return request->id;
}

/* Inlined, to show that a backtrace still has a frame for it. */
static inline __attribute__((always_inline)) void complete_request(void)
{
	result = demo_null_deref(missing_request);
}

static void null_deref(void)
{
	complete_request();
}

static DEMO void demo_null_call(void)
{
	missing_function();
}

static DEMO void demo_recurse(long depth) /* NOLINT(misc-no-recursion) */
{
	volatile long frame[32];

	frame[0] = depth;
	if (frame[0] >= 0)
		demo_recurse(depth + 1);
}

static void stack_overflow(void)
{
	demo_recurse(0);
}

static DEMO void demo_panic(void)
{
	static const char excuse[] = "nothing was wrong";

	kt_panic_with(
		&(struct kt_panic_part){ .name = "excuse", .data = excuse, .size = sizeof(excuse) },
		"the demo gave up after %d ms", WORKLOAD_MS);
}

/* Two threads meet with interrupts off, which they can only do on two CPUs. */
static DEMO void demo_double_panic(void)
{
	static atomic_uint arrived;

	board_interrupts_off();
	for (arrived++; arrived < 2 && cpus_online > 1;)
		board_relax();
	kt_panic("double panic in %s", thread_self()->name);
}

static void double_panic(void)
{
	thread_start("accomplice", demo_double_panic);
	demo_double_panic();
}

static atomic_uint is_deaf;

static DEMO void demo_go_deaf(void)
{
	board_go_deaf();
	for (is_deaf = true;;)
		board_relax();
}

/* Two CPUs panic while a third is deaf, and the scheduler's lock is held. */
static DEMO void demo_panic_together(void)
{
	static atomic_uint arrived;

	while (!is_deaf)
		thread_sleep(1);
	board_interrupts_off();
	if (++arrived == 2) {
		thread_lock_all();
		arrived++;
	}
	while (arrived < 3)
		board_relax();
	kt_panic("%s gave up", thread_self()->name);
}

static void deaf_cpu(void)
{
	if (cpus_online < 3)
		kt_panic("this scenario needs three CPUs");
	thread_start("deaf", demo_go_deaf);
	thread_start("accomplice", demo_panic_together);
	demo_panic_together();
}

static void faulty_hook(struct kt_panic_part *part)
{
	part->size = (size_t)missing_request->id;
}

static void nested_panic(void)
{
	static struct kt_panic_part part = { .name = "faulty hook", .hook = faulty_hook };

	kt_panic_register(&part);
	complete_request();
}

struct mutex demo_first_lock, demo_second_lock;

static DEMO void demo_lock_both(struct mutex *first, struct mutex *second)
{
	static atomic_uint holding;

	mutex_lock(first);
	for (holding++; holding < 2;)
		thread_sleep(1);
	mutex_lock(second);
}

static void rival(void)
{
	demo_lock_both(&demo_second_lock, &demo_first_lock);
}

/* It knows nothing of cycles, only that the locks' holders are both asleep, and stay so. */
static void watchdog(void)
{
	for (unsigned strikes = 0; strikes < 3; thread_sleep(50)) {
		const struct thread *first = demo_first_lock.owner,
				    *second = demo_second_lock.owner;

		strikes = first && first->state == KT_THREAD_BLOCKED && second &&
					  second->state == KT_THREAD_BLOCKED
				  ? strikes + 1
				  : 0;
	}
	kt_panic("watchdog: two threads have stopped making progress");
}

static void deadlock(void)
{
	thread_start("watchdog", watchdog);
	thread_start("rival", rival);
	demo_lock_both(&demo_first_lock, &demo_second_lock);
}

static void selftest(void)
{
	kt_selftest();
	board_power_off();
}

static void idle(void)
{
	for (;;)
		thread_sleep(60000);
}

static const struct scenario {
	char name[16];
	void (*act)(void);
} scenarios[] = {
	{ "idle", idle },
	{ "panic", demo_panic },
	{ "null-deref", null_deref },
	{ "null-call", demo_null_call },
	{ "stack-overflow", stack_overflow },
	{ "double-panic", double_panic },
	{ "nested-panic", nested_panic },
	{ "deaf-cpu", deaf_cpu },
	{ "deadlock", deadlock },
	{ "recorder", recorder_tour },
	{ "files", demo_files },
	{ "selftest", selftest },
#ifdef SHADOW_MODE
	{ "use-after-free", demo_use_after_free },
	{ "bugs", demo_bugs },
#endif
#ifdef COVERAGE
	{ "coverage", demo_coverage },
#endif
}, *chosen;

static void scenario_main(void)
{
	workload_warm_up();
	thread_sleep(WORKLOAD_MS);
	kt_log(KT_LOG_NOTICE, "scenario: %s", chosen->name);
	chosen->act();
}

void scenario_start(const char *name, size_t len)
{
	for (chosen = scenarios; chosen < scenarios + sizeof(scenarios) / sizeof(*chosen);
	     chosen++) {
		if (len < sizeof(chosen->name) && !chosen->name[len] &&
		    !__builtin_memcmp(chosen->name, name, len)) {
			thread_start("scenario", scenario_main);
			return;
		}
	}
	kt_panic("there is no scenario \"%.*s\"", (int)len, name);
}
