/* What riscv64's board and riscv32's share. Each has a mode.h and a mode.c for the mode that it
 * runs in. */
#ifndef RISCV_H
#define RISCV_H

#include "mode.h"
#include "virt.h"

/* A CSR of that mode, by its name without the first letter. */
#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)
#define NAME(name) QUOTE(OWN(name))
#define READ(name)                                                       \
	({                                                               \
		uintptr_t value_;                                        \
		__asm__ volatile("csrr %0, " NAME(name) : "=r"(value_)); \
		value_;                                                  \
	})
#define CSR(op, name, value) \
	__asm__ volatile(#op " " NAME(name) ", %0" : : "r"((uintptr_t)(value)) : "memory")

#define STATUS OWN(status)
#define INTERRUPTS (1 << LEVEL)
#define STOP_INTERRUPT (1 << LEVEL)
#define TIMER_INTERRUPT (16 << LEVEL)

void mode_init(uintptr_t hart, bool is_first);
/* Send that CPU to boot_entry. */
void mode_start(unsigned cpu);
void mode_set_timer(uint64_t cycle);
/* Acknowledge board_cpu_stop's interrupt. */
void mode_end_stop(void);
/* This CPU is about to run on that stack. */
void mode_guard_stack(uintptr_t stack_top);

#endif
