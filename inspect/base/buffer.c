#include "inspect/base/buffer.h"

void kti_buffer_fill(struct kti_buffer *buffer, char c, ptrdiff_t count)
{
	size_t len = (size_t)count;

	if (count <= 0)
		return;

	char *room = kti_buffer_extend(buffer, &len);

	memset(room, c, len);
}

static size_t count_digits(uint64_t number, unsigned base)
{
	size_t bits = 64 - (size_t)__builtin_clzll(number | 1), count = 1;

	if (base != 10)
		return base == 16 ? (bits + 3) / 4 : (bits + 2) / 3;
	for (uint64_t power = 10; count < 20 && number >= power; power *= 10)
		count++;
	return count;
}

/* Inlined for each base, so that it needs no division. */
static inline void spell(char *digits, size_t count, uint64_t number, unsigned base)
{
	for (; count--; number /= base)
		digits[count] = "0123456789abcdef"[number % base];
}

void kti_buffer_number(struct kti_buffer *buffer, uint64_t number, unsigned base, int width,
		       char pad)
{
	size_t count = count_digits(number, base);

	for (ptrdiff_t room = width - (ptrdiff_t)count; room > 0; room--)
		kti_buffer_char(buffer, pad);

	char *digits = kti_buffer_extend(buffer, &count);

	if (base == 10)
		spell(digits, count, number, 10);
	else if (base == 16)
		spell(digits, count, number, 16);
	else
		spell(digits, count, number, 8);
}
