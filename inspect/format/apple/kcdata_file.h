/* The buffers in a file of kcdata. */
#ifndef KTI_KCDATA_FILE_H
#define KTI_KCDATA_FILE_H

#include "inspect/format/apple/kcdata.h"

typedef KTI_VECTOR(struct kti_cursor) kti_kcdata_buffers;

/* Whether the bytes begin a buffer, in the cursor's byte order. */
bool kti_kcdata_begins(struct kti_cursor bytes);

/* Whether the bytes begin a kcdata buffer in either byte order, perhaps after the header of a trace
 * file's chunk. */
bool kti_kcdata_is_file(struct kti_cursor bytes);

/* Append each buffer, unpacked if the kernel compressed it. One whose end cannot be found takes the
 * rest of the file, and it is for its parser to say so. */
KTI_CHECKED struct kti_error *kti_kcdata_split(struct kti_cursor file, struct kti_arena *arena,
					       kti_kcdata_buffers *buffers);

#endif
