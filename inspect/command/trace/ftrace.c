/* The text of Linux's `trace` file, which many tools read. */
#include "inspect/base/buffer.h"
#include "inspect/command/trace/timeline.h"

#define MAX_LEAD 256
#define NAME_WIDTH 16
#define TID_WIDTH 7

static const char *tracer_of(const struct kti_timeline *timeline)
{
	KTI_EACH(instance, &timeline->trace.instances)
		if (instance->tracer && instance->streams.count && timeline->merge.streams.count &&
		    instance->streams.items[0] == timeline->merge.streams.items[0])
			return instance->tracer;
	return "nop";
}

static void put_time(struct kti_buffer *out, const struct kti_event *event)
{
	uint64_t us = ((uint64_t)event->time_ns + 500) / 1000;

	if (event->stream->scale == KTI_TICKS) {
		kti_buffer_number(out, (uint64_t)event->time_ns, 10, 12, ' ');
		return;
	}
	kti_buffer_number(out, us / 1000000, 10, 5, ' ');
	kti_buffer_char(out, '.');
	kti_buffer_number(out, us % 1000000, 10, 6, '0');
}

static void write_event(FILE *file, const struct kti_event *event,
			const struct kti_details *details)
{
	const char *name = details->thread_name ? details->thread_name : "<...>";
	char text[MAX_LEAD];
	struct kti_buffer out = KTI_BUFFER(text);

	kti_buffer_fill(&out, ' ', NAME_WIDTH - (ptrdiff_t)strlen(name));
	kti_buffer_text(&out, name);
	kti_buffer_char(&out, '-');

	const char *tid = out.at;

	kti_buffer_number(&out, (uint64_t)event->tid, 10, 0, 0);
	kti_buffer_fill(&out, ' ', TID_WIDTH - (out.at - tid));
	kti_buffer_text(&out, " [");
	kti_buffer_number(&out, (uint64_t)event->stream->cpu, 10, 3, '0');
	kti_buffer_text(&out, "] ");
	kti_buffer_text(&out, details->context ? details->context : ".....");
	kti_buffer_char(&out, ' ');
	put_time(&out, event);
	kti_buffer_text(&out, ": ");
	fputs_unlocked(kti_buffer_string(&out), file);
	if (!details->text_is_whole)
		fprintf(file, "%s%s: ", event->name,
			event->kind == KTI_EVENT_BEGIN ? "_begin"
			: event->kind == KTI_EVENT_END ? "_end"
						       : "");
	fputs_unlocked(details->text ? details->text : "(unreadable)", file);
	fputc_unlocked('\n', file);
}

struct kti_error *kti_export_ftrace(struct kti_timeline *timeline, const char *path)
{
	struct kti_output output;
	size_t count = 0;

	KTI_TRY(kti_timeline_need_cpus(timeline, "ftrace"));
	/* As the kernel's own file does, it keeps control characters, so it is not for a terminal.
	 */
	KTI_TRY(kti_output_open(timeline->call, path, KTI_OUTPUT_BYTES, &output));
	fprintf(output.file,
		"# tracer: %s\n#\n#           TASK-PID     CPU#  |||||  TIMESTAMP  FUNCTION\n",
		tracer_of(timeline));
	for (const struct kti_event *event;
	     !ferror(output.file) && (event = kti_timeline_next(timeline));) {
		struct kti_details details = kti_timeline_describe(timeline, event);

		if (event->kind != KTI_EVENT_LOST)
			write_event(output.file, event, &details);
		else if (event->lost < 0)
			fprintf(output.file, "CPU:%d [LOST EVENTS]\n", event->stream->cpu);
		else
			fprintf(output.file, "CPU:%d [LOST %" PRId64 " EVENTS]\n",
				event->stream->cpu, event->lost);
		count += event->kind != KTI_EVENT_LOST;
	}
	return kti_output_finish(timeline->call, &output, count, "event");
}
