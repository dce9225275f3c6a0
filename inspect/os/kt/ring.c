#include "inspect/os/kt/ring.h"

#include <kt/abi/ring.h>
#include <string.h>

#define MAX_SLOT_SIZE 4096
#define USUAL_SLOTS 4   /* for a record */
#define RACE_STEP 16384 /* bytes */
#define RACE_TRIES 8

struct slots {
	uint8_t *bytes;
	uint32_t count;
	uint32_t next_number;  /* as the head had it */
	uint32_t from, wanted; /* the position and the number of those to copy */
	size_t size, stamp_at, words_at, words_size;
	bool big_endian;
};

/* A seqlock read of slots that a writer may be changing: copy them three times, and trust a slot of
 * the middle copy if its stamp is the same in all. Other slots are emptied, as are those that were
 * written after the head was read. */
static struct kti_error *copy_racing(struct kti_memory *memory, uint64_t address,
				     const struct slots *slots, uint8_t *to, size_t len)
{
	uint8_t before[RACE_STEP], after[RACE_STEP], *copies[] = { before, to, after };

	for (size_t i = 0; i < KTI_COUNT(copies); i++) {
		struct kti_error *err = kti_memory_read(memory, address, copies[i], len, NULL);

		if (err) {
			memset(to, 0, len);
			return err;
		}
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
	}
	for (size_t at = slots->stamp_at; at < len; at += slots->size)
		if (memcmp(before + at, to + at, 8) != 0 || memcmp(after + at, to + at, 8) != 0 ||
		    (int32_t)(KT_RING_NUMBER(kti_decode(to + at, 8, slots->big_endian)) -
			      slots->next_number) >= 0)
			memset(to + at, 0, 8);
	return NULL;
}

/* Copy the newest slots first, since the writer will overwrite them last. */
static struct kti_error *race_writer(struct kti_object first, const struct slots *slots)
{
	for (uint32_t left = slots->wanted, step; left; left -= step) {
		uint32_t end = ((slots->from + left - 1) & (slots->count - 1)) + 1;

		step = KTI_MIN(KTI_MIN(left, end), (uint32_t)(RACE_STEP / slots->size));
		KTI_TRY(copy_racing(first.program->memory,
				    first.address + (end - step) * slots->size, slots,
				    slots->bytes + (end - step) * slots->size, step * slots->size));
	}
	return NULL;
}

/* Slots that the dump lacks stay zero, as those never used are. */
static struct kti_error *copy_slots(struct kti_query *q, struct kti_object first,
				    struct slots *slots)
{
	struct kti_error *err = NULL;
	struct kti_object words = kti_member(q, first, "words");

	slots->size = kti_sizeof(q, first);
	slots->stamp_at = kti_member(q, first, "stamp").address - first.address;
	slots->words_at = words.address - first.address;
	slots->words_size = kti_sizeof(q, words);
	slots->big_endian = first.program->arch->big_endian;
	KTI_TRY(kti_take_error(q));
	if (slots->size > MAX_SLOT_SIZE || slots->size < 8 || slots->stamp_at > slots->size - 8 ||
	    slots->words_at > slots->size || slots->words_size > slots->size - slots->words_at)
		return kti_error(KTI_ECORRUPT, "the layout of its slots makes no sense");
	slots->bytes = kti_arena_alloc(q->arena, slots->count, slots->size);
	if (first.program->memory->is_changing)
		return race_writer(first, slots);
	for (uint32_t copied = 0, step; copied < slots->wanted && !err; copied += step) {
		size_t index = (slots->from + copied) & (slots->count - 1), done = 0;
		uint8_t *to = slots->bytes + index * slots->size;

		step = KTI_MIN(slots->wanted - copied, slots->count - (uint32_t)index);
		err = kti_memory_read(first.program->memory, first.address + index * slots->size,
				      to, step * slots->size, &done);
		if (err)
			memset(to + done - done % slots->size, 0, done % slots->size);
	}
	return err;
}

