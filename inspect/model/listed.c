#include "inspect/model/listed.h"

void kti_listed_unwind(struct kti_program *program, const struct kti_listed *listed,
		       struct kti_arena *arena, struct kti_stack *stack)
{
	struct kti_memory *memory = program->memory;
	struct kti_segments top = { .noun = "address",
				    .hole_code = KTI_EABSENT,
				    .hole_text = "is not in the top of the stack" };

	kti_segments_add(&top, arena,
			 (struct kti_segment){ listed->top_address, listed->top.left,
					       listed->top.left, listed->top, 0, 0 });
	kti_segments_finish(&top);
	program->memory = &top.memory;
	kti_unwind_listed(program, &listed->regs, listed->is_exact, listed->pcs.items,
			  listed->pcs.count, arena, stack);
	program->memory = memory;
}
