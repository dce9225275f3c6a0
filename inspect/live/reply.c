#include "inspect/live/reply.h"

#include <string.h>

#define RUN_BIAS 29

struct kti_cursor kti_reply_of_text(kti_reply_text *text, struct kti_arena *arena)
{
	*KTI_PUSH(arena, text) = '\0';
	return (struct kti_cursor){ .at = (uint8_t *)text->items, .left = text->count - 1 };
}

struct kti_cursor kti_reply_of(const struct kt_packet *packet, struct kti_arena *arena)
{
	const char *star = memchr(packet->data, '*', packet->len);
	kti_reply_text body = { .room = packet->len + 1 };

	body.items = kti_arena_alloc(arena, body.room, 1);
	body.count = (size_t)((star ? star : packet->data + packet->len) - packet->data);
	memcpy(body.items, packet->data, body.count);
	for (size_t i = body.count; i < packet->len; i++) {
		bool is_run = packet->data[i] == '*' && body.count && i + 1 < packet->len;
		char byte = *(is_run ? KTI_LAST(&body) : &packet->data[i]);

		for (int count = is_run ? (uint8_t)packet->data[++i] - RUN_BIAS : 1; count > 0;
		     count--)
			*KTI_PUSH(arena, &body) = byte;
	}
	return kti_reply_of_text(&body, arena);
}

bool kti_reply_is_greeting(struct kti_cursor reply)
{
	return *reply.at != 'm' && *reply.at != 'l' && *reply.at != 'b' &&
	       strstr((const char *)reply.at, "PacketSize=");
}

bool kti_reply_is_stop(struct kti_cursor reply)
{
	return reply.left >= 3 && strchr("STWX", *reply.at);
}

bool kti_reply_take_output(struct kti_cursor reply, struct kti_arena *arena,
			   kti_reply_text *printed)
{
	struct kt_scan hex = { (const char *)reply.at + 1, (const char *)reply.at + reply.left,
			       false };

	if (!(reply.left % 2) || *reply.at != 'O')
		return false;
	while (hex.at < hex.end && !hex.bad)
		kt_scan_hex(&hex, KTI_PUSH(arena, printed), 1);
	return true;
}
