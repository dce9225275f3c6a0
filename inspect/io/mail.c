/* GMime brings in GLib and GnuPG's library, which take longer to load than most commands take to
 * run. So it is loaded only for a mail. */
#include "inspect/io/mail.h"

#include <dlfcn.h>
#include <gmime/gmime.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libgmime-3.0.so.0"
#define GLIB "libglib-2.0.so.0"
#define GLIB_START_ROOM 65536
#define MAX_DEPTH 32
#define MBOX_MARK "From "

/* clang-format off */
#define FUNCTIONS(X) \
	X(g_mime_init) X(g_object_unref) X(g_type_check_instance_is_a) X(g_mime_stream_fs_new) \
	X(g_mime_stream_mem_new) X(g_mime_stream_mem_get_byte_array) X(g_mime_stream_filter_new) \
	X(g_mime_stream_filter_add) X(g_mime_stream_flush) X(g_mime_filter_charset_new) \
	X(g_mime_parser_new_with_stream) X(g_mime_parser_set_format) X(g_mime_parser_eos) \
	X(g_mime_parser_construct_message) X(g_mime_message_get_mime_part) X(g_mime_part_get_type) \
	X(g_mime_multipart_get_type) X(g_mime_multipart_get_count) X(g_mime_multipart_get_part) \
	X(g_mime_message_part_get_type) X(g_mime_message_part_get_message) \
	X(g_mime_object_get_content_type) X(g_mime_object_get_content_type_parameter) \
	X(g_mime_content_type_is_type) X(g_mime_part_get_content) X(g_mime_part_get_filename) \
	X(g_mime_data_wrapper_write_to_stream)
/* clang-format on */
#define DECLARE(name) __typeof__(name) *(name);
#define FIND(name) &&(gmime.name = dlsym(library, #name))

static struct {
	FUNCTIONS(DECLARE)
	bool is_loaded;
} gmime;

struct reader {
	kti_part_fn *visit;
	void *arg;
	struct kti_error *err;
};

/* GLib reports a failed allocation as a fatal error, and aborts if this returns. */
static void on_glib_error(const char *domain, GLogLevelFlags level, const char *message,
			  void *usual)
{
	if (strstr(message, "failed to allocate"))
		kti_out_of_memory();
	((GLogFunc)usual)(domain, level, message, NULL);
}

/* GLib is loaded first, because the libraries above it allocate as they are loaded. */
static void watch_glib(void)
{
	/* GLib itself allocates before a handler can be set, so leave room for that in the heap. */
	free(kti_alloc(1, GLIB_START_ROOM));

	void *glib = dlopen(GLIB, RTLD_LAZY);
	__typeof__(g_log_set_handler) *set_handler = glib ? dlsym(glib, "g_log_set_handler") : NULL;

	if (set_handler)
		set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_glib_error,
			    dlsym(glib, "g_log_default_handler"));
}

static void load(void)
{
	watch_glib();

	void *library = dlopen(LIBRARY, RTLD_LAZY);

	if ((gmime.is_loaded = library FUNCTIONS(FIND)))
		gmime.g_mime_init();
}

/* Record a lost part. The others are still read, and only the first loss is reported. */
static void lose(struct reader *reader, struct kti_error *err)
{
	if (reader->err)
		kti_error_free(err);
	else
		reader->err = err;
}

static bool begins_with(struct kti_cursor text, const char *prefix)
{
	return text.left >= strlen(prefix) &&
	       !strncasecmp((const char *)text.at, prefix, strlen(prefix));
}

/* The next line, less its newline. */
static struct kti_cursor take_line(struct kti_cursor *text)
{
	const uint8_t *end = memchr(text->at, '\n', text->left);
	struct kti_cursor line = { .at = text->at,
				   .left = end ? (size_t)(end - text->at) : text->left };

	kti_take_bytes(text, line.left + (end != NULL));
	line.left -= line.left && line.at[line.left - 1] == '\r';
	return line;
}

