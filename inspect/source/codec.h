/* Decompression, for a dump's pages, an image's sections and modules' files. */
#ifndef KTI_CODEC_H
#define KTI_CODEC_H

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"

enum kti_codec {
	KTI_ZLIB,
	KTI_LZO,
	KTI_SNAPPY,
	KTI_ZSTD,
};

/* False unless the bytes unpack to exactly `size`. */
bool kti_decompress(enum kti_codec codec, struct kti_cursor packed, void *out, size_t size);

/* A whole xz, zstd or gzip file. The caller frees *out, which is NULL if it is none of those. */
KTI_CHECKED struct kti_error *kti_unpack_file(struct kti_cursor packed, uint8_t **out,
					      size_t *size);

#endif
