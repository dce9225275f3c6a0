#include "remote/code.h"
#include "stub/base/deadline.h"
#include "stub/base/divide.h"
#include "stub/drivers/device.h"

KT_STUB_CODE;

#define PATIENCE_NS (5 * KT_SECOND)
#define POLL_NS 100
/* A sound transmitter is done within these, so early in boot the port's clock is left alone. */
#define UNTIMED_POLLS 100000

enum transmitter {
	BUSY,
	IDLE,
	ABSENT,
};

typedef enum transmitter transmitter_fn(const struct kt_device *uart);

/* Wait until all has been sent. Waiting again for a stuck UART would make a panic take hours. */
static bool drain(const struct kt_device *uart, transmitter_fn *state_of)
{
	static _Atomic uintptr_t stuck;
	struct kt_deadline deadline = { .limit_ns = PATIENCE_NS, .poll_ns = POLL_NS };
	enum transmitter state;

	for (unsigned polls = 0; (state = state_of(uart)) == BUSY; kt_arch_relax()) {
		if (stuck == uart->base ||
		    (++polls > UNTIMED_POLLS && kt_deadline_passed(&deadline, kt_port_time_ns()))) {
			stuck = uart->base;
			return false;
		}
	}
	if (stuck == uart->base)
		stuck = 0;
	return state == IDLE;
}

/* The divisor of the clock, in units of 1/`scale`, kept within what 16 bits hold. */
static uint32_t divisor_of(const struct kt_device *uart, uint32_t scale)
{
	uint64_t divisor = (kt_divide((uint64_t)uart->clock_hz * scale / 8, uart->baud) + 1) / 2;
	uint32_t most = UINT16_MAX * scale;

	return divisor < scale ? scale : divisor > most ? most : (uint32_t)divisor;
}

/* ---- 16550 */

/* clang-format off */
enum {
	UART_DATA = 0, UART_IER = 1, UART_IIR = 2, UART_FCR = 2, UART_LCR = 3, UART_MCR = 4,
	UART_LSR = 5, UART_DLL = 0, UART_DLM = 1,

	IER_INPUT = 1 << 0,
	FCR_ENABLE = 1 << 0, FCR_TRIGGER_8 = 2 << 6,
	LCR_8N1 = 3, LCR_DLAB = 1 << 7,
	MCR_DTR_RTS = 3, MCR_OUT2 = 1 << 3, /* A PC gates the interrupt with OUT2. */
	LSR_HAS_INPUT = 1 << 0, LSR_ALL_SENT = 1 << 6,
};
/* clang-format on */

static uint8_t read_16550(const struct kt_device *uart, size_t number)
{
	size_t size = uart->stride ? uart->stride : 1;

	return (uint8_t)kt_device_read(uart, number * size, size);
}

static void write_16550(const struct kt_device *uart, size_t number, uint8_t value)
{
	size_t size = uart->stride ? uart->stride : 1;

	kt_device_write(uart, number * size, size, value);
}

/* A busy UART's LSR may be 0, but not its LCR and IIR as well. */
static enum transmitter transmitter_16550(const struct kt_device *uart)
{
	uint8_t status = read_16550(uart, UART_LSR);

	if (!status && !read_16550(uart, UART_LCR) && !read_16550(uart, UART_IIR))
		return ABSENT;
	return status & LSR_ALL_SENT ? IDLE : BUSY;
}

void kt_16550_init(const struct kt_device *uart)
{
	drain(uart, transmitter_16550);
	if (uart->baud && uart->clock_hz) {
		uint32_t divisor = divisor_of(uart, 1);

		write_16550(uart, UART_LCR, LCR_DLAB | LCR_8N1);
		write_16550(uart, UART_DLL, (uint8_t)divisor);
		write_16550(uart, UART_DLM, (uint8_t)(divisor >> 8));
	}
	write_16550(uart, UART_LCR, LCR_8N1);
	write_16550(uart, UART_FCR, FCR_ENABLE | FCR_TRIGGER_8);
	write_16550(uart, UART_MCR, MCR_DTR_RTS | (uart->interrupts ? MCR_OUT2 : 0));
	write_16550(uart, UART_IER, uart->interrupts ? IER_INPUT : 0);
}

