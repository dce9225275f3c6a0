/* libkt's stub and its 16550 driver, on the unit tests' machine and their model of a UART. The line
 * is standard input and output, at 115200 baud, and the FIFO has 16 bytes.
 *
 * usage: serial_kernel interrupt|tick [SEED SPACING]
 *
 * With a seed, about one byte in SPACING is dropped or has a bit flipped, in each direction. */
#include <kt/gdb.h>
#include <kt/monitor.h>
#include <kt/trap.h>
#include <poll.h>
#include <unistd.h>

#include "stub/arch/arch.h"
#include "stub/drivers/device.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"
#include "tests/unit/uart_model.h"

#define TICK_NS 4000000
#define DOZE_NS 2000000
#define BYTE_NS 86806

/* What gdb looks at. */
uint32_t table[1024], inbox[64];
uint64_t stops, stops_squared;
bool keeps_stopping;
unsigned faults;
struct uart_model uart;

static struct kt_device device = { .base = 1, .baud = 115200, .clock_hz = UART_CLOCK_16550 };
static unsigned seed, spacing;
static bool awaits_resend;

/* gdb's checksum does not catch every two errors in a packet, and gdb tries a packet only three
 * times. So after an error the line is sound until the next packet has passed. */
static int spoil(int byte)
{
	static unsigned rest;

	rest -= rest && byte == '$';
	if (!spacing || rest || (unsigned)rand_r(&seed) % spacing)
		return byte;
	rest = 2;
	faults++;
	return rand_r(&seed) % 2 ? -1 : byte ^ 1 << rand_r(&seed) % 8;
}

/* Waiting keeps virtual time from outrunning gdb, however busy the host is. */
static int supply(void)
{
	struct timespec wait = { .tv_sec = awaits_resend, .tv_nsec = BYTE_NS };
	uint8_t byte;

	awaits_resend = false;
	if (ppoll(&(struct pollfd){ .events = POLLIN }, 1, &wait, NULL) <= 0)
		return -1;
	if (read(STDIN_FILENO, &byte, 1) != 1)
		exit(0);
	return spoil(byte);
}

static void deliver(uint8_t sent)
{
	int byte = spoil(sent);

	awaits_resend = sent == '-' && uart.overruns;
	if (byte >= 0 && write(STDOUT_FILENO, &(uint8_t){ (uint8_t)byte }, 1) != 1)
		exit(0);
}

static void complain(const char *what)
{
	fprintf(stderr, "%s\n", what);
	exit(1);
}

uint32_t kt_device_read(const struct kt_device *unused, size_t offset, size_t size)
{
	(void)unused;
	return uart_model_read(&uart, offset, size);
}

void kt_device_write(const struct kt_device *unused, size_t offset, size_t size, uint32_t value)
{
	(void)unused;
	uart_model_write(&uart, offset, size, value);
}

int kt_port_gdb_getc(void)
{
	return kt_16550_get(&device);
}

void kt_port_gdb_putc(uint8_t byte)
{
	kt_16550_put(&device, byte);
}

void kt_port_doze(unsigned round)
{
	(void)round;
	uart_model_wait(&uart, DOZE_NS);
}

size_t kt_port_write(uint64_t dst, const void *src, size_t len)
{
	memcpy((void *)dst, src, len);
	return len;
}

struct kt_float_regs *kt_port_float_regs(uintptr_t thread)
{
	(void)thread;
	return NULL;
}

void kt_port_resumed(uint64_t stopped_ns)
{
	(void)stopped_ns;
}

static uint64_t virtual_clock(void)
{
	return uart.now_ns;
}

/* In place of stub/arch/x86_64/hardware.c: a process has no debug registers. */

bool kt_arch_slot_takes(unsigned slot, enum kt_point_type type)
{
	(void)slot, (void)type;
	return false;
}

unsigned kt_arch_enabled_slots(void)
{
	return 0;
}

void kt_arch_load_points(const struct kt_point *points, unsigned slots)
{
	(void)points, (void)slots;
}

int kt_arch_point_hit(const struct kt_regs *regs, const struct kt_point *points,
		      const struct kt_arch_step *step)
{
	(void)regs, (void)points, (void)step;
	return KT_NO_POINT;
}

int main(int argc, char **argv)
{
	static const uint8_t int3[] = { 0xcc, 0x90 };
	extern const char image_start[] __asm__("__executable_start"), image_end[] __asm__("_end");

	machine = (struct machine){ .cpus = 1,
				    .clock = virtual_clock,
				    .has_no_clock = true,
				    .stack = image_start,
				    .stack_size = (uintptr_t)image_end - (uintptr_t)image_start };
	uart = (struct uart_model){ .stride = 1,
				    .line_baud = 115200,
				    .supply = supply,
				    .deliver = deliver,
				    .complain = complain };
	seed = argc > 3 ? (unsigned)strtoul(argv[2], NULL, 10) : 0;
	spacing = argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 0;
	for (uint32_t i = 0; i < KT_COUNT(table); i++)
		table[i] = i % 3 ? i * 2654435761U : i % 2;
	uart_model_start(&uart, NULL);
	device.interrupts = argc > 1 && !strcmp(argv[1], "interrupt");
	kt_16550_init(&device);
	kt_monitor_enable();
	kt_gdb_enable(NULL);
	for (;;) {
		struct kt_regs regs = { .rip = (uintptr_t)&int3[1] };

		uart_model_wait(&uart, device.interrupts ? BYTE_NS : TICK_NS);
		if (keeps_stopping) {
			stops++;
			stops_squared = stops * stops;
			kt_trap(KT_TRAP_BREAKPOINT, &regs);
		} else if (!device.interrupts || uart_model_interrupts(&uart)) {
			kt_trap(KT_TRAP_GDB_INPUT, &regs);
		}
	}
}
