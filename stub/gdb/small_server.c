/* The session, and the fewest requests that gdb can work with. */
#include "remote/code.h"
#include "remote/request.h"
#include "stub/gdb/breakpoint.h"
#include "stub/gdb/small.h"
#include "stub/stop/threads.h"

#if KT_IS_SMALL

KT_STUB_CODE;

#ifndef KT_GDB_PACKET_SIZE
#define KT_GDB_PACKET_SIZE 512
#endif

_Static_assert(KT_GDB_PACKET_SIZE >= 512 && KT_GDB_PACKET_SIZE <= 65536,
	       "KT_GDB_PACKET_SIZE must be from 512 to 65536");

static char request_bytes[KT_GDB_PACKET_SIZE], reply_bytes[KT_GDB_PACKET_SIZE];
static struct kt_packet_reader in = { .packet = { .data = request_bytes,
						  .size = sizeof(request_bytes) } };
static struct kt_packet reply = { .data = reply_bytes, .size = sizeof(reply_bytes) };
static bool request_waits, client_waits;
static uint32_t lone_tid; /* If gdb resumed one thread alone, it aborts on hearing of another. */

/* It lasts for one stop. */
struct session {
	struct kt_scan args;
	enum kt_request_result result;
	enum kt_remote_signal signal;
	bool is_at_breakpoint;
	uint32_t stopped_tid, regs_tid;
	struct kt_thread_walk found, listed;
};

/* ---- The line */

static void send(void *context, const char *bytes, size_t len)
{
	(void)context;
	while (len--)
		kt_port_gdb_putc((uint8_t)*bytes++);
}

static void send_reply(void)
{
	kt_packet_send(&reply, send, NULL);
}

enum kt_remote_signal kt_small_poll(void)
{
	for (int byte; !request_waits && (byte = kt_port_gdb_getc()) >= 0;) {
		/* A waiting client sends no packet, so noise that began one must not hide its
		 * Ctrl-C. */
		if (byte == KT_PACKET_INTERRUPT && client_waits)
			return KT_REMOTE_SIGINT;

		enum kt_packet_event event = kt_packet_feed(&in, (uint8_t)byte);

		request_waits = event == KT_PACKET_READY;
		if (request_waits || event == KT_PACKET_CORRUPT)
			kt_port_gdb_putc(request_waits ? '+' : '-');
		if (event == KT_PACKET_RESEND && !client_waits)
			send_reply();
	}
	/* A request means a new client, which takes SIGTRAP to mean that nothing happened. */
	return request_waits ? KT_REMOTE_SIGTRAP : 0;
}

static enum kt_request_result put(const char *text)
{
	kt_packet_put_text(&reply, text);
	return KT_REQUEST_DATA;
}

/* ---- Threads and registers */

static enum kt_request_result put_stop(struct session *session)
{
	session->regs_tid = session->stopped_tid;
	kt_packet_put_field(&reply, "T0", session->signal);
	kt_packet_put_field(&reply, "thread:", session->stopped_tid);
	return put(session->is_at_breakpoint ? ";swbreak:;" : ";");
}

/* With 0, the thread on the CPU. */
static bool find(struct session *session, uint64_t tid)
{
	for (session->found = (struct kt_thread_walk){ 0 }; kt_threads_next(&session->found);)
		if (!tid || session->found.thread.tid == tid)
			return true;
	return false;
}

static uint64_t scan_thread(struct kt_scan *args)
{
	return kt_scan_accept(args, "-1") ? 0 : kt_scan_number(args);
}

static bool is_known(const struct session *session, const struct kt_remote_reg *reg)
{
	return reg->bank == KT_REMOTE_GENERAL &&
	       session->found.thread.known_regs >> reg->offset / sizeof(uintptr_t) & 1;
}

/* As many as fit. gdb asks for the rest one by one. */
static enum kt_request_result read_regs(struct session *session, uint64_t first, uint64_t last)
{
	struct kt_remote_reg reg;

	if (!find(session, session->regs_tid))
		return KT_REQUEST_ERROR;
	while (first <= last && kt_remote_find_reg(&kt_arch_machine, first++, &reg) &&
	       reply.len + 2UL * reg.size <= reply.size) {
		for (unsigned i = 0; i < reg.size; i++) {
			if (is_known(session, &reg))
				kt_packet_put_hex(
					&reply,
					(char *)&session->found.thread.regs + reg.offset + i, 1);
			else
				put("xx");
		}
	}
	return KT_REQUEST_DATA;
}

