#include "inspect/debug/unwind/stacking.h"

#include "inspect/debug/unwind/frame_pointer.h"

static struct kti_error *unstack(struct kti_unwinder *unwinder, unsigned sp)
{
	const struct kti_arch *arch = unwinder->program->arch;
	struct kti_regs *regs = &unwinder->regs;
	uint8_t frame[KTI_STACKED_SIZE];

	if (!kti_regs_has(regs, sp))
		return kti_error(KTI_ENOTFOUND,
				 "the interrupted code's stack pointer was not saved");
	KTI_TRY(kti_memory_read(unwinder->program->memory, regs->value[sp], frame, sizeof(frame),
				NULL));
	arch->stacking->unstack(
		regs->value[arch->pc], regs->value[sp],
		(struct kti_cursor){ frame, sizeof(frame), arch->big_endian, false }, regs);
	unwinder->is_exact = true;
	return NULL;
}

/* A kernel gives a new thread a function to return to, which nothing has called. */
static bool is_planted(struct kti_program *program, uint64_t address)
{
	const struct kti_symbol *symbol = kti_code_place(program, address).symbol;
	uint64_t callee;

	return symbol && symbol->address == address && !kti_follows_call(program, address, &callee);
}

struct kti_error *kti_follow_return(struct kti_unwinder *unwinder)
{
	const struct kti_arch *arch = unwinder->program->arch;
	uint64_t *pc = &unwinder->regs.value[arch->pc];

	if (unwinder->step != KTI_STEP_TO_CALLER || unwinder->is_exact)
		return NULL;
	/* The call overwrote the link register, so the caller's own must come from its frame. */
	unwinder->regs.known &= ~((uint64_t)1 << arch->link);
	switch (arch->stacking->kind_of_return(*pc)) {
	case KTI_RETURN_BY_STACK:
		return unstack(unwinder, arch->sp);
	case KTI_RETURN_BY_SECOND_STACK:
		return unstack(unwinder, arch->stacking->second_sp);
	case KTI_RETURN_OUT_OF_SIGHT:
		return kti_error(KTI_ENOTFOUND, "the exception came from the other security state");
	case KTI_RETURN_NOWHERE:
		unwinder->step = KTI_STEP_OUTERMOST;
		return NULL;
	default:
		*pc &= ~arch->symbol_mode_bits;
		if (is_planted(unwinder->program, *pc))
			unwinder->step = KTI_STEP_OUTERMOST;
		return NULL;
	}
}
