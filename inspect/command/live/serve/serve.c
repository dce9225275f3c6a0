#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "inspect/command/live/serve/session.h"
#include "inspect/live/socket.h"

static struct kti_error *serve_at(struct kti_server *server, const char *address)
{
	struct kti_call *call = server->call;
	struct kti_value *row = kti_row(&call->arena);
	const char *bound;
	int listener;

	KTI_TRY(kti_error_wrap(kti_listen(address, &call->arena, &listener, &bound),
			       "cannot listen at %s", address));
	kti_put_text(row, "address", bound);
	kti_put(row, "threads", KTI_UNSIGNED, server->threads.count);

	struct kti_error *err = kti_emit(call, row);

	fflush(call->screen->file);
	while (!err && !kti_interrupted) {
		int client = kti_accept(listener);

		if (client >= 0) {
			kti_server_greet(server);
			kti_server_talk(server, client, client);
			close(client);
		} else if (errno == EACCES) {
			kti_report_note(call->report, "another user's connection was refused");
		} else if (errno != EINTR && errno != ECONNABORTED) {
			err = kti_error(KTI_EFAILED, "cannot accept a client: %s", strerror(errno));
		}
	}
	kti_stop_listening(address, listener);
	kti_interrupted = false; /* That is the usual way to end it. */
	return err;
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_error *err = NULL;
	struct kti_server server;
	const char *address;

	if (call->word_count > 1)
		return kti_error(KTI_EUSAGE, "serve takes one address");
	KTI_TRY(kti_take_rest(call, &address));
	KTI_TRY(kti_server_open(call, &server));
	kti_server_greet(&server);
	if (strcmp(address, "-") != 0)
		err = serve_at(&server, address);
	else
		kti_server_talk(&server, STDIN_FILENO, STDOUT_FILENO);
	kti_server_close(&server);
	return err;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_print(screen, KTI_PLAIN,
		  "Serving %" PRIu64 " threads until Ctrl-C. In gdb: target remote ",
		  kti_get(row, "threads")->number);
	kti_print_scalar(screen, KTI_PATH, kti_get(row, "address"));
	kti_newline(screen);
}

const struct kti_command kti_serve_command = {
	.name = "serve",
	.usage = "ADDRESS",
	.summary = "serve the target to gdb, with each task a thread",
	.details =
		"ADDRESS is a Unix socket, HOST:PORT, :PORT on loopback, or - for standard input\n"
		"and output. Give gdb the kernel's image before `target remote`.\n"
		"Other users of this machine are refused, but other machines that can reach HOST are not.\n",
	.group = KTI_GROUP_TOOLS,
	.columns = KTI_COLUMNS({ "address", KTI_AS_TEXT }, { "threads", KTI_AS_NUMBER }),
	.needs = KTI_NEEDS_PROGRAM,
	.lingers = true,
	.run = run,
	.show = show,
};
