/* The session, and the table of the requests that every client needs. */
#include "remote/code.h"
#include "remote/request.h"

KT_STUB_CODE;

#define MAX_RESENDS 32

void kt_remote_send(struct kt_remote *server)
{
	server->awaits_ack = !server->skips_acks;
	kt_packet_send(&server->reply, server->ops->send, server->context);
}

static void send_text(struct kt_remote *server, const char *text)
{
	kt_packet_clear(&server->reply);
	kt_packet_put_text(&server->reply, text);
	server->least_reply = 0;
	kt_remote_send(server);
}

void kt_remote_print(struct kt_remote *server, const char *text, size_t len)
{
	kt_packet_clear(&server->reply);
	kt_packet_put_char(&server->reply, 'O');
	kt_packet_put_hex(&server->reply, text, len);
	kt_remote_send(server);
	kt_packet_clear(&server->reply);
	server->request_hash = 0;
}

static void acknowledge(struct kt_remote *server, const char *sign)
{
	if (!server->skips_acks)
		server->ops->send(server->context, sign, 1);
}

/* Of two notifications, the second is in gdb's buffer if it gives up. The digit after each stands
 * in for a lost one of its checksum, as gdb fails on any other byte there. */
static const char notices[] = KT_PACKET_NOISE_NOTICE "0" KT_PACKET_NOISE_NOTICE "0";

/* lldb would take a notification for a reply. */
static void notify(struct kt_remote *server, const char *text, size_t len)
{
	if (server->is_noisy && !server->client_is_lldb)
		server->ops->send(server->context, text, len);
}

/* gdb may hold a garbled reply, and its requests for that may be lost. It may also be in the middle
 * of one, which a digit or a bad run ends. For a stop reply it waits without limit, and does not
 * ask. */
void kt_remote_remind(struct kt_remote *server)
{
	notify(server, "00*\t", 4);
	notify(server, notices, sizeof(notices) - 1);
	if (server->reply.len && *server->reply.data == 'T')
		kt_remote_send(server);
}

/* The reply is cut to the least after which the client asks for the rest. One that never gets
 * through ends in a notification and silence, which gdb reports as an error. */
static void resend_on_request(struct kt_remote *server)
{
	struct kt_packet *reply = &server->reply;

	server->has_erred = true;
	if (server->resends > MAX_RESENDS)
		return;
	notify(server, notices, sizeof(notices) - 1);
	if (++server->resends > MAX_RESENDS)
		return;
	if (server->least_reply && server->least_reply < reply->len) {
		reply->len = server->least_reply + (reply->data[server->least_reply - 1] == '}');
		if (*reply->data == 'l')
			*reply->data = 'm';
	}
	kt_remote_send(server);
}

/* gdb sends a request again if the acknowledgement is late. To answer both copies would put it one
 * reply behind for good. So a copy gets the last reply with no acknowledgement, which gdb skips. */
static bool is_sent_again(struct kt_remote *server)
{
	const struct kt_packet *request = &server->in.packet;
	uint32_t before = server->request_hash, hash = 0x811c9dc5; /* FNV-1a */

	for (size_t i = 0; i < request->len; i++)
		hash = (hash ^ (uint8_t)request->data[i]) * 0x01000193;
	server->request_hash = hash;
	return server->awaits_ack && hash == before;
}

bool kt_remote_feed(struct kt_remote *server, uint8_t byte)
{
	/* A waiting client sends no packet, so noise that began one must not hide its Ctrl-C. */
	if (byte == KT_PACKET_INTERRUPT && server->client_waits)
		return server->interrupt_waits = true;

	enum kt_packet_event event = kt_packet_feed(&server->in, byte);

	if (event == KT_PACKET_READY && server->is_noisy && is_sent_again(server)) {
		kt_remote_send(server);
		return false;
	}
	server->awaits_ack &= event != KT_PACKET_ACK && event != KT_PACKET_READY;
	server->has_erred |= event == KT_PACKET_CORRUPT;
	if (event == KT_PACKET_READY) {
		acknowledge(server, "+");
		server->client_waits = false;
		server->resends = 0;
		return server->request_waits = server->has_client = true;
	}
	if (event == KT_PACKET_CORRUPT)
		acknowledge(server, "-");
	/* It crossed a stop reply, and the client will not send it again. */
	if (event == KT_PACKET_BREAK)
		server->interrupt_waits = true;
	/* Every client opens with an acknowledgement, so one too many means a new client. */
	if (event == KT_PACKET_ACK && server->skips_acks)
		server->skips_acks--;
	if (event == KT_PACKET_RESEND && (server->has_client || server->awaits_ack) &&
	    !server->client_waits)
		resend_on_request(server);
	return false;
}

