/* A kdebug file of version 2, the first that says how fast its clock is, and its codes file. */
#include <kt/abi/thread.h>
#include <string.h>

#include "inspect/base/map.h"
#include "inspect/command/trace/timeline.h"
#include "inspect/format/apple/kdebug.h"

#define MAGIC 0x55aa0200
#define ARGS 4
#define NAME_SIZE 20
#define STRING_IDS ((uint64_t)0x70ac << 48)

/* XNU's own events. */
#define CONTEXT_SWITCH 0x01400000
#define STRING 0x07010000
#define LOST 0x07020008
#define WRITING 0x0702000c
#define SAMPLE 0x25000000
#define KERNEL_STACK 0x25020014
#define KERNEL_FRAMES 0x2502000c
#define USER_STACK 0x25020018
#define USER_FRAMES 0x25020010

/* For events that have no debugid. */
#define SPARE_CLASS 0xfe000000

enum stack_flags {
	STACK_VALID = 1,
	STACK_64_BIT = 4,
	STACK_OF_KERNEL = 8,
	STACK_CUT = 16,
};

struct writer {
	struct kti_timeline *timeline;
	FILE *file, *codes;
	struct kti_map named, spare_ids;
	uint64_t strings;
	size_t records, clipped;
};

static void put(FILE *file, uint64_t number, size_t size)
{
	for (; size--; number >>= 8)
		fputc_unlocked((uint8_t)number, file);
}

static void name_code(struct writer *writer, uint32_t debugid, const char *name)
{
	if (!kti_map_add(&writer->named, NULL, KT_DEBUGID_EVENT(debugid), writer))
		return;
	fprintf(writer->codes, "0x%08" PRIx32 "\t", KT_DEBUGID_EVENT(debugid));
	for (; *name; name++)
		fputc(*name > ' ' && *name <= '~' ? *name : '_', writer->codes);
	fputc('\n', writer->codes);
}

static void put_record(struct writer *writer, const struct kti_event *event, uint32_t debugid,
		       const char *name, const uint64_t args[ARGS])
{
	name_code(writer, debugid, name);
	put(writer->file, (uint64_t)event->time_ns, 8);
	for (size_t i = 0; i < ARGS; i++)
		put(writer->file, args[i], 8);
	put(writer->file, (uint64_t)KTI_MAX(event->tid, 0), 8);
	put(writer->file, debugid, 4);
	put(writer->file, (uint64_t)event->stream->cpu, 4);
	put(writer->file, 0, 8);
	writer->records++;
}

/* Write a string as events, and return the id by which later events refer to it. */
static uint64_t put_string(struct writer *writer, const struct kti_event *event, uint32_t owner,
			   const char *text)
{
	uint64_t id = STRING_IDS | ++writer->strings;
	size_t left = strlen(text);

	for (size_t first = 2; first || left; first = 0) {
		uint64_t args[ARGS] = { first ? owner : 0, first ? id : 0 };

		for (size_t i = 8 * first; i < sizeof(args) && left; i++, left--)
			args[i / 8] |= (uint64_t)(uint8_t)*text++ << i % 8 * 8;
		put_record(writer, event,
			   STRING | (first ? KT_DEBUGID_BEGIN : 0) | (left ? 0 : KT_DEBUGID_END),
			   "TRACE_STRING_GLOBAL", args);
	}
	return id;
}

static void put_stack(struct writer *writer, const struct kti_event *event,
		      const struct kti_details *details, bool of_kernel)
{
	struct kti_arena *scratch = &writer->timeline->scratch;
	size_t end = of_kernel ? details->kernel_frames : details->stack.frames.count;
	KTI_VECTOR(uint64_t) pcs = { 0 };

	for (size_t i = of_kernel ? 0 : details->kernel_frames; i < end; i++)
		if (!details->stack.frames.items[i].inlined)
			*KTI_PUSH(scratch, &pcs) = details->stack.frames.items[i].pc;
	if (pcs.count)
		put_record(writer, event, of_kernel ? KERNEL_STACK : USER_STACK,
			   of_kernel ? "PERF_STK_KHdr" : "PERF_STK_UHdr",
			   (uint64_t[ARGS]){ STACK_VALID | STACK_64_BIT |
						     (of_kernel ? STACK_OF_KERNEL : 0) |
						     (details->stack_is_cut ? STACK_CUT : 0),
					     pcs.count });
	while (pcs.count % ARGS)
		KTI_PUSH(scratch, &pcs);
	for (size_t i = 0; i < pcs.count; i += ARGS)
		put_record(writer, event, of_kernel ? KERNEL_FRAMES : USER_FRAMES,
			   of_kernel ? "PERF_STK_KData" : "PERF_STK_UData", &pcs.items[i]);
}

