#include "stub/base/format.h"
#include "stub/base/base.h"

struct output {
	char *buffer;
	size_t size;
	size_t len;
	bool cut;
};

struct spec {
	bool left, zeros, prefix;
	size_t width;
	int precision; /* negative if there is none */
	size_t arg_size;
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
		put(out, *text++);
}

static void pad(struct output *out, char c, size_t len, size_t width)
{
	for (; len < width && !out->cut; len++)
		put(out, c);
}

static void put_field(struct output *out, const struct spec *spec, const char *prefix, size_t zeros,
		      const char *text, size_t len)
{
	size_t prefix_len = kt_text_len(prefix, 2), total = prefix_len + zeros + len;

	if (!spec->left && !spec->zeros)
		pad(out, ' ', total, spec->width);
	put_text(out, prefix, prefix_len);
	if (!spec->left && spec->zeros)
		pad(out, '0', total, spec->width);
	pad(out, '0', 0, zeros);
	put_text(out, text, len);
	if (spec->left)
		pad(out, ' ', total, spec->width);
}

static void put_number(struct output *out, struct spec *spec, const char *prefix, uint64_t value,
		       char conversion)
{
	const char *alphabet = conversion == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
	unsigned base = conversion == 'o' ? 8 : conversion == 'u' ? 10 : 16;
	size_t least = spec->precision < 0 ? 1 : (size_t)spec->precision, len = 0;
	char digits[22], *end = digits + sizeof(digits);

	if (spec->prefix && value && base != 10)
		prefix = base == 8 ? "0" : conversion == 'X' ? "0X" : "0x";
	for (; value; value /= base)
		*(end - ++len) = alphabet[value % base];
	spec->zeros &= spec->precision < 0;
	put_field(out, spec, prefix, least > len ? least - len : 0, end - len, len);
}

static int scan_count(const char **format, va_list *args)
{
	int count = 0;

	if (**format == '*') {
		++*format;
		return va_arg(*args, int);
	}
	for (; **format >= '0' && **format <= '9' && count < 100000; ++*format)
		count = count * 10 + **format - '0';
	return count;
}

static const char *scan_spec(const char *format, va_list *args, struct spec *spec)
{
	*spec = (struct spec){ .precision = -1, .arg_size = sizeof(int) };
	for (; *format == '-' || *format == '0' || *format == '#'; format++) {
		spec->left |= *format == '-';
		spec->zeros |= *format == '0';
		spec->prefix |= *format == '#';
	}

	int width = scan_count(&format, args);

	spec->left |= width < 0;
	spec->width = width < 0 ? 0 - (size_t)width : (size_t)width;
	if (*format == '.') {
		format++;
		spec->precision = scan_count(&format, args);
	}
	for (;; format++) {
		if (*format == 'h')
			spec->arg_size = format[-1] == 'h' ? sizeof(char) : sizeof(short);
		else if (*format == 'j' || (*format == 'l' && format[-1] == 'l'))
			spec->arg_size = sizeof(long long);
		else if (*format == 'l' || *format == 'z' || *format == 't')
			spec->arg_size = sizeof(long);
		else
			return format;
	}
}

/* Returns false for a conversion that we do not know, whose argument we cannot step over. */
static bool convert(struct output *out, struct spec *spec, char conversion, va_list *args)
{
	uint64_t mask = UINT64_MAX >> (64 - 8 * spec->arg_size), value;
	const char *text;

	switch (conversion) {
	case 'd':
	case 'i':
	case 'u':
	case 'o':
	case 'x':
	case 'X':
		value = spec->arg_size > sizeof(int) ? va_arg(*args, unsigned long long)
						     : va_arg(*args, unsigned) & mask;
		if (conversion != 'd' && conversion != 'i')
			put_number(out, spec, "", value, conversion);
		else if (value > mask / 2)
			put_number(out, spec, "-", (0 - value) & mask, 'u');
		else
			put_number(out, spec, "", value, 'u');
		return true;
	case 'p':
		put_number(out, spec, "0x", (uintptr_t)va_arg(*args, void *), 'x');
		return true;
	case 'c':
		put_field(out, spec, "", 0, &(char){ (char)va_arg(*args, int) }, 1);
		return true;
	case 's':
		text = va_arg(*args, const char *);
		text = text ? text : "(null)";
		put_field(out, spec, "", 0, text,
			  kt_text_len(text,
				      spec->precision < 0 ? out->size : (size_t)spec->precision));
		return true;
	case '%':
		put(out, '%');
		return true;
	default:
		return false;
	}
}

size_t kt_vformat(char *buffer, size_t size, const char *format, va_list args)
{
	struct output out = { .buffer = buffer, .size = size };
	bool converting = true;
	va_list rest;

	buffer[0] = '\0';
	va_copy(rest, args);
	for (; *format && !out.cut; format++) {
		if (*format == '%' && converting) {
			struct spec spec;
			const char *conversion = scan_spec(format + 1, &rest, &spec);

			converting = convert(&out, &spec, *conversion, &rest);
			if (converting) {
				format = conversion;
				continue;
			}
		}
		put(&out, *format);
	}
	va_end(rest);
	if (out.cut)
		__builtin_memset(buffer + out.len - 3, '.', 3);
	return out.len;
}

size_t kt_format(char *buffer, size_t size, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	size_t len = kt_vformat(buffer, size, format, args);
	va_end(args);
	return len;
}
