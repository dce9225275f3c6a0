/* Division of 64 bits. On a 32-bit CPU the operators would call libgcc, which a kernel may lack. */
#ifndef KT_STUB_DIVIDE_H
#define KT_STUB_DIVIDE_H

#include <stdint.h>

#if __SIZEOF_POINTER__ == 8
static inline uint64_t kt_divide(uint64_t dividend, uint64_t divisor)
{
	return dividend / divisor;
}
#else
uint64_t kt_divide(uint64_t dividend, uint64_t divisor);
#endif

static inline uint64_t kt_remainder(uint64_t dividend, uint64_t divisor)
{
	return dividend - kt_divide(dividend, divisor) * divisor;
}

/* value * multiplier / divisor, if multiplier * divisor fits in 64 bits. */
static inline uint64_t kt_scale(uint64_t value, uint64_t multiplier, uint64_t divisor)
{
	uint64_t whole = kt_divide(value, divisor);

	return whole * multiplier + kt_divide((value - whole * divisor) * multiplier, divisor);
}

#endif
