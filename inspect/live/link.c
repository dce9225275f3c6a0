#include "inspect/live/link.h"

#include <errno.h>
#include <fcntl.h>
#include <kt/abi/service.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect/base/text.h"
#include "inspect/live/lease.h"
#include "inspect/live/relay.h"
#include "inspect/live/reply.h"
#include "inspect/live/socket.h"

#define MAX_PACKET 65536
#define MAX_REPLY (16 << 20)
#define MAX_TRIES 8
#define GREETING_MS 1000 /* after which it is sent again */
#define GRACE_MS 1000    /* for a reply after Ctrl-C, so that the line is left in order */
#define SILENCE_MS 500   /* after which a byte is taken to be lost */
#define RESUME "vCont;c"
#define DETACH "+$D;1#b0"
/* Two requests that change nothing, and whose replies are like no others. */
#define PROBE "qAttached"
#define PROBE_REPLY "1"
#define FENCE "vCont?"
#define FENCE_REPLY "vCont"
#define CHOOSE_PHYSICAL "$" KTI_PHYSICAL_MODE "1#77"
#define CHOOSE_VIRTUAL "$" KTI_PHYSICAL_MODE "0#76"

/* The request whose reply is awaited. */
struct pending {
	const char *request; /* NULL during the greeting */
	bool is_taken;       /* The target has acknowledged it. */
	bool ends_at_ack;    /* and no reply is needed yet */
	bool is_broken;      /* Part of a packet has come, and no more. */
	bool is_probed;      /* PROBE has followed it, and is not answered yet. */
	bool is_resent;      /* It has followed that PROBE again. */
	bool may_repeat;     /* More than one reply may come. */
};

struct link {
	struct kti_link public;
	char *address;
	int timeout_ms;
	int fd;
	bool is_silent, owes_ack, is_libkt;
	struct pending pending;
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

static struct kti_error *begin(struct link *link, const char *request)
{
	link->pending = (struct pending){ .request = request };
	return send_request(link, request);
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

static struct kti_error *ask_for_reply(struct link *link)
{
	link->pending.is_broken = false;
	link->pending.may_repeat = true;
	link->reader.state = 0;
	return send_text(link, "-");
}

static struct kti_error *send_again(struct link *link)
{
	struct pending *pending = &link->pending;

	pending->is_taken = pending->is_broken = false;
	pending->is_resent = pending->is_probed;
	pending->may_repeat = true;
	return send_request(link, pending->request);
}

/* A packet that loses its '$' or '#' just ends in silence, as does a target that is slow. A service
 * must not run twice, so PROBE tells them apart: if its reply comes first, the request was lost. */
static struct kti_error *break_silence(struct link *link)
{
	struct pending *pending = &link->pending;

	pending->is_broken |= link->reader.state != 0;
	if (pending->is_taken)
		return pending->is_broken ? ask_for_reply(link) : NULL;
	if (!strcmp(pending->request, RESUME) || !strcmp(pending->request, FENCE))
		return send_again(link);
	if (pending->is_probed)
		return NULL;
	pending->is_probed = pending->may_repeat = true;
	return send_request(link, PROBE);
}

static struct kti_error *take_probe_reply(struct link *link)
{
	struct pending *pending = &link->pending;
	bool is_lost = !pending->is_resent;

	pending->is_probed = pending->is_resent = pending->is_taken = false;
	if (is_lost && pending->is_broken && kti_after(pending->request, KT_SERVICE_REQUEST))
		return kti_error(KTI_EFAILED, "the line lost an answer; run the command again");
	return is_lost ? send_again(link) : NULL;
}

/* Leaves the input empty if the deadline passes. Bytes of a packet extend it, for a slow line.
 * Only libkt is on a line that loses bytes: a silence from any other server is a delay. */
static struct kti_error *await_input(struct link *link, int64_t *deadline, int grace_ms)
{
	const char *request = link->pending.request;

