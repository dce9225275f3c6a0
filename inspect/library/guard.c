#include "inspect/library/guard.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>

#include "inspect/base/error.h"
#include "inspect/command/signals.h"
#include "inspect/model/inputs.h"

enum mishap {
	NO_MISHAP,
	NO_MEMORY,
	UNREADABLE_INPUT
};

static const int endings[] = { SIGINT, SIGTERM, SIGHUP };

static struct kti_guard guard;
static struct sigaction usual_endings[KTI_COUNT(endings)], usual_bus_error;
static sigset_t caught, usual_mask;
static pthread_t caller;
static sigjmp_buf way_out;
static volatile sig_atomic_t is_working, deferred;

static void defer(int number)
{
	deferred = number;
	kti_interrupted = true;
}

static void out_of_memory(void)
{
	siglongjmp(way_out, NO_MEMORY);
}

/* Inputs are mapped, so a failed read of one arrives as SIGBUS. Any other SIGBUS goes to the
 * program's own handler. */
static void on_bus_error(int number, siginfo_t *about, void *context)
{
	if (is_working && about->si_code == BUS_ADRERR && pthread_equal(pthread_self(), caller))
		siglongjmp(way_out, UNREADABLE_INPUT);
	if (usual_bus_error.sa_handler == SIG_DFL || usual_bus_error.sa_handler == SIG_IGN) {
		sigaction(number, &usual_bus_error, NULL);
		raise(number);
	} else if (usual_bus_error.sa_flags & SA_SIGINFO) {
		usual_bus_error.sa_sigaction(number, about, context);
	} else {
		usual_bus_error.sa_handler(number);
	}
}

void kti_guard_begin(struct kti_guard wanted)
{
	sigset_t bus_error;

	guard = wanted;
	caller = pthread_self();
	for (size_t i = 0; i < KTI_COUNT(endings); i++)
		if (!sigaction(endings[i], NULL, &usual_endings[i]) && guard.defers_signals &&
		    usual_endings[i].sa_handler != SIG_IGN)
			sigaction(endings[i], &(struct sigaction){ .sa_handler = defer }, NULL);
	if (guard.may_leave_work)
		kti_signals_catch(&caught);
	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = on_bus_error,
				       .sa_flags = SA_SIGINFO | SA_ONSTACK },
		  &usual_bus_error);
	/* Unblock SIGBUS: the kernel kills a process that faults with the signal blocked. */
	sigemptyset(&bus_error);
	sigaddset(&bus_error, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &bus_error, &usual_mask);
}

static void restore_endings(void)
{
	for (size_t i = 0; i < KTI_COUNT(endings); i++)
		sigaction(endings[i], &usual_endings[i], NULL);
}

void kti_guard_pause(void)
{
	kti_check_heap();
	is_working = false;
}

void kti_guard_resume(void)
{
	errno = 0;
	is_working = true;
}

const char *kti_guard_run(void (*work)(void *), void *arg)
{
	void (*usual)(void) = kti_out_of_memory;
	const char *volatile why = NULL;

	kti_out_of_memory = out_of_memory;
	kti_watches_heap = true;
	switch (sigsetjmp(way_out, true)) {
	case NO_MISHAP:
		kti_guard_resume();
		work(arg);
		kti_guard_pause();
		break;
	case NO_MEMORY:
		why = "out of memory\n";
		break;
	default:
		why = KTI_UNREADABLE_INPUT "\n";
	}
	is_working = kti_watches_heap = false;
	kti_out_of_memory = usual;
	if (why) {
		kti_abandon_work();
		restore_endings(); /* which `probe` and `gdb` take over while they run */
	}
	return why;
}

void kti_guard_end(void)
{
	pthread_sigmask(SIG_SETMASK, &usual_mask, NULL);
	sigaction(SIGBUS, &usual_bus_error, NULL);
	if (guard.may_leave_work)
		kti_signals_restore(&caught);
	if (guard.defers_signals)
		restore_endings();

	int number = deferred;

	deferred = kti_interrupted = 0;
	if (number)
		raise(number);
}
