/* libarchive brings in libxml2, ICU and Nettle, which would add a quarter to the time that
 * ktinspect takes to start. So it is loaded only for a file that needs it. */
#include "inspect/io/libarchive.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libarchive.so.13"

/* clang-format off */
#define FUNCTIONS(X) \
	X(archive_read_new) X(archive_read_open) X(archive_read_free) X(archive_read_next_header) \
	X(archive_read_data_block) X(archive_read_support_format_raw) X(archive_errno) \
	X(archive_read_support_format_empty) X(archive_entry_pathname) X(archive_entry_size) \
	X(archive_entry_filetype) X(archive_entry_is_encrypted)
/* clang-format on */
#define DECLARE(name) __typeof__(name) *(name);
#define FIND(name) &&(lib.name = dlsym(lib.handle, #name))

static struct {
	FUNCTIONS(DECLARE)
	void *handle;
	bool is_loaded;
} lib;

struct reader {
	struct kti_members members;
	struct archive *archive;
	const char *format;
	uint64_t given;          /* of this member */
	uint64_t offset;         /* of `block`, which in a sparse member may lie past `given` */
	struct kti_cursor block; /* not given yet */
	bool is_last_block;
};

static void load(void)
{
	lib.is_loaded = (lib.handle = dlopen(LIBRARY, RTLD_LAZY)) FUNCTIONS(FIND);
}

/* A source that fails seems to end, so that all before the failure comes out. */
static la_ssize_t read_source(struct archive *archive, void *source, const void **bytes)
{
	struct kti_cursor chunk = kti_feed_take(source);

	(void)archive;
	*bytes = chunk.at;
	return (la_ssize_t)chunk.left;
}

static struct kti_error *broken(const struct reader *reader)
{
	if (lib.archive_errno(reader->archive) == ENOMEM)
		kti_out_of_memory();
	return kti_feed_broken(&reader->members.feed, reader->format);
}

static struct kti_error *read_block(struct reader *reader)
{
	const void *bytes = NULL;
	size_t len = 0;
	la_int64_t offset = 0;
	int result = lib.archive_read_data_block(reader->archive, &bytes, &len, &offset);

	if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
		return broken(reader);
	reader->is_last_block = result == ARCHIVE_EOF;
	reader->offset = reader->is_last_block ? reader->members.size : (uint64_t)offset;
	reader->block = (struct kti_cursor){ .at = bytes, .left = reader->is_last_block ? 0 : len };
	return NULL;
}

static struct kti_error *fill(struct kti_feed *feed)
{
	static uint8_t hole[KTI_CHUNK_SIZE];
	struct reader *reader = (struct reader *)feed;

	while (!reader->block.left && !reader->is_last_block)
		KTI_TRY(read_block(reader));
	if (reader->given < reader->offset) {
		feed->chunk = (struct kti_cursor){
			.at = hole, .left = KTI_MIN(sizeof(hole), reader->offset - reader->given)
		};
	} else {
		feed->chunk = reader->block;
		reader->block.left = 0;
	}
	reader->given += feed->chunk.left;
	return NULL;
}

static bool next(struct kti_members *members)
{
	struct reader *reader = (struct reader *)members;
	struct kti_feed *feed = &members->feed;
	struct archive_entry *entry;

	while (!feed->failure) {
		int result = lib.archive_read_next_header(reader->archive, &entry);

		if (result == ARCHIVE_EOF)
			break;
		/* A warning is of a name that the locale cannot spell. */
		if (result != ARCHIVE_OK && result != ARCHIVE_WARN) {
			feed->failure = broken(reader);
		} else if (lib.archive_entry_is_encrypted(entry)) {
			feed->failure = kti_error(KTI_EFAILED, "it is encrypted; unpack it first");
		} else if (lib.archive_entry_filetype(entry) == AE_IFREG) {
			members->name = lib.archive_entry_pathname(entry);
			members->size = (uint64_t)KTI_MAX(lib.archive_entry_size(entry), 0);
			reader->given = reader->offset = 0;
			feed->has_ended = reader->is_last_block = false;
			return true;
		}
	}
	return false;
}

static void close_reader(struct kti_feed *feed)
{
	struct reader *reader = (struct reader *)feed;

	if (reader->archive)
		lib.archive_read_free(reader->archive);
}

static struct kti_error *start(struct reader *reader, bool is_filter)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	if (!lib.is_loaded)
		return kti_error(KTI_EFAILED,
				 "it is packed with %s, and " LIBRARY " cannot be loaded",
				 reader->format);
	if (!(reader->archive = lib.archive_read_new()))
		kti_out_of_memory();

	char *name = kti_format("archive_read_support_%s_%s", is_filter ? "filter" : "format",
				reader->format);
	int (*support)(struct archive *) = dlsym(lib.handle, name);

	free(name);
	/* With a warning, libarchive would run another program to do the work. */
	if (!support || support(reader->archive) != ARCHIVE_OK)
		return kti_error(KTI_EFAILED, "it is packed with %s, which this " LIBRARY " lacks",
				 reader->format);
	if (is_filter) {
		lib.archive_read_support_format_raw(reader->archive);
		lib.archive_read_support_format_empty(reader->archive);
	}
	return lib.archive_read_open(reader->archive, reader->members.feed.source, NULL,
				     read_source, NULL)
		       ? broken(reader)
		       : NULL;
}

static struct reader *new_reader(struct kti_feed *source, const char *format, bool is_filter)
{
	struct reader *reader = kti_alloc(1, sizeof(*reader));

	*reader = (struct reader){
		{ { .fill = fill, .close = close_reader, .source = source }, .next = next },
		.format = format,
		.is_last_block = true,
	};
	reader->members.feed.failure = start(reader, is_filter);
	return reader;
}

struct kti_feed *kti_libarchive_decode(struct kti_feed *source, const char *filter)
{
	struct reader *reader = new_reader(source, filter, true);

	next(&reader->members);
	return &reader->members.feed;
}

struct kti_members *kti_libarchive_members(struct kti_feed *source, const char *format)
{
	return &new_reader(source, format, false)->members;
}
