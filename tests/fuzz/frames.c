/* Frames to libkt's UDP. Each is a byte of flags, a byte of length, and that many bytes. Whatever
 * comes, libkt sends only to its host. */
#include <stdlib.h>
#include <string.h>

#include "tests/unit/machine.h"
#include "tests/unit/wire.h"

enum {
	IS_PAYLOAD = 1, /* It is put in a right datagram. */
	IS_SEALED = 2,
	IS_FOR_DUMP = 4,
	IS_LONG = 8,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint64_t clock_ns(void)
{
	static uint64_t now;

	return now += 1000000000;
}

static void check(const struct wire_frame *frame)
{
	if (memcmp(frame->bytes + (frame->bytes[13] == 6 ? 38 : 30), wire_udp.host, 4) != 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	machine.clock = clock_ns;
	wire_start(check);
	wire_udp.dump_patience_s = 1;

	struct kt_transport *line = kt_udp_line(&wire_udp, WIRE_PORT);

	for (size_t len; size >= 2 && (len = data[1]) <= size - 2;
	     data += 2 + len, size -= 2 + len) {
		struct wire_frame frame = { .len = data[0] & IS_LONG ? sizeof(frame.bytes) : len };
		unsigned port = data[0] & IS_FOR_DUMP ? KT_UDP_DUMP_PORT : WIRE_PORT;
		uint8_t echo[KT_UDP_PAYLOAD_MAX];

		memcpy(frame.bytes, data + 2, len);
		if (data[0] & IS_PAYLOAD)
			frame = wire_datagram(port, port, frame.bytes,
					      data[0] & IS_LONG ? KT_UDP_PAYLOAD_MAX : len);
		if (data[0] & IS_SEALED)
			wire_seal(&frame);
		wire_deliver(&frame);
		if (data[0] & IS_FOR_DUMP) {
			wire_udp.dump_round = wire_udp.dump_id = 1;
			wire_udp.dump_error = 0;
			kt_udp_dump_write(&wire_udp, 0, "some", 4);
		} else {
			line->write(line, echo, line->read(line, echo, sizeof(echo)));
			line->flush(line);
		}
	}
	return 0;
}
