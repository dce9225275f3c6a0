#include "inspect/source/live/link.h"

#include <errno.h>
#include <fcntl.h>
#include <kt/abi/service.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect/base/text.h"
#include "inspect/source/live/lease.h"
#include "inspect/source/live/socket.h"
#include "remote/packet.h"

#define MAX_PACKET 65536
#define MAX_REPLY (16 << 20)
#define MAX_TRIES 8
#define GREETING_MS 1000 /* after which it is sent again */
#define GRACE_MS 1000    /* for a reply after Ctrl-C, so that the line is left in order */
#define RUN_BIAS 29
#define CHOOSE_PHYSICAL "$" KTI_PHYSICAL_MODE "1#77"
#define CHOOSE_VIRTUAL "$" KTI_PHYSICAL_MODE "0#76"

struct link {
	struct kti_link public;
	char *address;
	int timeout_ms;
	int fd;
	bool is_silent, owes_ack;
	volatile sig_atomic_t awaits_reply;
	struct kti_lease lease;
	struct kti_error *failure;
	struct link *volatile next;

	struct kt_packet_reader reader;
	char packet[MAX_PACKET];
	uint8_t input[MAX_PACKET];
	size_t input_at, input_len;
	struct kti_arena arena; /* for one request */
};

typedef KTI_VECTOR(char) bytes;

static struct link *volatile links;

static struct kti_error *send_text(struct link *link, const char *text)
{
	return kti_lease_touch(&link->lease) &&
			       kti_send_all(link->fd, text, strlen(text), link->timeout_ms)
		       ? NULL
		       : kti_error(KTI_EFAILED, "the link was closed");
}

/* An acknowledgement goes with the next request, which saves the target a wake-up. */
static struct kti_error *send_between(struct link *link, const char *before, const char *request,
				      const char *after)
{
	const char *ack = link->owes_ack ? "+" : "";
	uint8_t sum = 0;

	for (const char *at = request; *at; at++)
		sum += (uint8_t)*at;
	link->owes_ack = false;
	return send_text(link, kti_arena_format(&link->arena, "%s%s$%s#%02x%s", ack, before,
						request, sum, after));
}

static struct kti_error *send_request(struct link *link, const char *request)
{
	return send_between(link, "", request, "");
}

/* Leaves the input empty if the deadline passes. Ctrl-C brings that forward. */
static struct kti_error *fill(struct link *link, int64_t *deadline, int grace_ms)
{
	link->input_at = link->input_len = 0;
	if (link->owes_ack)
		KTI_TRY(send_text(link, "+"));
	link->owes_ack = false;
	for (int64_t now; !link->lease.has_lapsed && (now = kti_now_ms()) < *deadline;) {
		if (kti_interrupted)
			*deadline = KTI_MIN(*deadline, now + grace_ms);
		if (poll(&(struct pollfd){ link->fd, POLLIN, 0 }, 1,
			 (int)KTI_MIN(*deadline - now, GRACE_MS)) <= 0)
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
			KTI_TRY(send_request(link,
					     kti_arena_format(&link->arena, KT_LEASE_GREETING "%x",
							      KTI_LEASE_MS)));
		}
		KTI_TRY(receive(link, NULL, KTI_MIN(again, end), 0, &reply));
	}
	if (strstr((const char *)reply.at, KT_LEASE_FEATURE))
		kti_lease_begin(&link->lease, link->fd);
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

static struct kti_error *await_reply(struct link *link, const char *request,
				     struct kti_cursor *reply)
{
	bytes printed = { 0 };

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

static struct kti_error *exchange(struct link *link, const char *request, struct kti_cursor *reply)
{
	KTI_TRY(send_request(link, request));
	KTI_TRY(await_reply(link, request, reply));
	if (link->lease.is_held && !strcmp((const char *)reply->at, KT_LEASE_LAPSED))
		link->lease.has_lapsed = true;
	return NULL;
}

/* QEMU obeys all of one write, even if its client is gone by then. */
static struct kti_error *exchange_physical(struct link *link, const char *request,
					   struct kti_cursor *reply)
{
	struct kti_cursor chosen, undone;

	KTI_TRY(send_between(link, CHOOSE_PHYSICAL, request, CHOOSE_VIRTUAL));
	KTI_TRY(await_reply(link, request, &chosen));
	KTI_TRY(await_reply(link, request, reply));
	KTI_TRY(await_reply(link, request, &undone));
	link->public.is_physical = false;
	return strcmp((const char *)chosen.at, "OK")
		       ? kti_error(KTI_EFAILED, "this server does not give physical memory")
		       : NULL;
}

static struct kti_error *failure_of(struct link *link)
{
	if (!link->lease.has_lapsed)
		return kti_error_copy(link->failure);
	return kti_error(KTI_EFAILED,
			 "the kernel ran on while ktinspect was suspended or the link was held up, "
			 "so the rest would be of another moment; run the command again");
}

static struct kti_error *ask_by(__typeof__(exchange) *way, struct link *link, const char *request,
				struct kti_cursor *reply)
{
	kti_arena_reset(&link->arena);
	link->awaits_reply = true;
	if (!link->failure && link->fd < 0)
		link->failure = greet(link);
	if (!link->failure)
		link->failure = way(link, request, reply);
	link->awaits_reply = false;
	return failure_of(link);
}

static struct kti_error *ask(struct kti_link *link, const char *request, struct kti_cursor *reply)
{
	return ask_by(exchange, (struct link *)link, request, reply);
}

static struct kti_error *ask_physical(struct kti_link *link, const char *request,
				      struct kti_cursor *reply)
{
	return ask_by(exchange_physical, (struct link *)link, request, reply);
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

/* While the kernel runs, the process can be suspended at no cost. */
static struct kti_error *idle(struct link *link, int ms, struct kti_chore meanwhile, bool *stopped)
{
	sigset_t suspension, usual;

