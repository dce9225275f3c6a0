/* What compilers call to shift 64 bits in code that is to be small. A kernel may lack libgcc. */
#include "remote/code.h"
#include "stub/base/base.h"

KT_STUB_CODE;

uint64_t kt_shift_left(uint64_t value, unsigned count) __asm__("__ashldi3");
uint64_t kt_shift_right(uint64_t value, unsigned count) __asm__("__lshrdi3");
uint64_t kt_shift_right_signed(uint64_t value, unsigned count) __asm__("__ashrdi3");

KT_WEAK uint64_t kt_shift_left(uint64_t value, unsigned count)
{
	uint32_t low = (uint32_t)value, high = (uint32_t)(value >> 32);

	if (count >= 32)
		return (uint64_t)(low << (count - 32)) << 32;
	return (uint64_t)(high << count | low >> 1 >> (31 - count)) << 32 | low << count;
}

KT_WEAK uint64_t kt_shift_right(uint64_t value, unsigned count)
{
	uint32_t low = (uint32_t)value, high = (uint32_t)(value >> 32);

	if (count >= 32)
		return high >> (count - 32);
	return (uint64_t)(high >> count) << 32 | low >> count | high << 1 << (31 - count);
}

KT_WEAK uint64_t kt_shift_right_signed(uint64_t value, unsigned count)
{
	uint64_t sign = 0 - (value >> 63);

	return kt_shift_right(value ^ sign, count) ^ sign;
}
