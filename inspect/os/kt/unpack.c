/* Expands a format whose arguments libkt stored, as the kernel itself would. */
#include <stdlib.h>
#include <string.h>

#include "inspect/lang/printf.h"
#include "inspect/os/kt/ring.h"

#define MAX_WIDTH 1024

struct unpacker {
	struct kti_cursor args, strings;
	struct kti_arena *arena;
	struct kti_details *details;
	struct kti_buffer out;
};

static struct kti_argument *take(struct unpacker *unpacker, size_t size, bool is_signed)
{
	struct kti_argument *arg = KTI_PUSH(unpacker->arena, &unpacker->details->args);

	arg->type = is_signed ? KTI_ARG_SIGNED : KTI_ARG_UNSIGNED;
	arg->number = kti_fit(kti_take(&unpacker->args, 8), size, is_signed);
	return arg;
}

static int take_int(void *unpacker)
{
	return (int)take(unpacker, 4, true)->number;
}

static void put_string(struct unpacker *unpacker, const struct kt_spec *spec)
{
	struct kti_argument *arg = take(unpacker, 8, false);
	struct kti_cursor bytes = kti_take_bytes(&unpacker->strings, KT_STRING_LEN(arg->number));
	const char *text = kti_arena_text(unpacker->arena, (const char *)bytes.at, bytes.left);
	const char *dots = arg->number & KT_STRING_CUT ? "..." : "";
	bool is_null = arg->number & KT_STRING_NULL;

	arg->type = KTI_ARG_TEXT;
	arg->text = is_null ? NULL : kti_arena_format(unpacker->arena, "%s%s", text, dots);
	text = is_null ? "(null)" : text;
	kti_printf_text(&unpacker->out, spec, text, strlen(text));
	kti_buffer_text(&unpacker->out, dots);
}

/* The text of a %c or a %p. */
static const char *take_short_text(struct unpacker *unpacker, const struct kt_spec *spec)
{
	struct kti_argument *arg = take(unpacker, spec->conversion == 'c' ? 1 : spec->size, false);

	if (spec->conversion == 'c')
		return arg->number ? kti_arena_format(unpacker->arena, "%c", (char)arg->number)
				   : "\\0";
	arg->type = KTI_ARG_ADDRESS;
	return kti_arena_format(unpacker->arena, "0x%" PRIx64, arg->number);
}

static void convert(struct unpacker *unpacker, struct kt_spec *spec)
{
	char letter = spec->conversion;

	kt_resolve_spec(spec, take_int, unpacker);
	spec->width = KTI_MIN(spec->width, MAX_WIDTH);
	spec->precision = KTI_MIN(spec->precision, MAX_WIDTH);
	if (letter == '%') {
		kti_buffer_char(&unpacker->out, '%');
	} else if (letter == 's') {
		put_string(unpacker, spec);
	} else if (letter == 'c' || letter == 'p') {
		const char *text = take_short_text(unpacker, spec);

		spec->precision = KT_SPEC_NONE;
		kti_printf_text(&unpacker->out, spec, text, strlen(text));
	} else {
		kti_printf_integer(
			&unpacker->out, spec,
			take(unpacker, spec->size, letter == 'd' || letter == 'i')->number,
			KTI_AS_C);
	}
}

void kti_expand_format(const char *format, struct kti_cursor packed, size_t count, size_t long_size,
		       struct kti_arena *arena, struct kti_details *details)
{
	struct kt_spec spec = { .conversion = '%' };
	struct kti_cursor args = kti_take_bytes(&packed, 8 * count);
	size_t room = strlen(format) + args.left / 8 * (MAX_WIDTH + KTI_MAX_DIGITS) + packed.left;
	char *text = kti_realloc(NULL, room + 1);
	struct unpacker unpacker = {
		args, packed, arena, details, { text, text, text + room, false }
	};

	for (; *format; format++) {
		const char *conversion = *format == '%' && spec.conversion
						 ? kt_scan_spec(format + 1, long_size, &spec)
						 : NULL;

		if (conversion && spec.conversion) {
			convert(&unpacker, &spec);
			format = conversion;
		} else {
			kti_buffer_char(&unpacker.out, *format);
		}
	}

	size_t len = kti_buffer_len(&unpacker.out);

	details->text = kti_arena_text(arena, text, len - (len && text[len - 1] == '\n'));
	free(text);
	if (unpacker.args.bad || unpacker.strings.bad) {
		details->text = NULL;
		details->args.count = 0;
	}
}
