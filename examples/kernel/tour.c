/* The scenario `recorder`. The tests know exactly what it leaves in a core. */
#include <kt/panic.h>
#include <kt/sample.h>
#include <kt/stackshot.h>

#include "memory.h"
#include "recorder.h"
#include "scenario.h"
#include "thread.h"

#define OWNER 1000
#define ALL_BUT_MASKED 0x7fffffff
#define SMALL_RING 32
#define SHOT_SIZE (32 * 1024UL)

static struct kt_trace wrapping, stopping;

KT_TRACE_GROUP(tour, 33, 2);
KT_TRACE_GROUP(unwanted, 33, 3);
KT_TRACE_GROUP_IN(&wrapping, wraps, 33, 4);
KT_TRACE_GROUP_IN(&stopping, stops, 33, 5);
KT_TRACE_EVENT(tour, masked, 7, 31);

struct kt_stackshot tour_full, tour_delta, tour_cut;

static void must(int error)
{
	if (error)
		kt_panic("libkt refused with error %d", error);
}

static DEMO int tour_step(int number)
{
	KT_TRACE_ENTRY(tour, "number=%d", number);
	KT_TRACE_BEGIN(tour, nap, "");
	thread_sleep(5);
	KT_TRACE_END(tour, nap, "");
	if (number == 2) {
		KT_TRACE_ERROR_EXIT(tour, "error=%d", -5);
		return -5;
	}
	KT_TRACE_EXIT(tour, "");
	return 0;
}

static DEMO void tour_events(void)
{
	char name[] = "before";

	KT_TRACE(tour, numbers, "%d %u %#llx %p", -1, 2U, 0xfedcba9876543210ULL, (void *)0x1000);
	KT_TRACE(tour, strings, "%s [%-4.2s] %c", name, "xyz", '!');
	name[0] = 'X';
	KT_TRACE_HEX(tour, packet, "\x01\x02\xff", 3);
	KT_TRACE_RAW(KT_DEBUGID(33, 2, 5), 1, 2, 3, 4);
	KT_TRACE(tour, masked, "");
	KT_TRACE(unwanted, filtered, "");
	for (int number = 0; number < 3; number++)
		tour_step(number);

	/* These two only look like a pair. */
	KT_TRACE_BEGIN(tour, paused, "");
	must(kt_trace_enable("tour", 0));
	KT_TRACE_END(tour, paused, "");
	KT_TRACE_BEGIN(tour, paused, "");
	must(kt_trace_enable("tour", ALL_BUT_MASKED));
	KT_TRACE_END(tour, paused, "");
}

static void overflow(struct kt_trace *instance, const char *name)
{
	size_t size = KT_TRACE_SIZE(cpus_online, SMALL_RING);
	struct kt_trace_session session = { .stop_when_full = instance == &stopping };

	must(kt_trace_init(instance, &(struct kt_trace_config){ name, cpus_online,
								memory_alloc(size, 0), size }));
	must(kt_trace_start(instance, KT_CALLER_KERNEL, &session, NULL));

	bool interrupts = board_interrupts_off(); /* To stay on one CPU. */

	for (int number = 0; number < 100; number++) {
		if (instance == &stopping)
			KT_TRACE(stops, count, "%d", number);
		else
			KT_TRACE(wraps, count, "%d", number);
	}
	board_interrupts_restore(interrupts);
}

/* Until it has had that many ticks of the timer, however slow the machine is. */
static DEMO void tour_spin(unsigned ticks)
{
	const volatile unsigned *taken = &thread_self()->ticks;

	for (unsigned start = *taken; *taken - start < ticks;)
		continue;
}

static void shoot(struct kt_stackshot *shot, size_t size, uint64_t since_ns)
{
	*shot = (struct kt_stackshot){ .buffer = memory_alloc(size, 0),
				       .size = size,
				       .since_ns = since_ns };
	must(kt_stackshot(KT_CALLER_KERNEL, shot));
}

void recorder_tour(void)
{
	struct kt_trace_session session = {
		.owner = OWNER, .foreground = true, .callers = true, .filter = "C1,S0x2102"
	};
	struct kt_sample_trigger on_nap = { .event = "tour.nap",
					    .action.samplers = KT_SAMPLE_KERNEL_STACK };

	must(kt_trace_enable("tour", ALL_BUT_MASKED));
	must(kt_trace_start(&kt_trace_default, KT_CALLER_KERNEL, &session, NULL));
	must(kt_sample_set(&kt_trace_default, KT_CALLER_KERNEL, OWNER, &on_nap, 1));
	tour_events();
	must(kt_trace_stop(&kt_trace_default, KT_CALLER_KERNEL, OWNER));
	overflow(&wrapping, "wrapping");
	overflow(&stopping, "stopping");
	shoot(&tour_full, SHOT_SIZE, 0);
	shoot(&tour_delta, SHOT_SIZE, tour_full.time_ns);
	shoot(&tour_cut, 2048, 0);
	tour_spin(25);
	kt_panic("the tour is over");
}
