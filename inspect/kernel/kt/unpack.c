/* Expands a format whose arguments libkt stored, as the kernel itself would. */
#include <kt/abi/format.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/kernel/kt/ring.h"

#define MAX_WIDTH 1024

struct unpacker {
	struct kti_cursor args, strings;
	struct kti_arena *arena;
	struct kti_details *details;
	FILE *out;
};

static struct kti_argument *take(struct unpacker *unpacker, size_t size, bool is_signed)
{
	struct kti_argument *arg = KTI_PUSH(unpacker->arena, &unpacker->details->args);
	uint64_t value = kti_take(&unpacker->args, 8) & UINT64_MAX >> (64 - 8 * size);

	arg->type = is_signed ? KTI_ARG_SIGNED : KTI_ARG_UNSIGNED;
	arg->number = is_signed ? kti_sign_extend(value, 8 * (unsigned)size) : value;
	return arg;
}

static int take_int(void *unpacker)
{
	return (int)take(unpacker, 4, true)->number;
}

static void put_string(struct unpacker *unpacker, int width, int precision)
{
	struct kti_argument *arg = take(unpacker, 8, false);
	struct kti_cursor bytes = kti_take_bytes(&unpacker->strings, KT_STRING_LEN(arg->number));
	const char *text = kti_arena_text(unpacker->arena, (const char *)bytes.at, bytes.left);
	const char *dots = arg->number & KT_STRING_CUT ? "..." : "";
	bool is_null = arg->number & KT_STRING_NULL;

	arg->type = KTI_ARG_TEXT;
	arg->text = is_null ? NULL : kti_arena_format(unpacker->arena, "%s%s", text, dots);
	fprintf(unpacker->out, "%*.*s%s", width, precision, is_null ? "(null)" : text, dots);
}

static void put_number(struct unpacker *unpacker, const struct kt_spec *spec, int width,
		       int precision)
{
	bool is_signed = spec->conversion == 'd' || spec->conversion == 'i';
	char format[16];

	snprintf(format, sizeof(format), "%%%s%s%.1s*.*ll%c", spec->zeros ? "0" : "",
		 spec->prefix ? "#" : "", is_signed ? &spec->sign : "", spec->conversion);
	fprintf(unpacker->out, format, width, precision,
		(unsigned long long)take(unpacker, spec->size, is_signed)->number);
}

static void convert(struct unpacker *unpacker, struct kt_spec *spec)
{
	kt_resolve_spec(spec, take_int, unpacker);

	int width = KTI_MIN(spec->width, MAX_WIDTH) * (spec->left ? -1 : 1);
	int precision = KTI_MIN(spec->precision, MAX_WIDTH);

	if (spec->conversion == '%') {
		fputc('%', unpacker->out);
	} else if (spec->conversion == 's') {
		put_string(unpacker, width, precision);
	} else if (spec->conversion == 'c') {
		char c = (char)take(unpacker, 1, false)->number;

		fprintf(unpacker->out, "%*s", width, c ? (char[]){ c, '\0' } : "\\0");
	} else if (spec->conversion == 'p') {
		struct kti_argument *arg = take(unpacker, spec->size, false);

		arg->type = KTI_ARG_ADDRESS;
		fprintf(unpacker->out, "%*s", width,
			kti_arena_format(unpacker->arena, "0x%" PRIx64, arg->number));
	} else {
		put_number(unpacker, spec, width, precision);
	}
}

void kti_unpack(const char *format, struct kti_cursor packed, size_t count, size_t long_size,
		struct kti_arena *arena, struct kti_details *details)
{
	struct kt_spec spec = { .conversion = '%' };
	struct kti_cursor args = kti_take_bytes(&packed, 8 * count);
	char *text = NULL;
	size_t len = 0;
	struct unpacker unpacker = { args, packed, arena, details, open_memstream(&text, &len) };

	if (!unpacker.out)
		kti_out_of_memory();
	for (; *format; format++) {
		const char *conversion = *format == '%' && spec.conversion
						 ? kt_scan_spec(format + 1, long_size, &spec)
						 : NULL;

		if (conversion && spec.conversion) {
			convert(&unpacker, &spec);
			format = conversion;
		} else {
			fputc(*format, unpacker.out);
		}
	}
	kti_close_memstream(unpacker.out, &text);
	details->text = kti_arena_text(arena, text, len - (len && text[len - 1] == '\n'));
	free(text);
	if (unpacker.args.bad || unpacker.strings.bad) {
		details->text = NULL;
		details->args.count = 0;
	}
}