/* Reading LSR clears its error bits, so a real UART does not give all ones twice. */
int kt_16550_get(const struct kt_device *uart)
{
	uint8_t status = read_16550(uart, UART_LSR);

	if (!(status & LSR_HAS_INPUT) ||
	    (status == UINT8_MAX && read_16550(uart, UART_LSR) == UINT8_MAX))
		return -1;
	return read_16550(uart, UART_DATA);
}

void kt_16550_put(const struct kt_device *uart, uint8_t byte)
{
	if (!drain(uart, transmitter_16550))
		return;
	write_16550(uart, UART_DATA, byte);
	drain(uart, transmitter_16550);
}

/* ---- PL011 */

/* clang-format off */
enum {
	PL011_DR = 0, PL011_FR = 0x18, PL011_IBRD = 0x24, PL011_FBRD = 0x28, PL011_LCR_H = 0x2c,
	PL011_CR = 0x30, PL011_IMSC = 0x38,

	FR_BUSY = 1 << 3, FR_RX_EMPTY = 1 << 4, FR_TX_EMPTY = 1 << 7,
	LCR_H_8N1 = 3 << 5, LCR_H_FIFOS = 1 << 4,
	CR_ENABLE = 1 << 0, CR_TX_RX = 3 << 8, CR_DTR_RTS = 3 << 10,
	IMSC_INPUT = 1 << 4, IMSC_INPUT_TIMEOUT = 1 << 6,
};
/* clang-format on */

/* A transmit FIFO that is not empty makes a PL011 busy, and it cannot be both empty and full. */
static enum transmitter transmitter_of(uint32_t flags)
{
	if (!(uint8_t)flags || (uint8_t)flags == UINT8_MAX)
		return ABSENT;
	return (flags & (FR_BUSY | FR_TX_EMPTY)) == FR_TX_EMPTY ? IDLE : BUSY;
}

static enum transmitter transmitter_pl011(const struct kt_device *uart)
{
	return transmitter_of(kt_device_read(uart, PL011_FR, 4));
}

/* The format and the divisor may change only while the UART is disabled and has finished. */
void kt_pl011_init(const struct kt_device *uart)
{
	if (kt_device_read(uart, PL011_CR, 4) & CR_ENABLE)
		drain(uart, transmitter_pl011);
	kt_device_write(uart, PL011_CR, 4, 0);
	kt_device_write(uart, PL011_LCR_H, 4, LCR_H_8N1);
	if (uart->baud && uart->clock_hz) {
		uint32_t divisor = divisor_of(uart, 64);

		kt_device_write(uart, PL011_IBRD, 4, divisor / 64);
		kt_device_write(uart, PL011_FBRD, 4, divisor % 64);
	}
	kt_device_write(uart, PL011_LCR_H, 4, LCR_H_8N1 | LCR_H_FIFOS);
	kt_device_write(uart, PL011_IMSC, 4,
			uart->interrupts ? IMSC_INPUT | IMSC_INPUT_TIMEOUT : 0);
	kt_device_write(uart, PL011_CR, 4, CR_TX_RX | CR_DTR_RTS);
	kt_device_write(uart, PL011_CR, 4, CR_TX_RX | CR_DTR_RTS | CR_ENABLE);
}

int kt_pl011_get(const struct kt_device *uart)
{
	uint32_t flags = kt_device_read(uart, PL011_FR, 4);

	if (flags & FR_RX_EMPTY || transmitter_of(flags) == ABSENT)
		return -1;
	return (uint8_t)kt_device_read(uart, PL011_DR, 4);
}

void kt_pl011_put(const struct kt_device *uart, uint8_t byte)
{
	if (!drain(uart, transmitter_pl011))
		return;
	kt_device_write(uart, PL011_DR, 4, byte);
	drain(uart, transmitter_pl011);
}