void kt_request_put_stop(struct kt_remote *server, const struct kt_remote_stop *stop)
{
	struct kt_packet *reply = &server->reply;

	kt_packet_put_field(reply, "T0", stop->signal);
	kt_packet_put_field(reply, "thread:", stop->thread);
	kt_packet_put_char(reply, ';');
	if (!stop->reason)
		return;
	kt_packet_put_text(reply, stop->reason);
	kt_packet_put_char(reply, ':');
	if (stop->address)
		kt_packet_put_field(reply, "", stop->address);
	kt_packet_put_char(reply, ';');
}

static enum kt_request_result stop_reason(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	kt_request_put_stop(server, &server->stop);
	return KT_REQUEST_DATA;
}

void kt_remote_stopped(struct kt_remote *server, const struct kt_remote_stop *stop)
{
	server->stop = *stop;
	server->reg_thread = stop->thread;
	if (!server->client_waits)
		return;
	server->client_waits = false;
	server->interrupt_waits &= stop->signal != KT_REMOTE_SIGINT;
	kt_packet_clear(&server->reply);
	kt_request_put_stop(server, stop);
	kt_remote_send(server);
}

void kt_remote_reset(struct kt_remote *server)
{
	server->ops->reset(server->context);
	server->stop.reason = NULL;
	server->reg_thread = server->stop.thread;
	server->resume_thread = 0;
	server->interrupt_waits = server->client_is_lldb = server->has_client = server->has_erred =
		false;
}

/* Every client sends this early, and the one before may have died without a word. */
static enum kt_request_result supported(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	kt_remote_reset(server);
	kt_packet_put_field(&server->reply,
			    "qXfer:features:read+;swbreak+;PacketSize=", server->in.packet.size);
	for (size_t i = 0; i < KT_REMOTE_MAX_PARTS; i++) {
		const struct kt_remote_part *part = server->parts[i];

		for (const char *at = part ? part->features : "";
		     *at && !(*at == '|' && server->is_noisy); at++)
			kt_packet_put_char(&server->reply, (char)(*at == '|' ? ';' : *at));
	}
	return KT_REQUEST_DATA;
}

static enum kt_request_result detach(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	kt_remote_reset(server);
	return *server->in.packet.data == 'D' ? KT_REQUEST_DETACH : KT_REQUEST_KILL;
}

/* "We attached to it", so that a client that quits detaches and does not kill. */
static enum kt_request_result attached(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	kt_packet_put_char(&server->reply, '1');
	return KT_REQUEST_DATA;
}

static const struct kt_request requests[] = {
	{ "m", kt_request_read_memory },
	{ "M", kt_request_write_memory },
	{ "g", kt_request_read_regs },
	{ "p", kt_request_read_reg },
	{ "P", kt_request_write_reg },
	{ "Z0,", kt_request_insert_breakpoint },
	{ "z0,", kt_request_remove_breakpoint },
	{ "?", stop_reason },
	{ "H", kt_request_choose_thread },
	{ "T", kt_request_thread_alive },
	{ "vCont", kt_request_resume },
	{ "D", detach },
	{ "k", detach },
	{ "vKill", detach },
	{ "qSupported", supported },
	{ "qAttached", attached },
	{ "qfThreadInfo", kt_request_list_threads },
	{ "qsThreadInfo", kt_request_list_threads },
	{ "qXfer:features:read:target.xml", kt_request_features },
	{ 0 },
};

static enum kt_request_result dispatch(struct kt_remote *server)
{
	const struct kt_packet *packet = &server->in.packet;
	struct kt_scan args = { .at = packet->data, .end = packet->data + packet->len };

	if (packet->overflowed)
		return KT_REQUEST_ERROR;
	for (size_t i = 0; i <= KT_REMOTE_MAX_PARTS; i++) {
		if (i < KT_REMOTE_MAX_PARTS && !server->parts[i])
			continue;
		for (const struct kt_request *request =
			     i < KT_REMOTE_MAX_PARTS ? server->parts[i]->requests : requests;
		     request->name; request++)
			if (kt_scan_accept(&args, request->name))
				return request->handle(server, &args);
	}
	return KT_REQUEST_DATA;
}

enum kt_remote_outcome kt_remote_answer(struct kt_remote *server)
{
	server->request_waits = false;
	server->least_reply = 0;
	kt_packet_clear(&server->reply);

	enum kt_request_result result = dispatch(server);

	/* If the first was lost, gdb would skip the stop reply and resume once more. */
	if (result == KT_REQUEST_RESUME && server->is_noisy && !server->client_is_lldb)
		acknowledge(server, "+");
	if (result == KT_REQUEST_ERROR || server->reply.overflowed)
		kt_remote_refuse(server);
	else if (result == KT_REQUEST_DATA)
		kt_remote_send(server);
	else if (result == KT_REQUEST_RESUME)
		server->client_waits = true;
	else
		send_text(server, *server->in.packet.data == 'k' ? "X09" : "OK");
	return result < KT_REQUEST_OK ? (enum kt_remote_outcome)result : KT_REMOTE_STAY;
}

void kt_remote_refuse(struct kt_remote *server)
{
	send_text(server, "E01");
}
