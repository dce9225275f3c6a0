/* Blocks whose codec and size are known, such as a dump's pages and an image's sections. stream.h
 * unpacks files. */
#ifndef KTI_CODEC_H
#define KTI_CODEC_H

#include "inspect/base/cursor.h"

enum kti_codec {
	KTI_ZLIB,
	KTI_LZO,
	KTI_SNAPPY,
	KTI_ZSTD,
	KTI_GZIP, /* one member, and nothing after it */
};

/* False unless the bytes unpack to exactly `size`. */
bool kti_decompress(enum kti_codec codec, struct kti_cursor packed, void *out, size_t size);

/* Making a decoder costs more than a page does, so each thread keeps a set. A zeroed one is empty.
 */
struct kti_decoders {
	struct libdeflate_decompressor *zlib;
	struct ZSTD_DCtx_s *zstd;
};

void kti_decoders_prepare(struct kti_decoders *decoders, enum kti_codec codec);
void kti_decoders_free(struct kti_decoders *decoders);
/* As kti_decompress, for another thread. It allocates nothing: prepare the set for the codec first.
 */
bool kti_decompress_with(const struct kti_decoders *decoders, enum kti_codec codec,
			 struct kti_cursor packed, void *out, size_t size);

#endif
