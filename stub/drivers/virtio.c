/* VIRTIO_BLK_F_FLUSH is not accepted, so the device writes through its cache. */
#include "stub/drivers/virtio.h"

#include "stub/stop/timeout.h"

#define SECTOR 512
#define PAGE ((size_t)4096)
#define MAX_QUEUE_SIZE 1024 /* a legacy PCI device chooses */
#define OUR_QUEUE_SIZE 4
#define PATIENCE_NS (60 * KT_SECOND)
#define POLL_NS 1000 /* Each poll reads a register, which traps to the hypervisor. */
#define SPINS_PER_POLL 64
#define CONFIG_READS 8

#define F_READ_ONLY (1ULL << 5)
#define F_VERSION_1 (1ULL << 32)
#define F_ACCESS_PLATFORM (1ULL << 33) /* With no IOMMU it changes nothing. */
#define F_ORDER_PLATFORM (1ULL << 36)  /* Our barriers are a real device's anyway. */

/* clang-format off */
enum {
	MMIO_MAGIC = 0, MMIO_VERSION = 4, MMIO_DEVICE = 8,
	MMIO_DEVICE_FEATURES = 0x10, MMIO_DEVICE_FEATURES_SEL = 0x14,
	MMIO_DRIVER_FEATURES = 0x20, MMIO_DRIVER_FEATURES_SEL = 0x24, MMIO_PAGE_SIZE = 0x28,
	MMIO_QUEUE_SEL = 0x30, MMIO_QUEUE_SIZE_MAX = 0x34, MMIO_QUEUE_SIZE = 0x38,
	MMIO_QUEUE_ALIGN = 0x3c, MMIO_QUEUE_PFN = 0x40, MMIO_QUEUE_READY = 0x44,
	MMIO_NOTIFY = 0x50, MMIO_STATUS = 0x70,
	MMIO_DESCRIPTORS = 0x80, MMIO_AVAILABLE = 0x90, MMIO_USED = 0xa0,
	MMIO_GENERATION = 0xfc, MMIO_CAPACITY = 0x100,

	PCI_DEVICE_FEATURES = 0, PCI_DRIVER_FEATURES = 4, PCI_QUEUE_PFN = 8, PCI_QUEUE_SIZE = 12,
	PCI_QUEUE_SEL = 14, PCI_NOTIFY = 16, PCI_STATUS = 18, PCI_CAPACITY = 20,

	MAGIC = 0x74726976, BLOCK_DEVICE = 2,
	ACKNOWLEDGE = 1, DRIVER = 2, DRIVER_OK = 4, FEATURES_OK = 8, NEEDS_RESET = 64, FAILED = 128,
	HAS_NEXT = 1, DEVICE_WRITES = 2, NO_INTERRUPT = 1, READ_REQUEST = 0, WRITE_REQUEST = 1,
};
/* clang-format on */

struct descriptor {
	uint64_t address;
	uint32_t len;
	uint16_t flags, next;
};

/* The head of each ring. The available ring's entries all stay 0, our chain's first descriptor. */
struct ring {
	uint16_t flags, index;
};

struct request {
	uint32_t type, reserved;
	uint64_t sector;
	uint8_t status;
};

/* ---- The disk's memory, in the legacy layout */

static uint64_t physical(const struct kt_virtio_disk *disk, const volatile void *address)
{
	return (uintptr_t)address - disk->virtual_offset;
}

static volatile struct ring *available_ring(const struct kt_virtio_disk *disk)
{
	return (void *)((struct descriptor *)disk->memory + disk->queue_size);
}

static volatile struct ring *used_ring(const struct kt_virtio_disk *disk)
{
	uintptr_t end = (uintptr_t)available_ring(disk) + 6 + 2 * (size_t)disk->queue_size;

	return (void *)((end + PAGE - 1) & ~(PAGE - 1));
}

/* The largest queue leaves no room after it, but all its descriptors save three are unused. */
void *kt_virtio_scratch(const struct kt_virtio_disk *disk)
{
	return (char *)disk->memory + (disk->queue_size > MAX_QUEUE_SIZE / 2 ? PAGE : 5 * PAGE);
}

/* ---- Registers */

