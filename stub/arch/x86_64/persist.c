/* The default of kt_port_persist. A reset may drop what is only in a cache. */
#include "stub/base/base.h"

KT_WEAK void kt_port_persist(const void *data, size_t len)
{
	const uintptr_t line = 64, end = (uintptr_t)data + len;

	for (uintptr_t at = (uintptr_t)data & ~(line - 1); at < end; at += line)
		__asm__ volatile("clflush (%0)" : : "r"(at) : "memory");
	__asm__ volatile("mfence" ::: "memory");
}
