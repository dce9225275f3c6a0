/* Cortex-M's Flash Patch and Breakpoint unit, whose comparators break in code that cannot be
 * written. `base` is the address of its registers. */
#ifndef KT_STUB_FPB_H
#define KT_STUB_FPB_H

#include <kt/base.h>

/* Whether there is such a comparator, it is off, and it can break at that address. */
bool kt_fpb_takes(uintptr_t base, unsigned index, uintptr_t address);

/* Turn a comparator that takes the address on or off. */
void kt_fpb_set(uintptr_t base, unsigned index, uintptr_t address, bool on);

/* Whether any comparator breaks there now. */
bool kt_fpb_is_set(uintptr_t base, uintptr_t address);

#endif
