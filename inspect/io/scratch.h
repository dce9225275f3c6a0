/* Where unpacked data is kept: a sparse file in $TMPDIR or /var/tmp that has no name, and that only
 * its owner could read. */
#ifndef KTI_SCRATCH_H
#define KTI_SCRATCH_H

#include "inspect/io/feed.h"

/* A zeroed one is empty. */
struct kti_scratch {
	bool is_open;
	int fd;
	uint64_t end, total;
};

struct kti_extent {
	uint64_t offset, size;
};

/* Called now and then while much is unpacked, and with a NULL path to end the display. It is NULL
 * unless the front end sets it. */
extern void (*kti_unpack_progress)(const char *path, uint64_t done, uint64_t total);
void kti_scratch_end_progress(void);

/* Append all that the feed gives, which comes from `origin` and is said to be `stated` bytes, or 0.
 * Fails if that passes the limit for all open scratch files, or cannot be written. The feed keeps
 * its own failure. */
KTI_CHECKED struct kti_error *kti_scratch_add(struct kti_scratch *scratch, struct kti_feed *feed,
					      uint64_t stated, const struct kti_file *origin,
					      struct kti_extent *extent);
/* Set the file's bytes, which outlive the scratch. */
KTI_CHECKED struct kti_error *kti_scratch_map(const struct kti_scratch *scratch,
					      struct kti_extent extent, struct kti_file *file);
void kti_scratch_close(struct kti_scratch *scratch);

#endif
