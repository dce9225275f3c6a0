/* Unwinding by DWARF's call frame information. */
#ifndef KTI_CFI_H
#define KTI_CFI_H

#include "inspect/debug/unwind/unwind.h"

/* The rules at a run-time address. False if no table covers it. */
bool kti_cfi_row(struct kti_program *program, uint64_t address, struct kti_cfi_row *row);

/* Leaves the step undecided if no table covers the pc. */
KTI_CHECKED struct kti_error *kti_cfi_step(struct kti_unwinder *unwinder);

/* The canonical frame address. False if it cannot be found. */
bool kti_cfi_frame_address(const struct kti_unwinder *unwinder, uint64_t *cfa);

#endif
