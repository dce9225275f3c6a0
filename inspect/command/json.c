#include "inspect/command/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "inspect/base/text.h"

static void write_string(FILE *file, const char *text)
{
	fputc('"', file);
	for (size_t left = strlen(text), len; left; text += len, left -= len) {
		uint32_t c;

		if (!(len = kti_utf8_decode(text, left, &c))) {
			fputs("\\ufffd", file);
			len = 1;
		} else if (c == '"' || c == '\\' || c == '\n') {
			fprintf(file, "\\%c", c == '\n' ? 'n' : (int)c);
		} else if (kti_is_control(c)) {
			fprintf(file, "\\u%04" PRIx32, c);
		} else {
			fwrite(text, 1, len, file);
		}
	}
	fputc('"', file);
}

/* NOLINTNEXTLINE(misc-no-recursion): values nest no deeper than types */
void kti_json_write(FILE *file, const struct kti_value *value)
{
	switch (value->kind) {
	case KTI_NULL:
		fputs("null", file);
		return;
	case KTI_TRUTH:
		fputs(value->number ? "true" : "false", file);
		return;
	case KTI_UNSIGNED:
		fprintf(file, "%" PRIu64, value->number);
		return;
	case KTI_SIGNED:
		fprintf(file, "%" PRId64, (int64_t)value->number);
		return;
	case KTI_ADDRESS:
		fprintf(file, "\"0x%" PRIx64 "\"", value->number);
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
	fputc(value->kind == KTI_LIST ? '[' : '{', file);
	for (const struct kti_value *child = value->first; child; child = child->next) {
		if (value->kind == KTI_RECORD) {
			write_string(file, child->key);
			fputc(':', file);
		}
		kti_json_write(file, child);
		if (child->next)
			fputc(',', file);
	}
	fputc(value->kind == KTI_LIST ? ']' : '}', file);
}
