/* No instruction moves 64 bits at once, so these mask interrupts, and with several CPUs take a
 * lock. No CPU stops while it holds one: the stop is an interrupt, and gdb cannot break in this
 * file. */
#include <stdatomic.h>

#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

/* A prime number of them, since each CPU's words are aligned alike. */
static atomic_uint locks[13];

static atomic_uint *lock_of(const uint64_t *word)
{
	return &locks[(uintptr_t)word / sizeof(*word) % KT_COUNT(locks)];
}

static uintptr_t lock(const uint64_t *word)
{
	(void)*(const volatile uint32_t *)word; /* A bad pointer must fault with no lock held. */

	uintptr_t interrupts = kt_arch_mask_interrupts();

	while (KT_MAX_CPUS > 1 && atomic_exchange(lock_of(word), true))
		kt_arch_relax();
	return interrupts;
}

static void unlock(const uint64_t *word, uintptr_t interrupts)
{
	if (KT_MAX_CPUS > 1)
		*lock_of(word) = false;
	kt_arch_restore_interrupts(interrupts);
}

uint64_t kt_arch_load64(const uint64_t *word)
{
	uintptr_t interrupts = lock(word);
	uint64_t value = *word;

	unlock(word, interrupts);
	return value;
}

void kt_arch_store64(uint64_t *word, uint64_t value)
{
	uintptr_t interrupts = lock(word);

	*word = value;
	unlock(word, interrupts);
}

bool kt_arch_swap64(uint64_t *word, uint64_t old, uint64_t new)
{
	uintptr_t interrupts = lock(word);
	bool is_same = *word == old;

	if (is_same)
		*word = new;
	unlock(word, interrupts);
	return is_same;
}
