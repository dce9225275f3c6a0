/* Compressed files: gzip, xz, zstd, LZ4, bzip2, an RPM's payload, and pstore's .enc.z. What
 * survives damage is given out. */
#ifndef KTI_STREAM_H
#define KTI_STREAM_H

#include "inspect/io/feed.h"

#define KTI_HEAD_SIZE 4096

/* The file's bytes, unpacked if it is compressed. A pipe can be read once. */
struct kti_feed *kti_stream_open(const struct kti_file *file);

/* Given at most KTI_CHUNK_SIZE bytes. Returns whether to go on. */
typedef bool kti_chunk_fn(struct kti_cursor chunk, void *arg);

/* Visit those bytes from start to end in constant memory. Fails if not all could be read. */
KTI_CHECKED struct kti_error *kti_stream(const struct kti_file *file, kti_chunk_fn *visit,
					 void *arg);

/* The first of those bytes, in `buffer`. This reads nothing from a pipe, and ignores damage. */
struct kti_cursor kti_stream_head(const struct kti_file *file, uint8_t buffer[KTI_HEAD_SIZE]);

/* Take one compressed stream from `packed` into memory, and stop after `most` bytes. One with no
 * magic is taken for zlib's. After a failure *out has what came before it. */
KTI_CHECKED struct kti_error *kti_unpack(struct kti_cursor *packed, size_t most,
					 struct kti_arena *arena, struct kti_cursor *out);

/* Whether the bytes begin with the magic of a compressed file. */
bool kti_is_packed(struct kti_cursor bytes);
/* How the file is compressed, such as "gzip", or NULL. */
const char *kti_file_packing(const struct kti_file *file);

/* A file's name without the suffix of a compression. */
const char *kti_without_packing(const char *name, struct kti_arena *arena);

#endif
