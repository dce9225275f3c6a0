/* A file from start to end in constant memory, unpacked if it is gzip, xz, zstd or an .enc.z of
 * pstore's. */
#ifndef KTI_STREAM_H
#define KTI_STREAM_H

#include "inspect/source/file.h"

#define KTI_CHUNK_SIZE ((size_t)256 << 10)

/* Given at most KTI_CHUNK_SIZE bytes. Returns whether to go on. */
typedef bool kti_chunk_fn(struct kti_cursor chunk, void *arg);

/* Visits all that can be read, and fails if that is not everything. A pipe can be read once. */
KTI_CHECKED struct kti_error *kti_stream(const struct kti_file *file, kti_chunk_fn *visit,
					 void *arg);

/* Such as "gzip", or NULL. */
const char *kti_file_packing(const struct kti_file *file);

#endif
