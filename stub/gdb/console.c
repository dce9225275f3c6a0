/* A console on the debugger's line. */
#include "remote/code.h"
#include "stub/gdb/gdb.h"

KT_STUB_CODE;

#define PIECE 256
#define PATIENCE_SPINS 20000000
#define TRIES 8

/* Returns the acknowledgement, or 0 if none comes. A Ctrl-C is left for kt_gdb_listen to act on. */
static int await_acknowledgement(struct kt_remote *server)
{
	for (unsigned spins = 0; spins < PATIENCE_SPINS && server->client_waits; spins++) {
		int byte = kt_port_gdb_getc();

		if (byte == '+' || byte == '-')
			return byte;
		if (byte >= 0)
			kt_remote_feed(server, (uint8_t)byte);
		kt_arch_relax();
	}
	return 0;
}

static bool send_to_client(struct kt_remote *server, const char *text, size_t len)
{
	for (int tries = 0; tries < TRIES && server->client_waits; tries++) {
		kt_remote_print(server, text, len);

		int answer = server->skips_acks ? '+' : await_acknowledgement(server);

		if (answer == '+')
			return true;
		if (!answer)
			server->client_waits = false; /* It has gone. */
	}
	return false;
}

static void write(const char *text, size_t len)
{
	struct kt_remote *server = &kt_gdb.server;

	for (size_t piece; len; text += piece, len -= piece) {
		piece = len < PIECE ? len : PIECE;
		if (send_to_client(server, text, piece))
			continue;
		for (size_t i = 0; i < piece; i++) {
			if (text[i] == '\n')
				kt_port_gdb_putc('\r');
			kt_port_gdb_putc((uint8_t)text[i]);
		}
	}
}

/* A CPU that has entered is not parked until it leaves, so no stop comes between a packet's bytes.
 * One that is nested may have the line itself, and one that has stopped the world has no rival. */
void kt_gdb_console_write(const char *text, size_t len)
{
	uintptr_t interrupts = kt_arch_mask_interrupts();
	struct kt_regs regs = { 0 };

	kt_arch_capture(&regs);

	bool entered = kt_stop_enter(&regs, KT_REGS_SWITCHED);

	while (entered && atomic_exchange(&kt_gdb.line_is_busy, true))
		kt_arch_relax();
	write(text, len);
	if (entered) {
		kt_gdb.line_is_busy = false;
		kt_stop_leave();
	}
	kt_arch_restore_interrupts(interrupts);
}
