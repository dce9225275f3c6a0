/* Unpacks blocks on a second thread before they are asked for. Nothing ever waits for that thread:
 * a block that is not ready is the caller's to unpack. The thread neither allocates nor touches a
 * mapped input, since only the caller's thread can recover from a failure of either. */
#ifndef KTI_AHEAD_H
#define KTI_AHEAD_H

#include "inspect/io/codec.h"

struct kti_ahead;

/* For blocks that unpack to `size` bytes. */
struct kti_ahead *kti_ahead_open(size_t size);
void kti_ahead_close(struct kti_ahead *ahead);

/* Offer a block, which is copied. It may be dropped, and in time later ones displace it. */
void kti_ahead_offer(struct kti_ahead *ahead, uint64_t key, enum kti_codec codec,
		     struct kti_cursor packed);
/* False, with `out` unchanged, unless that block has been unpacked. `ahead` may be NULL. */
bool kti_ahead_take(struct kti_ahead *ahead, uint64_t key, void *out);

#endif
