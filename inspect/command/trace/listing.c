/* Events, one to a line. A trace can have millions, so the text is not made by way of rows. */
#include <string.h>
#include <time.h>

#include "inspect/command/fields.h"
#include "inspect/command/trace/timeline.h"

#define NS_PER_SECOND 1000000000
#define THREAD_WIDTH 22

struct item {
	struct kti_event event;
	struct kti_details details;
	int64_t delta_ns; /* since the event before it; negative for the first */
	bool is_complete;
};

struct lister {
	struct kti_timeline *timeline;
	struct kti_listing how;
	bool shows_instances;
	bool was_complete;
};

static const char *phase_of(const struct kti_event *event)
{
	return event->kind == KTI_EVENT_BEGIN ? "begin"
	       : event->kind == KTI_EVENT_END ? "end"
					      : NULL;
}

static int64_t wall_ns(const struct kti_trace *trace, const struct kti_event *event)
{
	return trace->boot_wall_ns < 0 || event->time_ns > INT64_MAX - trace->boot_wall_ns
		       ? KTI_UNKNOWN
		       : trace->boot_wall_ns + event->time_ns;
}

static void put_args(struct kti_value *row, const struct kti_details *details)
{
	static const enum kti_value_kind kinds[] = { [KTI_ARG_UNSIGNED] = KTI_UNSIGNED,
						     [KTI_ARG_SIGNED] = KTI_SIGNED,
						     [KTI_ARG_ADDRESS] = KTI_ADDRESS };
	struct kti_value *args = kti_put(row, "args",
					 !details->text            ? KTI_NULL
					 : details->has_named_args ? KTI_RECORD
								   : KTI_LIST,
					 0);

	KTI_EACH(arg, &details->args) {
		if (arg->type == KTI_ARG_TEXT)
			kti_put_text(args, arg->name, arg->text);
		else
			kti_put(args, arg->name, kinds[arg->type], arg->number);
	}
}

static struct kti_error *emit_row(struct lister *lister, const struct item *item)
{
	struct kti_timeline *timeline = lister->timeline;
	const struct kti_event *event = &item->event;
	const struct kti_details *details = &item->details;
	struct kti_value *row = kti_row(&timeline->scratch);

	kti_put_known(row, "time_ns", event->time_ns);
	kti_put_known(row, "cpu", event->stream->cpu);
	kti_put_known(row, "tid", event->tid);
	kti_put_known(row, "pid", event->pid);
	kti_put_text(row, "name", details->thread_name);
	kti_put_text(row, "event", event->name);
	if (event->kind == KTI_EVENT_LOST)
		kti_put_known(row, "count", event->lost);
	kti_put_text(row, "phase", phase_of(event));
	kti_put(row, "error", KTI_TRUTH, details->is_error);
	kti_put_text(row, "text", details->text);
	put_args(row, details);
	kti_put_known(row, "debugid", event->debugid);
	kti_put_text(row, "file", details->file);
	kti_put(row, "line", details->line ? KTI_UNSIGNED : KTI_NULL, details->line);
	kti_put(row, "caller", details->caller ? KTI_ADDRESS : KTI_NULL, details->caller);
	kti_put_known(row, "wall_ns", wall_ns(&timeline->trace, event));
	kti_put_known(row, "delta_ns", item->delta_ns);
	kti_put(row, "complete", KTI_TRUTH, item->is_complete);
	kti_put_text(row, "instance", event->stream->instance);
	if (event->kind == KTI_EVENT_SAMPLE)
		kti_put_stack(row, &details->stack);
	return kti_emit(timeline->call, row);
}

static void show_time(const struct lister *lister, struct kti_screen *screen,
		      const struct item *item)
{
	int64_t ns = lister->how.wall ? wall_ns(&lister->timeline->trace, &item->event)
				      : item->event.time_ns;
	char day[40];

	if (lister->how.wall && ns >= 0) {
		strftime(day, sizeof(day), "%FT%T",
			 gmtime_r(&(time_t){ ns / NS_PER_SECOND }, &(struct tm){ 0 }));
		kti_print(screen, KTI_PATH, "%s.%09" PRId64 "Z ", day, ns % NS_PER_SECOND);
	} else if (!lister->how.relative) {
		kti_print(screen, KTI_PATH, "%5" PRId64 ".%09" PRId64 " ",
			  item->event.time_ns / NS_PER_SECOND, item->event.time_ns % NS_PER_SECOND);
	}
	ns = KTI_MAX(item->delta_ns, 0);
	if (lister->how.relative)
		kti_print(screen, KTI_PATH, "%+5" PRId64 ".%09" PRId64 " ", ns / NS_PER_SECOND,
			  ns % NS_PER_SECOND);
}