/* Only a trap's registers are loaded again. */
static bool write_reg(struct session *session, uint64_t number)
{
	struct kt_remote_reg reg;

	kt_scan_expect(&session->args, "=");
	if (!kt_remote_find_reg(&kt_arch_machine, number, &reg) ||
	    !find(session, session->regs_tid) || session->found.cpu == KT_NO_CPU ||
	    session->found.thread.known_regs != KT_REGS_ALL || reg.bank != KT_REMOTE_GENERAL)
		return false;
	kt_scan_hex(&session->args, (char *)&session->found.thread.regs + reg.offset, reg.size);
	if (!kt_scan_done(&session->args))
		return false;
	*kt_stop_cpu(0)->regs = session->found.thread.regs;
	return true;
}

/* gdb puts a step first. An error would not do for a refusal: gdb answers one during `next` by
 * stepping again, for ever. */
static enum kt_request_result resume(struct session *session, bool to_step)
{
	struct kt_scan *args = &session->args;

	if (args->at[-1] < 'a')
		kt_scan_number(args); /* There is nobody to give a signal to. */

	uint64_t tid = kt_scan_accept(args, ":") ? scan_thread(args) : 0;

	if (args->bad || !find(session, tid))
		return KT_REQUEST_ERROR;
	lone_tid = kt_scan_done(args) ? (uint32_t)tid : 0;
	/* Only the kernel's scheduler can put a thread on the CPU. */
	if (!(to_step && session->found.cpu == KT_NO_CPU) && kt_small_resume(to_step))
		return KT_REQUEST_RESUME;
	session->stopped_tid = session->found.thread.tid;
	session->signal = KT_REMOTE_SIGINT;
	session->is_at_breakpoint = false;
	return put_stop(session);
}

static enum kt_request_result describe(struct kt_scan *args)
{
#ifdef KT_ARCH_GDB_DEFAULT
	return kt_scan_accept(args, ":0,") ? put("l<target><architecture>" KT_ARCH_GDB_DEFAULT
						 "</architecture><osabi>none</osabi></target>")
					   : KT_REQUEST_ERROR;
#else
	struct kt_remote server = { .reply = reply, .machine = &kt_arch_machine };
	enum kt_request_result result = kt_request_features(&server, args);

	reply = server.reply;
	return result;
#endif
}

/* ---- Memory. Each borrows the packet that is not in use. */

static bool read_memory(struct kt_range range)
{
	size_t len = kt_port_read(request_bytes, range.address,
				  range.len < sizeof(reply_bytes) / 2 ? (size_t)range.len
								      : sizeof(reply_bytes) / 2);

	kt_packet_put_hex(&reply, request_bytes, len);
	return len;
}

static bool write_memory(struct kt_scan *args, struct kt_range range)
{
	size_t len = (size_t)range.len;

	if (range.len > sizeof(reply_bytes))
		return false;
	kt_scan_expect(args, ":");
	kt_scan_hex(args, reply_bytes, len);
	return kt_scan_done(args) && !kt_holds_handler(kt_stop_cpu(0), range.address, len) &&
	       kt_port_write(range.address, reply_bytes, len) == len;
}

/* ---- Requests */

/* clang-format off */
#define REQUESTS(each) \
	each(READ, "m") each(WRITE, "M") each(INSERT, "Z0,") each(REMOVE, "z0,") /* with a range */ \
	each(READ_REG, "p") each(WRITE_REG, "P") each(CHOOSE, "Hg") each(IS_ALIVE, "T") /* with a number */ \
	each(DETACH, "D") each(KILL, "k") each(SUPPORTED, "qSupported") /* which end a client's session */ \
	each(READ_REGS, "g") each(STOP_REASON, "?") each(ACTIONS, "vCont?") \
	each(CONTINUE, "vCont;c") each(CONTINUE_TOO, "vCont;C") each(STEP, "vCont;s") each(STEP_TOO, "vCont;S") \
	each(ATTACHED, "qAttached") each(FIRST_THREAD, "qfThreadInfo") each(NEXT_THREAD, "qsThreadInfo") \
	each(FEATURES, "qXfer:features:read:target.xml")
/* clang-format on */

#define CONSTANT(constant, name) constant,
#define NAME(constant, name) name "\0"

