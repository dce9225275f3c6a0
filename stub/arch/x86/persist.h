/* The default of kt_port_persist. A reset may drop what is only in a cache. */
#ifndef KT_STUB_ARCH_X86_PERSIST_H
#define KT_STUB_ARCH_X86_PERSIST_H

#include "stub/base/base.h"

/* It came with SSE2, and so did mfence. */
static bool has_clflush(void)
{
	const uint32_t clflush_and_sse2 = 1 << 19 | 1 << 26;
	uint32_t leaf = 1, features;

	if (sizeof(uintptr_t) == 8)
		return true;
	__asm__("cpuid" : "+a"(leaf), "=d"(features) : : "ebx", "ecx");
	return (features & clflush_and_sse2) == clflush_and_sse2;
}

KT_WEAK void kt_port_persist(const void *data, size_t len)
{
	const uintptr_t line = 64, end = (uintptr_t)data + len;

	if (!has_clflush()) {
		__asm__ volatile("wbinvd" ::: "memory");
		return;
	}
	for (uintptr_t at = (uintptr_t)data & ~(line - 1); at < end; at += line)
		__asm__ volatile("clflush (%0)" : : "r"(at) : "memory");
	__asm__ volatile("mfence" ::: "memory");
}

#endif
