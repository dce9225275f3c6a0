/* A ring's records as events. */
#include "inspect/os/linux/ftrace/ftrace.h"

/* The tracer's clocks and the one that dates a task's start agree at least this well. */
#define CLOCK_SLACK_NS 1000000000

static struct kti_ftrace_stream *stream_of(struct kti_stream *public)
{
	return KTI_CONTAINER(public, struct kti_ftrace_stream, public);
}

static unsigned id_of(const struct kti_ftrace *ftrace, struct kti_cursor record)
{
	return (unsigned)kti_decode(record.at + ftrace->header.type, 2, record.big_endian);
}

static bool is_known(const struct kti_ftrace_ring *ring, struct kti_cursor record)
{
	const struct kti_ftrace *ftrace =
		KTI_CONTAINER(ring, struct kti_ftrace_stream, ring)->ftrace;
	const struct kti_ftrace_type *type = ftrace->types[id_of(ftrace, record)];

	return type && type->address;
}

static struct kti_printer *start_printing(const struct kti_ftrace_stream *stream)
{
	struct kti_ftrace *ftrace = stream->ftrace;
	struct kti_printer *printer = &ftrace->printer;

	printer->record = stream->record.bytes;
	printer->out = KTI_BUFFER(ftrace->text);
	printer->spare = KTI_BUFFER(ftrace->spare);
	printer->failure = NULL;
	return printer;
}

static void seek(struct kti_stream *public, uint64_t number)
{
	kti_ftrace_ring_seek(&stream_of(public)->ring, number);
}

static const char *function_of(const struct kti_ftrace_stream *stream)
{
	uint64_t address = kti_ftrace_number(stream->type, "func", start_printing(stream));
	const char *name = kti_ksym_at(&stream->ftrace->symbols, address)->name;

	return name && !stream->options.is_from_earlier_boot ? name : "function";
}

static void identify(struct kti_ftrace_stream *stream, struct kti_event *event)
{
	struct kti_ftrace *ftrace = stream->ftrace;
	struct kti_cursor bytes = stream->record.bytes;
	uint64_t tid = kti_decode(bytes.at + ftrace->header.pid, 4, bytes.big_endian);

	if (!stream->thread || stream->thread->tid != tid)
		stream->thread = kti_ftrace_thread(ftrace, tid);
	stream->type = kti_ftrace_type(ftrace, id_of(ftrace, bytes));
	event->kind = stream->type->kind;
	event->name = stream->type->name;
	event->interval = stream->type->interval;
	event->is_outermost = stream->type->enters_system_call;
	event->tid = (int64_t)tid;
	if (!stream->options.is_from_earlier_boot &&
	    (stream->public.scale != KTI_NS_SINCE_BOOT ||
	     stream->thread->start_ns <= event->time_ns + (__int128)CLOCK_SLACK_NS))
		event->pid = stream->thread->pid;
	if (!event->interval && (event->kind == KTI_EVENT_BEGIN || event->kind == KTI_EVENT_END))
		event->interval = function_of(stream);
}

static bool next(struct kti_stream *public, struct kti_event *event)
{
	struct kti_ftrace_stream *stream = stream_of(public);

	if (!kti_ftrace_ring_next(&stream->ring, &stream->record))
		return false;
	*event = (struct kti_event){ .kind = KTI_EVENT_LOST,
				     .time_ns = (int64_t)stream->record.time,
				     .tid = KTI_UNKNOWN,
				     .pid = KTI_UNKNOWN,
				     .name = "lost",
				     .debugid = KTI_UNKNOWN,
				     .lost = stream->record.lost,
				     .stream = public };
	if (!event->lost)
		identify(stream, event);
	return true;
}

