#include "inspect/render/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "inspect/base/buffer.h"
#include "inspect/base/text.h"

static size_t plain_len(const char *text)
{
	size_t len = 0;

	while (text[len] >= ' ' && text[len] <= '~' && text[len] != '"' && text[len] != '\\')
		len++;
	return len;
}

static void write_string(FILE *file, const char *text)
{
	fputc_unlocked('"', file);
	for (size_t left = strlen(text), len; left; text += len, left -= len) {
		uint32_t c;

		if ((len = plain_len(text))) {
			fwrite_unlocked(text, 1, len, file);
		} else if (!(len = kti_utf8_decode(text, left, &c))) {
			fputs_unlocked("\\ufffd", file);
			len = 1;
		} else if (c == '"' || c == '\\' || c == '\n') {
			fprintf(file, "\\%c", c == '\n' ? 'n' : (int)c);
		} else if (kti_is_control(c)) {
			fprintf(file, "\\u%04" PRIx32, c);
		} else {
			fwrite(text, 1, len, file);
		}
	}
	fputc_unlocked('"', file);
}

static void write_number(FILE *file, const char *before, uint64_t number, unsigned base)
{
	char text[32];
	struct kti_buffer out = KTI_BUFFER(text);

	kti_buffer_text(&out, before);
	kti_buffer_number(&out, number, base, 0, 0);
	kti_buffer_fill(&out, '"', *before == '"');
	fwrite_unlocked(text, 1, kti_buffer_len(&out), file);
}

/* NOLINTNEXTLINE(misc-no-recursion): values nest no deeper than types */
void kti_json_write(FILE *file, const struct kti_value *value)
{
	switch (value->kind) {
	case KTI_NULL:
		fputs_unlocked("null", file);
		return;
	case KTI_TRUTH:
		fputs_unlocked(value->number ? "true" : "false", file);
		return;
	case KTI_UNSIGNED:
		write_number(file, "", value->number, 10);
		return;
	case KTI_SIGNED:
		if ((int64_t)value->number < 0)
			write_number(file, "-", -value->number, 10);
		else
			write_number(file, "", value->number, 10);
		return;
	case KTI_ADDRESS:
		write_number(file, "\"0x", value->number, 16);
		return;
	case KTI_REAL: /* JSON has no number for infinity or NaN. */
		fprintf(file, isfinite(value->real) ? "%.17g" : "\"%g\"", value->real);
		return;
	case KTI_TEXT:
		write_string(file, value->text);
		return;
	case KTI_LIST:
	case KTI_RECORD:
		break;
	}
	fputc_unlocked(value->kind == KTI_LIST ? '[' : '{', file);
	for (const struct kti_value *child = value->first; child; child = child->next) {
		if (value->kind == KTI_RECORD) {
			write_string(file, child->key);
			fputc_unlocked(':', file);
		}
		kti_json_write(file, child);
		if (child->next)
			fputc_unlocked(',', file);
	}
	fputc_unlocked(value->kind == KTI_LIST ? ']' : '}', file);
}
