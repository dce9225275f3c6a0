#include "inspect/source/kcdata.h"

#define MAX_SIZE ((size_t)256 << 20)

bool kti_kcdata_take(struct kti_cursor *buffer, struct kti_kcdata_item *item)
{
	uint32_t type = (uint32_t)kti_take(buffer, 4);
	uint64_t size = kti_take(buffer, 4), flags = kti_take(buffer, 8), padding = 0;

	*item = (struct kti_kcdata_item){ .type = type, .payload = kti_take_bytes(buffer, size) };
	if ((type & ~15U) == KT_KCDATA_ARRAY) {
		item->is_array = true;
		item->type = (uint32_t)(flags >> 32);
		item->count = (uint32_t)flags;
		padding = type & 15;
	} else if (type == KT_KCDATA_OPEN || type == KT_KCDATA_CLOSE) {
		item->id = flags;
	} else {
		padding = flags & 15;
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
		if (!type || size > MAX_SIZE)
			return kti_error(KTI_ECORRUPT, "the stackshot at 0x%" PRIx64 " has no end",
					 address);
	}

	uint8_t *bytes = kti_arena_alloc(arena, size, 1);

	*buffer = (struct kti_cursor){ .at = bytes, .left = size, .big_endian = big_endian };
	return kti_memory_read(memory, address, bytes, size, NULL);
}
