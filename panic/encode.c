#include "panic/encode.h"

#define END_PAYLOAD 8

uint32_t kt_checksum(uint32_t crc, const void *data, size_t len)
{
	return kt_crc32(crc, data, len);
}

void kt_encode_begin(struct kt_encoder *encoder, kt_sink_fn *write, void *sink, size_t limit)
{
	*encoder = (struct kt_encoder){ .write = write, .sink = sink, .limit = limit };
	kt_encode_bytes(encoder, KT_RECORD_MAGIC, KT_RECORD_MAGIC_SIZE);
	kt_encode_number(encoder, KT_RECORD_VERSION, 2);
	encoder->len = KT_RECORD_HEADER_SIZE;
}

void kt_encode_open(struct kt_encoder *encoder, enum kt_item_type type, size_t size)
{
	size_t reserved = type == KT_ITEM_END ? 0 : KT_ITEM_SIZE(END_PAYLOAD);

	encoder->skipping =
		size > UINT16_MAX || KT_ITEM_SIZE(size) + reserved > encoder->limit - encoder->len;
	if (encoder->skipping)
		encoder->flags |= KT_END_FULL;
	encoder->item_len = 0;
	encoder->item_crc = 0;
	kt_encode_number(encoder, type, 2);
	kt_encode_number(encoder, size, 2);
}

void kt_encode_bytes(struct kt_encoder *encoder, const void *bytes, size_t len)
{
	if (encoder->skipping)
		return;
	if (encoder->write) {
		encoder->item_crc = kt_checksum(encoder->item_crc, bytes, len);
		encoder->write(encoder->sink, bytes, len);
	}
	encoder->item_len += len;
}

void kt_encode_word_(struct kt_encoder *encoder, size_t size, uintptr_t value)
{
	kt_encode_wide_(encoder, size, value);
}

void kt_encode_wide_(struct kt_encoder *encoder, size_t size, uint64_t value)
{
	uint8_t bytes[8];

	kt_store_le(bytes, value, size);
	kt_encode_bytes(encoder, bytes, size);
}

void kt_encode_close(struct kt_encoder *encoder)
{
	uint8_t crc[4];

	if (encoder->skipping)
		return;
	kt_encode_number(encoder, 0, (0 - encoder->item_len) % 4);
	kt_store_le(crc, encoder->item_crc, sizeof(crc));
	kt_encode_bytes(encoder, crc, sizeof(crc));
	encoder->crc = kt_checksum(encoder->crc, crc, sizeof(crc));
	encoder->len += encoder->item_len;
}

void kt_encode_item(struct kt_encoder *encoder, enum kt_item_type type, const void *bytes,
		    size_t len)
{
	kt_encode_open(encoder, type, len);
	kt_encode_bytes(encoder, bytes, len);
	kt_encode_close(encoder);
}

void kt_encode_end(struct kt_encoder *encoder)
{
	kt_encode_open(encoder, KT_ITEM_END, END_PAYLOAD);
	kt_encode_number(encoder, encoder->flags, 4);
	kt_encode_number(encoder, encoder->crc, 4);
	kt_encode_close(encoder);
}
