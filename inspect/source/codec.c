#include "inspect/source/codec.h"

#include <libdeflate.h>
#include <lzma.h>
#include <lzo/lzo1x.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

#define MAX_FILE_SIZE ((size_t)2 << 30)

enum outcome {
	UNPACKED,
	NO_ROOM,
	CORRUPT,
};

/* Each sets *size, which starts as the room in `out`. */
typedef enum outcome unpack_fn(struct kti_cursor packed, void *out, size_t *size);

/* Making a decoder costs more than a page does, so one of each is kept. */
static struct libdeflate_decompressor *inflater(void)
{
	static struct libdeflate_decompressor *kept;

	if (!kept && !(kept = libdeflate_alloc_decompressor()))
		kti_out_of_memory();
	return kept;
}

static enum outcome inflated(enum libdeflate_result result)
{
	return !result ? UNPACKED : result == LIBDEFLATE_INSUFFICIENT_SPACE ? NO_ROOM : CORRUPT;
}

static enum outcome unpack_zlib(struct kti_cursor packed, void *out, size_t *size)
{
	return inflated(
		libdeflate_zlib_decompress(inflater(), packed.at, packed.left, out, *size, size));
}

static enum outcome unpack_gzip(struct kti_cursor packed, void *out, size_t *size)
{
	return inflated(
		libdeflate_gzip_decompress(inflater(), packed.at, packed.left, out, *size, size));
}

static enum outcome unpack_lzo(struct kti_cursor packed, void *out, size_t *size)
{
	lzo_uint len = *size;
	int result = lzo1x_decompress_safe(packed.at, packed.left, out, &len, NULL);

	*size = len;
	return result == LZO_E_OK ? UNPACKED : CORRUPT;
}

static enum outcome unpack_snappy(struct kti_cursor packed, void *out, size_t *size)
{
	return snappy_uncompress((const char *)packed.at, packed.left, out, size) ? CORRUPT
										  : UNPACKED;
}

static enum outcome unpack_zstd(struct kti_cursor packed, void *out, size_t *size)
{
	static ZSTD_DCtx *kept;

	if (!kept && !(kept = ZSTD_createDCtx()))
		kti_out_of_memory();
	*size = ZSTD_decompressDCtx(kept, out, *size, packed.at, packed.left);
	if (!ZSTD_isError(*size))
		return UNPACKED;
	return ZSTD_getErrorCode(*size) == ZSTD_error_dstSize_tooSmall ? NO_ROOM : CORRUPT;
}

static enum outcome unpack_xz(struct kti_cursor packed, void *out, size_t *size)
{
	uint64_t limit = MAX_FILE_SIZE;
	size_t room = *size;

	*size = 0;

	lzma_ret result = lzma_stream_buffer_decode(&limit, 0, NULL, packed.at, &(size_t){ 0 },
						    packed.left, out, size, room);

	return result == LZMA_OK ? UNPACKED : result == LZMA_BUF_ERROR ? NO_ROOM : CORRUPT;
}

bool kti_decompress(enum kti_codec codec, struct kti_cursor packed, void *out, size_t size)
{
	static unpack_fn *const codecs[] = { [KTI_ZLIB] = unpack_zlib,
					     [KTI_LZO] = unpack_lzo,
					     [KTI_SNAPPY] = unpack_snappy,
					     [KTI_ZSTD] = unpack_zstd };
	size_t got = size;

	return packed.left && codecs[codec](packed, out, &got) == UNPACKED && got == size;
}

static unpack_fn *codec_of_file(struct kti_cursor packed)
{
	static const struct {
		const char *magic;
		unpack_fn *unpack;
	} formats[] = { { "\3757zXZ", unpack_xz },
			{ "\x28\xb5\x2f\xfd", unpack_zstd },
			{ "\x1f\x8b", unpack_gzip } };

	for (size_t i = 0; i < KTI_COUNT(formats); i++)
		if (packed.left > strlen(formats[i].magic) &&
		    !memcmp(packed.at, formats[i].magic, strlen(formats[i].magic)))
			return formats[i].unpack;
	return NULL;
}

struct kti_error *kti_unpack_file(struct kti_cursor packed, uint8_t **out, size_t *size)
{
	unpack_fn *unpack = codec_of_file(packed);
	enum outcome outcome = NO_ROOM;

	*out = NULL;
	if (!unpack)
		return NULL;
	/* Room that is never written to costs nothing, so the guesses are generous. */
	for (size_t room = packed.left; outcome == NO_ROOM && room < MAX_FILE_SIZE;) {
		*size = room = KTI_MIN(16 * room, MAX_FILE_SIZE);
		*out = kti_realloc(NULL, room);
		if ((outcome = unpack(packed, *out, size)) == UNPACKED)
			return NULL;
		free(*out);
		*out = NULL;
	}
	return kti_error(KTI_ECORRUPT, "it is compressed, and %s",
			 outcome == CORRUPT ? "corrupt or cut short" : "too large to unpack");
}
