#include "inspect/base/thread.h"

#include <errno.h>
#include <signal.h>

#include "inspect/base/alloc.h"

bool kti_thread_try(pthread_t *thread, void *(*run)(void *), void *arg)
{
	sigset_t all, usual;
	int earlier_error = errno;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);

	int error = pthread_create(thread, NULL, run, arg);

	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	errno = earlier_error; /* kti_check_heap would act on an ENOMEM */
	return !error;
}

pthread_t kti_thread_start(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	if (!kti_thread_try(&thread, run, arg))
		kti_out_of_memory();
	return thread;
}
