/* Software breakpoints. They are in memory only while the world runs, so the debugger reads the
 * real code, a core holds it, and code that the stub shares with the kernel can have one. */
#ifndef KT_STUB_BREAKPOINT_H
#define KT_STUB_BREAKPOINT_H

#include "stub/arch/arch.h"

/* False if the table is full or the memory cannot be written, which is then unchanged. */
bool kt_breakpoint_add(uint64_t address, unsigned kind);
void kt_breakpoint_remove(uint64_t address);
void kt_breakpoint_remove_all(void);
bool kt_breakpoint_is_at(uint64_t address);

void kt_breakpoint_plant_all(void);
void kt_breakpoint_lift_all(void);

#endif
