#include "inspect/front/terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "inspect/base/error.h"

#define DEFAULT_WIDTH 100
#define LEAST_WIDTH 40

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

void kti_terminal_buffer_output(void)
{
	static char buffer[65536];

	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
}

void kti_terminal_progress(size_t done, size_t total)
{
	static size_t shown = SIZE_MAX;
	static int width;
	size_t thousandths = done * 1000 / total;

	if (done == total)
		fprintf(stderr, "\r%*s\r", width, "");
	else if (thousandths != shown)
		width = fprintf(stderr, "\r%zu of %zu (%zu%%)", done, total, thousandths / 10);
	shown = thousandths;
}

static bool is_capable_terminal(void)
{
	const char *kind = getenv("TERM");

	return isatty(STDOUT_FILENO) && kind && *kind && strcmp(kind, "dumb") != 0;
}

static void start_pager(struct kti_terminal *terminal)
{
	const char *pager = getenv("KTINSPECT_PAGER");

	if (!pager && !(pager = getenv("PAGER")))
		pager = DEFAULT_PAGER;
	if (!*pager || !strcmp(pager, "cat"))
		return;
	setenv("LESS", DEFAULT_LESS, false);
	fflush(stdout);

	FILE *pipe = popen(pager, "we"); /* NOLINT(cert-env33-c): the user's own setting */

	if (!pipe)
		return;
	terminal->screen.file = pipe;
	/* Dying would leave the pager in charge of the terminal. */
	sigaction(SIGINT, NULL, &terminal->on_interrupt);
	kti_terminal_catch_interrupt();
}

void kti_terminal_open(struct kti_terminal *terminal, bool may_page)
{
	const char *no_colour = getenv("NO_COLOR");
	struct winsize size = { 0 };

	*terminal = (struct kti_terminal){ .screen = { .file = stdout, .width = DEFAULT_WIDTH } };
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_col)
		terminal->screen.width = KTI_MAX(size.ws_col, LEAST_WIDTH);
	if (!is_capable_terminal())
		return;
	terminal->screen.colour = !no_colour || !*no_colour;
	if (may_page && isatty(STDIN_FILENO))
		start_pager(terminal);
}

int kti_terminal_close(struct kti_terminal *terminal)
{
	FILE *file = terminal->screen.file;
	int earlier = errno;
	int error = fflush(file) ? errno : ferror(file) ? earlier : 0;

	clearerr(file);
	if (file != stdout) {
		pclose(file);
		sigaction(SIGINT, &terminal->on_interrupt, NULL);
		error = error ? EPIPE : 0;
	}
	return kti_interrupted ? 0 : error;
}
