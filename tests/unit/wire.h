/* A network interface for libkt's UDP, and the frames that a host would send it. */
#ifndef WIRE_H
#define WIRE_H

#include <kt/abi/udp.h>
#include <kt/udp.h>

#define WIRE_HEADERS 42 /* before a datagram's bytes */
#define WIRE_PORT 7468

struct wire_frame {
	size_t len;
	uint8_t bytes[1514];
};

/* Frames come from 192.0.2.1 to 192.0.2.2. */
extern struct kt_udp wire_udp;

/* Empty the wire, and start wire_udp. Each frame that libkt sends is passed to `on_frame`. */
void wire_start(void (*on_frame)(const struct wire_frame *frame));

struct wire_frame wire_arp(unsigned operation);
struct wire_frame wire_datagram(unsigned from_port, unsigned to_port, const void *bytes,
				size_t len);
/* Make a datagram's IP checksum right, and leave it with none of UDP's. */
void wire_seal(struct wire_frame *frame);

/* It is dropped if 64 are waiting. */
void wire_deliver(const struct wire_frame *frame);

#endif
