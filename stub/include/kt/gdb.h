/* The gdb stub. Whoever reaches its line controls the machine, so it starts turned off. */
#ifndef KT_GDB_H
#define KT_GDB_H

#include <kt/base.h>

KT_BEGIN_DECLS

/* Turn the stub on, and return at once. From now on gdb can attach, and a panic waits for it.
 * Context: once, after the trap handlers call kt_trap. Further calls do nothing. */
void kt_gdb_enable(void);

/* Stop the world here until gdb attaches and resumes it. Does nothing while the stub is off.
 * Context: any in which the kernel can take a breakpoint trap. */
void kt_gdb_break(void);

KT_END_DECLS

#endif
