#include "stub/base/ring.h"

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_slot),
	KT_LAYOUT_MEMBER(kt_slot, stamp, "unsigned"),
	KT_LAYOUT_ARRAY(kt_slot, words, "unsigned"),

	KT_LAYOUT_STRUCTURE(kt_ring),
	KT_LAYOUT_MEMBER(kt_ring, head, "unsigned"),
	KT_LAYOUT_MEMBER(kt_ring, slots, "*kt_slot"),
	KT_LAYOUT_MEMBER(kt_ring, count, "unsigned"),
	KT_LAYOUT_MEMBER(kt_ring, room, "unsigned"),
	KT_LAYOUT_MEMBER(kt_ring, start, "unsigned"),
	KT_LAYOUT_MEMBER(kt_ring, epochs, "unsigned"),
	KT_LAYOUT_MEMBER(kt_ring, start_epochs, "unsigned"),
};

static struct kt_layouts layouts = { .rows = rows, .count = KT_COUNT(rows) };

void kt_ring_init_bare(struct kt_ring *ring)
{
	*ring = (struct kt_ring){ .room = UINT32_MAX };
	kt_layouts_publish(&layouts);
}

void kt_ring_furnish(struct kt_ring *ring, struct kt_slot *slots, uint32_t count)
{
	KT_STORE(ring->slots, slots);
	if (KT_LOAD(ring->room) != UINT32_MAX)
		KT_STORE(ring->room, count);
	__atomic_store_n(&ring->count, count, __ATOMIC_RELEASE);
}

bool kt_ring_init(struct kt_ring *ring, void *buffer, size_t size)
{
	uint32_t count = 1;

	if (!buffer || (uintptr_t)buffer % 8)
		return false;
	while (count < KT_RING_MAX_SLOTS && (size_t)count * 2 <= size / sizeof(struct kt_slot))
		count *= 2;
	__builtin_memset(buffer, 0, count * sizeof(struct kt_slot));
	kt_ring_init_bare(ring);
	kt_ring_furnish(ring, buffer, count);
	return true;
}

void kt_ring_restart(struct kt_ring *ring)
{
	KT_STORE64(ring->start, KT_LOAD64(ring->head));
	KT_STORE(ring->start_epochs, KT_LOAD(ring->epochs));
}

void kt_ring_stop_when_full(struct kt_ring *ring, bool stop)
{
	KT_STORE(ring->room, stop ? ring->count : UINT32_MAX);
}

/* One that does not fit is counted, and uses up the room, so that no smaller one slips in after. */
static bool reserve(struct kt_ring *ring, enum kt_sharing sharing, uint32_t slots, uint64_t *head)
{
	uint32_t number, end;
	bool fits;

	do {
		*head = KT_LOAD64(ring->head);
		number = KT_RING_NUMBER(*head) + 1;
		end = KT_RING_POSITION(*head) + slots;
		fits = kt_ring_has_room(ring, end);
		while (end != KT_RING_POSITION(*head) && !fits && !kt_ring_has_room(ring, end))
			end--;
	} while (!kt_ring_swap(sharing, &ring->head, *head, (uint64_t)number << 32 | end));
	if (!number)
		KT_STORE(ring->epochs, KT_LOAD(ring->epochs) + 1);
	return fits;
}

void kt_ring_give_up(struct kt_ring *ring, uint32_t end)
{
	for (uint32_t old = KT_LOAD(ring->given_up); old - end > ring->count;)
		if (__atomic_compare_exchange_n(&ring->given_up, &old, end, true, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED))
			return;
}

void kt_ring_write(struct kt_ring *ring, enum kt_sharing sharing, const uint64_t *words,
		   size_t count)
{
	uint32_t slots = (uint32_t)(count + KT_SLOT_WORDS - 1) / KT_SLOT_WORDS;
	uint64_t head;

	if (!ring->count || !reserve(ring, sharing, slots, &head))
		return;

	uint32_t position = KT_RING_POSITION(head);
	uint64_t first = KT_STAMP(KT_RING_NUMBER(head), position, slots - 1);

	for (uint32_t part = 0; part < slots; part++) {
		uint64_t stamp = kt_stamp_of_part(first, position, part);
		struct kt_slot *slot = kt_ring_claim(ring, sharing, position + part, stamp);

		if (!slot) {
			kt_ring_give_up(ring, position + slots);
			return;
		}
		for (size_t i = 0; i < KT_SLOT_WORDS && count; i++, count--)
			KT_STORE_GUARDED(slot->words[i], *words++);
		kt_ring_publish(slot, stamp);
	}
}

static const struct kt_slot *slot_at(const struct kt_ring *ring, uint32_t position)
{
	return &ring->slots[position & (ring->count - 1)];
}

static bool fetch(const struct kt_ring *ring, uint32_t position, uint64_t first, uint64_t *words,
		  size_t room)
{
	for (unsigned part = 0; part <= KT_STAMP_MORE(first); part++) {
		const struct kt_slot *slot = slot_at(ring, position + part);
		uint64_t stamp = kt_stamp_of_part(first, position, part);

		if (KT_ACQUIRE64(slot->stamp) != stamp)
			return false;
		for (size_t i = 0; i < KT_SLOT_WORDS && room; i++, room--)
			*words++ = KT_LOAD_GUARDED(slot->words[i]);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (KT_LOAD64(slot->stamp) != stamp)
			return false;
	}
	return true;
}

/* Whether the record that begins there may yet be finished. */
static bool is_pending(const struct kt_ring *ring, uint32_t position, uint64_t stamp)
{
	uint64_t as_later_part = KT_STAMP(KT_RING_NUMBER(stamp), position, KT_STAMP_MORE(stamp));

	return (!stamp || stamp != as_later_part) &&
	       KT_LOAD(ring->given_up) - position - 1 >= ring->count &&
	       !kt_ring_has_lapped(ring, position);
}

bool kt_ring_read(const struct kt_ring *ring, struct kt_ring_reader *reader, bool stopped,
		  uint64_t *words, size_t room, uint32_t *lost)
{
	uint32_t end = KT_RING_POSITION(KT_LOAD64(ring->head));

	if (end - reader->position > ring->count)
		reader->position = end - ring->count;
	for (; reader->position != end; reader->position++) {
		uint64_t stamp = KT_LOAD64(slot_at(ring, reader->position)->stamp);

		if (fetch(ring, reader->position, stamp, words, room)) {
			*lost = KT_RING_NUMBER(stamp) - reader->number;
			reader->number = KT_RING_NUMBER(stamp) + 1;
			reader->position += 1 + KT_STAMP_MORE(stamp);
			return true;
		}
		if (!stopped && is_pending(ring, reader->position, stamp))
			break;
	}
	return false;
}
