#include "stub/drivers/virtio_bus.h"

#include "remote/code.h"
#include "stub/stop/timeout.h"

KT_STUB_CODE;

#define SPINS_PER_POLL 64

/* Features from bit 32 on. */
#define F_VERSION_1 (1U << 0)
#define F_ACCESS_PLATFORM (1U << 1) /* With no IOMMU it changes nothing. */
#define F_ORDER_PLATFORM (1U << 4)  /* Our barriers are a real device's anyway. */

/* clang-format off */
enum {
	MMIO_MAGIC = 0, MMIO_VERSION = 4, MMIO_DEVICE = 8,
	MMIO_DEVICE_FEATURES = 0x10, MMIO_DEVICE_FEATURES_SEL = 0x14,
	MMIO_DRIVER_FEATURES = 0x20, MMIO_DRIVER_FEATURES_SEL = 0x24, MMIO_PAGE_SIZE = 0x28,
	MMIO_QUEUE_SEL = 0x30, MMIO_QUEUE_SIZE_MAX = 0x34, MMIO_QUEUE_SIZE = 0x38,
	MMIO_QUEUE_ALIGN = 0x3c, MMIO_QUEUE_PFN = 0x40, MMIO_QUEUE_READY = 0x44,
	MMIO_NOTIFY = 0x50, MMIO_STATUS = 0x70,
	MMIO_DESCRIPTORS = 0x80, MMIO_AVAILABLE = 0x90, MMIO_USED = 0xa0,
	MMIO_GENERATION = 0xfc, MMIO_CONFIG = 0x100,

	PCI_DEVICE_FEATURES = 0, PCI_DRIVER_FEATURES = 4, PCI_QUEUE_PFN = 8, PCI_QUEUE_SIZE = 12,
	PCI_QUEUE_SEL = 14, PCI_NOTIFY = 16, PCI_STATUS = 18, PCI_CONFIG = 20,

	MAGIC = 0x74726976,
	ACKNOWLEDGE = 1, DRIVER = 2, DRIVER_OK = 4, FEATURES_OK = 8, NEEDS_RESET = 64, FAILED = 128,
	NO_INTERRUPT = 1,
};
/* clang-format on */

/* ---- Registers */

static uint32_t get(const struct kt_virtio_bus *bus, size_t offset)
{
	return kt_device_read(bus->device, offset, 4);
}

static void set(const struct kt_virtio_bus *bus, size_t offset, uint32_t value)
{
	kt_device_write(bus->device, offset, 4, value);
}

static void set_address(const struct kt_virtio_bus *bus, size_t offset,
			const volatile void *address)
{
	set(bus, offset, (uint32_t)kt_virtio_physical(bus, address));
	set(bus, offset + 4, (uint32_t)(kt_virtio_physical(bus, address) >> 32));
}

static uint32_t status_of(const struct kt_virtio_bus *bus)
{
	return bus->is_pci ? kt_device_read(bus->device, PCI_STATUS, 1) : get(bus, MMIO_STATUS);
}

static void set_status(const struct kt_virtio_bus *bus, uint32_t status)
{
	kt_device_write(bus->device, bus->is_pci ? PCI_STATUS : MMIO_STATUS, bus->is_pci ? 1 : 4,
			status);
}

static void add_status(const struct kt_virtio_bus *bus, uint32_t bit)
{
	set_status(bus, status_of(bus) | bit);
}

/* ---- Starting */

bool kt_virtio_is(const struct kt_device *device, enum kt_virtio_kind kind)
{
	return kt_device_read(device, MMIO_MAGIC, 4) == MAGIC &&
	       kt_device_read(device, MMIO_VERSION, 4) - 1 < 2 &&
	       kt_device_read(device, MMIO_DEVICE, 4) == kind;
}

bool kt_virtio_is_present(const struct kt_virtio_bus *bus, enum kt_virtio_kind kind)
{
	return bus->device->base &&
	       (bus->is_pci ? status_of(bus) != UINT8_MAX : kt_virtio_is(bus->device, kind));
}

bool kt_virtio_reset(const struct kt_virtio_bus *bus)
{
	struct kt_deadline deadline = { .limit_ns = KT_VIRTIO_PATIENCE_NS,
					.poll_ns = KT_VIRTIO_POLL_NS };

	for (set_status(bus, 0); status_of(bus); kt_arch_relax())
		if (kt_timed_out(&deadline))
			return false;
	return true;
}

