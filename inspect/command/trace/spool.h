/* ftrace's records, packed into pages again. The pages of all streams wait in one temporary file,
 * since a trace.dat needs to know their number before it has any of them. */
#ifndef KTI_SPOOL_H
#define KTI_SPOOL_H

#include <stdio.h>

#include "inspect/model/trace.h"

/* A page begins with its time and its length, of 8 bytes each. */
#define KTI_PAGE_HEADER 16

struct kti_spool {
	FILE *file;
	struct kti_arena *arena;
	size_t page_size;
	bool big_endian; /* as the records are */
	size_t pages;
};

/* The pages of one stream. A zeroed lane is empty. */
struct kti_lane {
	KTI_VECTOR(size_t) pages; /* their numbers in the file */
	uint8_t *page;
	size_t used;
	int64_t time;
	int64_t lost_before, lost_after; /* that page; negative if not known */
};

/* Add a record, whose length is a multiple of 4. An empty record stands for a gap. */
void kti_spool_add(struct kti_spool *spool, struct kti_lane *lane, const struct kti_event *event,
		   struct kti_cursor record);
void kti_spool_flush(struct kti_spool *spool, struct kti_lane *lane);
/* Copy a lane's pages to a file. Returns false if they cannot be read back. */
bool kti_spool_copy(struct kti_spool *spool, const struct kti_lane *lane, FILE *to);

#endif
