/* Perfetto's own format: switches as ftrace's, which make its CPU tracks, and a track of slices
 * for each thread. */
#include <kt/abi/thread.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/command/trace/protobuf.h"
#include "inspect/command/trace/timeline.h"
#include "inspect/model/pairs.h"

/* The numbers of the fields, by message. */
/* clang-format off */
enum { TRACE_PACKET = 1 };
enum { PACKET_FTRACE = 1, PACKET_CLOCKS = 6, PACKET_TIME = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11,
       PACKET_SYSTEM = 45, PACKET_TRACK = 60 };
enum { SYSTEM_UTSNAME = 1, UTSNAME_SYSTEM = 1, UTSNAME_RELEASE = 3 };
enum { CLOCKS_CLOCK = 1, CLOCK_ID = 1, CLOCK_TIME = 2, CLOCK_WALL = 1, CLOCK_BOOT = 6 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum { EVENT_ANNOTATION = 4, EVENT_TYPE = 9, EVENT_TRACK = 11, EVENT_NAME = 23, EVENT_SOURCE = 33 };
enum { SOURCE_FILE = 2, SOURCE_LINE = 4 };
enum { NOTE_UNSIGNED = 3, NOTE_SIGNED = 4, NOTE_TEXT = 6, NOTE_ADDRESS = 7, NOTE_NAME = 10 };
enum { BUNDLE_CPU = 1, BUNDLE_EVENT = 2, FTRACE_TIME = 1, FTRACE_PID = 2, FTRACE_SWITCH = 4 };
enum { PREV_NAME = 1, PREV_TID = 2, PREV_PRIORITY = 3, PREV_STATE = 4, NEXT_NAME = 5, NEXT_TID = 6,
       NEXT_PRIORITY = 7 };
enum type { SLICE_BEGIN = 1, SLICE_END = 2, INSTANT = 3 };
/* clang-format on */

/* Perfetto keeps pid 0 for idle threads. */
#define KERNEL_PID INT32_MAX
#define STOPS_TRACK ((uint64_t)1 << 62)
#define STOP_NAME "Stopped by a debugger"

struct writer {
	struct kti_timeline *timeline;
	struct kti_strands strands;
	struct kti_map idle_tids, named_pids;
	struct kti_proto out;
	size_t packet, event, count;
	struct kti_map stops_written;
	FILE *file;
};

static void begin_packet(struct writer *writer)
{
	writer->packet = kti_proto_begin(&writer->out, TRACE_PACKET);
	kti_proto_number(&writer->out, PACKET_SEQUENCE, 1);
}

static void end_packet(struct writer *writer)
{
	kti_proto_end(&writer->out, writer->packet);
	fwrite(writer->out.bytes, 1, writer->out.len, writer->file);
	writer->out.len = 0;
}

static void write_clocks(struct writer *writer, uint64_t boot_wall_ns)
{
	struct kti_proto *out = &writer->out;

	begin_packet(writer);

	size_t clocks = kti_proto_begin(out, PACKET_CLOCKS);

	for (int is_wall = 0; is_wall < 2; is_wall++) {
		size_t clock = kti_proto_begin(out, CLOCKS_CLOCK);

		kti_proto_number(out, CLOCK_ID, is_wall ? CLOCK_WALL : CLOCK_BOOT);
		kti_proto_number(out, CLOCK_TIME, is_wall ? boot_wall_ns : 0);
		kti_proto_end(out, clock);
	}
	kti_proto_end(out, clocks);
	end_packet(writer);
}

/* What the bits of a thread's state mean depends on the release. */
static void write_release(struct writer *writer, const char *release)
{
	struct kti_proto *out = &writer->out;

	begin_packet(writer);

	size_t system = kti_proto_begin(out, PACKET_SYSTEM),
	       names = kti_proto_begin(out, SYSTEM_UTSNAME);

	kti_proto_text(out, UTSNAME_SYSTEM, "Linux");
	kti_proto_text(out, UTSNAME_RELEASE, release);
	kti_proto_end(out, names);
	kti_proto_end(out, system);
	end_packet(writer);
}

static void announce_process(struct writer *writer, uint64_t pid, const char *name)
{
	struct kti_proto *out = &writer->out;

	if (!kti_map_add(&writer->named_pids, NULL, pid, writer))
		return;
	begin_packet(writer);

	size_t track = kti_proto_begin(out, PACKET_TRACK);

	kti_proto_number(out, TRACK_UUID, UINT64_MAX - (pid == KERNEL_PID ? 0 : pid));

	size_t process = kti_proto_begin(out, TRACK_PROCESS);

	kti_proto_number(out, PROCESS_PID, pid);
	kti_proto_text(out, PROCESS_NAME, name);
	kti_proto_end(out, process);
	kti_proto_end(out, track);
	end_packet(writer);
}

static void announce(struct writer *writer, struct kti_strand *strand, int cpu, const char *name)
{
	int64_t pid = strand->pid < 0 ? strand->tid : strand->pid ? strand->pid : KERNEL_PID;
	struct kti_proto *out = &writer->out;

	if (pid == KERNEL_PID)
		announce_process(writer, KERNEL_PID, "kernel");
	begin_packet(writer);

	size_t track = kti_proto_begin(out, PACKET_TRACK);

	kti_proto_number(out, TRACK_UUID, strand->number);
	if (strand->tid > 0) {
		size_t thread = kti_proto_begin(out, TRACK_THREAD);

		kti_proto_number(out, THREAD_PID, (uint64_t)pid);
		kti_proto_number(out, THREAD_TID, (uint64_t)strand->tid);
		kti_proto_text(out, THREAD_NAME, name);
		kti_proto_end(out, thread);
	} else {
		kti_proto_text(out, TRACK_NAME,
			       cpu < 0 ? "Lost events"
				       : kti_arena_format(writer->strands.arena, "CPU %d", cpu));
	}
	kti_proto_end(out, track);
	end_packet(writer);
	strand->is_announced = true;
}

static void annotate(struct kti_proto *out, const char *name, struct kti_argument arg)
{
	static const unsigned fields[] = { [KTI_ARG_UNSIGNED] = NOTE_UNSIGNED,
					   [KTI_ARG_SIGNED] = NOTE_SIGNED,
					   [KTI_ARG_ADDRESS] = NOTE_ADDRESS };
	size_t note = kti_proto_begin(out, EVENT_ANNOTATION);

	kti_proto_text(out, NOTE_NAME, name);
	if (arg.type == KTI_ARG_TEXT)
		kti_proto_text(out, NOTE_TEXT, arg.text ? arg.text : "(null)");
	else
		kti_proto_number(out, fields[arg.type], arg.number);
	kti_proto_end(out, note);
}

static void annotate_text(struct kti_proto *out, const char *name, const char *text)
{
	if (text && *text)
		annotate(out, name, (struct kti_argument){ .type = KTI_ARG_TEXT, .text = text });
}

/* An end's annotations join those of its begin, so they have names of their own. */
static void put_details(struct writer *writer, const struct kti_event *event,
			const struct kti_details *details, const char *prefix)
{
	struct kti_arena *scratch = &writer->timeline->scratch;
	struct kti_proto *out = &writer->out;

	annotate_text(out, *prefix ? "end_text" : "text", details->text);
	annotate_text(out, "error", details->is_error ? "yes" : NULL);
	if (writer->timeline->is_merged && !*prefix)
		annotate_text(out, "origin", event->stream->origin->name);
	if (event->stream->cpu >= 0)
		annotate(out, *prefix ? "end_cpu" : "cpu",
			 (struct kti_argument){ .number = (uint64_t)event->stream->cpu });
	if (event->kind == KTI_EVENT_LOST && event->lost >= 0)
		annotate(out, "count", (struct kti_argument){ .number = (uint64_t)event->lost });
	KTI_EACH(arg, &details->args)
		annotate(out,
			 arg->name && !*prefix ? arg->name
			 : arg->name ? kti_arena_format(scratch, "%s%s", prefix, arg->name)
				     : kti_arena_format(scratch, "%sarg%td", prefix,
							arg - details->args.items),
			 *arg);
	if (details->file && !*prefix) {
		size_t source = kti_proto_begin(out, EVENT_SOURCE);

		kti_proto_text(out, SOURCE_FILE, details->file);
		kti_proto_number(out, SOURCE_LINE, details->line);
		kti_proto_end(out, source);
	}
}

static void begin_event(struct writer *writer, const struct kti_strand *strand, int64_t time_ns,
			enum type type, const char *name)
{
	begin_packet(writer);
	kti_proto_number(&writer->out, PACKET_TIME, (uint64_t)time_ns);
	writer->event = kti_proto_begin(&writer->out, PACKET_EVENT);
	kti_proto_number(&writer->out, EVENT_TYPE, type);
	kti_proto_number(&writer->out, EVENT_TRACK, strand->number);
	kti_proto_text(&writer->out, EVENT_NAME, type == SLICE_END ? NULL : name);
}

static void end_event(struct writer *writer)
{
	kti_proto_end(&writer->out, writer->event);
	end_packet(writer);
}

static void write_event(struct writer *writer, struct kti_strand *strand,
			const struct kti_event *event, enum type type)
{
	struct kti_details details = kti_timeline_describe(writer->timeline, event);

	if (event->stream->origin->trace.process && event->pid > 0)
		announce_process(writer, (uint64_t)event->pid, event->process);
	if (!strand->is_announced)
		announce(writer, strand, event->stream->cpu, details.thread_name);
	begin_event(writer, strand, event->time_ns, type,
		    type == INSTANT ? event->name : kti_interval_of(event));
	put_details(writer, event, &details, type == SLICE_END ? "end_" : "");
	if (type == INSTANT && (event->kind == KTI_EVENT_BEGIN || event->kind == KTI_EVENT_END))
		annotate_text(&writer->out, "unpaired",
			      event->kind == KTI_EVENT_END ? "end" : "begin");
	end_event(writer);
	writer->count += event->kind != KTI_EVENT_LOST;
}

/* Begin or end the open slices from `first` on, where no event does. */
static void write_edges(struct writer *writer, const struct kti_strand *strand, size_t first,
			int64_t time_ns, enum type type, const char *why)
{
	for (size_t i = first; i < strand->open.count; i++) {
		if (!strand->open.items[i].is_selected)
			continue;
		begin_event(writer, strand, time_ns, type, strand->open.items[i].name);
		annotate_text(&writer->out, type == SLICE_END ? "ends_early" : "continues", why);
		end_event(writer);
	}
}

/* Slices must nest, so those that outlast this one are cut in two. */
static void end_slice(struct writer *writer, struct kti_strand *strand, struct kti_begun *begun,
		      const struct kti_event *event)
{
	static const char why[] = "it overlaps the end of another slice";
	size_t index = (size_t)(begun - strand->open.items);
	bool is_written = begun->is_selected;

	kti_strand_remove(strand, begun);
	if (!is_written)
		return;
	write_edges(writer, strand, index, event->time_ns, SLICE_END, why);
	write_event(writer, strand, event, SLICE_END);
	write_edges(writer, strand, index, event->time_ns, SLICE_BEGIN, why);
}

static uint64_t linux_state(unsigned state)
{
	static const uint8_t states[] = { [KT_THREAD_SLEEPING] = 1,
					  [KT_THREAD_BLOCKED] = 2,
					  [KT_THREAD_STOPPED] = 4,
					  [KT_THREAD_EXITED] = 16 };

	return state < KTI_COUNT(states) ? states[state] : 0;
}

/* To Perfetto, an idle thread is one whose tid is 0. */
static void write_switch(struct writer *writer, const struct kti_event *event)
{
	struct kti_details details = kti_timeline_describe(writer->timeline, event);
	uint64_t tid = kti_map_get(&writer->idle_tids, NULL, (uint64_t)event->tid)
			       ? 0
			       : (uint64_t)event->tid;
	struct kti_proto *out = &writer->out;

	if (details.next.tid < 0)
		return;
	begin_packet(writer);

	size_t bundle = kti_proto_begin(out, PACKET_FTRACE);

	kti_proto_number(out, BUNDLE_CPU, (uint64_t)event->stream->cpu);

	size_t ftrace = kti_proto_begin(out, BUNDLE_EVENT);

	kti_proto_number(out, FTRACE_TIME, (uint64_t)event->time_ns);
	kti_proto_number(out, FTRACE_PID, tid);

	size_t fields = kti_proto_begin(out, FTRACE_SWITCH);
	const struct kti_linux_switch *exact = details.linux_switch;

	kti_proto_text(out, PREV_NAME, exact ? exact->left_name : details.thread_name);
	kti_proto_number(out, PREV_TID, tid);
	kti_proto_number(out, PREV_STATE,
			 exact ? exact->left_state : linux_state(details.next.left_state));
	if (exact) {
		kti_proto_number(out, PREV_PRIORITY, (uint64_t)exact->left_priority);
		kti_proto_number(out, NEXT_PRIORITY, (uint64_t)exact->next_priority);
	}
	kti_proto_text(out, NEXT_NAME, details.next.name);
	kti_proto_number(out, NEXT_TID, details.next.is_idle ? 0 : (uint64_t)details.next.tid);
	kti_proto_end(out, fields);
	kti_proto_end(out, ftrace);
	kti_proto_end(out, bundle);
	end_packet(writer);
	writer->count++;
}

static void abandon(struct writer *writer, struct kti_strand *strand, const struct kti_event *event,
		    const char *why)
{
	write_edges(writer, strand, 0, event->time_ns, SLICE_END, why);
	strand->open.count = 0;
}

/* A track of its own has the stops from the kernel's first event on. */
static void write_stops(struct writer *writer, const struct kti_event *first)
{
	const struct kti_stops *stops = first->stream->stops;
	int64_t shift_ns = first->stream->shift_ns;

	if (!stops || !stops->all.count ||
	    !kti_map_add(&writer->stops_written, NULL, (uintptr_t)stops, writer))
		return;

	struct kti_strand strand = { .number = STOPS_TRACK + writer->stops_written.count };

	begin_packet(writer);

	size_t track = kti_proto_begin(&writer->out, PACKET_TRACK);

	kti_proto_number(&writer->out, TRACK_UUID, strand.number);
	kti_proto_text(&writer->out, TRACK_NAME, STOP_NAME);
	kti_proto_end(&writer->out, track);
	end_packet(writer);
	KTI_EACH(stop, &stops->all) {
		if ((int64_t)stop->began_ns < first->time_ns - shift_ns)
			continue;
		begin_event(writer, &strand, (int64_t)(stop->began_ns + (uint64_t)shift_ns),
			    SLICE_BEGIN, STOP_NAME);
		end_event(writer);
		begin_event(writer, &strand, (int64_t)(stop->ended_ns + (uint64_t)shift_ns),
			    SLICE_END, NULL);
		end_event(writer);
	}
}

static void write_any(struct writer *writer, const struct kti_event *event, bool is_selected)
{
	struct kti_strand *strand = kti_strand_of(&writer->strands, event);
	bool can_pair = kti_merge_can_pair(&writer->timeline->merge, event);
	struct kti_begun *begun =
		can_pair && event->kind == KTI_EVENT_END ? kti_strand_find(strand, event) : NULL;
	bool begins = can_pair && event->kind == KTI_EVENT_BEGIN;

	if (is_selected)
		write_stops(writer, event);
	for (size_t i = 0; kti_event_breaks_pairs(event) && i < writer->strands.all.count; i++)
		if (kti_strand_is_broken_by(writer->strands.all.items[i], event))
			abandon(writer, writer->strands.all.items[i], event,
				"events are missing, so its end is not known");
	if (event->is_outermost)
		abandon(writer, strand, event, "its end was not traced");
	if (begins)
		*KTI_PUSH(writer->strands.arena, &strand->open) =
			(struct kti_begun){ kti_interval_of(event), event->time_ns, is_selected };
	if (begun)
		end_slice(writer, strand, begun, event);
	else if (is_selected && event->kind == KTI_EVENT_SWITCH)
		write_switch(writer, event);
	else if (is_selected)
		write_event(writer, strand, event, begins ? SLICE_BEGIN : INSTANT);
}

static void find_idle_threads(struct writer *writer)
{
	struct kti_timeline *timeline = writer->timeline;

	for (const struct kti_event *event; (event = kti_merge_next(&timeline->merge));) {
		if (event->kind != KTI_EVENT_SWITCH)
			continue;

		struct kti_switch next = kti_timeline_describe(timeline, event).next;

		if (next.is_idle)
			kti_map_add(&writer->idle_tids, NULL, (uint64_t)next.tid, writer);
	}
	kti_timeline_rewind(timeline);
}

struct kti_error *kti_export_perfetto(struct kti_timeline *timeline, const char *path)
{
	struct writer writer = { .timeline = timeline, .strands.arena = &timeline->call->arena };
	const struct kti_target *linux_target = NULL;
	struct kti_output output;
	bool is_selected;

	KTI_TRY(kti_timeline_need_time(timeline, "perfetto"));
	KTI_TRY(kti_output_open(timeline->call, path, KTI_OUTPUT_BYTES, &output));
	writer.file = output.file;
	KTI_EACH(origin, &timeline->origins.all)
		if (!strcmp((*origin)->target->kernel, "linux"))
			linux_target = (*origin)->target;
	if (linux_target)
		write_release(&writer, linux_target->release);
	else
		find_idle_threads(&writer);
	if (timeline->trace.boot_wall_ns >= 0)
		write_clocks(&writer, (uint64_t)timeline->trace.boot_wall_ns);
	for (const struct kti_event *event;
	     (event = kti_timeline_next_any(timeline, &is_selected));)
		write_any(&writer, event, is_selected);
	free(writer.out.bytes);
	kti_map_free(&writer.idle_tids);
	kti_map_free(&writer.stops_written);
	kti_map_free(&writer.named_pids);
	kti_map_free(&writer.strands.by_thread);
	return kti_output_finish(timeline->call, &output, writer.count, "event");
}
