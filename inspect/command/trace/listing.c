/* Events, one to a line. A trace can have millions, so the text is not made by way of rows. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "inspect/base/buffer.h"
#include "inspect/base/text.h"
#include "inspect/command/crash/fields.h"
#include "inspect/command/live/live.h"
#include "inspect/command/trace/timeline.h"

#define NS_PER_SECOND 1000000000
#define THREAD_WIDTH 22
#define MAX_PENDING 512
/* --reverse holds this many events at once, or this many for each stream if that is more. */
#define LEAST_BATCH 1024
#define BATCH_FOR_EACH 256

struct item {
	struct kti_event event;
	struct kti_details details;
	int64_t delta_ns;    /* since the event before it; negative for the first */
	uint64_t stopped_ns; /* of that, by a debugger */
	bool is_complete;
};

struct lister {
	struct kti_timeline *timeline;
	struct kti_listing how;
	bool shows_instances;
	size_t origin_width;        /* 0 if there is only one */
	bool has_cpus, has_threads; /* with rings of their own */
	bool was_complete, has_ended;
	struct kti_buffer pending; /* the start of a line, which is quicker written in one piece */
	int64_t before_ns;
	struct kti_screen *screen; /* the call's, or one that writes to `line` */
	char *line;
	size_t line_len;
};

static const char *phase_of(const struct kti_event *event)
{
	return event->kind == KTI_EVENT_BEGIN ? "begin"
	       : event->kind == KTI_EVENT_END ? "end"
					      : NULL;
}

static int64_t wall_ns(const struct kti_trace *trace, const struct kti_event *event)
{
	const struct kti_stream *stream = event->stream;
	struct kti_wall_clock shared = { .is_known = true, .lag_ns = trace->boot_wall_ns };

	/* Merged traces share one time of boot, so that their times of day keep their order. But
	 * one of ftrace's clocks that was not moved to match the others has its own. */
	bool is_apart = stream->wall && stream->wall->is_known && !stream->shift_ns &&
			strcmp(stream->clock, "mono") != 0;

	return trace->boot_wall_ns >= 0 && stream->scale == KTI_NS_SINCE_BOOT && !is_apart
		       ? kti_wall_time(&shared, event->time_ns)
		       : kti_wall_time(stream->wall, event->time_ns - stream->shift_ns);
}

static struct kti_error *check_wall(const struct kti_timeline *timeline)
{
	bool is_known = timeline->trace.boot_wall_ns >= 0;

	KTI_EACH(stream, &timeline->merge.streams) {
		if (!(*stream)->wall || !(*stream)->wall->is_known)
			continue;
		is_known = true;
		kti_note_wall_doubts(timeline->call->report, (*stream)->wall);
	}
	return is_known ? NULL
			: kti_error(KTI_ENOTFOUND, "the trace does not have the time of day");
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

/* `line` is the event as text, for show_row, or NULL. */
static struct kti_error *emit_row(struct lister *lister, const struct item *item, const char *line)
{
	struct kti_timeline *timeline = lister->timeline;
	const struct kti_event *event = &item->event;
	const struct kti_details *details = &item->details;
	struct kti_value *row = kti_row(&timeline->scratch);
	enum kti_time_scale scale = event->stream->scale;

