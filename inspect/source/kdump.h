/* The kdump-compressed format of makedumpfile and QEMU: two bitmaps say which pages the machine had
 * and which were kept, and each page that was kept has a descriptor and is compressed by itself. */
#ifndef KTI_KDUMP_H
#define KTI_KDUMP_H

#include "inspect/source/core.h"

#define KTI_KDUMP_MAGIC "KDUMP   "

/* The other files of a split dump are those of `others` that belong to it. They must outlive the
 * core, as the stream must. */
KTI_CHECKED struct kti_error *kti_kdump_open(struct kti_core *core, struct kti_arena *arena,
					     const struct kti_pieces *stream,
					     const struct kti_pieces *others, size_t other_count);

/* Whether the stream is one file of a split dump, and `other`, unless NULL, is one of the same. */
bool kti_kdump_is_split(const struct kti_pieces *stream, const struct kti_pieces *other);

#endif
