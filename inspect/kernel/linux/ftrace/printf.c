#include "inspect/kernel/linux/ftrace/printf.h"

#include <ctype.h>

#define MAX_WIDTH 32767
#define MAX_STRING 4096

static int32_t take_count(const char **format)
{
	int32_t count = 0;

	if (**format == '*') {
		++*format;
		return KTI_STARRED;
	}
	if (!isdigit((unsigned char)**format))
		return KTI_UNSTATED;
	for (; isdigit((unsigned char)**format); ++*format)
		count = KTI_MIN(10 * count + **format - '0', MAX_WIDTH);
	return count;
}

static void take_flags(const char **format, struct kti_conversion *conversion)
{
	for (char flag; (flag = **format) && strchr("-0#+ ", flag); ++*format) {
		conversion->is_left |= flag == '-';
		conversion->is_zeroed |= flag == '0';
		conversion->is_alternate |= flag == '#';
		if (flag == '+' || (flag == ' ' && !conversion->plus))
			conversion->plus = flag;
	}
}

static uint8_t take_size(const char **format)
{
	char letter = **format;

	if (!letter || !strchr("hlLzt", letter))
		return 4;

	bool is_doubled = (*format)[1] == letter;

	*format += 1 + is_doubled;
	return letter != 'h' ? 8 : is_doubled ? 1 : 2;
}

bool kti_conversion_take(const char **format, struct kti_conversion *conversion)
{
	size_t len = strcspn(*format, "%");

	*conversion = (struct kti_conversion){ *format, len, .width = KTI_UNSTATED,
					       .precision = KTI_UNSTATED };
	*format += len;
	if (!**format)
		return true;
	++*format;
	take_flags(format, conversion);
	conversion->width = take_count(format);
	if (**format == '.') {
		++*format;
		conversion->precision = take_count(format);
	}
	conversion->size = take_size(format);
	if (!**format || !strchr("diuxXocsp%", **format))
		return false;
	conversion->letter = *(*format)++;
	for (len = 0; conversion->letter == 'p' && isalnum((unsigned char)**format); ++*format)
		if (len < sizeof(conversion->kind) - 1)
			conversion->kind[len++] = **format;
	return true;
}

void kti_conversion_star(struct kti_conversion *conversion, uint64_t argument)
{
	int32_t count = KTI_MAX(KTI_MIN((int32_t)argument, MAX_WIDTH), -MAX_WIDTH);

	if (conversion->width == KTI_STARRED) {
		conversion->is_left |= count < 0;
		conversion->width = count < 0 ? -count : count;
	} else {
		conversion->precision = KTI_MAX(count, 0);
	}
}

const uint8_t *kti_printer_bytes(struct kti_printer *printer, struct kti_datum pointer,
				 uint64_t len)
{
	if (pointer.start && pointer.number <= pointer.size && len <= pointer.size - pointer.number)
		return pointer.start + pointer.number;
	kti_printer_fail(printer, "its format reads outside the record");
	return NULL;
}

const char *kti_printer_string(struct kti_printer *printer, uint64_t address)
{
	struct kti_program *program = printer->symbols->program;
	const char *text = kti_map_get(&printer->strings, NULL, address);
	struct kti_error *err = NULL;

	if (text)
		return text;
	text = kti_read_string(program, address, MAX_STRING, printer->symbols->arena, &err);
	if (err) {
		kti_report_damage(program->report, kti_error_wrap(err, "an event's string"));
		kti_printer_fail(printer, "a string of it cannot be read");
		return NULL;
	}
	kti_map_add(&printer->strings, NULL, address, (void *)text);
	return text;
}

void kti_printer_pad(struct kti_printer *printer, const struct kti_conversion *conversion,
		     const char *text, size_t len)
{
	if (conversion->precision >= 0)
		len = KTI_MIN(len, (size_t)conversion->precision);

	ptrdiff_t room = conversion->width - (ptrdiff_t)len;

	if (room > 0 && !conversion->is_left)
		kti_buffer_fill(&printer->out, ' ', room);
	kti_buffer_add(&printer->out, text, len);
	if (room > 0 && conversion->is_left)
		kti_buffer_fill(&printer->out, ' ', room);
}

/* Memory that was allocated may have been put to other use since the event. */
static bool is_lasting(struct kti_printer *printer, uint64_t address)
{
	struct kti_program *program = printer->symbols->program;
	struct kti_place place;

	return kti_map_get(&printer->strings, NULL, address) ||
	       kti_span_has(kti_linux_span(program, "_stext", "_end"), address) ||
	       (kti_succeeded(kti_program_place(program, address, &place)) && place.module);
}

static void put_string(struct kti_printer *printer, const struct kti_conversion *conversion,
		       struct kti_datum string)
{
	const char *text = NULL;
	size_t limit = MAX_STRING;

