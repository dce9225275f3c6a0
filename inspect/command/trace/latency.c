/* How long each kind of interval took. */
#include <stdlib.h>
#include <string.h>

#include "inspect/command/trace/timeline.h"
#include "inspect/model/pairs.h"

#define WIDTH 12

struct tally {
	const char *name;
	KTI_VECTOR(uint64_t) durations;
	uint64_t total_ns, unpaired, open;
};

struct tallies {
	struct kti_arena *arena;
	struct kti_map by_name;
	KTI_VECTOR(struct tally *) all;
	struct kti_strands strands;
};

static struct tally *tally_of(struct tallies *tallies, const char *name)
{
	struct tally *tally = kti_map_get(&tallies->by_name, name, 0);

	if (!tally) {
		tally = *KTI_PUSH(tallies->arena, &tallies->all) =
			KTI_NEW(tallies->arena, struct tally);
		tally->name = name;
		kti_map_add(&tallies->by_name, name, 0, tally);
	}
	return tally;
}

static void forget(struct tallies *tallies, struct kti_strand *strand, bool is_end_of_trace)
{
	KTI_EACH(begun, &strand->open) {
		if (begun->is_selected && is_end_of_trace)
			tally_of(tallies, begun->name)->open++;
		else if (begun->is_selected)
			tally_of(tallies, begun->name)->unpaired++;
	}
	strand->open.count = 0;
}

/* After a gap, an end could be that of a later begin which was lost. NULL is the trace's end. */
static void forget_all(struct tallies *tallies, const struct kti_event *gap)
{
	KTI_EACH(strand, &tallies->strands.all)
		if (!gap || kti_strand_is_broken_by(*strand, gap))
			forget(tallies, *strand, !gap);
}

static void count(struct tallies *tallies, const struct kti_event *event, bool is_selected,
		  bool can_pair)
{
	struct kti_strand *strand = kti_strand_of(&tallies->strands, event);
	struct kti_begun *begun =
		can_pair && event->kind == KTI_EVENT_END ? kti_strand_find(strand, event) : NULL;

	if (event->is_outermost)
		forget(tallies, strand, false);
	if (can_pair && event->kind == KTI_EVENT_BEGIN) {
		*KTI_PUSH(tallies->arena, &strand->open) =
			(struct kti_begun){ kti_interval_of(event), event->time_ns, is_selected };
	} else if (begun) {
		if (begun->is_selected) {
			struct tally *tally = tally_of(tallies, kti_interval_of(event));

			tally->total_ns += *KTI_PUSH(tallies->arena, &tally->durations) =
				(uint64_t)(event->time_ns - begun->time_ns) -
				kti_stopped_since(begun->time_ns, event);
		}
		kti_strand_remove(strand, begun);
	} else if (is_selected) {
		tally_of(tallies, kti_interval_of(event))->unpaired++;
	}
}

static int by_total(const void *left, const void *right)
{
	const struct tally *a = *(struct tally *const *)left, *b = *(struct tally *const *)right;

	return a->total_ns != b->total_ns ? KTI_COMPARE(b->total_ns, a->total_ns)
					  : strcmp(a->name, b->name);
}

static struct kti_error *emit(struct kti_call *call, struct tally *tally)
{
	static const struct {
		const char *key;
		size_t percent;
	} ranks[] = { { "min_ns", 0 }, { "median_ns", 50 }, { "p99_ns", 99 }, { "max_ns", 100 } };
	struct kti_value *row = kti_row(&call->arena);
	size_t pairs = tally->durations.count;
	enum kti_value_kind kind = pairs ? KTI_UNSIGNED : KTI_NULL;

	KTI_SORT(&tally->durations, kti_compare_keys);
	kti_put_text(row, "event", tally->name);
	kti_put(row, "count", KTI_UNSIGNED, pairs);
	kti_put(row, "total_ns", KTI_UNSIGNED, tally->total_ns);
	kti_put(row, "mean_ns", kind, pairs ? tally->total_ns / pairs : 0);
	for (size_t i = 0; i < KTI_COUNT(ranks); i++) {
		size_t rank = (pairs * ranks[i].percent + 99) / 100;

		kti_put(row, ranks[i].key, kind, pairs ? tally->durations.items[rank - !!rank] : 0);
	}
	kti_put(row, "open", KTI_UNSIGNED, tally->open);
	kti_put(row, "unpaired", KTI_UNSIGNED, tally->unpaired);
	return kti_emit(call, row);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	static const char *const times[][2] = { { "total_ns", "TOTAL us" },
						{ "min_ns", "MIN us" },
						{ "median_ns", "MEDIAN us" },
						{ "p99_ns", "P99 us" },
						{ "max_ns", "MAX us" } };

	if (is_first) {
		kti_print(screen, KTI_HEADING, "%7s", "COUNT");
		for (size_t i = 0; i < KTI_COUNT(times); i++)
			kti_print(screen, KTI_HEADING, " %*s", WIDTH, times[i][1]);
		kti_print(screen, KTI_HEADING, "  EVENT");
		kti_newline(screen);
	}
	kti_print(screen, KTI_PLAIN, "%7" PRIu64, kti_get(row, "count")->number);
	for (size_t i = 0; i < KTI_COUNT(times); i++) {
		const struct kti_value *ns = kti_get(row, times[i][0]);

		if (ns->kind)
			kti_print(screen, KTI_PLAIN, " %*" PRIu64 ".%03" PRIu64, WIDTH - 4,
				  ns->number / 1000, ns->number % 1000);
		else
			kti_print(screen, KTI_FAINT, " %*s", WIDTH, "-");
	}
	kti_print(screen, KTI_NAME, "  %s", kti_get_text(row, "event", ""));
	if (kti_get(row, "open")->number)
		kti_print(screen, KTI_PLAIN, ", %" PRIu64 " still open",
			  kti_get(row, "open")->number);
	if (kti_get(row, "unpaired")->number)
		kti_print(screen, KTI_FAINT, ", %" PRIu64 " unpaired",
			  kti_get(row, "unpaired")->number);
	kti_newline(screen);
}

struct kti_error *kti_list_latencies(struct kti_timeline *timeline)
{
	struct kti_call *call = timeline->call;
	struct tallies tallies = { .arena = &call->arena, .strands.arena = &call->arena };
	bool is_selected;

	call->show = show;
	KTI_TRY(kti_timeline_need_time(timeline, "--latency"));
	for (const struct kti_event *event;
	     (event = kti_timeline_next_any(timeline, &is_selected));) {
		if (kti_event_breaks_pairs(event))
			forget_all(&tallies, event);
		else if (event->kind == KTI_EVENT_BEGIN || event->kind == KTI_EVENT_END)
			count(&tallies, event, is_selected,
			      kti_merge_can_pair(&timeline->merge, event) &&
				      !kti_stops_are_forgotten(event->stream, event->time_ns));
	}
	forget_all(&tallies, NULL);
	kti_map_free(&tallies.by_name);
	kti_map_free(&tallies.strands.by_thread);
	KTI_SORT(&tallies.all, by_total);
	if (!tallies.all.count)
		kti_report_note(call->report, "no begin or end matches");
	KTI_EACH(tally, &tallies.all)
		KTI_TRY(emit(call, *tally));
	return kti_check_interrupt();
}