	if (request && link->reader.state && !link->reader.packet.overflowed && grace_ms)
		*deadline = KTI_MAX(*deadline, kti_now_ms() + GREETING_MS);
	for (int64_t pause; request && link->is_libkt && !kti_interrupted &&
			    !link->lease.has_lapsed &&
			    (pause = kti_now_ms() + SILENCE_MS) < *deadline;) {
		KTI_TRY(fill(link, &pause, grace_ms));
		if (link->input_len)
			return NULL;
		if (!kti_interrupted && !link->lease.has_lapsed)
			KTI_TRY(break_silence(link));
	}
	return fill(link, deadline, grace_ms);
}

static bool is_packet(const struct link *link, const char *text)
{
	const struct kt_packet *packet = &link->reader.packet;

	return packet->len == strlen(text) && !memcmp(packet->data, text, packet->len);
}

/* `reply->at` is NULL if none comes in time. */
static struct kti_error *receive(struct link *link, int64_t deadline, int grace_ms,
				 struct kti_cursor *reply)
{
	struct pending *pending = &link->pending;

	*reply = (struct kti_cursor){ 0 };
	for (int tries = 0; tries < MAX_TRIES;) {
		if (pending->is_taken && pending->ends_at_ack)
			return NULL;
		if (link->input_at == link->input_len)
			KTI_TRY(await_input(link, &deadline, grace_ms));
		if (!link->input_len)
			return NULL;

		uint8_t byte = link->input[link->input_at++];
		enum kt_packet_event event = kt_packet_feed(&link->reader, byte);

		link->owes_ack |= event == KT_PACKET_READY;
		if (event == KT_PACKET_READY && pending->is_probed &&
		    is_packet(link, PROBE_REPLY)) {
			KTI_TRY(take_probe_reply(link));
		} else if (event == KT_PACKET_READY && !link->reader.packet.overflowed &&
			   !is_packet(link, KT_PACKET_NOISE)) {
			pending->is_broken = false;
			*reply = kti_reply_of(&link->reader.packet, &link->arena);
			return NULL;
		}
		if (!pending->request)
			continue;
		pending->is_taken |= event == KT_PACKET_ACK && byte == '+';
		pending->is_broken |=
			event == KT_PACKET_CORRUPT || (byte == '#' && !link->reader.state);
		/* Before the acknowledgement, the target's last reply may be another request's. */
		if (event == KT_PACKET_CORRUPT && pending->is_taken)
			KTI_TRY(ask_for_reply(link));
		if (event == KT_PACKET_RESEND && !pending->is_taken)
			KTI_TRY(send_again(link));
		tries += event == KT_PACKET_CORRUPT ||
			 (event == KT_PACKET_RESEND && !pending->is_taken);
	}
	return kti_error(KTI_EFAILED, "the line garbles every packet; is its speed right?");
}

static struct kti_error *silence(struct link *link, const char *advice)
{
	link->is_silent = true;
	KTI_TRY(kti_check_interrupt());
	return kti_error(KTI_EFAILED, "no answer in %g s%s", link->timeout_ms / 1000.0, advice);
}

static struct kti_error *open_line(struct link *link)
{
	const char *udp = kti_after(link->address, "udp:");

	if (!udp)
		return kti_connect(link->address, link->timeout_ms, &link->fd);
	KTI_TRY(kti_connect_udp(udp, &link->fd));
	return kti_relay_start(&link->fd);
}

/* The line may hold console text, or a reply to a client that died. */
static struct kti_error *greet(struct link *link)
{
	struct kti_cursor reply = { 0 };

	KTI_TRY(kti_error_wrap(open_line(link), "cannot connect"));
	link->reader =
		(struct kt_packet_reader){ .packet = { .data = link->packet, .size = MAX_PACKET } };
	link->input_at = link->input_len = 0;
	link->pending = (struct pending){ 0 };
	for (int64_t end = kti_now_ms() + link->timeout_ms, again = 0;
	     !reply.at || !kti_reply_is_greeting(reply);) {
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
		KTI_TRY(receive(link, KTI_MIN(again, end), 0, &reply));
	}
	link->is_libkt = strstr((const char *)reply.at, KT_LEASE_FEATURE);
	if (link->is_libkt)
		kti_lease_begin(&link->lease, link->fd);
	return NULL;
}

/* Whether a reply is left over from an earlier request. */
static bool is_stale(const char *request, struct kti_cursor reply)
{
	bool is_fence = kti_after((const char *)reply.at, FENCE_REPLY);

	if (!strcmp(request, FENCE))
		return !is_fence;
	return is_fence || kti_reply_is_stop(reply) ||
	       !strcmp((const char *)reply.at, PROBE_REPLY) ||
	       (kti_reply_is_greeting(reply) && !kti_after(request, "qSupported"));
}

static struct kti_error *await_reply(struct link *link, struct kti_cursor *reply)
{
	const char *request = link->pending.request;
	kti_reply_text printed = { 0 };

