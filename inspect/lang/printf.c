#include "inspect/lang/printf.h"

#include <ctype.h>

void kti_printf_text(struct kti_buffer *out, const struct kt_spec *spec, const char *text,
		     size_t len)
{
	if (spec->precision >= 0)
		len = KTI_MIN(len, (size_t)spec->precision);

	ptrdiff_t room = spec->width - (ptrdiff_t)len;

	if (room > 0 && !spec->left)
		kti_buffer_fill(out, ' ', room);
	kti_buffer_add(out, text, len);
	if (room > 0 && spec->left)
		kti_buffer_fill(out, ' ', room);
}

/* The sign or the base's prefix, then any zeros, then the digits, all within the width. */
static void lay_out(struct kti_buffer *out, const struct kt_spec *spec, const char *lead,
		    uint64_t magnitude, unsigned base, bool is_c)
{
	char digits[KTI_MAX_DIGITS];
	struct kti_buffer body = KTI_BUFFER(digits);

	if (magnitude || spec->precision || !is_c)
		kti_buffer_number(&body, magnitude, base, 0, 0);
	for (char *digit = body.start; spec->conversion == 'X' && digit < body.at; digit++)
		*digit = (char)toupper(*digit);

	ptrdiff_t len = body.at - body.start, zeros = KTI_MAX(spec->precision - len, 0);

	/* %#o begins with a 0, for which in C one of the precision's will do. */
	if (spec->prefix && base == 8 && (magnitude || !len) && !(is_c && zeros))
		lead = "0";

	ptrdiff_t room = KTI_MAX(spec->width - (ptrdiff_t)strlen(lead) - zeros - len, 0);
	bool is_zeroed = spec->zeros && !spec->left && !(is_c && spec->precision >= 0);

	kti_buffer_fill(out, ' ', spec->left || is_zeroed ? 0 : room);
	kti_buffer_text(out, lead);
	kti_buffer_fill(out, '0', zeros + (is_zeroed ? room : 0));
	kti_buffer_add(out, digits, (size_t)len);
	kti_buffer_fill(out, ' ', spec->left ? room : 0);
}

void kti_printf_integer(struct kti_buffer *out, const struct kt_spec *spec, uint64_t number,
			enum kti_printf_rules rules)
{
	char letter = spec->conversion;
	bool is_signed = letter == 'd' || letter == 'i';
	unsigned base = is_signed || letter == 'u' ? 10 : letter == 'o' ? 8 : 16;
	const char *lead = "";

	number = kti_fit(number, spec->size, is_signed);
	if (is_signed && (int64_t)number < 0) {
		lead = "-";
		number = -number;
	} else if (is_signed && spec->sign) {
		lead = spec->sign == '+' ? "+" : " ";
	} else if (spec->prefix && base == 16 && (number || rules == KTI_AS_LINUX)) {
		lead = letter == 'X' ? "0X" : "0x";
	}
	if (*lead || spec->prefix || spec->width > 0 || spec->precision >= 0 || letter == 'X')
		lay_out(out, spec, lead, number, base, rules == KTI_AS_C);
	else
		kti_buffer_number(out, number, base, 0, 0);
}
