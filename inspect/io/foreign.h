/* Formats that people mistake for a core or a log, and that we do not read. */
#ifndef KTI_FOREIGN_H
#define KTI_FOREIGN_H

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"

/* An error that names the format which begins with these bytes, or NULL if it is none of them.
 * `packing` is NULL, or the compression that the bytes came out of. */
KTI_CHECKED struct kti_error *kti_refuse_foreign(struct kti_cursor head, const char *packing);

/* As kti_refuse_foreign, for a disk image in a container, which is worth a search for a libkt core
 * first. */
KTI_CHECKED struct kti_error *kti_refuse_foreign_disk(struct kti_cursor head);

#endif
