/* libkt's collectors of coverage. */
#include <kt/abi/sanitize.h>
#include <string.h>

#include "inspect/model/collector.h"
#include "inspect/os/kt/kt.h"

#define MAX_COLLECTORS 64
#define PIECE 512 /* words */

static void read_blocks(struct kti_query *q, struct kti_object from, struct kti_collector *out)
{
	const struct kti_arch *arch = from.program->arch;

	uint64_t buffer = kti_read(q, from, "buffer"), words = kti_read(q, from, "words");
	uint64_t used = kti_read(q, from, "used");

	out->is_trace = kti_read(q, from, "mode") == KT_COVERAGE_TRACE;
	out->lost = kti_read(q, from, "lost") + used - KTI_MIN(used, words);
	words = out->is_trace ? KTI_MIN(used, words) : words - words % 2;
	for (uint64_t done = 0; done < words && !q->error; done += PIECE) {
		uint8_t bytes[PIECE * 8];
		struct kti_cursor piece = { bytes, KTI_MIN(words - done, PIECE) * arch->word_size,
					    arch->big_endian, false };

		kti_check(q, kti_memory_read(q->program->memory, buffer + done * arch->word_size,
					     bytes, piece.left, NULL));
		kti_check(q, kti_check_interrupt());
		while (piece.left && !q->error) {
			struct kti_block block = { kti_take(&piece, arch->word_size), 1 };

			if (!out->is_trace)
				block.count = kti_take(&piece, arch->word_size);
			/* A CPU may have been stopped between taking a place and filling it. */
			if (block.pc)
				*KTI_PUSH(q->arena, &out->blocks) =
					(struct kti_block){ block.pc, KTI_MAX(block.count, 1) };
		}
	}
	kti_explain(q, "the collector %s", out->name);
}

static void read_coverage(struct kti_query *q, const char *name, struct kti_collectors *collectors)
{

	struct kti_object all, chosen = { 0 };
	bool has_whole = false;

	if (!kti_kt_facility(q, "kt_coverage", &all)) {
		kti_raise(q, KTI_ENOTFOUND,
			  "this kernel collects no coverage; see kt_coverage_start");
		return;
	}
	all = kti_member(q, all, "collectors");

	uint64_t size = kti_sizeof(q, all), each = kti_sizeof(q, kti_element(q, all, 0));

	for (uint64_t i = 0; each && i < KTI_MIN(size / each, MAX_COLLECTORS) && !q->error; i++) {
		struct kti_object one = kti_element(q, all, i);

		if (!kti_read(q, one, "mode"))
			continue;

		const char *own = kti_read_text(q, one, "name");
		bool is_whole = !kti_read(q, one, "stack_size");

		*KTI_PUSH(q->arena, &collectors->names) = own;
		if (name ? !chosen.program && !strcmp(name, own)
			 : !chosen.program || (is_whole && !has_whole)) {
			chosen = one;
			has_whole = is_whole;
			collectors->chosen.name = own;
		}
	}
	if (q->error || !chosen.program)
		collectors->chosen.name = NULL;
	else
		read_blocks(q, chosen, &collectors->chosen);
}

const struct kti_subject kti_kt_coverage = { .coverage = read_coverage };
