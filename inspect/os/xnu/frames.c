/* Lists of return addresses as frames: by XNU's images, or by a libkt kernel's own image. */

#include "inspect/base/text.h"
#include "inspect/debug/unwind/frame_pointer.h"
#include "inspect/os/xnu/xnu.h"

#define MAX_FRAMES 10000

kti_xnu_pcs kti_xnu_pcs_in(const struct kti_kcdata *node, const char *name, struct kti_arena *arena)
{
	kti_xnu_pcs pcs = { 0 };

	KTI_KCDATA_EACH(list, node, name)
		for (size_t i = 0; i < list->count && pcs.count < MAX_FRAMES; i++)
			*KTI_PUSH(arena, &pcs) =
				kti_kcdata_number(kti_kcdata_element(list, i), "lr", 0);
	return pcs;
}

static const struct kti_symbol *symbol_at(struct kti_program *program, uint64_t address)
{
	struct kti_place place;

	return kti_succeeded(kti_program_place(program, address, &place)) ? place.symbol : NULL;
}

/* A stackshot has no registers, so judge by the code before the pc. Threads on other CPUs were
 * interrupted, as was one that faulted. The thread that asked for the stackshot or the panic has
 * just called libkt. */
bool kti_xnu_was_interrupted(struct kti_xnu *xnu, uint64_t pc)
{
	struct kti_program *program = &xnu->target.program;
	uint64_t address;

	if (!program->kernel.image || program->arch->link ||
	    !kti_follows_call(program, pc, &address))
		return true;

	const struct kti_symbol *callee = symbol_at(program, address);

	return !callee || callee->address != address || !kti_after(callee->name, "kt_");
}

static void name_by_image(struct kti_program *program, kti_xnu_pcs pcs, bool is_exact,
			  struct kti_arena *arena, struct kti_stack *stack)
{
	const struct kti_symbol *first = symbol_at(program, *pcs.items);
	struct kti_stack named;

	/* A thread that has never run resumes at the start of a function, after no call. */
	is_exact |= first && first->address == *pcs.items;
	kti_unwind_listed(program, &(struct kti_regs){ 0 }, is_exact, pcs.items, pcs.count, arena,
			  &named);
	KTI_EACH(frame, &named.frames) {
		frame->regs = NULL;
		frame->activation = NULL;
		*KTI_PUSH(arena, &stack->frames) = *frame;
	}
	stack->note = stack->note ? stack->note : named.note;
}

void kti_xnu_add_frames(struct kti_xnu *xnu, const struct kti_xnu_space *space, kti_xnu_pcs pcs,
			bool is_exact, struct kti_arena *arena, struct kti_stack *stack)
{
	size_t first = stack->frames.count;

	if (!pcs.count)
		return;
	if (xnu->is_libkt)
		name_by_image(&xnu->target.program, pcs, is_exact, arena, stack);
	else
		KTI_EACH(pc, &pcs)
			*KTI_PUSH(arena, &stack->frames) = kti_xnu_frame(space, *pc, arena);
	stack->frames.items[first].interrupted = first;
	if (pcs.count == MAX_FRAMES)
		stack->note = "stops early: the stack is too deep to show";
}
