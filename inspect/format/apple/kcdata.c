#include "inspect/format/apple/kcdata.h"

#define OLD_ARRAY 0x11
#define SHARED_CACHE 0x908

/* An old array does not say how large its elements are. 0 for a type that none ever held. */
static uint64_t old_element_size(uint32_t type)
{
	static const uint16_t sizes[][2] = { { 0x30, 20 },  { 0x31, 24 },  { 0x907, 4 },
					     { 0x90a, 8 },  { 0x90b, 16 }, { 0x90c, 8 },
					     { 0x90d, 16 }, { 0x941, 48 } };

	for (size_t i = 0; i < KTI_COUNT(sizes); i++)
		if (sizes[i][0] == type)
			return sizes[i][1];
	return 0;
}

/* Old kernels did not record an item's padding, and two structures have since grown into what was
 * padding. */
static uint64_t padding_of(uint32_t type, uint64_t size, uint64_t flags)
{
	if (flags & (KT_KCDATA_HAS_PADDING | 15))
		return flags & 15;
	return (type == KT_KCDATA_THREAD && size == 112) || (type == SHARED_CACHE && size == 32)
		       ? 8
		       : 0;
}

bool kti_kcdata_take(struct kti_cursor *buffer, struct kti_kcdata_item *item)
{
	uint32_t type = (uint32_t)kti_take(buffer, 4);
	uint64_t size = kti_take(buffer, 4), flags = kti_take(buffer, 8), padding = 0;

	*item = (struct kti_kcdata_item){ .type = type, .payload = kti_take_bytes(buffer, size) };
	if ((type & ~15U) == KT_KCDATA_ARRAY || type == OLD_ARRAY) {
		item->is_array = true;
		item->type = (uint32_t)(flags >> 32);
		item->count = (uint32_t)flags;
		padding = type == OLD_ARRAY ? size - item->count * old_element_size(item->type)
					    : type & 15;
	} else if (type == KT_KCDATA_OPEN || type == KT_KCDATA_CLOSE) {
		item->id = flags;
	} else {
		padding = padding_of(type, size, flags);
	}
	item->payload.left -= KTI_MIN(padding, item->payload.left);
	return !buffer->bad && type != KT_KCDATA_END;
}

struct kti_error *kti_kcdata_read(struct kti_memory *memory, uint64_t address, bool big_endian,
				  struct kti_arena *arena, struct kti_cursor *buffer)
{
	size_t size = 0;

	for (uint64_t type = 0; type != KT_KCDATA_END;) {
		uint8_t header[KT_KCDATA_HEADER_SIZE];

		KTI_TRY(kti_memory_read(memory, address + size, header, sizeof(header), NULL));
		type = kti_decode(header, 4, big_endian);
		if (!size && type != KT_KCDATA_STACKSHOT && type != KT_KCDATA_DELTA &&
		    type != KT_KCDATA_CORPSE)
			return kti_error(KTI_EFAILED, "there is no stackshot at 0x%" PRIx64,
					 address);
		size += sizeof(header) + kti_decode(header + 4, 4, big_endian);
		if (!type || size > KTI_KCDATA_MAX_SIZE)
			return kti_error(KTI_ECORRUPT, "the stackshot at 0x%" PRIx64 " has no end",
					 address);
	}

	uint8_t *bytes = kti_arena_alloc(arena, size, 1);

	*buffer = (struct kti_cursor){ .at = bytes, .left = size, .big_endian = big_endian };
	return kti_memory_read(memory, address, bytes, size, NULL);
}
