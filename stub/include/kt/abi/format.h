/* Formats whose arguments are stored, to be expanded when they are read. See docs/formats.md.
 *
 * Each argument is a word. That of a string is its length and the flags below, and the strings'
 * bytes follow the last argument, with nothing between them. */
#ifndef KT_ABI_FORMAT_H
#define KT_ABI_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KT_MAX_ARGS 12
#define KT_MAX_COPIED 256 /* bytes, for all the strings of one event or line together */

#define KT_STRING_LEN(word) ((size_t)(uint16_t)(word))
#define KT_STRING_CUT 0x10000
#define KT_STRING_NULL 0x20000

#define KT_SPEC_NONE (-1)
#define KT_SPEC_STAR (-2) /* an argument gives it */

struct kt_spec {
	bool left, zeros, prefix;
	char sign; /* '+', ' ' or 0 */
	int width, precision;
	size_t size;     /* of an integer argument */
	char conversion; /* 0 if it is not one of ours, which ends the formatting */
};

static inline int kt_scan_count(const char **at)
{
	int count = 0;

	if (**at == '*') {
		++*at;
		return KT_SPEC_STAR;
	}
	for (; **at >= '0' && **at <= '9' && count < 100000; ++*at)
		count = count * 10 + **at - '0';
	return count;
}

/* Scan what follows a '%', and return the address of its conversion. */
static inline const char *kt_scan_spec(const char *at, size_t long_size, struct kt_spec *spec)
{
	*spec = (struct kt_spec){ .precision = KT_SPEC_NONE, .size = 4 };
	for (; *at == '-' || *at == '0' || *at == '#' || *at == '+' || *at == ' '; at++) {
		spec->left |= *at == '-';
		spec->zeros |= *at == '0';
		spec->prefix |= *at == '#';
		if (*at == '+' || (*at == ' ' && !spec->sign))
			spec->sign = *at;
	}
	spec->width = kt_scan_count(&at);
	if (*at == '.') {
		at++;
		spec->precision = kt_scan_count(&at);
	}
	for (; *at == 'h' || *at == 'j' || *at == 'l' || *at == 'z' || *at == 't'; at++)
		spec->size = *at == 'h'                    ? (at[-1] == 'h' ? 1 : 2)
			     : *at == 'j' || at[-1] == 'l' ? 8
							   : long_size;
	for (const char *known = "diuoxXpcs%"; *known; known++)
		if (*at == *known && (spec->size == 4 || (*at != 'c' && *at != 's')))
			spec->conversion = *at;
	if (*at == 'p')
		spec->size = long_size;
	return at;
}

/* Give the stars their values, in order, by calling take(source). */
static inline void kt_resolve_spec(struct kt_spec *spec, int (*take)(void *), void *source)
{
	if (spec->width == KT_SPEC_STAR) {
		int width = take(source);

		spec->left |= width < 0;
		spec->width = width >= 0 ? width : width < -100000 ? 100000 : -width;
	}
	if (spec->precision == KT_SPEC_STAR && (spec->precision = take(source)) < 0)
		spec->precision = KT_SPEC_NONE;
}

#endif
