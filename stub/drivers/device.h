/* Access to a device's registers, in order with memory. */
#ifndef KT_STUB_DEVICE_H
#define KT_STUB_DEVICE_H

#include <kt/drivers.h>

#include "stub/arch/arch.h"

/* Order accesses to memory as a device sees them. */
static inline void kt_device_barrier(void)
{
#if defined(__aarch64__) || defined(__arm__)
	__asm__ volatile("dsb sy" ::: "memory");
#elif defined(__riscv)
	__asm__ volatile("fence iorw, iorw" ::: "memory");
#else
	__asm__ volatile("" ::: "memory");
#endif
}

uint32_t kt_device_read(const struct kt_device *device, size_t offset, size_t size);
void kt_device_write(const struct kt_device *device, size_t offset, size_t size, uint32_t value);

#endif
