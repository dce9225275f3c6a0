/* Software breakpoints. They are in memory only while the world runs, so the debugger reads the
 * real code, a core holds it, and code that the stub shares with the kernel can have one. */
#ifndef KT_STUB_BREAKPOINT_H
#define KT_STUB_BREAKPOINT_H

#include "stub/arch/arch.h"

/* Several owners may have one at an address. */
enum kt_owner_of_breakpoint {
	KT_FOR_ANYONE,
	KT_FOR_GDB,
	KT_FOR_LONG_STEP,
	KT_FOR_CPU, /* plus its number: for its short step */
};

#define KT_ANYWHERE UINT64_MAX

/* ---- With the world stopped */

/* False if the table is full, or no breakpoint can be there. Memory is then unchanged. */
bool kt_breakpoint_add(unsigned owner, uint64_t address, unsigned kind);
void kt_breakpoint_remove(unsigned owner, uint64_t address);

void kt_breakpoint_plant(unsigned owner);
void kt_breakpoint_lift_all(void);

/* ---- At any time */

bool kt_breakpoint_is_at(unsigned owner, uint64_t address);

/* Take those planted at an address out of memory for a moment, or put them back. */
void kt_breakpoint_hide(uint64_t address, bool hide);

#endif
