/* From the PC16550D's data sheet, and the PL011's manual, ARM DDI 0183. */
#include "tests/unit/uart_model.h"

#include <string.h>

#define ACCESS_NS 500

static void require(const struct uart_model *uart, bool holds, const char *what)
{
	if (!holds)
		uart->complain(what);
}

static uint8_t pop(struct uart_fifo *fifo)
{
	uint8_t byte = fifo->bytes[0];

	memmove(fifo->bytes, fifo->bytes + 1, --fifo->count);
	return byte;
}

static unsigned depth(const struct uart_model *uart)
{
	return (uart->is_pl011 ? uart->lcr_h & 0x10 : uart->fcr & 1) ? UART_FIFO_SIZE : 1;
}

static uint64_t clock_hz(const struct uart_model *uart)
{
	return uart->is_pl011 ? UART_CLOCK_PL011 : UART_CLOCK_16550;
}

/* 8N1, no loopback, and within 2% of the line's speed. */
static bool matches_line(const struct uart_model *uart)
{
	uint64_t baud = uart->divisor ? clock_hz(uart) * 4 / uart->divisor : 0;

	return baud * 50 >= uart->line_baud * 49ULL && baud * 50 <= uart->line_baud * 51ULL &&
	       (uart->is_pl011 ? (uart->lcr_h & 0xef) == 0x60 && !(uart->cr & 0x86)
			       : (uart->lcr & 0x7f) == 3 && !(uart->mcr & 0x10));
}

static bool is_enabled(const struct uart_model *uart, uint32_t direction)
{
	return !uart->is_pl011 || (uart->cr & 1 && uart->cr & direction);
}

static bool is_sending(const struct uart_model *uart)
{
	return uart->tx.count || uart->leaving >= 0;
}

static void advance(struct uart_model *uart)
{
	uint64_t byte_ns = 10 * 1000000000ULL / uart->line_baud;

	uart->now_ns += ACCESS_NS;
	if (uart->leaving >= 0 && uart->now_ns >= uart->leaves_at && !uart->is_stuck) {
		require(uart, matches_line(uart), "a byte was sent in the wrong speed or format");
		uart->deliver((uint8_t)uart->leaving);
		uart->leaving = -1;
	}
	if (uart->leaving < 0 && uart->tx.count && is_enabled(uart, 0x100)) {
		uart->leaving = pop(&uart->tx);
		uart->leaves_at = uart->now_ns + byte_ns;
	}
	if (uart->now_ns < uart->arrives_at)
		return;
	if (uart->arriving >= 0 && is_enabled(uart, 0x200) && matches_line(uart)) {
		if (uart->rx.count < depth(uart))
			uart->rx.bytes[uart->rx.count++] = (uint8_t)uart->arriving;
		else
			uart->has_overrun = ++uart->overruns;
	}
	uart->arriving = uart->supply();
	uart->arrives_at = uart->now_ns + byte_ns;
}

void uart_model_wait(struct uart_model *uart, uint64_t ns)
{
	for (uint64_t end = uart->now_ns + ns; uart->now_ns < end;)
		advance(uart);
}

static uint8_t take(struct uart_model *uart)
{
	require(uart, uart->rx.count, "an empty receiver was read");
	return uart->rx.count ? pop(&uart->rx) : 0;
}

static void give(struct uart_model *uart, uint32_t byte)
{
	require(uart, uart->tx.count < depth(uart), "a full transmitter was written");
	if (uart->tx.count < depth(uart))
		uart->tx.bytes[uart->tx.count++] = (uint8_t)byte;
}

/* ---- 16550 */

static uint32_t read_16550(struct uart_model *uart, size_t number)
{
	uint32_t status = (uart->rx.count ? 1 : 0) | (uart->has_overrun ? 2 : 0) |
			  (uart->tx.count ? 0 : 0x20) | (is_sending(uart) ? 0 : 0x40);

	if (uart->lcr & 0x80 && number < 2)
		return uart->divisor / 64 >> 8 * number & 0xff;
	uart->has_overrun &= number != 5;
	if (!number)
		return take(uart);

	uint32_t iir = (uart->fcr & 1 ? 0xc0 : 0) | (uart->ier & 1 && uart->rx.count ? 4 : 1);

	return (uint32_t[]){ 0, uart->ier, iir, uart->lcr, uart->mcr, status, 0xb0, 0 }[number];
}

static void write_16550(struct uart_model *uart, size_t number, uint32_t value)
{
	require(uart, value <= 0xff, "a register holds 8 bits");
	require(uart, number != 5 && number != 6, "LSR and MSR are for reading");
	if (uart->lcr & 0x80 && number < 2) {
		require(uart, !is_sending(uart), "the divisor changed under a byte");
		uart->divisor =
			((uart->divisor / 64 & 0xff00 >> 8 * number) | value << 8 * number) * 64;
	} else if (number == 0) {
		give(uart, value);
	} else if (number == 1) {
		require(uart, !(value & 0xf0), "IER has reserved bits");
		uart->ier = value;
	} else if (number == 2) {
		require(uart, !(value & 0x30), "FCR has reserved bits");
		require(uart, value & 1 || !value, "FCR's other bits need bit 0");
		if ((value ^ uart->fcr) & 1 || value & 2)
			uart->rx.count = 0;
		if ((value ^ uart->fcr) & 1 || value & 4)
			uart->tx.count = 0;
		uart->fcr = value;
	} else if (number == 3) {
		uart->lcr = value;
	} else if (number == 4) {
		require(uart, !(value & 0xe0), "MCR has reserved bits");
		uart->mcr = value;
	}
}

