/* Writes the record format of <kt/abi/record.h> to any sink. */
#ifndef KT_PANIC_ENCODE_H
#define KT_PANIC_ENCODE_H

#include "stub/base/base.h"

typedef void kt_sink_fn(void *sink, const void *bytes, size_t len);

struct kt_encoder {
	kt_sink_fn *write; /* NULL only measures */
	void *sink;
	size_t limit;   /* items that would take the record past this are left out */
	size_t len;     /* of the record up to the last whole item */
	uint32_t flags; /* KT_END_* */

	size_t item_len; /* written so far, of the open item */
	bool skipping;
	uint32_t item_crc;
	uint32_t crc;
};

void kt_encode_begin(struct kt_encoder *encoder, kt_sink_fn *write, void *sink, size_t limit);
void kt_encode_end(struct kt_encoder *encoder);

/* Open an item, put exactly `size` bytes, and close it. */
void kt_encode_open(struct kt_encoder *encoder, enum kt_item_type type, size_t size);
void kt_encode_bytes(struct kt_encoder *encoder, const void *bytes, size_t len);
void kt_encode_close(struct kt_encoder *encoder);

/* An unsigned number, in `size` bytes. One that fits a register takes less code to pass. */
#define kt_encode_number(encoder, value, size)                        \
	(sizeof(__typeof__(value)) <= sizeof(uintptr_t)               \
		 ? kt_encode_word_(encoder, size, (uintptr_t)(value)) \
		 : kt_encode_wide_(encoder, size, value))
void kt_encode_word_(struct kt_encoder *encoder, size_t size, uintptr_t value);
void kt_encode_wide_(struct kt_encoder *encoder, size_t size, uint64_t value);

/* A whole item of plain bytes. */
void kt_encode_item(struct kt_encoder *encoder, enum kt_item_type type, const void *bytes,
		    size_t len);

/* The one copy of kt_crc32. */
uint32_t kt_checksum(uint32_t crc, const void *data, size_t len);

static inline void kt_store_le(uint8_t *bytes, uint64_t value, size_t size)
{
	for (; size--; value >>= 8)
		*bytes++ = (uint8_t)value;
}

#endif
