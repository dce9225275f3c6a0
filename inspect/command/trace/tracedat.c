/* trace-cmd's trace.dat, in version 6, which every release of it reads. The first instance is the
 * file's main buffer, and each other one is named by an option. */
#include <errno.h>
#include <string.h>

#include "inspect/base/map.h"
#include "inspect/command/trace/spool.h"
#include "inspect/command/trace/timeline.h"

enum option {
	OPTION_END = 0,
	OPTION_BUFFER = 3,
	OPTION_CLOCK = 4,
};

struct buffer {
	const struct kti_stream *first;
	struct kti_lane *lanes; /* for each CPU */
};

struct writer {
	struct kti_timeline *timeline;
	struct kti_spool spool;
	KTI_VECTOR(struct buffer) buffers;
	size_t cpus, count;
	KTI_VECTOR(struct thread {
		int64_t tid;
		const char *name;
	})
	threads;

	FILE *file;
	uint64_t written;
};

static void put_bytes(struct writer *writer, const void *bytes, size_t len)
{
	fwrite(bytes, 1, len, writer->file);
	writer->written += len;
}

static void put(struct writer *writer, uint64_t number, size_t size)
{
	uint8_t bytes[sizeof(number)];

	kti_encode(bytes, number, size, writer->spool.big_endian);
	put_bytes(writer, bytes, size);
}

static void put_word(struct writer *writer, const char *word)
{
	put_bytes(writer, word, strlen(word) + 1);
}

/* Write a text after its length, which takes `size` bytes. */
static void put_text(struct writer *writer, const char *text, size_t size)
{
	put(writer, strlen(text), size);
	put_bytes(writer, text, strlen(text));
}

static void list_buffers(struct writer *writer)
{
	struct kti_arena *arena = writer->spool.arena;

	KTI_EACH(stream, &writer->timeline->merge.streams) {
		writer->cpus = KTI_MAX(writer->cpus, (size_t)(*stream)->cpu + 1);
		writer->spool.page_size = KTI_MAX(writer->spool.page_size, (*stream)->page_size);
		writer->spool.big_endian = (*stream)->big_endian;
		if (!writer->buffers.count ||
		    KTI_LAST(&writer->buffers)->first->instance != (*stream)->instance)
			KTI_PUSH(arena, &writer->buffers)->first = *stream;
	}
	KTI_EACH(buffer, &writer->buffers)
		buffer->lanes = kti_arena_alloc(arena, writer->cpus, sizeof(*buffer->lanes));
}

static void spool_events(struct writer *writer)
{
	struct kti_map named = { 0 };

	for (const struct kti_event *event; (event = kti_timeline_next(writer->timeline));) {
		struct kti_details details = kti_timeline_describe(writer->timeline, event);

		KTI_EACH(buffer, &writer->buffers)
			if (buffer->first->instance == event->stream->instance)
				kti_spool_add(&writer->spool, &buffer->lanes[event->stream->cpu],
					      event, details.record);
		writer->count += event->kind != KTI_EVENT_LOST;
		if (event->tid > 0 && details.thread_name &&
		    kti_map_add(&named, NULL, (uint64_t)event->tid, writer))
			*KTI_PUSH(writer->spool.arena, &writer->threads) = (struct thread){
				event->tid, kti_arena_text(writer->spool.arena, details.thread_name,
							   strcspn(details.thread_name, "\n"))
			};
	}
	kti_map_free(&named);
	KTI_EACH(buffer, &writer->buffers) {
		for (size_t cpu = 0; cpu < writer->cpus; cpu++) {
			kti_spool_flush(&writer->spool, &buffer->lanes[cpu]);
			if (buffer->lanes[cpu].lost_after)
				kti_report_note(
					writer->timeline->call->report,
					"events were lost after a CPU's last one, which a trace.dat cannot say");
		}
	}
}

static void put_layouts(struct writer *writer)
{
	put_bytes(writer, "\x17\x08\x44", 3);
	put_word(writer, "tracing6");
	put(writer, writer->spool.big_endian, 1);
	put(writer, 8, 1); /* the size of a long */
	put(writer, writer->spool.page_size, 4);
	put_word(writer, "header_page");
	put_text(writer,
		 kti_arena_format(writer->spool.arena,
				  "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
				  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				  "\tfield: char data;\toffset:%d;\tsize:%zu;\tsigned:1;\n",
				  KTI_PAGE_HEADER, writer->spool.page_size - KTI_PAGE_HEADER),
		 8);
	put_word(writer, "header_event");
	put_text(writer,
		 "# compressed entry header\n\ttype_len : 5 bits\n\ttime_delta : 27 bits\n"
		 "\tarray : 32 bits\n\n\tpadding : type == 29\n\ttime_extend : type == 30\n"
		 "\ttime_stamp : type == 31\n\tdata max type_len == 28\n",
		 8);
}

