#include "inspect/io/lines.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/io/mail.h"
#include "inspect/io/stream.h"

#define MAX_LINE ((size_t)1 << 20)
#define ESCAPE 0x1b
#define BELL 0x07
#define EACH_BYTE(value) (0x0101010101010101U * (uint64_t)(value))

struct reader {
	kti_line_fn *visit;
	void *arg;
	bool must_be_text, has_begun, is_text, is_stopped;

	/* GMime seeks, so a mail is first copied to a temporary file. */
	bool is_mail, is_in_part;
	FILE *spool;

	iconv_t utf16;
	char *wide, *narrow; /* NULL unless the text is UTF-16 */
	size_t wide_len;

	char *line;
	size_t len, number;
	enum {
		IN_TEXT,
		AFTER_ESCAPE,
		IN_SEQUENCE,
		IN_TITLE,
	} state;
};

/* Hand over the first `len` bytes as a line, and keep the rest. */
static void deliver(struct reader *reader, size_t len)
{
	char next = reader->line[len];

	reader->line[len] = '\0';
	if (len && !reader->is_stopped)
		reader->is_stopped = !reader->visit(reader->line, len, reader->number, reader->arg);
	reader->line[len] = next;
	if ((reader->len -= len))
		memmove(reader->line, reader->line + len, reader->len);
}

/* A line this long is likely to be JSON, so it is best cut where a string begins or ends. */
static size_t place_to_cut(const struct reader *reader)
{
	for (size_t at = reader->len - 1; at > reader->len / 2; at--)
		if (reader->line[at] == '"' && reader->line[at - 1] == ',')
			return at;
	return reader->len;
}

static size_t plain_len(const uint8_t *bytes, size_t len)
{
	size_t at = 0;

	for (uint64_t eight; at + sizeof(eight) <= len; at += sizeof(eight)) {
		memcpy(&eight, bytes + at, sizeof(eight));
		if ((eight - EACH_BYTE(' ')) & ~eight & EACH_BYTE(0x80))
			break;
	}
	while (at < len && bytes[at] >= ' ')
		at++;
	return at;
}

/* A control character, or any character of a terminal's escape sequence. */
static void take_control(struct reader *reader, uint8_t c)
{
	if (c == '\n' || c == '\r') {
		deliver(reader, reader->len);
		reader->number += c == '\n';
		reader->state = IN_TEXT;
	} else if (c == ESCAPE) {
		reader->state = AFTER_ESCAPE;
	} else if (reader->state == IN_TEXT) {
		if (c == '\t')
			reader->line[reader->len++] = '\t';
	} else if (reader->state == IN_TITLE) {
		reader->state = c == BELL ? IN_TEXT : IN_TITLE;
	} else if (reader->state == AFTER_ESCAPE && (c == '[' || c == ']')) {
		reader->state = c == '[' ? IN_SEQUENCE : IN_TITLE;
	} else if (c >= (reader->state == IN_SEQUENCE ? '@' : '0')) {
		reader->state = IN_TEXT;
	}
}

static void split(struct reader *reader, const uint8_t *bytes, size_t len)
{
	for (const uint8_t *end = bytes + len; bytes < end;) {
		size_t most = KTI_MIN((size_t)(end - bytes), MAX_LINE - reader->len);
		size_t plain = reader->state ? 0 : plain_len(bytes, most);

		memcpy(reader->line + reader->len, bytes, plain);
		reader->len += plain;
		bytes += plain;
		if (plain < most)
			take_control(reader, *bytes++);
		if (reader->len == MAX_LINE)
			deliver(reader, place_to_cut(reader));
	}
}

static void split_utf16(struct reader *reader, struct kti_cursor chunk)
{
	char *in = reader->wide;

	memcpy(in + reader->wide_len, chunk.at, chunk.left);
	reader->wide_len += chunk.left;
	for (bool is_stuck = false; reader->wide_len && !is_stuck;) {
		char *out = reader->narrow;
		size_t room = KTI_CHUNK_SIZE;

		if (iconv(reader->utf16, &in, &reader->wide_len, &out, &room) == (size_t)-1) {
			is_stuck = errno == EINVAL;
			if (errno == EILSEQ)
				in += 2, reader->wide_len -= 2;
		}
		split(reader, (const uint8_t *)reader->narrow, KTI_CHUNK_SIZE - room);
	}
	memmove(reader->wide, in, reader->wide_len);
}

