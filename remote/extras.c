/* The requests that gdb can do without. */
#include "remote/code.h"
#include "remote/request.h"

KT_STUB_CODE;

#define CHUNK 256
#define CRC_POLYNOMIAL 0x04c11db7U

static enum kt_request_result skip_acks(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	if (server->is_noisy)
		return KT_REQUEST_DATA;
	server->skips_acks = 2;
	return KT_REQUEST_OK;
}

/* ---- Memory */

/* Older lldb expects no prefix, but tries a read of nothing first, and on "b" keeps to hex. */
static enum kt_request_result read_binary(struct kt_remote *server, struct kt_scan *args)
{
	struct kt_scan whole = *args;
	bool is_empty = !kt_scan_range(&whole).len && kt_scan_done(&whole);
	size_t got = kt_request_read(server, args);

	kt_packet_put_char(&server->reply, 'b');
	for (size_t i = 0; i < got; i++)
		kt_packet_put_binary(&server->reply, server->in.packet.data[i]);
	return got || is_empty ? KT_REQUEST_DATA : KT_REQUEST_ERROR;
}

/* Unescape the rest of the request into the reply's buffer, and return its length. */
static size_t scan_binary(struct kt_remote *server, struct kt_scan *args)
{
	size_t len = 0;

	while (args->at < args->end) {
		bool is_escaped = kt_scan_accept(args, "}");

		if (args->at == args->end)
			args->bad = true;
		else
			server->reply.data[len++] = (char)(*args->at++ ^ (is_escaped ? 0x20 : 0));
	}
	return len;
}

static enum kt_request_result write_binary(struct kt_remote *server, struct kt_scan *args)
{
	struct kt_range range = kt_scan_range(args);

	kt_scan_expect(args, ":");

	size_t len = scan_binary(server, args);

	return kt_request_ok_if(
		!args->bad && len == range.len &&
		server->ops->write(server->context, range.address, server->reply.data, len) == len);
}

static bool read_all(struct kt_remote *server, uint64_t address, void *bytes, size_t len)
{
	return server->ops->read(server->context, address, bytes, len) == len;
}

/* Windows of the request's own buffer overlap by one byte less than the pattern. */
static enum kt_request_result search(struct kt_remote *server, struct kt_scan *args)
{
	uint64_t address = kt_scan_number(args), left;
	char *window = server->in.packet.data;

	/* Nothing would show that the pattern had lost a NUL. The client then searches by itself.
	 */
	if (server->is_noisy)
		return KT_REQUEST_DATA;
	kt_scan_expect(args, ";");
	left = kt_scan_number(args);
	kt_scan_expect(args, ";");

	size_t len = scan_binary(server, args), room = server->in.packet.size;

	if (args->bad || !len || (address && left > 0 - address))
		return KT_REQUEST_ERROR;
	while (left >= len) {
		size_t wanted = left < room ? (size_t)left : room;
		size_t got = server->ops->read(server->context, address, window, wanted), at = 0;

		for (; at + len <= got; at++) {
			if (window[at] == *server->reply.data &&
			    !__builtin_memcmp(window + at, server->reply.data, len)) {
				kt_packet_put_field(&server->reply, "1,", address + at);
				return KT_REQUEST_DATA;
			}
		}
		if (got < wanted)
			return KT_REQUEST_ERROR;
		address += at;
		left -= at;
	}
	kt_packet_put_char(&server->reply, '0');
	return KT_REQUEST_DATA;
}

static enum kt_request_result checksum(struct kt_remote *server, struct kt_scan *args)
{
	struct kt_range range = kt_scan_range(args);
	uint32_t crc = UINT32_MAX;
	uint8_t bytes[CHUNK];

	for (size_t len; range.len; range.address += len, range.len -= len) {
		len = range.len < CHUNK ? (size_t)range.len : CHUNK;
		if (!kt_scan_done(args) || !read_all(server, range.address, bytes, len))
			return KT_REQUEST_ERROR;
		for (size_t i = 0; i < len; i++) {
			crc ^= (uint32_t)bytes[i] << 24;
			for (int bit = 0; bit < 8; bit++)
				crc = crc << 1 ^ (crc >> 31 ? CRC_POLYNOMIAL : 0);
		}
	}
	kt_packet_put_field(&server->reply, "C", crc);
	return KT_REQUEST_DATA;
}

/* Given an offset, gdb moves only three sections, so it is told where the image starts. lldb takes
 * that too for an offset. */
static enum kt_request_result offsets(struct kt_remote *server, struct kt_scan *args)
{
	struct kt_packet *reply = &server->reply;

	(void)args;
	if (server->image_start && server->load_offset && !server->client_is_lldb) {
		kt_packet_put_field(reply, "TextSeg=", server->image_start);
	} else {
		kt_packet_put_field(reply, "Text=", server->load_offset);
		kt_packet_put_field(reply, ";Data=", server->load_offset);
		kt_packet_put_field(reply, ";Bss=", server->load_offset);
	}
	return KT_REQUEST_DATA;
}

/* ---- Registers */

/* The first pass only checks, so that bad data changes nothing. */
static enum kt_request_result write_regs(struct kt_remote *server, struct kt_scan *args)
{
	uint8_t value[KT_REMOTE_MAX_REG_SIZE], old[KT_REMOTE_MAX_REG_SIZE];
	unsigned count = kt_request_regs_that_fit(server);
	struct kt_remote_reg reg;

