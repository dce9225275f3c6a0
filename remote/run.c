/* Requests that choose threads and resume them. */
#include "remote/code.h"
#include "remote/request.h"

KT_STUB_CODE;

/* "Any thread" is taken for all of them. */
static uint64_t scan_thread(struct kt_scan *args)
{
	uint64_t id = kt_scan_accept(args, "-1") ? 0 : kt_scan_number(args);

	return id ? id : KT_REMOTE_ALL_THREADS;
}

enum kt_request_result kt_request_choose_thread(struct kt_remote *server, struct kt_scan *args)
{
	bool to_resume = !kt_scan_accept(args, "g") && kt_scan_accept(args, "c");
	uint64_t id = scan_thread(args),
		 one = id == KT_REMOTE_ALL_THREADS ? server->stop.thread : id;

	if (!kt_scan_done(args) || !server->ops->select_thread(server->context, one))
		return KT_REQUEST_ERROR;
	if (to_resume)
		server->resume_thread = id;
	else
		server->reg_thread = one;
	return KT_REQUEST_OK;
}

enum kt_request_result kt_request_thread_alive(struct kt_remote *server, struct kt_scan *args)
{
	return kt_request_ok_if(server->ops->select_thread(server->context, kt_scan_number(args)));
}

/* There is nobody to give a signal to. */
void kt_scan_action(struct kt_scan *args, struct kt_remote_action *action)
{
	int letter = args->at < args->end ? *args->at++ : 0;

	*action = (struct kt_remote_action){ .thread = KT_REMOTE_ALL_THREADS,
					     .step = (letter | 0x20) != 'c' };
	if (letter == 'r') {
		action->start = kt_scan_number(args);
		kt_scan_expect(args, ",");
		action->end = kt_scan_number(args);
	} else if (letter == 'C' || letter == 'S') {
		kt_scan_number(args);
	} else if (letter != 'c' && letter != 's') {
		args->bad = true;
	}
}

/* An error would not do: gdb answers one during `next` by stepping again, for ever. */
enum kt_request_result kt_request_run(struct kt_remote *server, uint64_t thread, bool planned)
{
	static const char refusal[] =
		"That thread cannot run so; it may not be on a CPU, or a trap "
		"at its next instruction may be fatal.\n";

	if (!server->interrupt_waits) {
		if (planned && server->ops->resume(server->context))
			return KT_REQUEST_RESUME;
		kt_remote_print(server, refusal, sizeof(refusal) - 1);
	}
	if (server->ops->select_thread(server->context, thread))
		server->stop.thread = thread;
	server->reg_thread = server->stop.thread;
	server->stop.signal = KT_REMOTE_SIGINT;
	server->stop.reason = NULL;
	server->interrupt_waits = false;
	kt_request_put_stop(server, &server->stop);
	return KT_REQUEST_DATA;
}

enum kt_request_result kt_request_resume(struct kt_remote *server, struct kt_scan *args)
{
	struct kt_remote_action action;
	uint64_t first = 0;
	bool planned = !server->interrupt_waits;

	if (kt_scan_accept(args, "?")) {
		kt_packet_put_text(&server->reply, "vCont;c;C;s;S;r");
		return KT_REQUEST_DATA;
	}
	do {
		kt_scan_expect(args, ";");
		kt_scan_action(args, &action);
		if (kt_scan_accept(args, ":"))
			action.thread = scan_thread(args);
		if (args->bad)
			return KT_REQUEST_ERROR;
		if (action.step && action.thread == KT_REMOTE_ALL_THREADS)
			action.thread = server->stop.thread;
		planned = planned && server->ops->plan(server->context, !first, &action);
		first = first ? first : action.thread;
	} while (!kt_scan_done(args));
	return kt_request_run(server, first, planned);
}