	if (string.start) {
		text = (const char *)kti_printer_bytes(printer, string, 0);
		limit = string.size - string.number;
	} else if (!string.number) {
		text = "(null)";
	} else if (is_lasting(printer, string.number)) {
		text = kti_printer_string(printer, string.number);
	} else {
		kti_printer_fail(printer, "it points to a string that may have changed since");
	}
	if (text)
		kti_printer_pad(printer, conversion, text, strnlen(text, limit));
}

/* Unlike in C, 0 is "0x0" for %#x and "0" for %.0d, and a precision does not cancel a 0 flag. */
static void put_integer(struct kti_buffer *out, const struct kti_conversion *conversion,
			uint64_t number)
{
	char letter = conversion->letter, digits[24], lead[4];
	bool is_signed = letter == 'd' || letter == 'i';
	unsigned base = is_signed || letter == 'u' ? 10 : letter == 'o' ? 8 : 16;
	struct kti_buffer body = KTI_BUFFER(digits), prefix = KTI_BUFFER(lead);

	number = kti_fit(number, conversion->size, is_signed);
	if (is_signed && (int64_t)number < 0) {
		kti_buffer_char(&prefix, '-');
		number = -number;
	} else if (is_signed && conversion->plus) {
		kti_buffer_char(&prefix, conversion->plus);
	} else if (conversion->is_alternate && (base == 16 || (base == 8 && number))) {
		kti_buffer_add(&prefix, (char[]){ '0', letter }, base / 8);
	} else if (conversion->width < 0 && conversion->precision < 0 && letter != 'X') {
		kti_buffer_number(out, number, base, 0, 0);
		return;
	}
	kti_buffer_number(&body, number, base, 0, 0);
	for (char *digit = body.start; letter == 'X' && digit < body.at; digit++)
		*digit = (char)toupper(*digit);

	ptrdiff_t len = body.at - body.start, zeros = KTI_MAX(conversion->precision - len, 0);
	ptrdiff_t room = KTI_MAX(conversion->width - (prefix.at - prefix.start) - zeros - len, 0);
	bool is_zeroed = conversion->is_zeroed && !conversion->is_left;

	kti_buffer_fill(out, ' ', conversion->is_left || is_zeroed ? 0 : room);
	kti_buffer_add(out, lead, kti_buffer_len(&prefix));
	kti_buffer_fill(out, '0', zeros + (is_zeroed ? room : 0));
	kti_buffer_add(out, digits, (size_t)len);
	kti_buffer_fill(out, ' ', conversion->is_left ? room : 0);
}

void kti_printer_convert(struct kti_printer *printer, const struct kti_conversion *conversion,
			 struct kti_datum argument)
{
	char c = (char)argument.number;

	if (conversion->letter == 's')
		put_string(printer, conversion, argument);
	else if (conversion->letter == 'p')
		kti_printer_pointer(printer, conversion, argument);
	else if (argument.start)
		kti_printer_fail(printer, "its format shows where the record was");
	else if (conversion->letter == '%')
		kti_buffer_char(&printer->out, '%');
	else if (conversion->letter == 'c') /* A NUL would end our string, but not the kernel's. */
		kti_printer_pad(printer, conversion, &c, c != '\0');
	else if (conversion->letter)
		put_integer(&printer->out, conversion, argument.number);
}

/* Each number is aligned to its size, or to 4 bytes if that is less. */
static uint64_t take_packed(struct kti_cursor *packed, const uint8_t *first, size_t size)
{
	kti_take_bytes(packed, (size_t)(first - packed->at) & (KTI_MIN(size, 4) - 1));
	return kti_take(packed, size);
}

static void unpack_one(struct kti_printer *printer, struct kti_conversion *conversion,
		       struct kti_cursor *packed, const uint8_t *first)
{
	char letter = conversion->letter;

	while (conversion->width == KTI_STARRED || conversion->precision == KTI_STARRED)
		kti_conversion_star(conversion, take_packed(packed, first, 4));
	if (letter == 's') {
		const char *text = kti_take_string(packed);

		kti_printer_pad(printer, conversion, text, strlen(text));
	} else if (letter == 'p' && *conversion->kind && !strchr("SsFfxKe", *conversion->kind)) {
		/* What it pointed to was made into text at once. */
		kti_buffer_text(&printer->out, kti_take_string(packed));
	} else {
		size_t size = letter == 'p' ? 8 : letter == 'c' ? 1 : conversion->size;

		kti_printer_convert(
			printer, conversion,
			(struct kti_datum){
				.number = letter == '%' ? 0 : take_packed(packed, first, size) });
	}
}

void kti_printer_unpack(struct kti_printer *printer, const char *format, struct kti_cursor packed)
{
	const uint8_t *first = packed.at;
	struct kti_conversion conversion;

	do {
		if (!kti_conversion_take(&format, &conversion))
			kti_printer_fail(printer, "its format is not valid");
		kti_buffer_add(&printer->out, conversion.before, conversion.before_len);
		if (conversion.letter)
			unpack_one(printer, &conversion, &packed, first);
	} while (conversion.letter);
	if (packed.bad)
		kti_printer_fail(printer, "it has fewer arguments than its format");
}
