/* The rings that hold the log, traces and corpses. See docs/formats.md. */
#ifndef KT_ABI_RING_H
#define KT_ABI_RING_H

#include <stdint.h>

/* A ring's head has two counts that wrap: of the records so far, kept or not, and of the slots
 * that they were given. A record's number and position are the head as it found it. */
#define KT_RING_NUMBER(head_or_stamp) ((uint32_t)((head_or_stamp) >> 32))
#define KT_RING_POSITION(head) ((uint32_t)(head))

/* A slot's stamp says which record it is part of, and how many more slots that has. */
#define KT_STAMP(number, position, more) \
	((uint64_t)(number) << 32 | (uint32_t)(position) << 8 | (more) << 2)
#define KT_STAMP_MORE(stamp) ((unsigned)((stamp) >> 2 & 63))
#define KT_STAMP_FIRST 2 /* added in a record's first slot */
#define KT_STAMP_BUSY 1  /* added while a writer fills the slot */

#define KT_RECORD_MAX_SLOTS 64
#define KT_RING_MAX_SLOTS \
	((uint32_t)1 << 22) /* well within the positions that a stamp tells apart */

/* The stamp that a whole record has there, if it is the one that left `stamp` in its first slot. */
static inline uint64_t kt_stamp_of_part(uint64_t stamp, uint32_t position, unsigned part)
{
	return KT_STAMP(KT_RING_NUMBER(stamp), position + part, KT_STAMP_MORE(stamp) - part) |
	       (part ? 0 : KT_STAMP_FIRST);
}

#endif
