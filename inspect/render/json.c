#include "inspect/render/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "inspect/base/buffer.h"
#include "inspect/base/text.h"

#define MAX_TOKEN 32 /* a number or an escape, with the punctuation around it */

/* A call of stdio for each token would take longer than all else. */
struct writer {
	FILE *file;
	struct kti_buffer out;
};

static void flush(struct writer *writer)
{
	fwrite_unlocked(writer->out.start, 1, kti_buffer_len(&writer->out), writer->file);
	writer->out.at = writer->out.start;
}

/* The buffer, with room for a token. */
static struct kti_buffer *room(struct writer *writer)
{
	if (writer->out.end - writer->out.at < MAX_TOKEN)
		flush(writer);
	return &writer->out;
}

/* Copy what needs no escape, as far as it fits. Returns the rest. */
static const char *copy_plain(struct kti_buffer *out, const char *text)
{
	char *at = out->at, *end = out->end;

	for (char c; at < end && (c = *text) >= ' ' && c <= '~' && c != '"' && c != '\\'; text++)
		*at++ = c;
	out->at = at;
	return text;
}

/* Returns the rest of the text. */
static const char *put_character(struct kti_buffer *out, const char *text)
{
	uint32_t c = 0;
	size_t len = kti_utf8_decode(text, strnlen(text, 4), &c);

	if (!len) {
		kti_buffer_text(out, "\\ufffd");
	} else if (c == '"' || c == '\\' || c == '\n') {
		kti_buffer_text(out, c == '"' ? "\\\"" : c == '\\' ? "\\\\" : "\\n");
	} else if (kti_is_control(c)) {
		kti_buffer_text(out, "\\u");
		kti_buffer_number(out, c, 16, 4, '0');
	} else {
		kti_buffer_add(out, text, len);
	}
	return text + KTI_MAX(len, 1);
}

static void write_string(struct writer *writer, const char *text)
{
	kti_buffer_char(room(writer), '"');
	while (*(text = copy_plain(&writer->out, text)))
		text = put_character(room(writer), text);
	kti_buffer_char(room(writer), '"');
}

/* NOLINTNEXTLINE(misc-no-recursion): values nest no deeper than types */
static void write_value(struct writer *writer, const struct kti_value *value)
{
	struct kti_buffer *out = room(writer);
	bool is_negative = value->kind == KTI_SIGNED && (int64_t)value->number < 0;

	switch (value->kind) {
	case KTI_NULL:
		kti_buffer_text(out, "null");
		return;
	case KTI_TRUTH:
		kti_buffer_text(out, value->number ? "true" : "false");
		return;
	case KTI_UNSIGNED:
	case KTI_SIGNED:
		if (is_negative)
			kti_buffer_char(out, '-');
		kti_buffer_number(out, is_negative ? -value->number : value->number, 10, 0, 0);
		return;
	case KTI_ADDRESS:
		kti_buffer_text(out, "\"0x");
		kti_buffer_number(out, value->number, 16, 0, 0);
		kti_buffer_char(out, '"');
		return;
	case KTI_REAL: /* JSON has no number for infinity or NaN. */
		flush(writer);
		fprintf(writer->file, isfinite(value->real) ? "%.17g" : "\"%g\"", value->real);
		return;
	case KTI_TEXT:
		write_string(writer, value->text);
		return;
	case KTI_LIST:
	case KTI_RECORD:
		break;
	}
	kti_buffer_char(out, value->kind == KTI_LIST ? '[' : '{');
	for (const struct kti_value *child = value->first; child; child = child->next) {
		if (value->kind == KTI_RECORD) {
			write_string(writer, child->key);
			kti_buffer_char(out, ':');
		}
		write_value(writer, child);
		if (child->next)
			kti_buffer_char(room(writer), ',');
	}
	kti_buffer_char(room(writer), value->kind == KTI_LIST ? ']' : '}');
}

void kti_json_write(FILE *file, const struct kti_value *value)
{
	char bytes[4096];
	struct writer writer = { file, KTI_BUFFER(bytes) };

	write_value(&writer, value);
	flush(&writer);
}
