#include "inspect/arch/s390x/s390x.h"

/* The first two bits give the length. */
size_t kti_s390x_length(struct kti_cursor code)
{
	return 2 + (kti_take(&code, 1) / 64 + 1) / 2 * 2;
}

bool kti_s390x_traps_late(uint64_t code)
{
	const uint64_t in_transaction = 0x200, protection = 0x04, segment = 0x10, page = 0x11,
		       first_region = 0x38, last_secure = 0x3f;
	uint64_t kind = code & 0x7f;

	return kind && !(code & in_transaction) && kind != protection && kind != segment &&
	       kind != page && (kind < first_region || kind > last_secure);
}

/* brasl %r14 or bras %r14. A distance counts halfwords. */
static size_t direct_call(struct kti_cursor code, uint64_t *distance)
{
	uint64_t head = kti_take(&code, 2);
	size_t size = head == 0xc0e5 ? 4 : head == 0xa7e5 ? 2 : 0;

	*distance = 2 * kti_sign_extend(kti_take(&code, size), 8 * (unsigned)size);
	return size && !code.bad ? 2 + size : 0;
}

/* basr %r14,REGISTER */
static size_t indirect_call(struct kti_cursor code)
{
	uint64_t head = kti_take(&code, 2);

	return head >> 4 == 0x0de && head & 0xf ? 2 : 0;
}

static bool sets_frame_pointer(struct kti_cursor code)
{
	(void)code;
	return false;
}

/* brcl or brc, never or always; or nopr */
static bool only_passes_on(struct kti_cursor code)
{
	uint64_t head = kti_take(&code, 2);

	return head == 0xc004 || head == 0xc0f4 || head == 0xa704 || head == 0xa7f4 ||
	       head >> 4 == 0x070;
}

const struct kti_isa kti_s390x_isa = {
	.direct_call = direct_call,
	.indirect_call = indirect_call,
	.sets_frame_pointer = sets_frame_pointer,
	.only_passes_on = only_passes_on,
	.length = kti_s390x_length,
	.read_accesses = kti_s390x_read_accesses,
};
