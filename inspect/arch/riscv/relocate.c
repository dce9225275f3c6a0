/* The linker may shorten code, so the distance between two labels is left to a pair of relocations:
 * one sets or adds, and the next subtracts. */
#include <elf.h>

#include "inspect/arch/riscv/riscv.h"

/* Missing from older C libraries. */
#define SET_ULEB128 60
#define SUB_ULEB128 61

/* The number keeps the length that the assembler gave it. */
static bool relocate_uleb(bool subtracts, uint64_t value, uint8_t *place, size_t room)
{
	struct kti_cursor rest = { .at = place, .left = room };
	uint64_t old = kti_take_uleb(&rest);

	if (rest.bad)
		return false;
	value = subtracts ? old - value : value;
	for (size_t i = 0; i < room - rest.left; i++, value >>= 7)
		place[i] = (uint8_t)((place[i] & 0x80) | (value & 0x7f));
	return true;
}

bool kti_riscv64_relocate(uint32_t type, uint64_t value, uint8_t *place, size_t room)
{
	enum operation {
		SET,
		ADD,
		SUBTRACT
	};
	static const struct {
		uint8_t bits, operation;
	} kinds[] = {
		[R_RISCV_32] = { 32, SET },         [R_RISCV_64] = { 64, SET },
		[R_RISCV_SET6] = { 6, SET },        [R_RISCV_SET8] = { 8, SET },
		[R_RISCV_SET16] = { 16, SET },      [R_RISCV_SET32] = { 32, SET },
		[R_RISCV_ADD8] = { 8, ADD },        [R_RISCV_ADD16] = { 16, ADD },
		[R_RISCV_ADD32] = { 32, ADD },      [R_RISCV_ADD64] = { 64, ADD },
		[R_RISCV_SUB6] = { 6, SUBTRACT },   [R_RISCV_SUB8] = { 8, SUBTRACT },
		[R_RISCV_SUB16] = { 16, SUBTRACT }, [R_RISCV_SUB32] = { 32, SUBTRACT },
		[R_RISCV_SUB64] = { 64, SUBTRACT },
	};

	if (type == SET_ULEB128 || type == SUB_ULEB128)
		return relocate_uleb(type == SUB_ULEB128, value, place, room);

	unsigned bits = type < KTI_COUNT(kinds) ? kinds[type].bits : 0;
	size_t size = (bits + 7) / 8;

	if (!size || size > room)
		return false;

	uint64_t old = kti_decode(place, size, false), mask = UINT64_MAX >> (64 - bits);

	if (kinds[type].operation != SET)
		value = kinds[type].operation == ADD ? old + value : old - value;
	return kti_store_relocated(&kti_arch_riscv64, (old & ~mask) | (value & mask), size, place,
				   room);
}