static bool is_header(struct kti_cursor line)
{
	size_t len = 0;

	while (len < line.left && line.at[len] > ' ' && line.at[len] != ':')
		len++;
	return len && len < line.left && line.at[len] == ':';
}

bool kti_is_mail(struct kti_cursor head)
{
	bool is_mbox =
		head.left > strlen(MBOX_MARK) && !memcmp(head.at, MBOX_MARK, strlen(MBOX_MARK));
	bool is_mail = false;

	if (is_mbox)
		take_line(&head);
	for (struct kti_cursor line; head.left && (line = take_line(&head)).left;) {
		if (!is_header(line) && *line.at != ' ' && *line.at != '\t')
			return false;
		is_mail |=
			begins_with(line, "Content-T") || (is_mbox && begins_with(line, "From:"));
	}
	return is_mail;
}

static bool is_a(GMimeObject *object, GType type)
{
	return gmime.g_type_check_instance_is_a((GTypeInstance *)object, type);
}

static bool has_type(GMimeObject *object, const char *type, const char *subtype)
{
	return gmime.g_mime_content_type_is_type(gmime.g_mime_object_get_content_type(object), type,
						 subtype);
}

static bool has_parameter(GMimeObject *object, const char *name, const char *value)
{
	const char *found = gmime.g_mime_object_get_content_type_parameter(object, name);

	return found && !strcasecmp(found, value);
}

static size_t quote_depth(struct kti_cursor line)
{
	size_t depth = 0;

	while (depth < line.left && line.at[depth] == '>')
		depth++;
	return depth;
}

/* RFC 3676's format=flowed, for which GMime has no filter: a line that ends in a space goes on in
 * the next one of the same quote depth. This works in place, and returns the new length. */
static size_t unflow(uint8_t *bytes, size_t len, bool deletes_space)
{
	struct kti_cursor text = { .at = bytes, .left = len };
	uint8_t *out = bytes;

	for (bool goes_on = false; text.left;) {
		struct kti_cursor line = take_line(&text);
		size_t depth = quote_depth(line);
		size_t stuffing = depth < line.left && line.at[depth] == ' ';
		bool is_ended = text.at > line.at + line.left;

		kti_take_bytes(&line, goes_on || !depth ? depth + stuffing : 0);
		goes_on = line.left > (goes_on ? 0 : depth + stuffing) &&
			  line.at[line.left - 1] == ' ' && text.left && quote_depth(text) == depth;
		line.left -= goes_on && deletes_space;
		memmove(out, line.at, line.left);
		out += line.left;
		if (is_ended && !goes_on)
			*out++ = '\n';
	}
	return (size_t)(out - bytes);
}

static void decode(GMimeObject *object, GMimeDataWrapper *content, GMimeStream *into)
{
	const char *charset = gmime.g_mime_object_get_content_type_parameter(object, "charset");
	GMimeStream *stream = gmime.g_mime_stream_filter_new(into);
	/* Mailers put these two labels on any bytes, and converting would drop the others. */
	GMimeFilter *filter = charset && !has_parameter(object, "charset", "us-ascii") &&
					      !has_parameter(object, "charset", "utf-8")
				      ? gmime.g_mime_filter_charset_new(charset, "utf-8")
				      : NULL;

	if (filter) {
		gmime.g_mime_stream_filter_add((GMimeStreamFilter *)stream, filter);
		gmime.g_object_unref(filter);
	}
	gmime.g_mime_data_wrapper_write_to_stream(content, stream);
	gmime.g_mime_stream_flush(stream);
	gmime.g_object_unref(stream);
}

static bool is_archive(const struct kti_file *part)
{
	return kti_file_starts_with(part, "PK\3\4", 4) || kti_file_starts_with(part, "BZh", 3) ||
	       kti_file_starts_with(part, "7z\xbc\xaf", 4) || kti_file_starts_with(part, "Rar!", 4);
}

