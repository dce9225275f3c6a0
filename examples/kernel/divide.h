#ifndef DIVIDE_H
#define DIVIDE_H

#include <stdint.h>

/* Long division, a bit at a time. With 32-bit registers the operator would need libgcc. */
static inline uint64_t divide(uint64_t dividend, uint64_t divisor)
{
	uint64_t rest = 0;

	for (int bit = 0; bit < 64; bit++) {
		rest = rest << 1 | dividend >> 63;
		dividend = dividend << 1 | (rest >= divisor);
		rest -= dividend & 1 ? divisor : 0;
	}
	return dividend;
}

#endif
