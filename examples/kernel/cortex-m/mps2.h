/* What this board's files share. */
#ifndef MPS2_H
#define MPS2_H

#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CYCLES_PER_SECOND 25000000
#define NS_PER_CYCLE 40

/* From the stack pointer up: r4 to r11, and the return address. */
#define CONTEXT_WORDS 9

/* entry.S */
void mps2_switch(uintptr_t *save_sp, uintptr_t sp, struct thread **current, struct thread *next);
void mps2_thread_entry(void);

KT_NORETURN void mps2_main(void);

/* devices.c */
const char *mps2_command_line(void);

/* memory.c: have the MPU forbid the page below that stack. */
void mps2_guard_stack(uintptr_t stack_top);

#endif
