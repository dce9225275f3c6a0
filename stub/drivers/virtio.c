/* VIRTIO_BLK_F_FLUSH is not accepted, so the device writes through its cache. */
#include "stub/drivers/virtio.h"

#include "stub/drivers/virtio_bus.h"

#define SECTOR 512
#define MAX_QUEUE_SIZE 1024 /* a legacy PCI device chooses */
#define OUR_QUEUE_SIZE 4
#define CONFIG_READS 8
#define F_READ_ONLY (1U << 5)

enum {
	READ_REQUEST,
	WRITE_REQUEST,
};

struct request {
	uint32_t type, reserved;
	uint64_t sector;
	uint8_t status;
};

static struct kt_virtio_bus bus_of(const struct kt_virtio_disk *disk)
{
	return (struct kt_virtio_bus){ .device = &disk->device,
				       .is_pci = disk->is_pci,
				       .virtual_offset = disk->virtual_offset };
}

/* The largest queue leaves no room after it, but all its descriptors save three are unused. */
void *kt_virtio_scratch(const struct kt_virtio_disk *disk)
{
	return (char *)disk->memory +
	       (disk->queue_size > MAX_QUEUE_SIZE / 2 ? 1 : 5) * KT_VIRTIO_PAGE;
}

bool kt_virtio_is_disk(const struct kt_device *device)
{
	return kt_virtio_is(device, KT_VIRTIO_DISK);
}

/* In bytes, or 0. A resize may come between the halves, and a legacy device has no generation. */
static uint64_t read_capacity(const struct kt_virtio_bus *bus)
{
	uint64_t before = 0;

	for (int i = 0; i < CONFIG_READS; i++) {
		uint32_t generation = kt_virtio_generation(bus);
		uint64_t sectors = kt_virtio_config(bus, 0, 4);

		sectors |= (uint64_t)kt_virtio_config(bus, 4, 4) << 32;
		if (bus->is_legacy ? sectors == before : generation == kt_virtio_generation(bus))
			return sectors * SECTOR;
		before = sectors;
	}
	return 0;
}

int kt_virtio_start(struct kt_virtio_disk *disk)
{
	struct kt_virtio_bus bus = bus_of(disk);
	uint32_t read_only = F_READ_ONLY;

	disk->capacity = disk->offered = 0;
	if (!disk->memory || !kt_virtio_is_present(&bus, KT_VIRTIO_DISK))
		return KT_ENODEV;
	disk->has_failed = !kt_virtio_reset(&bus);
	if (disk->has_failed)
		return KT_EIO;
	__builtin_memset(disk->memory, 0, KT_VIRTIO_MEMORY_SIZE);
	if (kt_virtio_negotiate(&bus, &read_only) && !read_only) {
		disk->queue_size =
			kt_virtio_add_queue(&bus, 0, disk->memory, OUR_QUEUE_SIZE, MAX_QUEUE_SIZE);
		disk->capacity = disk->queue_size ? read_capacity(&bus) : 0;
	}
	kt_virtio_finish(&bus, disk->capacity);
	return read_only ? KT_EPERM : disk->capacity ? 0 : KT_EIO;
}

/* The available ring's entries all stay 0, our chain's first descriptor. */
int kt_virtio_transfer(struct kt_virtio_disk *disk, bool is_write, uint64_t offset,
		       const void *data, size_t len)
{
	const struct kt_virtio_bus bus = bus_of(disk);
	volatile struct kt_virtio_descriptor *chain = disk->memory;
	volatile struct request *request =
		(struct request *)((char *)disk->memory + KT_VIRTIO_MEMORY_SIZE) - 1;

	for (int tries = 0; !tries || (tries == 1 && !kt_virtio_start(disk)); tries++) {
		*request = (struct request){ is_write ? WRITE_REQUEST : READ_REQUEST, 0,
					     offset / SECTOR, UINT8_MAX };
		chain[0] = (struct kt_virtio_descriptor){ kt_virtio_physical(&bus, request), 16,
							  KT_VIRTIO_HAS_NEXT, 1 };
		chain[1] = (struct kt_virtio_descriptor){
			kt_virtio_physical(&bus, data), (uint32_t)len,
			KT_VIRTIO_HAS_NEXT | (is_write ? 0 : KT_VIRTIO_DEVICE_WRITES), 2
		};
		chain[2] =
			(struct kt_virtio_descriptor){ kt_virtio_physical(&bus, &request->status),
						       1, KT_VIRTIO_DEVICE_WRITES, 0 };
		/* The device may start as soon as it sees the index. */
		kt_device_barrier();
		kt_virtio_available(disk->memory, disk->queue_size)->index = ++disk->offered;
		kt_virtio_notify(&bus, 0);
		if (kt_virtio_await(&bus, kt_virtio_used(disk->memory, disk->queue_size),
				    disk->offered, KT_VIRTIO_PATIENCE_NS))
			return request->status ? KT_EIO : 0;
	}
	/* The caller will reuse its buffer, which must not reach the disk late. */
	if (!disk->has_failed)
		kt_virtio_reset(&bus);
	disk->has_failed = true;
	return KT_EIO;
}
