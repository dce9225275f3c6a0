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

#endif
