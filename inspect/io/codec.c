#include "inspect/io/codec.h"

#include <libdeflate.h>
#include <lzo/lzo1x.h>
#include <snappy-c.h>
#include <zstd.h>

void kti_decoders_prepare(struct kti_decoders *decoders, enum kti_codec codec)
{
	if ((codec == KTI_ZLIB || codec == KTI_GZIP) && !decoders->zlib &&
	    !(decoders->zlib = libdeflate_alloc_decompressor()))
		kti_out_of_memory();
	if (codec == KTI_ZSTD && !decoders->zstd && !(decoders->zstd = ZSTD_createDCtx()))
		kti_out_of_memory();
}

void kti_decoders_free(struct kti_decoders *decoders)
{
	libdeflate_free_decompressor(decoders->zlib);
	ZSTD_freeDCtx(decoders->zstd);
}

bool kti_decompress(enum kti_codec codec, struct kti_cursor packed, void *out, size_t size)
{
	static struct kti_decoders decoders;

	kti_decoders_prepare(&decoders, codec);
	return kti_decompress_with(&decoders, codec, packed, out, size);
}

bool kti_decompress_with(const struct kti_decoders *decoders, enum kti_codec codec,
			 struct kti_cursor packed, void *out, size_t size)
{
	lzo_uint lzo_size = size;
	size_t got = size;

	if (!packed.left)
		return false;
	switch (codec) {
	case KTI_ZLIB:
	case KTI_GZIP:
		if (codec == KTI_GZIP)
			return !libdeflate_gzip_decompress_ex(decoders->zlib, packed.at,
							      packed.left, out, size, &got, NULL) &&
			       got == packed.left;
		return !libdeflate_zlib_decompress(decoders->zlib, packed.at, packed.left, out,
						   size, NULL);
	case KTI_LZO:
		return !lzo1x_decompress_safe(packed.at, packed.left, out, &lzo_size, NULL) &&
		       lzo_size == size;
	case KTI_SNAPPY:
		return !snappy_uncompress((const char *)packed.at, packed.left, out, &got) &&
		       got == size;
	case KTI_ZSTD:
		return ZSTD_decompressDCtx(decoders->zstd, out, size, packed.at, packed.left) ==
		       size;
	}
	return false;
}
