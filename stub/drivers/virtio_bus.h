/* What all virtio devices share: the registers of the three transports, and the layout of a queue.
 */
#ifndef KT_STUB_VIRTIO_BUS_H
#define KT_STUB_VIRTIO_BUS_H

#include <kt/virtio.h>

#include "stub/base/deadline.h"
#include "stub/drivers/device.h"

#define KT_VIRTIO_PAGE ((size_t)4096)
#define KT_VIRTIO_PATIENCE_NS (60 * KT_SECOND)
#define KT_VIRTIO_POLL_NS 1000 /* Each poll reads a register, which traps to the hypervisor. */

struct kt_virtio_bus {
	const struct kt_device *device;
	bool is_pci;
	bool is_legacy; /* set by kt_virtio_negotiate */
	uintptr_t virtual_offset;
};

enum kt_virtio_flags {
	KT_VIRTIO_HAS_NEXT = 1,
	KT_VIRTIO_DEVICE_WRITES = 2,
};

struct kt_virtio_descriptor {
	uint64_t address;
	uint32_t len;
	uint16_t flags, next;
};

struct kt_virtio_available {
	uint16_t flags, index, heads[];
};

struct kt_virtio_used {
	uint16_t flags, index;
	struct {
		uint32_t head, len;
	} chains[];
};

/* ---- A queue's memory, in the legacy layout. The descriptors come first. */

static inline volatile struct kt_virtio_available *kt_virtio_available(void *queue, size_t size)
{
	return (void *)((struct kt_virtio_descriptor *)queue + size);
}

static inline volatile struct kt_virtio_used *kt_virtio_used(void *queue, size_t size)
{
	uintptr_t end = (uintptr_t)kt_virtio_available(queue, size) + 6 + 2 * size;

	return (void *)((end + KT_VIRTIO_PAGE - 1) & ~(KT_VIRTIO_PAGE - 1));
}

static inline uint64_t kt_virtio_physical(const struct kt_virtio_bus *bus,
					  const volatile void *address)
{
	return (uintptr_t)address - bus->virtual_offset;
}

/* ---- Starting a device, in this order */

/* A PCI device's kind is for its finder to check. */
bool kt_virtio_is_present(const struct kt_virtio_bus *bus, enum kt_virtio_kind kind);

/* Until this returns true, the device may still use the memory that it was given. */
bool kt_virtio_reset(const struct kt_virtio_bus *bus);

/* Accept those of the device's own *features that it offers, and leave only them there. */
bool kt_virtio_negotiate(struct kt_virtio_bus *bus, uint32_t *features);

/* Give a queue its zeroed memory, and ask for no interrupts. Returns its size, or 0. That is
 * `least` unless a legacy PCI device chooses, up to `most`. */
uint16_t kt_virtio_add_queue(const struct kt_virtio_bus *bus, uint16_t index, void *memory,
			     uint16_t least, uint16_t most);

uint32_t kt_virtio_config(const struct kt_virtio_bus *bus, size_t offset, size_t size);
/* It changes with the configuration. A legacy device has none, and gives 0. */
uint32_t kt_virtio_generation(const struct kt_virtio_bus *bus);

void kt_virtio_finish(const struct kt_virtio_bus *bus, bool has_worked);

/* ---- A device that runs */

void kt_virtio_notify(const struct kt_virtio_bus *bus, uint16_t queue);

/* Wait for the device to have used that many chains. False if it takes too long, or has failed. */
bool kt_virtio_await(const struct kt_virtio_bus *bus, const volatile struct kt_virtio_used *used,
		     uint16_t count, uint64_t patience_ns);

#endif