static const uint8_t *slot_at(const struct slots *slots, uint32_t position)
{
	return slots->bytes + (position & (slots->count - 1)) * slots->size;
}

static uint64_t stamp_at(const struct slots *slots, uint32_t position)
{
	return kti_decode(slot_at(slots, position) + slots->stamp_at, 8, slots->big_endian);
}

static bool is_whole(const struct slots *slots, uint32_t position, uint64_t stamp)
{
	for (unsigned part = 0; part <= KT_STAMP_MORE(stamp); part++)
		if (stamp_at(slots, position + part) != kt_stamp_of_part(stamp, position, part))
			return false;
	return true;
}

static struct kti_cursor join(const struct slots *slots, uint32_t position, size_t parts,
			      struct kti_arena *arena)
{
	struct kti_cursor words = { .at = slot_at(slots, position) + slots->words_at,
				    .left = parts * slots->words_size,
				    .big_endian = slots->big_endian };

	if (parts > 1) {
		uint8_t *copy = kti_arena_alloc(arena, parts, slots->words_size);

		for (uint32_t part = 0; part < parts; part++)
			memcpy(copy + part * slots->words_size,
			       slot_at(slots, position + part) + slots->words_at,
			       slots->words_size);
		words.at = copy;
	}
	return words;
}

/* Positions wrap, so their difference holds only for so many records. */
static uint32_t slots_since(uint64_t start, uint64_t head, uint64_t records, uint32_t count)
{
	uint32_t used = KT_RING_POSITION(head) - KT_RING_POSITION(start);

	return records < UINT32_MAX / KT_RECORD_MAX_SLOTS ? KTI_MIN(used, count) : count;
}

/* A stamp has only the low half of a record's number. The oldest record is the very first if the
 * ring stopped when full, and otherwise not long before the head. */
static struct kti_error *find_records(const struct slots *slots, uint64_t start, uint64_t head,
				      uint64_t total, struct kti_arena *arena,
				      struct kti_ring *ring, struct kti_ring_mark *mark)
{
	uint32_t end = KT_RING_POSITION(head);
	uint32_t expected = KT_RING_NUMBER(start);
	struct kti_error *err = NULL;

	ring->lost_after = total;
	for (uint32_t position = end - slots_since(start, head, total, slots->count);
	     position != end; position++) {
		uint64_t stamp = stamp_at(slots, position), lost = KT_RING_NUMBER(stamp) - expected;

		if (!is_whole(slots, position, stamp))
			continue;
		if (!ring->records.count && lost)
			lost = total - (KT_RING_NUMBER(head) - KT_RING_NUMBER(stamp));
		if (lost >= ring->lost_after) {
			kti_fail(&err,
				 kti_error(KTI_ECORRUPT, "a record's number is out of order"));
			continue;
		}
		*KTI_PUSH(arena, &ring->records) =
			(struct kti_ring_record){ .words = join(slots, position,
								1 + KT_STAMP_MORE(stamp), arena),
						  .lost_before = lost };
		ring->lost_after -= lost + 1;
		expected = KT_RING_NUMBER(stamp) + 1;
		mark->number += lost + 1;
		mark->position = position + 1 + KT_STAMP_MORE(stamp);
		KTI_LAST(&ring->records)->after =
			(struct kti_ring_mark){ mark->number, mark->position, 0 };
	}
	return err;
}

/* A record that a stray store has destroyed must not pass for one that was merely lost. */
static struct kti_error *check_stamps(const struct slots *slots, uint64_t records)
{
	for (uint32_t index = 0; index < slots->count; index++) {
		uint64_t stamp = stamp_at(slots, index);

		if (stamp && ((stamp >> 8 & (slots->count - 1)) != index ||
			      KT_RING_NUMBER(stamp) >= records))
			return kti_error(KTI_ECORRUPT,
					 "slot %" PRIu32 " holds what no writer left there", index);
	}
	return NULL;
}

