#include "inspect/io/stream.h"

#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/progress.h"
#include "inspect/io/codec.h"
#include "inspect/io/inflate.h"
#include "inspect/io/libarchive.h"
#include "inspect/io/magic.h"

#define MAX_LAYERS 4
#define GZIP_TRAILER_SIZE 4
#define DEFLATE_BEST_RATIO 1032
#define DEFLATE_METHOD 8

static const char gzip[] = "gzip";

static const char *packing_by_magic(struct kti_cursor bytes)
{
	static const struct kti_magic packings[] = {
		{ gzip, 0, KTI_MAGIC("\x1f\x8b") },
		{ "xz", 0, KTI_MAGIC("\3757zXZ") },
		{ "zstd", 0, KTI_MAGIC("\x28\xb5\x2f\xfd") },
		{ "zstd", 0, KTI_MAGIC("\x50\x2a\x4d\x18") }, /* pzstd's skippable frame */
		{ "lz4", 0, KTI_MAGIC("\4\x22\x4d\x18") },
		{ "lz4", 0, KTI_MAGIC("\2\x21\x4c\x18") },
		{ "bzip2", 4, KTI_MAGIC("1AY&SY") },
		{ "lzma", 0, KTI_MAGIC("\x5d\0\0\x80\0") },
		{ "rpm", 0, KTI_MAGIC("\xed\xab\xee\xdb") },
		{ 0 },
	};

	return kti_name_by_magic(bytes, packings);
}

bool kti_is_packed(struct kti_cursor bytes)
{
	return packing_by_magic(bytes);
}

/* Only its name marks a record that pstore could not unpack. */
static bool is_pstores(const struct kti_file *file)
{
	return file->path && file->bytes.left >= 2 && !kti_is_packed(file->bytes) &&
	       kti_name_in(file->path, (const char *[]){ "*.enc.z", NULL });
}

/* Old kernels put zlib's header on such a record, and new ones none. */
static enum kti_deflate_header pstores_header(const struct kti_file *file)
{
	uint64_t header = kti_decode(file->bytes.at, 2, true);

	return (header >> 8 & 0xf) == DEFLATE_METHOD && header % 31 == 0 ? KTI_ZLIB_HEADER
									 : KTI_NO_HEADER;
}

const char *kti_file_packing(const struct kti_file *file)
{
	return is_pstores(file) ? "deflate" : packing_by_magic(file->bytes);
}

const char *kti_without_packing(const char *name, struct kti_arena *arena)
{
	return kti_name_in(name,
			   (const char *[]){ "*.gz", "*.xz", "*.zst", "*.lz4", "*.bz2", NULL })
		       ? kti_arena_text(arena, name, (size_t)(strrchr(name, '.') - name))
		       : name;
}

struct kti_feed *kti_stream_open(const struct kti_file *file)
{
	struct kti_feed *feed = kti_feed_of_file(file);
	const char *packing;

	if (is_pstores(file))
		return kti_inflate(feed, pstores_header(file));
	for (int i = 0; i < MAX_LAYERS && (packing = packing_by_magic(kti_feed_peek(feed))); i++)
		feed = packing == gzip ? kti_inflate(feed, KTI_GZIP_HEADER)
				       : kti_libarchive_decode(feed, packing);
	return feed;
}

struct kti_error *kti_stream(const struct kti_file *file, kti_chunk_fn *visit, void *arg)
{
	struct kti_feed *feed = kti_stream_open(file);
	struct kti_cursor chunk;

	while ((chunk = kti_feed_take(feed)).left && visit(chunk, arg))
		kti_progress("reading", kti_feed_position(feed),
			     file->has_more ? 0 : file->bytes.left);

	struct kti_error *err = chunk.left ? kti_check_interrupt() : kti_feed_failure(feed);

	kti_feed_close(feed);
	return err;
}

struct kti_cursor kti_stream_head(const struct kti_file *file, uint8_t buffer[KTI_HEAD_SIZE])
{
	const struct kti_file start = { .path = file->path, .bytes = file->bytes };
	struct kti_feed *feed = kti_stream_open(&start);
	struct kti_cursor first = kti_feed_peek(feed);
	size_t len = KTI_MIN(first.left, KTI_HEAD_SIZE);

	if (len)
		memcpy(buffer, first.at, len);
	kti_feed_close(feed);
	return (struct kti_cursor){ .at = buffer, .left = len };
}

/* A sound gzip file of one member ends with its size, and libdeflate unpacks that three times as
 * fast as zlib does. */
static bool unpack_at_once(struct kti_cursor *packed, size_t most, struct kti_arena *arena,
			   struct kti_cursor *out)
{
	size_t size = packed->left < GZIP_TRAILER_SIZE
			      ? 0
			      : kti_decode(packed->at + packed->left - GZIP_TRAILER_SIZE,
					   GZIP_TRAILER_SIZE, false);

	if (!size || size > most || size / DEFLATE_BEST_RATIO > packed->left)
		return false;

	uint8_t *bytes = kti_arena_resize(arena, NULL, size);

	if (!kti_decompress(KTI_GZIP, *packed, bytes, size)) {
		kti_arena_resize(arena, bytes, 0);
		return false;
	}
	*out = (struct kti_cursor){ bytes, size, packed->big_endian, false };
	kti_take_bytes(packed, packed->left);
	return true;
}

struct kti_error *kti_unpack(struct kti_cursor *packed, size_t most, struct kti_arena *arena,
			     struct kti_cursor *out)
{
	if (packing_by_magic(*packed) == gzip && unpack_at_once(packed, most, arena, out))
		return NULL;

	const struct kti_file file = { .bytes = *packed };
	struct kti_feed *feed = kti_is_packed(*packed)
					? kti_stream_open(&file)
					: kti_inflate(kti_feed_of_file(&file), KTI_ZLIB_HEADER);
	uint8_t *bytes = NULL;
	size_t size = 0, room = 0;

	while (size < most && kti_feed_peek(feed).left) {
		size_t len = KTI_MIN(feed->chunk.left, most - size);

		if (!bytes || size + len > room)
			bytes = kti_arena_resize(arena, bytes,
						 room = KTI_MIN(2 * (size + len), most));
		memcpy(bytes + size, kti_take_bytes(&feed->chunk, len).at, len);
		size += len;
	}

	struct kti_error *err =
		kti_feed_peek(feed).left
			? kti_error(KTI_ETRUNCATED, "only the first %zu MiB are unpacked",
				    most >> 20)
			: kti_feed_failure(feed);

	*out = (struct kti_cursor){ kti_arena_resize(arena, bytes, size), size, packed->big_endian,
				    false };
	kti_take_bytes(packed, kti_feed_position(feed));
	kti_feed_close(feed);
	return err;
}
