#include "inspect/source/live/link.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect/base/text.h"
#include "inspect/source/live/socket.h"
#include "remote/packet.h"

#define MAX_PACKET 65536
#define MAX_REPLY (16 << 20)
#define MAX_TRIES 8
#define GREETING_MS 1000 /* after which it is sent again */
#define GRACE_MS 1000    /* for a reply after Ctrl-C, so that the line is left in order */
#define RUN_BIAS 29

struct link {
	struct kti_link public;
	char *address;
	int timeout_ms;
	int fd;
	bool is_silent, owes_ack;
	struct kti_error *failure;

	struct kt_packet_reader reader;
	char packet[MAX_PACKET];
	uint8_t input[MAX_PACKET];
	size_t input_at, input_len;
	struct kti_arena arena; /* for one request */
};

typedef KTI_VECTOR(char) bytes;

static struct link *volatile connected;

static struct kti_error *send_text(struct link *link, const char *text)
{
	return kti_send_all(link->fd, text, strlen(text), link->timeout_ms)
		       ? NULL
		       : kti_error(KTI_EFAILED, "the link was closed");
}

/* An acknowledgement goes with the next request, which saves the target a wake-up. */
static struct kti_error *send_request(struct link *link, const char *request)
{
	const char *ack = link->owes_ack ? "+" : "";
	uint8_t sum = 0;

	for (const char *at = request; *at; at++)
		sum += (uint8_t)*at;
	link->owes_ack = false;
	return send_text(link, kti_arena_format(&link->arena, "%s$%s#%02x", ack, request, sum));
}

/* Leaves the input empty if the deadline passes. Ctrl-C brings that forward. */
static struct kti_error *fill(struct link *link, int64_t *deadline, int grace_ms)
{
	link->input_at = link->input_len = 0;
	if (link->owes_ack)
		KTI_TRY(send_text(link, "+"));
	link->owes_ack = false;
	for (int64_t now; (now = kti_now_ms()) < *deadline;) {
		if (kti_interrupted)
			*deadline = KTI_MIN(*deadline, now + grace_ms);
		if (poll(&(struct pollfd){ link->fd, POLLIN, 0 }, 1, (int)(*deadline - now)) <= 0)
			continue;

		ssize_t got = read(link->fd, link->input, sizeof(link->input));

		if (got > 0) {
			link->input_len = (size_t)got;
			break;
		}
		if (!got || (errno != EINTR && errno != EAGAIN))
			return kti_error(KTI_EFAILED, "the link was closed");
	}
	return NULL;
}

static struct kti_cursor text_of(struct link *link, bytes *text)
{
	*KTI_PUSH(&link->arena, text) = '\0';
	return (struct kti_cursor){ .at = (uint8_t *)text->items, .left = text->count - 1 };
}

static struct kti_cursor expand(struct link *link)
{
	const struct kt_packet *packet = &link->reader.packet;
	const char *star = memchr(packet->data, '*', packet->len);
	bytes body = { .room = packet->len + 1 };

	body.items = kti_arena_alloc(&link->arena, body.room, 1);
	body.count = (size_t)((star ? star : packet->data + packet->len) - packet->data);
	memcpy(body.items, packet->data, body.count);
	for (size_t i = body.count; i < packet->len; i++) {
		bool is_run = packet->data[i] == '*' && body.count && i + 1 < packet->len;
		char byte = *(is_run ? KTI_LAST(&body) : &packet->data[i]);

		for (int count = is_run ? (uint8_t)packet->data[++i] - RUN_BIAS : 1; count > 0;
		     count--)
			*KTI_PUSH(&link->arena, &body) = byte;
	}
	return text_of(link, &body);
}

/* `reply->at` is NULL if none comes in time. Bytes of a packet extend the time, for a slow line.
 * A `request` that is not NULL is sent again if the target asks for that. */
