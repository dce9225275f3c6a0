/* Polled drivers for virtio-console and virtio-net, on virtio-mmio of either version, or through a
 * legacy PCI device's first BAR. Nothing else may drive the same device. */
#ifndef KT_VIRTIO_H
#define KT_VIRTIO_H

#include <kt/drivers.h>
#include <kt/transport.h>

KT_BEGIN_DECLS

#define KT_VIRTIO_LINK_MEMORY_SIZE 49152

/* As virtio numbers them. */
enum kt_virtio_kind {
	KT_VIRTIO_NET = 1,
	KT_VIRTIO_DISK = 2,
	KT_VIRTIO_CONSOLE = 3,
};

/* Whether a virtio-mmio device is of that kind. */
bool kt_virtio_is(const struct kt_device *device, enum kt_virtio_kind kind);

/* Name the members that you set. The device must see memory as the CPUs do, with no IOMMU. */
struct kt_virtio_link {
	/* Starting the device fills this in. A console is its first port, and is reliable. A
	 * network interface carries Ethernet frames. */
	struct kt_transport transport;
	uint8_t mac[6]; /* filled in too, if the device has an address */

	struct kt_device device;
	bool is_pci;  /* with MSI-X off, and queues of at most 256 */
	void *memory; /* KT_VIRTIO_LINK_MEMORY_SIZE bytes, aligned to 4096 */
	/* That memory is physically contiguous, at its address less this. */
	uintptr_t virtual_offset;

	/* libkt's own. */
	uint16_t queue_sizes[2], offered[2], taken, header_size, read_len, written_len;
};

/* Reset the device and set it up, with its interrupt off. If it later takes no output for five
 * seconds, output is dropped at once until it moves again.
 * Context: any. Returns 0; KT_EINVAL for a kind that is neither a console nor a network interface,
 * or for misaligned memory; KT_ENODEV; or KT_EIO. */
int kt_virtio_link_start(struct kt_virtio_link *link, enum kt_virtio_kind kind);

KT_END_DECLS

#endif