static void read_leaf(struct reader *reader, GMimeObject *object)
{
	GMimeDataWrapper *content = gmime.g_mime_part_get_content((GMimePart *)object);
	const char *name = gmime.g_mime_part_get_filename((GMimePart *)object);

	if (!content)
		return;

	GMimeStream *memory = gmime.g_mime_stream_mem_new();

	decode(object, content, memory);

	GByteArray *bytes = gmime.g_mime_stream_mem_get_byte_array((GMimeStreamMem *)memory);
	struct kti_file part = { .path = name ? name : "",
				 .bytes = { .at = bytes->data, .left = bytes->len } };

	if (bytes->len && has_parameter(object, "format", "flowed"))
		part.bytes.left =
			unflow(bytes->data, bytes->len, has_parameter(object, "delsp", "yes"));
	if (has_type(object, "text", "html"))
		lose(reader,
		     kti_error(KTI_ETRUNCATED,
			       "a part of the mail is only in HTML; save that as plain text"));
	if (is_archive(&part))
		lose(reader, kti_error(KTI_ETRUNCATED,
				       "the mail's attachment %s is an archive; save and unpack it",
				       part.path));
	else if (part.bytes.left)
		lose(reader,
		     kti_error_wrap(reader->visit(&part, reader->arg), "attachment %s", part.path));
	gmime.g_object_unref(memory);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static void read_object(struct reader *reader, GMimeObject *object, unsigned depth)
{
	if (!object || kti_interrupted)
		return;
	if (depth > MAX_DEPTH) {
		lose(reader, kti_error(KTI_ECORRUPT, "the mail's parts nest too deeply"));
	} else if (is_a(object, gmime.g_mime_multipart_get_type())) {
		GMimeMultipart *parts = (GMimeMultipart *)object;
		int count = gmime.g_mime_multipart_get_count(parts);

		/* RFC 2046 puts the plainest first. Apple's mailer puts attachments in a later one.
		 */
		for (int i = 0; i < count; i++) {
			GMimeObject *part = gmime.g_mime_multipart_get_part(parts, i);

			if (!i || !has_type(object, "multipart", "alternative") ||
			    !has_type(part, "text", "*"))
				read_object(reader, part, depth + 1);
		}
	} else if (is_a(object, gmime.g_mime_message_part_get_type())) {
		GMimeMessage *message =
			gmime.g_mime_message_part_get_message((GMimeMessagePart *)object);

		read_object(reader, message ? gmime.g_mime_message_get_mime_part(message) : NULL,
			    depth + 1);
	} else if (is_a(object, gmime.g_mime_part_get_type())) {
		read_leaf(reader, object);
	}
}

struct kti_error *kti_mail_read(int fd, kti_part_fn *visit, void *arg)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct reader reader = { .visit = visit, .arg = arg };
	char head[sizeof(MBOX_MARK)] = "";

	pthread_once(&once, load);
	if (!gmime.is_loaded)
		return kti_error(KTI_EFAILED, "this is a mail, and " LIBRARY " cannot be loaded");

	bool is_mbox = pread(fd, head, strlen(MBOX_MARK), 0) > 0 && !strcmp(head, MBOX_MARK);
	GMimeStream *stream = gmime.g_mime_stream_fs_new(dup(fd));
	GMimeParser *parser = gmime.g_mime_parser_new_with_stream(stream);

	gmime.g_mime_parser_set_format(parser, is_mbox ? GMIME_FORMAT_MBOX : GMIME_FORMAT_MESSAGE);
	do {
		GMimeMessage *message = gmime.g_mime_parser_construct_message(parser, NULL);

		if (!message) {
			lose(&reader,
			     kti_error(KTI_ECORRUPT, "a message's headers cannot be read"));
			break;
		}
		read_object(&reader, gmime.g_mime_message_get_mime_part(message), 0);
		gmime.g_object_unref(message);
	} while (is_mbox && !kti_interrupted && !gmime.g_mime_parser_eos(parser));
	gmime.g_object_unref(parser);
	gmime.g_object_unref(stream);
	if (!kti_interrupted)
		return reader.err;
	kti_error_free(reader.err);
	return kti_check_interrupt();
}