	for (int pass = 0; pass < 2; pass++) {
		struct kt_scan rest = *args;

		for (unsigned number = 0;
		     number < count && kt_remote_find_reg(server->machine, number, &reg);
		     number++) {
			/* The client has to send something for those that we called unknown. */
			kt_scan_hex(&rest, value, reg.size);
			if (pass && server->ops->copy_reg(server->context, &reg, old, false) &&
			    !server->ops->copy_reg(server->context, &reg, value, true))
				return KT_REQUEST_ERROR;
		}
		if (!kt_scan_done(&rest) || !kt_request_select(server))
			return KT_REQUEST_ERROR;
	}
	return KT_REQUEST_OK;
}

/* ---- Threads */

/* A name may be garbage, and one bad byte makes gdb reject the whole list. The protocol's own
 * special bytes are avoided too, which rules out XML's numbered characters. */
static void put_escaped(struct kt_window *window, const char *text)
{
	for (; *text; text++) {
		bool is_plain = *text >= ' ' && *text <= '~' && *text != '$' && *text != '#' &&
				*text != '}' && *text != '*';

		kt_window_put(window,
			      *text == '<'    ? "&lt;"
			      : *text == '>'  ? "&gt;"
			      : *text == '&'  ? "&amp;"
			      : *text == '\'' ? "&apos;"
			      : is_plain      ? (char[]){ *text, 0 }
					      : "?",
			      0);
	}
}

static void describe_threads(struct kt_remote *server, struct kt_window *window)
{
	struct kt_remote_thread thread;

	kt_window_put(window, "<threads>", 0);
	for (bool first = true;
	     !window->more && server->ops->list_thread(server->context, first, &thread);
	     first = false) {
		kt_window_put(window, "<thread id='" KT_HEX "' name='", thread.id);
		put_escaped(window, thread.name);
		kt_window_put(window, "'>", 0);
		put_escaped(window, thread.state);
		if (thread.cpu >= 0)
			kt_window_put(window, " on CPU " KT_DECIMAL, (unsigned)thread.cpu);
		kt_window_put(window, "</thread>", 0);
	}
	kt_window_put(window, "</threads>", 0);
}

static enum kt_request_result threads(struct kt_remote *server, struct kt_scan *args)
{
	return kt_request_window(server, args, describe_threads);
}

static enum kt_request_result current_thread(struct kt_remote *server, struct kt_scan *args)
{
	if (kt_scan_done(args))
		kt_packet_put_field(&server->reply, "QC", server->stop.thread);
	return KT_REQUEST_DATA;
}

/* The requests from before vCont. The action is the request's own name. */
static enum kt_request_result resume_simply(struct kt_remote *server, struct kt_scan *args)
{
	struct kt_remote_action action;

	args->at--;
	kt_scan_action(args, &action);
	if (!kt_scan_done(args))
		return KT_REQUEST_ERROR;
	if (server->resume_thread && server->resume_thread != KT_REMOTE_ALL_THREADS)
		action.thread = server->resume_thread;
	else if (action.step)
		action.thread = server->reg_thread;
	return kt_request_run(server, action.thread,
			      !server->interrupt_waits &&
				      server->ops->plan(server->context, true, &action));
}

/* ---- lldb */

static void put_hex_text(struct kt_packet *reply, const char *key, const char *text)
{
	kt_packet_put_text(reply, key);
	for (; *text; text++)
		kt_packet_put_hex(reply, text, 1);
	kt_packet_put_char(reply, ';');
}

static enum kt_request_result host_info(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	server->client_is_lldb = true;
	if (server->triple)
		put_hex_text(&server->reply, "triple:", server->triple);

	unsigned bits = 0;

	while (server->signature_mask && !(server->signature_mask >> bits & 1))
		bits++;
	if (bits)
		kt_window_put(&(struct kt_window){ .reply = &server->reply, .left = UINT64_MAX },
			      "addressing_bits:" KT_DECIMAL ";", bits);
	return KT_REQUEST_DATA;
}

static enum kt_request_result process_info(struct kt_remote *server, struct kt_scan *args)
{
	kt_packet_put_text(&server->reply, "pid:1;");
	return host_info(server, args);
}

static enum kt_request_result thread_stop_info(struct kt_remote *server, struct kt_scan *args)
{
	const struct kt_remote_stop unmoved = { .thread = kt_scan_number(args) };
	struct kt_remote_thread thread;

	for (bool first = true; server->ops->list_thread(server->context, first, &thread);
	     first = false) {
		if (thread.id != unmoved.thread)
			continue;
		kt_request_put_stop(server,
				    thread.id == server->stop.thread ? &server->stop : &unmoved);
		put_hex_text(&server->reply, "hexname:", thread.name);
		return KT_REQUEST_DATA;
	}
	return KT_REQUEST_ERROR;
}

static const struct kt_request requests[] = {
	{ "x", read_binary },
	{ "X", write_binary },
	{ "G", write_regs },
	{ "c", resume_simply },
	{ "C", resume_simply },
	{ "s", resume_simply },
	{ "S", resume_simply },
	{ "QStartNoAckMode", skip_acks },
	{ "qSearch:memory:", search },
	{ "qCRC:", checksum },
	{ "qC", current_thread },
	{ "qOffsets", offsets },
	{ "qXfer:threads:read:", threads },
	{ "qHostInfo", host_info },
	{ "qProcessInfo", process_info },
	{ "qThreadStopInfo", thread_stop_info },
	{ 0 },
};

const struct kt_remote_part kt_remote_extras = {
	requests, ";qXfer:threads:read+|QStartNoAckMode+;binary-upload+"
};
