/* A 16550 or a PL011 as its data sheet has it, on a line that takes time. The time is virtual: it
 * passes with each access to a register, so no test depends on the host's speed. */
#ifndef UART_MODEL_H
#define UART_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UART_FIFO_SIZE 16
#define UART_CLOCK_16550 1843200
#define UART_CLOCK_PL011 24000000

struct uart_fifo {
	uint8_t bytes[UART_FIFO_SIZE];
	unsigned count;
};

struct uart_model {
	bool is_pl011;
	unsigned stride;
	unsigned line_baud; /* of the other end */
	bool is_stuck;      /* The transmitter does not move. */
	/* The other end. `supply` returns -1 while it has nothing to send. */
	int (*supply)(void);
	void (*deliver)(uint8_t byte);
	void (*complain)(const char *what); /* about something that the data sheet forbids */

	uint64_t now_ns;
	unsigned overruns;

	struct uart_fifo rx, tx;
	int arriving, leaving; /* in the shift registers, or -1 */
	uint64_t arrives_at, leaves_at;
	uint32_t divisor; /* in 64ths */
	bool has_overrun;
	uint32_t ier, fcr, lcr, mcr;
	uint32_t ibrd, fbrd, lcr_h, cr, imsc;
};

/* Set the members above `now_ns` first. A UART that firmware has left is at the line's speed, with
 * `backlog` still to send. With NULL it is fresh from a reset. */
void uart_model_start(struct uart_model *uart, const char *backlog);

uint32_t uart_model_read(struct uart_model *uart, size_t offset, size_t size);
void uart_model_write(struct uart_model *uart, size_t offset, size_t size, uint32_t value);
void uart_model_wait(struct uart_model *uart, uint64_t ns);

bool uart_model_is_ready(const struct uart_model *uart); /* DTR and RTS */
bool uart_model_interrupts(const struct uart_model *uart);

#endif
