/* The core writer. */
#ifndef KT_PANIC_CORE_H
#define KT_PANIC_CORE_H

#include "panic/record.h"

/* Write an ELF core of the stopped world to the dump device, and set *stored to how many bytes
 * reached it. Returns 0 or the device's error; KT_ENODEV if the kernel has set up none. */
int kt_core_write(const struct kt_record *record, bool after_trap, uint64_t *stored);

#endif
