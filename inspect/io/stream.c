#include "inspect/io/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

/* libdeflate is faster, but cannot stream. */
#define ZLIB_CONST
#include <zlib.h>

#include "inspect/io/codec.h"

#define GZIP_TRAILER_SIZE 4
#define DEFLATE_BEST_RATIO 1032
#define GZIP_WINDOW (16 + MAX_WBITS)
#define PSTORE_SUFFIX ".enc.z"
#define XZ_MEMORY ((uint64_t)256 << 20)

enum progress {
	UNDER_WAY,
	AT_AN_END, /* of a member, which another may follow */
	CORRUPT,
};

struct unpacker;

struct packing {
	const char *name, *magic;
	enum progress (*step)(struct unpacker *unpacker, struct kti_cursor *in, size_t *made);
	int window_bits; /* which tell zlib what header to expect */
};

struct unpacker {
	const struct packing *packing;
	z_stream gzip;
	lzma_stream xz;
	ZSTD_DCtx *zstd;
	enum progress progress;
	uint8_t *out;
	unsigned room; /* in `out` */
	kti_chunk_fn *visit;
	void *arg;
	bool is_stopped;
};

/* Each step takes what it can from `in`, and sets *made to how much of `out` it has filled. */
static enum progress step_zlib(struct unpacker *unpacker, struct kti_cursor *in, size_t *made)
{
	z_stream *stream = &unpacker->gzip;

	if (stream->state ? unpacker->progress == AT_AN_END && inflateReset(stream)
			  : inflateInit2(stream, unpacker->packing->window_bits))
		kti_out_of_memory();

	unsigned offered = (unsigned)KTI_MIN(in->left, KTI_CHUNK_SIZE);

	stream->next_in = in->at, stream->avail_in = offered;
	stream->next_out = unpacker->out, stream->avail_out = unpacker->room;

	int result = inflate(stream, Z_NO_FLUSH);

	kti_take_bytes(in, offered - stream->avail_in);
	*made = unpacker->room - stream->avail_out;
	if (result == Z_STREAM_END)
		return AT_AN_END;
	return result == Z_OK || result == Z_BUF_ERROR ? UNDER_WAY : CORRUPT;
}

static enum progress step_xz(struct unpacker *unpacker, struct kti_cursor *in, size_t *made)
{
	lzma_stream *stream = &unpacker->xz;

	if (unpacker->progress == AT_AN_END && lzma_stream_decoder(stream, XZ_MEMORY, 0))
		kti_out_of_memory();
	stream->next_in = in->at, stream->avail_in = in->left;
	stream->next_out = unpacker->out, stream->avail_out = unpacker->room;

	lzma_ret result = lzma_code(stream, LZMA_RUN);

	kti_take_bytes(in, in->left - stream->avail_in);
	*made = unpacker->room - stream->avail_out;
	return result == LZMA_STREAM_END ? AT_AN_END : result == LZMA_OK ? UNDER_WAY : CORRUPT;
}

static enum progress step_zstd(struct unpacker *unpacker, struct kti_cursor *in, size_t *made)
{
	ZSTD_inBuffer from = { in->at, in->left, 0 };
	ZSTD_outBuffer to = { unpacker->out, unpacker->room, 0 };

	if (!unpacker->zstd && !(unpacker->zstd = ZSTD_createDCtx()))
		kti_out_of_memory();

	size_t result = ZSTD_decompressStream(unpacker->zstd, &to, &from);

	kti_take_bytes(in, from.pos);
	*made = to.pos;
	return ZSTD_isError(result) ? CORRUPT : result ? UNDER_WAY : AT_AN_END;
}

static const struct packing packings[] = {
	{ "gzip", "\x1f\x8b", step_zlib, GZIP_WINDOW },
	{ "xz", "\3757zXZ", step_xz, 0 },
	{ "zstd", "\x28\xb5\x2f\xfd", step_zstd, 0 },
};

/* Raw zlib and deflate streams have no magic. */
static const struct packing zlib = { "zlib", "", step_zlib, MAX_WBITS },
			    bare_deflate = { "deflate", "", step_zlib, -MAX_WBITS };

static const struct packing *packing_by_magic(struct kti_cursor bytes)
{
	for (size_t i = 0; i < KTI_COUNT(packings); i++)
		if (bytes.left >= strlen(packings[i].magic) &&
		    !memcmp(bytes.at, packings[i].magic, strlen(packings[i].magic)))
			return &packings[i];
	return NULL;
}

bool kti_is_packed(struct kti_cursor bytes)
{
	return packing_by_magic(bytes);
}

/* Only its name marks a record that pstore could not unpack. It is deflate, in zlib's header on old
 * kernels and bare on new ones. */
static const struct packing *pstores_packing(const struct kti_file *file)
{
	const char *suffix = file->path ? strstr(file->path, PSTORE_SUFFIX) : NULL;

	if (!suffix || suffix[strlen(PSTORE_SUFFIX)] || file->bytes.left < 2)
		return NULL;

	uint64_t header = kti_decode(file->bytes.at, 2, true);

	return (header >> 8 & 0xf) == Z_DEFLATED && header % 31 == 0 ? &zlib : &bare_deflate;
}

static const struct packing *packing_of(const struct kti_file *file)
{
	const struct packing *packing = packing_by_magic(file->bytes);

	return packing ? packing : pstores_packing(file);
}

