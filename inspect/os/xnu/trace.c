/* A kdebug trace as a stream for each CPU: of its records, or of the samples that they make up. */
#include "inspect/os/xnu/trace.h"

#include <kt/abi/thread.h>
#include <stdlib.h>
#include <string.h>

#define CONTEXT_SWITCH 0x01400000
#define STACK_HANDOFF 0x01400008

struct entry {
	uint64_t ticks;
	const uint8_t *record;
	const struct kti_xnu_who *who;
	const void *more; /* its strings, its sample, or the thread that it switches to */
};

struct stream {
	struct kti_stream stream;
	struct kti_xnu *xnu;
	bool of_samples, is_sorted;
	KTI_VECTOR(struct entry) entries;
	size_t next;
};

static bool is_switch(const struct kti_xnu *xnu, uint32_t debugid)
{
	return debugid == CONTEXT_SWITCH || (debugid == STACK_HANDOFF && !xnu->is_libkt);
}

static bool is_loss(uint32_t debugid)
{
	return KT_DEBUGID_EVENT(debugid) == KTI_XNU_LOST;
}

static bool has_frames(const struct kti_xnu_sample *sample)
{
	return sample->is_whole && (sample->kernel.count || sample->user.count);
}

static const char *name_of(struct kti_xnu *xnu, uint32_t debugid)
{
	uint32_t id = KT_DEBUGID_EVENT(debugid);
	char *name = kti_map_get(&xnu->names, NULL, id);

	if (!name)
		kti_map_add(
			&xnu->names, NULL, id,
			name = kti_arena_format(&xnu->target.program.arena, "0x%08" PRIx32, id));
	return name;
}

static enum kti_event_kind kind_of(const struct kti_xnu *xnu, uint32_t debugid)
{
	static const enum kti_event_kind kinds[4] = {
		[KT_DEBUGID_BEGIN] = KTI_EVENT_BEGIN, [KT_DEBUGID_END] = KTI_EVENT_END
	};

	return is_switch(xnu, debugid) ? KTI_EVENT_SWITCH : kinds[debugid & 3];
}

static int64_t time_of(const struct kti_kdebug *file, uint64_t ticks)
{
	return kti_timebase_is_known(file->timebase) ? kti_ticks_to_ns(file->timebase, ticks)
						     : (int64_t)ticks;
}

static void seek(struct kti_stream *base, uint64_t number)
{
	KTI_CONTAINER(base, struct stream, stream)->next = number;
}

static bool next(struct kti_stream *base, struct kti_event *event)
{
	struct stream *stream = KTI_CONTAINER(base, struct stream, stream);
	struct kti_xnu *xnu = stream->xnu;

	if (stream->next == stream->entries.count)
		return false;

	const struct entry *entry = &stream->entries.items[stream->next++];
	struct kti_kdebug_record record = kti_kdebug_record(&xnu->kdebug, entry->record);
	const struct kti_xnu_sample *sample = stream->of_samples ? entry->more : NULL;
	const struct kti_xnu_who *who = sample ? sample->who : entry->who;

	*event = (struct kti_event){ .time_ns = time_of(&xnu->kdebug, entry->ticks),
				     .stream = base,
				     .own = entry };
	if (is_loss(record.debugid)) {
		event->kind = KTI_EVENT_LOST;
		event->name = "lost";
		event->tid = event->pid = event->debugid = KTI_UNKNOWN;
		/* XNU does not count its lost events. */
		event->lost =
			xnu->is_libkt && record.args[1] ? (int64_t)record.args[1] : KTI_UNKNOWN;
		return true;
	}
	event->kind = sample ? KTI_EVENT_SAMPLE : kind_of(xnu, record.debugid);
	event->name = sample ? sample->name : name_of(xnu, record.debugid);
	event->tid = who->tid;
	event->pid = who->pid;
	event->process = who->process;
	event->debugid = record.debugid;
	return true;
}

static const char *thread_name(const struct kti_xnu_who *who)
{
	return who->name ? who->name : who->process;
}

static void describe_sample(struct kti_xnu *xnu, const struct kti_xnu_sample *sample,
			    struct kti_arena *arena, struct kti_details *details)
{
	const struct kti_xnu_task *kernel = xnu->shot ? xnu->shot->kernel : NULL;

