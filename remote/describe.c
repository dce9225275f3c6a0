/* Requests that describe the machine and its threads. */
#include "remote/request.h"

/* A document is never stored. Each request generates it anew, and keeps the part asked for. */
struct window {
	struct kt_packet *reply;
	uint64_t skip;
	uint64_t left;
	bool more;
};

static void put_char(struct window *window, char c)
{
	if (window->skip) {
		window->skip--;
	} else if (window->left && window->reply->size - window->reply->len >= 2) {
		window->left--;
		kt_packet_put_binary(window->reply, (uint8_t)c);
	} else {
		window->more = true;
	}
}

static void put(struct window *window, const char *text)
{
	while (*text)
		put_char(window, *text++);
}

static void put_number(struct window *window, uint64_t value, unsigned base)
{
	char digits[21] = { 0 }, *first = &digits[20];

	do
		*--first = "0123456789abcdef"[value % base];
	while (value /= base);
	put(window, first);
}

/* A name may be garbage, and one bad byte makes gdb reject the whole list. */
static void put_escaped(struct window *window, const char *text)
{
	for (; *text; text++) {
		if (*text < ' ' || *text > '~') {
			put_char(window, '?');
		} else if (*text == '<' || *text == '>' || *text == '&' || *text == '"') {
			put(window, "&#");
			put_number(window, (uint8_t)*text, 10);
			put_char(window, ';');
		} else {
			put_char(window, *text);
		}
	}
}

static void describe_machine(struct kt_remote *server, struct window *window)
{
	static const char types[][9] = {
		[KT_REMOTE_INT] = "int",
		[KT_REMOTE_CODE_PTR] = "code_ptr",
		[KT_REMOTE_DATA_PTR] = "data_ptr",
		[KT_REMOTE_I387_EXT] = "i387_ext",
	};
	const struct kt_remote_machine *machine = server->machine;

	put(window, "<?xml version=\"1.0\"?><target version=\"1.0\"><architecture>");
	put(window, machine->architecture);
	put(window, "</architecture><feature name=\"");
	put(window, machine->feature);
	put(window, "\">");
	for (unsigned i = 0; i < machine->reg_count; i++) {
		put(window, "<reg name=\"");
		put(window, machine->regs[i].name);
		put(window, "\" bitsize=\"");
		put_number(window, (uint64_t)machine->regs[i].size * 8, 10);
		put(window, "\" type=\"");
		put(window, types[machine->regs[i].type]);
		put(window, "\"/>");
	}
	put(window, "</feature></target>");
}

static void describe_threads(struct kt_remote *server, struct window *window)
{
	struct kt_remote_thread thread;

	put(window, "<threads>");
	for (bool first = true;
	     !window->more && server->ops->list_thread(server->context, first, &thread);
	     first = false) {
		put(window, "<thread id=\"");
		put_number(window, thread.id, 16);
		put(window, "\" name=\"");
		put_escaped(window, thread.name);
		put(window, "\">");
		put_escaped(window, thread.state);
		if (thread.cpu >= 0) {
			put(window, " on CPU ");
			put_number(window, (unsigned)thread.cpu, 10);
		}
		put(window, "</thread>");
	}
	put(window, "</threads>");
}

static enum kt_request_result send_window(struct kt_remote *server, struct kt_scan *args,
					  void (*describe)(struct kt_remote *, struct window *))
{
	struct window window = { .reply = &server->reply };

	kt_scan_expect(args, ":");
	window.skip = kt_scan_number(args);
	kt_scan_expect(args, ",");
	window.left = kt_scan_number(args);
	if (!kt_scan_done(args))
		return KT_REQUEST_ERROR;
	kt_packet_put_char(&server->reply, 'l');
	describe(server, &window);
	if (window.more)
		server->reply.data[0] = 'm';
	return KT_REQUEST_DATA;
}

enum kt_request_result kt_request_features(struct kt_remote *server, struct kt_scan *args)
{
	kt_scan_expect(args, "target.xml");
	return send_window(server, args, describe_machine);
}

enum kt_request_result kt_request_threads_xml(struct kt_remote *server, struct kt_scan *args)
{
	return send_window(server, args, describe_threads);
}

static enum kt_request_result list_threads(struct kt_remote *server, bool first)
{
	const size_t longest_entry = 17;
	struct kt_packet *reply = &server->reply;
	struct kt_remote_thread thread;

	while (reply->size - reply->len >= longest_entry &&
	       server->ops->list_thread(server->context, first, &thread)) {
		kt_packet_put_char(reply, reply->len ? ',' : 'm');
		kt_packet_put_number(reply, thread.id);
		first = false;
	}
	if (!reply->len)
		kt_packet_put_char(reply, 'l');
	return KT_REQUEST_DATA;
}

enum kt_request_result kt_request_first_threads(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	return list_threads(server, true);
}

enum kt_request_result kt_request_more_threads(struct kt_remote *server, struct kt_scan *args)
{
	(void)args;
	return list_threads(server, false);
}
