#include "remote/packet.h"
#include "remote/code.h"

KT_STUB_CODE;

/* A count of repeats is sent plus this, as a printable byte. */
#define RUN_BIAS 29
#define MAX_REPEATS ('~' - RUN_BIAS)

#ifdef KT_SMALL
#define SENDS_RUNS false
#else
#define SENDS_RUNS true
#endif

enum {
	BETWEEN_PACKETS,
	IN_BODY,
	IN_SUM_HIGH,
	IN_SUM_LOW,
};

const char kt_hex_digits[] = "0123456789abcdef";

static int hex_value(int c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 0x20;
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

enum kt_packet_event kt_packet_feed(struct kt_packet_reader *reader, uint8_t byte)
{
	if (byte == '$') {
		bool broke_off = reader->state != BETWEEN_PACKETS;

		kt_packet_clear(&reader->packet);
		reader->sum = 0;
		reader->state = IN_BODY;
		return broke_off ? KT_PACKET_ACK : KT_PACKET_NONE;
	}
	switch (reader->state) {
	case IN_BODY:
		if (byte == '#') {
			reader->state = IN_SUM_HIGH;
		} else {
			reader->sum += byte;
			kt_packet_put_char(&reader->packet, (char)byte);
		}
		return KT_PACKET_NONE;
	case IN_SUM_HIGH:
		reader->claimed_sum = hex_value(byte);
		reader->state = IN_SUM_LOW;
		return KT_PACKET_NONE;
	case IN_SUM_LOW:
		reader->state = BETWEEN_PACKETS;
		if (reader->claimed_sum == reader->sum >> 4 &&
		    hex_value(byte) == (reader->sum & 15))
			return KT_PACKET_READY;
		return KT_PACKET_CORRUPT;
	default:
		return byte == '+'                   ? KT_PACKET_ACK
		       : byte == '-'                 ? KT_PACKET_RESEND
		       : byte == KT_PACKET_INTERRUPT ? KT_PACKET_BREAK
						     : KT_PACKET_NONE;
	}
}

/* Clients disagree on what an escaped byte repeats as, so none begins a run. */
static size_t repeats_at(const struct kt_packet *packet, size_t at)
{
	size_t count = 0;

	if (!SENDS_RUNS || (at && packet->data[at - 1] == '}'))
		return 0;
	while (count < MAX_REPEATS && at + count + 1 < packet->len &&
	       packet->data[at + count + 1] == packet->data[at])
		count++;
	if (count + RUN_BIAS == '#' || count + RUN_BIAS == '$')
		return '"' - RUN_BIAS;
	/* A client that has lost its place in a packet would take these for acknowledgements. */
	count -= count + RUN_BIAS == '+' || count + RUN_BIAS == '-';
	return count < 3 ? 0 : count;
}

void kt_packet_send(const struct kt_packet *packet, kt_packet_send_fn *send, void *context)
{
	uint8_t sum = 0;

	send(context, "$", 1);
	for (size_t i = 0, repeats; i < packet->len; i += 1 + repeats) {
		repeats = repeats_at(packet, i);
		send(context, (char[]){ packet->data[i], '*', (char)(repeats + RUN_BIAS) },
		     repeats ? 3 : 1);
		sum += (uint8_t)(packet->data[i] + (repeats ? '*' + repeats + RUN_BIAS : 0));
	}
	send(context, (char[]){ '#', kt_hex_digits[sum >> 4], kt_hex_digits[sum & 15] }, 3);
}

void kt_packet_clear(struct kt_packet *packet)
{
	packet->len = 0;
	packet->overflowed = false;
}

void kt_packet_put_char(struct kt_packet *packet, char c)
{
	if (packet->len < packet->size)
		packet->data[packet->len++] = c;
	else
		packet->overflowed = true;
}

void kt_packet_put_text(struct kt_packet *packet, const char *text)
{
	while (*text)
		kt_packet_put_char(packet, *text++);
}

void kt_packet_put_field(struct kt_packet *packet, const char *text, uint64_t value)
{
	int shift = 60;

	kt_packet_put_text(packet, text);
	while (shift && !(value >> shift))
		shift -= 4;
	for (; shift >= 0; shift -= 4)
		kt_packet_put_char(packet, kt_hex_digits[value >> shift & 15]);
}

void kt_packet_put_hex(struct kt_packet *packet, const void *bytes, size_t len)
{
	for (const uint8_t *byte = bytes; len--; byte++) {
		kt_packet_put_char(packet, kt_hex_digits[*byte >> 4]);
		kt_packet_put_char(packet, kt_hex_digits[*byte & 15]);
	}
}

bool kt_scan_accept(struct kt_scan *scan, const char *text)
{
	const char *at = scan->at;

	for (; *text; text++, at++)
		if (at == scan->end || *at != *text)
			return false;
	scan->at = at;
	return true;
}

void kt_scan_expect(struct kt_scan *scan, const char *text)
{
	if (!kt_scan_accept(scan, text))
		scan->bad = true;
}

static int next_digit(const struct kt_scan *scan)
{
	return scan->at < scan->end ? hex_value(*scan->at) : -1;
}

uint64_t kt_scan_number(struct kt_scan *scan)
{
	uint64_t value = 0;

	if (next_digit(scan) < 0)
		scan->bad = true;
	for (int digit; (digit = next_digit(scan)) >= 0; scan->at++) {
		if (value >> 60)
			scan->bad = true;
		value = value << 4 | (unsigned)digit;
	}
	return value;
}

struct kt_range kt_scan_range(struct kt_scan *args)
{
	struct kt_range range = { .address = kt_scan_number(args) };

	kt_scan_expect(args, ",");
	range.len = kt_scan_number(args);
	if (range.address && range.len > 0 - range.address)
		range.len = 0 - range.address;
	return range;
}

void kt_scan_hex(struct kt_scan *scan, void *bytes, size_t len)
{
	for (uint8_t *byte = bytes; len--; byte++) {
		int high = next_digit(scan);
		int low = high < 0 || scan->end - scan->at < 2 ? -1 : hex_value(scan->at[1]);

		if (low < 0) {
			scan->bad = true;
			return;
		}
		*byte = (uint8_t)(high << 4 | low);
		scan->at += 2;
	}
}

bool kt_scan_done(const struct kt_scan *scan)
{
	return !scan->bad && scan->at == scan->end;
}