/* ---- PL011 */

static uint32_t read_pl011(struct uart_model *uart, size_t offset)
{
	if (!offset)
		return take(uart) | (uart->overruns ? 0x800 : 0);
	if (offset == 0x30)
		return uart->cr;
	require(uart, offset == 0x18, "the model has no such register to read");
	return (is_sending(uart) ? 8 : 0) | (uart->rx.count ? 0 : 0x10) |
	       (uart->tx.count == depth(uart) ? 0x20 : 0) |
	       (uart->rx.count == depth(uart) ? 0x40 : 0) | (uart->tx.count ? 0 : 0x80);
}

static void write_line_control(struct uart_model *uart, size_t offset, uint32_t value)
{
	require(uart, !(uart->cr & 1), "LCR_H, IBRD or FBRD changed while the UART was enabled");
	require(uart, uart->leaving < 0, "LCR_H, IBRD or FBRD changed under a byte");
	require(uart,
		value <= (offset == 0x24   ? 0xffffU
			  : offset == 0x28 ? 63
					   : 0xff),
		"LCR_H, IBRD or FBRD has reserved bits");
	*(offset == 0x24 ? &uart->ibrd : offset == 0x28 ? &uart->fbrd : &uart->lcr_h) = value;
	if (offset != 0x2c)
		return;
	uart->divisor = uart->ibrd * 64 + uart->fbrd;
	if (!(value & 0x10))
		uart->tx.count = 0;
}

static void write_pl011(struct uart_model *uart, size_t offset, uint32_t value)
{
	if (!offset) {
		give(uart, value);
	} else if (offset >= 0x24 && offset <= 0x2c) {
		write_line_control(uart, offset, value);
	} else if (offset == 0x30) {
		require(uart, !(value & ~0xff87U), "CR has reserved bits");
		require(uart, !(uart->cr & value & 1) || uart->cr == value,
			"CR was reprogrammed while the UART was enabled");
		require(uart, value & 1 || !(uart->cr & 1) || !uart->tx.count,
			"the UART was disabled with data in its FIFO");
		require(uart, !(value & 1) || (uart->ibrd && uart->divisor <= 0xffff * 64),
			"the UART was enabled with an invalid divisor");
		uart->cr = value;
	} else {
		require(uart, offset == 0x38 && value < 0x800,
			"the model has no such bits to write");
		uart->imsc = value;
	}
}

/* ---- Either */

static size_t begin_access(struct uart_model *uart, size_t offset, size_t size)
{
	advance(uart);
	require(uart, size == (uart->is_pl011 ? 4 : uart->stride) && offset % size == 0,
		"an access has the wrong width");
	require(uart, uart->is_pl011 || offset / size < 8, "there is no such register");
	return uart->is_pl011 ? offset : offset / size % 8;
}

uint32_t uart_model_read(struct uart_model *uart, size_t offset, size_t size)
{
	return (uart->is_pl011 ? read_pl011 : read_16550)(uart, begin_access(uart, offset, size));
}

void uart_model_write(struct uart_model *uart, size_t offset, size_t size, uint32_t value)
{
	(uart->is_pl011 ? write_pl011 : write_16550)(uart, begin_access(uart, offset, size), value);
}

void uart_model_start(struct uart_model *uart, const char *backlog)
{
	uart->arriving = uart->leaving = -1;
	uart->cr = 0x300;
	if (!backlog)
		return;
	uart->divisor = (uint32_t)(clock_hz(uart) * 4 / uart->line_baud);
	uart->ibrd = uart->divisor / 64;
	uart->fbrd = uart->divisor % 64;
	uart->lcr = 3;
	uart->fcr = 1;
	uart->lcr_h = 0x70;
	uart->cr |= 1;
	while (*backlog)
		give(uart, (uint8_t)*backlog++);
}

bool uart_model_is_ready(const struct uart_model *uart)
{
	return (uart->is_pl011 ? uart->cr >> 10 & 3 : uart->mcr & 3) == 3;
}

/* Below its trigger level a UART interrupts only once the line has been idle for a while. A PC
 * passes a 16550's interrupt on only with OUT2. */
bool uart_model_interrupts(const struct uart_model *uart)
{
	unsigned trigger = uart->is_pl011 ? 8 : (unsigned[]){ 1, 4, 8, 14 }[uart->fcr >> 6];
	bool is_filled = uart->rx.count >= trigger, is_idle = uart->rx.count && uart->arriving < 0;

	if (uart->is_pl011)
		return (is_filled && uart->imsc & 0x10) || (is_idle && uart->imsc & 0x40);
	return (is_filled || is_idle) && uart->ier & 1 && uart->mcr & 8;
}
