/* A ring of records whose writers never wait. A reader sees a whole record or none, and knows from
 * the records' numbers how many it has missed.
 *
 * A writer reserves positions by moving the head, and then claims each slot by its stamp. It gives
 * its record up if it has been lapped meanwhile, or if the slot's last writer is still at work. */
#ifndef KT_STUB_RING_H
#define KT_STUB_RING_H

#include <kt/abi/ring.h>

#include "stub/base/atomic.h"
#include "stub/base/layout.h"

#define KT_SLOT_WORDS 7
#define KT_WORDS_FOR(bytes) (((bytes) + 7) / 8)

struct kt_slot {
	_Alignas(8) uint64_t stamp;
	uint64_t words[KT_SLOT_WORDS];
};

struct kt_ring {
	_Alignas(8) uint64_t head;
	struct kt_slot *slots;
	uint32_t count;             /* of slots: a power of two, or 0 while it has none */
	uint32_t room;              /* how far the head may go from `start`: `count`, or no limit */
	_Alignas(8) uint64_t start; /* the head when the ring was last emptied */
	uint32_t epochs, start_epochs; /* how often the head's number has wrapped */
	uint32_t given_up;             /* the position after the last record that was given up */
};

/* A local ring is written only by one CPU, pinned, and by what interrupts it. */
enum kt_sharing {
	KT_SHARED,
	KT_LOCAL,
};

/* Use the largest power of two of slots that fits. False if the buffer is null or not aligned. */
bool kt_ring_init(struct kt_ring *ring, void *buffer, size_t size);

/* The same in two steps. It can be read, and set, before it gets its slots, which are zeros. */
void kt_ring_init_bare(struct kt_ring *ring);
void kt_ring_furnish(struct kt_ring *ring, struct kt_slot *slots, uint32_t count);

/* Forget the records so far. Writers may be at work. */
void kt_ring_restart(struct kt_ring *ring);
void kt_ring_stop_when_full(struct kt_ring *ring, bool stop);

void kt_ring_write(struct kt_ring *ring, enum kt_sharing sharing, const uint64_t *words,
		   size_t count);

/* Zero it to start at the oldest record. */
struct kt_ring_reader {
	uint32_t position, number;
};

/* Copy up to `room` words of the next record, and say how many were missed before it. False if
 * there is none, or it is still being written, unless its writer is `stopped` for good. */
bool kt_ring_read(const struct kt_ring *ring, struct kt_ring_reader *reader, bool stopped,
		  uint64_t *words, size_t room, uint32_t *lost);

/* ---- The steps of kt_ring_write, for a writer in a hurry */

void kt_ring_give_up(struct kt_ring *ring, uint32_t end);

static inline bool kt_ring_swap(enum kt_sharing sharing, uint64_t *word, uint64_t old, uint64_t new)
{
#ifndef __SANITIZE_THREAD__ /* It cannot see into assembly. */
	if (sharing == KT_LOCAL)
		return kt_arch_local_swap(word, old, new);
#endif
	(void)sharing;
	return kt_swap64(word, old, new);
}

static inline bool kt_ring_has_room(const struct kt_ring *ring, uint32_t end)
{
	return end - KT_RING_POSITION(KT_LOAD64(ring->start)) <= KT_LOAD(ring->room);
}

/* Give a record of one slot its number and its position, which are *head. False, with nothing
 * changed, if that is not straightforward. */
static inline bool kt_ring_reserve_one(struct kt_ring *ring, enum kt_sharing sharing,
				       uint64_t *head)
{
	uint64_t next = (*head = KT_LOAD64(ring->head)) + ((uint64_t)1 << 32 | 1);

	return KT_RING_POSITION(next) && KT_RING_NUMBER(next) &&
	       kt_ring_has_room(ring, KT_RING_POSITION(next)) &&
	       kt_ring_swap(sharing, &ring->head, *head, next);
}

static inline bool kt_ring_has_lapped(const struct kt_ring *ring, uint32_t position)
{
	return KT_RING_POSITION(KT_LOAD64(ring->head)) - position > ring->count;
}

/* NULL if the record has to be given up. */
static inline struct kt_slot *kt_ring_claim(struct kt_ring *ring, enum kt_sharing sharing,
					    uint32_t position, uint64_t stamp)
{
	struct kt_slot *slot = &ring->slots[position & (ring->count - 1)];
	uint64_t old;

	do {
		old = KT_ACQUIRE64(slot->stamp);
		if (__builtin_expect(old & KT_STAMP_BUSY || kt_ring_has_lapped(ring, position), 0))
			return NULL;
	} while (!kt_ring_swap(sharing, &slot->stamp, old, stamp | KT_STAMP_BUSY));
	/* A reader that sees any of the new words must also see that the stamp has changed. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	return slot;
}

static inline void kt_ring_publish(struct kt_slot *slot, uint64_t stamp)
{
	KT_RELEASE64(slot->stamp, stamp);
}

#endif
