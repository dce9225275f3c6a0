#include "inspect/os/linux/ftrace/printf.h"

#include <ctype.h>

#define MAX_WIDTH 32767
#define MAX_STRING 4096

bool kti_conversion_take(const char **format, struct kti_conversion *conversion)
{
	struct kt_spec *spec = &conversion->spec;
	size_t len = strcspn(*format, "%");
	const char *at = *format + len;

	*conversion = (struct kti_conversion){ .before = *format, .before_len = len };
	*format = at;
	if (!*at)
		return true;
	at = kt_scan_spec(at + 1, sizeof(uint64_t), spec);
	/* Linux also has %Ld. It ignores a dot with no precision, and a size before c or s. */
	if (at[-1] == '.')
		spec->precision = KT_SPEC_NONE;
	if (*at == 'c' || *at == 's')
		spec->conversion = *at;
	if (*at == 'L' && at[1] && strchr("diuoxX", at[1])) {
		spec->size = sizeof(uint64_t);
		spec->conversion = *++at;
	}
	spec->width = spec->width ? KTI_MIN(spec->width, MAX_WIDTH) : KT_SPEC_NONE;
	spec->precision = KTI_MIN(spec->precision, MAX_WIDTH);
	if (!spec->conversion)
		return false;
	for (at++, len = 0; spec->conversion == 'p' && isalnum((unsigned char)*at); at++)
		if (len < sizeof(conversion->kind) - 1)
			conversion->kind[len++] = *at;
	*format = at;
	return true;
}

void kti_conversion_star(struct kti_conversion *conversion, uint64_t argument)
{
	struct kt_spec *spec = &conversion->spec;
	int32_t count = KTI_MAX(KTI_MIN((int32_t)argument, MAX_WIDTH), -MAX_WIDTH);

	if (spec->width == KT_SPEC_STAR) {
		spec->left |= count < 0;
		spec->width = count < 0 ? -count : count;
	} else {
		spec->precision = KTI_MAX(count, 0);
	}
}

const char *kti_printer_string(struct kti_printer *printer, uint64_t address)
{
	const char *text = kti_map_get(&printer->strings, NULL, address);

	if (text)
		return text;

	struct kti_query q = kti_query_of(printer->symbols->program, printer->symbols->arena);

	text = kti_read_string(&q, address, MAX_STRING);
	if (!kti_survive(&q, "an event's string")) {
		kti_error_free(q.error);
		kti_printer_fail(printer, "a string of it cannot be read");
		return NULL;
	}
	kti_map_add(&printer->strings, NULL, address, (void *)text);
	return text;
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
		       struct kti_format_value string)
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
		kti_printf_text(&printer->out, &conversion->spec, text, strnlen(text, limit));
}

void kti_printer_convert(struct kti_printer *printer, const struct kti_conversion *conversion,
			 struct kti_format_value argument)
{
	char c = (char)argument.number;

	if (conversion->spec.conversion == 's')
		put_string(printer, conversion, argument);
	else if (conversion->spec.conversion == 'p')
		kti_printer_pointer(printer, conversion, argument);
	else if (argument.start)
		kti_printer_fail(printer, "its format shows where the record was");
	else if (conversion->spec.conversion == '%')
		kti_buffer_char(&printer->out, '%');
	else if (conversion->spec.conversion ==
		 'c') /* A NUL would end our string, but not the kernel's. */
		kti_printf_text(&printer->out, &conversion->spec, &c, c != '\0');
	else if (conversion->spec.conversion)
		kti_printf_integer(&printer->out, &conversion->spec, argument.number, KTI_AS_LINUX);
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
	char letter = conversion->spec.conversion;

	while (conversion->spec.width == KT_SPEC_STAR || conversion->spec.precision == KT_SPEC_STAR)
		kti_conversion_star(conversion, take_packed(packed, first, 4));
	if (letter == 's') {
		const char *text = kti_take_string(packed);

		kti_printf_text(&printer->out, &conversion->spec, text, strlen(text));
	} else if (letter == 'p' && *conversion->kind && !strchr("SsFfxKe", *conversion->kind)) {
		/* trace_printk made what the pointer led to into text at once. */
		kti_buffer_text(&printer->out, kti_take_string(packed));
	} else {
		size_t size = letter == 'c' ? 1 : conversion->spec.size;

		kti_printer_convert(
			printer, conversion,
			(struct kti_format_value){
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
		if (conversion.spec.conversion)
			unpack_one(printer, &conversion, &packed, first);
	} while (conversion.spec.conversion);
	if (packed.bad)
		kti_printer_fail(printer, "it has fewer arguments than its format");
}