	for (int64_t deadline = kti_now_ms() + link->timeout_ms; printed.count < MAX_REPLY;) {
		KTI_TRY(receive(link, deadline, GRACE_MS, reply));
		if (!reply->at)
			break;
		if (kti_reply_take_output(*reply, &link->arena, &printed))
			continue;
		if (is_stale(request, *reply)) {
			link->pending.is_taken = false;
		} else {
			*reply = kti_after(request, "qRcmd,")
					 ? kti_reply_of_text(&printed, &link->arena)
					 : *reply;
			return NULL;
		}
	}
	return silence(link, ": the kernel or the link is dead");
}

/* Skip the spare replies, which would pass for those of later requests. */
static struct kti_error *settle(struct link *link)
{
	struct kti_cursor reply;

	if (!link->pending.may_repeat)
		return NULL;
	KTI_TRY(begin(link, FENCE));
	return await_reply(link, &reply);
}

static struct kti_error *exchange(struct link *link, const char *request, struct kti_cursor *reply)
{
	KTI_TRY(begin(link, request));
	KTI_TRY(await_reply(link, reply));
	if (link->lease.is_held && !strcmp((const char *)reply->at, KT_LEASE_LAPSED))
		link->lease.has_lapsed = true;
	return settle(link);
}

/* QEMU obeys all of one write, even if its client is gone by then. */
static struct kti_error *exchange_physical(struct link *link, const char *request,
					   struct kti_cursor *reply)
{
	struct kti_cursor chosen, undone;

	link->pending = (struct pending){ .request = request, .is_taken = true };
	KTI_TRY(send_between(link, CHOOSE_PHYSICAL, request, CHOOSE_VIRTUAL));
	KTI_TRY(await_reply(link, &chosen));
	KTI_TRY(await_reply(link, reply));
	KTI_TRY(await_reply(link, &undone));
	link->public.is_physical = false;
	return !chosen.at || strcmp((const char *)chosen.at, "OK") != 0
		       ? kti_error(KTI_EFAILED, "this server does not give physical memory")
		       : settle(link);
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
		KTI_TRY(receive(link, deadline, grace_ms, &reply));
	} while (reply.at && !kti_reply_is_stop(reply) && kti_now_ms() < deadline);
	*stopped = reply.at && kti_reply_is_stop(reply);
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

	struct kti_error *err = *stopped ? NULL : await_stop(link, ms, 0, stopped);

	sigprocmask(SIG_SETMASK, &usual, NULL);
	kti_lease_touch(&link->lease);
	link->lease.is_paused = false;
	return err;
}

static struct kti_error *run_for(struct link *link, int ms, struct kti_chore meanwhile)
{
	bool stopped = false;

	KTI_TRY(begin(link, RESUME));
	link->pending.ends_at_ack = true;
	KTI_TRY(await_stop(link, link->timeout_ms, GRACE_MS, &stopped));
	link->pending.ends_at_ack = false;
	if (!stopped && !link->pending.is_taken)
		return silence(link, ": the kernel or the link is dead");
	KTI_TRY(idle(link, ms, meanwhile, &stopped));
	/* A Ctrl-C has no acknowledgement. One too many would only cut the next run short. */
	for (int tries = 0; tries < 2 && !stopped && !(tries && kti_interrupted); tries++) {
		KTI_TRY(send_text(link, (char[]){ KT_PACKET_INTERRUPT, 0 }));
		KTI_TRY(await_stop(link, link->timeout_ms / 2, GRACE_MS, &stopped));
	}
	return stopped ? settle(link) : silence(link, ": the kernel or the link is dead");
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
	/* The request may be lost. libkt can be told twice, but that would stop QEMU again. */
	for (; link->is_libkt && ms > 2 * GRACE_MS; ms -= GRACE_MS)
		if (is_obeyed(link, DETACH, "$OK#9a", GRACE_MS))
			return true;
	return is_obeyed(link, DETACH, "$OK#9a", ms);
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
