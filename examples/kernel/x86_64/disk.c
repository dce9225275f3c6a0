/* The dump device: a legacy virtio block device on PCI, polled, one request at a time. */
#include <stdatomic.h>

#include "x86.h"

#define PCI_ADDRESS 0xcf8
#define PCI_DATA 0xcfc
#define VIRTIO_BLOCK_ID 0x10011af4
#define QUEUE_SIZE 256
#define SECTOR 512
#define TIMEOUT_NS 30000000000

enum {
	PCI_ID = 0,
	PCI_COMMAND = 4,
	PCI_BAR0 = 16,
	IO_AND_DMA_WITHOUT_INTERRUPT = 0x405
};
enum {
	QUEUE_PAGE = 8,
	QUEUE_LENGTH = 12,
	QUEUE_NOTIFY = 16,
	STATUS = 18,
	CAPACITY = 20
};
enum {
	FOUND = 3,
	READY = 4
};
enum {
	HAS_NEXT = 1,
	DEVICE_WRITES = 2
};
enum {
	REQUEST_WRITE = 1
};

struct descriptor {
	uint64_t address;
	uint32_t len;
	uint16_t flags, next;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the device fixes this layout */
static volatile struct {
	_Alignas(PAGE_SIZE) struct descriptor descriptors[QUEUE_SIZE];
	uint16_t offered_flags, offered, offers[QUEUE_SIZE]; /* every offer is descriptor 0 */
	_Alignas(PAGE_SIZE) uint16_t used_flags;
	uint16_t used;
	uint32_t uses[QUEUE_SIZE][2];
} queue;

static uint16_t ports; /* 0 if there is no disk */
static uint64_t capacity;

static void pci_select(uint32_t slot, uint32_t offset)
{
	out32(PCI_ADDRESS, 1U << 31 | slot << 11 | offset);
}

static uint16_t find_ports(void)
{
	for (uint32_t slot = 0; slot < 32; slot++) {
		pci_select(slot, PCI_ID);
		if (in32(PCI_DATA) != VIRTIO_BLOCK_ID)
			continue;
		pci_select(slot, PCI_COMMAND);
		out16(PCI_DATA, IO_AND_DMA_WITHOUT_INTERRUPT);
		pci_select(slot, PCI_BAR0);
		return in32(PCI_DATA) & 0xfffc;
	}
	return 0;
}

void x86_disk_init(void)
{
	uint16_t base = find_ports();

	if (!base)
		return;
	out8(base + STATUS, 0);
	out8(base + STATUS, FOUND);
	if (in16(base + QUEUE_LENGTH) != QUEUE_SIZE)
		return;
	out32(base + QUEUE_PAGE, (uint32_t)(physical(&queue) / PAGE_SIZE));
	out8(base + STATUS, FOUND | READY);
	capacity = ((uint64_t)in32(base + CAPACITY + 4) << 32 | in32(base + CAPACITY)) * SECTOR;
	ports = base;
}

int board_disk_write(uint64_t offset, const void *data, size_t len)
{
	static volatile struct {
		uint32_t type, reserved;
		uint64_t sector;
		uint8_t status;
	} request = { .type = REQUEST_WRITE };

	if (!ports)
		return KT_ENODEV;
	if (offset + len > capacity)
		return KT_EFULL;
	request.sector = offset / SECTOR;
	queue.descriptors[0] = (struct descriptor){ physical(&request), 16, HAS_NEXT, 1 };
	queue.descriptors[1] = (struct descriptor){ physical(data), (uint32_t)len, HAS_NEXT, 2 };
	queue.descriptors[2] =
		(struct descriptor){ physical(&request.status), 1, DEVICE_WRITES, 0 };
	/* The device may start as soon as it sees the count, so the data must be there first. */
	atomic_thread_fence(memory_order_release);
	queue.offered++;
	out16(ports + QUEUE_NOTIFY, 0);

	for (uint64_t start = board_time_ns(); queue.used != queue.offered; board_relax()) {
		if (board_time_ns() - start > TIMEOUT_NS) {
			ports = 0;
			return KT_EIO;
		}
	}
	return request.status ? KT_EIO : 0;
}
