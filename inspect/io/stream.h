/* Compressed files: gzip, xz, zstd, and pstore's .enc.z. All that survives damage is given out. */
#ifndef KTI_STREAM_H
#define KTI_STREAM_H

#include "inspect/io/file.h"

#define KTI_CHUNK_SIZE ((size_t)256 << 10)

/* Given at most KTI_CHUNK_SIZE bytes. Returns whether to go on. */
typedef bool kti_chunk_fn(struct kti_cursor chunk, void *arg);

/* Visit a file from start to end in constant memory, unpacked if it is compressed. Fails if not all
 * of it could be read. A pipe can be read once. */
KTI_CHECKED struct kti_error *kti_stream(const struct kti_file *file, kti_chunk_fn *visit,
					 void *arg);

/* Take one compressed stream from `packed`, with any of its kind that follow, and stop after `most`
 * bytes. One with no magic is taken for zlib's. After a failure *out has what came before it. */
KTI_CHECKED struct kti_error *kti_unpack(struct kti_cursor *packed, size_t most,
					 struct kti_arena *arena, struct kti_cursor *out);

/* Whether the bytes begin with the magic of a compressed file. */
bool kti_is_packed(struct kti_cursor bytes);
/* How the file is compressed, such as "gzip", or NULL. */
const char *kti_file_packing(const struct kti_file *file);

#endif