	details->text = "";
	details->thread_name = thread_name(sample->who);
	kti_xnu_add_frames(xnu, kernel ? &kernel->space : NULL, sample->kernel,
			   !strcmp(sample->name, KTI_XNU_TIMER), arena, &details->stack);
	details->kernel_frames = details->stack.frames.count;
	kti_xnu_add_frames(xnu, sample->who->space, sample->user, true, arena, &details->stack);
	details->stack_is_cut = sample->is_cut;
	details->stack.note =
		sample->is_cut ? "a sample keeps only the innermost frames of a deep stack" : NULL;
}

static void describe_args(const struct kti_kdebug_record *record,
			  const struct kti_xnu_strings *strings, struct kti_arena *arena,
			  struct kti_details *details)
{
	const uint64_t *args = record->args;
	const char *shown[KTI_KDEBUG_ARGS];

	for (size_t i = 0; i < KTI_KDEBUG_ARGS; i++) {
		const char *text = strings ? strings->args[i] : NULL;

		*KTI_PUSH(arena, &details->args) =
			(struct kti_argument){ NULL, text ? KTI_ARG_TEXT : KTI_ARG_UNSIGNED,
					       args[i], text };
		if (strings)
			shown[i] = text ? kti_arena_format(arena, "\"%s\"", text)
					: kti_arena_format(arena, "%#" PRIx64, args[i]);
	}
	if (!strings)
		details->text =
			kti_arena_format(arena, "%#" PRIx64 " %#" PRIx64 " %#" PRIx64 " %#" PRIx64,
					 args[0], args[1], args[2], args[3]);
	else
		details->text = strings->text ? strings->text
					      : kti_arena_format(arena, "%s %s %s %s", shown[0],
								 shown[1], shown[2], shown[3]);
}

static void describe(const struct kti_event *event, struct kti_arena *arena,
		     struct kti_details *details)
{
	const struct stream *stream = KTI_CONTAINER(event->stream, struct stream, stream);
	const struct entry *entry = event->own;
	struct kti_kdebug_record record = kti_kdebug_record(&stream->xnu->kdebug, entry->record);
	const struct kti_xnu_who *to = event->kind == KTI_EVENT_SWITCH ? entry->more : NULL;

	*details = (struct kti_details){ .thread_name = thread_name(entry->who) };
	if (event->kind == KTI_EVENT_SAMPLE)
		describe_sample(stream->xnu, entry->more, arena, details);
	else
		describe_args(&record, to ? NULL : entry->more, arena, details);
	/* The first argument is why the thread was preempted, or 0 if it blocked. */
	if (to)
		details->next = (struct kti_switch){ to->tid, to->pid, thread_name(to), false,
						     record.args[0] ? KT_THREAD_RUNNABLE
								    : KT_THREAD_SLEEPING };
}

struct builder {
	struct kti_xnu_reader reader;
	const struct kti_trace *trace;
	struct kti_map by_cpu;
	struct kti_instance *instance;
	size_t unsound;
};

static struct stream *stream_of(struct builder *builder, uint32_t cpu)
{
	static const struct kti_stream_ops ops = { .seek = seek,
						   .next = next,
						   .describe = describe };
	struct stream *stream = kti_map_get(&builder->by_cpu, NULL, cpu);

	if (stream)
		return stream;
	stream = KTI_NEW(builder->reader.arena, struct stream);
	*stream = (struct stream){ .stream = { .ops = &ops,
					       .instance = builder->instance->name,
					       .cpu = (int)cpu,
					       .filled_at_ns = KTI_UNKNOWN },
				   .xnu = builder->reader.xnu,
				   .of_samples = builder->trace->wants_samples,
				   .is_sorted = true };
	if (!kti_timebase_is_known(stream->xnu->kdebug.timebase)) {
		stream->stream.scale = KTI_TICKS;
		stream->stream.clock = "ticks";
	}
	kti_map_add(&builder->by_cpu, NULL, cpu, stream);
	*KTI_PUSH(builder->reader.arena, &builder->instance->streams) = &stream->stream;
	return stream;
}

