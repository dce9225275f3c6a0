/* Access to a device's registers, in order with memory. */
#ifndef KT_STUB_DEVICE_H
#define KT_STUB_DEVICE_H

#include <kt/drivers.h>

#include "stub/arch/arch.h"

uint32_t kt_device_read(const struct kt_device *device, size_t offset, size_t size);
void kt_device_write(const struct kt_device *device, size_t offset, size_t size, uint32_t value);

#endif