static struct kti_error *receive(struct link *link, const char *request, int64_t deadline,
				 int grace_ms, struct kti_cursor *reply)
{
	bool is_taken = !request;

	*reply = (struct kti_cursor){ 0 };
	for (int tries = 0; tries < MAX_TRIES;) {
		if (link->input_at == link->input_len) {
			if (request && link->reader.state && !link->reader.packet.overflowed)
				deadline = KTI_MAX(deadline, kti_now_ms() + GREETING_MS);
			KTI_TRY(fill(link, &deadline, grace_ms));
			if (!link->input_len)
				return NULL;
		}

		enum kt_packet_event event =
			kt_packet_feed(&link->reader, link->input[link->input_at++]);

		if (event == KT_PACKET_READY && !link->reader.packet.overflowed) {
			link->owes_ack = true;
			*reply = expand(link);
			return NULL;
		}
		if (event == KT_PACKET_CORRUPT && request)
			KTI_TRY(send_text(link, "-"));
		if (event == KT_PACKET_RESEND && !is_taken)
			KTI_TRY(send_request(link, request));
		is_taken |= event == KT_PACKET_ACK;
		tries += request && (event == KT_PACKET_CORRUPT || event == KT_PACKET_RESEND);
	}
	return kti_error(KTI_EFAILED, "the line garbles every packet; is its speed right?");
}

static bool is_greeting(struct kti_cursor reply)
{
	return reply.at && *reply.at != 'm' && *reply.at != 'l' && *reply.at != 'b' &&
	       strstr((const char *)reply.at, "PacketSize=");
}

static struct kti_error *silence(struct link *link, const char *advice)
{
	link->is_silent = true;
	KTI_TRY(kti_check_interrupt());
	return kti_error(KTI_EFAILED, "no answer in %g s%s", link->timeout_ms / 1000.0, advice);
}

/* The line may hold console text, or a reply to a client that died. */
static struct kti_error *greet(struct link *link)
{
	struct kti_cursor reply = { 0 };

	KTI_TRY(kti_error_wrap(kti_connect(link->address, link->timeout_ms, &link->fd),
			       "cannot connect"));
	connected = link;
	link->reader =
		(struct kt_packet_reader){ .packet = { .data = link->packet, .size = MAX_PACKET } };
	link->input_at = link->input_len = 0;
	for (int64_t end = kti_now_ms() + link->timeout_ms, again = 0; !is_greeting(reply);) {
		if (kti_now_ms() >= end || kti_interrupted)
			return silence(link,
				       ": is the kernel running with its stub on, and no "
				       "other debugger attached? --link-timeout waits longer");
		if (kti_now_ms() >= again) {
			again = kti_now_ms() + GREETING_MS;
			link->owes_ack = true;
			KTI_TRY(send_request(link, "qSupported"));
		}
		KTI_TRY(receive(link, NULL, KTI_MIN(again, end), 0, &reply));
	}
	return NULL;
}

static bool is_output(struct kti_cursor reply)
{
	return reply.left % 2 && *reply.at == 'O';
}

static bool is_stop(struct kti_cursor reply)
{
	return reply.left >= 3 && strchr("STWX", *reply.at);
}

static struct kti_error *exchange(struct link *link, const char *request, struct kti_cursor *reply)
{
	bytes printed = { 0 };

	KTI_TRY(send_request(link, request));
	for (int64_t deadline = kti_now_ms() + link->timeout_ms; printed.count < MAX_REPLY;) {
		KTI_TRY(receive(link, request, deadline, GRACE_MS, reply));
		if (!reply->at)
			break;
		if (is_output(*reply)) {
			struct kt_scan hex = { (const char *)reply->at + 1,
					       (const char *)reply->at + reply->left, false };

			while (hex.at < hex.end && !hex.bad)
				kt_scan_hex(&hex, KTI_PUSH(&link->arena, &printed), 1);
		} else if (!is_stop(*reply) &&
			   (!is_greeting(*reply) || kti_after(request, "qSupported"))) {
			*reply = kti_after(request, "qRcmd,") ? text_of(link, &printed) : *reply;
			return NULL;
		}
	}
	return silence(link, ": the kernel or the link is dead");
}

static struct kti_error *ask(struct kti_link *public, const char *request, struct kti_cursor *reply)
{
	struct link *link = (struct link *)public;

