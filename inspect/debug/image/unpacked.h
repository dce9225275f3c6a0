/* The contents of compressed images. All who have one file open share one copy. */
#ifndef KTI_UNPACKED_H
#define KTI_UNPACKED_H

#include <sys/stat.h>

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"

struct kti_unpacked {
	struct kti_cursor bytes;

	struct kti_arena arena;
	struct stat file;
	size_t users;
	struct kti_unpacked *next;
};

/* *unpacked is NULL if the file is not compressed. */
KTI_CHECKED struct kti_error *kti_unpacked_get(const struct stat *file, struct kti_cursor packed,
					       struct kti_unpacked **unpacked);
/* NULL does nothing. */
void kti_unpacked_put(struct kti_unpacked *unpacked);

#endif
