/* The local APIC: the timer, and starting and stopping other CPUs. A CPU's number is its id. */
#include "x86.h"

#define APIC(offset) (*DEVICE(0xfee00000 + (offset)))
#define PRIORITY APIC(0xa0)
#define END_OF_INTERRUPT APIC(0xb0)
#define SPURIOUS APIC(0xf0)
#define COMMAND APIC(0x300)
#define DESTINATION APIC(0x310)
#define TIMER APIC(0x320)
#define TIMER_COUNT APIC(0x380)
#define TIMER_LEFT APIC(0x390)
#define TIMER_DIVIDER APIC(0x3e0)
#define PIC_MASK 0x21

enum {
	ENABLED = 1 << 8,
	DIVIDE_BY_1 = 0xb,
	SEND_NMI = 0x4400,
	SEND_INIT = 0x4500,
	SEND_STARTUP = 0x4600,
};

extern const char x86_trampoline[], x86_trampoline_end[];
extern uintptr_t x86_next_stack;

void x86_timer_init(void)
{
	SPURIOUS = ENABLED | VECTOR_SPURIOUS;
	/* The firmware leaves the legacy timer running. Masking only our input from the PIC would
	 * leave an interrupt that it has raised already to arrive with no vector. */
	out8(PIC_MASK, 0xff);
	TIMER_DIVIDER = DIVIDE_BY_1;
	TIMER = VECTOR_TIMER;
	board_timer_set(TICK_NS);
}

/* QEMU's timer counts nanoseconds. */
NO_BREAK uint32_t board_timer_set(uint32_t ns)
{
	uint32_t left = TIMER_LEFT;

	TIMER_COUNT = ns;
	return left;
}

/* Only an interrupt that is taken ends a hlt, so the timer borrows a vector that outranks the tick.
 * It must not be periodic: an NMI's handler sets the timer to what was left of it, and a period of
 * a few nanoseconds is an interrupt storm. */
NO_BREAK void board_doze(uint32_t ns)
{
	/* An NMI has stopped this CPU within the last wake-up, which holds back the next. */
	if (PRIORITY >= VECTOR_WAKE)
		return;

	bool was_set = TIMER_COUNT;
	uint32_t left = board_timer_set(0);

	TIMER = VECTOR_WAKE;
	TIMER_COUNT = ns;
	x86_await_wake();
	TIMER_COUNT = 0;
	TIMER = VECTOR_TIMER;
	TIMER_COUNT = left ? left : was_set;
}

void x86_end_of_interrupt(void)
{
	END_OF_INTERRUPT = 0;
}

static void send(unsigned cpu, uint32_t command)
{
	DESTINATION = cpu << 24;
	COMMAND = command;
}

void board_cpu_start(unsigned cpu, uintptr_t stack_top)
{
	uintptr_t trampoline = KERNEL_BASE + TRAMPOLINE;

	board_map(trampoline, trampoline + PAGE_SIZE, PAGE_READ | PAGE_WRITE);
	__builtin_memcpy((void *)trampoline, x86_trampoline,
			 (uintptr_t)x86_trampoline_end - (uintptr_t)x86_trampoline);
	x86_next_stack = stack_top;
	__asm__ volatile("" ::: "memory");
	send(cpu, SEND_INIT);
	send(cpu, SEND_STARTUP | TRAMPOLINE / PAGE_SIZE);
}

void board_cpu_stop(unsigned cpu)
{
	send(cpu, SEND_NMI);
}
