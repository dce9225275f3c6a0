/* The session, run control, and the table of requests. */
#include "remote/request.h"

void kt_remote_init(struct kt_remote *server, const struct kt_remote_ops *ops,
		    const struct kt_remote_machine *machine, void *context, char *buffer,
		    size_t size)
{
	*server = (struct kt_remote){ .ops = ops, .machine = machine, .context = context };
	server->in.packet.data = buffer;
	server->reply.data = buffer + size / 2;
	server->in.packet.size = server->reply.size = size / 2;
}

static void send_reply(struct kt_remote *server)
{
	kt_packet_send(&server->reply, server->ops->send, server->context);
}

static void send_text(struct kt_remote *server, const char *text)
{
	kt_packet_clear(&server->reply);
	kt_packet_put_text(&server->reply, text);
	send_reply(server);
}

bool kt_remote_feed(struct kt_remote *server, uint8_t byte)
{
	/* A waiting client sends no packet, so noise that began one must not hide its Ctrl-C. */
	if (byte == KT_PACKET_INTERRUPT && server->client_waits)
		return server->interrupt_waits = true;

	switch (kt_packet_feed(&server->in, byte)) {
	case KT_PACKET_READY:
		server->ops->send(server->context, "+", 1);
		server->client_waits = false;
		server->request_waits = true;
		return true;
	case KT_PACKET_CORRUPT:
		server->ops->send(server->context, "-", 1);
		return false;
	case KT_PACKET_BREAK: /* It crossed a stop reply, and the client will not send it again. */
		server->interrupt_waits = true;
		return false;
	case KT_PACKET_RESEND:
		if (server->stop.thread && !server->client_waits)
			send_reply(server);
		return false;
	default:
		return false;
	}
}

static enum kt_request_result stop_reason(struct kt_remote *server, struct kt_scan *args)
{
	struct kt_packet *reply = &server->reply;

	(void)args;
	kt_packet_put_char(reply, 'T');
	kt_packet_put_hex(reply, &(uint8_t){ server->stop.signal }, 1);
	kt_packet_put_text(reply, "thread:");
	kt_packet_put_number(reply, server->stop.thread);
	kt_packet_put_char(reply, ';');
	if (server->stop.at_breakpoint && server->client_knows_swbreak)
		kt_packet_put_text(reply, "swbreak:;");
	return KT_REQUEST_DATA;
}

void kt_remote_stopped(struct kt_remote *server, struct kt_remote_stop stop)
{
	server->stop = stop;
	server->reg_thread = stop.thread;
	if (!server->client_waits)
		return;
	server->client_waits = false;
	server->interrupt_waits &= stop.signal != KT_REMOTE_SIGINT;
	kt_packet_clear(&server->reply);
	stop_reason(server, NULL);
	send_reply(server);
}

static void reset(struct kt_remote *server)
{
	server->ops->reset(server->context);
	server->stop.at_breakpoint = false;
	server->reg_thread = server->stop.thread;
	server->resume_thread = 0;
	server->interrupt_waits = server->client_knows_swbreak = false;
}

/* Every client opens with this, and the one before may have died without a word. */
static enum kt_request_result supported(struct kt_remote *server, struct kt_scan *args)
{
	reset(server);
	while (args->at < args->end)
		if (kt_scan_accept(args, "swbreak+"))
			server->client_knows_swbreak = true;
		else
			args->at++;
	kt_packet_put_text(&server->reply, "PacketSize=");
	kt_packet_put_number(&server->reply, server->in.packet.size);
	kt_packet_put_text(&server->reply, ";qXfer:features:read+;qXfer:threads:read+;swbreak+");
	return KT_REQUEST_DATA;
}

static enum kt_request_result detach(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	reset(server);
	return KT_REQUEST_DETACH;
}

static enum kt_request_result kill_target(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	reset(server);
	return KT_REQUEST_KILL;
}

/* 0 means any thread. */
static uint64_t scan_thread(struct kt_scan *args)
{
	return kt_scan_accept(args, "-1") ? KT_REMOTE_ALL_THREADS : kt_scan_number(args);
}

static bool names_one_thread(uint64_t id)
{
	return id && id != KT_REMOTE_ALL_THREADS;
}

static enum kt_request_result choose_reg_thread(struct kt_remote *server, struct kt_scan *args)
{
	uint64_t id = scan_thread(args);

	if (!names_one_thread(id))
		id = server->stop.thread;
	if (!kt_scan_done(args) || !server->ops->select_thread(server->context, id))
		return KT_REQUEST_ERROR;
	server->reg_thread = id;
	return KT_REQUEST_OK;
}

static enum kt_request_result choose_resume_thread(struct kt_remote *server, struct kt_scan *args)
{
	uint64_t id = scan_thread(args);

	if (!kt_scan_done(args))
		return KT_REQUEST_ERROR;
	server->resume_thread = id;
	return KT_REQUEST_OK;
}

static enum kt_request_result thread_alive(struct kt_remote *server, struct kt_scan *args)
{
	uint64_t id = scan_thread(args);

	return kt_request_ok_if(kt_scan_done(args) &&
				server->ops->select_thread(server->context, id));
}

static enum kt_request_result report_thread(struct kt_remote *server, struct kt_scan *args)
{
	if (kt_scan_done(args)) { /* qCRC starts the same way. */
		kt_packet_put_text(&server->reply, "QC");
		kt_packet_put_number(&server->reply, server->stop.thread);
	}
	return KT_REQUEST_DATA;
}

/* Scan c, s, Cxx or Sxx, and return whether it steps. There is nobody to give a signal to. */
static bool scan_action(struct kt_scan *args)
{
	uint8_t signal;
	bool step = kt_scan_accept(args, "S");

	if (step || kt_scan_accept(args, "C"))
		kt_scan_hex(args, &signal, 1);
	else if (!(step = kt_scan_accept(args, "s")))
		kt_scan_expect(args, "c");
	return step;
}

