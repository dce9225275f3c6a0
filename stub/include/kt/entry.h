/* Entry code for the debugger's traps, ready made. It saves every register, has unwind information,
 * and moves to a stack of its own. gdb can then `call` a function, for which it writes below the
 * interrupted stack pointer. */
#ifndef KT_ENTRY_H
#define KT_ENTRY_H

#include <kt/trap.h>

KT_BEGIN_DECLS

/* These are no C functions. Jump to one from a vector, for a trap from kernel mode, with every
 * register as the CPU left it. It needs 512 bytes of the interrupted stack, besides what
 * kt_port_cpu uses, and ends with the return from the trap. On x86 they can be the interrupt
 * gates of #BP, #DB and the NMI, for user mode too unless the port needs a swapgs. */
void kt_entry_breakpoint(void);
void kt_entry_debug(void);
void kt_entry_stop(void);

/* Give this CPU's entries a stack: 8 KiB is plenty. Until then they stay on the interrupted one. */
void kt_entry_set_stack(void *bottom, size_t size);

KT_END_DECLS

#endif
