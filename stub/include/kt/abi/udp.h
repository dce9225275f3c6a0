/* libkt's two protocols over UDP. See docs/transports.md. Numbers are big-endian. */
#ifndef KT_ABI_UDP_H
#define KT_ABI_UDP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KT_UDP_PAYLOAD_MAX 1472 /* what an Ethernet frame holds */

static inline uint32_t kt_load_be(const uint8_t *at, size_t size)
{
	uint32_t value = 0;

	while (size--)
		value = value << 8 | *at++;
	return value;
}

static inline void kt_store_be(uint8_t *at, uint32_t value, size_t size)
{
	for (; size--; value >>= 8)
		at[size] = (uint8_t)value;
}

/* ---- The debugger's line
 *
 * gdb's datagrams are bare bytes of its protocol. ktinspect's, and the answers to them, are
 * segments of a stream that loses nothing: the magic, the three numbers below, and bytes. Each has
 * the oldest bytes that are not acknowledged. Only the host keeps time: the kernel answers any
 * segment that brings it nothing new. */

#define KT_SEGMENT_MAGIC 0x004b5473 /* No client of gdb's protocol starts with a NUL. */
#define KT_SEGMENT_HEADER_SIZE 16
#define KT_SEGMENT_MAX (KT_UDP_PAYLOAD_MAX - KT_SEGMENT_HEADER_SIZE)

/* One end of a stream. Offsets wrap. */
struct kt_stream {
	uint32_t session; /* The host chooses it. A new one starts with both offsets at 0. */
	uint32_t offset;  /* of the first byte of `bytes` */
	uint32_t taken;   /* of the other end's bytes */
	size_t len;
	uint8_t bytes[2 * KT_UDP_PAYLOAD_MAX]; /* not yet acknowledged */
};

static inline bool kt_is_segment(const uint8_t *datagram, size_t len)
{
	return len >= KT_SEGMENT_HEADER_SIZE && kt_load_be(datagram, 4) == KT_SEGMENT_MAGIC;
}

/* Fill in the header of the next segment, and return how many of stream->bytes follow it. */
static inline size_t kt_stream_segment(const struct kt_stream *stream, uint8_t *header)
{
	kt_store_be(header, KT_SEGMENT_MAGIC, 4);
	kt_store_be(header + 4, stream->session, 4);
	kt_store_be(header + 8, stream->offset, 4);
	kt_store_be(header + 12, stream->taken, 4);
	return stream->len < KT_SEGMENT_MAX ? stream->len : KT_SEGMENT_MAX;
}

/* Take a datagram. Returns false unless it is a segment of this stream. Otherwise its last *fresh
 * bytes are new. */
static inline bool kt_stream_take(struct kt_stream *stream, const uint8_t *datagram, size_t len,
				  size_t *fresh)
{
	if (!kt_is_segment(datagram, len) || kt_load_be(datagram + 4, 4) != stream->session)
		return false;

	uint32_t known = stream->taken - kt_load_be(datagram + 8, 4);
	uint32_t acknowledged = kt_load_be(datagram + 12, 4) - stream->offset;

	if (acknowledged <= stream->len) {
		stream->offset += acknowledged;
		stream->len -= acknowledged;
		__builtin_memmove(stream->bytes, stream->bytes + acknowledged, stream->len);
	}
	len -= KT_SEGMENT_HEADER_SIZE;
	*fresh = known < len ? len - known : 0;
	stream->taken += (uint32_t)*fresh;
	return true;
}

/* ---- Cores
 *
 * The kernel sends pieces: the magic, u32 the dump's id, u32 the round, u16 the kind, u16 its
 * number in the round, u64 an offset in the file, and bytes. The host answers each with its header,
 * in which an answer stands for the kind. Rounds count from 1, and one begins when all of the last
 * is answered. The host ignores an older round, since a later one may rewrite the same bytes. */

#define KT_UDP_DUMP_PORT 7469
#define KT_PIECE_MAGIC 0x4b546431 /* "KTd1" */
#define KT_PIECE_HEADER_SIZE 24
#define KT_PIECE_SIZE 1024

enum kt_piece_kind {
	KT_PIECE_DATA = 1,
	KT_PIECE_WHOLE, /* the last round, with no bytes */
	KT_PIECE_CUT,   /* likewise, for a core that the kernel could not finish */
	KT_PIECE_PROBE, /* is a host there? It answers KT_PIECE_FULL */

	KT_PIECE_STORED = 0x100,
	KT_PIECE_FULL,
	KT_PIECE_FAILED, /* The host cannot write, or does not know this dump. */
};

struct kt_piece {
	uint32_t id, round;
	uint16_t kind, number;
	uint64_t offset;
};

static inline void kt_piece_store(uint8_t *header, const struct kt_piece *piece)
{
	kt_store_be(header, KT_PIECE_MAGIC, 4);
	kt_store_be(header + 4, piece->id, 4);
	kt_store_be(header + 8, piece->round, 4);
	kt_store_be(header + 12, piece->kind, 2);
	kt_store_be(header + 14, piece->number, 2);
	kt_store_be(header + 16, (uint32_t)(piece->offset >> 32), 4);
	kt_store_be(header + 20, (uint32_t)piece->offset, 4);
}

static inline bool kt_piece_load(const uint8_t *datagram, size_t len, struct kt_piece *piece)
{
	if (len < KT_PIECE_HEADER_SIZE || len > KT_PIECE_HEADER_SIZE + KT_PIECE_SIZE ||
	    kt_load_be(datagram, 4) != KT_PIECE_MAGIC)
		return false;
	piece->id = kt_load_be(datagram + 4, 4);
	piece->round = kt_load_be(datagram + 8, 4);
	piece->kind = (uint16_t)kt_load_be(datagram + 12, 2);
	piece->number = (uint16_t)kt_load_be(datagram + 14, 2);
	piece->offset = (uint64_t)kt_load_be(datagram + 16, 4) << 32 | kt_load_be(datagram + 20, 4);
	return true;
}

#endif
