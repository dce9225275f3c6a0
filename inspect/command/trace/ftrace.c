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

/* Lines and tabs are the kernel's layout. Any other control character becomes an escape. */
static void write_text(struct kti_screen *screen, const char *text)
{
	for (size_t len;; text += len + 1) {
		kti_write(screen, KTI_PLAIN, text, len = strcspn(text, "\n\t"));
		if (!text[len])
			return;
		fputc_unlocked(text[len], screen->file);
	}
}

static void write_event(struct kti_screen *screen, const struct kti_event *event,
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
	kti_write(screen, KTI_PLAIN, text, kti_buffer_len(&out));
	if (!details->text_is_whole)
		kti_print(screen, KTI_PLAIN, "%s%s: ", event->name,
			  event->kind == KTI_EVENT_BEGIN ? "_begin"
			  : event->kind == KTI_EVENT_END ? "_end"
							 : "");
	write_text(screen, details->text ? details->text : "(unreadable)");
	kti_newline(screen);
}

struct kti_error *kti_export_ftrace(struct kti_timeline *timeline, const char *path)
{
	struct kti_output output;
	size_t count = 0;

	KTI_TRY(kti_timeline_need_cpus(timeline, "ftrace"));
	KTI_TRY(kti_output_open(timeline->call, path, KTI_OUTPUT_BYTES, &output));

	struct kti_screen screen = { .file = output.file };

	kti_print(&screen, KTI_PLAIN, "# tracer: %s", tracer_of(timeline));
	fputs("\n#\n#           TASK-PID     CPU#  |||||  TIMESTAMP  FUNCTION\n", output.file);
	for (const struct kti_event *event;
	     !ferror(output.file) && (event = kti_timeline_next(timeline));) {
		struct kti_details details = kti_timeline_describe(timeline, event);

		if (event->kind != KTI_EVENT_LOST)
			write_event(&screen, event, &details);
		else if (event->lost < 0)
			fprintf(output.file, "CPU:%d [LOST EVENTS]\n", event->stream->cpu);
		else
			fprintf(output.file, "CPU:%d [LOST %" PRId64 " EVENTS]\n",
				event->stream->cpu, event->lost);
		count += event->kind != KTI_EVENT_LOST;
	}
	return kti_output_finish(timeline->call, &output, count, "event");
}
