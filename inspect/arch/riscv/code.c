#include "inspect/arch/riscv/riscv.h"

#define NOP 0x13
#define SHORT_NOP 0x1

static size_t direct_call(struct kti_cursor code, uint64_t *distance)
{
	uint64_t word = kti_take(&code, 4), next = kti_take(&code, 4);

	if ((word & 0xfff) == 0x0ef) { /* jal ra */
		*distance =
			kti_sign_extend((word >> 31) << 20 | (word & 0xff000) |
						(word >> 20 & 1) << 11 | (word >> 21 & 0x3ff) << 1,
					21);
		return 4;
	}
	*distance = kti_sign_extend(word & 0xfffff000, 32) + kti_sign_extend(next >> 20, 12);
	return (word & 0xfff) == 0x097 && (next & 0xfffff) == 0x080e7 ? 8 : 0; /* auipc, jalr */
}

/* Only riscv32 has c.jal. */
static size_t direct_call_32(struct kti_cursor code, uint64_t *distance)
{
	static const uint8_t places[] = { 3, 4, 5, 11, 2, 7, 6, 9, 10, 8, 12 }; /* of bits 1 up */
	struct kti_cursor rest = code;
	uint64_t half = kti_take(&rest, 2), offset = 0;

	if ((half & 0xe003) != 0x2001)
		return direct_call(code, distance);
	for (size_t i = 0; i < KTI_COUNT(places); i++)
		offset |= (half >> places[i] & 1) << (i + 1);
	*distance = kti_sign_extend(offset, 12);
	return 2;
}

/* c.jalr, or jalr ra */
static size_t indirect_call(struct kti_cursor code)
{
	uint64_t half = kti_take(&code, 2);

	return (half & 0xf07f) == 0x9002 && half != 0x9002 ? 2 : (half & 0x7fff) == 0x00e7 ? 4 : 0;
}

/* c.addi4spn s0, or addi s0, sp, N */
static bool sets_frame_pointer(struct kti_cursor code)
{
	uint64_t half = kti_take(&code, 2);

	return (half && !(half & 0xe01f)) || (half | (kti_take(&code, 2) & 0xf) << 16) == 0x10413;
}

static size_t length(struct kti_cursor code)
{
	return (kti_take(&code, 1) & 3) == 3 ? 4 : 2;
}

/* nop, j, c.nop or c.j */
static bool only_passes_on(struct kti_cursor code)
{
	uint64_t bits = kti_take(&code, length(code));

	return bits == NOP || (bits & 0xfff) == 0x06f || bits == SHORT_NOP ||
	       (bits & 0xe003) == 0xa001;
}

static size_t sled_nop(struct kti_cursor code)
{
	size_t size = length(code);
	uint64_t bits = kti_take(&code, size);

	return bits == NOP || bits == SHORT_NOP ? size : 0;
}

const struct kti_isa kti_riscv64_isa = {
	.direct_call = direct_call,
	.indirect_call = indirect_call,
	.sets_frame_pointer = sets_frame_pointer,
	.only_passes_on = only_passes_on,
	.length = length,
	.sled_nop = sled_nop,
	.read_accesses = kti_riscv_read_accesses,
	.read_effect = kti_riscv64_read_effect,
	.argument_regs = { 10, 11, 12, 13, 14, 15, 16, 17 },
	.argument_count = 8,
};

const struct kti_isa kti_riscv32_isa = {
	.direct_call = direct_call_32,
	.indirect_call = indirect_call,
	.sets_frame_pointer = sets_frame_pointer,
	.only_passes_on = only_passes_on,
	.length = length,
	.sled_nop = sled_nop,
	.read_accesses = kti_riscv_read_accesses,
	.read_effect = kti_riscv32_read_effect,
	.argument_regs = { 10, 11, 12, 13, 14, 15, 16, 17 },
	.argument_count = 8,
};