static struct kti_error *read_slots(struct kti_query *q, struct kti_object object,
				    struct kti_ring_mark *mark, uint64_t most,
				    struct kti_ring *ring)
{
	struct kti_error *err = NULL;
	uint64_t head = kti_read(q, object, "head"), start = kti_read(q, object, "start");
	uint64_t count = kti_read(q, object, "count"), room = kti_read(q, object, "room");
	uint64_t next = kti_read(q, object, "epochs") << 32 | KT_RING_NUMBER(head);
	uint64_t total = next - (kti_read(q, object, "start_epochs") << 32 | KT_RING_NUMBER(start));
	bool is_used_up = KT_RING_POSITION(head) - KT_RING_POSITION(start) >= count;
	struct kti_object first = kti_follow(q, object, "slots");
	struct slots slots = { .count = (uint32_t)count,
			       .next_number = KT_RING_NUMBER(head),
			       .wanted = (uint32_t)count };

	*ring = (struct kti_ring){ 0 };
	KTI_TRY(kti_take_error(q));
	if (!count || count & (count - 1) || count > KT_RING_MAX_SLOTS)
		return kti_error(KTI_ECORRUPT, "it claims %" PRIu64 " slots", count);
	if (total > INT64_MAX)
		return kti_error(KTI_ECORRUPT, "its head lies before its start");

	bool goes_on = mark->number && next - mark->number <= total;

	if (goes_on) {
		total = next - mark->number;
		start = mark->number << 32 | mark->position;
	}
	/* A link is slow, so copy only the slots that are in use. */
	if (object.program->is_live) {
		slots.wanted =
			(uint32_t)KTI_MIN(slots_since(start, head, total, slots.count), most);
		slots.from = KT_RING_POSITION(head) - slots.wanted;
	}
	err = copy_slots(q, first, &slots);
	if (!slots.bytes)
		return err;
	mark->number = next - total;
	mark->position = KT_RING_POSITION(start);
	kti_fail(&err, find_records(&slots, start, head, total, q->arena, ring, mark));
	kti_fail(&err, check_stamps(&slots, next));
	/* The ring may have been set to wrap since it filled. */
	ring->is_full = is_used_up && ring->lost_after &&
			(room == count ||
			 (!goes_on && ring->records.count && !ring->records.items->lost_before));
	/* Only so many writers can have been stopped in the middle of a record. */
	bool has_none = !ring->records.count && total > KT_RECORD_MAX_SLOTS;

	ring->is_outrun = has_none && !ring->is_full && object.program->memory->is_changing;
	/* Otherwise, what is still being written will be there next time. */
	if (ring->is_full || ring->is_outrun) {
		mark->number = next;
		mark->position = KT_RING_POSITION(head);
	}
	if (!err && !goes_on && has_none && !ring->is_outrun)
		return kti_error(KTI_ECORRUPT, "none of its slots is sound");
	return err;
}

void kti_ring_read(struct kti_query *q, struct kti_object object, struct kti_ring_mark *mark,
		   struct kti_ring *ring)
{
	uint64_t enough = mark->enough;
	struct kti_ring_mark tried = { mark->number, mark->position, 0 };

	if (q->error)
		return;
	if (enough && enough < KT_RING_MAX_SLOTS &&
	    kti_succeeded(read_slots(q, object, &tried, USUAL_SLOTS * enough, ring)) &&
	    ring->records.count >= enough) {
		*mark = tried;
		return;
	}
	mark->enough = 0;
	for (int tries = 1; tries < RACE_TRIES && q->program->memory->is_changing; tries++) {
		tried = *mark;
		if (kti_succeeded(read_slots(q, object, &tried, UINT64_MAX, ring)) &&
		    !ring->is_outrun) {
			*mark = tried;
			return;
		}
	}
	kti_check(q, read_slots(q, object, mark, UINT64_MAX, ring));
}