/* UTF-16 that has no mark needs nothing: a kernel writes ASCII, and NULs are dropped. */
static void begin(struct reader *reader, struct kti_cursor *chunk)
{
	const struct kti_file head = { .bytes = *chunk };
	struct kti_file written = head;

	/* A reset leaves runs of NULs, which can outweigh a short text. */
	while (written.bytes.left && !*written.bytes.at)
		kti_take(&written.bytes, 1);
	while (written.bytes.left && !written.bytes.at[written.bytes.left - 1])
		written.bytes.left--;
	if (!written.bytes.left)
		return;
	reader->has_begun = true;
	reader->is_text = kti_file_is_text(&written);
	if (kti_file_starts_with(&head, "\xef\xbb\xbf", 3))
		kti_take(chunk, 3);
	if (!reader->is_in_part && (reader->is_mail = kti_is_mail(*chunk)))
		reader->spool = tmpfile();
	if ((kti_file_starts_with(&head, "\xff\xfe", 2) ||
	     kti_file_starts_with(&head, "\xfe\xff", 2)) &&
	    memchr(chunk->at, 0, KTI_MIN(chunk->left, 16)) &&
	    (reader->utf16 = iconv_open("UTF-8", "UTF-16")) != (iconv_t)-1) {
		reader->wide = kti_alloc(1, KTI_CHUNK_SIZE + 4);
		reader->narrow = kti_alloc(1, KTI_CHUNK_SIZE);
	}
}

static bool take_chunk(struct kti_cursor chunk, void *arg)
{
	struct reader *reader = arg;

	if (!reader->has_begun)
		begin(reader, &chunk);
	if (reader->is_mail && !reader->is_in_part)
		return reader->spool &&
		       fwrite(chunk.at, 1, chunk.left, reader->spool) == chunk.left;
	if (reader->has_begun && reader->must_be_text && !reader->is_text)
		return false;
	if (reader->wide)
		split_utf16(reader, chunk);
	else
		split(reader, chunk.at, chunk.left);
	return !reader->is_stopped;
}

static void end_utf16(struct reader *reader)
{
	if (reader->wide)
		iconv_close(reader->utf16);
	free(reader->wide);
	free(reader->narrow);
	reader->wide = reader->narrow = NULL;
	reader->wide_len = 0;
}

/* Each part of a mail has its own compression and encoding, and a blank line sets it apart. */
static struct kti_error *take_part(const struct kti_file *part, void *arg)
{
	struct reader *reader = arg;

	take_control(reader, '\n');
	reader->number++;
	reader->has_begun = false;
	reader->is_in_part = true;
	reader->must_be_text =
		kti_file_packing(part) || memchr(part->bytes.at, 0, part->bytes.left);

	struct kti_error *err = kti_stream(part, take_chunk, reader);

	end_utf16(reader);
	reader->is_text = true;
	return err;
}

/* `earlier` is why not all of the mail could be copied, or NULL. */
static struct kti_error *read_mail(struct reader *reader, struct kti_error *earlier)
{
	struct kti_error *err =
		!reader->spool || ferror(reader->spool) || fseek(reader->spool, 0, SEEK_SET)
			? kti_error(KTI_EFAILED, "cannot copy the mail to a temporary file: %s",
				    strerror(errno))
			: kti_mail_read(fileno(reader->spool), take_part, reader);

	if (reader->spool)
		fclose(reader->spool);
	if (!earlier)
		return err;
	kti_error_free(err);
	return earlier;
}

struct kti_error *kti_read_lines(const struct kti_file *file, kti_line_fn *visit, void *arg,
				 struct kti_reading *reading)
{
	struct reader reader = { visit, arg, kti_file_packing(file),
				 .line = kti_alloc(1, MAX_LINE + 4), .number = 1 };

	*reading = (struct kti_reading){ 0 };

	struct kti_error *err = kti_stream(file, take_chunk, &reader);

	if (reader.is_mail)
		err = read_mail(&reader, err);
	if (!err && file->damage)
		err = kti_error(KTI_ETRUNCATED, "%s", file->damage);
	*reading = (struct kti_reading){ reader.is_text, .is_unended = true };
	/* Where the data breaks off, a piece of a name or a number would pass for the whole. */
	if (!err)
		deliver(&reader, reader.len);
	end_utf16(&reader);
	free(reader.line);
	return err;
}
