/* The clocks, the serial lines, the disk and the power switch. */
#include "divide.h"
#include "transports.h"
#include "x86.h"

#define HPET(offset) (*DEVICE(0xfed00000 + (offset)))
#define HPET_PERIOD_FS HPET(0x04)
#define HPET_CONFIG HPET(0x10)
#define HPET_COUNT_LOW HPET(0xf0)
#define HPET_COUNT_HIGH HPET(0xf4)

#define CMOS_INDEX 0x70
#define CMOS_DATA 0x71
#define CALIBRATION_NS 5000000

#define ACPI_CONTROL 0x604
#define ACPI_POWER_OFF 0x2000

#define RESET_CONTROL 0xcf9
#define RESET_ALL 6

#define PCI_ADDRESS 0xcf8
#define PCI_DATA 0xcfc
#define PCI_COMMAND 4
#define PCI_BAR0 16
#define VIRTIO_NET_ID 0x10001af4
#define VIRTIO_BLOCK_ID 0x10011af4
#define VIRTIO_CONSOLE_ID 0x10031af4
#define IO_AND_DMA_WITHOUT_INTERRUPT 0x405

static const struct kt_device uarts[] = { [SERIAL_CONSOLE] = { .base = 0x3f8, .is_port = true },
					  [SERIAL_GDB] = { .base = 0x2f8, .is_port = true } };
static uint64_t period_ns, cycles_per_second;

struct reading {
	uint64_t cycles, ns, doubt;
};

/* The best of several, since the host may take the CPU away between the two clocks. */
static struct reading read_both(void)
{
	struct reading best = { .doubt = UINT64_MAX };

	for (int i = 0; i < 16; i++) {
		uint64_t before = board_cycles(), ns = board_time_ns(), after = board_cycles();

		if (after - before < best.doubt)
			best = (struct reading){ after, ns, after - before };
	}
	return best;
}

void x86_clock_init(void)
{
	period_ns = HPET_PERIOD_FS / 1000000;
	HPET_CONFIG = 1;

	struct reading first = read_both(), last;

	do
		last = read_both();
	while (last.ns - first.ns < CALIBRATION_NS);
	cycles_per_second =
		divide((last.cycles - first.cycles) * 1000000, divide(last.ns - first.ns, 1000));
}

uint64_t board_cycles_per_second(void)
{
	return cycles_per_second;
}

static uint32_t read_cmos(uint8_t index)
{
	out8(CMOS_INDEX, index);

	uint8_t digits = in8(CMOS_DATA);

	return digits / 16U * 10 + digits % 16;
}

uint64_t board_wall_time(void)
{
	enum {
		SECOND = 0,
		MINUTE = 2,
		HOUR = 4,
		DAY = 7,
		MONTH = 8,
		YEAR = 9
	};
	uint64_t second, time;

	do {
		second = read_cmos(SECOND);

		/* Years that begin in March have their leap day last. */
		uint32_t month = (read_cmos(MONTH) + 9) % 12;
		uint32_t year = 2000 + read_cmos(YEAR) - month / 10;
		uint64_t days = year * 365 + year / 4 - year / 100 + year / 400 +
				(153 * month + 2) / 5 + read_cmos(DAY) - 719469;

		time = ((days * 24 + read_cmos(HOUR)) * 60 + read_cmos(MINUTE)) * 60 + second;
	} while (second != read_cmos(SECOND));
	return time;
}

uint64_t board_time_ns(void)
{
	uint64_t high, low;

	do {
		high = HPET_COUNT_HIGH;
		low = HPET_COUNT_LOW;
	} while (high != HPET_COUNT_HIGH);
	return (high << 32 | low) * period_ns;
}

void x86_serial_init(void)
{
	kt_16550_init(&uarts[SERIAL_CONSOLE]);
	kt_16550_init(&uarts[SERIAL_GDB]);
}

void board_serial_put(enum serial_line line, uint8_t byte)
{
	kt_16550_put(&uarts[line], byte);
}

int board_serial_get(enum serial_line line)
{
	return kt_16550_get(&uarts[line]);
}

static void pci_select(uint32_t slot, uint32_t offset)
{
	out32(PCI_ADDRESS, 1U << 31 | slot << 11 | offset);
}

/* Before other CPUs start. Enabling a PCI device makes QEMU rebuild its memory map, and it has
 * crashed on an outdated map while stopped CPUs were setting their timers. */
static uint16_t enable_pci(uint32_t id)
{
	for (uint32_t slot = 0; slot < 32; slot++) {
		pci_select(slot, 0);
		if (in32(PCI_DATA) != id)
			continue;
		pci_select(slot, PCI_COMMAND);
		out16(PCI_DATA, IO_AND_DMA_WITHOUT_INTERRUPT);
		pci_select(slot, PCI_BAR0);
		return in32(PCI_DATA) & 0xfffc;
	}
	return 0;
}

static uint16_t disk_port;

void x86_disk_init(void)
{
	disk_port = enable_pci(VIRTIO_BLOCK_ID);
}

void board_find_link(struct kt_virtio_link *link, enum kt_virtio_kind kind)
{
	link->device.base = enable_pci(kind == KT_VIRTIO_NET ? VIRTIO_NET_ID : VIRTIO_CONSOLE_ID);
	link->device.is_port = link->is_pci = true;
}

void board_find_disk(struct kt_virtio_disk *disk)
{
	if (!disk_port)
		return;
	disk->device = (struct kt_device){ .base = disk_port, .is_port = true };
	disk->is_pci = true;
}

void board_reset(void)
{
	out8(RESET_CONTROL, RESET_ALL);
	for (;;)
		board_relax();
}

void board_power_off(void)
{
	out16(ACPI_CONTROL, ACPI_POWER_OFF);
	for (;;)
		board_relax();
}