/* ftrace's own come first. A system may be named more than once, so each other is alone in one. */
static void put_formats(struct writer *writer, const struct kti_tracefs *files)
{
	size_t own = 0;

	KTI_EACH(format, &files->formats)
		own += !strcmp(format->system, "ftrace");
	put(writer, own, 4);
	KTI_EACH(format, &files->formats)
		if (!strcmp(format->system, "ftrace"))
			put_text(writer, format->text, 8);
	put(writer, files->formats.count - own, 4);
	KTI_EACH(format, &files->formats) {
		if (!strcmp(format->system, "ftrace"))
			continue;
		put_word(writer, format->system);
		put(writer, 1, 4);
		put_text(writer, format->text, 8);
	}
}

static void put_threads(struct writer *writer)
{
	uint64_t len = 0;

	KTI_EACH(thread, &writer->threads) {
		thread->name =
			kti_arena_format(writer->spool.arena, "%" PRId64 " %s\n", thread->tid,
					 *thread->name ? thread->name : "<...>");
		len += strlen(thread->name);
	}
	put(writer, len, 8);
	KTI_EACH(thread, &writer->threads)
		put_bytes(writer, thread->name, strlen(thread->name));
}

static const char *clock_of(const struct writer *writer, const struct buffer *buffer)
{
	return kti_arena_format(writer->spool.arena, "[%s]", buffer->first->clock);
}

/* Each buffer's table of CPUs, and then its clock. All of these come before the first page. */
static uint64_t table_size(const struct writer *writer, const struct buffer *buffer)
{
	return sizeof("flyrecord") + 16 * writer->cpus + 8 + strlen(clock_of(writer, buffer));
}

/* Returns where the tables end. */
static uint64_t put_options(struct writer *writer)
{
	const struct buffer *first = writer->buffers.items;

	put_word(writer, "options  ");
	put(writer, OPTION_CLOCK, 2);
	put(writer, strlen(clock_of(writer, first)) + 1, 4);
	put_word(writer, clock_of(writer, first));

	uint64_t table = writer->written + 2;

	KTI_EACH(buffer, &writer->buffers)
		table += buffer == first ? 0 : 2 + 4 + 8 + strlen(buffer->first->instance) + 1;
	KTI_EACH(buffer, &writer->buffers) {
		if (buffer != first) {
			put(writer, OPTION_BUFFER, 2);
			put(writer, 8 + strlen(buffer->first->instance) + 1, 4);
			put(writer, table, 8);
			put_word(writer, buffer->first->instance);
		}
		table += table_size(writer, buffer);
	}
	put(writer, OPTION_END, 2);
	return table;
}

static void put_tables(struct writer *writer, uint64_t end)
{
	size_t page_size = writer->spool.page_size;
	uint64_t next_page = (end + page_size - 1) / page_size;

	KTI_EACH(buffer, &writer->buffers) {
		put_word(writer, "flyrecord");
		for (size_t cpu = 0; cpu < writer->cpus;
		     next_page += buffer->lanes[cpu++].pages.count) {
			put(writer, next_page * page_size, 8);
			put(writer, buffer->lanes[cpu].pages.count * page_size, 8);
		}
		put_text(writer, clock_of(writer, buffer), 8);
	}
	for (; end % page_size; end++)
		put(writer, 0, 1);
}

static struct kti_error *spool_failure(void)
{
	return kti_error(KTI_EFAILED, "cannot use a temporary file: %s", strerror(errno));
}

static struct kti_error *write_file(struct writer *writer)
{
	const struct kti_trace *trace = &writer->timeline->trace;
	struct kti_tracefs files = { 0 };

	spool_events(writer);
	if (fflush(writer->spool.file) || ferror(writer->spool.file))
		return spool_failure();
	trace->list_files(trace, writer->spool.arena, &files);
	put_layouts(writer);
	put_formats(writer, &files);
	put_text(writer, files.kallsyms, 4);
	put_text(writer, files.printk_formats, 4);
	put_threads(writer);
	put(writer, writer->cpus, 4);
	put_tables(writer, put_options(writer));
	KTI_EACH(buffer, &writer->buffers)
		for (size_t cpu = 0; cpu < writer->cpus; cpu++)
			if (!kti_spool_copy(&writer->spool, &buffer->lanes[cpu], writer->file))
				return spool_failure();
	return NULL;
}

struct kti_error *kti_export_trace_dat(struct kti_timeline *timeline, const char *path)
{
	struct kti_call *call = timeline->call;
	struct writer writer = { .timeline = timeline, .spool.arena = &call->arena };
	struct kti_output output;

	if (timeline->is_merged)
		return kti_error(
			KTI_EFAILED,
			"a trace.dat holds only the records of Linux's ftrace; add --origin ftrace, or try --export perfetto");
	if (timeline->trace.list_files)
		list_buffers(&writer);
	if (!writer.spool.page_size)
		return kti_error(
			KTI_EFAILED,
			"a trace.dat holds the records of Linux's ftrace, and this has none; try --export perfetto");
	KTI_TRY(kti_output_open(call, path, KTI_OUTPUT_BYTES, &output));
	writer.file = output.file;
	writer.spool.file = tmpfile();

	struct kti_error *err = writer.spool.file ? write_file(&writer) : spool_failure();

	if (writer.spool.file)
		fclose(writer.spool.file);
	return err ? kti_output_close(call, &output, err)
		   : kti_output_finish(call, &output, writer.count, "event");
}
