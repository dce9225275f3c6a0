/* Requests that describe the machine and list its threads. */
#include "remote/code.h"
#include "remote/request.h"

KT_STUB_CODE;

static void put_char(struct kt_window *window, char c)
{
	if (window->skip) {
		window->skip--;
	} else if (window->left && window->reply->len < window->reply->size) {
		window->left--;
		kt_packet_put_char(window->reply, c);
	} else {
		window->more = true;
	}
}

void kt_window_put(struct kt_window *window, const char *text, unsigned long number)
{
	for (; *text; text++) {
		unsigned long base = (uint8_t)*text, unit = 1;

		if (base != 10 && base != 16) {
			put_char(window, *text);
			continue;
		}
		while (number / unit >= base)
			unit *= base;
		for (; unit; unit /= base)
			put_char(window, kt_hex_digits[number / unit % base]);
	}
}

enum kt_request_result kt_request_window(struct kt_remote *server, struct kt_scan *args,
					 kt_describe_fn *describe)
{
	kt_scan_expect(args, ":");

	struct kt_range range = kt_scan_range(args);
	struct kt_window window = { &server->reply, range.address, range.len, false };

	if (!kt_scan_done(args))
		return KT_REQUEST_ERROR;
	if (server->has_erred && window.left > KT_WARY_REPLY)
		window.left = KT_WARY_REPLY;
	kt_packet_put_char(&server->reply, 'l');
	describe(server, &window);
	/* ktinspect takes the architecture from the first reply alone. */
	server->least_reply = range.address ? 2 : 64;
	if (window.more)
		server->reply.data[0] = 'm';
	return KT_REQUEST_DATA;
}

static const char *next_name(const char *name)
{
	/* Volatile, or the compiler may call the C library. */
	while (*(const volatile char *)name++)
		continue;
	return name;
}

static void put_after(struct kt_window *window, const char *text, unsigned long number,
		      const char *name)
{
	kt_window_put(window, text, number);
	kt_window_put(window, name, 0);
}

/* With any other osabi, gdb would step a RISC-V kernel by itself, into its interrupts. */
static void describe_machine(struct kt_remote *server, struct kt_window *window)
{
	const struct kt_remote_machine *machine = server->machine;
	const char *name = machine->names, *closing = "</architecture><osabi>none</osabi>";

	put_after(window, "<target version='1.0'><architecture>", 0, name);
	for (const struct kt_remote_reg *row = machine->rows;
	     row < machine->rows + machine->row_count; row++) {
		const char *type = "int\0code_ptr\0data_ptr\0i387_ext\0uint128\0ieee_double";
		unsigned index = 0;

		for (unsigned skip = row->type % KT_REMOTE_FEATURE; skip; skip--)
			type = next_name(type);
		name = next_name(name);
		if (row->type & KT_REMOTE_FEATURE) {
			put_after(window, closing, 0, "<feature name='org.gnu.gdb.");
			put_after(window, name, 0, "'>");
			name = next_name(name);
			closing = "</feature>";
		}
		do {
			put_after(window, "<reg bitsize='" KT_DECIMAL "' name='", row->size * 8UL,
				  name);
			kt_window_put(window, row->count ? KT_DECIMAL : "", row->first + index);
			put_after(window, "' type='", 0, type);
			kt_window_put(window, "'/>", 0);
		} while (++index < row->count);
	}
	put_after(window, closing, 0, "</target>");
}

enum kt_request_result kt_request_features(struct kt_remote *server, struct kt_scan *args)
{
	return kt_request_window(server, args, describe_machine);
}

enum kt_request_result kt_request_list_threads(struct kt_remote *server, struct kt_scan *args)
{
	const size_t longest_entry = 17;
	struct kt_packet *reply = &server->reply;
	struct kt_remote_thread thread;

	(void)args;
	while (reply->size - reply->len >= longest_entry &&
	       server->ops->list_thread(server->context,
					!reply->len && server->in.packet.data[1] == 'f', &thread))
		kt_packet_put_field(reply, reply->len ? "," : "m", thread.id);
	if (!reply->len)
		kt_packet_put_char(reply, 'l');
	return KT_REQUEST_DATA;
}
