/* A frame's arguments with no DWARF, from its function's prototype and machine code. */
#ifndef KTI_CODE_ARGUMENTS_H
#define KTI_CODE_ARGUMENTS_H

#include "inspect/debug/unwind/locals.h"

/* Append all of the function's parameters, with values for those that the registers are proved to
 * hold. False, with none appended, if that is so for none. */
bool kti_proved_arguments(const struct kti_frame *frame, struct kti_arena *arena,
			  kti_locals *locals);

#endif
