/* The one checked reader of untrusted bytes. Reading past the end yields zeros and sets `bad` for
 * good, so a parser checks once, after a run of reads. */
#ifndef KTI_CURSOR_H
#define KTI_CURSOR_H

#include <endian.h>
#include <string.h>

#include "inspect/base/alloc.h"

struct kti_cursor {
	const uint8_t *at;
	size_t left;
	bool big_endian;
	bool bad;
};

/* A number of up to 8 bytes. */
static inline uint64_t kti_decode(const void *bytes, size_t size, bool big_endian)
{
	uint64_t value = 0;
	uint32_t half;

	if (size == sizeof(value)) {
		memcpy(&value, bytes, sizeof(value));
		return big_endian ? be64toh(value) : le64toh(value);
	}
	if (size == sizeof(half)) {
		memcpy(&half, bytes, sizeof(half));
		return big_endian ? be32toh(half) : le32toh(half);
	}
	for (size_t i = 0; i < size; i++)
		value = value << 8 | ((const uint8_t *)bytes)[big_endian ? i : size - 1 - i];
	return value;
}

/* The reverse. Returns where the bytes end. */
uint8_t *kti_encode(uint8_t *bytes, uint64_t number, size_t size, bool big_endian);
uint64_t kti_sign_extend(uint64_t value, unsigned bits);

/* Where a C bit-field lies in a unit of `size` bytes: how far to shift it. `before` is the width of
 * the fields that are declared before it, which big-endian ABIs put at the top. */
static inline unsigned kti_bit_field_shift(size_t size, unsigned before, unsigned width,
					   bool big_endian)
{
	return big_endian ? 8 * (unsigned)size - before - width : before;
}

/* A bit of a bitmap that is an array of words, as Linux's are. False past the end. */
bool kti_bitmap_has(struct kti_cursor bitmap, size_t word_size, uint64_t bit);
/* The bytes that such a bitmap takes. */
size_t kti_bitmap_size(uint64_t bits, size_t word_size);

/* Cut a number to `size` bytes, from 1 to 8, and extend it again. */
static inline uint64_t kti_fit(uint64_t number, size_t size, bool is_signed)
{
	size_t spare = (64 - 8 * size) % 64;

	return is_signed ? (uint64_t)((int64_t)(number << spare) >> spare)
			 : number << spare >> spare;
}

/* The next `len` bytes as a cursor of their own, which is empty and bad if they are not there. */
static inline struct kti_cursor kti_take_bytes(struct kti_cursor *cursor, uint64_t len)
{
	struct kti_cursor part = *cursor;

	if (cursor->bad || len > cursor->left) {
		cursor->bad = part.bad = true;
		cursor->left = part.left = 0;
	} else if ((part.left = (size_t)len)) {
		cursor->at += len;
		cursor->left -= len;
	}
	return part;
}

static inline uint64_t kti_take(struct kti_cursor *cursor, size_t size)
{
	struct kti_cursor bytes = kti_take_bytes(cursor, size);

	return kti_decode(bytes.at, bytes.left, bytes.big_endian);
}

uint64_t kti_take_uleb(struct kti_cursor *cursor);
int64_t kti_take_sleb(struct kti_cursor *cursor);
/* A string that ends in NUL, or "". */
const char *kti_take_string(struct kti_cursor *cursor);

/* Up to `len` bytes from `offset` on, leaving `whole` as it is. */
struct kti_cursor kti_cursor_slice(struct kti_cursor whole, uint64_t offset, uint64_t len);

#endif