enum request {
	REQUESTS(CONSTANT) UNKNOWN
};

static enum kt_request_result dispatch(struct session *session)
{
	struct kt_scan *args = &session->args;
	struct kt_range range = { 0 };
	enum request request = 0;

	for (const char *name = REQUESTS(NAME); !kt_scan_accept(args, name); request++)
		name += kt_text_len(name, SIZE_MAX) + 1;
	if (request <= REMOVE)
		range = kt_scan_range(args);
	else if (request <= IS_ALIVE)
		range.address = scan_thread(args);
	else if (request <= SUPPORTED)
		kt_breakpoint_remove(KT_FOR_GDB, KT_ANYWHERE);
	if (request <= IS_ALIVE && request != WRITE && request != WRITE_REG && !kt_scan_done(args))
		return KT_REQUEST_ERROR;

	switch (request) {
	case READ:
		return read_memory(range) ? KT_REQUEST_DATA : KT_REQUEST_ERROR;
	case WRITE:
		return kt_request_ok_if(write_memory(args, range));
	case INSERT:
		return kt_request_ok_if(
			range.len <= UINT8_MAX &&
			kt_breakpoint_add(KT_FOR_GDB, range.address, (unsigned)range.len));
	case REMOVE:
		kt_breakpoint_remove(KT_FOR_GDB, range.address);
		return KT_REQUEST_OK;
	case READ_REG:
	case READ_REGS:
		return read_regs(session, range.address,
				 request == READ_REG ? range.address : UINT64_MAX);
	case WRITE_REG:
		return kt_request_ok_if(write_reg(session, range.address));
	case CHOOSE:
	case IS_ALIVE:
		if (!find(session, range.address))
			return KT_REQUEST_ERROR;
		if (request == CHOOSE)
			session->regs_tid = session->found.thread.tid;
		return KT_REQUEST_OK;
	case DETACH:
		return KT_REQUEST_DETACH;
	case KILL:
		return KT_REQUEST_KILL;
	case SUPPORTED:
		session->is_at_breakpoint = false;
		kt_packet_put_field(
			&reply, "qXfer:features:read+;swbreak+;PacketSize=", sizeof(request_bytes));
		return KT_REQUEST_DATA;
	case STOP_REASON:
		return put_stop(session);
	case ACTIONS:
		return put("vCont;c;C;s;S");
	case ATTACHED: /* so that a client that quits detaches, and does not kill */
		return put("1");
	case FIRST_THREAD:
		session->listed = (struct kt_thread_walk){ 0 };
		/* fall through */
	case NEXT_THREAD:
		if (!kt_threads_next(&session->listed))
			return put("l");
		kt_packet_put_field(&reply, "m", session->listed.thread.tid);
		return KT_REQUEST_DATA;
	case FEATURES:
		return describe(args);
	case UNKNOWN:
		return KT_REQUEST_DATA;
	default:
		return resume(session, request >= STEP);
	}
}

static void answer(void *arg)
{
	struct session *session = arg;

	session->args = (struct kt_scan){ request_bytes, request_bytes + in.packet.len, false };
	if (!in.packet.overflowed)
		session->result = dispatch(session);
}

bool kt_small_serve(enum kt_remote_signal signal, bool is_at_breakpoint)
{
	struct session session = { .signal = signal };

	find(&session, 0);
	client_waits &= !request_waits;
	session.stopped_tid = client_waits && lone_tid ? lone_tid : session.found.thread.tid;
	session.is_at_breakpoint =
		is_at_breakpoint && session.stopped_tid == session.found.thread.tid;
	kt_packet_clear(&reply);
	put_stop(&session);
	if (client_waits)
		send_reply();
	client_waits = false;
	do {
		while (!kt_small_poll())
			kt_arch_relax();
		request_waits = false;
		kt_packet_clear(&reply);
		session.result = KT_REQUEST_ERROR;
		kt_stop_try(answer, &session);
		if (session.result == KT_REQUEST_KILL)
			return true;
		if (session.result == KT_REQUEST_RESUME) {
			client_waits = true;
			break;
		}
		if (session.result != KT_REQUEST_DATA) {
			kt_packet_clear(&reply);
			put(session.result == KT_REQUEST_ERROR ? "E01" : "OK");
		}
		send_reply();
	} while (session.result != KT_REQUEST_DETACH);
	return false;
}

#endif
