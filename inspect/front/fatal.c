#include "inspect/front/fatal.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "inspect/command/command.h"
#include "inspect/command/signals.h"
#include "inspect/live/socket.h"
#include "inspect/model/inputs.h"

static void die(const char *message)
{
	kti_abandon_work();
	kti_send_all(STDERR_FILENO, message, strlen(message), 0);
	_exit(KTI_NO_ANSWER);
}

static void die_without_memory(void)
{
	die("ktinspect: out of memory\n");
}

/* Flushing may itself need memory. */
static void out_of_memory(void)
{
	kti_out_of_memory = die_without_memory;
	fflush(stdout);
	die_without_memory();
}

/* Inputs are mapped, so a failed read of one arrives as SIGBUS. */
static void on_bus_error(int number, siginfo_t *about, void *context)
{
	(void)context;
	if (about->si_code == BUS_ADRERR)
		die("ktinspect: " KTI_UNREADABLE_INPUT "\n");
	kti_abandon_work();
	raise(number);
}

/* A library may use the NULL from a failed allocation, or abort as GLib does. */
static void on_crash(int number)
{
	if (errno == ENOMEM)
		die_without_memory();
	kti_abandon_work();
	raise(number);
}

void kti_install_signal_handlers(void)
{
	static char stack[65536]; /* for a stack overflow */
	static const int crashes[] = { SIGSEGV, SIGABRT, SIGTRAP };
	sigset_t caught;

	kti_out_of_memory = out_of_memory;
	kti_watches_heap = true;
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	/* Without these signals the write fails, and says why. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = on_bus_error,
				       .sa_flags = SA_SIGINFO | SA_RESETHAND },
		  NULL);
	kti_signals_catch(&caught);
	/* A signal that was not caught already has a handler, such as a sanitizer's, or is ignored.
	 */
	for (size_t i = 0; i < KTI_COUNT(crashes); i++)
		if (sigismember(&caught, crashes[i]) == 1)
			sigaction(crashes[i],
				  &(struct sigaction){ .sa_handler = on_crash,
						       .sa_flags = SA_ONSTACK | SA_RESETHAND },
				  NULL);
}
