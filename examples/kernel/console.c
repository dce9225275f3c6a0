#include "console.h"

#include <kt/gdb.h>
#include <kt/log.h>

#include "divide.h"
#include "thread.h"

bool console_is_shared;

void console_write(const char *text, size_t len)
{
	if (console_is_shared) {
		kt_gdb_console_write(text, len);
		return;
	}
	for (; len--; text++) {
		if (*text == '\n')
			board_serial_put(SERIAL_CONSOLE, '\r');
		board_serial_put(SERIAL_CONSOLE, (uint8_t)*text);
	}
}

static void write_time(uint64_t time_ns)
{
	char stamp[] = "[    0.000000] ";
	uint64_t rest = divide(time_ns, 1000);

	for (char *digit = &stamp[12]; rest && digit > stamp; digit--) {
		if (*digit != '.') {
			uint64_t tens = divide(rest, 10);

			*digit = (char)('0' + rest - 10 * tens);
			rest = tens;
		}
	}
	console_write(stamp, sizeof(stamp) - 1);
}

/* This stands for a shell: it logs each line that is typed. */
static void read_input(void)
{
	static char typed[80];
	static int len;

	for (int byte; console_is_shared && (byte = kt_gdb_console_read()) >= 0;) {
		if (byte >= ' ' && len < (int)sizeof(typed))
			typed[len++] = (char)byte;
		if (byte == '\r' && len) {
			kt_log(KT_LOG_INFO, "typed: %.*s", len, typed);
			len = 0;
		}
	}
}

void console_logger(void)
{
	static const char gap[] = "(log lines were lost)\n";
	struct kt_log_reader reader = { 0 };
	struct kt_log_line line;

	for (;; thread_sleep(10)) {
		read_input();
		while (kt_log_read(&reader, &line)) {
			if (line.after_gap)
				console_write(gap, sizeof(gap) - 1);
			write_time(line.time_ns);
			for (const char *at = line.subsystem; at && *at; at++)
				console_write(at, 1);
			console_write(": ", line.subsystem ? 2 : 0);
			console_write(line.text, line.len);
			console_write("\n", 1);
		}
	}
}
