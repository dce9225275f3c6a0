/* Where a board's trap handlers come. Each trap is offered to libkt first. */
#ifndef TRAP_H
#define TRAP_H

#include <kt/port.h>

#include "board.h"

struct trap {
	enum {
		TRAP_TIMER,
		TRAP_SYSCALL,
		TRAP_PAGE_FAULT,
		TRAP_STACK_OVERFLOW,
		TRAP_OTHER
	} kind;
	bool from_user;
	uintptr_t *args[3]; /* of a system call, whose result replaces *result */
	uintptr_t *result;
	const char *access; /* of a page fault, as in "read of" */
	unsigned long address;
	const char *text;           /* of any other fault, if the board can tell it in words */
	unsigned long number, code; /* as the CPU gave them */
};

void kernel_trap(struct kt_regs *regs, const struct trap *trap);

/* For the traps that only libkt wants. No code on the way here may have a breakpoint. */
void kernel_debug_trap(enum kt_trap trap, struct kt_regs *regs, bool from_user);

/* While this is set, no tick polls gdb's line. Otherwise a gdb that is already waiting could attach
 * on another CPU just before kt_gdb_break, and stop there again at its first `continue`. */
extern _Atomic bool awaits_first_stop;

#endif
