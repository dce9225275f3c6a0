/* The anchor has an index as a core's is, so the tracer is read as a libkt kernel of its own that
 * shares the target's memory. */
#include "inspect/kernel/kt/hosted.h"

#include <kt/abi/anchor.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/kernel/kt/trace.h"

#define HEADER_SIZE (KT_ANCHOR_MAGIC_SIZE + 16)
#define SEARCH_STEP 4096
#define MAX_SEARCHED ((uint64_t)1 << 30)
#define MAX_LANES 65536

uint64_t kti_anchor_in(struct kti_program *program, struct kti_span span)
{
	uint8_t page[SEARCH_STEP];

	span.size = KTI_MIN(span.size, MAX_SEARCHED);
	for (uint64_t at = span.start; kti_span_has(span, at); at += sizeof(page)) {
		size_t len = 0;

		kti_error_free(kti_memory_read(program->memory, at, page, sizeof(page), &len));
		for (size_t i = 0; i + HEADER_SIZE <= len; i += KT_ANCHOR_ALIGNMENT)
			if (!memcmp(page + i, KT_ANCHOR_MAGIC, KT_ANCHOR_MAGIC_SIZE) &&
			    kti_decode(page + i + KT_ANCHOR_MAGIC_SIZE, 8,
				       program->arch->big_endian) == at + i)
				return at + i;
	}
	return 0;
}

static struct kti_error *read_index(struct kti_kt *kt, uint64_t anchor)
{
	struct kti_program *program = &kt->target.program;
	struct kti_error *err = NULL;
	uint64_t size = kti_read_at(program, anchor + KT_ANCHOR_MAGIC_SIZE + 8, 8, &err);
	struct kti_cursor bytes =
		kti_read_bytes(program, anchor + HEADER_SIZE, KTI_MIN(size, KT_ANCHOR_MAX_INDEX),
			       &program->arena, &err);

	KTI_TRY(err);
	bytes.big_endian = false;
	KTI_TRY(kti_record_parse(&kt->index.record, &program->arena, bytes));
	kti_kt_use_layouts(kt);
	return NULL;
}

struct kti_kt *kti_hosted_open(struct kti_target *host, struct kti_error **err)
{
	static const struct kti_program_ops no_ops;
	struct kti_kt *kt = kti_alloc(1, sizeof(*kt));

	kt->host = host;
	kt->is_core = true;
	kt->target.program = (struct kti_program){ .ops = &no_ops,
						   .arch = host->program.arch,
						   .memory = host->program.memory,
						   .report = host->program.report,
						   .is_live = host->program.memory->is_changing };
	kti_fail(err, kti_error_wrap(read_index(kt, host->anchor), "the tracer's index"));
	return kt;
}

void kti_hosted_close(struct kti_kt *kt)
{
	kti_program_close(&kt->target.program);
	free(kt);
}

struct kti_error *kti_hosted_lanes(struct kti_kt *kt, struct kti_arena *arena, kti_lanes *lanes)
{
	struct kti_error *err = NULL;
	struct kti_object process;

	if (!kti_kt_facility(kt, "kt_process", &process, &err))
		return err;

	uint64_t count = kti_read(process, "lanes_used", &err);

	for (uint64_t i = 0; i < KTI_MIN(count, MAX_LANES) && !err; i++) {
		struct kti_object own = kti_element(kti_member(process, "lanes", &err), i, &err);
		struct kti_lane lane = { .pid = (int64_t)kti_read(process, "pid", &err) };

		/* The name is that thread's only if the lane did not change hands meanwhile. */
		lane.tid = (int64_t)kti_read(own, "tid", &err);
		lane.name = kti_read_text(own, "name", arena, &err);
		lane.is_first = kti_read(own, "threads", &err) == 1;
		if (!*lane.name || (int64_t)kti_read(own, "tid", &err) != lane.tid)
			lane.name = NULL;
		if (!err)
			*KTI_PUSH(arena, lanes) = lane;
	}
	return kti_error_wrap(err, "the tracer's threads");
}

void kti_hosted_name_threads(struct kti_target *target, struct kti_arena *arena,
			     kti_threads *threads)
{
	struct kti_error *err = NULL;
	struct kti_kt *kt = kti_hosted_open(target, &err);
	kti_lanes lanes = { 0 };

	kti_error_free(err ? err : kti_hosted_lanes(kt, arena, &lanes));
	KTI_EACH(thread, threads)
		KTI_EACH(lane, &lanes)
			if (!thread->name && thread->tid == lane->tid)
				thread->name = lane->name;
	kti_hosted_close(kt);
}

static struct kti_error *describe_host(struct kti_kt *kt, struct kti_arena *arena,
				       struct kti_trace *trace)
{
	struct kti_error *err = NULL;
	struct kti_object facts;

	trace->has_no_samples = true;
	if (kti_kt_facility(kt, "kt_process", &facts, &err)) {
		const char *id = kti_read_text(facts, "boot_id", arena, &err);

		trace->boot_id = *id ? id : NULL;
		trace->has_processes = true;
	} else if (kti_kt_facility(kt, "kt_linux", &facts, &err)) {
		trace->origin = "kt";
		trace->local_lead_ns = (int64_t)kti_read(facts, "local_lead_ns", &err);
		trace->knows_local_lead = !err;
	}
	return err;
}

struct kti_error *kti_hosted_trace(struct kti_target *target, struct kti_arena *arena,
				   struct kti_trace *trace)
{
	struct kti_error *err = NULL;
	struct kti_kt *kt = kti_hosted_open(target, &err);

	if (!err && !(err = describe_host(kt, arena, trace)))
		err = kti_kt_trace(&kt->target, arena, trace);
	if (!trace->close)
		kti_hosted_close(kt);
	return err;
}
