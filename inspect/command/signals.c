#include "inspect/command/signals.h"

#include <unistd.h>

#include "inspect/command/output.h"

static pid_t catcher;

/* The files and links that a child inherits, as triage's do, are not its own to end. */
void kti_abandon_work(void)
{
	if (catcher && getpid() != catcher)
		return;
	kti_output_abandon();
	kti_link_abandon();
}

static void terminate(int number)
{
	kti_abandon_work();
	signal(number, SIG_DFL);
	raise(number);
}

static sighandler_t handler_for(int number)
{
	if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
		return kti_link_suspend;
	return number == SIGCONT || number == SIGCHLD || number == SIGURG || number == SIGWINCH
		       ? NULL
		       : terminate;
}

void kti_signals_catch(sigset_t *caught)
{
	catcher = getpid();
	sigemptyset(caught);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction old, new = { .sa_handler = handler_for(number),
					      .sa_flags = SA_RESTART | SA_ONSTACK };

		if (new.sa_handler && !sigaction(number, NULL, &old) && old.sa_handler == SIG_DFL &&
		    !sigaction(number, &new, NULL))
			sigaddset(caught, number);
	}
}

/* A handler that the program has set meanwhile stays. */
void kti_signals_restore(const sigset_t *caught)
{
	struct sigaction now;

	for (int number = 1; number < NSIG; number++)
		if (sigismember(caught, number) == 1 && !sigaction(number, NULL, &now) &&
		    now.sa_handler == handler_for(number))
			signal(number, SIG_DFL);
	catcher = 0;
}
