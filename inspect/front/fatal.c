#include "inspect/front/fatal.h"

#include <string.h>
#include <unistd.h>

#include "inspect/command/command.h"
#include "inspect/command/signals.h"
#include "inspect/kernel/inputs.h"
#include "inspect/source/live/socket.h"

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

/* Inputs are mapped, so this is how a failed read of one arrives. */
static void on_bus_error(int number, siginfo_t *about, void *context)
{
	(void)context;
	if (about->si_code == BUS_ADRERR)
		die("ktinspect: " KTI_UNREADABLE_INPUT "\n");
	kti_abandon_work();
	raise(number);
}

void kti_install_signal_handlers(void)
{
	static char stack[65536]; /* for a stack overflow */
	sigset_t caught;

	kti_out_of_memory = out_of_memory;
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	/* The write fails instead, and says why. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = on_bus_error,
				       .sa_flags = SA_SIGINFO | SA_RESETHAND },
		  NULL);
	kti_signals_catch(&caught);
}
