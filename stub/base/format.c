#include "stub/base/format.h"
#include "stub/base/base.h"
#include "stub/base/divide.h"
#include "stub/base/guard.h"

struct output {
	char *buffer;
	size_t size;
	size_t len;
	bool cut;
};

/* A list, or else packed words. */
struct source {
	va_list *list;
	const uint64_t *next, *end;
	size_t copied;
};

static void put(struct output *out, char c)
{
	if (out->len + 1 == out->size) {
		out->cut = true;
		return;
	}
	out->buffer[out->len++] = c;
	out->buffer[out->len] = '\0';
}

static void put_text(struct output *out, const char *text, size_t len)
{
	while (len--)
		put(out, *text++); /* NOLINT(clang-analyzer-core.CallAndMessage): len is right */
}

static void pad(struct output *out, char c, size_t len, size_t width)
{
	for (; len < width && !out->cut; len++)
		put(out, c);
}

static void put_field(struct output *out, const struct kt_spec *spec, const char *prefix,
		      size_t zeros, const char *text, size_t len)
{
	size_t prefix_len = kt_text_len(prefix, 2), total = prefix_len + zeros + len;

	if (!spec->left && !spec->zeros)
		pad(out, ' ', total, (size_t)spec->width);
	put_text(out, prefix, prefix_len);
	if (!spec->left && spec->zeros)
		pad(out, '0', total, (size_t)spec->width);
	pad(out, '0', 0, zeros);
	put_text(out, text, len);
	if (spec->left)
		pad(out, ' ', total, (size_t)spec->width);
}

static void put_number(struct output *out, struct kt_spec *spec, const char *prefix, uint64_t value,
		       char conversion)
{
	const char *alphabet = conversion == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
	unsigned base = conversion == 'o' ? 8 : conversion == 'u' ? 10 : 16;
	size_t least = spec->precision < 0 ? 1 : (size_t)spec->precision, len = 0;
	char digits[22], *end = digits + sizeof(digits);

	if (spec->prefix && value && base != 10)
		prefix = base == 8 ? "0" : conversion == 'X' ? "0X" : "0x";
	for (uint64_t rest; value; value = rest) {
		rest = kt_divide(value, base);
		*(end - ++len) = alphabet[value - rest * base];
	}
	spec->zeros &= spec->precision < 0;
	put_field(out, spec, prefix, least > len ? least - len : 0, end - len, len);
}

static uint64_t take(struct source *source, size_t size)
{
	uint64_t mask = UINT64_MAX >> (64 - 8 * size);

	if (!source->list)
		return source->next < source->end ? *source->next++ & mask : 0;
	return size > sizeof(int) ? va_arg(*source->list, unsigned long long)
				  : va_arg(*source->list, unsigned) & mask;
}

static int take_int(void *source)
{
	return (int)take(source, sizeof(int));
}

static void put_string(struct output *out, struct kt_spec *spec, struct source *source)
{
	uint64_t word = take(source, sizeof(void *));
	const char *text = (const char *)(uintptr_t)word;
	size_t most = spec->precision < 0 ? out->size : (size_t)spec->precision;

	if (source->list ? !text : word & KT_STRING_NULL) {
		text = "(null)";
	} else if (!source->list) {
		text = (const char *)source->end + source->copied;
		most = KT_STRING_LEN(word) <= KT_MAX_COPIED - source->copied ? KT_STRING_LEN(word)
									     : 0;
		source->copied += most;
	}
	put_field(out, spec, "", 0, text, kt_text_len(text, most));
	if (!source->list && word & KT_STRING_CUT)
		put_text(out, "...", 3);
}

static void put_pointer(struct output *out, struct kt_spec *spec, uint64_t pointer)
{
	char text[KT_HIDDEN_POINTER_SIZE];

	if (kt_guard_pointer(pointer, text))
		put_field(out, spec, "", 0, text, kt_text_len(text, sizeof(text)));
	else
		put_number(out, spec, "0x", pointer, 'x');
}

static void convert(struct output *out, struct kt_spec *spec, struct source *source)
{
	uint64_t sign = (uint64_t)1 << (8 * spec->size - 1), value;

	kt_resolve_spec(spec, take_int, source);
	switch (spec->conversion) {
	case '%':
		put(out, '%');
		break;
	case 's':
		put_string(out, spec, source);
		break;
	case 'c':
		put_field(out, spec, "", 0, &(char){ (char)take_int(source) }, 1);
		break;
	case 'p':
		put_pointer(out, spec, take(source, spec->size));
		break;
	case 'd':
	case 'i':
		value = take(source, spec->size);
		put_number(out, spec, value & sign ? "-" : (char[]){ spec->sign, '\0' },
			   value & sign ? 2 * sign - value : value, 'u');
		break;
	default:
		put_number(out, spec, "", take(source, spec->size), spec->conversion);
	}
}

static size_t expand(char *buffer, size_t size, const char *format, struct source *source)
{
	struct output out = { .buffer = buffer, .size = size };
	struct kt_spec spec = { .conversion = '%' };

	buffer[0] = '\0';
	for (; *format && !out.cut; format++) {
		/* We cannot step over the argument of a conversion that we do not know. */
		if (*format == '%' && spec.conversion) {
			const char *conversion = kt_scan_spec(format + 1, sizeof(long), &spec);

			if (spec.conversion) {
				convert(&out, &spec, source);
				format = conversion;
				continue;
			}
		}
		put(&out, *format);
	}
	if (out.cut)
		__builtin_memset(buffer + out.len - 3, '.', 3);
	return out.len;
}

size_t kt_format_packed(char *buffer, size_t size, const char *format,
			const uint64_t packed[KT_PACKED_WORDS], size_t count)
{
	return expand(buffer, size, format,
		      &(struct source){ .next = packed,
					.end = packed + (count <= KT_MAX_ARGS ? count : 0) });
}

#if !KT_IS_SMALL /* or see small_format.c */
size_t kt_vformat(char *buffer, size_t size, const char *format, va_list args)
{
	va_list rest;

	va_copy(rest, args);
	size_t len = expand(buffer, size, format, &(struct source){ .list = &rest });
	va_end(rest);
	return len;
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
