#include "stub/base/divide.h"
#include "remote/code.h"

#if __SIZEOF_POINTER__ < 8

KT_STUB_CODE; /* A breakpoint's condition may divide. */

uint64_t kt_divide(uint64_t dividend, uint64_t divisor)
{
	uint64_t quotient = 0, bit = 1;

	if (!((dividend | divisor) >> 32))
		return (uint32_t)dividend / (uint32_t)divisor;
	for (; divisor <= dividend >> 1; bit <<= 1)
		divisor <<= 1;
	for (; bit; bit >>= 1, divisor >>= 1) {
		if (dividend >= divisor) {
			dividend -= divisor;
			quotient |= bit;
		}
	}
	return quotient;
}

#endif
