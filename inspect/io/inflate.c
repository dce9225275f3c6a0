#include "inspect/io/inflate.h"

#define ZLIB_CONST
#include <zlib.h>

static const struct header {
	const char *name;
	int window_bits; /* which tell zlib what header to expect */
} headers[] = {
	[KTI_NO_HEADER] = { "deflate", -MAX_WBITS },
	[KTI_ZLIB_HEADER] = { "zlib", MAX_WBITS },
	[KTI_GZIP_HEADER] = { "gzip", 16 + MAX_WBITS },
};

struct inflater {
	struct kti_feed feed;
	enum kti_deflate_header header;
	z_stream stream;
	bool is_between_members;
	uint8_t out[KTI_CHUNK_SIZE];
};

/* Tapes and block devices pad with zeros. */
static bool has_next_member(struct inflater *own)
{
	struct kti_feed *source = own->feed.source;

	if (own->header != KTI_GZIP_HEADER)
		return false;
	while (kti_feed_peek(source).left && !*source->chunk.at)
		kti_take(&source->chunk, 1);
	return source->chunk.left && inflateReset(&own->stream) == Z_OK;
}

static struct kti_error *fill(struct kti_feed *feed)
{
	struct inflater *own = (struct inflater *)feed;
	z_stream *stream = &own->stream;
	int result = Z_OK;

	stream->next_out = own->out, stream->avail_out = sizeof(own->out);
	while (result == Z_OK && stream->avail_out &&
	       (!own->is_between_members || has_next_member(own))) {
		struct kti_cursor in = kti_feed_peek(feed->source);

		stream->next_in = in.at, stream->avail_in = (unsigned)in.left;
		result = inflate(stream, Z_NO_FLUSH);
		if (in.left)
			kti_take_bytes(&feed->source->chunk, in.left - stream->avail_in);
		if ((own->is_between_members = result == Z_STREAM_END))
			result = Z_OK;
	}
	if (result == Z_MEM_ERROR)
		kti_out_of_memory();
	feed->chunk =
		(struct kti_cursor){ .at = own->out, .left = sizeof(own->out) - stream->avail_out };
	return result == Z_OK ? NULL : kti_feed_broken(feed, headers[own->header].name);
}

static void close_inflater(struct kti_feed *feed)
{
	inflateEnd(&((struct inflater *)feed)->stream);
}

struct kti_feed *kti_inflate(struct kti_feed *source, enum kti_deflate_header header)
{
	struct inflater *own = kti_alloc(1, sizeof(*own));

	own->feed = (struct kti_feed){ .fill = fill, .close = close_inflater, .source = source };
	own->header = header;
	if (inflateInit2(&own->stream, headers[header].window_bits))
		kti_out_of_memory();
	return &own->feed;
}
