/* The client's side of the lease in <kt/abi/service.h>. A thread renews it, so it lasts through any
 * computation, and ends with the process or the link. */
#ifndef KTI_LEASE_H
#define KTI_LEASE_H

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "inspect/base/thread.h"

#define KTI_LEASE_MS 5000

/* A zeroed lease is not held. */
struct kti_lease {
	atomic_bool is_paused; /* the kernel is running, so there is no stop to renew */
	atomic_bool has_lapsed;
	_Atomic int64_t sent_at_ms;
	atomic_bool is_held;
	int fd;
	pthread_t renewer;
	sem_t ending;
};

void kti_lease_begin(struct kti_lease *lease, int fd);
/* Call before each write to the line. False if the lease has lapsed. */
bool kti_lease_touch(struct kti_lease *lease);
/* Stops the renewals, and leaves the lease zeroed. */
void kti_lease_end(struct kti_lease *lease);

#endif
