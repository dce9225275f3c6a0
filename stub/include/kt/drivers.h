/* Polled drivers, for a port that has none that work in a panic. They take no lock, so give the
 * debugger and the dump a device each that nothing else drives at the same time. Context: any. */
#ifndef KT_DRIVERS_H
#define KT_DRIVERS_H

#include <kt/base.h>

KT_BEGIN_DECLS

/* A device's registers. Name the members that you set. */
struct kt_device {
	uintptr_t base; /* a mapped address, or an x86 port */
	bool is_port;
	uint8_t stride; /* for a 16550: 4 if its registers are 32 bits wide. 0 means 1 */
};

/* ---- UARTs. `init` sets 8N1 with FIFOs and no interrupts, and keeps the firmware's speed. `get`
 * returns -1 if there is no byte. `put` drops its byte if the device has no room for seconds. */

void kt_16550_init(const struct kt_device *uart);
int kt_16550_get(const struct kt_device *uart);
void kt_16550_put(const struct kt_device *uart, uint8_t byte);

void kt_pl011_init(const struct kt_device *uart);
int kt_pl011_get(const struct kt_device *uart);
void kt_pl011_put(const struct kt_device *uart, uint8_t byte);

/* ---- virtio-blk, on virtio-mmio of either version, or through a legacy PCI device's first BAR */

#define KT_VIRTIO_MEMORY_SIZE 32768

/* Name the members that you set. The device must see memory as the CPUs do, with no IOMMU. */
struct kt_virtio_disk {
	struct kt_device device;
	bool is_pci;
	void *memory; /* KT_VIRTIO_MEMORY_SIZE bytes, aligned to 4096 */
	/* That memory and the dump buffer are each physically contiguous, at their address less
	 * this. */
	uintptr_t virtual_offset;

	/* libkt's own. */
	uint64_t capacity;
	uint16_t queue_size, offered;
	bool has_failed;
};

/* Whether a virtio-mmio device is a disk. */
bool kt_virtio_is_disk(const struct kt_device *device);

/* As kt_port_dump_write. The first call resets the device, and so takes it from any other driver.
 */
int kt_virtio_write(struct kt_virtio_disk *disk, uint64_t offset, const void *data, size_t len);

KT_END_DECLS

#endif
