/* Stores the cores that kernels send as datagrams. See <kt/abi/udp.h>. A sender is not trusted: it
 * has no say in a file's name, and cannot make the folder outgrow its limits. */
#ifndef KTI_DEPOT_H
#define KTI_DEPOT_H

#include "inspect/base/cursor.h"
#include "inspect/live/socket.h"

/* One core on its way, or lately ended. */
struct kti_arrival {
	enum {
		KTI_ARRIVAL_UNUSED,
		KTI_ARRIVAL_OPEN,
		KTI_ARRIVAL_ENDED,
	} state;
	char from[KTI_ADDRESS_SIZE];
	char name[40]; /* in the folder; empty if nothing was stored */
	uint64_t size;
	const char *problem; /* NULL if it is whole */

	int fd;
	uint32_t id, round;
	int64_t heard_at_ms;
};

/* Set the first five members, and zero the rest. */
struct kti_depot {
	int folder;
	uint64_t max_bytes, max_cores; /* of all the folder's cores, the earlier ones too */
	void (*on_end)(void *arg, const struct kti_arrival *arrival);
	void *arg;

	uint64_t bytes;
	struct kti_arrival arrivals[64];
};

/* Take a datagram from that address. Returns whether to send `answer`, of KT_PIECE_HEADER_SIZE. */
bool kti_depot_take(struct kti_depot *depot, const char *from, struct kti_cursor datagram,
		    int64_t now_ms, uint8_t *answer);

/* End the cores whose senders have fallen silent. Call it about once a second. */
void kti_depot_expire(struct kti_depot *depot, int64_t now_ms);

/* End them all. */
void kti_depot_close(struct kti_depot *depot);

#endif
