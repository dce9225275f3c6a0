#include "tests/unit/wire.h"

#include <stdlib.h>
#include <string.h>

#define QUEUE 64
#define KERNEL_MAC 2, 0, 0, 0, 0, 2
#define HOST_MAC 2, 0, 0, 0, 0, 1
#define KERNEL 192, 0, 2, 2
#define HOST 192, 0, 2, 1

struct kt_udp wire_udp;

static struct wire_frame input[QUEUE], output;
static size_t head, tail;
static void (*listener)(const struct wire_frame *frame);

static size_t read_frame(struct kt_transport *self, void *bytes, size_t size)
{
	const struct wire_frame *frame = &input[head % QUEUE];

	(void)self;
	if (head == tail)
		return 0;
	if (size < frame->len)
		abort();
	head++;
	memcpy(bytes, frame->bytes, frame->len);
	return frame->len;
}

static void write_bytes(struct kt_transport *self, const void *bytes, size_t len)
{
	if (len > self->mtu - output.len)
		abort();
	memcpy(output.bytes + output.len, bytes, len);
	output.len += len;
}

static void flush(struct kt_transport *self)
{
	(void)self;
	listener(&output);
	output.len = 0;
}

void wire_start(void (*on_frame)(const struct wire_frame *frame))
{
	static struct kt_transport link = { read_frame, write_bytes, flush, .mtu = 1514 };

	head = tail = output.len = 0;
	listener = on_frame;
	wire_udp = (struct kt_udp){
		.link = &link, .mac = { KERNEL_MAC }, .address = { KERNEL }, .host = { HOST }
	};
	if (kt_udp_start(&wire_udp))
		abort();
}

struct wire_frame wire_arp(unsigned operation)
{
	return (struct wire_frame){ 42,
				    { KERNEL_MAC, HOST_MAC, 8, 6, 0, 1, 8, 0, 6, 4, 0,
				      (uint8_t)operation, HOST_MAC, HOST, KERNEL_MAC, KERNEL } };
}

void wire_seal(struct wire_frame *frame)
{
	uint8_t *ip = frame->bytes + 14;
	size_t len = (size_t)(*ip & 15) * 4;
	uint32_t sum = 0;

	kt_store_be(ip + 10, 0, 2);
	kt_store_be(ip + len + 6, 0, 2);
	for (size_t i = 0; i < len; i += 2)
		sum += kt_load_be(ip + i, 2);
	kt_store_be(ip + 10, UINT16_MAX - sum % UINT16_MAX, 2);
}

struct wire_frame wire_datagram(unsigned from_port, unsigned to_port, const void *bytes, size_t len)
{
	struct wire_frame frame = { WIRE_HEADERS + len,
				    { KERNEL_MAC, HOST_MAC, 8, 0, 0x45, [22] = 64, 17, 0, 0, HOST,
				      KERNEL } };

	kt_store_be(frame.bytes + 16, (uint32_t)len + 28, 2);
	kt_store_be(frame.bytes + 34, from_port, 2);
	kt_store_be(frame.bytes + 36, to_port, 2);
	kt_store_be(frame.bytes + 38, (uint32_t)len + 8, 2);
	memcpy(frame.bytes + WIRE_HEADERS, bytes, len);
	wire_seal(&frame);
	return frame;
}

void wire_deliver(const struct wire_frame *frame)
{
	if (tail - head < QUEUE)
		input[tail++ % QUEUE] = *frame;
}
