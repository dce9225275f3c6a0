/* What the compiler calls for the kernel's own 64-bit division and atomics. libkt needs neither. */
#include "board.h"

uint64_t wide_divide(uint64_t dividend, uint64_t divisor, uint64_t *remainder);
uint64_t wide_load(const volatile uint64_t *word, int order) __asm__("__atomic_load_8");
uint64_t wide_add(volatile uint64_t *word, uint64_t amount,
		  int order) __asm__("__atomic_fetch_add_8");

uint64_t wide_divide(uint64_t dividend, uint64_t divisor, uint64_t *remainder)
{
	uint64_t rest = 0;

	for (int bit = 0; bit < 64; bit++) {
		rest = rest << 1 | dividend >> 63;
		dividend <<= 1;
		if (rest >= divisor) {
			rest -= divisor;
			dividend |= 1;
		}
	}
	*remainder = rest;
	return dividend;
}

uint64_t wide_add(volatile uint64_t *word, uint64_t amount, int order)
{
	bool interrupts = board_interrupts_off();
	uint64_t old = *word;

	(void)order;
	*word = old + amount;
	board_interrupts_restore(interrupts);
	return old;
}

uint64_t wide_load(const volatile uint64_t *word, int order)
{
	return wide_add((volatile uint64_t *)word, 0, order);
}
