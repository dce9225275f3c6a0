#include "inspect/io/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct file_feed {
	struct kti_feed feed;
	const struct kti_file *file;
	struct kti_cursor last;
	uint8_t *buffer; /* for a pipe */
};

static struct kti_error *fill_from_pipe(struct file_feed *own)
{
	if (!own->buffer) {
		own->buffer = kti_alloc(1, KTI_CHUNK_SIZE);
		/* A larger pipe takes fewer turns with its writer. Other files refuse, harmlessly.
		 */
		fcntl(own->file->pipe, F_SETPIPE_SZ, (int)(4 * KTI_CHUNK_SIZE));
	}

	ssize_t got = read(own->file->pipe, own->buffer, KTI_CHUNK_SIZE);

	if (got < 0)
		return kti_interrupted ? kti_check_interrupt()
				       : kti_error(KTI_ETRUNCATED, "%s", strerror(errno));
	own->feed.chunk = (struct kti_cursor){ .at = own->buffer, .left = (size_t)got };
	return NULL;
}

static struct kti_error *fill_from_file(struct kti_feed *feed)
{
	struct file_feed *own = (struct file_feed *)feed;

	/* Drop the pages already read, to keep RSS flat. */
	if (own->file->mapped && own->last.left)
		madvise((void *)own->last.at, own->last.left, MADV_DONTNEED);
	if (feed->filled >= own->file->bytes.left)
		return own->file->has_more ? fill_from_pipe(own) : NULL;
	feed->chunk = own->last = kti_cursor_slice(own->file->bytes, feed->filled, KTI_CHUNK_SIZE);
	return NULL;
}

static void close_file(struct kti_feed *feed)
{
	free(((struct file_feed *)feed)->buffer);
}

struct kti_feed *kti_feed_of_file(const struct kti_file *file)
{
	struct file_feed *own = kti_alloc(1, sizeof(*own));

	*own = (struct file_feed){ { .fill = fill_from_file, .close = close_file }, .file = file };
	return &own->feed;
}

struct kti_cursor kti_feed_peek(struct kti_feed *feed)
{
	if (!feed->chunk.left && !feed->has_ended) {
		if (!feed->failure)
			feed->failure = kti_interrupted ? kti_check_interrupt() : feed->fill(feed);
		feed->filled += feed->chunk.left;
		feed->has_ended = !feed->chunk.left;
	}
	return (struct kti_cursor){ .at = feed->chunk.at,
				    .left = KTI_MIN(feed->chunk.left, KTI_CHUNK_SIZE) };
}

struct kti_cursor kti_feed_take(struct kti_feed *feed)
{
	struct kti_cursor bytes = kti_feed_peek(feed);

	if (bytes.left)
		kti_take_bytes(&feed->chunk, bytes.left);
	return bytes;
}

uint64_t kti_feed_position(const struct kti_feed *feed)
{
	while (feed->source)
		feed = feed->source;
	return feed->filled - feed->chunk.left;
}

struct kti_error *kti_feed_failure(const struct kti_feed *feed)
{
	const struct kti_error *nearest = NULL;

	for (; feed; feed = feed->source)
		nearest = feed->failure ? feed->failure : nearest;
	return nearest ? kti_error_copy(nearest) : NULL;
}

struct kti_error *kti_feed_broken(const struct kti_feed *feed, const char *format)
{
	return feed->source->has_ended
		       ? kti_error(KTI_ETRUNCATED, "its %s data is cut short", format)
		       : kti_error(KTI_ECORRUPT,
				   "its %s data is corrupt, so any value may be wrong", format);
}

void kti_feed_close(struct kti_feed *feed)
{
	for (struct kti_feed *source; feed; feed = source) {
		source = feed->source;
		if (feed->close)
			feed->close(feed);
		kti_error_free(feed->failure);
		free(feed);
	}
}