	kti_put_known(row, "time_ns", scale == KTI_NS_SINCE_BOOT ? event->time_ns : KTI_UNKNOWN);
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
	kti_put_known(row, "delta_ns", scale == KTI_TICKS ? KTI_UNKNOWN : item->delta_ns);
	if (item->stopped_ns)
		kti_put(row, "stopped_ns", KTI_UNSIGNED, item->stopped_ns);
	kti_put(row, "complete", KTI_TRUTH, item->is_complete);
	kti_put_text(row, "instance", event->stream->instance);
	kti_put_text(row, "origin", event->stream->origin->name);
	kti_put_text(row, "target", event->stream->origin->path);
	if (event->stream->clock) {
		kti_put_text(row, "clock", event->stream->clock);
		kti_put_known(row, "timestamp", event->time_ns - event->stream->shift_ns);
		kti_put_text(row, "context", details->context);
		kti_put_text(row, "reason", details->reason);
	}
	if (event->kind == KTI_EVENT_SAMPLE)
		kti_put_stack(row, &details->stack);
	row->text = line;
	return kti_emit(timeline->call, row);
}

static void flush(struct lister *lister, enum kti_style style)
{
	kti_write(lister->screen, style, lister->pending.start, kti_buffer_len(&lister->pending));
	lister->pending.at = lister->pending.start;
}

static void end_part(struct lister *lister, enum kti_style style)
{
	kti_buffer_char(&lister->pending, ' ');
	if (lister->screen->colour)
		flush(lister, style);
}

static void show_time(struct lister *lister, struct kti_screen *screen, const struct item *item)
{
	int64_t ns = lister->how.wall ? wall_ns(&lister->timeline->trace, &item->event)
				      : item->event.time_ns;
	uint64_t time = (uint64_t)item->event.time_ns;
	char day[40];

	if (lister->how.wall && ns >= 0) {
		strftime(day, sizeof(day), "%FT%T",
			 gmtime_r(&(time_t){ ns / NS_PER_SECOND }, &(struct tm){ 0 }));
		kti_print(screen, KTI_PATH, "%s.%09" PRId64 "Z ", day, ns % NS_PER_SECOND);
	} else if (item->event.stream->scale == KTI_TICKS) {
		kti_print(screen, KTI_PATH, "%15" PRIu64 " ", time);
	} else if (!lister->how.relative) {
		kti_buffer_number(&lister->pending, time / NS_PER_SECOND, 10, 5, ' ');
		kti_buffer_char(&lister->pending, '.');
		kti_buffer_number(&lister->pending, time % NS_PER_SECOND, 10, 9, '0');
		end_part(lister, KTI_PATH);
	}
	ns = KTI_MAX(item->delta_ns, 0);
	if (lister->how.relative)
		kti_print(screen, KTI_PATH, "%+5" PRId64 ".%09" PRId64 " ", ns / NS_PER_SECOND,
			  ns % NS_PER_SECOND);
}

static void show_ring(struct lister *lister, struct kti_screen *screen,
		      const struct kti_stream *stream)
{
	if (lister->origin_width) {
		flush(lister, KTI_PLAIN);
		kti_print(screen, KTI_HEADING, "%-*s ", (int)lister->origin_width,
			  stream->origin->name);
	}
	if (stream->cpu >= 0) {
		kti_buffer_text(&lister->pending, "cpu");
		kti_buffer_number(&lister->pending, (uint64_t)stream->cpu, 10, 0, 0);
		if (stream->cpu < 10)
			kti_buffer_char(&lister->pending, ' ');
		end_part(lister, KTI_FAINT);
	} else if (lister->has_cpus) {
		kti_buffer_text(&lister->pending, "      ");
	}
	if (lister->shows_instances) {
		flush(lister, KTI_PLAIN);
		kti_print(screen, KTI_FAINT, "%s: ", stream->instance);
	}
}

static void show_thread(struct lister *lister, struct kti_screen *screen, int64_t tid,
			const char *name)
{
	struct kti_buffer *pending = &lister->pending;
	size_t column = screen->column + kti_buffer_len(pending) + THREAD_WIDTH, len = strlen(name);

	kti_buffer_number(pending, (uint64_t)tid, 10, 5, ' ');
	kti_buffer_char(pending, ' ');
	if (len < THREAD_WIDTH && kti_printable_len(name, len) == len) {
		kti_buffer_add(pending, name, len);
	} else { /* Only the screen knows how wide it is. */
		flush(lister, KTI_PLAIN);
		kti_write(screen, KTI_PLAIN, name, len);
	}
	kti_buffer_fill(pending, ' ',
			KTI_MAX((ptrdiff_t)(column - screen->column - kti_buffer_len(pending)), 1));
}

/* An event's later lines are indented, so that none can pass for another event. */
static void show_whole_text(struct kti_screen *screen, const char *text)
{
	size_t column = screen->column, len = 0;

	while (screen->colour && kti_is_name_char(text[len]))
		len++;
	if (len)
		kti_write(screen, KTI_NAME, text, len);
	for (text += len;; text += len + 1) {
		len = (size_t)(strchrnul(text, '\n') - text);
		kti_write(screen, KTI_PLAIN, text, len);
		if (!text[len])
			return;
		kti_newline(screen);
		kti_tab(screen, column);
	}
}

static void show_source(struct kti_timeline *timeline, struct kti_screen *screen,
			struct kti_target *target, const struct kti_details *details)
{
	const char *caller = kti_symbol_at(&target->program, details->caller, &timeline->scratch);

