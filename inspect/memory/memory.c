#include "inspect/memory/memory.h"

#include <kt/abi/core.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_PAGE 4096

uint64_t kti_memory_end_of_hole(struct kti_memory *memory, uint64_t address, uint64_t last)
{
	uint64_t end = memory->end_of_hole ? memory->end_of_hole(memory, address, last) : address;

	return KTI_MAX(end, address | (LEAST_PAGE - 1));
}

struct kti_error *kti_memory_read(struct kti_memory *memory, uint64_t address, void *buffer,
				  size_t len, size_t *done)
{
	struct kti_error *err = kti_check_interrupt();
	size_t total = 0;

	while (!err && total < len) {
		size_t step = len - total;

		if (total && !(address + total))
			err = kti_error(KTI_EUNMAPPED,
					"the range runs past the end of the address space");
		else
			err = memory->read_some(memory, address + total, (char *)buffer + total,
						&step);
		total += err ? 0 : step;
	}
	if (done)
		*done = total;
	return err;
}

struct kti_error *kti_memory_read_table(struct kti_memory *memory, uint64_t address, void *buffer,
					size_t len)
{
	const size_t step = KTI_READ_AHEAD / 4;

	kti_memory_expect(memory, (struct kti_span){ address, KTI_MIN(len, KTI_READ_AHEAD) });
	for (size_t at = 0; at < len; at += step) {
		size_t ahead = KTI_MIN(at + KTI_READ_AHEAD, len);

		kti_memory_expect(memory,
				  (struct kti_span){ address + ahead, KTI_MIN(step, len - ahead) });
		KTI_TRY(kti_memory_read(memory, address + at, (char *)buffer + at,
					KTI_MIN(step, len - at), NULL));
	}
	return NULL;
}

static struct kti_error *read_segments(struct kti_memory *memory, uint64_t address, void *buffer,
				       size_t *len)
{
	const struct kti_segments *all = KTI_CONTAINER(memory, struct kti_segments, memory);
	enum kti_code code = all->hole_code;
	const char *text = all->hole_text;

	for (size_t i = KTI_COUNT_UP_TO(&all->list, address);
	     i && all->list.items[i - 1].reach >= address; i--) {
		const struct kti_segment *segment = &all->list.items[i - 1];
		uint64_t offset = address - segment->start;

		if (offset < segment->bytes.left) {
			*len = KTI_MIN(*len, segment->bytes.left - offset);
			memcpy(buffer, segment->bytes.at + offset, *len);
			return NULL;
		}
		if (offset < segment->stored) {
			code = KTI_ETRUNCATED;
			text = "is in the part of the dump that was cut off";
		} else if (offset < segment->size && code != KTI_ETRUNCATED) {
			code = KTI_EABSENT;
			text = segment->omission == KT_OMITTED_FREE
				       ? "was excluded from the dump, as free memory"
			       : segment->omission == KT_OMITTED_SECRET
				       ? "was excluded from the dump, as secret"
			       : segment->omission == KT_OMITTED_MINIMAL
				       ? "was excluded from the dump, which is a minimal one"
				       : "was excluded from the dump";
		}
	}
	return kti_error(code, "%s 0x%" PRIx64 " %s", all->noun, address, text);
}

/* Nothing changes before the next place at which a segment, or what it stores, starts or ends. */
static uint64_t end_of_segments_hole(struct kti_memory *memory, uint64_t address, uint64_t last)
{
	const struct kti_segments *all = KTI_CONTAINER(memory, struct kti_segments, memory);
	size_t i = KTI_COUNT_UP_TO(&all->list, address);

	if (i < all->list.count)
		last = KTI_MIN(last, all->list.items[i].start - 1);
	for (; i && all->list.items[i - 1].reach >= address; i--) {
		const struct kti_segment *segment = &all->list.items[i - 1];
		uint64_t offset = address - segment->start;

		if (offset < segment->bytes.left)
			return address;
		if (offset < segment->size)
			last = KTI_MIN(last, segment->start - 1 +
						     (offset < segment->stored ? segment->stored
									       : segment->size));
	}
	return last;
}

void kti_segments_add(struct kti_segments *segments, struct kti_arena *arena,
		      struct kti_segment segment)
{
	if (!segment.size)
		return;
	segment.size = KTI_MIN(segment.size - 1, UINT64_MAX - segment.start) + 1;
	segment.stored = KTI_MIN(segment.stored, segment.size);
	segment.bytes = kti_cursor_slice(segment.bytes, 0, segment.stored);
	*KTI_PUSH(arena, &segments->list) = segment;
}

void kti_segments_finish(struct kti_segments *segments)
{
	uint64_t reach = 0;

	segments->memory.read_some = read_segments;
	segments->memory.end_of_hole = end_of_segments_hole;
	KTI_SORT(&segments->list, kti_compare_keys);
	KTI_EACH(segment, &segments->list)
		segment->reach = reach = KTI_MAX(reach, segment->start + (segment->size - 1));
}
