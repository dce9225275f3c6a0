#include "inspect/logs/arch/listing.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/arch/s390x/s390x.h"
#include "inspect/base/match.h"
#include "inspect/base/text.h"

#define MONITOR_CALL "\xaf\0\0\0" /* of a WARN, which has no header */
#define MONITOR_CALL_SIZE 4

void kti_listing_take_header(struct kti_oops_listing *listing, const char *text)
{
	struct kti_match match;

	if (kti_match_within(text, ": %x ilc:%d [", &match) && match.number[1] <= 3 &&
	    kti_s390x_traps_late(match.number[0]))
		listing->overshoot = 2 * match.number[1];
}

/* "ADDRESS: BYTES TEXT", after # or * at the instruction before the pc. The > at the pc itself may
 * have been taken for a mail's quotation mark. */
bool kti_listing_take_line(struct kti_oops_listing *listing, const char *text)
{
	const char *first = kti_after(text, "Krnl Code:");
	struct kti_match match;

	if (first ? listing->len : !listing->len)
		return false;
	text = kti_skip_spaces(first ? first : text);

	char mark = *text;

	if (!kti_match(text + (mark && strchr("#*>", mark)), "%x: ", &match))
		return false;

	uint64_t address = match.number[0];
	size_t size = strspn(match.rest, "0123456789abcdef") / 2;
	uint8_t bytes[6];

	if (first)
		listing->start = address;
	if (address != listing->start + listing->len || !size || size > sizeof(bytes) ||
	    listing->len + size > sizeof(listing->bytes))
		return false;
	kti_encode(bytes, strtoull(match.rest, NULL, 16), size, true);
	if (size != kti_s390x_length((struct kti_cursor){ .at = bytes, .left = size }))
		return false;
	memcpy(listing->bytes + listing->len, bytes, size);
	listing->len += size;
	if (mark == '#' || mark == '*')
		listing->before_pc = address;
	return true;
}

static size_t overshoot_of(const struct kti_oops_listing *listing, const struct kti_panic *panic)
{
	bool is_warning = panic->kind == KTI_WARNING && listing->before_pc &&
			  panic->stack.frames.items->pc == listing->before_pc + MONITOR_CALL_SIZE &&
			  !memcmp(listing->bytes + (listing->before_pc - listing->start),
				  MONITOR_CALL, MONITOR_CALL_SIZE);

	return is_warning ? MONITOR_CALL_SIZE : listing->overshoot;
}

void kti_listing_apply(const struct kti_oops_listing *listing, struct kti_panic *panic,
		       struct kti_arena *arena)
{
	struct kti_frame *fault = panic->stack.frames.items;

	if (!panic->stack.frames.count || !fault->interrupted || !fault->has_pc)
		return;

	size_t overshoot = overshoot_of(listing, panic);

	/* A function can end with a BUG, and the kernel then names the next one. */
	if (fault->has_offset && fault->offset < overshoot)
		*fault = (struct kti_frame){ .pc = fault->pc, .has_pc = true, .interrupted = true };
	fault->pc -= overshoot;
	fault->offset -= fault->has_offset ? overshoot : 0;
	if (fault->pc - listing->start >= listing->len)
		return;
	panic->code.mark = fault->pc - listing->start;
	panic->code.bytes = (struct kti_cursor){ memcpy(kti_arena_alloc(arena, listing->len, 1),
							listing->bytes, listing->len),
						 listing->len, .big_endian = true };
}