	if (details->file)
		kti_print(screen, KTI_PATH, "  at %s:%u", details->file, details->line);
	if (caller)
		kti_print(screen, KTI_FAINT, "  from %s", caller);
	else if (details->caller)
		kti_print(screen, KTI_FAINT, "  from 0x%" PRIx64, details->caller);
}

/* False, with nothing added, unless the text is one line and fits. */
static bool add_line(struct kti_buffer *pending, const char *text)
{
	size_t len = (size_t)(strchrnul(text, '\n') - text);

	if (text[len] || len > (size_t)(pending->end - pending->at))
		return false;
	kti_buffer_add(pending, text, len);
	return true;
}

static void show_event(struct lister *lister, struct kti_screen *screen, const struct item *item)
{
	const struct kti_event *event = &item->event;
	const struct kti_details *details = &item->details;

	show_thread(lister, screen, event->tid, details->thread_name ? details->thread_name : "");
	if (details->text_is_whole && !screen->colour &&
	    add_line(&lister->pending, details->text)) {
		flush(lister, KTI_PLAIN);
		return;
	}
	flush(lister, KTI_PLAIN);
	if (details->text_is_whole) {
		show_whole_text(screen, details->text);
		return;
	}
	kti_print(screen, KTI_NAME, "%s", event->name);
	if (phase_of(event))
		kti_print(screen, KTI_PLAIN, " %s", phase_of(event));
	if (details->is_error)
		kti_print(screen, KTI_ALARM, " (error)");
	if (!details->text || *details->text)
		kti_print(screen, KTI_PLAIN, ": %s",
			  details->text ? details->text : "(unreadable)");
	if (lister->how.lines)
		show_source(lister->timeline, screen, event->stream->origin->target, details);
}

static void show_gap(struct lister *lister, struct kti_screen *screen, const struct kti_event *gap)
{
	int64_t lost = gap->lost;

	if (gap->tid >= 0)
		show_thread(lister, screen, gap->tid, "");
	flush(lister, KTI_PLAIN);
	if (lost < 0)
		kti_print(screen, KTI_ALARM, "(events were lost here)");
	else
		kti_print(screen, KTI_ALARM, "(%" PRId64 " event%s lost here)", lost,
			  lost == 1 ? " was" : "s were");
}

static void show_mark(struct lister *lister, struct kti_screen *screen, bool is_complete)
{
	bool is_first = !lister->timeline->call->rows;

	if (is_first ? !is_complete : is_complete != lister->was_complete) {
		kti_print(screen, KTI_HEADING,
			  is_complete ? "---- from here on, every %s's events are present"
				      : "---- from here on, some %ss' events are missing",
			  !lister->has_threads ? "CPU"
			  : lister->has_cpus   ? "ring"
					       : "thread");
		kti_newline(screen);
	}
	lister->was_complete = is_complete;
}

static void show_stop(struct kti_screen *screen, uint64_t ns)
{
	if (!ns)
		return;
	kti_print(screen, KTI_FAINT, "---- stopped by a debugger for %" PRIu64 ".%09" PRIu64 " s",
		  ns / NS_PER_SECOND, ns % NS_PER_SECOND);
	kti_newline(screen);
}

static void show_item(struct lister *lister, struct kti_screen *screen, const struct item *item)
{
	show_time(lister, screen, item);
	show_ring(lister, screen, item->event.stream);
	if (item->event.kind == KTI_EVENT_LOST)
		show_gap(lister, screen, &item->event);
	else
		show_event(lister, screen, item);
	kti_newline(screen);
}

/* A row that has come through a pipeline carries its line, which a screen has made safe already. */
static void show_row(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	fputs(row->text, screen->file);
}

static struct kti_error *emit(struct lister *lister, const struct item *item)
{
	struct kti_call *call = lister->timeline->call;
	struct kti_screen *screen = lister->screen;

	if (call->json)
		return emit_row(lister, item, NULL);
	if (screen != call->screen) {
		rewind(screen->file);
		show_item(lister, screen, item);
		if (fputc('\0', screen->file) == EOF || fflush(screen->file))
			kti_out_of_memory();
		return emit_row(lister, item, lister->line);
	}
	KTI_TRY(kti_check_output(call));
	show_stop(screen, lister->how.reverse ? 0 : item->stopped_ns);
	show_mark(lister, screen, item->is_complete);
	show_item(lister, screen, item);
	show_stop(screen, lister->how.reverse ? item->stopped_ns : 0);
	call->rows++;
	return NULL;
}

static void fill_item(struct lister *lister, const struct kti_event *event, struct kti_arena *arena,
		      struct item *item)
{
	item->event = *event;
	item->delta_ns = lister->before_ns < 0 ? KTI_UNKNOWN : event->time_ns - lister->before_ns;
	item->stopped_ns = kti_stopped_since(lister->before_ns, event);
	item->is_complete = kti_merge_is_complete(&lister->timeline->merge, event);
	lister->before_ns = event->time_ns;
	kti_describe(event, !kti_rows_are_data(lister->timeline->call), arena, &item->details);
}

static struct kti_error *list(struct lister *lister)
{
	struct kti_timeline *timeline = lister->timeline;
	struct item item;

