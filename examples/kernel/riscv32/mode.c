/* The CLINT has the timers and the interrupts between harts, and PMP stands in for an MMU. A CPU's
 * number is its hart's. */
#include "memory.h"
#include "riscv.h"

#define FINISHER DEVICE(uint32_t, 0x100000)
#define POWER_OFF 0x5555
#define RESET 0x7777

#define SOFTWARE_INTERRUPT(cpu) DEVICE(uint32_t, 0x2000000 + 4 * (cpu))
#define TIME_LIMIT(cpu, half) DEVICE(uint32_t, 0x2004000 + 8 * (cpu) + 4 * (half))
#define TIME(half) DEVICE(uint32_t, 0x200bff8 + 4 * (half))

/* An entry binds M-mode only if it is locked, and then cannot move. So a CPU guards the first
 * stacks that it runs on. The last entry, which gives way to the others, opens all RAM to user
 * mode. */
#define GUARDS 14
#define PMP_RANGE(base, size) (((base) | ((size) / 2 - 1)) >> 2)
#define PMP_OPEN 0x1fU
#define PMP_LOCKED_SHUT 0x98U

/* Its address and its size. No device is there, but a load would not fault. */
#define PCI_MEMORY 0x40000000U

static uintptr_t guarded[MAX_CPUS][GUARDS];

/* A CSR's number is part of the instruction. */
#define SET_ENTRY(index)                                                                        \
	case index:                                                                             \
		__asm__ volatile("csrw 0x3b0 + " #index ", %0; csrs 0x3a0 + " #index " / 4, %1" \
				 :                                                              \
				 : "r"(range), "r"(mode << (index) % 4 * 8)                     \
				 : "memory");                                                   \
		break

static void set_entry(unsigned index, uintptr_t range, uint32_t mode)
{
	/* clang-format off */
	switch (index) {
	SET_ENTRY(0); SET_ENTRY(1); SET_ENTRY(2); SET_ENTRY(3); SET_ENTRY(4); SET_ENTRY(5);
	SET_ENTRY(6); SET_ENTRY(7); SET_ENTRY(8); SET_ENTRY(9); SET_ENTRY(10); SET_ENTRY(11);
	SET_ENTRY(12); SET_ENTRY(13); SET_ENTRY(14); SET_ENTRY(15);
	default: break;
	}
	/* clang-format on */
}

void mode_guard_stack(uintptr_t stack_top)
{
	uintptr_t *tops = guarded[board_cpu()];

	for (unsigned i = 0; stack_top && i < GUARDS && tops[i] != stack_top; i++) {
		if (!tops[i]) {
			tops[i] = stack_top;
			set_entry(i, PMP_RANGE(stack_top - STACK_SIZE - PAGE_SIZE, PAGE_SIZE),
				  PMP_LOCKED_SHUT);
			return;
		}
	}
}

void board_paging_on(void)
{
	set_entry(GUARDS, PMP_RANGE(PCI_MEMORY, PCI_MEMORY), PMP_LOCKED_SHUT);
	set_entry(GUARDS + 1, PMP_RANGE((uintptr_t)text_start, RAM_PAGES * PAGE_SIZE), PMP_OPEN);
}

void mode_init(uintptr_t hart, bool is_first)
{
	(void)is_first;
	SOFTWARE_INTERRUPT(hart) = 0;
}

void mode_start(unsigned cpu)
{
	board_cpu_stop(cpu);
}

void board_cpu_stop(unsigned cpu)
{
	__asm__ volatile("fence" ::: "memory");
	SOFTWARE_INTERRUPT(cpu) = 1;
}

NO_BREAK void mode_end_stop(void)
{
	SOFTWARE_INTERRUPT(board_cpu()) = 0;
	__asm__ volatile("fence" ::: "memory");
}

/* Interrupts are off, so the limit may pass through any value. */
NO_BREAK void mode_set_timer(uint64_t cycle)
{
	TIME_LIMIT(board_cpu(), 1) = (uint32_t)(cycle >> 32);
	TIME_LIMIT(board_cpu(), 0) = (uint32_t)cycle;
}

NO_BREAK uint64_t board_cycles(void)
{
	for (;;) {
		uint32_t high = TIME(1), low = TIME(0);

		if (high == TIME(1))
			return (uint64_t)high << 32 | low;
	}
}

void board_power_off(void)
{
	for (FINISHER = POWER_OFF;;)
		board_relax();
}

void board_reset(void)
{
	for (FINISHER = RESET;;)
		board_relax();
}
