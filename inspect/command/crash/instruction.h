/* An instruction, as fields and as text. */
#ifndef KTI_COMMAND_INSTRUCTION_H
#define KTI_COMMAND_INSTRUCTION_H

#include "inspect/command/command.h"
#include "inspect/model/fault.h"

extern const struct kti_column kti_instruction_columns[];

/* `is_current` marks the one that the fault, or the frame, is at. */
void kti_put_instruction(struct kti_value *row, const struct kti_instruction *instruction,
			 bool is_current);

/* Add `instruction` to a panic's row. The instruction is kti_faulting_instruction's, and may be
 * NULL. */
void kti_put_faulting_instruction(struct kti_value *row, struct kti_program *program,
				  const struct kti_panic *panic,
				  const struct kti_instruction *instruction);
/* A line for that field, at this indent; nothing if it is null. */
void kti_show_faulting_instruction(struct kti_screen *screen, const struct kti_value *row,
				   size_t indent);

#endif
