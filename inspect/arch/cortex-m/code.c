#include "inspect/arch/cortex-m/cortex_m.h"

static size_t length(struct kti_cursor code)
{
	return kti_take(&code, 2) >= 0xe800 ? 4 : 2;
}

/* bl */
static size_t direct_call(struct kti_cursor code, uint64_t *distance)
{
	uint64_t first = kti_take(&code, 2), second = kti_take(&code, 2), sign = first >> 10 & 1;

	*distance = 4 + kti_sign_extend(sign << 24 | (~(second >> 13 ^ sign) & 1) << 23 |
						(~(second >> 11 ^ sign) & 1) << 22 |
						(first & 0x3ff) << 12 | (second & 0x7ff) << 1,
					25);
	return (first & 0xf800) == 0xf000 && (second & 0xd000) == 0xd000 ? 4 : 0;
}

/* blx */
static size_t indirect_call(struct kti_cursor code)
{
	return (kti_take(&code, 2) & 0xff87) == 0x4780 ? 2 : 0;
}

/* add r7, sp, #N or mov r7, sp */
static bool sets_frame_pointer(struct kti_cursor code)
{
	uint64_t half = kti_take(&code, 2);

	return half >> 8 == 0xaf || half == 0x466f;
}

/* nop or b, of either width */
static bool only_passes_on(struct kti_cursor code)
{
	uint64_t first = kti_take(&code, 2), whole = first << 16 | kti_take(&code, 2);

	return first == 0xbf00 || first >> 11 == 0x1c || whole == 0xf3af8000 ||
	       (whole & 0xf800d000) == 0xf0009000;
}

const struct kti_isa kti_thumb_isa = {
	.direct_call = direct_call,
	.indirect_call = indirect_call,
	.sets_frame_pointer = sets_frame_pointer,
	.only_passes_on = only_passes_on,
	.length = length,
	.read_accesses = kti_thumb_read_accesses,
};