static void put_sample(struct writer *writer, const struct kti_event *event,
		       const struct kti_details *details)
{
	enum {
		HAS_KERNEL_STACK = 4,
		HAS_USER_STACK = 8
	};
	uint64_t samplers[ARGS] = {
		(details->kernel_frames ? HAS_KERNEL_STACK : 0) |
		(details->stack.frames.count > details->kernel_frames ? HAS_USER_STACK : 0)
	};

	if (strcmp(event->name, "sample.timer") != 0)
		samplers[2] = put_string(writer, event, SAMPLE, event->name);
	put_record(writer, event, SAMPLE | KT_DEBUGID_BEGIN, "PERF_Event", samplers);
	put_stack(writer, event, details, true);
	put_stack(writer, event, details, false);
	put_record(writer, event, SAMPLE | KT_DEBUGID_END, "PERF_Event", samplers);
}

static uint32_t debugid_of(struct writer *writer, const struct kti_event *event)
{
	if (event->debugid >= 0)
		return (uint32_t)event->debugid;
	kti_map_add(&writer->spare_ids, kti_interval_of(event), 0,
		    (void *)(uintptr_t)(SPARE_CLASS | writer->spare_ids.count << 2));
	return (uint32_t)(uintptr_t)kti_map_get(&writer->spare_ids, kti_interval_of(event), 0) |
	       (event->kind == KTI_EVENT_BEGIN ? KT_DEBUGID_BEGIN
		: event->kind == KTI_EVENT_END ? KT_DEBUGID_END
					       : 0);
}

static void put_plain(struct writer *writer, const struct kti_event *event,
		      const struct kti_details *details)
{
	uint32_t debugid = debugid_of(writer, event);
	uint64_t args[ARGS] = { 0 };

	for (size_t i = 0; i < ARGS && i < details->args.count; i++) {
		const struct kti_argument *arg = &details->args.items[i];

		args[i] = arg->type != KTI_ARG_TEXT ? arg->number
			  : arg->text && *arg->text ? put_string(writer, event, debugid, arg->text)
						    : 0;
	}
	writer->clipped += details->args.count > ARGS;
	put_record(writer, event, debugid, kti_interval_of(event), args);
}

/* A context switch that was read from a kdebug file has XNU's arguments already. */
static bool is_xnus_switch(const struct kti_details *details)
{
	return details->args.count == ARGS &&
	       details->args.items[1].number == (uint64_t)details->next.tid;
}

static void put_event(struct writer *writer, const struct kti_event *event)
{
	struct kti_details details = kti_timeline_describe(writer->timeline, event);

	/* Zeros may follow the thread map, so a reader would skip the low byte of this time. */
	if (!writer->records && event->time_ns % 256 == 0) {
		struct kti_event lead = *event;

		lead.time_ns += lead.time_ns ? -1 : 1;
		put_record(writer, &lead, WRITING, "TRACE_WRITING_EVENTS", (uint64_t[ARGS]){ 0 });
	}
	if (event->kind == KTI_EVENT_LOST)
		put_record(writer, event, LOST, "TRACE_LOST_EVENTS",
			   (uint64_t[ARGS]){ 1, (uint64_t)KTI_MAX(event->lost, 0) });
	else if (event->kind == KTI_EVENT_SWITCH && details.next.tid >= 0 &&
		 !is_xnus_switch(&details))
		put_record(writer, event, CONTEXT_SWITCH, "MACH_SCHED",
			   (uint64_t[ARGS]){ details.next.left_state <= KT_THREAD_RUNNABLE,
					     (uint64_t)details.next.tid });
	else if (event->kind == KTI_EVENT_SAMPLE)
		put_sample(writer, event, &details);
	else
		put_plain(writer, event, &details);
}