const char *kti_file_packing(const struct kti_file *file)
{
	return packing_of(file) ? packing_of(file)->name : NULL;
}

static void free_decoders(struct unpacker *unpacker)
{
	inflateEnd(&unpacker->gzip);
	lzma_end(&unpacker->xz);
	ZSTD_freeDCtx(unpacker->zstd);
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
	const struct packing *packing = kti_is_packed(*packed) ? packing_by_magic(*packed) : &zlib;
	struct unpacker unpacker = { packing, .progress = AT_AN_END };
	uint8_t *bytes = NULL;
	size_t size = 0, room = 0, made;
	bool has_more = true;

	if (packing->window_bits == GZIP_WINDOW && unpack_at_once(packed, most, arena, out))
		return NULL;
	for (; has_more && size < most; size += made) {
		if (size == room) {
			room = KTI_MIN(KTI_MAX(2 * room, KTI_CHUNK_SIZE), most);
			bytes = kti_arena_resize(arena, bytes, room);
		}
		unpacker.out = bytes + size;
		unpacker.room = (unsigned)KTI_MIN(room - size, KTI_CHUNK_SIZE);
		unpacker.progress = packing->step(&unpacker, packed, &made);
		has_more = unpacker.progress == UNDER_WAY
				   ? packed->left || made == unpacker.room
				   : unpacker.progress == AT_AN_END &&
					     packing_by_magic(*packed) == packing;
	}
	free_decoders(&unpacker);
	*out = (struct kti_cursor){ kti_arena_resize(arena, bytes, size), size, packed->big_endian,
				    false };
	if (has_more)
		return kti_error(KTI_ETRUNCATED, "only the first %zu MiB are unpacked", most >> 20);
	if (unpacker.progress == CORRUPT)
		return kti_error(KTI_ECORRUPT,
				 "the compressed data is corrupt, so any value may be wrong");
	return unpacker.progress == AT_AN_END
		       ? NULL
		       : kti_error(KTI_ETRUNCATED, "the compressed data is cut short");
}

static bool unpack_chunk(struct kti_cursor in, void *arg)
{
	struct unpacker *unpacker = arg;

	for (size_t made = 0; in.left || (made == KTI_CHUNK_SIZE && !unpacker->progress);) {
		/* Tapes and block devices pad with zeros. */
		if (unpacker->progress == AT_AN_END && !*in.at) {
			kti_take(&in, 1);
			continue;
		}
		unpacker->progress = unpacker->packing->step(unpacker, &in, &made);
		unpacker->is_stopped =
			made &&
			!unpacker->visit((struct kti_cursor){ .at = unpacker->out, .left = made },
					 unpacker->arg);
		if (unpacker->is_stopped || unpacker->progress == CORRUPT || kti_interrupted)
			return false;
	}
	return true;
}

static struct kti_error *visit_pipe(int fd, kti_chunk_fn *visit, void *arg)
{
	uint8_t *buffer = kti_alloc(1, KTI_CHUNK_SIZE);
	ssize_t got;

	/* A larger pipe takes fewer turns with its writer. Other kinds of file refuse, harmlessly.
	 */
	fcntl(fd, F_SETPIPE_SZ, (int)(4 * KTI_CHUNK_SIZE));
	while ((got = read(fd, buffer, KTI_CHUNK_SIZE)) > 0 && !kti_interrupted &&
	       visit((struct kti_cursor){ .at = buffer, .left = (size_t)got }, arg))
		;

	struct kti_error *err =
		got < 0 ? kti_error(KTI_ETRUNCATED, "%s", strerror(errno)) : kti_check_interrupt();

	free(buffer);
	return err;
}

static struct kti_error *visit_file(const struct kti_file *file, kti_chunk_fn *visit, void *arg)
{
	for (size_t at = 0; at < file->bytes.left; at += KTI_CHUNK_SIZE) {
		struct kti_cursor chunk = kti_cursor_slice(file->bytes, at, KTI_CHUNK_SIZE);

		if (kti_interrupted || !visit(chunk, arg))
			return kti_check_interrupt();
		/* Drop the pages already read, to keep RSS flat. */
		if (file->mapped)
			madvise((void *)chunk.at, chunk.left, MADV_DONTNEED);
	}
	return file->has_more ? visit_pipe(file->pipe, visit, arg) : NULL;
}

struct kti_error *kti_stream(const struct kti_file *file, kti_chunk_fn *visit, void *arg)
{
	struct unpacker unpacker = { packing_of(file), .progress = AT_AN_END,
				     .room = KTI_CHUNK_SIZE, .visit = visit, .arg = arg };

	if (!unpacker.packing)
		return visit_file(file, visit, arg);
	unpacker.out = kti_alloc(1, KTI_CHUNK_SIZE);

	struct kti_error *err = visit_file(file, unpack_chunk, &unpacker);

	free_decoders(&unpacker);
	free(unpacker.out);
	if (err || unpacker.is_stopped || unpacker.progress == AT_AN_END)
		return err;
	return kti_error(unpacker.progress ? KTI_ECORRUPT : KTI_ETRUNCATED, "its %s data is %s",
			 unpacker.packing->name, unpacker.progress ? "corrupt" : "cut short");
}
