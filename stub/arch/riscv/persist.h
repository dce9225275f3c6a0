/* The default of kt_port_persist. A reset may drop what is only in a cache. */
#ifndef KT_STUB_ARCH_RISCV_PERSIST_H
#define KT_STUB_ARCH_RISCV_PERSIST_H

#include "stub/base/base.h"

KT_WEAK void kt_port_persist(const void *data, size_t len)
{
	/* Only Zicbom can write a cache back. Its block's size is unknown, so step short. */
#ifdef __riscv_zicbom
	const uintptr_t step = 16, end = (uintptr_t)data + len;

	for (uintptr_t at = (uintptr_t)data & ~(step - 1); at < end; at += step)
		__asm__ volatile("cbo.clean (%0)" : : "r"(at) : "memory");
#endif
	(void)data, (void)len;
	__asm__ volatile("fence iorw, iorw" ::: "memory");
}

#endif
