#include "inspect/command/trace/protobuf.h"

#include <string.h>

#include "inspect/base/text.h"

#define MAX_VARINT 10

enum wire_type {
	VARINT = 0,
	DELIMITED = 2,
};

static void make_room(struct kti_proto *out, size_t more)
{
	if (out->len + more > out->room)
		out->bytes = kti_realloc(out->bytes, out->room = 2 * (out->len + more));
}

static size_t encode(uint8_t bytes[MAX_VARINT], uint64_t number)
{
	size_t len = 0;

	for (; number > 0x7f; number >>= 7)
		bytes[len++] = (uint8_t)(number | 0x80);
	bytes[len] = (uint8_t)number;
	return len + 1;
}

static void put(struct kti_proto *out, unsigned field, enum wire_type type, uint64_t number)
{
	make_room(out, (size_t)2 * MAX_VARINT);
	out->len += encode(out->bytes + out->len, (uint64_t)field << 3 | type);
	out->len += encode(out->bytes + out->len, number);
}

void kti_proto_number(struct kti_proto *out, unsigned field, uint64_t number)
{
	put(out, field, VARINT, number);
}

void kti_proto_text(struct kti_proto *out, unsigned field, const char *text)
{
	if (!text)
		return;

	size_t left = strlen(text);

	put(out, field, DELIMITED, left);
	make_room(out, left);
	for (size_t len; left; text += len, left -= len, out->len += len) {
		len = kti_utf8_decode(text, left, &(uint32_t){ 0 });
		memcpy(out->bytes + out->len, len ? text : "?", len ? len : 1);
		len += !len;
	}
}

size_t kti_proto_begin(struct kti_proto *out, unsigned field)
{
	put(out, field, DELIMITED, 0);
	return out->len;
}

/* kti_proto_begin left one byte for the length. A longer message is moved to make room. */
void kti_proto_end(struct kti_proto *out, size_t begun)
{
	uint8_t length[MAX_VARINT];
	size_t more = encode(length, out->len - begun) - 1;

	make_room(out, more);
	memmove(out->bytes + begun + more, out->bytes + begun, out->len - begun);
	memcpy(out->bytes + begun - 1, length, more + 1);
	out->len += more;
}
