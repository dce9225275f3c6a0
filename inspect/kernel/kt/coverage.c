/* libkt's collectors of coverage. */
#include <kt/abi/sanitize.h>
#include <string.h>

#include "inspect/kernel/collector.h"
#include "inspect/kernel/kt/sanitize.h"

#define MAX_COLLECTORS 64
#define PIECE 512 /* words */

static struct kti_error *read_blocks(struct kti_object from, struct kti_arena *arena,
				     struct kti_collector *out)
{
	const struct kti_arch *arch = from.program->arch;
	struct kti_error *err = NULL;
	uint64_t buffer = kti_read(from, "buffer", &err), words = kti_read(from, "words", &err);
	uint64_t used = kti_read(from, "used", &err);

	out->is_trace = kti_read(from, "mode", &err) == KT_COVERAGE_TRACE;
	out->is_of_thread = kti_read(from, "stack_size", &err);
	out->lost = kti_read(from, "lost", &err) + used - KTI_MIN(used, words);
	words = out->is_trace ? KTI_MIN(used, words) : words - words % 2;
	for (uint64_t done = 0; done < words && !err; done += PIECE) {
		uint8_t bytes[PIECE * 8];
		struct kti_cursor piece = { bytes, KTI_MIN(words - done, PIECE) * arch->word_size,
					    arch->big_endian, false };

		err = kti_memory_read(from.program->memory, buffer + done * arch->word_size, bytes,
				      piece.left, NULL);
		kti_fail(&err, kti_check_interrupt());
		while (piece.left && !err) {
			struct kti_block block = { kti_take(&piece, arch->word_size), 1 };

			if (!out->is_trace)
				block.count = kti_take(&piece, arch->word_size);
			/* A CPU may have been stopped between taking a place and filling it. */
			if (block.pc)
				*KTI_PUSH(arena, &out->blocks) =
					(struct kti_block){ block.pc, KTI_MAX(block.count, 1) };
		}
	}
	return kti_error_wrap(err, "the collector %s", out->name);
}

struct kti_error *kti_kt_coverage(struct kti_target *target, const char *name,
				  struct kti_arena *arena, struct kti_collectors *collectors)
{
	struct kti_error *err = NULL;
	struct kti_object all, chosen = { 0 };
	bool has_whole = false;

	if (!kti_kt_facility(kti_kt_of(target), "kt_coverage", &all, &err))
		return err ? err
			   : kti_error(KTI_ENOTFOUND,
				       "this kernel collects no coverage; see kt_coverage_start");
	all = kti_member(all, "collectors", &err);

	uint64_t size = kti_sizeof(all, &err), each = kti_sizeof(kti_element(all, 0, &err), &err);

	for (uint64_t i = 0; each && i < KTI_MIN(size / each, MAX_COLLECTORS) && !err; i++) {
		struct kti_object one = kti_element(all, i, &err);

		if (!kti_read(one, "mode", &err))
			continue;

		const char *own = kti_read_text(one, "name", arena, &err);
		bool is_whole = !kti_read(one, "stack_size", &err);

		*KTI_PUSH(arena, &collectors->names) = own;
		if (name ? !chosen.program && !strcmp(name, own)
			 : !chosen.program || (is_whole && !has_whole)) {
			chosen = one;
			has_whole = is_whole;
			collectors->chosen.name = own;
		}
	}
	if (err || !chosen.program)
		collectors->chosen.name = NULL;
	return collectors->chosen.name ? read_blocks(chosen, arena, &collectors->chosen) : err;
}
