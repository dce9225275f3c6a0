/* Decoders and archives' members as feeds, by libarchive. */
#ifndef KTI_LIBARCHIVE_H
#define KTI_LIBARCHIVE_H

#include "inspect/io/feed.h"

/* Undo a compression, which is called as libarchive calls it: "xz", "zstd". This takes over the
 * source. */
struct kti_feed *kti_libarchive_decode(struct kti_feed *source, const char *filter);

/* A feed that gives the files of an archive in turn, and ends after each. */
struct kti_members {
	struct kti_feed feed;
	/* Go on to the next regular file. False after the last, or with a failure in the feed. */
	bool (*next)(struct kti_members *members);
	const char *name;
	uint64_t size; /* as the archive states it, or 0 */
};

/* `format` is "tar", "zip", "ar" or "cpio". This takes over the source. */
struct kti_members *kti_libarchive_members(struct kti_feed *source, const char *format);

#endif
