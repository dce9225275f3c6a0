/* One request at a time. No feature is asked for, so the device writes through its cache. */
#include <stdatomic.h>

#include "stub/drivers/device.h"

#define SECTOR 512
#define PAGE 4096
#define MAX_QUEUE_SIZE 1024 /* a legacy PCI device chooses */
#define OUR_QUEUE_SIZE 4
#define TIMEOUT_SPINS 1000000000 /* not a time, since what crashed may be the clock */

/* clang-format off */
enum {
	MMIO_MAGIC = 0, MMIO_VERSION = 4, MMIO_DEVICE = 8,
	MMIO_FEATURES = 0x20, MMIO_FEATURES_PAGE = 0x24, MMIO_PAGE_SIZE = 0x28,
	MMIO_QUEUE = 0x30, MMIO_QUEUE_SIZE = 0x38, MMIO_QUEUE_ALIGN = 0x3c, MMIO_QUEUE_PAGE = 0x40,
	MMIO_QUEUE_READY = 0x44, MMIO_NOTIFY = 0x50, MMIO_STATUS = 0x70,
	MMIO_DESCRIPTORS = 0x80, MMIO_OFFERS = 0x90, MMIO_USES = 0xa0, MMIO_CAPACITY = 0x100,

	PCI_QUEUE_PAGE = 8, PCI_QUEUE_SIZE = 12, PCI_QUEUE = 14, PCI_NOTIFY = 16, PCI_STATUS = 18,
	PCI_CAPACITY = 20,

	MAGIC = 0x74726976, DISK = 2, VERSION_1_FEATURE = 1,
	FOUND = 3, READY = 4, FEATURES_AGREED = 8,
	HAS_NEXT = 1, DEVICE_WRITES = 2, NO_INTERRUPT = 1, WRITE_REQUEST = 1,
};
/* clang-format on */

struct descriptor {
	uint64_t address;
	uint32_t len;
	uint16_t flags, next;
};

/* The head of each ring. Every offer is descriptor 0. */
struct ring {
	uint16_t flags, count;
};

struct request {
	uint32_t type, reserved;
	uint64_t sector;
	uint8_t status;
};

static uint64_t physical(const struct kt_virtio_disk *disk, const volatile void *address)
{
	return (uintptr_t)address - disk->virtual_offset;
}

static volatile struct ring *offers(const struct kt_virtio_disk *disk)
{
	return (void *)((struct descriptor *)disk->memory + disk->queue_size);
}

static volatile struct ring *uses(const struct kt_virtio_disk *disk)
{
	return (void *)(((uintptr_t)offers(disk) + 6 + 2 * (size_t)disk->queue_size + PAGE - 1) &
			~(uintptr_t)(PAGE - 1));
}

bool kt_virtio_is_disk(const struct kt_device *device)
{
	return kt_device_read(device, MMIO_MAGIC, 4) == MAGIC &&
	       kt_device_read(device, MMIO_DEVICE, 4) == DISK;
}

static void set(const struct kt_virtio_disk *disk, size_t offset, uint32_t value)
{
	kt_device_write(&disk->device, offset, 4, value);
}

static void set_address(const struct kt_virtio_disk *disk, size_t offset,
			const volatile void *address)
{
	set(disk, offset, (uint32_t)physical(disk, address));
	set(disk, offset + 4, (uint32_t)(physical(disk, address) >> 32));
}

