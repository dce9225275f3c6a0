#ifndef KT_STUB_COVERAGE_H
#define KT_STUB_COVERAGE_H

#include <kt/coverage.h>

/* The block that goes on at `pc` has been entered, by the caller's thread. */
void kt_coverage_hit(uintptr_t pc);

#endif
