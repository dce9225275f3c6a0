#include "inspect/live/lease.h"

#include <time.h>

#include "inspect/live/socket.h"

#define RENEWAL_MS 200

bool kti_lease_touch(struct kti_lease *lease)
{
	int64_t now = kti_now_ms(), before = atomic_exchange(&lease->sent_at_ms, now);

	/* The stub's own refusal is not enough: another client may have used the line since. */
	if (lease->is_held && !lease->is_paused && now - before > KTI_LEASE_MS)
		lease->has_lapsed = true;
	return !lease->has_lapsed;
}

static bool ends_soon(struct kti_lease *lease)
{
	int64_t ms = kti_now_ms() + RENEWAL_MS;

	return !sem_clockwait(&lease->ending, CLOCK_MONOTONIC,
			      &(struct timespec){ ms / 1000, ms % 1000 * 1000000 });
}

/* A spare acknowledgement needs no reply, and does not stop a kernel that has run on. */
static void *renew(void *arg)
{
	struct kti_lease *lease = arg;

	while (!ends_soon(lease) && !lease->has_lapsed)
		if (!lease->is_paused && kti_now_ms() - lease->sent_at_ms >= RENEWAL_MS &&
		    kti_lease_touch(lease))
			kti_send_all(lease->fd, "+", 1, 0);
	return NULL;
}

void kti_lease_begin(struct kti_lease *lease, int fd)
{
	lease->fd = fd;
	lease->sent_at_ms = kti_now_ms();
	sem_init(&lease->ending, false, 0);
	lease->renewer = kti_thread_start(renew, lease);
	lease->is_held = true;
}

void kti_lease_end(struct kti_lease *lease)
{
	if (lease->is_held) {
		sem_post(&lease->ending);
		pthread_join(lease->renewer, NULL);
		sem_destroy(&lease->ending);
	}
	*lease = (struct kti_lease){ 0 };
}