	for (const struct kti_event *event; (event = kti_timeline_next(timeline));) {
		kti_arena_reset(&timeline->scratch);
		fill_item(lister, event, &timeline->scratch, &item);
		KTI_TRY(emit(lister, &item));
	}
	return kti_check_interrupt();
}

struct batch {
	struct kti_merge_mark first;
	int64_t before_ns;
	size_t count;
};

static struct kti_error *reverse_batch(struct lister *lister, const struct batch *batch,
				       struct item *items)
{
	struct kti_timeline *timeline = lister->timeline;
	struct kti_arena texts = { 0 };
	struct kti_error *err = NULL;
	size_t count = 0;

	kti_merge_seek(&timeline->merge, &batch->first);
	lister->before_ns = batch->before_ns;
	for (const struct kti_event *event;
	     count < batch->count && (event = kti_timeline_next(timeline));)
		fill_item(lister, event, &texts, &items[count++]);
	while (count && !err) {
		kti_arena_reset(&timeline->scratch);
		err = emit(lister, &items[--count]);
	}
	kti_arena_free(&texts);
	return err;
}

/* Rings can only be read forwards. One pass marks where each batch begins, and the batches are then
 * read again, from the last to the first. */
static struct kti_error *list_reversed(struct lister *lister)
{
	struct kti_timeline *timeline = lister->timeline;
	struct kti_arena *arena = &timeline->call->arena;
	size_t most = KTI_MAX(LEAST_BATCH, BATCH_FOR_EACH * timeline->merge.streams.count);
	KTI_VECTOR(struct batch) batches = { 0 };

	for (const struct kti_event *event; (event = kti_timeline_next(timeline));) {
		if (!batches.count || KTI_LAST(&batches)->count == most)
			*KTI_PUSH(arena, &batches) =
				(struct batch){ kti_merge_mark(&timeline->merge, arena),
						lister->before_ns, 0 };
		KTI_LAST(&batches)->count++;
		lister->before_ns = event->time_ns;
	}

	struct item *items =
		kti_arena_alloc(arena, batches.count ? batches.items->count : 0, sizeof(*items));

	while (batches.count && !kti_interrupted)
		KTI_TRY(reverse_batch(lister, &batches.items[--batches.count], items));
	return kti_check_interrupt();
}

static struct kti_error *list_more(void *arg)
{
	struct lister *lister = arg;
	bool any_runs = kti_timeline_go_on(lister->timeline);

	KTI_TRY(list(lister));
	lister->has_ended = !any_runs;
	return any_runs ? NULL : kti_error(KTI_EINTERRUPTED, "there is nothing left to follow");
}

/* A kernel behind a link runs only while it alone is waited for, and a core would repeat itself. */
static struct kti_error *check_following(const struct kti_origins *origins)
{
	KTI_EACH(origin, &origins->all)
		if (origins->paths.count &&
		    !((*origin)->target->live && (*origin)->target->live->is_local))
			return kti_error(
				KTI_EFAILED,
				"only processes and /dev/kt can be followed together, and %s is neither",
				(*origin)->path);
	return NULL;
}

struct kti_error *kti_list_events(struct kti_timeline *timeline, struct kti_listing how)
{
	struct kti_call *call = timeline->call;
	char pending[MAX_PENDING];
	struct lister lister = {
		.timeline = timeline,
		.how = how,
		.shows_instances = timeline->instance && !strcmp(timeline->instance, "all"),
		.pending = KTI_BUFFER(pending),
		.before_ns = KTI_UNKNOWN,
		.screen = call->screen,
	};

	KTI_EACH(stream, &timeline->merge.streams) {
		*((*stream)->cpu < 0 ? &lister.has_threads : &lister.has_cpus) = true;
		if (timeline->is_merged)
			lister.origin_width =
				KTI_MAX(lister.origin_width, strlen((*stream)->origin->name));
	}
	lister.how.wall |= timeline->origins.paths.count && !how.relative;
	if (how.follow_ms)
		KTI_TRY(check_following(&timeline->origins));
	if (how.wall)
		KTI_TRY(check_wall(timeline));
	if (how.relative)
		KTI_TRY(kti_timeline_need_time(timeline, "--relative"));

	struct kti_screen lines = { .colour = call->screen->colour };

	if (!call->json && kti_rows_are_data(call)) {
		if (!(lines.file = open_memstream(&lister.line, &lister.line_len)))
			kti_out_of_memory();
		lister.screen = &lines;
		call->show = show_row;
	}

	struct kti_error *err = how.reverse ? list_reversed(&lister) : list(&lister);

	if (!err && how.follow_ms)
		err = kti_follow_target(call, how.follow_ms, list_more, &lister);
	if (lines.file)
		fclose(lines.file);
	free(lister.line);
	if (err && !lister.has_ended)
		return err;
	kti_error_free(err);
	if (!call->rows)
		kti_report_note(call->report, "no event matches");
	return NULL;
}
