/* Bytes that are read once, a chunk at a time. Feeds are chained: a file, then each decoder. */
#ifndef KTI_FEED_H
#define KTI_FEED_H

#include "inspect/io/file.h"

#define KTI_CHUNK_SIZE ((size_t)256 << 10)

/* A feed's own structure begins with this, and comes from kti_alloc. */
struct kti_feed {
	/* Set `chunk`, or leave it empty at the end. A failure may come with a last chunk. */
	struct kti_error *(*fill)(struct kti_feed *feed);
	void (*close)(struct kti_feed *feed); /* may be NULL */
	struct kti_feed *source;              /* NULL for a file's */

	struct kti_cursor chunk; /* what is left of it; valid until the next fill */
	uint64_t filled;         /* bytes so far */
	bool has_ended;
	struct kti_error *failure;
};

/* The file must outlive the feed. */
struct kti_feed *kti_feed_of_file(const struct kti_file *file);

/* The next bytes, at most KTI_CHUNK_SIZE of them. Empty at the end, and after a failure. */
struct kti_cursor kti_feed_peek(struct kti_feed *feed);
struct kti_cursor kti_feed_take(struct kti_feed *feed);

/* How much of the file at the start of the chain has been consumed. */
uint64_t kti_feed_position(const struct kti_feed *feed);

/* A copy of the failure that is nearest to the file, since that causes the others. May be NULL. */
KTI_CHECKED struct kti_error *kti_feed_failure(const struct kti_feed *feed);
/* The failure of a decoder: its data is cut short if its source has ended, and else corrupt. */
KTI_CHECKED struct kti_error *kti_feed_broken(const struct kti_feed *feed, const char *format);

/* Close the whole chain. NULL does nothing. */
void kti_feed_close(struct kti_feed *feed);

#endif
