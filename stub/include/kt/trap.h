/* The one entry from a kernel's trap handlers into libkt. */
#ifndef KT_TRAP_H
#define KT_TRAP_H

#include <kt/regs.h>

KT_BEGIN_DECLS

/* docs/porting.md says which trap is which on each architecture. */
enum kt_trap {
	KT_TRAP_BREAKPOINT, /* the instruction; in user mode libkt takes only those that gdb set */
	KT_TRAP_DEBUG,      /* a hardware step, breakpoint or watchpoint */
	KT_TRAP_STOP,       /* what kt_port_cpu_interrupt raises */
	KT_TRAP_GDB_INPUT,  /* the debugger's line may have input: its interrupt, or a timer tick */
	KT_TRAP_FAULT, /* any other exception but a system call, before the kernel handles it */
};

/* Offer a trap to libkt. `regs` is the interrupted state, exactly as the CPU reported it.
 * Context: a trap handler, with interrupts off, before it takes any lock. The call lasts as long
 * as the world is stopped, and needs under 1 KiB of the caller's stack besides the port's use.
 * Returns true if the trap was libkt's. Otherwise it is the kernel's to handle, perhaps with
 * kt_panic_trap. Either way go on from *regs, which may have changed.
 * After libkt has sent a stop IPI again, it takes one more KT_TRAP_STOP for its own. */
bool kt_trap(enum kt_trap trap, struct kt_regs *regs);

/* The same, for KT_TRAP_STOP or KT_TRAP_GDB_INPUT in a handler that saves only some registers.
 * `known_regs` must have the pc, the stack pointer and the status: cs, pstate, sstatus or mstatus.
 * The others show as unavailable, and gdb can neither change a register nor step until the thread
 * stops at a breakpoint. */
bool kt_trap_partial(enum kt_trap trap, struct kt_regs *regs, uint64_t known_regs);

/* Stop here if another CPU is stopping the world. If kt_port_cpu_interrupt cannot reach a CPU whose
 * interrupts are off, call this in the loop of each spin lock. Context: any. */
void kt_poll_stop(void);

KT_END_DECLS

#endif
