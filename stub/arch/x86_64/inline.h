#ifndef KT_STUB_ARCH_X86_64_INLINE_H
#define KT_STUB_ARCH_X86_64_INLINE_H

#define KT_ARCH_ELF_MACHINE 62
#define KT_ARCH_GDB_DEFAULT "i386:x86-64"
#define KT_ARCH_CORE_REGS 27
#define KT_ARCH_TRIPLE "x86_64-unknown-none"

#define KT_X86_IP rip
#define KT_X86_SP rsp
#define KT_X86_BP rbp
#define KT_X86_FLAGS rflags

#include "stub/arch/x86/inline.h"

/* With no lock prefix it takes a few cycles. */
static inline bool kt_arch_local_swap(uint64_t *word, uint64_t old, uint64_t new)
{
	bool swapped;

	__asm__ volatile("cmpxchg %3, %1"
			 : "=@ccz"(swapped), "+m"(*word), "+a"(old)
			 : "r"(new)
			 : "memory");
	return swapped;
}

#endif
