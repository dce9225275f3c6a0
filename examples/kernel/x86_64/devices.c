/* The clock, the serial lines and the power switch. */
#include "x86.h"

#define HPET(offset) (*DEVICE(0xfed00000 + (offset)))
#define HPET_PERIOD_FS HPET(0x04)
#define HPET_CONFIG HPET(0x10)
#define HPET_COUNT_LOW HPET(0xf0)
#define HPET_COUNT_HIGH HPET(0xf4)

#define ACPI_CONTROL 0x604
#define ACPI_POWER_OFF 0x2000

enum {
	UART_DATA = 0,
	UART_FIFO = 2,
	UART_FORMAT = 3,
	UART_STATUS = 5,
	FIFO_DEEPEST = 0xc1,
	EIGHT_BITS = 3,
	HAS_INPUT = 1 << 0,
	HAS_ROOM = 1 << 5,
};

static const uint16_t uarts[] = { [SERIAL_CONSOLE] = 0x3f8, [SERIAL_GDB] = 0x2f8 };
static uint64_t period_ns;

void x86_clock_init(void)
{
	period_ns = HPET_PERIOD_FS / 1000000;
	HPET_CONFIG = 1;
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
	for (size_t line = 0; line < sizeof(uarts) / sizeof(*uarts); line++) {
		out8(uarts[line] + UART_FORMAT, EIGHT_BITS);
		out8(uarts[line] + UART_FIFO, FIFO_DEEPEST);
	}
}

void board_serial_put(enum serial_line line, uint8_t byte)
{
	while (!(in8(uarts[line] + UART_STATUS) & HAS_ROOM))
		board_relax();
	out8(uarts[line] + UART_DATA, byte);
}

int board_serial_get(enum serial_line line)
{
	return in8(uarts[line] + UART_STATUS) & HAS_INPUT ? in8(uarts[line] + UART_DATA) : -1;
}

void board_power_off(void)
{
	out16(ACPI_CONTROL, ACPI_POWER_OFF);
	for (;;)
		board_relax();
}