static void show_source(struct kti_timeline *timeline, const struct kti_details *details)
{
	struct kti_screen *screen = timeline->call->screen;
	const char *caller = kti_symbol_at(&timeline->call->target->program, details->caller,
					   &timeline->scratch);

	if (details->file)
		kti_print(screen, KTI_PATH, "  at %s:%u", details->file, details->line);
	if (caller)
		kti_print(screen, KTI_FAINT, "  from %s", caller);
	else if (details->caller)
		kti_print(screen, KTI_FAINT, "  from 0x%" PRIx64, details->caller);
}

static void show_event(const struct lister *lister, struct kti_screen *screen,
		       const struct item *item)
{
	const struct kti_event *event = &item->event;
	const struct kti_details *details = &item->details;
	size_t column = screen->column + THREAD_WIDTH;

	kti_print(screen, KTI_PLAIN, "%5" PRId64 " %s", event->tid,
		  details->thread_name ? details->thread_name : "");
	kti_tab(screen, column);
	kti_print(screen, KTI_NAME, "%s", event->name);
	if (phase_of(event))
		kti_print(screen, KTI_PLAIN, " %s", phase_of(event));
	if (details->is_error)
		kti_print(screen, KTI_ALARM, " (error)");
	if (!details->text || *details->text)
		kti_print(screen, KTI_PLAIN, ": %s",
			  details->text ? details->text : "(unreadable)");
	if (lister->how.lines)
		show_source(lister->timeline, details);
}

static void show_mark(struct lister *lister, struct kti_screen *screen, bool is_complete)
{
	bool is_first = !lister->timeline->call->rows;

	if (is_first ? !is_complete : is_complete != lister->was_complete) {
		kti_print(screen, KTI_HEADING, "%s",
			  is_complete ? "---- from here on, every CPU's events are present"
				      : "---- from here on, some CPUs' events are missing");
		kti_newline(screen);
	}
	lister->was_complete = is_complete;
}

static struct kti_error *emit(struct lister *lister, const struct item *item)
{
	struct kti_call *call = lister->timeline->call;
	struct kti_screen *screen = call->screen;
	const struct kti_event *event = &item->event;

	if (call->json)
		return emit_row(lister, item);
	KTI_TRY(kti_check_output(call));
	show_mark(lister, screen, item->is_complete);
	show_time(lister, screen, item);
	kti_print(screen, KTI_FAINT, "cpu%-2d %s%s", event->stream->cpu,
		  lister->shows_instances ? event->stream->instance : "",
		  lister->shows_instances ? ": " : "");
	if (event->kind != KTI_EVENT_LOST)
		show_event(lister, screen, item);
	else if (event->lost < 0)
		kti_print(screen, KTI_ALARM, "(events were lost here)");
	else
		kti_print(screen, KTI_ALARM, "(%" PRId64 " event%s lost here)", event->lost,
			  event->lost == 1 ? " was" : "s were");
	kti_newline(screen);
	call->rows++;
	return NULL;
}

struct kti_error *kti_list_events(struct kti_timeline *timeline, struct kti_listing how)
{
	struct kti_call *call = timeline->call;
	struct lister lister = { timeline, how,
				 timeline->instance && !strcmp(timeline->instance, "all"), false };
	KTI_VECTOR(struct item) held = { 0 };
	int64_t before_ns = KTI_UNKNOWN;

	if (how.wall && timeline->trace.boot_wall_ns < 0)
		return kti_error(KTI_ENOTFOUND, "the kernel did not record the time of day");
	for (const struct kti_event *event; (event = kti_timeline_next(timeline));) {
		struct item item = {
			.event = *event,
			.delta_ns = before_ns < 0 ? KTI_UNKNOWN : event->time_ns - before_ns,
			.is_complete = kti_merge_is_complete(&timeline->merge, event),
		};

		before_ns = event->time_ns;
		if (!how.reverse) {
			item.details = kti_timeline_describe(timeline, event);
			KTI_TRY(emit(&lister, &item));
			continue;
		}
		if (event->kind != KTI_EVENT_LOST)
			event->stream->ops->describe(event, &call->arena, &item.details);
		*KTI_PUSH(&call->arena, &held) = item;
	}
	while (held.count) {
		kti_arena_reset(&timeline->scratch);
		KTI_TRY(emit(&lister, &held.items[--held.count]));
	}
	if (!call->rows && !kti_interrupted)
		kti_report_note(call->report, "no event matches");
	return kti_check_interrupt();
}
