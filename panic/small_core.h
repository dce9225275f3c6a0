#ifndef KT_PANIC_SMALL_CORE_H
#define KT_PANIC_SMALL_CORE_H

#include "panic/record.h"

/* The small profile's kt_core_dump. It prints the outcome itself. */
void kt_small_core_dump(const struct kt_record *record, bool after_trap);

#endif
