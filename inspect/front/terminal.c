#include "inspect/front/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inspect/base/error.h"
#include "inspect/front/backlog.h"
#include "inspect/front/meter.h"

#define DEFAULT_WIDTH 100
#define LEAST_WIDTH 40
#define POLL_MS 2
#define OVERTAKING_MS 100 /* after which a reader may print before our earlier output */

/* less leaves at once if the text fits, passes colour, and leaves the text on the screen. */
#define DEFAULT_PAGER "if command -v less >/dev/null; then exec less; else exec cat; fi"
#define DEFAULT_LESS "FRX"

static void on_interrupt(int number)
{
	(void)number;
	kti_interrupted = true;
}

void kti_terminal_catch_interrupt(void)
{
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_interrupt }, NULL);
}

static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
static struct sigaction before_endings[KTI_COUNT(endings)];
static volatile sig_atomic_t is_terminated;

static void on_ending(int number)
{
	is_terminated |= number != SIGINT;
	kti_interrupted = true;
}

void kti_terminal_catch_endings(void)
{
	for (size_t i = 0; i < KTI_COUNT(endings); i++)
		if (!sigaction(endings[i], NULL, &before_endings[i]) &&
		    (before_endings[i].sa_handler != SIG_IGN || endings[i] == SIGINT))
			sigaction(endings[i], &(struct sigaction){ .sa_handler = on_ending }, NULL);
}

bool kti_terminal_restore_endings(void)
{
	for (size_t i = 0; i < KTI_COUNT(endings); i++)
		sigaction(endings[i], &before_endings[i], NULL);
	return is_terminated;
}

void kti_terminal_buffer_output(void)
{
	static char buffer[65536];

	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
}

void kti_terminal_progress(size_t done, size_t total)
{
	static const char bar[] = "##############################";
	static size_t shown = SIZE_MAX;
	static int width;
	size_t thousandths = done * 1000 / total;

	kti_meter_end();
	if (done == total)
		fprintf(stderr, "\r%*s\r", width, "");
	else if (thousandths != shown)
		width = fprintf(stderr, "\r%zu of %zu (%zu%%) [%-*.*s]", done, total,
				thousandths / 10, (int)sizeof(bar) - 1,
				(int)(thousandths * sizeof(bar) / 1000), bar);
	fflush(stderr);
	shown = thousandths;
}

static bool is_capable_terminal(void)
{
	const char *kind = getenv("TERM");

	return isatty(STDOUT_FILENO) && kind && *kind && strcmp(kind, "dumb") != 0;
}

/* As popen does, but that gives no pid to poll. Returns an errno. */
static int spawn_shell(const char *command, int input, pid_t *pid)
{
	posix_spawn_file_actions_t actions;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);

	/* A signal that we ignore would be ignored by the user's commands too. */
	posix_spawnattr_t attributes;
	sigset_t usual;

	sigemptyset(&usual);
	sigaddset(&usual, SIGPIPE);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &usual);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

	int error = posix_spawn(pid, "/bin/sh", &actions, &attributes,
				(char *[]){ "sh", "-c", (char *)command, NULL }, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

static bool start_reader(struct kti_terminal *terminal, const char *command)
{
	int ends[2];

	fflush(stdout);
	kti_backlog_drain(OVERTAKING_MS);
	if (pipe2(ends, O_CLOEXEC))
		return false;

	int error = spawn_shell(command, ends[0], &terminal->reader);

	close(ends[0]);
	if (error) {
		close(ends[1]);
		errno = error;
		return false;
	}
	terminal->screen.file = kti_backlog_open(ends[1]);
	/* Catch Ctrl-C: if it killed ktinspect, the pager would be left in charge of the terminal.
	 */
	sigaction(SIGINT, NULL, &terminal->on_interrupt);
	kti_terminal_catch_interrupt();
	return true;
}

static void start_pager(struct kti_terminal *terminal)
{
	const char *pager = getenv("KTINSPECT_PAGER");

	if (!pager && !(pager = getenv("PAGER")))
		pager = DEFAULT_PAGER;
	if (!*pager || !strcmp(pager, "cat"))
		return;
	setenv("LESS", DEFAULT_LESS, false);
	start_reader(terminal, pager);
}

void kti_terminal_open(struct kti_terminal *terminal, bool may_page)
{
	const char *no_colour = getenv("NO_COLOR");
	struct winsize size = { 0 };

	kti_terminal_open_file(terminal, stdout);
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_col)
		terminal->screen.width = KTI_MAX(size.ws_col, LEAST_WIDTH);
	if (!is_capable_terminal())
		return;
	terminal->screen.colour = !no_colour || !*no_colour;
	if (may_page && isatty(STDIN_FILENO))
		start_pager(terminal);
}

void kti_terminal_open_file(struct kti_terminal *terminal, FILE *file)
{
	*terminal = (struct kti_terminal){ .screen = { .file = file, .width = DEFAULT_WIDTH } };
}

bool kti_terminal_open_pipe(struct kti_terminal *terminal, const char *command)
{
	kti_terminal_open_file(terminal, NULL);
	return start_reader(terminal, command);
}

int kti_terminal_close(struct kti_terminal *terminal)
{
	FILE *file = terminal->screen.file;
	int earlier = errno;
	int error = fflush(file) ? errno : ferror(file) ? earlier : 0;

	clearerr(file);
	if (terminal->reader) {
		fclose(file);
		error = error && error != ENOBUFS ? EPIPE : error;
	}
	return kti_interrupted ? 0 : error;
}

bool kti_terminal_await_reader(struct kti_terminal *terminal, int ms)
{
	int status = 0;

	if (!terminal->reader)
		return true;
	for (pid_t ended;
	     (ended = waitpid(terminal->reader, &status, ms < 0 ? 0 : WNOHANG)) <= 0;) {
		if (ended < 0 && errno != EINTR)
			break;
		if (!ended && (ms -= POLL_MS) < 0)
			return false;
		poll(NULL, 0, POLL_MS);
	}
	terminal->reader = 0;
	terminal->reader_failed = status;
	sigaction(SIGINT, &terminal->on_interrupt, NULL);
	return true;
}