/* Returns why the record cannot be put in the kernel's words, or NULL. */
static const char *put_words(struct kti_ftrace_stream *stream, struct kti_printer *printer)
{
	struct kti_ftrace_type *type = stream->type;

	if (stream->options.is_from_earlier_boot)
		return "it is from an earlier boot";
	if (!type->words && !type->problem)
		kti_ftrace_choose_words(stream->ftrace, type);
	if (type->problem)
		return type->problem;
	type->words(stream, type, printer);
	if (printer->out.is_cut || printer->spare.is_cut)
		kti_printer_fail(printer, "its text is too long");
	return printer->failure;
}

static void describe(const struct kti_event *event, struct kti_arena *arena,
		     struct kti_details *details)
{
	struct kti_ftrace_stream *stream = stream_of(event->stream);
	struct kti_ftrace_type *type = stream->type;
	struct kti_printer *printer = start_printing(stream);

	if ((details->reason = put_words(stream, printer))) {
		kti_ftrace_put_raw(type, start_printing(stream), arena);
		if (!type->was_raw)
			kti_report_note(stream->ftrace->program->report,
					"%s is shown raw, because %s", type->name, details->reason);
		type->was_raw = true;
	}

	size_t len = kti_buffer_len(&printer->out);

	len -= len && printer->out.at[-1] == '\n';
	details->text = memcpy(kti_arena_alloc(arena, len + 1, 1), printer->out.start, len);
	details->text_is_whole = true;
	details->thread_name = stream->options.is_from_earlier_boot ? NULL : stream->thread->name;
}

static struct kti_argument argument_called(const struct kti_details *details, const char *name)
{
	KTI_EACH(argument, &details->args)
		if (!strcmp(argument->name, name))
			return *argument;
	return (struct kti_argument){ .number = (uint64_t)KTI_UNKNOWN };
}

static void describe_switch(struct kti_arena *arena, struct kti_details *details)
{
	int64_t tid = (int64_t)argument_called(details, "next_pid").number;

	details->next = (struct kti_switch){ .tid = tid,
					     .pid = KTI_UNKNOWN,
					     .name = argument_called(details, "next_comm").text,
					     .is_idle = !tid };
	details->linux_switch = KTI_NEW(arena, struct kti_linux_switch);
	*details->linux_switch = (struct kti_linux_switch){
		argument_called(details, "prev_comm").text,
		argument_called(details, "prev_state").number,
		(int64_t)argument_called(details, "prev_prio").number,
		(int64_t)argument_called(details, "next_prio").number,
	};
}

static void elaborate(const struct kti_event *event, struct kti_arena *arena,
		      struct kti_details *details)
{
	const struct kti_ftrace_stream *stream = stream_of(event->stream);

	details->record = stream->record.bytes;
	details->context = kti_ftrace_context(stream->ftrace, details->record, arena);
	details->has_named_args = true;
	KTI_EACH(field, &stream->type->fields) {
		struct kti_argument argument = kti_ftrace_argument(field, details->record, arena);

		*KTI_PUSH(arena, &details->args) = argument;
	}
	if (event->kind == KTI_EVENT_SWITCH)
		describe_switch(arena, details);
}

void kti_ftrace_stream_open(struct kti_query *q, struct kti_ftrace_stream *stream,
			    struct kti_object cpu)
{
	static const struct kti_stream_ops ops = { seek, next, describe, elaborate };
	struct kti_ftrace_ring *ring = &stream->ring;

	ring->program = stream->ftrace->program;
	ring->arena = stream->ftrace->arena;
	ring->name = kti_arena_format(ring->arena, "instance %s: the ring of CPU %d",
				      stream->public.instance, stream->public.cpu);
	stream->public.big_endian = ring->program->arch->big_endian;
	ring->page_size = stream->public.page_size;
	ring->is_known = is_known;
	kti_ftrace_ring_open(q, ring, cpu);
	stream->public.ops = &ops;
	stream->public.is_damaged = q->error;
	stream->public.filled_at_ns =
		ring->dropped ? (int64_t)kti_ftrace_ring_last_time(ring) : KTI_UNKNOWN;
	kti_explain(q, "the ring of CPU %d", stream->public.cpu);
}
