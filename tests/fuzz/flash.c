/* An image of flash, as it is and with the checksum of its first commit made right. The kernel
 * reads the journal with the same code. */
#include <kt/abi/flash.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/format/kt/flash.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void unpack(const uint8_t *image, size_t size)
{
	struct kti_arena arena = { 0 };
	struct kti_pieces stream;
	uint8_t bytes[512];

	kti_flash_unpack(&stream, &arena, (struct kti_cursor){ .at = image, .left = size });
	kti_pieces_copy(&stream, 0, bytes, sizeof(bytes));
	if (!stream.is_compressed && stream.size > size)
		abort();
	kti_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	unpack(data, size);
	if (size < 32)
		return 0;

	uint64_t start = kt_flash_number(data + 12), stored = kt_flash_number(data + 16);

	if (start + stored > size)
		return 0;

	uint8_t *image = memcpy(kti_alloc(size, 1), data, size);
	uint32_t crc = kt_crc32(kt_crc32(0, data + start, stored), data + 16, 8);

	memcpy(image + 24, &crc, sizeof(crc));
	unpack(image, size);
	free(image);
	return 0;
}
