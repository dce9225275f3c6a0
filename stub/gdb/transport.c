/* The debugger's line over a transport. The stub itself knows only the port's two functions, so a
 * kernel with a UART links none of this. */
#include <kt/transport.h>

#include "remote/code.h"
#include "stub/gdb/gdb.h"
#include "stub/stop/debugger.h"

KT_STUB_CODE;

#define FRAMING 8 /* '$', '#', the checksum, and acknowledgements that go with a request */
#define LEAST_PACKET 1024

/* Where the output is. */
enum place {
	BETWEEN_PACKETS,
	AT_LAST_DIGIT,
	AT_FIRST_DIGIT,
	IN_BODY,
};

static struct kt_transport *_Atomic line;
static enum place place;
static bool holds_output;

static void flush(struct kt_transport *transport)
{
	if (holds_output)
		transport->flush(transport);
	holds_output = false;
	place = BETWEEN_PACKETS;
}

int kt_gdb_transport_getc(void)
{
	struct kt_transport *transport = line;
	uint8_t byte;

	if (!transport)
		return -1;
	flush(transport);
	return transport->read(transport, &byte, 1) ? byte : -1;
}

/* A packet has a datagram to itself. Its checksum would miss one lost part in 256. */
void kt_gdb_transport_putc(uint8_t byte)
{
	struct kt_transport *transport = line;

	if (!transport)
		return;
	if (byte == '$') {
		flush(transport);
		place = IN_BODY;
	}
	transport->write(transport, &byte, 1);
	holds_output = true;
	if (place == AT_LAST_DIGIT ||
	    (place == BETWEEN_PACKETS && (byte == '+' || byte == '-' || byte == '\n')))
		flush(transport);
	else if (place == AT_FIRST_DIGIT)
		place = AT_LAST_DIGIT;
	else if (place == IN_BODY && byte == '#')
		place = AT_FIRST_DIGIT;
}

static void enable(const struct kt_transport *transport, struct kt_gdb_config config)
{
#ifdef KT_SMALL /* Its packets have one size, which by default fits any datagram. */
	(void)transport;
	(void)config;
	kt_gdb_enable_minimal();
#else
	struct kt_remote *server = &kt_gdb.server;

	config.line_is_reliable = transport->is_reliable;
	kt_gdb_enable(&config);
	if (transport->mtu && transport->mtu - FRAMING < server->reply.size)
		server->in.packet.size = server->reply.size = transport->mtu - FRAMING;
#endif
}

int kt_gdb_enable_on(struct kt_transport *transport, const struct kt_gdb_config *config)
{
	if (!transport || (transport->mtu && transport->mtu < LEAST_PACKET + FRAMING))
		return KT_EINVAL;
	if (kt_debugger)
		return KT_EBUSY;
	enable(transport, config ? *config : (struct kt_gdb_config){ 0 });
	line = transport; /* Only now can a client ask for the size of a packet. */
	return 0;
}
