#include "inspect/source/salvage.h"

#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#define EITHER_HEADER (MAX_WBITS + 32)
#define STEP ((size_t)1 << 16)

bool kti_is_gzip(struct kti_cursor bytes)
{
	return bytes.left >= 2 && !memcmp(bytes.at, "\x1f\x8b", 2);
}

/* Returns zlib's last word, which is Z_OK if it stopped at `most`. With no `out`, only counts. */
static int pump(struct kti_cursor *packed, uint8_t *out, size_t most, size_t *size)
{
	uint8_t *waste = out ? NULL : kti_alloc(STEP, 1);
	bool is_gzip = kti_is_gzip(*packed);
	z_stream stream = { 0 };
	int result = inflateInit2(&stream, EITHER_HEADER);

	if (result != Z_OK)
		kti_out_of_memory();
	for (*size = 0; result == Z_OK && *size < most;) {
		size_t offered = KTI_MIN(packed->left, STEP), room = KTI_MIN(most - *size, STEP);

		stream.next_in = packed->at;
		stream.avail_in = (uInt)offered;
		stream.next_out = out ? out + *size : waste;
		stream.avail_out = (uInt)room;
		result = inflate(&stream, Z_NO_FLUSH);
		kti_take_bytes(packed, offered - stream.avail_in);
		*size += room - stream.avail_out;
		if (result == Z_STREAM_END && is_gzip && kti_is_gzip(*packed))
			result = inflateReset(&stream);
	}
	inflateEnd(&stream);
	free(waste);
	return result;
}

struct kti_error *kti_salvage(struct kti_cursor *packed, size_t most, struct kti_arena *arena,
			      struct kti_cursor *out)
{
	/* Counting first keeps a small file that unpacks without end from taking any memory. */
	struct kti_cursor again = *packed;
	size_t size;
	int result = pump(packed, NULL, most, &size);
	uint8_t *bytes = kti_arena_alloc(arena, size + 1, 1);

	pump(&again, bytes, size, &size);
	*out = (struct kti_cursor){ .at = bytes, .left = size, .big_endian = packed->big_endian };
	if (result == Z_OK)
		return kti_error(KTI_ETRUNCATED, "only the first %zu MiB are unpacked", most >> 20);
	if (result == Z_BUF_ERROR)
		return kti_error(KTI_ETRUNCATED, "the compressed data is cut short");
	return result == Z_STREAM_END
		       ? NULL
		       : kti_error(KTI_ECORRUPT,
				   "the compressed data is corrupt, so any value may be wrong");
}
