#include "inspect/base/cursor.h"

uint8_t *kti_encode(uint8_t *bytes, uint64_t number, size_t size, bool big_endian)
{
	for (size_t i = 0; i < size; i++)
		bytes[big_endian ? size - 1 - i : i] = (uint8_t)(number >> 8 * i);
	return bytes + size;
}

uint64_t kti_sign_extend(uint64_t value, unsigned bits)
{
	if (!bits || bits >= 64)
		return value;

	uint64_t sign = (uint64_t)1 << (bits - 1);

	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

bool kti_bitmap_has(struct kti_cursor bitmap, size_t word_size, uint64_t bit)
{
	uint64_t at = bit / 8 ^ (bitmap.big_endian ? word_size - 1 : 0);

	return at < bitmap.left && bitmap.at[at] >> bit % 8 & 1;
}

size_t kti_bitmap_size(uint64_t bits, size_t word_size)
{
	return (bits + 8 * word_size - 1) / (8 * word_size) * word_size;
}

static uint64_t take_leb(struct kti_cursor *cursor, unsigned *bits)
{
	uint64_t value = 0, byte;

	do {
		byte = kti_take(cursor, 1);
		if (*bits < 64) {
			value |= (byte & 0x7f) << *bits;
			*bits += 7;
		}
	} while (byte & 0x80);
	return value;
}

uint64_t kti_take_uleb(struct kti_cursor *cursor)
{
	return take_leb(cursor, &(unsigned){ 0 });
}

int64_t kti_take_sleb(struct kti_cursor *cursor)
{
	unsigned bits = 0;
	uint64_t value = take_leb(cursor, &bits);

	return (int64_t)kti_sign_extend(value, bits);
}

const char *kti_take_string(struct kti_cursor *cursor)
{
	size_t len = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
	struct kti_cursor text = kti_take_bytes(cursor, len + 1);

	return text.bad ? "" : (const char *)text.at;
}

struct kti_cursor kti_cursor_slice(struct kti_cursor whole, uint64_t offset, uint64_t len)
{
	kti_take_bytes(&whole, KTI_MIN(offset, whole.left));
	return kti_take_bytes(&whole, KTI_MIN(len, whole.left));
}
