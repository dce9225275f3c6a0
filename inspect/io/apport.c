/* A field is "Name: value", and goes on in the lines that begin with a space. If its value is
 * "base64", each of those is encoded by itself. */
#include "inspect/io/apport.h"

#include <string.h>

#include "inspect/io/magic.h"
#include "inspect/io/stream.h"

#define BASE64 ": base64"
#define MAX_HEADING 128

struct report {
	struct kti_members members;
	bool is_base64, is_in_line;
	unsigned bits, bit_count; /* decoded, and not yet a byte */
	char heading[MAX_HEADING];
	uint8_t out[KTI_CHUNK_SIZE];
};

bool kti_file_is_apport(const struct kti_file *file)
{
	static const struct kti_magic kinds[] = {
		{ "crash", 0, KTI_MAGIC("ProblemType: Crash") },
		{ "crash", 0, KTI_MAGIC("ProblemType: KernelCrash") },
		{ "other", 0, KTI_MAGIC("ProblemType: ") },
		{ 0 },
	};
	uint8_t buffer[KTI_HEAD_SIZE];
	struct kti_cursor head = kti_is_packed(file->bytes)
					 ? kti_stream_head(file, buffer)
					 : kti_cursor_slice(file->bytes, 0, KTI_CHUNK_SIZE);
	const char *kind = kti_name_by_magic(head, kinds);

	return kind &&
	       (!strcmp(kind, "crash") || memmem(head.at, head.left, BASE64, strlen(BASE64)));
}

/* The next byte, or -1. */
static int peek(struct kti_feed *source)
{
	return source->chunk.left || kti_feed_peek(source).left ? *source->chunk.at : -1;
}

static int take(struct kti_feed *source)
{
	int c = peek(source);

	if (c >= 0)
		source->chunk.at++, source->chunk.left--;
	return c;
}

static int sextet(int c)
{
	return c >= 'A' && c <= 'Z'   ? c - 'A'
	       : c >= 'a' && c <= 'z' ? c - 'a' + 26
	       : c >= '0' && c <= '9' ? c - '0' + 52
	       : c == '+'             ? 62
	       : c == '/'             ? 63
				      : -1;
}

/* Damage to the base64 shows in the checksum of the gzip that it holds. */
static struct kti_error *fill(struct kti_feed *feed)
{
	struct report *report = (struct report *)feed;
	size_t len = 0;

	for (int c; len < sizeof(report->out) &&
		    (report->is_in_line || peek(feed->source) == ' ') &&
		    (c = take(feed->source)) >= 0;) {
		bool is_indent = !report->is_in_line;

		report->is_in_line = c != '\n';
		if (is_indent || c == '=')
			report->bit_count = 0;
		if (!report->is_base64 && !is_indent) {
			report->out[len++] = (uint8_t)c;
		} else if (sextet(c) >= 0) {
			report->bits = (report->bits & 0xff) << 6 | (unsigned)sextet(c);
			if ((report->bit_count += 6) >= 8)
				report->out[len++] =
					(uint8_t)(report->bits >> (report->bit_count -= 8));
		}
	}
	feed->chunk = (struct kti_cursor){ .at = report->out, .left = len };
	return NULL;
}

static bool next(struct kti_members *members)
{
	struct report *report = (struct report *)members;
	struct kti_feed *source = members->feed.source;

	while (peek(source) >= 0) {
		size_t len = 0;

		for (int c; (c = take(source)) >= 0 && c != '\n';)
			if (len + 1 < MAX_HEADING)
				report->heading[len++] = (char)c;
		while (len && report->heading[len - 1] <= ' ')
			len--;
		report->heading[len] = '\0';

		char *colon = strchr(report->heading, ':');

		if (colon && peek(source) == ' ') {
			report->is_base64 = !strcmp(colon, BASE64);
			*colon = '\0';
			members->feed.has_ended = report->is_in_line = false;
			return true;
		}
	}
	return false;
}

struct kti_members *kti_apport_members(struct kti_feed *source)
{
	struct report *report = kti_alloc(1, sizeof(*report));

	report->members = (struct kti_members){ { .fill = fill, .source = source },
						.next = next,
						.name = report->heading };
	return &report->members;
}
