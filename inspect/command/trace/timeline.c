#include "inspect/command/trace/timeline.h"

#include <fnmatch.h>
#include <kt/abi/filter.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/live/local.h"

#define ANY UINT64_MAX

struct kti_timeline kti_timeline_of(struct kti_call *call)
{
	const struct kti_args *args = &call->args;
	const char *process = kti_option_text(args, "p");
	uint64_t pid;
	bool is_named = !process || !kti_parse_number(process, &pid);

	return (struct kti_timeline){
		.call = call,
		.instance = kti_option_text(args, "instance"),
		.origin = kti_option_text(args, "origin"),
		.process = is_named ? process : NULL,
		.pid = kti_option_number(args, "pid", is_named ? ANY : pid),
		.tid = kti_option_number(args, "tid", ANY),
		.cpu = kti_option_number(args, "cpu", ANY),
		.last_count = kti_option_number(args, "n", ANY),
		.last_ns = kti_option_number(args, "last", ANY),
	};
}

struct kti_error *kti_timeline_take_events(struct kti_timeline *timeline)
{
	struct kti_call *call = timeline->call;
	const char *filter = timeline->filter = kti_option_text(&call->args, "f"),
		   *error = filter ? kt_filter_error(filter) : NULL;

	KTI_EACH(given, &call->args.given) {
		char *names = strcmp(given->option->name, "event")
				      ? NULL
				      : kti_arena_text(&call->arena, given->text, SIZE_MAX);

		while (names)
			*KTI_PUSH(&call->arena, &timeline->patterns) = strsep(&names, ",");
	}
	timeline->trace.wants_strings = kti_option_given(&call->args, "S");
	if (error)
		return kti_error(
			KTI_EUSAGE,
			"the filter \"%s\" is bad at character %td; it is like C2,S0x040C or ALL",
			filter, error - filter + 1);
	if (!filter || !strcmp(filter, "ALL"))
		return NULL;
	timeline->types = kti_arena_alloc(&call->arena, UINT8_MAX + 1, sizeof(*timeline->types));
	for (unsigned class_number = 0; class_number <= UINT8_MAX; class_number++)
		kt_filter_class(filter, class_number, timeline->types[class_number]);
	return NULL;
}

struct kti_error *kti_check_trace(const struct kti_call *call)
{
	return KTI_OFFER(call->target, trace) ? NULL : kti_unsupported(call);
}

/* "net" is short for "net.*". */
static bool has_name(const struct kti_timeline *timeline, const char *name)
{
	KTI_EACH(pattern, &timeline->patterns) {
		size_t len = strlen(*pattern);

		if (!fnmatch(*pattern, name, 0) ||
		    (!strncmp(*pattern, name, len) && name[len] == '.'))
			return true;
	}
	return !timeline->patterns.count;
}

static bool is(uint64_t wanted, int64_t number)
{
	return wanted == ANY || wanted == (uint64_t)number;
}

bool kti_timeline_picks(const struct kti_timeline *timeline)
{
	return timeline->origin || timeline->process || timeline->patterns.count ||
	       (timeline->pid & timeline->tid & timeline->cpu & timeline->last_ns) != ANY;
}

static bool matches(const struct kti_timeline *timeline, const struct kti_event *event)
{
	uint32_t type = KT_TYPE_OF(event->debugid);

	if (event->time_ns < timeline->from_ns ||
	    !(is(timeline->cpu, event->stream->cpu) ||
	      (event->kind == KTI_EVENT_LOST && event->stream->origin->trace.shares_gaps)))
		return false;
	if (event->kind == KTI_EVENT_LOST)
		return event->tid < 0 ||
		       (is(timeline->pid, event->pid) && is(timeline->tid, event->tid));
	return (!timeline->only_samples || event->kind == KTI_EVENT_SAMPLE) &&
	       is(timeline->pid, event->pid) && is(timeline->tid, event->tid) &&
	       (!timeline->process ||
		(event->process && !strcmp(event->process, timeline->process))) &&
	       (!timeline->types || (event->debugid >= 0 &&
				     timeline->types[type >> 8][type % 256 / 8] >> type % 8 & 1)) &&
	       has_name(timeline, event->name);
}

void kti_timeline_rewind(struct kti_timeline *timeline)
{
	kti_merge_rewind(&timeline->merge, &timeline->call->arena);
	timeline->skipped = 0;
}

