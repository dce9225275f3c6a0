/* Background threads, which take no signal: handlers must run on the thread that does the work. */
#ifndef KTI_THREAD_H
#define KTI_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* Being unable to start one counts as running out of memory. */
pthread_t kti_thread_start(void *(*run)(void *), void *arg);
/* For a thread that can be done without. Returns whether it started. */
bool kti_thread_try(pthread_t *thread, void *(*run)(void *), void *arg);

#endif
