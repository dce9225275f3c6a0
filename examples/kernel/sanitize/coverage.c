/* Counts every block of the kernel, and has a scenario that takes known branches. */
#include <kt/coverage.h>
#include <kt/panic.h>

#include "memory.h"
#include "sanitize.h"
#include "thread.h"

#define COUNTER_WORDS 4096
#define TRACE_WORDS 4096

static volatile int result;

/* The tests read the comments: how often the scenario's own thread runs each line. */
static int classify(int number)
{
	int score = 0; /* 4 */

	if (number < 0) {    /* 4 */
		result = -1; /* 0 */
		return -1;   /* 0 */
	}
	if (number % 2) {   /* 4 */
		score += 1; /* 3 */
		result = 1; /* 3 */
	} else {
		score += 2; /* 1 */
	}
	switch (number) { /* 4 */
	case 1:
		score += 10; /* 2 */
		break;
	case 2:
		return score; /* 1 */
	case 3:
		break; /* never */
	case 4:
		score += 40; /* 0 */
		break;
	default:
		score += 90; /* 1 */
	}
	while (number--)      /* 10 */
		score += 100; /* 7 */
	return score;         /* 3 */
}

static void stranger(void)
{
	result = classify(-1); /* 0 */
}

static int start(const char *name, enum kt_coverage_mode mode, size_t words,
		 const struct thread *thread)
{
	int collector = kt_coverage_start(&(struct kt_coverage_config){
		.name = name,
		.mode = mode,
		.buffer = memory_alloc(words * sizeof(uintptr_t), 0),
		.words = words,
		.stack = thread ? (const void *)(thread->stack_top - STACK_SIZE) : NULL,
		.stack_size = thread ? STACK_SIZE : 0,
	});

	if (collector < 0)
		kt_panic("libkt refused to collect coverage");
	return collector;
}

void sanitize_init(void)
{
	start("kernel", KT_COVERAGE_COUNTERS, COUNTER_WORDS, NULL);
}

void demo_coverage(void)
{
	int counters = start("scenario", KT_COVERAGE_COUNTERS, COUNTER_WORDS, thread_self());

	thread_join(thread_start("stranger", stranger));

	/* A tick would borrow this thread's stack, and be in its trace. */
	bool interrupts = board_interrupts_off();
	int trace = start("steps", KT_COVERAGE_TRACE, TRACE_WORDS, thread_self());

	result = classify(1) + classify(1) + classify(2) + classify(5);
	kt_coverage_stop(trace, NULL);
	kt_coverage_stop(counters, NULL);
	board_interrupts_restore(interrupts);
	kt_panic("the branches have been taken");
}
