#include "inspect/front/fatal.h"

#include <string.h>
#include <unistd.h>

#include "inspect/command/output.h"
#include "inspect/source/live/socket.h"

static void abandon(void)
{
	kti_output_abandon();
	kti_link_abandon();
}

static void die(const char *message)
{
	abandon();
	kti_send_all(STDERR_FILENO, message, strlen(message), 0);
	_exit(KTI_NO_ANSWER);
}

static void out_of_memory(void)
{
	fflush(stdout);
	die("ktinspect: out of memory\n");
}

/* Inputs are mapped, so this is how a failed read of one arrives. */
static void on_signal(int number, siginfo_t *about, void *context)
{
	(void)context;
	if (number == SIGBUS && about->si_code == BUS_ADRERR)
		die("ktinspect: an input could not be read: it has shrunk, or its disk has failed\n");
	abandon();
	raise(number);
}

void kti_prepare_for_the_worst(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGABRT, SIGSEGV, SIGBUS };
	struct sigaction old,
		last_words = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESETHAND };

	kti_out_of_memory = out_of_memory;
	/* The write fails instead, and says why. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	for (size_t i = 0; i < KTI_COUNT(numbers); i++)
		if (!sigaction(numbers[i], NULL, &old) && old.sa_handler == SIG_DFL)
			sigaction(numbers[i], &last_words, NULL);
}
