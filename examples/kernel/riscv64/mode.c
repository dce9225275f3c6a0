#include "riscv.h"

#define USER_PAGES 0x40000

enum sbi_extension {
	SBI_TIMER = 0x54494d45,
	SBI_INTERRUPT = 0x735049,
	SBI_START = 0x48534d,
	SBI_RESET = 0x53525354,
};

extern const char boot_entry[];

static uintptr_t boot_hart;

static NO_BREAK void sbi(enum sbi_extension extension, uint64_t first, uint64_t second,
			 uint64_t third)
{
	__asm__ volatile("mv a7, %0; li a6, 0; mv a0, %1; mv a1, %2; mv a2, %3; ecall"
			 :
			 : "r"((uint64_t)extension), "r"(first), "r"(second), "r"(third)
			 : "a0", "a1", "a2", "a6", "a7", "memory");
}

/* Any hart may be the one that boots. */
static uintptr_t hart_of(unsigned cpu)
{
	return !cpu ? boot_hart : cpu - (cpu <= boot_hart);
}

void mode_init(uintptr_t hart, bool is_first)
{
	CSR(csrc, status, USER_PAGES);
	if (is_first)
		boot_hart = hart;
}

void mode_start(unsigned cpu)
{
	sbi(SBI_START, hart_of(cpu), (uintptr_t)boot_entry, 0);
}

NO_BREAK void mode_set_timer(uint64_t cycle)
{
	sbi(SBI_TIMER, cycle, 0, 0);
}

NO_BREAK void mode_end_stop(void)
{
	CSR(csrc, ip, STOP_INTERRUPT);
}

/* The page below it is not mapped. */
void mode_guard_stack(uintptr_t stack_top)
{
	(void)stack_top;
}

void board_power_off(void)
{
	for (sbi(SBI_RESET, 0, 0, 0);;)
		board_relax();
}

void board_reset(void)
{
	for (sbi(SBI_RESET, 2, 0, 0);;)
		board_relax();
}

void board_cpu_stop(unsigned cpu)
{
	sbi(SBI_INTERRUPT, 1, hart_of(cpu), 0);
}

NO_BREAK uint64_t board_cycles(void)
{
	uint64_t cycles;

	__asm__ volatile("csrr %0, time" : "=r"(cycles));
	return cycles;
}

uint64_t virt_page_entry(enum page_flags flags)
{
	return ENTRY_PAGE | (flags & PAGE_WRITE ? 4 : 0) | (flags & PAGE_EXECUTE ? 8 : 0) |
	       (flags & PAGE_USER ? 16 : 0);
}

void virt_use_tables(const uint64_t *top)
{
	SYNC_TABLES();
	CSR(csrw, atp, 8UL << 60 | (uintptr_t)top >> 12); /* Sv39 */
	SYNC_TABLES();
}