	kti_arena_reset(&link->arena);
	if (!link->failure && link->fd < 0)
		link->failure = greet(link);
	if (!link->failure)
		link->failure = exchange(link, request, reply);
	return kti_error_copy(link->failure);
}

static struct kti_error *await_stop(struct link *link, int ms, int grace_ms, bool *stopped)
{
	struct kti_cursor reply;
	int64_t deadline = kti_now_ms() + ms;

	do {
		kti_arena_reset(&link->arena);
		KTI_TRY(receive(link, NULL, deadline, grace_ms, &reply));
	} while (reply.at && !is_stop(reply) && kti_now_ms() < deadline);
	*stopped = reply.at && is_stop(reply);
	link->public.has_died = *stopped && (kti_after((const char *)reply.at, "T06") ||
					     kti_after((const char *)reply.at, "T0b"));
	return NULL;
}

static struct kti_error *run_for(struct link *link, int ms)
{
	bool stopped = false;

	KTI_TRY(send_request(link, "vCont;c"));
	KTI_TRY(await_stop(link, ms, 0, &stopped));
	if (stopped)
		return NULL;
	KTI_TRY(send_text(link, (char[]){ KT_PACKET_INTERRUPT, 0 }));
	KTI_TRY(await_stop(link, link->timeout_ms, GRACE_MS, &stopped));
	return stopped ? NULL : silence(link, ": the kernel or the link is dead");
}

static struct kti_error *run(struct kti_link *public, int ms)
{
	struct link *link = (struct link *)public;

	if (!link->failure && link->fd >= 0)
		link->failure = run_for(link, ms);
	return kti_error_copy(link->failure);
}

/* Closing at once could lose what the target has not read yet. A signal handler may call this. */
static bool is_obeyed(const struct link *link, const char *packet, int ms)
{
	const uint32_t ok = 'K' << 24 | '#' << 16 | '9' << 8 | 'a';
	int64_t deadline = kti_now_ms() + ms;
	uint32_t recent = 0;
	uint8_t byte;

	if (!kti_send_all(link->fd, packet, strlen(packet), ms))
		return false;
	while (recent != ok && kti_now_ms() < deadline) {
		if (poll(&(struct pollfd){ link->fd, POLLIN, 0 }, 1, GRACE_MS / 10) <= 0)
			continue;
		if (read(link->fd, &byte, 1) != 1)
			break;
		recent = recent << 8 | byte;
	}
	return recent == ok;
}

/* A silent target is told too: it may read our greeting later, and would then stay stopped. Once
 * gdb has been there, QEMU wants the number of a process. */
static bool say_farewell(const struct link *link)
{
	int ms = link->is_silent ? 0 : link->timeout_ms;

	if (link->public.is_physical)
		is_obeyed(link, "+$" KTI_PHYSICAL_MODE "0#76", ms);
	return is_obeyed(link, "+$D;1#b0", ms);
}

void kti_link_abandon(void)
{
	if (connected)
		say_farewell(connected);
}

static struct kti_error *release(struct kti_link *public)
{
	struct link *link = (struct link *)public;
	struct kti_error *err = NULL;

	if (link->fd >= 0) {
		if (!say_farewell(link))
			err = kti_error(KTI_EFAILED, "the kernel did not confirm that it runs on");
		connected = connected == link ? NULL : connected;
		close(link->fd);
	}
	kti_error_free(link->failure);
	link->failure = NULL;
	link->fd = -1;
	link->is_silent = public->is_physical = false;
	return err;
}

static void close_link(struct kti_link *public)
{
	struct link *link = (struct link *)public;

	kti_error_free(release(public));
	kti_arena_free(&link->arena);
	free(link->address);
	free(link);
}

struct kti_link *kti_link_new(const char *address, int timeout_ms)
{
	struct link *link = kti_alloc(1, sizeof(*link));

	link->public = (struct kti_link){
		.ask = ask, .run = run, .release = release, .close = close_link
	};
	link->address = kti_format("%s", address);
	link->timeout_ms = timeout_ms;
	link->fd = -1;
	return &link->public;
}