const struct kti_event *kti_timeline_next_any(struct kti_timeline *timeline, bool *is_selected)
{
	const struct kti_event *event = kti_merge_next(&timeline->merge);

	*is_selected = event && matches(timeline, event);
	if (*is_selected && timeline->skipped < timeline->to_skip) {
		timeline->skipped += event->kind != KTI_EVENT_LOST;
		*is_selected = false;
	}
	return event;
}

const struct kti_event *kti_timeline_next(struct kti_timeline *timeline)
{
	const struct kti_event *event;

	for (bool is_selected; (event = kti_timeline_next_any(timeline, &is_selected));)
		if (is_selected)
			break;
	return event;
}

void kti_describe(const struct kti_event *event, bool only_text, struct kti_arena *arena,
		  struct kti_details *details)
{
	const struct kti_stream_ops *ops = event->stream->ops;

	*details = (struct kti_details){ 0 };
	if (event->kind == KTI_EVENT_LOST)
		return;
	ops->describe(event, arena, details);
	if (ops->elaborate && !only_text)
		ops->elaborate(event, arena, details);
}

struct kti_details kti_timeline_describe(struct kti_timeline *timeline,
					 const struct kti_event *event)
{
	struct kti_details details;

	kti_arena_reset(&timeline->scratch);
	kti_describe(event, false, &timeline->scratch, &details);
	return details;
}

struct kti_error *kti_timeline_need_time(const struct kti_timeline *timeline, const char *what)
{
	KTI_EACH(stream, &timeline->merge.streams)
		if ((*stream)->scale == KTI_TICKS)
			return kti_error(KTI_EFAILED,
					 "%s needs times, but the instance %s has the clock \"%s\"",
					 what, (*stream)->instance, (*stream)->clock);
	return NULL;
}

struct kti_error *kti_timeline_need_cpus(const struct kti_timeline *timeline, const char *format)
{
	KTI_EACH(stream, &timeline->merge.streams)
		if ((*stream)->cpu < 0)
			return kti_error(
				KTI_EFAILED,
				"%s needs each event's CPU, which a process does not record; try --export perfetto",
				format);
	return NULL;
}

static void note_clocks(const struct kti_timeline *timeline)
{
	const struct kti_stream *first = NULL;

	KTI_EACH(stream, &timeline->merge.streams) {
		first = first && first->clock ? first : *stream;
		if ((*stream)->clock && strcmp(first->clock, (*stream)->clock) != 0) {
			kti_report_note(
				timeline->call->report,
				"the instances' clocks differ, as %s and %s do, so the order "
				"between them is not exact",
				first->clock, (*stream)->clock);
			return;
		}
	}
}

void kti_timeline_note_stops(struct kti_timeline *timeline, bool are_shown)
{
	const struct kti_event *event = kti_timeline_next(timeline);
	struct kti_report *report = timeline->call->report;
	int64_t first_ns = event ? event->time_ns : 0;
	uint64_t ns = 0;

	if (event && kti_stops_are_forgotten(event->stream, first_ns))
		kti_report_note(
			report,
			"a debugger stopped the kernel so often that the stops before %.6f s are forgotten, so earlier times may include some",
			(double)event->stream->stops->known_from_ns / 1e9);
	for (; !are_shown && event && event->stream->stops && event->stream->stops->all.count;
	     event = kti_timeline_next(timeline))
		ns = kti_stopped_since(first_ns, event);
	if (ns)
		kti_report_note(
			report,
			"the times include %.6f s in which a debugger kept the kernel stopped; `trace` and the perfetto export show where",
			(double)ns / 1e9);
	kti_timeline_rewind(timeline);
}

static void find_the_last(struct kti_timeline *timeline)
{
	uint64_t count = 0, newest = 0;

	if (timeline->last_ns != ANY) {
		for (const struct kti_event *event; (event = kti_merge_next(&timeline->merge));)
			newest = (uint64_t)event->time_ns;
		timeline->from_ns = (int64_t)(newest - KTI_MIN(newest, timeline->last_ns));
		kti_timeline_rewind(timeline);
	}
	if (timeline->last_count != ANY) {
		for (const struct kti_event *event; (event = kti_timeline_next(timeline));)
			count += event->kind != KTI_EVENT_LOST;
		timeline->to_skip = count - KTI_MIN(count, timeline->last_count);
		kti_timeline_rewind(timeline);
	}
}