static uint32_t get(const struct kt_virtio_disk *disk, size_t offset)
{
	return kt_device_read(&disk->device, offset, 4);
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

static uint32_t status_of(const struct kt_virtio_disk *disk)
{
	return disk->is_pci ? kt_device_read(&disk->device, PCI_STATUS, 1) : get(disk, MMIO_STATUS);
}

static void set_status(const struct kt_virtio_disk *disk, uint32_t status)
{
	kt_device_write(&disk->device, disk->is_pci ? PCI_STATUS : MMIO_STATUS,
			disk->is_pci ? 1 : 4, status);
}

static void add_status(const struct kt_virtio_disk *disk, uint32_t bit)
{
	set_status(disk, status_of(disk) | bit);
}

/* ---- Starting */

bool kt_virtio_is_disk(const struct kt_device *device)
{
	return kt_device_read(device, MMIO_MAGIC, 4) == MAGIC &&
	       kt_device_read(device, MMIO_VERSION, 4) - 1 < 2 &&
	       kt_device_read(device, MMIO_DEVICE, 4) == BLOCK_DEVICE;
}

/* Until this returns true, the device may still use the memory that it was given. */
static bool reset(const struct kt_virtio_disk *disk)
{
	struct kt_deadline deadline = { .limit_ns = PATIENCE_NS, .poll_ns = POLL_NS };

	for (set_status(disk, 0); status_of(disk); kt_arch_relax())
		if (kt_timed_out(&deadline))
			return false;
	return true;
}

static int negotiate(const struct kt_virtio_disk *disk, bool is_legacy)
{
	const uint64_t known = F_READ_ONLY | F_VERSION_1 | F_ACCESS_PLATFORM | F_ORDER_PLATFORM;
	uint64_t accepted = 0;

	for (uint32_t word = 0; word < 2U - is_legacy; word++) {
		if (!disk->is_pci) {
			set(disk, MMIO_DEVICE_FEATURES_SEL, word);
			set(disk, MMIO_DRIVER_FEATURES_SEL, word);
		}

		uint32_t bits =
			get(disk, disk->is_pci ? PCI_DEVICE_FEATURES : MMIO_DEVICE_FEATURES) &
			(uint32_t)(known >> 32 * word);

		set(disk, disk->is_pci ? PCI_DRIVER_FEATURES : MMIO_DRIVER_FEATURES, bits);
		accepted |= (uint64_t)bits << 32 * word;
	}
	if (accepted & F_READ_ONLY)
		return KT_EPERM;
	if (is_legacy)
		return 0;
	if (!(accepted & F_VERSION_1))
		return KT_EIO;
	add_status(disk, FEATURES_OK);
	return status_of(disk) & FEATURES_OK ? 0 : KT_EIO;
}

static bool set_legacy_queue(const struct kt_virtio_disk *disk, size_t offset)
{
	uint64_t pfn = physical(disk, disk->memory) / PAGE;

	if (!pfn || pfn > UINT32_MAX)
		return false;
	set(disk, offset, (uint32_t)pfn);
	return true;
}

static bool add_mmio_queue(struct kt_virtio_disk *disk, bool is_legacy)
{
	disk->queue_size = OUR_QUEUE_SIZE;
	if (is_legacy)
		set(disk, MMIO_PAGE_SIZE, PAGE);
	set(disk, MMIO_QUEUE_SEL, 0);
	if (get(disk, is_legacy ? MMIO_QUEUE_PFN : MMIO_QUEUE_READY) ||
	    get(disk, MMIO_QUEUE_SIZE_MAX) < OUR_QUEUE_SIZE)
		return false;
	set(disk, MMIO_QUEUE_SIZE, disk->queue_size);
	if (is_legacy) {
		set(disk, MMIO_QUEUE_ALIGN, PAGE);
		return set_legacy_queue(disk, MMIO_QUEUE_PFN);
	}
	set_address(disk, MMIO_DESCRIPTORS, disk->memory);
	set_address(disk, MMIO_AVAILABLE, available_ring(disk));
	set_address(disk, MMIO_USED, used_ring(disk));
	set(disk, MMIO_QUEUE_READY, 1);
	return true;
}

static bool add_pci_queue(struct kt_virtio_disk *disk)
{
	kt_device_write(&disk->device, PCI_QUEUE_SEL, 2, 0);
	disk->queue_size = (uint16_t)kt_device_read(&disk->device, PCI_QUEUE_SIZE, 2);
	return disk->queue_size >= OUR_QUEUE_SIZE && disk->queue_size <= MAX_QUEUE_SIZE &&
	       set_legacy_queue(disk, PCI_QUEUE_PFN);
}

/* In bytes, or 0. A resize may come between the halves, and a legacy device has no generation. */
static uint64_t read_capacity(const struct kt_virtio_disk *disk, bool is_legacy)
{
	size_t at = disk->is_pci ? PCI_CAPACITY : MMIO_CAPACITY;
	uint64_t before = 0;

	for (int i = 0; i < CONFIG_READS; i++) {
		uint32_t generation = is_legacy ? 0 : get(disk, MMIO_GENERATION);
		uint64_t sectors = get(disk, at);

		sectors |= (uint64_t)get(disk, at + 4) << 32;
		if (is_legacy ? sectors == before : generation == get(disk, MMIO_GENERATION))
			return sectors * SECTOR;
		before = sectors;
	}
	return 0;
}

int kt_virtio_start(struct kt_virtio_disk *disk)
{
	disk->capacity = disk->offered = 0;
	if (!disk->device.base || !disk->memory ||
	    (disk->is_pci ? status_of(disk) == UINT8_MAX : !kt_virtio_is_disk(&disk->device)))
		return KT_ENODEV;
	disk->has_failed = !reset(disk);
	if (disk->has_failed)
		return KT_EIO;
	__builtin_memset(disk->memory, 0, KT_VIRTIO_MEMORY_SIZE);
	add_status(disk, ACKNOWLEDGE);
	add_status(disk, DRIVER);

	bool is_legacy = disk->is_pci || get(disk, MMIO_VERSION) == 1;
	int error = negotiate(disk, is_legacy);

	if (!error && (disk->is_pci ? add_pci_queue(disk) : add_mmio_queue(disk, is_legacy))) {
		available_ring(disk)->flags = NO_INTERRUPT;
		disk->capacity = read_capacity(disk, is_legacy);
	}
	add_status(disk, disk->capacity ? DRIVER_OK : FAILED);
	return error ? error : disk->capacity ? 0 : KT_EIO;
}

/* ---- Requests */

static bool await(const struct kt_virtio_disk *disk)
{
	struct kt_deadline deadline = { .limit_ns = PATIENCE_NS, .poll_ns = POLL_NS };

	for (unsigned spins = 1; used_ring(disk)->index != disk->offered; spins++) {
		if (spins % SPINS_PER_POLL == 0 &&
		    (status_of(disk) & NEEDS_RESET || kt_timed_out(&deadline)))
			return false;
		kt_arch_relax();
	}
	kt_device_barrier();
	return true;
}

int kt_virtio_transfer(struct kt_virtio_disk *disk, bool is_write, uint64_t offset,
		       const void *data, size_t len)
{
	volatile struct descriptor *chain = disk->memory;
	volatile struct request *request =
		(struct request *)((char *)disk->memory + KT_VIRTIO_MEMORY_SIZE) - 1;

	for (int tries = 0; !tries || (tries == 1 && !kt_virtio_start(disk)); tries++) {
		*request = (struct request){ is_write ? WRITE_REQUEST : READ_REQUEST, 0,
					     offset / SECTOR, UINT8_MAX };
		chain[0] = (struct descriptor){ physical(disk, request), 16, HAS_NEXT, 1 };
		chain[1] = (struct descriptor){ physical(disk, data), (uint32_t)len,
						HAS_NEXT | (is_write ? 0 : DEVICE_WRITES), 2 };
		chain[2] = (struct descriptor){ physical(disk, &request->status), 1, DEVICE_WRITES,
						0 };
		/* The device may start as soon as it sees the index. */
		kt_device_barrier();
		available_ring(disk)->index = ++disk->offered;
		kt_device_write(&disk->device, disk->is_pci ? PCI_NOTIFY : MMIO_NOTIFY,
				disk->is_pci ? 2 : 4, 0);
		if (await(disk))
			return request->status ? KT_EIO : 0;
	}
	/* The caller will reuse its buffer, which must not reach the disk late. */
	if (!disk->has_failed)
		reset(disk);
	disk->has_failed = true;
	return KT_EIO;
}
