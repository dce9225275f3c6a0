/* Jobs in processes of their own, so that one which crashes or hangs costs only its own result. */
#ifndef KTI_POOL_H
#define KTI_POOL_H

#include <stdio.h>

#include "inspect/base/error.h"

struct kti_pool {
	size_t jobs, workers;
	/* Runs in a child process, and may set an alarm. */
	void (*work)(size_t job, FILE *out, void *arg);
	/* Called in the order of the jobs. `failure` is NULL, or says how the child ended. */
	struct kti_error *(*collect)(size_t job, char *output, const char *failure, void *arg);
	void (*progress)(size_t done, size_t total); /* may be NULL */
	void *arg;
};

/* Stops at the first error from `collect`, and leaves no child behind. */
KTI_CHECKED struct kti_error *kti_pool_run(const struct kti_pool *pool);

#endif
