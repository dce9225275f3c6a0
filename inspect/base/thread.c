#include "inspect/base/thread.h"

#include <signal.h>

#include "inspect/base/alloc.h"

pthread_t kti_thread_start(void *(*run)(void *), void *arg)
{
	sigset_t all, usual;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);

	int error = pthread_create(&thread, NULL, run, arg);

	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	if (error)
		kti_out_of_memory();
	return thread;
}
