#include "inspect/live/relay.h"

#include <errno.h>
#include <kt/abi/udp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "inspect/base/thread.h"
#include "inspect/live/socket.h"

/* A silence doubles the wait. Even an idle line is polled, since a stop reply may have been lost.
 */
#define LEAST_WAIT_MS 8
#define LONGEST_WAIT_MS 128

struct relay {
	int client, kernel;
	struct kt_stream stream;
	int wait_ms;
	int64_t due;
};

static void put_off(struct relay *relay, int wait_ms)
{
	relay->wait_ms = KTI_MIN(wait_ms, LONGEST_WAIT_MS);
	relay->due = kti_now_ms() + relay->wait_ms;
}

/* An error, such as a port that is not open yet, is one more lost datagram. */
static void send_segment(struct relay *relay, int wait_ms)
{
	uint8_t datagram[KT_UDP_PAYLOAD_MAX];
	size_t len = kt_stream_segment(&relay->stream, datagram);

	memcpy(datagram + KT_SEGMENT_HEADER_SIZE, relay->stream.bytes, len);
	send(relay->kernel, datagram, KT_SEGMENT_HEADER_SIZE + len, 0);
	put_off(relay, wait_ms);
}

/* These two return false once the client has gone. */
static bool take_from_kernel(struct relay *relay)
{
	uint8_t datagram[KT_UDP_PAYLOAD_MAX];
	ssize_t len = recv(relay->kernel, datagram, sizeof(datagram), 0);
	size_t fresh;

	if (len < 0 || !kt_stream_take(&relay->stream, datagram, (size_t)len, &fresh) || !fresh)
		return true;
	put_off(relay, len == sizeof(datagram) ? 0 : LEAST_WAIT_MS);
	return kti_send_all(relay->client, datagram + len - fresh, fresh, -1);
}

static bool take_from_client(struct relay *relay)
{
	struct kt_stream *stream = &relay->stream;
	ssize_t len = read(relay->client, stream->bytes + stream->len,
			   sizeof(stream->bytes) - stream->len);

	if (len <= 0)
		return len && errno == EAGAIN;
	stream->len += (size_t)len;
	send_segment(relay, LEAST_WAIT_MS);
	return true;
}

static void *carry(void *arg)
{
	struct relay *relay = arg;

	for (bool is_open = true; is_open;) {
		bool has_room = relay->stream.len < sizeof(relay->stream.bytes);
		struct pollfd ends[] = { { relay->kernel, POLLIN, 0 },
					 { relay->client, has_room ? POLLIN : 0, 0 } };
		int64_t left = relay->due - kti_now_ms();

		poll(ends, KTI_COUNT(ends), (int)KTI_MAX(left, 0));
		if (ends[0].revents)
			is_open = take_from_kernel(relay);
		if (ends[1].revents)
			is_open = is_open && has_room && take_from_client(relay);
		if (is_open && kti_now_ms() >= relay->due)
			send_segment(relay, KTI_MAX(2 * relay->wait_ms, LEAST_WAIT_MS));
	}
	close(relay->client);
	close(relay->kernel);
	free(relay);
	return NULL;
}

struct kti_error *kti_relay_start(int *fd)
{
	uint32_t session;
	int ends[2];

	if (getentropy(&session, sizeof(session)) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends)) {
		struct kti_error *err = kti_error(KTI_EFAILED, "%s", strerror(errno));

		close(*fd);
		*fd = -1;
		return err;
	}

	struct relay *relay = kti_alloc(1, sizeof(*relay));

	*relay = (struct relay){ .client = ends[0], .kernel = *fd, .stream.session = session | 1 };
	put_off(relay, LONGEST_WAIT_MS);
	pthread_detach(kti_thread_start(carry, relay));
	*fd = ends[1];
	return NULL;
}
