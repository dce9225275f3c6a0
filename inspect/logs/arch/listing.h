/* s390 quotes the code around a fault as a listing, and its pc may be past the instruction at
 * fault.
 */
#ifndef KTI_LOGS_LISTING_H
#define KTI_LOGS_LISTING_H

#include "inspect/model/target.h"

/* A zeroed one is empty. */
struct kti_oops_listing {
	uint8_t bytes[64];
	size_t len;
	uint64_t start;
	uint64_t before_pc; /* the address of the instruction before the pc, or 0 */
	size_t overshoot;   /* how far the pc is past the instruction at fault */
};

/* Learn from an oops's header what kind of trap it was. */
void kti_listing_take_header(struct kti_oops_listing *listing, const char *text);
/* Whether the line begins the listing or continues it. */
bool kti_listing_take_line(struct kti_oops_listing *listing, const char *text);
/* Give the panic its code, and move its first frame back to the instruction at fault. */
void kti_listing_apply(const struct kti_oops_listing *listing, struct kti_panic *panic,
		       struct kti_arena *arena);

#endif