static uint32_t accept(const struct kt_virtio_bus *bus, uint32_t word, uint32_t known)
{
	if (!bus->is_pci) {
		set(bus, MMIO_DEVICE_FEATURES_SEL, word);
		set(bus, MMIO_DRIVER_FEATURES_SEL, word);
	}
	known &= get(bus, bus->is_pci ? PCI_DEVICE_FEATURES : MMIO_DEVICE_FEATURES);
	set(bus, bus->is_pci ? PCI_DRIVER_FEATURES : MMIO_DRIVER_FEATURES, known);
	return known;
}

bool kt_virtio_negotiate(struct kt_virtio_bus *bus, uint32_t *features)
{
	add_status(bus, ACKNOWLEDGE);
	add_status(bus, DRIVER);
	bus->is_legacy = bus->is_pci || get(bus, MMIO_VERSION) == 1;
	*features = accept(bus, 0, *features);
	if (bus->is_legacy)
		return true;
	if (!(accept(bus, 1, F_VERSION_1 | F_ACCESS_PLATFORM | F_ORDER_PLATFORM) & F_VERSION_1))
		return false;
	add_status(bus, FEATURES_OK);
	return status_of(bus) & FEATURES_OK;
}

static bool set_legacy_queue(const struct kt_virtio_bus *bus, size_t offset, void *memory)
{
	uint64_t pfn = kt_virtio_physical(bus, memory) / KT_VIRTIO_PAGE;

	if (!pfn || pfn > UINT32_MAX)
		return false;
	set(bus, offset, (uint32_t)pfn);
	return true;
}

static bool add_mmio_queue(const struct kt_virtio_bus *bus, uint16_t index, void *memory,
			   uint16_t size)
{
	if (bus->is_legacy)
		set(bus, MMIO_PAGE_SIZE, KT_VIRTIO_PAGE);
	set(bus, MMIO_QUEUE_SEL, index);
	if (get(bus, bus->is_legacy ? MMIO_QUEUE_PFN : MMIO_QUEUE_READY) ||
	    get(bus, MMIO_QUEUE_SIZE_MAX) < size)
		return false;
	set(bus, MMIO_QUEUE_SIZE, size);
	if (bus->is_legacy) {
		set(bus, MMIO_QUEUE_ALIGN, KT_VIRTIO_PAGE);
		return set_legacy_queue(bus, MMIO_QUEUE_PFN, memory);
	}
	set_address(bus, MMIO_DESCRIPTORS, memory);
	set_address(bus, MMIO_AVAILABLE, kt_virtio_available(memory, size));
	set_address(bus, MMIO_USED, kt_virtio_used(memory, size));
	set(bus, MMIO_QUEUE_READY, 1);
	return true;
}

uint16_t kt_virtio_add_queue(const struct kt_virtio_bus *bus, uint16_t index, void *memory,
			     uint16_t least, uint16_t most)
{
	uint16_t size = least;

	if (bus->is_pci) {
		kt_device_write(bus->device, PCI_QUEUE_SEL, 2, index);
		size = (uint16_t)kt_device_read(bus->device, PCI_QUEUE_SIZE, 2);
	}
	if (size < least || size > most ||
	    !(bus->is_pci ? set_legacy_queue(bus, PCI_QUEUE_PFN, memory)
			  : add_mmio_queue(bus, index, memory, size)))
		return 0;
	kt_virtio_available(memory, size)->flags = NO_INTERRUPT;
	return size;
}

uint32_t kt_virtio_config(const struct kt_virtio_bus *bus, size_t offset, size_t size)
{
	return kt_device_read(bus->device, (bus->is_pci ? PCI_CONFIG : MMIO_CONFIG) + offset, size);
}

uint32_t kt_virtio_generation(const struct kt_virtio_bus *bus)
{
	return bus->is_legacy ? 0 : get(bus, MMIO_GENERATION);
}

void kt_virtio_finish(const struct kt_virtio_bus *bus, bool has_worked)
{
	add_status(bus, has_worked ? DRIVER_OK : FAILED);
}

/* ---- Running */

void kt_virtio_notify(const struct kt_virtio_bus *bus, uint16_t queue)
{
	kt_device_write(bus->device, bus->is_pci ? PCI_NOTIFY : MMIO_NOTIFY, bus->is_pci ? 2 : 4,
			queue);
}

bool kt_virtio_await(const struct kt_virtio_bus *bus, const volatile struct kt_virtio_used *used,
		     uint16_t count, uint64_t patience_ns)
{
	struct kt_deadline deadline = { .limit_ns = patience_ns, .poll_ns = KT_VIRTIO_POLL_NS };

	for (unsigned spins = 1; used->index != count; spins++) {
		if (spins % SPINS_PER_POLL == 0 &&
		    (status_of(bus) & NEEDS_RESET || kt_timed_out(&deadline)))
			return false;
		kt_arch_relax();
	}
	kt_device_barrier();
	return true;
}
