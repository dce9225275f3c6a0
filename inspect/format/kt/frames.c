#include "inspect/format/kt/frames.h"

#include <elf.h>
#include <kt/abi/core.h>
#include <kt/abi/record.h>
#include <string.h>

#include "inspect/format/core.h"
#include "inspect/io/codec.h"

#define SECTOR 512
#define MAGIC_SIZE 4
#define LONGEST_DAMAGE (16 << 20) /* after which the rest of a disk is not searched */

struct frame {
	uint32_t id, number;
	unsigned kind;
	struct kti_cursor payload;
};

static bool take_frame(struct kti_cursor *bytes, struct frame *frame)
{
	struct kti_cursor rest = *bytes, magic = kti_take_bytes(&rest, MAGIC_SIZE);

	if (rest.bad || memcmp(magic.at, KT_FRAME_MAGIC, MAGIC_SIZE) != 0)
		return false;
	frame->id = (uint32_t)kti_take(&rest, 4);
	frame->number = (uint32_t)kti_take(&rest, 4);
	frame->kind = (unsigned)kti_take(&rest, 2);
	frame->payload = kti_take_bytes(&rest, kti_take(&rest, 2));

	uint64_t crc = kti_take(&rest, 4);

	if (rest.bad || frame->payload.left > KT_FRAME_BLOCK ||
	    crc != kt_crc32(0, bytes->at, KT_FRAME_HEADER_SIZE + frame->payload.left))
		return false;
	*bytes = rest;
	return true;
}

static bool next_frame(struct kti_cursor *bytes, struct frame *frame)
{
	for (size_t skipped = 0; bytes->left && skipped < LONGEST_DAMAGE;
	     skipped++, kti_take(bytes, 1))
		if (take_frame(bytes, frame))
			return true;
	return false;
}

bool kti_starts_with_frame(struct kti_cursor bytes)
{
	return bytes.left >= MAGIC_SIZE && !memcmp(bytes.at, KT_FRAME_MAGIC, MAGIC_SIZE);
}

/* The frame's block, unpacked. NULL if the frame is corrupt. */
static const uint8_t *block_of(const struct frame *frame, struct kti_arena *arena)
{
	static const uint8_t zeros[KT_FRAME_BLOCK];
	uint8_t *block;

	switch (frame->kind) {
	case KT_FRAME_ZEROS:
		return zeros;
	case KT_FRAME_PLAIN:
		return frame->payload.left == KT_FRAME_BLOCK ? frame->payload.at : NULL;
	case KT_FRAME_SNAPPY:
		block = kti_arena_alloc(arena, KT_FRAME_BLOCK, 1);
		return kti_decompress(KTI_SNAPPY, frame->payload, block, KT_FRAME_BLOCK) ? block
											 : NULL;
	default:
		return NULL;
	}
}

/* Blocks come in order, so a run that does not is of another dump that has the same id. A lone one
 * is libkt's own buffer for a frame, found in the memory that a damaged frame held. */
uint32_t kti_frames_unpack(struct kti_pieces *stream, struct kti_arena *arena,
			   struct kti_cursor bytes)
{
	struct frame first = { 0 }, frame;
	uint64_t trusted = UINT64_MAX, expected = 0;

	*stream = (struct kti_pieces){ .is_compressed = true };
	next_frame(&(struct kti_cursor){ .at = bytes.at, .left = bytes.left }, &first);
	while (trusted == UINT64_MAX && next_frame(&bytes, &frame) && frame.id == first.id) {
		const uint8_t *block = block_of(&frame, arena);

		if (frame.kind == KT_FRAME_END)
			trusted = (uint64_t)frame.number * KT_FRAME_BLOCK;
		else if (frame.number < expected && kti_starts_with_frame(bytes))
			break;
		if (!block || frame.number < expected)
			continue;
		kti_pieces_add(stream, arena, (uint64_t)frame.number * KT_FRAME_BLOCK,
			       (struct kti_cursor){ .at = block, .left = KT_FRAME_BLOCK });
		stream->lost_bytes += (frame.number - expected) * KT_FRAME_BLOCK;
		expected = frame.number + 1ULL;
	}
	kti_pieces_finish(stream);
	stream->size = KTI_MIN(stream->size, trusted);
	return first.id;
}

uint32_t kti_frames_unpack_last(struct kti_pieces *stream, struct kti_arena *arena,
				struct kti_cursor bytes)
{
	struct kti_cursor start = bytes, before = bytes;
	struct frame last = { .kind = KT_FRAME_END };

	for (struct frame frame; next_frame(&bytes, &frame); last = frame, before = bytes)
		if (last.kind == KT_FRAME_END || frame.id != last.id)
			start = before;
	return kti_frames_unpack(stream, arena, start);
}

static bool starts_core(struct kti_cursor bytes)
{
	struct kti_cursor notes = kti_cursor_slice(
		bytes, bytes.at[EI_CLASS] == ELFCLASS32 ? sizeof(Elf32_Ehdr) : sizeof(Elf64_Ehdr),
		SECTOR);
	struct kti_note note;
	struct frame frame;

	if (!memcmp(bytes.at, ELFMAG, SELFMAG))
		return kti_take_note(&notes, &note) && note.type == KT_NOTE_PROGRESS &&
		       !strcmp(note.owner, KT_NOTE_OWNER);
	return take_frame(&bytes, &frame) && !frame.number;
}

size_t kti_find_core_on_disk(struct kti_cursor disk, size_t from)
{
	for (size_t at = (from + SECTOR - 1) / SECTOR * SECTOR; at + SECTOR <= disk.left;
	     at += SECTOR)
		if (starts_core(kti_cursor_slice(disk, at, UINT64_MAX)))
			return at;
	return disk.left;
}
