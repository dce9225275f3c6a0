/* Unwinding by frame records, for code that no table describes. A function may have no record of
 * its own, as in a prologue or in assembly, and its machine code says whether it has. */
#ifndef KTI_FRAME_POINTER_H
#define KTI_FRAME_POINTER_H

#include "inspect/debug/unwind/unwind.h"

/* The note of a stack in which an interrupted function may have had no record. */
extern const char kti_interrupted_doubt[];
/* The note of a stack in which a function that made a call may have had no record. */
extern const char kti_frameless_doubt[];

/* Step to the caller, and set `doubt` unless the code proves that no frame was passed over. */
KTI_CHECKED struct kti_error *kti_step_by_frame_pointer(struct kti_unwinder *unwinder);
/* Step by the record that the frame pointer points to, which is known to be this function's. */
KTI_CHECKED struct kti_error *kti_step_by_record(struct kti_unwinder *unwinder);

/* Step out of the function if its prologue proves where the return address is. Where no earlier
 * call of it can have left one on the stack, a part of the prologue is enough. */
KTI_CHECKED struct kti_error *kti_step_by_prologue(struct kti_unwinder *unwinder,
						   const struct kti_symbol *function,
						   bool is_first_call);

/* In the next two, `recorded` is the return address in the record that the frame pointer points to.
 */

/* Step out of an interrupted function whose return address is still where the call left it. */
bool kti_step_from_frameless(struct kti_unwinder *unwinder, uint64_t recorded);
/* Whether the code proves that the record is the current function's own. */
bool kti_owns_record(const struct kti_unwinder *unwinder, uint64_t recorded);

/* Whether a call instruction ends at the address. *callee is 0 if the call is indirect. */
bool kti_follows_call(struct kti_program *program, uint64_t address, uint64_t *callee);

#endif
