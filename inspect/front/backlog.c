#include "inspect/front/backlog.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "inspect/base/thread.h"
#include "inspect/live/socket.h"

#define MAX_SIZE (256 << 20)
#define INTERRUPT_POLL_MS 50

struct stream {
	int fd;
	atomic_int error;
};

struct piece {
	struct piece *next;
	struct stream *stream;
	size_t len; /* 0 closes the stream */
	char bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct piece *first, **last = &first;
static atomic_size_t size;

static struct stream output = { .fd = STDOUT_FILENO }, errors = { .fd = STDERR_FILENO };
static FILE *real_stdout, *real_stderr;

static void deliver(const struct piece *piece)
{
	struct stream *stream = piece->stream;

	if (!piece->len) {
		close(stream->fd);
		free(stream);
	} else if (!stream->error && !kti_send_all(stream->fd, piece->bytes, piece->len, -1)) {
		stream->error = errno;
	}
}

static void *write_pieces(void *unused)
{
	for (pthread_mutex_lock(&lock);;) {
		while (!first)
			pthread_cond_wait(&changed, &lock);

		struct piece *piece = first;

		pthread_mutex_unlock(&lock);
		deliver(piece);
		pthread_mutex_lock(&lock);
		if (!(first = piece->next))
			last = &first;
		size -= piece->len;
		free(piece);
		pthread_cond_broadcast(&changed);
	}
	return unused;
}

static void enqueue(struct stream *stream, const char *bytes, size_t len)
{
	struct piece *piece = kti_alloc(1, sizeof(*piece) + len);

	piece->stream = stream;
	piece->len = len;
	memcpy(piece->bytes, bytes, len);
	pthread_mutex_lock(&lock);
	*last = piece;
	last = &piece->next;
	size += len;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}

static ssize_t write_stream(void *cookie, const char *bytes, size_t len)
{
	struct stream *stream = cookie;
	int error = stream->error                          ? stream->error
		    : size > MAX_SIZE && stream != &errors ? ENOBUFS
							   : 0;

	if (error) {
		errno = error;
		return 0;
	}
	if (len)
		enqueue(stream, bytes, len);
	return (ssize_t)len;
}

static int close_stream(void *cookie)
{
	if (cookie != &output && cookie != &errors)
		enqueue(cookie, "", 0);
	return 0;
}

static FILE *checked(FILE *file)
{
	if (!file)
		kti_out_of_memory();
	return file;
}

static FILE *open_stream(struct stream *stream)
{
	FILE *file = checked(fopencookie(
		stream, "w",
		(cookie_io_functions_t){ .write = write_stream, .close = close_stream }));

	if (stream == &errors || isatty(stream->fd))
		setlinebuf(file);
	return file;
}

FILE *kti_backlog_open(int fd)
{
	if (!real_stdout)
		return checked(fdopen(fd, "w"));

	struct stream *stream = kti_alloc(1, sizeof(*stream));

	stream->fd = fd;
	return open_stream(stream);
}

void kti_backlog_begin(void)
{
	static bool has_writer;

	if (!has_writer)
		pthread_detach(kti_thread_start(write_pieces, NULL));
	has_writer = true;
	fflush(stdout);
	real_stdout = stdout;
	real_stderr = stderr;
	output.error = errors.error = 0;
	stdout = open_stream(&output);
	stderr = open_stream(&errors);
}

bool kti_backlog_drain(int ms)
{
	int64_t end = kti_now_ms() + ms;
	struct timespec deadline = { end / 1000, end % 1000 * 1000000 };

	pthread_mutex_lock(&lock);
	while (first && !pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline))
		continue;

	bool is_empty = !first;

	pthread_mutex_unlock(&lock);
	return is_empty;
}

int kti_backlog_end(void)
{
	fclose(stdout);
	fclose(stderr);
	stdout = real_stdout;
	stderr = real_stderr;
	real_stdout = NULL;
	while (!kti_backlog_drain(INTERRUPT_POLL_MS)) {
		if (kti_interrupted) {
			output.error = EPIPE; /* so the rest is dropped */
			break;
		}
	}
	return output.error;
}