static void add_record(struct builder *builder, const uint8_t *at)
{
	struct kti_xnu_reader *reader = &builder->reader;
	struct kti_kdebug_record record = kti_kdebug_record(&reader->xnu->kdebug, at);
	struct kti_xnu_strings strings;

	if (kti_kdebug_is_filler(&record))
		return;
	if (!kti_kdebug_is_sound(&record) || time_of(&reader->xnu->kdebug, record.ticks) < 0) {
		builder->unsound++;
		reader->losses++;
		return;
	}
	reader->losses += is_loss(record.debugid);

	struct kti_xnu_speaker *speaker = kti_xnu_speaker(reader, record.tid);
	bool has_strings = kti_xnu_join_strings(reader, speaker, &record, &strings);
	struct stream *stream = stream_of(builder, record.cpu);

	if (!reader->xnu->is_libkt)
		kti_xnu_follow_threads(reader, speaker, &record, strings.text);

	struct entry entry = { record.ticks, at, speaker->who, NULL };

	if (stream->of_samples &&
	    !(entry.more = kti_xnu_join_samples(reader, speaker, &record, &strings)) &&
	    !is_loss(record.debugid))
		return;
	if (!stream->of_samples && is_switch(reader->xnu, record.debugid))
		entry.more = kti_xnu_speaker(reader, record.args[1])->who;
	else if (!stream->of_samples && has_strings && builder->trace->wants_strings)
		entry.more = memcpy(KTI_NEW(reader->arena, struct kti_xnu_strings), &strings,
				    sizeof(strings));
	stream->is_sorted &=
		!stream->entries.count || KTI_LAST(&stream->entries)->ticks <= entry.ticks;
	*KTI_PUSH(reader->arena, &stream->entries) = entry;
}

static int by_time(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return a->ticks != b->ticks ? KTI_COMPARE(a->ticks, b->ticks)
				    : KTI_COMPARE(a->record, b->record);
}

/* Returns how many had a stack that was never finished. */
static size_t drop_empty_samples(struct stream *stream)
{
	size_t kept = 0, broken = 0;

	KTI_EACH(entry, &stream->entries) {
		const struct kti_xnu_sample *sample = entry->more;

		broken += sample && sample->has_stack && !sample->is_whole;
		if (!sample || has_frames(sample))
			stream->entries.items[kept++] = *entry;
	}
	stream->entries.count = kept;
	return broken;
}

static void finish(struct builder *builder)
{
	struct kti_report *report = builder->reader.xnu->target.program.report;
	size_t broken = 0;

	KTI_EACH(base, &builder->instance->streams) {
		struct stream *stream = KTI_CONTAINER(*base, struct stream, stream);

		stream->stream.is_damaged = builder->unsound;
		broken += stream->of_samples ? drop_empty_samples(stream) : 0;
		if (!stream->is_sorted)
			KTI_SORT(&stream->entries, by_time);
	}
	if (broken)
		kti_report_note(report,
				"samples that lack some of their records were left out: %zu",
				broken);
	if (builder->reader.actions.count && !builder->reader.xnu->is_libkt)
		kti_report_note(
			report,
			"the last frame of a stack from kperf may be no caller, but the link register or the top of the stack");
	if (builder->reader.actions.count > 1)
		kti_report_note(report, "the samples of %zu kperf actions are counted together",
				builder->reader.actions.count);
	kti_xnu_reader_finish(&builder->reader);
	kti_map_free(&builder->by_cpu);
}

void kti_xnu_trace(struct kti_query *q, struct kti_trace *trace)
{
	struct kti_xnu *xnu = kti_xnu_of(kti_target_of(q));
	const struct kti_kdebug *file = &xnu->kdebug;

	if (!file->version) {
		kti_raise(q, KTI_EABSENT, "a %s has no trace", kti_target_of(q)->format);
		return;
	}

	struct builder builder = { { .xnu = xnu, .arena = q->arena },
				   trace,
				   .instance = KTI_PUSH(q->arena, &trace->instances) };

	builder.instance->name = "kdebug";
	trace->boot_wall_ns = file->boot_wall_ns;
	trace->has_processes = true;
	trace->shares_gaps = !xnu->is_libkt;
	if (!kti_timebase_is_known(file->timebase))
		kti_report_note(
			q->program->report,
			"times are in ticks, since the file does not say how long one is; give --timebase");
	if (!xnu->has_codes && !trace->wants_samples)
		kti_report_note(q->program->report,
				"events have no names: give a codes file with --codes");
	kti_xnu_reader_start(&builder.reader);
	KTI_EACH(run, &file->runs)
		for (size_t at = 0; at < run->left && !kti_interrupted; at += 8 * file->word_size)
			add_record(&builder, run->at + at);
	finish(&builder);
	if (builder.unsound)
		kti_report_damage(q->program->report,
				  kti_error(KTI_ECORRUPT, "corrupt records were left out: %zu",
					    builder.unsound));
	kti_check(q, kti_interrupted ? kti_check_interrupt() : kti_xnu_damage(kti_target_of(q)));
}