static void add_instance(struct kti_timeline *timeline, struct kti_origin *origin,
			 const struct kti_instance *instance)
{
	struct kti_call *call = timeline->call;
	const char *name =
		timeline->origins.all.count > 1
			? kti_arena_format(&call->arena, "%s of %s", instance->name, origin->name)
			: instance->name;

	KTI_EACH(stream, &instance->streams) {
		(*stream)->origin = origin;
		*KTI_PUSH(&call->arena, &origin->streams) = *stream;
		*KTI_PUSH(&call->arena, &timeline->merge.streams) = *stream;
	}
	if (instance->status && !timeline->only_samples)
		kti_report_note(call->report, "the last state of the instance %s: %s", name,
				instance->status);
	if (instance->damage)
		kti_report_damage(call->report, kti_error(KTI_ECORRUPT, "instance %s: %s", name,
							  instance->damage));
}

static bool has_samples(const struct kti_timeline *timeline, const struct kti_instance *instance)
{
	KTI_EACH(stream, &instance->streams) {
		(*stream)->ops->seek(*stream, 0);
		for (struct kti_event event; (*stream)->ops->next(*stream, &event);)
			if (event.kind == KTI_EVENT_SAMPLE && has_name(timeline, event.name))
				return true;
	}
	return false;
}

static const struct kti_instance *usual_instance(const struct kti_timeline *timeline,
						 const struct kti_trace *trace)
{
	KTI_EACH(instance, &trace->instances)
		if (!timeline->only_samples || has_samples(timeline, instance))
			return instance;
	return trace->instances.items;
}

static void add_to_list(struct kti_arena *arena, const char **list, const char *name)
{
	if (*list &&
	    strstr(kti_arena_format(arena, ", %s,", *list), kti_arena_format(arena, ", %s,", name)))
		return;
	*list = kti_arena_format(arena, "%s%s%s", *list ? *list : "", *list ? ", " : "", name);
}

static void choose_instances(struct kti_timeline *timeline, struct kti_origin *origin,
			     const char **others)
{
	const struct kti_instance *usual = usual_instance(timeline, &origin->trace);
	const char *wanted = timeline->instance;

	KTI_EACH(instance, &origin->trace.instances) {
		if (wanted ? !strcmp(wanted, "all") || !strcmp(wanted, instance->name)
			   : instance == usual)
			add_instance(timeline, origin, instance);
		else if (wanted || !timeline->only_samples || has_samples(timeline, instance))
			add_to_list(&timeline->call->arena, others, instance->name);
	}
}

/* "sender" is short for "sender[PID]". */
static bool is_called(const struct kti_origin *origin, const char *name)
{
	return !name || !strcmp(origin->name, name) ||
	       (origin->trace.process && !strcmp(origin->trace.process, name));
}

static struct kti_error *choose(struct kti_timeline *timeline)
{
	struct kti_call *call = timeline->call;
	const char *wanted = timeline->instance, *others = NULL, *names = NULL;
	bool has_cpu = timeline->cpu == ANY, has_origin = false;

	KTI_EACH(origin, &timeline->origins.all) {
		add_to_list(&call->arena, &names, (*origin)->name);
		if (!is_called(*origin, timeline->origin))
			continue;
		if (!timeline->merge.streams.count)
			timeline->trace = (*origin)->trace;
		has_origin = true;
		choose_instances(timeline, *origin, &others);
	}
	if (!has_origin)
		return kti_error(KTI_ENOTFOUND, "there is no origin \"%s\"; there are: %s",
				 timeline->origin, names);
	if (wanted && strcmp(wanted, "all") != 0 && !timeline->merge.streams.count)
		return kti_error(KTI_ENOTFOUND, "there is no instance \"%s\"; there are: %s",
				 wanted, others ? others : "none");
	if (!wanted && others)
		kti_report_note(call->report, "other instances, for --instance: %s", others);
	KTI_EACH(stream, &timeline->merge.streams) {
		has_cpu |= is(timeline->cpu, (*stream)->cpu);
		timeline->is_merged |=
			(*stream)->origin != (*timeline->merge.streams.items)->origin;
	}
	return has_cpu ? NULL
		       : kti_error(KTI_ENOTFOUND, "the trace has no CPU %" PRIu64, timeline->cpu);
}

