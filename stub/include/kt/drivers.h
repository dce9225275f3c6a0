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

	/* For a UART: the speed, and its input clock, which is 1843200 in a PC. If either is 0, the
	 * firmware's speed is kept. */
	uint32_t baud, clock_hz;
	bool interrupts; /* Raise the UART's interrupt while input waits, for KT_TRAP_GDB_INPUT. */
};

/* ---- UARTs
 *
 * `init` lets the firmware's last bytes out, sets 8N1 with FIFOs, and raises DTR and RTS.
 * `get` returns -1 if there is no byte.
 * `put` returns once its byte has left the device, so a halt that follows loses nothing. If the
 * transmitter is stuck for five seconds, bytes are dropped at once until it moves again.
 * An absent device, which reads as all ones or all zeros, has no input and drops all output. */

void kt_16550_init(const struct kt_device *uart);
int kt_16550_get(const struct kt_device *uart);
void kt_16550_put(const struct kt_device *uart, uint8_t byte);

void kt_pl011_init(const struct kt_device *uart);
int kt_pl011_get(const struct kt_device *uart);
void kt_pl011_put(const struct kt_device *uart, uint8_t byte);

/* ---- virtio-blk, on virtio-mmio of either version, or through a legacy PCI device's first BAR */

#define KT_VIRTIO_MEMORY_SIZE 32768

/* A disk that starts with this text is given over to dumps. */
#define KT_DUMP_DISK_MARK "libkt dump disk"

/* Name the members that you set. The device must see memory as the CPUs do, with no IOMMU. */
struct kt_virtio_disk {
	struct kt_device device;
	bool is_pci;  /* with MSI-X off */
	void *memory; /* KT_VIRTIO_MEMORY_SIZE bytes, aligned to 4096 */
	/* That memory and the dump buffer are each physically contiguous, at their address less
	 * this. */
	uintptr_t virtual_offset;
	bool may_overwrite; /* The kernel knows that this disk is for dumps, whatever it holds. */

	/* libkt's own. */
	uint64_t capacity;
	uint16_t queue_size, offered;
	bool is_usable, has_failed;
};

/* Whether a virtio-mmio device is a disk. */
bool kt_virtio_is_disk(const struct kt_device *device);

/* As kt_port_dump_write. The first call resets the device, and so takes it from any other driver.
 *
 * Without `may_overwrite`, it writes only to a disk whose first MiB is zeros, or that starts with
 * KT_DUMP_DISK_MARK or with an earlier core of libkt's. Any other, and a read-only one, gives
 * KT_EPERM. A request gets a minute; then the device is reset, and it gets one more. */
int kt_virtio_write(struct kt_virtio_disk *disk, uint64_t offset, const void *data, size_t len);

KT_END_DECLS

#endif
