/* The last events, merged from the rings themselves. */
#include "stub/base/clock.h"
#include "stub/base/divide.h"
#include "stub/base/format.h"
#include "stub/trace/tracer.h"

#define MAX_TRIES 16
#define MAX_WORDS (KT_EVENT_HEADER_WORDS + 1 + KT_PACKED_WORDS)

/* In each ring, the position between the records that are older and newer than those passed. */
static uint32_t positions[KT_MAX_CPUS];

/* Find the next whole record on one side of a position, and where that leads. */
static bool peek(const struct kt_ring *ring, uint32_t *position, bool backwards,
		 uint64_t words[MAX_WORDS])
{
	uint32_t head = KT_RING_POSITION(KT_LOAD64(ring->head)),
		 used = head - KT_RING_POSITION(KT_LOAD64(ring->start));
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

/* The ring that has the next event in time, or KT_NO_CPU. */
static uint32_t choose(const struct kt_tracer *tracer, bool backwards, uint64_t words[MAX_WORDS])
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
	return best;
}

/* Pass that event. A writer that runs on may overwrite it first. */
static uint32_t pass(const struct kt_tracer *tracer, bool backwards, uint64_t words[MAX_WORDS])
{
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		uint32_t cpu = choose(tracer, backwards, words);

		if (cpu == KT_NO_CPU ||
		    peek(&tracer->cpus[cpu].ring, &positions[cpu], backwards, words))
			return cpu;
	}
	return KT_NO_CPU;
}

static bool spell(uint32_t cpu, const uint64_t *words, bool with_place, kt_show_event_fn *show)
{
	uint64_t rate = kt_tracing.ticks_per_second, ticks = words[KT_EVENT_TICKS],
		 what = words[KT_EVENT_WHAT];
	uint64_t ns = kt_scale(ticks, KT_NS_PER_SECOND, rate);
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
	return show(ns, cpu, (unsigned)words[KT_EVENT_WHO], text);
}

size_t kt_trace_list(const struct kt_tracer *tracer, size_t count, bool backwards, bool with_place,
		     kt_show_event_fn *show)
{
	uint64_t words[MAX_WORDS];
	size_t passed = 0;
	uint32_t cpu;

	for (cpu = 0; cpu < tracer->cpu_count; cpu++)
		positions[cpu] = KT_RING_POSITION(KT_LOAD64(tracer->cpus[cpu].ring.head));
	while (passed < count && (cpu = pass(tracer, true, words)) != KT_NO_CPU) {
		passed++;
		if (backwards && !spell(cpu, words, with_place, show))
			break;
	}
	for (size_t left = backwards ? 0 : passed; left; left--)
		if ((cpu = pass(tracer, false, words)) == KT_NO_CPU ||
		    !spell(cpu, words, with_place, show))
			break;
	return passed;
}
