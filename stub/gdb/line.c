#include "stub/gdb/line.h"

#include "remote/code.h"
#include "stub/stop/timeout.h"

KT_STUB_CODE;

#define POLL_NS 100 /* the least that asking a UART takes */
/* A USB adapter may hold bytes back for 16 ms each way. */
#define LINGER_NS (50 * KT_MILLISECOND)
#define SILENCE_NS KT_SECOND /* less than two of gdb's shortest timeouts */
#define ACK_NS (2 * KT_SECOND)
#define TRIES 8
#define SILENT_TRIES 3
#define PIECE 256

static struct kt_deadline after(uint64_t ns)
{
	return (struct kt_deadline){ .limit_ns = ns, .poll_ns = POLL_NS };
}

bool kt_line_take(uint8_t byte, bool is_stopped)
{
	if (kt_gdb.asks_for_prompt && !kt_gdb.server.in.state &&
	    kt_gdb.asks_for_prompt(byte, is_stopped))
		return kt_gdb.prompt_waits = true;
	if (kt_gdb.share && !is_stopped)
		return kt_gdb.share(byte);
	return kt_remote_feed(&kt_gdb.server, byte);
}

/* A FIFO fills long before the next tick. So once a packet is streaming in, this stays for the rest
 * of it, and for its second coming if its start was overrun. */
bool kt_line_poll(void)
{
	const struct kt_remote *server = &kt_gdb.server;
	bool wanted = server->request_waits || (server->interrupt_waits && server->client_waits) ||
		      kt_gdb.prompt_waits;
	struct kt_deadline linger = after(LINGER_NS);

	for (unsigned streamed = 0; !wanted && !kt_stop_is_asked();) {
		int byte = kt_port_gdb_getc();

		if (byte >= 0) {
			wanted = kt_line_take((uint8_t)byte, false);
			if (server->in.state && ++streamed <= server->in.packet.size)
				linger = after(LINGER_NS);
		} else if (streamed < 2 || !server->is_noisy || kt_timed_out(&linger)) {
			break;
		}
	}
	return wanted;
}

void kt_line_idle(unsigned round)
{
	static struct kt_deadline deadline;
	static unsigned tries;
	struct kt_remote *server = &kt_gdb.server;

	/* A doze would overrun the FIFO of a line with no flow control. */
	if (!server->is_noisy) {
		kt_port_doze(round);
		return;
	}
	kt_arch_relax();
	if (round == 1) {
		deadline = after(SILENCE_NS);
		tries = 0;
	}
	if (!server->awaits_ack || tries == SILENT_TRIES || !kt_timed_out(&deadline))
		return;
	deadline = after(SILENCE_NS);
	tries++;
	/* ktinspect puts its acknowledgements off, and needs no notifications. */
	if (!kt_gdb.lease)
		kt_remote_remind(server);
	else if (*server->reply.data == 'T')
		kt_remote_send(server);
}

/* Returns '+' or '-', or 0 if neither comes. A Ctrl-C is left for the next poll to act on. */
static int await_ack(void)
{
	struct kt_remote *server = &kt_gdb.server;

	for (struct kt_deadline deadline = after(ACK_NS);
	     !server->request_waits && !kt_timed_out(&deadline); kt_arch_relax()) {
		int byte = kt_port_gdb_getc();

		if (byte == '+' || byte == '-') {
			server->awaits_ack = false;
			return byte;
		}
		if (byte >= 0)
			kt_line_take((uint8_t)byte, kt_stop_is_mine());
	}
	return 0;
}

static bool print_piece(const char *text, size_t len)
{
	struct kt_remote *server = &kt_gdb.server;
	int answer = '-';

	for (unsigned tries = 0, silences = 0;
	     tries < TRIES && silences < SILENT_TRIES && !server->request_waits; tries++) {
		if (answer || server->is_noisy)
			kt_remote_print(server, text, len);
		answer = server->skips_acks ? '+' : await_ack();
		if (answer == '+')
			return true;
		silences += !answer;
	}
	server->client_waits &= answer != 0;
	return false;
}

size_t kt_line_print(const char *text, size_t len)
{
	size_t done = 0;

	for (size_t piece; done < len; done += piece) {
		piece = len - done < PIECE ? len - done : PIECE;
		if (!print_piece(text + done, piece))
			break;
	}
	return done;
}

void kt_line_finish(void)
{
	for (int tries = 0; tries < TRIES && kt_gdb.server.awaits_ack && await_ack() == '-';
	     tries++)
		kt_remote_send(&kt_gdb.server);
}
