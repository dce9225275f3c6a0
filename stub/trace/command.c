/* The monitor's listing, merged from the rings themselves. */
#include "stub/base/clock.h"
#include "stub/base/format.h"
#include "stub/monitor/monitor.h"
#include "stub/trace/tracer.h"

#define USUAL_COUNT 20
#define MAX_WORDS (KT_EVENT_HEADER_WORDS + 1 + KT_PACKED_WORDS)

/* In each ring, the position between the records that are older and newer than those passed. */
static uint32_t positions[KT_MAX_CPUS];

/* Find the next whole record on one side of a position, and where that leads. */
static bool peek(const struct kt_ring *ring, uint32_t *position, bool backwards,
		 uint64_t words[MAX_WORDS])
{
	uint32_t head = KT_RING_POSITION(ring->head), used = head - KT_RING_POSITION(ring->start);
	struct kt_ring_reader reader = { .position = *position };

	while (backwards && head - *position < (used < ring->count ? used : ring->count)) {
		if (ring->slots[--*position & (ring->count - 1)].stamp & KT_STAMP_FIRST) {
			reader.position = *position;
			if (kt_ring_read(ring, &reader, true, words, MAX_WORDS, &(uint32_t){ 0 }) &&
			    reader.position - *position ==
				    1 + KT_STAMP_MORE(
						ring->slots[*position & (ring->count - 1)].stamp))
				return true;
		}
	}
	if (backwards || !kt_ring_read(ring, &reader, true, words, MAX_WORDS, &(uint32_t){ 0 }))
		return false;
	*position = reader.position;
	return true;
}

/* Pass the next event in time, and return its CPU, or KT_NO_CPU. */
static uint32_t pass(const struct kt_tracer *tracer, bool backwards, uint64_t words[MAX_WORDS])
{
	uint32_t best = KT_NO_CPU;
	uint64_t best_ticks = 0;

	for (uint32_t cpu = 0; cpu < tracer->cpu_count; cpu++) {
		if (peek(&tracer->cpus[cpu].ring, &(uint32_t){ positions[cpu] }, backwards,
			 words) &&
		    (best == KT_NO_CPU || (words[KT_EVENT_TICKS] >= best_ticks) == backwards)) {
			best = cpu;
			best_ticks = words[KT_EVENT_TICKS];
		}
	}
	if (best != KT_NO_CPU)
		peek(&tracer->cpus[best].ring, &positions[best], backwards, words);
	return best;
}

static bool show(uint32_t cpu, const uint64_t *words, bool with_place)
{
	uint64_t rate = kt_tracing.ticks_per_second, ticks = words[KT_EVENT_TICKS],
		 what = words[KT_EVENT_WHAT];
	uint64_t ns = ticks / rate * KT_NS_PER_SECOND + ticks % rate * KT_NS_PER_SECOND / rate;
	struct kt_recorded event = {
		.debugid = (uint32_t)(what >> 32),
		.payload = &words[KT_EVENT_HEADER_WORDS + !!(what & KT_WHAT_CALLER)]
	};
	char text[KT_EVENT_TEXT_SIZE] = "(a sample)";

	if (!(what & KT_WHAT_KIND)) {
		event.site = (const void *)(uintptr_t)(what & ~(uint64_t)KT_WHAT_FLAGS);
		event.debugid = event.site->debugid;
	}
	if ((what & KT_WHAT_KIND) == KT_WHAT_CHANGE)
		kt_format(text, sizeof(text), "(the tracer's settings changed)");
	else if (!(what & KT_WHAT_SAMPLE))
		kt_trace_spell(&event, with_place, text);
	return kt_monitor_print(KT_TIME_FORMAT " cpu%-2u %5u %s\n", KT_TIME_ARGS(ns), (unsigned)cpu,
				(unsigned)words[KT_EVENT_WHO], text);
}

static void run(const char *args)
{
	const struct kt_tracer *tracer = kt_tracing.tracers;
	bool backwards = kt_monitor_accept(&args, "ktr"),
	     with_place = kt_monitor_accept(&args, "/v");
	size_t count = kt_monitor_count(args, backwards ? SIZE_MAX : USUAL_COUNT), passed = 0;
	uint64_t words[MAX_WORDS];
	uint32_t cpu;

	for (cpu = 0; tracer && cpu < tracer->cpu_count; cpu++)
		positions[cpu] = KT_RING_POSITION(tracer->cpus[cpu].ring.head);
	for (; tracer && passed < count && (cpu = pass(tracer, true, words)) != KT_NO_CPU; passed++)
		if (backwards && !show(cpu, words, with_place))
			return;
	if (count && !passed)
		kt_monitor_print("There are no events\n");
	while (!backwards && passed-- && (cpu = pass(tracer, false, words)) != KT_NO_CPU &&
	       show(cpu, words, with_place))
		continue;
}

struct kt_command kt_command_trace = {
	.name = "trace",
	.usage = "[/v] [COUNT]",
	.run = run,
	.summary = "show the last events; `show ktr [/v]` shows all, newest first"
};
