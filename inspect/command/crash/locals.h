/* The variables of frames, for --locals. */
#ifndef KTI_COMMAND_LOCALS_H
#define KTI_COMMAND_LOCALS_H

#include "inspect/command/command.h"

extern const struct kti_column kti_local_columns[];

/* Add `arguments` and `locals` to each of the row's `frames`, which are those of the stack. */
void kti_put_locals(struct kti_call *call, struct kti_value *row, const struct kti_stack *stack);

/* A line for each variable, if the frame has any. */
void kti_show_locals(struct kti_screen *screen, const struct kti_value *frame);

#endif
