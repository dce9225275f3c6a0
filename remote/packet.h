/* Framing, parsing and building of gdb remote protocol packets. The caller owns every buffer. */
#ifndef KT_REMOTE_PACKET_H
#define KT_REMOTE_PACKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KT_PACKET_INTERRUPT 0x03 /* Ctrl-C, sent outside any packet */

/* A notification that no client knows. gdb tries three times to receive a reply, and then uses
 * whatever is in its buffer. Any notification restarts that count, and replaces the buffer. This
 * one reads as an error there, even with a byte lost or changed: a tab is no digit and no run's
 * count. */
#define KT_PACKET_NOISE "E.\tnoise:"
#define KT_PACKET_NOISE_NOTICE "%" KT_PACKET_NOISE "#d4"

extern const char kt_hex_digits[];

/* A packet's body, without the '$' and the checksum. */
struct kt_packet {
	char *data;
	size_t size;
	size_t len;
	bool overflowed; /* The body did not fit, and its tail was dropped. */
	bool escapes_nul;
};

struct kt_packet_reader {
	struct kt_packet packet;
	uint8_t state; /* 0 between packets */
	uint8_t sum;
	int claimed_sum;
};

enum kt_packet_event {
	KT_PACKET_NONE,
	KT_PACKET_READY,   /* reader->packet holds a body whose checksum is right */
	KT_PACKET_CORRUPT, /* ask the peer to send it again */
	KT_PACKET_ACK,     /* or a packet broke off, and may have swallowed one */
	KT_PACKET_RESEND,  /* the peer asks for our last packet */
	KT_PACKET_BREAK,   /* KT_PACKET_INTERRUPT came between packets */
};

/* Take one byte from the line. Noise between packets is skipped, and '$' always starts afresh. */
enum kt_packet_event kt_packet_feed(struct kt_packet_reader *reader, uint8_t byte);

typedef void kt_packet_send_fn(void *context, const char *bytes, size_t len);

/* Runs of one byte are sent as a count. */
void kt_packet_send(const struct kt_packet *packet, kt_packet_send_fn *send, void *context);

void kt_packet_clear(struct kt_packet *packet);
void kt_packet_put_char(struct kt_packet *packet, char c);
void kt_packet_put_text(struct kt_packet *packet, const char *text);
/* The text, and then the value in hex. */
void kt_packet_put_field(struct kt_packet *packet, const char *text, uint64_t value);
void kt_packet_put_hex(struct kt_packet *packet, const void *bytes, size_t len);

/* One byte of binary data, which takes two if it has to be escaped. */
static inline void kt_packet_put_binary(struct kt_packet *packet, char byte)
{
	bool is_special = byte == '$' || byte == '#' || byte == '}' || byte == '*' ||
			  (!byte && packet->escapes_nul);

	if (is_special)
		kt_packet_put_char(packet, '}');
	kt_packet_put_char(packet, (char)(is_special ? byte ^ 0x20 : byte));
}

/* A cursor over a body. Any failure sets `bad` for good, so a caller checks once, at the end. */
struct kt_scan {
	const char *at;
	const char *end;
	bool bad;
};

/* Consume `text` if it comes next. */
bool kt_scan_accept(struct kt_scan *scan, const char *text);
void kt_scan_expect(struct kt_scan *scan, const char *text);
uint64_t kt_scan_number(struct kt_scan *scan);
void kt_scan_hex(struct kt_scan *scan, void *bytes, size_t len);

struct kt_range {
	uint64_t address, len;
};

/* One that would wrap is cut at the end of the address space. */
struct kt_range kt_scan_range(struct kt_scan *args);

/* Whether all of the body was consumed without a failure. */
bool kt_scan_done(const struct kt_scan *scan);

#endif
