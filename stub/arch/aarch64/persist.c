/* The default of kt_port_persist. A reset may drop what is only in a cache. */
#include "stub/base/base.h"

KT_WEAK void kt_port_persist(const void *data, size_t len)
{
	uintptr_t cache_type;

	__asm__ volatile("mrs %0, ctr_el0" : "=r"(cache_type));

	const uintptr_t line = (uintptr_t)4 << (cache_type >> 16 & 15), end = (uintptr_t)data + len;

	for (uintptr_t at = (uintptr_t)data & ~(line - 1); at < end; at += line)
		__asm__ volatile("dc cvac, %0" : : "r"(at) : "memory");
	__asm__ volatile("dsb sy" ::: "memory");
}
