/* A hosted tracer's anchor has an index as a core does, so the tracer is read as a libkt kernel of
 * its own that shares the target's memory. */
#include <kt/abi/anchor.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/os/kt/hosted.h"
#include "inspect/os/kt/trace.h"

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

struct kti_kt *kti_hosted_enter(struct kti_query *q)
{
	static const struct kti_program_ops no_ops;
	struct kti_kt *kt = kti_alloc(1, sizeof(*kt));
	struct kti_program *program = &kt->target.program;

	kt->host = kti_target_of(q);
	kt->is_core = true;
	*program = (struct kti_program){ .ops = &no_ops,
					 .arch = q->program->arch,
					 .memory = q->program->memory,
					 .report = q->program->report,
					 .is_live = q->program->memory->is_changing };
	q->program = program;

	struct kti_query lasting = kti_query_of(program, &program->arena);
	uint64_t anchor = kt->host->anchor,
		 size = kti_read_at(&lasting, anchor + KT_ANCHOR_MAGIC_SIZE + 8, 8);
	struct kti_cursor bytes =
		kti_read_bytes(&lasting, anchor + HEADER_SIZE, KTI_MIN(size, KT_ANCHOR_MAX_INDEX));

	bytes.big_endian = false;
	if (kti_check(q, lasting.error) &&
	    kti_check(q, kti_record_parse(&kt->index.record, &program->arena, bytes)))
		kti_kt_use_layouts(kt);
	kti_explain(q, "the tracer's index");
	return kt;
}

void kti_hosted_close(struct kti_kt *kt)
{
	kti_program_close(&kt->target.program);
	free(kt);
}

void kti_hosted_leave(struct kti_query *q)
{
	struct kti_kt *kt = kti_kt_of(q);

	q->program = &kt->host->program;
	kti_hosted_close(kt);
}

void kti_hosted_lanes(struct kti_query *q, kti_lanes *lanes)
{
	struct kti_object process;

	if (!kti_kt_facility(q, "kt_process", &process))
		return;

	uint64_t count = kti_read(q, process, "lanes_used");

	for (uint64_t i = 0; i < KTI_MIN(count, MAX_LANES) && !q->error; i++) {
		struct kti_object own = kti_element(q, kti_member(q, process, "lanes"), i);
		struct kti_kt_lane lane = { .pid = (int64_t)kti_read(q, process, "pid") };

		/* The name is that thread's only if the lane did not change hands meanwhile. */
		lane.tid = (int64_t)kti_read(q, own, "tid");
		lane.name = kti_read_text(q, own, "name");
		lane.is_first = kti_read(q, own, "threads") == 1;
		if (!*lane.name || (int64_t)kti_read(q, own, "tid") != lane.tid)
			lane.name = NULL;
		if (!q->error)
			*KTI_PUSH(q->arena, lanes) = lane;
	}
	kti_explain(q, "the tracer's threads");
}
