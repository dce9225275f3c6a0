/* Variables that CPUs and interrupts share without a lock. A 32-bit CPU needs its architecture's
 * help with 64 bits, and the compiler would call libatomic for them. */
#ifndef KT_STUB_ATOMIC_H
#define KT_STUB_ATOMIC_H

#include "stub/arch/arch.h"

/* For a variable that is no wider than a pointer. */
#define KT_LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define KT_STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

/* For a uint64_t, aligned to 8:
 *
 *	KT_LOAD64, KT_STORE64: relaxed
 *	KT_ACQUIRE64, KT_RELEASE64: the same, in order with what follows or precedes
 *	KT_ADD64: relaxed, with no result
 *	KT_LOAD_GUARDED, KT_STORE_GUARDED: these may tear, so a stamp or a sequence number must
 *		tell the reader whether a writer was at work
 *	kt_swap64: compare and swap, which acquires and releases */
#if __SIZEOF_POINTER__ == 8

#define KT_LOAD64 KT_LOAD
#define KT_STORE64 KT_STORE
#define KT_ACQUIRE64(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define KT_RELEASE64(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define KT_ADD64(variable, amount) ((void)__atomic_fetch_add(&(variable), amount, __ATOMIC_RELAXED))
#define KT_LOAD_GUARDED KT_LOAD
#define KT_STORE_GUARDED KT_STORE

static inline bool kt_swap64(uint64_t *word, uint64_t old, uint64_t new)
{
	return __atomic_compare_exchange_n(word, &old, new, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}

#else

#define KT_LOAD64(variable) kt_arch_load64(&(variable))
#define KT_STORE64(variable, value) kt_arch_store64(&(variable), value)
#define KT_ACQUIRE64 KT_LOAD64
#define KT_RELEASE64 KT_STORE64
#define KT_ADD64(variable, amount) kt_add64(&(variable), amount)
#define KT_LOAD_GUARDED(variable) (*(const volatile uint64_t *)&(variable))
#define KT_STORE_GUARDED(variable, value) (*(volatile uint64_t *)&(variable) = (value))
#define kt_swap64 kt_arch_swap64

static inline void kt_add64(uint64_t *word, uint64_t amount)
{
	uint64_t old;

	do
		old = kt_arch_load64(word);
	while (!kt_arch_swap64(word, old, old + amount));
}

#endif

#endif
