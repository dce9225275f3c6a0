/* A core in flash, where nothing can be rewritten and power can fail. See docs/transports.md.
 *
 * The region holds a header, a journal and the core. The header is the magic, u32 the size of a
 * slot, and u32 where the core starts; it takes the first slot. Each later slot may hold a commit:
 * u32 the bytes stored, u32 how many of them can be trusted, and the CRC-32 of the stored bytes and
 * then those two numbers. The last of an unbroken run of right commits counts. Numbers are
 * little-endian. A plain core's own count of its bytes stays 0 in flash. */
#ifndef KT_ABI_FLASH_H
#define KT_ABI_FLASH_H

#include <kt/abi/record.h>
#include <stdbool.h>

#define KT_FLASH_MAGIC "KTFLASH1"
#define KT_FLASH_MAGIC_SIZE 8
#define KT_FLASH_HEADER_SIZE 16
#define KT_FLASH_COMMIT_SIZE 12

static inline uint32_t kt_flash_number(const uint8_t *at)
{
	return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

/* From its first 5 bytes, where a core has the u64 of KT_NOTE_PROGRESS, or 0 if it is compressed.
 */
static inline uint32_t kt_flash_count_at(const uint8_t *core)
{
	return core[0] != 0x7f ? 0 : core[4] == 1 ? 68 : 80;
}

typedef bool kt_flash_read_fn(void *region, uint32_t offset, void *bytes, size_t len);

/* Return how many bytes of a core can be trusted, and set *start. It reads only within `size`. */
static inline uint32_t kt_flash_scan(kt_flash_read_fn *read, void *region, uint32_t size,
				     uint32_t *start)
{
	uint32_t checked = 0, crc = 0, trusted = 0;
	uint8_t head[KT_FLASH_HEADER_SIZE], bytes[64];

	if (size < sizeof(head) || !read(region, 0, head, sizeof(head)) ||
	    __builtin_memcmp(head, KT_FLASH_MAGIC, KT_FLASH_MAGIC_SIZE) != 0)
		return 0;

	uint32_t slot = kt_flash_number(head + 8);

	*start = kt_flash_number(head + 12);
	if (slot < sizeof(head) || slot > *start || *start > size)
		return 0;
	for (uint32_t at = slot;
	     at <= *start - slot && read(region, at, head, KT_FLASH_COMMIT_SIZE); at += slot) {
		uint32_t stored = kt_flash_number(head);

		if (stored < checked || stored > size - *start ||
		    kt_flash_number(head + 4) > stored)
			break;
		for (uint32_t len; checked < stored; checked += len) {
			len = stored - checked < sizeof(bytes) ? stored - checked : sizeof(bytes);
			if (!read(region, *start + checked, bytes, len))
				return trusted;
			crc = kt_crc32(crc, bytes, len);
		}
		if (kt_crc32(crc, head, 8) != kt_flash_number(head + 8))
			break;
		trusted = kt_flash_number(head + 4);
	}
	return trusted;
}

#endif
