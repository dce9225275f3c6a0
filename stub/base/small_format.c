/* The small profile's kt_format. It takes the same formats, but heeds only a number's width and
 * the flags 0 and #, and a string's precision. */
#include "stub/base/base.h"
#include "stub/base/format.h"

#if KT_IS_SMALL

#define MAX_DIGITS 22

struct output {
	char *at, *last;
	bool cut;
};

static void put(struct output *out, char c)
{
	out->cut = out->at == out->last;
	if (!out->cut) {
		*out->at++ = c;
		*out->at = '\0';
	}
}

/* The digits are doubled for each bit, which needs no division. */
static __attribute__((noinline)) void put_number(struct output *out, unsigned base, uint64_t value,
						 unsigned width, char fill)
{
	uint8_t digits[MAX_DIGITS] = { 0 };
	bool has_begun = false;

	for (unsigned bit = 0; bit < 64; bit++, value <<= 1) {
		for (unsigned i = 0, carry = value >> 63; i < MAX_DIGITS; i++) {
			unsigned digit = 2 * digits[i] + carry;

			carry = digit >= base;
			digits[i] = (uint8_t)(digit - carry * base);
		}
	}
	for (unsigned i = MAX_DIGITS; i--;) {
		has_begun |= digits[i] || !i;
		if (has_begun || i < width)
			put(out,
			    (char)(!has_begun ? fill
					      : digits[i] + (digits[i] < 10 ? '0' : 'a' - 10)));
	}
}

/* Each character's place in this says what it means. */
static const char known[] = "0123456789*.#jlzt-+ h%csdiuoxXp";

enum {
	STAR = 10,
	POINT,
	HASH,
	INTMAX,
	LONG,
	IGNORED = LONG + 3,
	PERCENT = IGNORED + 4,
	CHARACTER,
	STRING,
	SIGNED,
	UNSIGNED = SIGNED + 2,
	OCTAL,
	HEX,
	POINTER = HEX + 2,
	UNKNOWN,
};

/* Returns the conversion's last character, or NULL if it is not one of ours. */
static __attribute__((noinline)) const char *convert(struct output *out, const char *at,
						     va_list *args)
{
	unsigned count = 0, longs = 0, kind;
	bool has_point = false, has_prefix = false;
	char fill = ' ';

	do {
		for (at++, kind = 0; kind < UNKNOWN && known[kind] != *at;)
			kind++;
		if (!kind && !count)
			fill = '0';
		if (kind <= POINT)
			count = kind < STAR    ? count * 10 + kind
				: kind == STAR ? va_arg(*args, unsigned)
					       : 0;
		has_point |= kind == POINT;
		has_prefix |= kind == HASH || kind == POINTER;
		longs += kind == INTMAX ? 2 : (kind >= LONG && kind < IGNORED) || kind == POINTER;
	} while (kind < PERCENT);
	if (kind == UNKNOWN)
		return NULL;

	const bool is_wide =
		longs >= (sizeof(long) == 8 ? 1 : 2) || (kind == STRING && sizeof(long) == 8);
	uint64_t value = kind == PERCENT ? '%'
			 : is_wide       ? va_arg(*args, uint64_t)
					 : va_arg(*args, unsigned);

	if (kind < STRING) {
		put(out, (char)value);
	} else if (kind == STRING) {
		for (const char *text = value ? (const char *)(uintptr_t)value : "(null)";
		     (!has_point || count--) && !out->cut && *text;)
			put(out, *text++);
	} else {
		if (kind < UNSIGNED && (is_wide ? value >> 63 : value >> 31)) {
			put(out, '-');
			value = is_wide ? 0 - value : 0 - (uint32_t)value;
		}
		if (has_prefix && kind >= HEX) {
			put(out, '0');
			put(out, 'x');
		}
		put_number(out, kind >= HEX ? 16 : kind == OCTAL ? 8 : 10, value, count, fill);
	}
	return at;
}

size_t kt_vformat(char *buffer, size_t size, const char *format, va_list args)
{
	struct output out = { buffer, buffer + size - 1, false };
	const char *end = format;
	va_list rest;

	va_copy(rest, args);
	/* We cannot step over the argument of a conversion that we do not know. */
	for (*buffer = '\0'; *format && !out.cut; format++) {
		if (*format == '%' && end && (end = convert(&out, format, &rest)))
			format = end;
		else
			put(&out, *format);
	}
	va_end(rest);
	if (out.cut)
		__builtin_memset(out.at - 3, '.', 3);
	return (size_t)(out.at - buffer);
}

size_t kt_format(char *buffer, size_t size, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	size_t len = kt_vformat(buffer, size, format, args);
	va_end(args);
	return len;
}

#endif
