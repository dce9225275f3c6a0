#include "inspect/library/sink.h"

#include <stdio_ext.h>
#include <string.h>

#include "inspect/library/guard.h"

static void hand_over(struct kti_line_sink *sink)
{
	char *line = sink->pending.items;

	for (char *end; sink->pending.count && !sink->has_had_enough &&
			(end = memchr(line, '\n', sink->pending.count));
	     line = end + 1) {
		*end = '\0';
		sink->pending.count -= (size_t)(end + 1 - line);
		kti_guard_pause();
		sink->has_had_enough = sink->take(sink->context, line);
		kti_guard_resume();
	}
	if (line != sink->pending.items)
		memmove(sink->pending.items, line, sink->pending.count);
}

static ssize_t collect(void *cookie, const char *bytes, size_t len)
{
	struct kti_line_sink *sink = cookie;

	for (size_t i = 0; i < len && !sink->has_had_enough; i++) {
		*KTI_PUSH(&sink->arena, &sink->pending) = bytes[i];
		if (bytes[i] == '\n' && !sink->holds_back)
			hand_over(sink);
	}
	return sink->has_had_enough ? 0 : (ssize_t)len;
}

FILE *kti_line_sink_open(struct kti_line_sink *sink)
{
	if (!(sink->file = fopencookie(sink, "w", (cookie_io_functions_t){ .write = collect })))
		kti_out_of_memory();
	/* A call that is abandoned within stdio must leave no lock held. */
	__fsetlocking(sink->file, FSETLOCKING_BYCALLER);
	return sink->file;
}

void kti_line_sink_deliver(void *arg)
{
	struct kti_line_sink *sink = arg;

	fflush(sink->file);
	hand_over(sink);
}

void kti_line_sink_close(struct kti_line_sink *sink)
{
	sink->has_had_enough = true;
	if (sink->file)
		fclose(sink->file);
	kti_arena_free(&sink->arena);
}