static bool start_mmio(struct kt_virtio_disk *disk)
{
	if (!kt_virtio_is_disk(&disk->device))
		return false;

	bool is_legacy = kt_device_read(&disk->device, MMIO_VERSION, 4) == 1;
	uint32_t status = is_legacy ? FOUND : FOUND | FEATURES_AGREED;

	disk->queue_size = OUR_QUEUE_SIZE;
	set(disk, MMIO_STATUS, 0);
	__builtin_memset(disk->memory, 0, KT_VIRTIO_MEMORY_SIZE);
	set(disk, MMIO_STATUS, FOUND);
	for (uint32_t page = 0; page < 2U - is_legacy; page++) {
		set(disk, MMIO_FEATURES_PAGE, page);
		set(disk, MMIO_FEATURES, page ? VERSION_1_FEATURE : 0);
	}
	set(disk, MMIO_STATUS, status);
	set(disk, MMIO_QUEUE, 0);
	set(disk, MMIO_QUEUE_SIZE, disk->queue_size);
	if (is_legacy) {
		set(disk, MMIO_PAGE_SIZE, PAGE);
		set(disk, MMIO_QUEUE_ALIGN, PAGE);
		set(disk, MMIO_QUEUE_PAGE, (uint32_t)(physical(disk, disk->memory) / PAGE));
	} else {
		set_address(disk, MMIO_DESCRIPTORS, disk->memory);
		set_address(disk, MMIO_OFFERS, offers(disk));
		set_address(disk, MMIO_USES, uses(disk));
		set(disk, MMIO_QUEUE_READY, 1);
	}
	set(disk, MMIO_STATUS, status | READY);
	return true;
}

static bool start_pci(struct kt_virtio_disk *disk)
{
	const struct kt_device *device = &disk->device;

	kt_device_write(device, PCI_STATUS, 1, 0);
	__builtin_memset(disk->memory, 0, KT_VIRTIO_MEMORY_SIZE);
	kt_device_write(device, PCI_STATUS, 1, FOUND);
	kt_device_write(device, PCI_QUEUE, 2, 0);
	disk->queue_size = (uint16_t)kt_device_read(device, PCI_QUEUE_SIZE, 2);
	if (disk->queue_size < OUR_QUEUE_SIZE || disk->queue_size > MAX_QUEUE_SIZE)
		return false;
	set(disk, PCI_QUEUE_PAGE, (uint32_t)(physical(disk, disk->memory) / PAGE));
	kt_device_write(device, PCI_STATUS, 1, FOUND | READY);
	return true;
}

static bool start(struct kt_virtio_disk *disk)
{
	size_t at = disk->is_pci ? PCI_CAPACITY : MMIO_CAPACITY;

	if (!disk->device.base || !disk->memory ||
	    !(disk->is_pci ? start_pci(disk) : start_mmio(disk)))
		return false;
	disk->offered = 0;
	offers(disk)->flags = NO_INTERRUPT;
	disk->capacity = ((uint64_t)kt_device_read(&disk->device, at + 4, 4) << 32 |
			  kt_device_read(&disk->device, at, 4)) *
			 SECTOR;
	return true;
}

static bool await(const struct kt_virtio_disk *disk)
{
	for (uint32_t spins = 0; uses(disk)->count != disk->offered; kt_arch_relax())
		if (++spins == TIMEOUT_SPINS)
			return false;
	atomic_thread_fence(memory_order_seq_cst);
	return true;
}

int kt_virtio_write(struct kt_virtio_disk *disk, uint64_t offset, const void *data, size_t len)
{
	if (disk->has_failed)
		return KT_EIO;
	if (!disk->capacity && !start(disk))
		return KT_ENODEV;
	if (offset > disk->capacity || len > disk->capacity - offset)
		return KT_EFULL;

	volatile struct descriptor *descriptors = disk->memory;
	volatile struct request *request =
		(struct request *)((char *)disk->memory + KT_VIRTIO_MEMORY_SIZE) - 1;

	*request = (struct request){ WRITE_REQUEST, 0, offset / SECTOR, UINT8_MAX };
	descriptors[0] = (struct descriptor){ physical(disk, request), 16, HAS_NEXT, 1 };
	descriptors[1] = (struct descriptor){ physical(disk, data), (uint32_t)len, HAS_NEXT, 2 };
	descriptors[2] =
		(struct descriptor){ physical(disk, &request->status), 1, DEVICE_WRITES, 0 };
	/* The device may start as soon as it sees the count, so the data must be there first. */
	atomic_thread_fence(memory_order_seq_cst);
	offers(disk)->count = ++disk->offered;
	kt_device_write(&disk->device, disk->is_pci ? PCI_NOTIFY : MMIO_NOTIFY,
			disk->is_pci ? 2 : 4, 0);
	disk->has_failed = !await(disk);
	return disk->has_failed || request->status ? KT_EIO : 0;
}