/* Read an origin's new events. Returns whether its target still runs. */
static bool read_more(struct kti_timeline *timeline, struct kti_origin *origin,
		      struct kti_stream **streams, size_t count)
{
	struct kti_error *err = origin->trace.read_more(&origin->trace, streams, count);

	if (!origin->target->live->has_ended) {
		kti_report_damage(timeline->call->report, err);
		return true;
	}
	kti_error_free(err);
	for (size_t i = 0; i < count; i++)
		streams[i]->is_damaged = false;
	kti_report_note(
		timeline->call->report,
		"%s has ended, or runs another program; its very last events may be missing",
		origin->name);
	return false;
}

/* Which instance has the samples shows only in its events. */
static void read_all(struct kti_timeline *timeline, struct kti_origin *origin)
{
	KTI_VECTOR(struct kti_stream *) all = { 0 };

	KTI_EACH(instance, &origin->trace.instances)
		KTI_EACH(stream, &instance->streams)
			*KTI_PUSH(&timeline->call->arena, &all) = *stream;
	read_more(timeline, origin, all.items, all.count);
}

/* Targets that keep running are all read up to one moment, so that no later batch has earlier
 * events. */
static bool read_chosen(struct kti_timeline *timeline)
{
	int64_t now_ns = kti_local_now_ns();
	bool any_runs = false;

	KTI_EACH(each, &timeline->origins.all) {
		struct kti_origin *origin = *each;

		if (!origin->trace.read_more || !origin->streams.count)
			continue;
		origin->trace.until_ns = origin->target->live->is_local ? now_ns : 0;
		any_runs |=
			read_more(timeline, origin, origin->streams.items, origin->streams.count);
	}
	return any_runs;
}

bool kti_timeline_go_on(struct kti_timeline *timeline)
{
	bool any_runs = read_chosen(timeline);

	timeline->to_skip = 0;
	kti_timeline_rewind(timeline);
	return any_runs;
}

static struct kti_error *open_trace(struct kti_timeline *timeline)
{
	struct kti_call *call = timeline->call;
	bool has_processes = false;

	timeline->trace.wants_samples = timeline->only_samples;
	/* With one to spare, such a gap lies before all that is shown. What runs on may have put
	 * off more. */
	if (!kti_timeline_picks(timeline) && !timeline->types && !timeline->only_samples &&
	    !timeline->origins.paths.count && !(call->target->live && call->target->live->is_local))
		timeline->trace.enough = timeline->last_count + 1;
	KTI_TRY(kti_origins_open(call, &timeline->origins, &timeline->trace));
	KTI_EACH(origin, &timeline->origins.all) {
		has_processes |= (*origin)->trace.has_processes;
		if (timeline->only_samples && (*origin)->trace.has_no_samples)
			return kti_unsupported(call);
		if (timeline->only_samples && (*origin)->trace.read_more)
			read_all(timeline, *origin);
	}
	if (timeline->process && !has_processes)
		return kti_error(KTI_EUSAGE,
				 "this trace does not name processes, so -p needs a pid");
	KTI_TRY(choose(timeline));
	if (!timeline->only_samples)
		read_chosen(timeline);
	if (timeline->is_merged)
		KTI_TRY(kti_timeline_need_time(timeline,
					       "a merge, unless --origin picks one trace,"));
	if (timeline->last_ns != ANY)
		KTI_TRY(kti_timeline_need_time(timeline, "--last"));
	timeline->trace.boot_wall_ns = kti_origins_align(call, &timeline->origins);
	note_clocks(timeline);
	kti_timeline_rewind(timeline);
	if (call->report->damaged && !timeline->merge.heap.count)
		return kti_error(KTI_ECORRUPT, "none of the trace can be read");
	find_the_last(timeline);
	return NULL;
}

struct kti_error *kti_timeline_open(struct kti_timeline *timeline)
{
	struct kti_error *err = open_trace(timeline);

	if (err)
		kti_timeline_close(timeline);
	return err;
}

void kti_timeline_close(struct kti_timeline *timeline)
{
	kti_origins_close(&timeline->origins);
	kti_arena_free(&timeline->scratch);
}
