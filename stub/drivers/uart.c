#include "remote/code.h"
#include "stub/drivers/device.h"

KT_STUB_CODE;

#define PATIENCE_SPINS 20000000

enum {
	UART_DATA = 0,
	UART_INTERRUPTS = 1,
	UART_FIFO = 2,
	UART_FORMAT = 3,
	UART_STATUS = 5,
	UART_FIFO_DEEPEST = 0xc1,
	UART_8N1 = 3,
	UART_HAS_INPUT = 1 << 0,
	UART_HAS_ROOM = 1 << 5,
};

static uint32_t read_16550(const struct kt_device *uart, size_t number)
{
	size_t size = uart->stride ? uart->stride : 1;

	return kt_device_read(uart, number * size, size);
}

static void write_16550(const struct kt_device *uart, size_t number, uint8_t value)
{
	size_t size = uart->stride ? uart->stride : 1;

	kt_device_write(uart, number * size, size, value);
}

void kt_16550_init(const struct kt_device *uart)
{
	write_16550(uart, UART_FORMAT, UART_8N1);
	write_16550(uart, UART_INTERRUPTS, 0);
	write_16550(uart, UART_FIFO, UART_FIFO_DEEPEST);
}

int kt_16550_get(const struct kt_device *uart)
{
	return read_16550(uart, UART_STATUS) & UART_HAS_INPUT ? (uint8_t)read_16550(uart, UART_DATA)
							      : -1;
}

void kt_16550_put(const struct kt_device *uart, uint8_t byte)
{
	for (unsigned spins = 0; !(read_16550(uart, UART_STATUS) & UART_HAS_ROOM); kt_arch_relax())
		if (++spins == PATIENCE_SPINS)
			return;
	write_16550(uart, UART_DATA, byte);
}

enum {
	PL011_DATA = 0,
	PL011_FLAGS = 0x18,
	PL011_FORMAT = 0x2c,
	PL011_CONTROL = 0x30,
	PL011_INTERRUPTS = 0x38,
	PL011_8N1_WITH_FIFO = 0x70,
	PL011_SENDS_AND_RECEIVES = 0x301,
	PL011_HAS_NO_INPUT = 1 << 4,
	PL011_HAS_NO_ROOM = 1 << 5,
};

void kt_pl011_init(const struct kt_device *uart)
{
	kt_device_write(uart, PL011_CONTROL, 4, 0);
	kt_device_write(uart, PL011_FORMAT, 4, PL011_8N1_WITH_FIFO);
	kt_device_write(uart, PL011_INTERRUPTS, 4, 0);
	kt_device_write(uart, PL011_CONTROL, 4, PL011_SENDS_AND_RECEIVES);
}

int kt_pl011_get(const struct kt_device *uart)
{
	return kt_device_read(uart, PL011_FLAGS, 4) & PL011_HAS_NO_INPUT
		       ? -1
		       : (uint8_t)kt_device_read(uart, PL011_DATA, 4);
}

void kt_pl011_put(const struct kt_device *uart, uint8_t byte)
{
	for (unsigned spins = 0; kt_device_read(uart, PL011_FLAGS, 4) & PL011_HAS_NO_ROOM;
	     kt_arch_relax())
		if (++spins == PATIENCE_SPINS)
			return;
	kt_device_write(uart, PL011_DATA, 4, byte);
}
