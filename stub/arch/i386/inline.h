#ifndef KT_STUB_ARCH_I386_INLINE_H
#define KT_STUB_ARCH_I386_INLINE_H

#define KT_ARCH_ELF_MACHINE 3
#define KT_ARCH_CORE_REGS 17
#define KT_ARCH_TRIPLE "i386-unknown-none"

/* A kernel may be built with -mregparm. So assembly takes its arguments from the stack, and gives C
 * its arguments both there and in registers. */
#define KT_ASM_ABI __attribute__((regparm(0)))

#define KT_X86_IP eip
#define KT_X86_SP esp
#define KT_X86_BP ebp
#define KT_X86_FLAGS eflags

#include "stub/arch/x86/inline.h"

/* Compare and swap 64 bits, and leave in `old` what was there. This needs a Pentium or later. */
#define KT_I386_SWAP(lock, word, old, new)                                              \
	__asm__ volatile(lock "cmpxchg8b %0"                                            \
			 : "+m"(*(word)), "+A"(old)                                     \
			 : "b"((uint32_t)(new)), "c"((uint32_t)((uint64_t)(new) >> 32)) \
			 : "memory", "cc")

static inline bool kt_arch_local_swap(uint64_t *word, uint64_t old, uint64_t new)
{
	uint64_t found = old;

	KT_I386_SWAP("", word, found, new);
	return found == old;
}

static inline bool kt_arch_swap64(uint64_t *word, uint64_t old, uint64_t new)
{
	uint64_t found = old;

	KT_I386_SWAP("lock ", word, found, new);
	return found == old;
}

/* The only other loads of 64 bits use floating-point registers. */
static inline uint64_t kt_arch_load64(const uint64_t *word)
{
	uint64_t found = 0;

	KT_I386_SWAP("lock ", (uint64_t *)word, found, 0);
	return found;
}

static inline void kt_arch_store64(uint64_t *word, uint64_t value)
{
	while (!kt_arch_swap64(word, *(volatile uint64_t *)word, value))
		continue;
}

#endif
