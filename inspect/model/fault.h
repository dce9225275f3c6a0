/* The instruction at which a report's thread faulted or was interrupted. */
#ifndef KTI_FAULT_H
#define KTI_FAULT_H

#include "inspect/debug/code/listing.h"
#include "inspect/model/target.h"

/* The code that the report itself quotes around its fault. False if it quotes none. */
bool kti_quoted_code(const struct kti_panic *panic, struct kti_code_window *window);

/* The instruction comes from the report's own quotation, or else from memory. Its registers are
 * those of the stack's first frame, for kti_access_address.
 * NULL if the report is of no trap, as a call to panic is not, or if the code or a disassembler is
 * missing. */
const struct kti_instruction *kti_faulting_instruction(struct kti_program *program,
						       const struct kti_panic *panic,
						       struct kti_arena *arena);

#endif
