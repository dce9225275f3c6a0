#include "inspect/io/pieces.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "inspect/base/progress.h"

#define FLAT_MAGIC "makedumpfile"
#define FLAT_HEADER_SIZE 4096
#define PIECES_PER_DROP 1024
#define END_MARK UINT64_MAX

struct kti_piece {
	uint64_t offset;
	struct kti_cursor bytes;
	uint64_t reach; /* the end of this or any earlier piece */
};

void kti_pieces_add(struct kti_pieces *stream, struct kti_arena *arena, uint64_t offset,
		    struct kti_cursor bytes)
{
	*KTI_PUSH(arena, &stream->pieces) = (struct kti_piece){ offset, bytes, 0 };
}

static void advise(const struct kti_pieces *stream, int advice)
{
	if (stream->mapping.left &&
	    madvise((void *)stream->mapping.at, stream->mapping.left, advice))
		errno = 0; /* for kti_check_heap */
}

void kti_pieces_read_around(const struct kti_pieces *stream, bool is_wanted)
{
	advise(stream, is_wanted ? MADV_NORMAL : MADV_RANDOM);
}

void kti_pieces_drop(const struct kti_pieces *stream)
{
	advise(stream, MADV_DONTNEED);
}

/* Only a piece's header says where the next is, so this reads a page of the file for each. */
static void read_pieces(struct kti_pieces *stream, struct kti_arena *arena, struct kti_cursor rest)
{
	size_t total = rest.left;

	rest.big_endian = true;
	kti_take_bytes(&rest, FLAT_HEADER_SIZE);
	for (;;) {
		uint64_t offset = kti_take(&rest, 8), size = kti_take(&rest, 8);

		if (rest.bad || offset > INT64_MAX || !size) {
			stream->is_cut = rest.bad || offset != END_MARK;
			return;
		}

		struct kti_cursor bytes = kti_cursor_slice(rest, 0, size);

		bytes.big_endian = false;
		kti_pieces_add(stream, arena, offset, bytes);
		kti_take_bytes(&rest, size);
		kti_progress("indexing the flattened dump", total - rest.left, total);
		if (stream->pieces.count % PIECES_PER_DROP == 0)
			kti_pieces_drop(stream);
	}
}

bool kti_is_flattened(const struct kti_file *file)
{
	return kti_file_starts_with(file, FLAT_MAGIC, sizeof(FLAT_MAGIC));
}

void kti_pieces_open(struct kti_pieces *stream, struct kti_arena *arena,
		     const struct kti_file *file)
{
	*stream = (struct kti_pieces){ .is_flattened = kti_is_flattened(file) };
	if (file->mapped)
		stream->mapping = file->bytes;
	if (stream->is_flattened) {
		kti_pieces_read_around(stream, false);
		read_pieces(stream, arena, file->bytes);
		kti_pieces_read_around(stream, true);
	} else {
		kti_pieces_add(stream, arena, 0, file->bytes);
	}
	kti_pieces_finish(stream);
}

uint64_t kti_pieces_gap(const struct kti_pieces *stream, uint64_t offset)
{
	size_t count = KTI_COUNT_UP_TO(&stream->pieces, offset);

	return count < stream->pieces.count ? stream->pieces.items[count].offset - offset
					    : UINT64_MAX;
}

void kti_pieces_finish(struct kti_pieces *stream)
{
	KTI_SORT(&stream->pieces, kti_compare_keys);
	KTI_EACH(piece, &stream->pieces)
		piece->reach = stream->size =
			KTI_MAX(stream->size, piece->offset + piece->bytes.left);
}

/* Where pieces overlap, the one that was written last counts. */
struct kti_cursor kti_pieces_run(const struct kti_pieces *stream, uint64_t offset, uint64_t len)
{
	size_t count = KTI_COUNT_UP_TO(&stream->pieces, offset);
	const struct kti_piece *last = NULL;

	if (count < stream->pieces.count)
		len = KTI_MIN(len, stream->pieces.items[count].offset - offset);
	for (; count && stream->pieces.items[count - 1].reach > offset; count--) {
		const struct kti_piece *piece = &stream->pieces.items[count - 1];

		if (offset - piece->offset < piece->bytes.left &&
		    (!last || piece->bytes.at > last->bytes.at))
			last = piece;
	}
	return last ? kti_cursor_slice(last->bytes, offset - last->offset, len)
		    : (struct kti_cursor){ 0 };
}

size_t kti_pieces_copy(const struct kti_pieces *stream, uint64_t offset, void *buffer, size_t len)
{
	size_t done = 0;

	for (struct kti_cursor run;
	     done < len && (run = kti_pieces_run(stream, offset + done, len - done)).left;
	     done += run.left)
		if (buffer)
			memcpy((char *)buffer + done, run.at, run.left);
	return done;
}

struct kti_cursor kti_pieces_bytes(const struct kti_pieces *stream, uint64_t offset, uint64_t len,
				   struct kti_arena *arena)
{
	struct kti_cursor run = kti_pieces_run(stream, offset, len);
	size_t held = kti_pieces_copy(stream, offset, NULL, len);

	if (held == run.left)
		return run;

	uint8_t *copy = kti_arena_alloc(arena, held, 1);

	return (struct kti_cursor){ .at = copy,
				    .left = kti_pieces_copy(stream, offset, copy, held) };
}