/* Run as planned, or else report that the thread was interrupted at once. An error would not do:
 * gdb answers one during `next` by stepping again, for ever. */
static enum kt_request_result resume_or_stop(struct kt_remote *server, uint64_t id, bool planned)
{
	static const char refusal[] =
		"That thread cannot run by itself now; it may not be on a CPU.\n";

	if (planned && !server->interrupt_waits && server->ops->resume(server->context))
		return KT_REQUEST_RESUME;
	if (!server->interrupt_waits) {
		kt_packet_put_char(&server->reply, 'O');
		kt_packet_put_hex(&server->reply, refusal, sizeof(refusal) - 1);
		send_reply(server);
		kt_packet_clear(&server->reply);
	}
	if (!names_one_thread(id) || !server->ops->select_thread(server->context, id))
		id = server->stop.thread;
	server->interrupt_waits = false;
	kt_remote_stopped(server, (struct kt_remote_stop){ id, KT_REMOTE_SIGINT, false });
	return stop_reason(server, NULL);
}

static enum kt_request_result resume_threads(struct kt_remote *server, struct kt_scan *args)
{
	uint64_t first_id = 0;
	bool planned = true;

	do {
		kt_scan_expect(args, ";");
		bool step = scan_action(args);
		uint64_t id = kt_scan_accept(args, ":") ? scan_thread(args) : KT_REMOTE_ALL_THREADS;

		if (args->bad)
			return KT_REQUEST_ERROR;
		if (!id || (step && !names_one_thread(id)))
			id = server->stop.thread;
		planned = planned && server->ops->plan(server->context, !first_id, id, step);
		first_id = first_id ? first_id : id;
	} while (!kt_scan_done(args));
	return resume_or_stop(server, first_id, planned);
}

/* The requests from before vCont. The action is the request's own name. */
static enum kt_request_result resume_simply(struct kt_remote *server, struct kt_scan *args)
{
	uint64_t id = server->resume_thread;

	args->at--;
	bool step = scan_action(args);

	if (!kt_scan_done(args))
		return KT_REQUEST_ERROR;
	if (!names_one_thread(id))
		id = step ? server->reg_thread : KT_REMOTE_ALL_THREADS;
	return resume_or_stop(server, id, server->ops->plan(server->context, true, id, step));
}

static enum kt_request_result resume_actions(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	kt_packet_put_text(&server->reply, "vCont;c;C;s;S");
	return KT_REQUEST_DATA;
}

/* "We attached to it", so that a client that quits detaches and does not kill. */
static enum kt_request_result attached(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	kt_packet_put_char(&server->reply, '1');
	return KT_REQUEST_DATA;
}

/* The first name that begins the request wins. */
static const struct {
	const char *name;
	kt_request_fn *handle;
} requests[] = {
	{ "m", kt_request_read_memory },
	{ "M", kt_request_write_memory },
	{ "g", kt_request_read_regs },
	{ "G", kt_request_write_regs },
	{ "p", kt_request_read_reg },
	{ "P", kt_request_write_reg },
	{ "Z0,", kt_request_insert_breakpoint },
	{ "z0,", kt_request_remove_breakpoint },
	{ "?", stop_reason },
	{ "Hg", choose_reg_thread },
	{ "Hc", choose_resume_thread },
	{ "T", thread_alive },
	{ "vCont?", resume_actions },
	{ "vCont", resume_threads },
	{ "c", resume_simply },
	{ "C", resume_simply },
	{ "s", resume_simply },
	{ "S", resume_simply },
	{ "D", detach },
	{ "k", kill_target },
	{ "vKill", kill_target },
	{ "qSupported", supported },
	{ "qAttached", attached },
	{ "qC", report_thread },
	{ "qfThreadInfo", kt_request_first_threads },
	{ "qsThreadInfo", kt_request_more_threads },
	{ "qXfer:features:read:", kt_request_features },
	{ "qXfer:threads:read:", kt_request_threads_xml },
};

static enum kt_request_result dispatch(struct kt_remote *server)
{
	const struct kt_packet *request = &server->in.packet;
	struct kt_scan args = { .at = request->data, .end = request->data + request->len };

	if (request->overflowed)
		return KT_REQUEST_ERROR;
	for (size_t i = 0; i < sizeof(requests) / sizeof(*requests); i++)
		if (kt_scan_accept(&args, requests[i].name))
			return requests[i].handle(server, &args);
	return KT_REQUEST_DATA;
}

enum kt_remote_outcome kt_remote_answer(struct kt_remote *server)
{
	server->request_waits = false;
	kt_packet_clear(&server->reply);

	enum kt_request_result result = dispatch(server);

	switch (server->reply.overflowed ? KT_REQUEST_ERROR : result) {
	case KT_REQUEST_DATA:
		send_reply(server);
		break;
	case KT_REQUEST_OK:
		send_text(server, "OK");
		break;
	case KT_REQUEST_ERROR:
		kt_remote_refuse(server);
		break;
	case KT_REQUEST_RESUME:
		server->client_waits = true;
		return KT_REMOTE_RESUME;
	case KT_REQUEST_DETACH:
		send_text(server, "OK");
		return KT_REMOTE_DETACH;
	case KT_REQUEST_KILL:
		send_text(server, server->in.packet.data[0] == 'k' ? "X09" : "OK");
		return KT_REMOTE_KILL;
	}
	return KT_REMOTE_STAY;
}

void kt_remote_refuse(struct kt_remote *server)
{
	send_text(server, "E01");
}