	sigemptyset(&suspension);
	sigaddset(&suspension, SIGTSTP);
	link->lease.is_paused = true;
	sigprocmask(SIG_UNBLOCK, &suspension, &usual);
	if (meanwhile.run)
		meanwhile.run(meanwhile.arg);

	struct kti_error *err = await_stop(link, ms, 0, stopped);

	sigprocmask(SIG_SETMASK, &usual, NULL);
	kti_lease_touch(&link->lease);
	link->lease.is_paused = false;
	return err;
}

static struct kti_error *run_for(struct link *link, int ms, struct kti_chore meanwhile)
{
	bool stopped = false;

	KTI_TRY(send_request(link, "vCont;c"));
	KTI_TRY(idle(link, ms, meanwhile, &stopped));
	if (stopped)
		return NULL;
	KTI_TRY(send_text(link, (char[]){ KT_PACKET_INTERRUPT, 0 }));
	KTI_TRY(await_stop(link, link->timeout_ms, GRACE_MS, &stopped));
	return stopped ? NULL : silence(link, ": the kernel or the link is dead");
}

static struct kti_error *run(struct kti_link *public, int ms, struct kti_chore meanwhile)
{
	struct link *link = (struct link *)public;

	if (!link->failure && link->fd >= 0)
		link->failure = run_for(link, ms, meanwhile);
	return failure_of(link);
}

/* Closing at once could lose what the target has not read yet. A signal handler may call this. */
static bool is_obeyed(const struct link *link, const char *packet, const char *reply, int ms)
{
	int64_t deadline = kti_now_ms() + ms;
	const char *due = reply;
	char byte;

	if (!kti_send_all(link->fd, packet, strlen(packet), ms))
		return false;
	while (*due && kti_now_ms() < deadline) {
		if (poll(&(struct pollfd){ link->fd, POLLIN, 0 }, 1, GRACE_MS / 10) <= 0)
			continue;
		if (read(link->fd, &byte, 1) != 1)
			break;
		due = byte == *due ? due + 1 : reply + (byte == *reply);
	}
	return !*due;
}

/* A silent target is told too: it may read our greeting later, and would then stay stopped. Once
 * gdb has been there, QEMU wants the number of a process. */
static bool say_farewell(const struct link *link)
{
	int ms = link->is_silent ? 0 : link->timeout_ms;

	/* Skip the replies that are on their way, since one may be an OK too. */
	if (link->awaits_reply &&
	    !is_obeyed(link, "+$qAttached#8f", "$1#31", KTI_MIN(ms, GRACE_MS)))
		ms = KTI_MIN(ms, GRACE_MS);
	if (link->public.is_physical)
		is_obeyed(link, "+" CHOOSE_VIRTUAL, "$OK#9a", ms);
	return is_obeyed(link, "+$D;1#b0", "$OK#9a", ms);
}

/* One more byte would stop QEMU again, and the code that a signal interrupted may be about to send
 * one. So the descriptor stays open, but leads nowhere. */
static void hang_up(struct link *link)
{
	int nowhere = open("/", O_RDONLY | O_CLOEXEC);

	link->lease.has_lapsed = true;
	say_farewell(link);
	dup3(nowhere, link->fd, O_CLOEXEC);
	close(nowhere);
}

void kti_link_abandon(void)
{
	for (struct link *link = links; link; link = link->next)
		if (link->fd >= 0)
			hang_up(link);
}

void kti_link_suspend(int number)
{
	struct sigaction own;
	sigset_t only;
	int error = errno;

	for (struct link *link = links; link; link = link->next)
		if (link->fd >= 0 && !link->lease.is_paused && !link->public.is_dump)
			hang_up(link);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, &own);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	sigaction(number, &own, NULL);
	errno = error;
}

static struct kti_error *release(struct kti_link *public)
{
	struct link *link = (struct link *)public;
	bool has_lapsed = link->lease.has_lapsed, runs_on = true;
	int fd = link->fd;

	kti_lease_end(&link->lease);
	if (fd >= 0) {
		runs_on = say_farewell(link) || has_lapsed || link->lease.has_lapsed;
		link->fd = -1;
		close(fd);
	}
	kti_error_free(link->failure);
	link->failure = NULL;
	link->is_silent = public->is_physical = false;
	link->lease.has_lapsed = false;
	return runs_on ? NULL
		       : kti_error(KTI_EFAILED, "the kernel did not confirm that it runs on");
}

static void close_link(struct kti_link *public)
{
	struct link *link = (struct link *)public, *volatile *at = &links;

	kti_error_free(release(public));
	while (*at != link)
		at = &(*at)->next;
	*at = link->next;
	kti_arena_free(&link->arena);
	free(link->address);
	free(link);
}

struct kti_link *kti_link_new(const char *address, int timeout_ms)
{
	struct link *link = kti_alloc(1, sizeof(*link));

	link->public = (struct kti_link){ .ask = ask,
					  .ask_physical = ask_physical,
					  .run = run,
					  .release = release,
					  .close = close_link };
	link->address = kti_format("%s", address);
	link->timeout_ms = timeout_ms;
	link->fd = -1;
	link->next = links;
	links = link;
	return &link->public;
}
