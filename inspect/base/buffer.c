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
	/* clang-format off */
	static const uint64_t powers[] = {
		1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000, 10000000000,
		100000000000, 1000000000000, 10000000000000, 100000000000000, 1000000000000000,
		10000000000000000, 100000000000000000, 1000000000000000000, 10000000000000000000U,
	};
	/* clang-format on */
	size_t bits = 64 - (size_t)__builtin_clzll(number | 1);
	size_t least = bits * 1233 / 4096; /* log10(2) */

	if (base != 10)
		return base == 16 ? (bits + 3) / 4 : (bits + 2) / 3;
	return least + ((number | 1) >= powers[least]);
}

static void spell_bits(char *digits, size_t count, uint64_t number, unsigned bits)
{
	for (; count--; number >>= bits)
		digits[count] = "0123456789abcdef"[number & ((1U << bits) - 1)];
}

/* Two digits at a time, since each division waits for the one before. */
static void spell_decimal(char *digits, size_t count, uint64_t number)
{
#define TEN(first)                                                                            \
	first "0" first "1" first "2" first "3" first "4" first "5" first "6" first "7" first \
	      "8" first "9"
	static const char pairs[] = TEN("0") TEN("1") TEN("2") TEN("3") TEN("4") TEN("5") TEN("6")
		TEN("7") TEN("8") TEN("9");

	for (; count >= 2; count -= 2, number /= 100)
		memcpy(digits + count - 2, pairs + number % 100 * 2, 2);
	if (count)
		*digits = (char)('0' + number % 10);
}

void kti_buffer_number(struct kti_buffer *buffer, uint64_t number, unsigned base, int width,
		       char pad)
{
	size_t count = count_digits(number, base);

	if (pad == '0' && width > 0)
		count = KTI_MAX(count, (size_t)width);
	for (ptrdiff_t room = width - (ptrdiff_t)count; room > 0; room--)
		kti_buffer_char(buffer, pad);

	char *digits = kti_buffer_extend(buffer, &count);

	if (base == 10)
		spell_decimal(digits, count, number);
	else
		spell_bits(digits, count, number, base == 16 ? 4 : 3);
}
