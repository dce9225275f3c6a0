/* The ELF core. */
#ifndef KT_PANIC_CORE_H
#define KT_PANIC_CORE_H

#include "panic/record.h"

/* Write it as the enum kt_dump_flags say, with the world stopped. Returns how that went, for
 * people. */
const char *kt_core_dump(const struct kt_record *record, bool after_trap, unsigned flags);

#endif
