#include "transports.h"
#include "virt.h"

#define PCI_SLOT_1(type, offset) DEVICE(type, PCI_CONFIG + (1 << 15) + (offset))
#define GDB_UART_PORT 0x1000

enum token {
	BEGIN_NODE = 1,
	PROPERTY = 3,
	END = 9,
};

const struct kt_device virt_gdb_uart = { .base = DEVICES + PCI_PORTS + GDB_UART_PORT };

void virt_pci_init(void)
{
	PCI_SLOT_1(uint32_t, 16) = GDB_UART_PORT; /* its first BAR */
	PCI_SLOT_1(uint16_t, 4) = 1;              /* which is now to be decoded */
	kt_16550_init(&virt_gdb_uart);
}

static void find_virtio(struct kt_device *found, enum kt_virtio_kind kind)
{
	for (size_t i = 0; i < VIRTIO_COUNT; i++) {
		struct kt_device device = { .base = DEVICES + VIRTIO + i * VIRTIO_STRIDE };

		if (kt_virtio_is(&device, kind))
			*found = device;
	}
}

void board_find_disk(struct kt_virtio_disk *disk)
{
	find_virtio(&disk->device, KT_VIRTIO_DISK);
}

void board_find_link(struct kt_virtio_link *link, enum kt_virtio_kind kind)
{
	find_virtio(&link->device, kind);
}

static uint32_t big_endian(const uint8_t *at)
{
	return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

const char *virt_command_line(const void *tree)
{
	static char copy[512];
	const uint8_t *header = tree, *names = header + big_endian(header + 12);

	for (const uint8_t *at = header + big_endian(header + 8); big_endian(at) != END;) {
		uint32_t token = big_endian(at), len = token == PROPERTY ? big_endian(at + 4) : 0;

		at += 4;
		while (token == BEGIN_NODE && at[len++])
			continue;
		if (token == PROPERTY &&
		    !__builtin_memcmp(names + big_endian(at + 4), "bootargs", 9))
			__builtin_memcpy(copy, at + 8, len < sizeof(copy) ? len : sizeof(copy) - 1);
		at += (token == PROPERTY ? 8 : 0) + (len + 3) / 4 * 4;
	}
	return copy;
}

uintptr_t board_new_context(uintptr_t stack_top, void (*run)(void))
{
	uintptr_t *context = (uintptr_t *)stack_top - CONTEXT_WORDS;

	context[CONTEXT_RUN] = (uintptr_t)run;
	context[CONTEXT_WORDS - 1] = (uintptr_t)virt_thread_entry;
	return (uintptr_t)context;
}
