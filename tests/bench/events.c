/* What one event with four integers costs: libkt's, LTTng-UST's, and the least that any could.
 * It prints one line for each, with the best of several rounds that take turns. With
 * KT_HOSTED it measures a process's tracer, and also beside a second thread that does the same. */
#include <kt/trace.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/provider.h"

#define ENTRIES 8192
#define EVENTS 200000
#define ROUNDS 200

KT_TRACE_GROUP(on, 1, 1);
KT_TRACE_GROUP(off, 1, 2);

struct record {
	_Alignas(64) uint64_t ticks;
	uint64_t a, b, c, d;
};

/* One read of the clock, and the stores, into a ring of the same size. */
static void floor_events(void)
{
	static _Thread_local volatile struct record ring[ENTRIES];

	for (int i = 0; i < EVENTS; i++) {
		volatile struct record *record = &ring[i % ENTRIES];

		record->ticks = __builtin_ia32_rdtsc();
		record->a = (uint64_t)i;
		record->b = (uint64_t)i + 1;
		record->c = (uint64_t)i + 2;
		record->d = (uint64_t)i + 3;
	}
}

static void libkt_events(void)
{
	for (int i = 0; i < EVENTS; i++)
		KT_TRACE(on, event, "%d %d %d %d", i, i + 1, i + 2, i + 3);
}

static void disabled_events(void)
{
	for (int i = 0; i < EVENTS; i++)
		KT_TRACE(off, event, "%d %d %d %d", i, i + 1, i + 2, i + 3);
}

static void lttng_events(void)
{
	for (int i = 0; i < EVENTS; i++)
		lttng_ust_tracepoint(bench, event, i, i + 1, i + 2, i + 3);
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t time_of(void (*run)(void))
{
	uint64_t start = read_clock(CLOCK_MONOTONIC);

	run();
	return read_clock(CLOCK_MONOTONIC) - start;
}

#ifdef KT_HOSTED
static int start_tracer(void)
{
	return kt_trace_set_entries(&kt_trace_default, ENTRIES);
}

static void (*_Atomic rival_runs)(void);

static void *rival(void *unused)
{
	for (void (*run)(void); (run = rival_runs);)
		run();
	return unused;
}

/* Only a round through which the other thread was on a CPU counts. */
static void print_beside(const char *name, void (*run)(void))
{
	uint64_t best_ns = UINT64_MAX;
	clockid_t rival_clock;
	pthread_t thread;

	rival_runs = run;
	if (pthread_create(&thread, NULL, rival, NULL) ||
	    pthread_getcpuclockid(thread, &rival_clock))
		exit(EXIT_FAILURE);
	for (int round = 0; round < 5 * ROUNDS; round++) {
		uint64_t before = read_clock(rival_clock), ns = time_of(run);

		if (read_clock(rival_clock) - before >= ns / 20 * 19 && ns < best_ns)
			best_ns = ns;
	}
	rival_runs = NULL;
	pthread_join(thread, NULL);
	printf("%s-beside %.2f\n", name, best_ns == UINT64_MAX ? -1 : (double)best_ns / EVENTS);
}
#else
static int start_tracer(void)
{
	static _Alignas(64) char buffer[KT_TRACE_SIZE(1, ENTRIES)];

	return kt_trace_init(&kt_trace_default,
			     &(struct kt_trace_config){ NULL, 1, buffer, sizeof(buffer) }) ||
	       kt_trace_register_static();
}
#endif

int main(void)
{
	struct {
		const char *name;
		void (*run)(void);
		uint64_t best_ns;
	} kinds[] = {
		{ "floor", floor_events, UINT64_MAX },
		{ "libkt", libkt_events, UINT64_MAX },
		{ "disabled", disabled_events, UINT64_MAX },
		{ "lttng", lttng_events, UINT64_MAX },
	};

	if (start_tracer() || kt_trace_enable("off", 0)) {
		fputs("libkt refused to trace\n", stderr);
		return EXIT_FAILURE;
	}
	if (!lttng_ust_tracepoint_enabled(bench, event)) {
		fputs("no LTTng session records bench:event\n", stderr);
		return EXIT_FAILURE;
	}
	for (size_t turn = 0; turn < (size_t)4 * ROUNDS; turn++) {
		uint64_t ns = time_of(kinds[turn % 4].run);

		kinds[turn % 4].best_ns =
			ns < kinds[turn % 4].best_ns ? ns : kinds[turn % 4].best_ns;
	}
	for (size_t i = 0; i < 4; i++)
		printf("%s %.2f\n", kinds[i].name, (double)kinds[i].best_ns / EVENTS);
#ifdef KT_HOSTED
	print_beside("floor", floor_events);
	print_beside("libkt", libkt_events);
#endif
	return EXIT_SUCCESS;
}
