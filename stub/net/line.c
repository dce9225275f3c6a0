/* The debugger's line over UDP: bare datagrams for gdb, and a stream for ktinspect. */
#include "remote/code.h"
#include "stub/net/ip.h"

KT_STUB_CODE;

#define DATAGRAMS_PER_READ 32

struct line {
	struct kt_transport transport;
	struct kt_udp *udp;
	uint16_t port, client_port; /* the second is 0 until a client has spoken */
	bool has_session;
	struct kt_stream output;
	size_t input_at, input_len;
	uint8_t input[KT_UDP_PAYLOAD_MAX];
};

static void flush(struct kt_transport *self)
{
	struct line *line = (struct line *)self;
	uint8_t header[KT_SEGMENT_HEADER_SIZE];
	size_t len = kt_stream_segment(&line->output, header);

	if (line->client_port && (len || line->has_session))
		kt_ip_send(line->udp, line->port, line->client_port, header,
			   line->has_session ? sizeof(header) : 0, line->output.bytes, len);
	if (!line->has_session)
		line->output.len = 0;
}

/* A session's bytes are dropped if its client has long stopped taking them. */
static void write(struct kt_transport *self, const void *bytes, size_t len)
{
	struct line *line = (struct line *)self;
	struct kt_stream *output = &line->output;

	for (size_t i = 0; i < len && output->len < sizeof(output->bytes); i++) {
		output->bytes[output->len++] = ((const uint8_t *)bytes)[i];
		if (!line->has_session && output->len == KT_SEGMENT_MAX)
			flush(self);
	}
}

static void greet(struct line *line, uint16_t port, bool has_session, uint32_t session)
{
	line->client_port = port;
	line->has_session = has_session;
	line->output.session = session;
	line->output.offset = line->output.taken = 0;
	line->output.len = 0;
}

/* Returns how many of its last bytes are input. A session that has lost the line to another client
 * is ignored from then on, so that its polls do not take it back. */
static size_t take(struct line *line, const struct kt_datagram *datagram)
{
	const uint8_t *bytes = datagram->bytes;
	size_t fresh = 0;

	if (!kt_is_segment(bytes, datagram->len)) {
		greet(line, datagram->from_port, false, 0);
		return datagram->len;
	}

	uint32_t session = kt_load_be(bytes + 4, 4);

	if (session != line->output.session && !kt_load_be(bytes + 8, 4) &&
	    !kt_load_be(bytes + 12, 4))
		greet(line, datagram->from_port, true, session);
	if (line->has_session && kt_stream_take(&line->output, bytes, datagram->len, &fresh) &&
	    !fresh)
		flush(&line->transport);
	return fresh;
}

static size_t read(struct kt_transport *self, void *bytes, size_t size)
{
	struct line *line = (struct line *)self;
	struct kt_datagram datagram;

	/* A backlog of polls must not delay a request by a tick each. */
	for (int i = 0; line->input_at == line->input_len && i < DATAGRAMS_PER_READ &&
			kt_ip_receive(line->udp, line->port, &datagram);
	     i++) {
		line->input_at = 0;
		line->input_len = take(line, &datagram);
		__builtin_memcpy(line->input, datagram.bytes + datagram.len - line->input_len,
				 line->input_len);
	}
	if (size > line->input_len - line->input_at)
		size = line->input_len - line->input_at;
	__builtin_memcpy(bytes, line->input + line->input_at, size);
	line->input_at += size;
	return size;
}

struct kt_transport *kt_udp_line(struct kt_udp *udp, uint16_t port)
{
	static struct line line;

	if (!udp->is_on || !port)
		return NULL;
	__builtin_memset(&line, 0, sizeof(line));
	line.transport = (struct kt_transport){
		.read = read, .write = write, .flush = flush, .mtu = KT_SEGMENT_MAX
	};
	line.udp = udp;
	line.port = port;
	return &line.transport;
}
