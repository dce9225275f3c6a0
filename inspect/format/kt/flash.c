#include "inspect/format/kt/flash.h"

#include <kt/abi/flash.h>
#include <string.h>

#include "inspect/format/kt/frames.h"

#define HEAD_SIZE 128 /* It holds a plain core's count. */

bool kti_is_flash(struct kti_cursor bytes)
{
	return bytes.left >= KT_FLASH_HEADER_SIZE &&
	       !memcmp(bytes.at, KT_FLASH_MAGIC, KT_FLASH_MAGIC_SIZE);
}

static bool read_image(void *region, uint32_t offset, void *bytes, size_t len)
{
	memcpy(bytes, ((const struct kti_cursor *)region)->at + offset, len);
	return true;
}

void kti_flash_unpack(struct kti_pieces *stream, struct kti_arena *arena, struct kti_cursor image)
{
	uint32_t start = 0;
	uint32_t len = kt_flash_scan(read_image, &image, (uint32_t)KTI_MIN(image.left, UINT32_MAX),
				     &start);
	struct kti_cursor core = kti_cursor_slice(image, start, len);

	*stream = (struct kti_pieces){ 0 };
	if (len < HEAD_SIZE)
		return;
	if (!kt_flash_count_at(core.at)) {
		kti_frames_unpack(stream, arena, core);
		return;
	}

	uint8_t *head = memcpy(kti_arena_alloc(arena, HEAD_SIZE, 1), core.at, HEAD_SIZE);

	/* The stream has an end, and needs no count. */
	memset(head + kt_flash_count_at(head), UINT8_MAX, 8);
	kti_pieces_add(stream, arena, 0, (struct kti_cursor){ .at = head, .left = HEAD_SIZE });
	kti_pieces_add(stream, arena, HEAD_SIZE, kti_cursor_slice(core, HEAD_SIZE, UINT64_MAX));
	kti_pieces_finish(stream);
}
