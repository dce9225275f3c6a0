/* The MPS2's UARTs and counters. It has no command line, calendar, disk or power switch, so QEMU's
 * semihosting stands in for those. */
#include <kt/port.h>

#include "mps2.h"

#define UART(line, offset) REGISTER(0x40004000 + 0x1000 * (line) + (offset))
#define UART_DATA 0
#define UART_STATE 4
#define UART_CONTROL 8
#define UART_DIVISOR 16
#define TX_FULL 1
#define RX_FULL 2
#define TX_AND_RX 3

#define SECONDS REGISTER(0x40028010)
#define CYCLES REGISTER(0x40028018)

enum semihosting_call {
	SYS_OPEN = 0x01,
	SYS_WRITE = 0x05,
	SYS_SEEK = 0x0a,
	SYS_FLEN = 0x0c,
	SYS_TIME = 0x11,
	SYS_GET_CMDLINE = 0x15,
	SYS_EXIT = 0x18,
};

#define APPLICATION_EXIT 0x20026
#define TO_UPDATE 3 /* fopen's "r+b" */

static char command_line[512];

static intptr_t ask_host(enum semihosting_call call, const void *args)
{
	register uintptr_t r0 __asm__("r0") = call;
	register const void *r1 __asm__("r1") = args;

	__asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
	return (intptr_t)r0;
}

const char *mps2_command_line(void)
{
	ask_host(SYS_GET_CMDLINE, (uintptr_t[]){ (uintptr_t)command_line, sizeof(command_line) });
	return command_line;
}

void board_init(void)
{
	for (unsigned line = SERIAL_CONSOLE; line <= SERIAL_GDB; line++) {
		UART(line, UART_DIVISOR) = CYCLES_PER_SECOND / 115200;
		UART(line, UART_CONTROL) = TX_AND_RX;
		(void)UART(line, UART_DATA); /* QEMU offers input only after a read. */
	}
}

void board_power_off(void)
{
	for (ask_host(SYS_EXIT, (const void *)APPLICATION_EXIT);;)
		board_relax();
}

uint64_t board_wall_time(void)
{
	return (uint32_t)ask_host(SYS_TIME, NULL);
}

/* The count of cycles wraps in three minutes, and the seconds tell how often it has. */
uint64_t board_cycles(void)
{
	uint64_t roughly = (uint64_t)SECONDS * CYCLES_PER_SECOND;

	return roughly + (uint64_t)(int32_t)(CYCLES - (uint32_t)roughly);
}

uint64_t board_cycles_per_second(void)
{
	return CYCLES_PER_SECOND;
}

uint64_t board_time_ns(void)
{
	return board_cycles() * NS_PER_CYCLE;
}

void board_serial_put(enum serial_line line, uint8_t byte)
{
	UART(line, UART_DATA) = byte;
	while (UART(line, UART_STATE) & TX_FULL)
		continue;
}

int board_serial_get(enum serial_line line)
{
	return UART(line, UART_STATE) & RX_FULL ? (int)UART(line, UART_DATA) : -1;
}

/* The disk is a file beside the image, whose path ends the command line. */
static intptr_t open_disk(void)
{
	static const char key[] = " image=", name[] = "dump.disk";
	char path[sizeof(command_line) + sizeof(name)];
	const char *image = command_line;
	size_t folder_len = 0;

	while (*image && __builtin_memcmp(image, key, sizeof(key) - 1) != 0)
		image++;
	if (!*image)
		return -1;
	image += sizeof(key) - 1;
	for (size_t i = 0; (path[i] = image[i]); i++)
		folder_len = image[i] == '/' ? i + 1 : folder_len;
	__builtin_memcpy(path + folder_len, name, sizeof(name));
	return ask_host(SYS_OPEN,
			(uintptr_t[]){ (uintptr_t)path, TO_UPDATE, folder_len + sizeof(name) - 1 });
}

int kt_port_dump_write(uint64_t offset, const void *data, size_t len)
{
	static intptr_t file = -1;

	if (file < 0)
		file = open_disk();

	intptr_t size = file < 0 ? 0 : ask_host(SYS_FLEN, &file);

	if (size <= 0)
		return KT_ENODEV;
	if (offset + len > (uint64_t)size)
		return KT_EFULL;
	return ask_host(SYS_SEEK, (uintptr_t[]){ (uintptr_t)file, (uintptr_t)offset }) ||
			       ask_host(SYS_WRITE,
					(uintptr_t[]){ (uintptr_t)file, (uintptr_t)data, len })
		       ? KT_EIO
		       : 0;
}
