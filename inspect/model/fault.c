#include "inspect/model/fault.h"

#include "inspect/debug/code/opcodes.h"

/* NULL if the stack begins at a return address, and not where its thread was stopped. */
static const struct kti_frame *trapped_frame(const struct kti_stack *stack)
{
	const struct kti_frame *first = stack->frames.count ? stack->frames.items : NULL;

	return first && (first->interrupted ||
			 (first->activation && first->activation->state.is_exact))
		       ? kti_outer_frame(stack, 0)
		       : NULL;
}

bool kti_quoted_code(const struct kti_panic *panic, struct kti_code_window *window)
{
	const struct kti_frame *frame = trapped_frame(&panic->stack);

	if (!frame || !panic->code.bytes.left)
		return false;
	*window = (struct kti_code_window){ panic->code.bytes, panic->code.mark, *frame,
					    KTI_CODE_IN_LOG };
	return true;
}

/* A pc may lead nowhere, and a dump may leave code out. Any other failure is damage. */
static bool read_code(struct kti_program *program, uint64_t pc, struct kti_arena *arena,
		      struct kti_code_window *window)
{
	struct kti_error *err =
		kti_read_code(program, pc, 0, KTI_LONGEST_INSTRUCTION, arena, window);

	if (!kti_error_is(err, KTI_ETRUNCATED) && !kti_error_is(err, KTI_ECORRUPT))
		return kti_succeeded(err);
	kti_report_damage(program->report, kti_error_wrap(err, "the faulting instruction"));
	return false;
}

const struct kti_instruction *kti_faulting_instruction(struct kti_program *program,
						       const struct kti_panic *panic,
						       struct kti_arena *arena)
{
	const struct kti_frame *frame = program->arch ? trapped_frame(&panic->stack) : NULL;
	struct kti_code_window window;
	kti_instructions found = { 0 };

	if (frame &&
	    (kti_quoted_code(panic, &window) ||
	     (!panic->from_earlier_boot && program->memory && kti_is_placed(program, frame) &&
	      read_code(program, frame->pc, arena, &window))))
		kti_error_free(kti_list_code(program, &window, 0, 1, arena, &found));
	return found.count ? found.items : NULL;
}
