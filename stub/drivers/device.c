#include "stub/drivers/device.h"
#include "remote/code.h"

KT_STUB_CODE;

uint32_t kt_device_read(const struct kt_device *device, size_t offset, size_t size)
{
	uintptr_t at = device->base + offset;
	uint32_t value = 0;

#ifdef KT_ARCH_X86
	if (device->is_port && size == 1)
		__asm__ volatile("inb %w1, %b0" : "+a"(value) : "d"(at));
	else if (device->is_port && size == 2)
		__asm__ volatile("inw %w1, %w0" : "+a"(value) : "d"(at));
	else if (device->is_port)
		__asm__ volatile("inl %w1, %0" : "+a"(value) : "d"(at));
#endif
	if (!device->is_port)
		value = size == 1   ? *(volatile uint8_t *)at
			: size == 2 ? *(volatile uint16_t *)at
				    : *(volatile uint32_t *)at;
	kt_device_barrier();
	return value;
}

void kt_device_write(const struct kt_device *device, size_t offset, size_t size, uint32_t value)
{
	uintptr_t at = device->base + offset;

	kt_device_barrier();
#ifdef KT_ARCH_X86
	if (device->is_port && size == 1)
		__asm__ volatile("outb %b0, %w1" : : "a"(value), "d"(at));
	else if (device->is_port && size == 2)
		__asm__ volatile("outw %w0, %w1" : : "a"(value), "d"(at));
	else if (device->is_port)
		__asm__ volatile("outl %0, %w1" : : "a"(value), "d"(at));
#endif
	if (device->is_port)
		return;
	if (size == 1)
		*(volatile uint8_t *)at = (uint8_t)value;
	else if (size == 2)
		*(volatile uint16_t *)at = (uint16_t)value;
	else
		*(volatile uint32_t *)at = value;
}
