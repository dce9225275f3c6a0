/* What kt/entry.h needs from an architecture: its entry.c. */
#ifndef KT_STUB_ARCH_ENTRY_H
#define KT_STUB_ARCH_ENTRY_H

#include <kt/trap.h>

#include "stub/arch/arch.h"

/* The entry code has saved the registers at `regs`. Returns where to move them, which may be the
 * same place. The stack goes on below that. */
struct kt_regs *kt_entry_place(struct kt_regs *regs);

#define KT_ASM_ENTRIES(entry) \
	entry(kt_entry_breakpoint, 0) entry(kt_entry_debug, 1) entry(kt_entry_stop, 2)

_Static_assert(KT_TRAP_BREAKPOINT == 0 && KT_TRAP_DEBUG == 1 && KT_TRAP_STOP == 2,
	       "KT_ASM_ENTRIES has their numbers");

#endif
