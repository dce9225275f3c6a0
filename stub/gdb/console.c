/* A console on the debugger's line. */
#include "remote/code.h"
#include "stub/gdb/line.h"
#include "stub/stop/debugger.h"
#include "stub/stop/timeout.h"

KT_STUB_CODE;

#define INPUT_SIZE 256
#define HOLD_NS (100 * KT_MILLISECOND)

/* What was typed. Bytes from `held_from` on may yet turn out to be a debugger's first packet. */
static struct {
	uint8_t bytes[INPUT_SIZE];
	unsigned head, held_from, tail;
	bool is_typed; /* The packet that the server is reading has come too slowly to be one. */
	struct kt_deadline hold;
} input;

static bool is_acknowledgement(const struct kt_remote *server, uint8_t byte)
{
	return (byte == '+' && (server->awaits_ack || server->client_waits)) ||
	       ((byte == '-' || byte == KT_PACKET_INTERRUPT) && server->client_waits);
}

/* The server sees every byte, and the kernel gets those that were not for the server. */
static bool share(uint8_t byte)
{
	struct kt_remote *server = &kt_gdb.server;
	bool is_clients = is_acknowledgement(server, byte);

	/* No packet that comes while the world runs has a space or a control character. */
	if (byte <= ' ')
		server->in.state = 0;

	bool was_in_packet = server->in.state, wanted = kt_remote_feed(server, byte);
	char letter = *server->in.packet.data;

	if (is_clients && !was_in_packet)
		return wanted;
	server->awaits_ack = false;
	if (input.tail - input.head < INPUT_SIZE)
		input.bytes[input.tail++ % INPUT_SIZE] = byte;
	input.is_typed &= byte != '$';
	input.hold = (struct kt_deadline){ .limit_ns = HOLD_NS, .poll_ns = 1000 };
	/* A greeting that was garbled will come again. */
	if (server->request_waits || (was_in_packet && !server->in.state && !input.is_typed &&
				      ((letter | 0x20) == 'q' || letter == 'v')))
		input.tail = input.held_from;
	else if (server->in.state ? input.is_typed : byte != '+')
		input.held_from = input.tail;
	return wanted;
}

/* A CPU that has entered is not parked until it leaves, so no stop comes between a packet's bytes.
 * One that is nested may have the line itself, and one that has stopped the world has no rival. */
static void with_line(void (*use)(void *), void *arg)
{
	uintptr_t interrupts = kt_arch_mask_interrupts();
	struct kt_regs regs = { 0 };

	kt_arch_capture(&regs);

	bool entered = kt_stop_enter(&regs, KT_REGS_SWITCHED);

	while (entered && atomic_exchange(&kt_gdb.line_is_busy, true))
		kt_arch_relax();
	kt_gdb.share = share;
	use(arg);
	if (entered) {
		kt_gdb.line_is_busy = false;
		kt_stop_leave();
	}
	kt_arch_restore_interrupts(interrupts);
}

struct text {
	const char *bytes;
	size_t len;
};

static void write(void *arg)
{
	const struct text *text = arg;
	size_t done = kt_gdb.server.client_waits ? kt_line_print(text->bytes, text->len) : 0;

	for (; done < text->len; done++) {
		if (text->bytes[done] == '\n')
			kt_port_gdb_putc('\r');
		kt_port_gdb_putc((uint8_t)text->bytes[done]);
	}
}

void kt_gdb_console_write(const char *text, size_t len)
{
	with_line(write, &(struct text){ text, len });
}

static void read(void *byte)
{
	if (input.head == input.held_from && input.head != input.tail &&
	    kt_timed_out(&input.hold)) {
		input.held_from = input.tail;
		input.is_typed = true;
	}
	if (input.head != input.held_from)
		*(int *)byte = input.bytes[input.head++ % INPUT_SIZE];
	else if (!kt_debugger)
		*(int *)byte = kt_port_gdb_getc();
}

int kt_gdb_console_read(void)
{
	int byte = -1;

	with_line(read, &byte);
	return byte;
}
