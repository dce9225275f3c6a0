/* ktrace's filters: C2 for a class, S0x040C for a class and a subclass, or ALL, joined by commas.
 */
#ifndef KT_ABI_FILTER_H
#define KT_ABI_FILTER_H

#include <stdbool.h>
#include <stdint.h>

/* An event's type is its class << 8 | its subclass. */
#define KT_TYPE_OF(debugid) ((uint32_t)(debugid) >> 16)

static inline bool kt_filter_number(const char **at, uint32_t most, uint32_t *number)
{
	unsigned base = (*at)[0] == '0' && ((*at)[1] | 0x20) == 'x' ? 16 : 10;
	const char *digits = *at + (base == 16 ? 2 : 0), *end = digits;

	for (*number = 0; *number <= most; end++) {
		unsigned digit = (unsigned)(*end - '0'), letter = (unsigned)((*end | 0x20) - 'a');

		if ((digit = digit < 10 ? digit : letter < 6 ? letter + 10 : base) >= base)
			break;
		*number = *number * base + digit;
	}
	if (end == digits || *number > most)
		return false;
	*at = end;
	return true;
}

/* Take one term, which passes the types from *first to *last. On an error *at is where it is. */
static inline bool kt_filter_term(const char **at, uint32_t *first, uint32_t *last)
{
	char kind = **at;

	if (kind == 'A' && (*at)[1] == 'L' && (*at)[2] == 'L') {
		*at += 3;
		*first = 0;
		*last = UINT16_MAX;
	} else if (kind == 'C' || kind == 'S') {
		++*at;
		if (!kt_filter_number(at, kind == 'C' ? UINT8_MAX : UINT16_MAX, first))
			return false;
		*first <<= kind == 'C' ? 8 : 0;
		*last = *first | (kind == 'C' ? UINT8_MAX : 0);
	} else {
		return false;
	}
	return !**at || **at == ',';
}

/* Where the filter's first error is, or a null pointer if it has none. */
static inline const char *kt_filter_error(const char *filter)
{
	for (uint32_t first, last; kt_filter_term(&filter, &first, &last); filter++)
		if (!*filter)
			return 0;
	return filter;
}

/* Set a bit for each subclass of the class that a filter with no error passes. */
static inline void kt_filter_class(const char *filter, unsigned class_number, uint8_t bits[32])
{
	for (unsigned i = 0; i < 32; i++)
		bits[i] = 0;
	for (uint32_t first, last; kt_filter_term(&filter, &first, &last); filter += !!*filter) {
		if (first == last && first >> 8 == class_number)
			bits[first % 256 / 8] |= (uint8_t)(1U << first % 8);
		else if (first >> 8 <= class_number && class_number <= last >> 8)
			for (unsigned i = 0; i < 32; i++)
				bits[i] = UINT8_MAX;
	}
}

#endif
