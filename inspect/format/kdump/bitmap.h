/* A kdump's two bitmaps: the pages that the machine had, and those that the dump kept. They take
 * 64 MB for each TiB of addresses, so each question reads as little of them as it can. */
#ifndef KTI_KDUMP_BITMAP_H
#define KTI_KDUMP_BITMAP_H

#include "inspect/io/pieces.h"

struct kti_bitmaps {
	const struct kti_pieces *stream;
	uint64_t had_at, kept_at;
	uint64_t first_page; /* of this file, from which pages are counted */
	uint64_t end_page;   /* of this file, or of as much of the second bitmap as it holds */
	bool reads_around;   /* how to leave kti_pieces_read_around after a long count */

	/* For each group of pages and for their end, how many were kept before it. That is known
	 * for those up to `low`, and for those from `high` on. */
	uint64_t *ranks;
	uint64_t groups, low, high;
};

/* The second bitmap follows the first, and each has `size` bytes. */
void kti_bitmaps_open(struct kti_bitmaps *bitmaps, struct kti_arena *arena,
		      const struct kti_pieces *stream, uint64_t offset, uint64_t size,
		      uint64_t first_page, uint64_t end_page);
/* Say how many pages were kept in all, so that those near the end can be counted from there. */
void kti_bitmaps_set_total(struct kti_bitmaps *bitmaps, uint64_t total);

bool kti_bitmaps_had(const struct kti_bitmaps *bitmaps, uint64_t page);
bool kti_bitmaps_kept(const struct kti_bitmaps *bitmaps, uint64_t page);
/* How many pages before this one were kept. Returns false if that was interrupted. */
bool kti_bitmaps_rank(struct kti_bitmaps *bitmaps, uint64_t page, uint64_t *rank);
/* The first page from this one on that was kept, or differs from it in the first bitmap. The search
 * goes no further than `end`, and may stop sooner. */
uint64_t kti_bitmaps_skip(const struct kti_bitmaps *bitmaps, uint64_t page, uint64_t end);

#endif
