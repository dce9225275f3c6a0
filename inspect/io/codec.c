#include "inspect/io/codec.h"

#include <libdeflate.h>
#include <lzo/lzo1x.h>
#include <snappy-c.h>
#include <zstd.h>

bool kti_decompress(enum kti_codec codec, struct kti_cursor packed, void *out, size_t size)
{
	/* Making a decoder costs more than a page does, so one of each is kept. */
	static struct libdeflate_decompressor *zlib;
	static ZSTD_DCtx *zstd;
	lzo_uint lzo_size = size;
	size_t got = size;

	if (!packed.left)
		return false;
	switch (codec) {
	case KTI_ZLIB:
	case KTI_GZIP:
		if (!zlib && !(zlib = libdeflate_alloc_decompressor()))
			kti_out_of_memory();
		if (codec == KTI_GZIP)
			return !libdeflate_gzip_decompress_ex(zlib, packed.at, packed.left, out,
							      size, &got, NULL) &&
			       got == packed.left;
		return !libdeflate_zlib_decompress(zlib, packed.at, packed.left, out, size, NULL);
	case KTI_LZO:
		return !lzo1x_decompress_safe(packed.at, packed.left, out, &lzo_size, NULL) &&
		       lzo_size == size;
	case KTI_SNAPPY:
		return !snappy_uncompress((const char *)packed.at, packed.left, out, &got) &&
		       got == size;
	case KTI_ZSTD:
		if (!zstd && !(zstd = ZSTD_createDCtx()))
			kti_out_of_memory();
		return ZSTD_decompressDCtx(zstd, out, size, packed.at, packed.left) == size;
	}
	return false;
}
