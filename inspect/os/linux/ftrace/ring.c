/* The records of a ring's pages. Each begins with 5 bits of kind or length, and 27 of time since
 * the one before. */
#include "inspect/os/linux/ftrace/ring.h"

#include "inspect/model/target.h"
#include "inspect/model/trace.h"

#define COMMIT_BITS 0x3fffffff
#define STAMP_BITS 59
/* Nested writers can leave times a little out of order, but not by this much. */
#define SLACK 1000000000
#define BOUNDING_PAGES 2
#define EXPECTED_PAGES 48 /* of all rings together */

struct decoder {
	struct kti_ftrace_ring *ring;
	struct kti_cursor left;
	uint64_t time, latest;
};

static inline uint64_t take_word(struct kti_cursor *left)
{
	return kti_take(left, 4);
}

/* False if the record is corrupt. */
static bool take_record(struct decoder *decoder)
{
	struct kti_cursor *left = &decoder->left;
	uint64_t header = take_word(left);
	uint64_t kind = header >> kti_ftrace_kind_shift(left->big_endian) & KTI_FTRACE_KIND_MASK,
		 delta = header >> kti_ftrace_delta_shift(left->big_endian) & KTI_FTRACE_DELTA_MASK;

	if (kind == KTI_FTRACE_PADDING) {
		kti_take_bytes(left, delta ? take_word(left) - 4 : left->left);
	} else if (kind > KTI_FTRACE_PADDING) {
		delta |= take_word(left) << KTI_FTRACE_DELTA_BITS;
		decoder->time = delta + (kind == KTI_FTRACE_TIME_EXTEND
						 ? decoder->time
						 : decoder->time >> STAMP_BITS << STAMP_BITS);
	} else {
		struct kti_cursor bytes =
			kti_take_bytes(left, kind ? 4 * kind : take_word(left) - 4);

		decoder->time += delta;
		if (bytes.left < KTI_FTRACE_LEAST_RECORD || bytes.left % 4 ||
		    decoder->time > decoder->latest)
			return false;
		*KTI_PUSH(decoder->ring->arena, &decoder->ring->records) =
			(struct kti_ftrace_record){ decoder->time, bytes, 0 };
	}
	return !left->bad;
}

/* The times of the next two pages bound this one's, unless their own times are wrong. */
static uint64_t latest_time(const struct kti_ftrace_ring *ring, size_t index)
{
	uint64_t bound = 0;

	for (size_t i = index + 1; i <= index + BOUNDING_PAGES && i < ring->pages.count; i++) {
		uint64_t time = 0;

		kti_error_free(kti_program_read_number(
			ring->program, ring->pages.items[i].address + ring->time_at, 8, &time));
		bound = KTI_MAX(bound, time);
	}
	return bound && bound >= ring->time && bound < INT64_MAX - SLACK ? bound + SLACK
									 : INT64_MAX;
}

/* Damage may have begun within the last record that looks sound. */
static void keep_sound(struct kti_ftrace_ring *ring)
{
	size_t sound = 0;

	while (sound < ring->records.count &&
	       ring->is_known(ring, ring->records.items[sound].bytes))
		sound++;
	ring->records.count = sound - (sound > 0);
}

static struct kti_error *decode(struct kti_ftrace_ring *ring, size_t index)
{
	const struct kti_ftrace_page *page = &ring->pages.items[index];
	struct kti_cursor whole = { .at = ring->page,
				    .left = ring->page_size,
				    .big_endian = ring->program->arch->big_endian };
	struct kti_cursor time = kti_cursor_slice(whole, ring->time_at, 8),
			  commit = kti_cursor_slice(whole, ring->commit_at, 8);
	uint64_t len = kti_take(&commit, 8) & COMMIT_BITS;
	struct decoder decoder = { ring, kti_cursor_slice(whole, ring->data_at, len),
				   kti_take(&time, 8), latest_time(ring, index) };
	bool is_sound = decoder.left.left == len &&
			(!len || decoder.time >= ring->time || ring->time - decoder.time < SLACK);

	while (is_sound && decoder.left.left)
		is_sound = take_record(&decoder);
	if (is_sound && (ring->records.count >= page->entries ||
			 (ring->is_committing && index + 1 == ring->pages.count)))
		return NULL;
	keep_sound(ring);
	return kti_error(KTI_ECORRUPT, "the page at 0x%" PRIx64 " is corrupt", page->address);
}

