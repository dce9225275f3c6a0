/* Blocks are in snappy's format, which takes the least code to write of those that hosts read. */
#include "panic/frame.h"

#include "panic/encode.h"

#define HASH_BITS 11
#define MIN_COPY 4
#define MAX_COPY 64
#define MAX_LITERAL 60

/* Literals add a byte in sixty, and no copy is longer than what it stands for. */
static uint8_t frame[KT_FRAME_HEADER_SIZE + KT_FRAME_BLOCK + KT_FRAME_BLOCK / 16];

static uint32_t word_at(const uint8_t *at)
{
	return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 |
	       (uint32_t)at[3] << 24;
}

static uint8_t *put_literals(uint8_t *out, const uint8_t *from, size_t len)
{
	for (size_t part; len; from += part, len -= part, out += part) {
		part = len < MAX_LITERAL ? len : MAX_LITERAL;
		*out++ = (uint8_t)((part - 1) << 2);
		__builtin_memcpy(out, from, part);
	}
	return out;
}

/* The table needs no clearing: what it suggests is checked. */
static size_t compress(const uint8_t *block, uint8_t *start)
{
	static uint16_t last_seen[1 << HASH_BITS];
	uint8_t *out = start;
	size_t done = 0;

	*out++ = 0x80 | KT_FRAME_BLOCK % 128;
	*out++ = KT_FRAME_BLOCK / 128;
	for (size_t at = 0; at + MIN_COPY <= KT_FRAME_BLOCK;) {
		uint16_t *seen = &last_seen[word_at(block + at) * 0x9e3779b1U >> (32 - HASH_BITS)];
		size_t from = *seen, len = 0;

		*seen = (uint16_t)at;
		while (from < at && len < MAX_COPY && at + len < KT_FRAME_BLOCK &&
		       block[from + len] == block[at + len])
			len++;
		if (len < MIN_COPY) {
			at++;
			continue;
		}
		out = put_literals(out, block + done, at - done);
		kt_store_le(out, (at - from) << 8 | (len - 1) << 2 | 2, 3);
		out += 3;
		done = at += len;
	}
	return (size_t)(put_literals(out, block + done, KT_FRAME_BLOCK - done) - start);
}

static bool is_zeros(const uint8_t *block)
{
	for (size_t i = 0; i < KT_FRAME_BLOCK; i++)
		if (block[i])
			return false;
	return true;
}

const uint8_t *kt_frame(uint32_t id, uint32_t number, const uint8_t *block, size_t *len)
{
	enum kt_frame_kind kind = !block            ? KT_FRAME_END
				  : is_zeros(block) ? KT_FRAME_ZEROS
						    : KT_FRAME_SNAPPY;
	uint8_t *payload = frame + KT_FRAME_HEADER_SIZE;
	size_t size = kind == KT_FRAME_SNAPPY ? compress(block, payload) : 0;

	if (size >= KT_FRAME_BLOCK) {
		kind = KT_FRAME_PLAIN;
		__builtin_memcpy(payload, block, size = KT_FRAME_BLOCK);
	}
	__builtin_memcpy(frame, KT_FRAME_MAGIC, 4);
	kt_store_le(frame + 4, id, 4);
	kt_store_le(frame + 8, number, 4);
	kt_store_le(frame + 12, size << 16 | kind, 4);
	kt_store_le(payload + size, kt_checksum(0, frame, KT_FRAME_HEADER_SIZE + size), 4);
	*len = KT_FRAME_HEADER_SIZE + size + 4;
	return frame;
}
