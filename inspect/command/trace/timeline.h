/* The events that the user asked for, from a merged trace. */
#ifndef KTI_TIMELINE_H
#define KTI_TIMELINE_H

#include "inspect/command/output.h"
#include "inspect/command/trace/origins.h"
#include "inspect/model/merge.h"

struct kti_timeline {
	struct kti_call *call;
	struct kti_origins origins;
	struct kti_trace
		trace;  /* a copy of the first chosen one's, with the time of day of them all */
	bool is_merged; /* of several origins */
	struct kti_merge merge;

	/* The selection. A number that is all ones, or a NULL, selects everything. */
	const char *instance, *origin, *process, *filter;
	uint8_t (*types)[32];
	KTI_VECTOR(const char *) patterns;
	uint64_t pid, tid, cpu, last_count, last_ns;
	bool only_samples;

	int64_t from_ns;
	uint64_t to_skip, skipped;
	struct kti_arena scratch;
};

#define KTI_TIMELINE_OPTIONS                                                                   \
	{ "pid", KTI_TAKES_NUMBER("PID"), .help = "only this process" },                       \
		{ "p", KTI_TAKES_TEXT("PID"),                                                  \
		  .help = "the same, or in a kdebug file a process's name" },                  \
		{ "tid", KTI_TAKES_NUMBER("TID"), .help = "only this thread" },                \
		{ "cpu", KTI_TAKES_NUMBER("N"), .help = "only this CPU" },                     \
		{ "n", KTI_TAKES_NUMBER("COUNT"), .help = "only the last events" },            \
		{ "last", KTI_TAKES_SECONDS, .help = "only events this close to the newest" }, \
		{ "instance", KTI_TAKES_TEXT("NAME"),                                          \
		  .help = "another instance of the tracer, or all" },                          \
	{                                                                                      \
		"origin", KTI_TAKES_TEXT("NAME"),                                              \
			.help = "one trace of a merge: a process, kt or ftrace"                \
	}

/* A timeline that selects as those options say. */
struct kti_timeline kti_timeline_of(struct kti_call *call);
/* Apply the options -f, --event and -S too. */
KTI_CHECKED struct kti_error *kti_timeline_take_events(struct kti_timeline *timeline);
/* The `check` of a command that reads a timeline. */
KTI_CHECKED struct kti_error *kti_check_trace(const struct kti_call *call);

/* Whether the options select by more than -f, -n and --instance. */
bool kti_timeline_picks(const struct kti_timeline *timeline);

/* Read the trace: with no --instance the default instance, or the first that has the samples.
 * Damage goes to the report. If this succeeds, close the timeline afterwards. */
KTI_CHECKED struct kti_error *kti_timeline_open(struct kti_timeline *timeline);
void kti_timeline_close(struct kti_timeline *timeline);
void kti_timeline_rewind(struct kti_timeline *timeline);
/* Tell of a debugger's stops among the events, as far as the output will not show them. */
void kti_timeline_note_stops(struct kti_timeline *timeline, bool are_shown);
/* For targets that run: go to the events that have come since the last were read. False if they
 * were all processes, and have ended. */
bool kti_timeline_go_on(struct kti_timeline *timeline);

/* The next selected event, or NULL. A gap is selected if it could have held a selected event. */
const struct kti_event *kti_timeline_next(struct kti_timeline *timeline);
/* The next event, selected or not, for pairing. */
const struct kti_event *kti_timeline_next_any(struct kti_timeline *timeline, bool *is_selected);

/* Fails, for `what`, unless the streams' clocks count nanoseconds. */
KTI_CHECKED struct kti_error *kti_timeline_need_time(const struct kti_timeline *timeline,
						     const char *what);

/* Fails, for that format, unless each event has a CPU. */
KTI_CHECKED struct kti_error *kti_timeline_need_cpus(const struct kti_timeline *timeline,
						     const char *format);

/* Describe an event into that arena, and in full unless only its text is wanted. */
void kti_describe(const struct kti_event *event, bool only_text, struct kti_arena *arena,
		  struct kti_details *details);
/* Describe an event in full. The details last until the next call. */
struct kti_details kti_timeline_describe(struct kti_timeline *timeline,
					 const struct kti_event *event);

/* ---- What can be made of it */

struct kti_listing {
	bool reverse, relative, wall, lines;
	uint64_t follow_ms;
};

KTI_CHECKED struct kti_error *kti_list_events(struct kti_timeline *timeline,
					      struct kti_listing how);

KTI_CHECKED struct kti_error *kti_list_latencies(struct kti_timeline *timeline);

typedef struct kti_error *kti_export_fn(struct kti_timeline *timeline, const char *path);

kti_export_fn kti_export_perfetto, kti_export_kdebug, kti_export_ftrace, kti_export_trace_dat;

#endif
