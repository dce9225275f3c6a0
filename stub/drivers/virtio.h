/* A virtio-blk device with one request at a time, on any of its three transports. */
#ifndef KT_STUB_VIRTIO_H
#define KT_STUB_VIRTIO_H

#include "stub/drivers/device.h"

#define KT_VIRTIO_SCRATCH_SIZE 8192

/* Reset the device and set it up, which gives the disk its capacity.
 * Returns 0, KT_ENODEV, KT_EPERM if it is read-only, or KT_EIO. */
int kt_virtio_start(struct kt_virtio_disk *disk);

/* Part of the started disk's memory, for reading into. */
void *kt_virtio_scratch(const struct kt_virtio_disk *disk);

/* Returns 0 or KT_EIO. A device that does not answer is started again, once. */
int kt_virtio_transfer(struct kt_virtio_disk *disk, bool is_write, uint64_t offset,
		       const void *data, size_t len);

#endif