static void add_gap(struct kti_ftrace_ring *ring, int64_t count)
{
	if (count < 0 || ring->lost < 0 || __builtin_add_overflow(ring->lost, count, &ring->lost))
		ring->lost = KTI_UNKNOWN;
}

static void load(struct kti_ftrace_ring *ring, size_t index)
{
	const struct kti_ftrace_page *page = &ring->pages.items[index];

	size_t later = index + BOUNDING_PAGES + 1 + EXPECTED_PAGES / (ring->peers + 1);

	if (later < ring->pages.count)
		kti_memory_expect(
			ring->program->memory,
			(struct kti_span){ ring->pages.items[later].address, ring->page_size });
	if (!ring->page)
		ring->page = kti_arena_alloc(ring->arena, ring->page_size, 1);

	struct kti_error *err = kti_memory_read(ring->program->memory, page->address, ring->page,
						ring->page_size, NULL);

	if (!err)
		err = decode(ring, index);
	while (ring->next_record < ring->records.count &&
	       ring->records.items[ring->next_record].bytes.at - ring->page - ring->data_at <=
		       page->consumed)
		ring->next_record++;
	add_gap(ring, page->lost_before);
	if (!err)
		return;

	bool is_counted = page->entries > ring->records.count && page->entries < ring->page_size &&
			  !page->consumed;
	int64_t missing = is_counted ? (int64_t)(page->entries - ring->records.count) : KTI_UNKNOWN;

	KTI_PUSH(ring->arena, &ring->records)->lost = missing;
	if (ring->has_complained)
		kti_error_free(err);
	else
		kti_report_damage(ring->program->report, kti_error_wrap(err, "%s", ring->name));
	ring->has_complained = true;
}

static void go_to_page(struct kti_ftrace_ring *ring, size_t page, struct kti_ftrace_arrival state)
{
	ring->next_page = page;
	ring->records.count = ring->next_record = 0;
	ring->yielded = state.yielded;
	ring->time = state.time;
	ring->lost = state.lost;
}

void kti_ftrace_ring_seek(struct kti_ftrace_ring *ring, uint64_t number)
{
	size_t count = KTI_COUNT_UP_TO(&ring->arrivals, number);
	struct kti_ftrace_record record;

	if (count)
		go_to_page(ring, count - 1, ring->arrivals.items[count - 1]);
	else
		go_to_page(ring, 0, (struct kti_ftrace_arrival){ 0 });
	while (ring->yielded < number && kti_ftrace_ring_next(ring, &record))
		continue;
}

uint64_t kti_ftrace_ring_last_time(struct kti_ftrace_ring *ring)
{
	struct kti_ftrace_record record;

	/* Damage is reported when the ring is read, which it may never be. */
	ring->has_complained = true;
	/* The last page can be empty. */
	go_to_page(ring, ring->pages.count - KTI_MIN(ring->pages.count, 2),
		   (struct kti_ftrace_arrival){ 0 });
	while (kti_ftrace_ring_next(ring, &record))
		continue;
	ring->has_complained = false;
	ring->arrivals.count = 0;
	return ring->time;
}

/* The next record that has bytes, or NULL. The gaps on the way are added up. */
static const struct kti_ftrace_record *peek(struct kti_ftrace_ring *ring)
{
	for (;;) {
		for (; ring->next_record < ring->records.count; ring->next_record++) {
			const struct kti_ftrace_record *record =
				&ring->records.items[ring->next_record];

			if (record->bytes.left)
				return record;
			add_gap(ring, record->lost);
		}
		if (ring->next_page > ring->pages.count || kti_interrupted)
			return NULL;
		ring->records.count = ring->next_record = 0;
		if (ring->next_page == ring->arrivals.count)
			*KTI_PUSH(ring->arena, &ring->arrivals) =
				(struct kti_ftrace_arrival){ ring->yielded, ring->time,
							     ring->lost };
		if (ring->next_page < ring->pages.count)
			load(ring, ring->next_page);
		else
			add_gap(ring, ring->dropped);
		ring->next_page++;
	}
}

bool kti_ftrace_ring_next(struct kti_ftrace_ring *ring, struct kti_ftrace_record *record)
{
	const struct kti_ftrace_record *next = peek(ring);

	if (next)
		ring->time = KTI_MAX(ring->time, next->time);
	*record = (struct kti_ftrace_record){ .time = ring->time, .lost = ring->lost };
	ring->lost = 0;
	if (next && !record->lost) {
		record->bytes = next->bytes;
		ring->next_record++;
	}
	ring->yielded += next || record->lost;
	return next || record->lost;
}
