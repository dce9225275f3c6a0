/* The monitor's two front ends: gdb's `monitor`, and a prompt for a bare terminal. */
#include "stub/gdb/line.h"
#include "stub/monitor/monitor.h"

#define PAGE_LINES 22
#define CONTROL(letter) ((letter) - '@')
#define DELETE 0x7f

static char line[KT_MONITOR_LINE_MAX + 1];

/* ---- gdb */

static bool to_client(const char *text, size_t len)
{
	return kt_line_print(text, len) == len;
}

static enum kt_request_result run_for_client(struct kt_remote *server, struct kt_scan *args)
{
	size_t len = (size_t)(args->end - args->at) / 2;

	(void)server;
	if (len > KT_MONITOR_LINE_MAX)
		return KT_REQUEST_ERROR;
	kt_scan_hex(args, line, len);
	line[len] = '\0';
	if (kt_scan_done(args))
		kt_monitor_run(line, to_client);
	return kt_request_ok_if(kt_scan_done(args));
}

/* ---- A terminal */

static unsigned lines_shown;

static void put(const char *text)
{
	for (; *text; text++) {
		if (*text == '\n')
			kt_port_gdb_putc('\r');
		kt_port_gdb_putc((uint8_t)*text);
	}
}

/* The LF of a CR LF is no key of its own. */
static int get(void)
{
	static int last;

	for (;; kt_arch_relax()) {
		int byte = kt_port_gdb_getc(), before = last;

		if (byte >= 0 && ((last = byte) != '\n' || before != '\r'))
			return byte == '\n' ? '\r' : byte;
	}
}

static bool wants_more(void)
{
	put("--More--");

	int key = get();

	put("\r        \r");
	lines_shown = key == '\r' ? PAGE_LINES - 1 : 0;
	return key == ' ' || key == '\r';
}

/* What a kernel has logged must not drive the terminal. */
static bool to_terminal(const char *text, size_t len)
{
	for (; len--; text++) {
		if (lines_shown == PAGE_LINES && !wants_more())
			return false;
		put((uint8_t)*text < ' ' && *text != '\n' && *text != '\t' ? "?"
									   : (char[]){ *text, 0 });
		lines_shown += *text == '\n';
	}
	return true;
}

/* False if a debugger has begun to talk instead. */
static bool read_line(void)
{
	size_t len = 0;

	put("kt> ");
	for (int key; (key = get()) != '\r';) {
		if (key == '$' && (!len || line[len - 1] == '+'))
			return false;
		for (size_t erased = key == CONTROL('U') || key == CONTROL('C')
					     ? len
					     : key == '\b' || key == DELETE;
		     erased && len; erased--, len--)
			put("\b \b");
		/* A debugger opens with an acknowledgement, which must not come back to it. */
		if (key >= ' ' && key < DELETE && len < KT_MONITOR_LINE_MAX && (len || key != '+'))
			put((char[]){ line[len++] = (char)key, 0 });
	}
	while (len && line[len - 1] == ' ')
		len--;
	line[len] = '\0';
	put("\n");
	return true;
}

static enum kt_remote_outcome prompt(void)
{
	kt_gdb.prompt_waits = false;
	kt_remote_reset(&kt_gdb.server);
	put(kt_gdb.dead ? "\nThe kernel has panicked. Try help\n"
			: "\nThe kernel is stopped. Try help, or continue\n");
	while (read_line()) {
		const char *args = line;

		lines_shown = 0;
		if (!kt_monitor_accept(&args, "continue") && !kt_monitor_accept(&args, "c")) {
			if (*line)
				kt_monitor_run(line, to_terminal);
		} else if (kt_gdb.dead) {
			put("A kernel that has panicked cannot go on\n");
		} else {
			return KT_REMOTE_DETACH;
		}
	}
	kt_gdb.server.skips_acks = 0;
	kt_remote_feed(&kt_gdb.server, '$');
	return KT_REMOTE_STAY;
}

/* The sequence is FreeBSD's. */
static bool asks_for_prompt(uint8_t byte, bool is_stopped)
{
	static uint32_t recent;

	recent = (recent << 8 | byte) & 0xffffff;
	return recent == ('\r' << 16 | '~' << 8 | CONTROL('B')) ||
	       (byte == '\r' && is_stopped && !kt_gdb.server.has_client);
}

void kt_monitor_enable(void)
{
	static const struct kt_request requests[] = { { "qRcmd,", run_for_client }, { 0 } };
	static const struct kt_remote_part part = { requests, "" };

	kt_gdb.server.parts[KT_GDB_MONITOR] = &part;
	kt_gdb.prompt = prompt;
	kt_gdb.asks_for_prompt = asks_for_prompt;
}
