/* One CPU's ring buffer, read a page at a time. */
#ifndef KTI_FTRACE_RING_H
#define KTI_FTRACE_RING_H

#include "inspect/debug/object/object.h"

/* A record, or a gap if it has no bytes. */
struct kti_ftrace_record {
	uint64_t time;
	struct kti_cursor bytes;
	int64_t lost; /* negative if that is not known */
};

struct kti_ftrace_ring {
	/* The caller sets these. */
	struct kti_program *program;
	struct kti_arena *arena;
	const char *name; /* for messages */
	size_t page_size;
	size_t peers; /* how many rings may be read side by side with this one */
	/* Whether a record is of a kind that the kernel has. This tells where damage begins. */
	bool (*is_known)(const struct kti_ftrace_ring *ring, struct kti_cursor bytes);

	KTI_VECTOR(struct kti_ftrace_page {
		uint64_t address;
		uint64_t entries;  /* how many records were written to it */
		uint64_t consumed; /* bytes that a reader has had */
		int64_t lost_before;
	})
	pages;              /* the oldest first */
	int64_t dropped;    /* events that found no room, which come after the last page */
	bool is_committing; /* then the last page may count an event that it does not yet have */
	size_t time_at, commit_at, data_at;

	uint8_t *page;
	KTI_VECTOR(struct kti_ftrace_record) records; /* of that page */
	size_t next_page, next_record;
	uint64_t yielded;
	/* The state in which each page was reached, as far as the ring has been read. */
	KTI_VECTOR(struct kti_ftrace_arrival {
		uint64_t yielded;
		uint64_t time;
		int64_t lost;
	})
	arrivals;
	uint64_t time;
	int64_t lost;
	bool has_complained;
};

/* List the pages of a struct ring_buffer_per_cpu: after a failure, those that could be found. */
void kti_ftrace_ring_open(struct kti_query *q, struct kti_ftrace_ring *ring, struct kti_object cpu);

/* Go back to a record or a gap that has been yielded. The oldest has the number 0. */
void kti_ftrace_ring_seek(struct kti_ftrace_ring *ring, uint64_t number);
/* The time of the newest record. Seek before reading on. */
uint64_t kti_ftrace_ring_last_time(struct kti_ftrace_ring *ring);
/* A record's time is no earlier than the last one's, and its bytes last until the next call. Damage
 * goes to the report, and leaves a gap. False at the end. */
bool kti_ftrace_ring_next(struct kti_ftrace_ring *ring, struct kti_ftrace_record *record);

#endif
