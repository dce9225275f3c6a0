/* libkt's rings, and the packed arguments in their records. */
#ifndef KTI_KT_RING_H
#define KTI_KT_RING_H

#include "inspect/debug/object/object.h"
#include "inspect/model/trace.h"

/* How far a ring has been read. Zeroed means not at all. */
struct kti_ring_mark {
	uint64_t number; /* of the next record */
	uint32_t position;
	/* If not 0, the next live read needs only this many records, and may skip older ones. */
	uint64_t enough;
};

struct kti_ring_record {
	struct kti_cursor words;
	uint64_t lost_before;
	struct kti_ring_mark after;
};

struct kti_ring {
	KTI_VECTOR(struct kti_ring_record) records; /* oldest first */
	uint64_t lost_after;
	bool is_full;   /* it has stopped taking records */
	bool is_outrun; /* its writer overwrote all that was being read */
};

/* Find every whole record from the mark on, and move the mark past them. After an error, the
 * records that could not be read count as lost. */
void kti_ring_read(struct kti_query *q, struct kti_object object, struct kti_ring_mark *mark,
		   struct kti_ring *ring);

/* Fill in the text and the arguments. The text is NULL if the format asks for more than is there.
 */
void kti_expand_format(const char *format, struct kti_cursor packed, size_t count, size_t long_size,
		       struct kti_arena *arena, struct kti_details *details);

#endif
