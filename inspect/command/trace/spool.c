#include "inspect/command/trace/spool.h"

#include <string.h>

#define FOLLOWS_GAP ((uint64_t)1 << 31)
#define HAS_COUNT ((uint64_t)1 << 30)
#define MAX_SHORT_RECORD ((size_t)4 * (KTI_FTRACE_PADDING - 1))
#define EXTEND_SIZE 8
#define COUNT_SIZE 8

static void put_at(const struct kti_spool *spool, struct kti_lane *lane, size_t offset,
		   uint64_t number, size_t size)
{
	kti_encode(lane->page + offset, number, size, spool->big_endian);
}

static void put_word(const struct kti_spool *spool, struct kti_lane *lane, uint64_t word)
{
	put_at(spool, lane, lane->used, word, 4);
	lane->used += 4;
}

static void put_header(const struct kti_spool *spool, struct kti_lane *lane, uint64_t kind,
		       uint64_t delta)
{
	put_word(spool, lane,
		 kind << kti_ftrace_kind_shift(spool->big_endian) |
			 (delta & KTI_FTRACE_DELTA_MASK)
				 << kti_ftrace_delta_shift(spool->big_endian));
}

void kti_spool_flush(struct kti_spool *spool, struct kti_lane *lane)
{
	bool has_count = lane->lost_before > 0 && lane->used + COUNT_SIZE <= spool->page_size;

	if (!lane->used)
		return;
	put_at(spool, lane, 8,
	       (lane->used - KTI_PAGE_HEADER) | (lane->lost_before ? FOLLOWS_GAP : 0) |
		       (has_count ? HAS_COUNT : 0),
	       8);
	if (has_count)
		put_at(spool, lane, lane->used, (uint64_t)lane->lost_before, COUNT_SIZE);
	fwrite(lane->page, spool->page_size, 1, spool->file);
	memset(lane->page, 0, spool->page_size);
	*KTI_PUSH(spool->arena, &lane->pages) = spool->pages++;
	lane->used = 0;
}

static void begin_page(struct kti_spool *spool, struct kti_lane *lane, int64_t time)
{
	kti_spool_flush(spool, lane);
	if (!lane->page)
		lane->page = kti_arena_alloc(spool->arena, spool->page_size, 1);
	put_at(spool, lane, 0, (uint64_t)time, 8);
	lane->used = KTI_PAGE_HEADER;
	lane->time = time;
	lane->lost_before = lane->lost_after;
	lane->lost_after = 0;
}

void kti_spool_add(struct kti_spool *spool, struct kti_lane *lane, const struct kti_event *event,
		   struct kti_cursor record)
{
	bool is_long = record.left > MAX_SHORT_RECORD;
	size_t size = (is_long ? 8 : 4) + record.left;

	if (!record.left || KTI_PAGE_HEADER + size > spool->page_size) {
		lane->lost_after = lane->lost_after || event->lost <= 0 ? -1 : event->lost;
		return;
	}
	if (!lane->used || lane->lost_after ||
	    (event->time_ns - lane->time) >> (KTI_FTRACE_DELTA_BITS + 32) ||
	    lane->used + EXTEND_SIZE + size + COUNT_SIZE > spool->page_size)
		begin_page(spool, lane, event->time_ns);

	uint64_t delta = (uint64_t)(event->time_ns - lane->time);

	if (delta >> KTI_FTRACE_DELTA_BITS) {
		put_header(spool, lane, KTI_FTRACE_TIME_EXTEND, delta);
		put_word(spool, lane, delta >> KTI_FTRACE_DELTA_BITS);
		delta = 0;
	}
	put_header(spool, lane, is_long ? 0 : record.left / 4, delta);
	if (is_long)
		put_word(spool, lane, record.left + 4);
	memcpy(lane->page + lane->used, record.at, record.left);
	lane->used += record.left;
	lane->time = event->time_ns;
}

bool kti_spool_copy(struct kti_spool *spool, const struct kti_lane *lane, FILE *to)
{
	KTI_EACH(number, &lane->pages) {
		if (fseeko(spool->file, (off_t)(*number * spool->page_size), SEEK_SET) ||
		    !fread(lane->page, spool->page_size, 1, spool->file))
			return false;
		fwrite(lane->page, spool->page_size, 1, to);
	}
	return true;
}