struct mapped {
	uint64_t tid, pid;
	char name[NAME_SIZE];
};

static void put_origin(FILE *file, const struct kti_target *target)
{
	char spare[KTI_KDEBUG_SPARE_SIZE] = { 0 };

	if (!strcmp(target->kernel, "kt"))
		snprintf(spare, sizeof(spare), KTI_KDEBUG_LIBKT "%" PRIx64 " %s",
			 target->program.kernel.bias, target->build_id ? target->build_id : "");
	fwrite(spare, 1, sizeof(spare), file);
}

/* kdebug's thread map holds the names of processes. A thread's own name is the nearest we have. */
static void put_header(struct writer *writer)
{
	struct kti_timeline *timeline = writer->timeline;
	KTI_VECTOR(struct mapped) threads = { 0 };
	struct kti_map seen = { 0 };

	for (const struct kti_event *event; (event = kti_timeline_next(timeline));) {
		if (event->tid <= 0 || !kti_map_add(&seen, NULL, (uint64_t)event->tid, writer))
			continue;

		const char *name = kti_timeline_describe(timeline, event).thread_name;
		struct mapped *thread = KTI_PUSH(&timeline->call->arena, &threads);

		/* kdebug stores the kernel's pid as 1. */
		*thread = (struct mapped){ (uint64_t)event->tid,
					   event->pid > 0 ? (uint64_t)event->pid : 1, "" };
		snprintf(thread->name, NAME_SIZE, "%s",
			 !event->pid ? "kernel_task"
			 : name      ? name
				     : "");
	}
	kti_map_free(&seen);
	kti_timeline_rewind(timeline);
	put(writer->file, MAGIC, 4);
	put(writer->file, threads.count, 4);
	put(writer->file, 0, 12);
	put(writer->file, 1, 4); /* The records are 64-bit. */
	put(writer->file, 1000000000, 8);
	put_origin(writer->file, timeline->call->target);
	KTI_EACH(thread, &threads) {
		put(writer->file, thread->tid, 8);
		put(writer->file, thread->pid, 4);
		fwrite(thread->name, 1, NAME_SIZE, writer->file);
	}
}

struct kti_error *kti_export_kdebug(struct kti_timeline *timeline, const char *path)
{
	struct kti_call *call = timeline->call;
	struct writer writer = { .timeline = timeline };
	struct kti_output raw, codes;
	size_t count = 0;

	if (!strcmp(path, "-"))
		return kti_error(KTI_EUSAGE, "kdebug is two files, so -o needs a name");
	KTI_TRY(kti_timeline_need_time(timeline, "kdebug"));
	KTI_TRY(kti_timeline_need_cpus(timeline, "kdebug"));
	KTI_TRY(kti_output_open(call, path, KTI_OUTPUT_BYTES, &raw));

	struct kti_error *err = kti_output_open(
		call, kti_arena_format(&call->arena, "%s.codes", path), KTI_OUTPUT_TEXT, &codes);

	if (err)
		return kti_output_close(call, &raw, err);
	writer.file = raw.file;
	writer.codes = codes.file;
	put_header(&writer);
	for (const struct kti_event *event; (event = kti_timeline_next(timeline));) {
		put_event(&writer, event);
		count += event->kind != KTI_EVENT_LOST;
	}

	size_t names = writer.named.count;

	kti_map_free(&writer.named);
	kti_map_free(&writer.spare_ids);
	if (writer.clipped)
		kti_report_note(call->report,
				"%zu events have more arguments than the four that kdebug keeps",
				writer.clipped);
	if ((err = kti_output_finish(call, &raw, count, "event")))
		return kti_output_close(call, &codes, err);
	return kti_output_finish(call, &codes, names, "code");
}
