/* What unwinding has in common on every architecture: where a stack may end, and where not. */
#include "inspect/os/linux/unwind/unwind.h"

#include "inspect/base/match.h"

struct kti_linux_unwinding *kti_linux_unwinding(struct kti_program *program)
{
	struct kti_linux *kernel = kti_linux_of(program);

	if (kernel->unwinding)
		return kernel->unwinding;
	kernel->unwinding = KTI_NEW(&program->arena, struct kti_linux_unwinding);
	*kernel->unwinding = (struct kti_linux_unwinding){
		.text = kti_linux_span(program, "_stext", "_etext"),
		.init_text = kti_linux_span(program, "_sinittext", "_einittext"),
		.image = kti_linux_span(program, "_text", "_end"),
		.entry_code = kti_linux_span(program, "__entry_text_start", "__entry_text_end"),
		.orc_addresses =
			kti_linux_span(program, "__start_orc_unwind_ip", "__stop_orc_unwind_ip"),
		.orc_entries =
			kti_linux_span(program, "__start_orc_unwind", "__stop_orc_unwind").start,
	};
	if (kernel->arch->entry_code)
		kernel->unwinding->entry_code = kernel->arch->entry_code(program);
	return kernel->unwinding;
}

void kti_linux_close_unwinding(struct kti_linux *kernel)
{
	if (!kernel->unwinding)
		return;
	kti_map_free(&kernel->unwinding->orc_cache);
	kti_report_clear(&kernel->unwinding->generated_damage);
}

void kti_linux_end_at_zeros(struct kti_unwinder *unwinder)
{
	static const char *const first[] = { "ret_from_fork*",
					     "__primary_switched",
					     "__secondary_switched",
					     "start_kernel",
					     "secondary_start_kernel",
					     "rewind_stack_*",
					     NULL };
	const struct kti_symbol *function =
		kti_code_place(unwinder->program, kti_unwinder_address(unwinder)).symbol;

	unwinder->step = function && kti_name_in(function->name, first) ? KTI_STEP_OUTERMOST
									: KTI_STEP_TO_ZERO;
}

/* The freed init sections still have their symbols, and generated code is mapped as code. */
static bool can_be_code(struct kti_program *program, uint64_t address)
{
	const struct kti_paging *paging = &kti_linux_of(program)->paging;
	struct kti_page_walk walk;

	if (kti_code_place(program, address).symbol || !paging->physical)
		return true;

	struct kti_error *err = kti_paging_walk(paging, address, &walk);
	bool is_executable = err ? err->code != KTI_EUNMAPPED : walk.executable;

	kti_error_free(err);
	return is_executable;
}

struct kti_error *kti_linux_unwind(struct kti_unwinder *unwinder)
{
	const struct kti_linux_arch *arch = kti_linux_of(unwinder->program)->arch;

	if (arch->is_user_mode(&unwinder->regs)) {
		unwinder->step = KTI_STEP_TO_USER;
		return NULL;
	}

	uint64_t address = kti_unwinder_address(unwinder);
	bool is_return = !unwinder->is_exact;
	struct kti_error *err = arch->unwind(unwinder);

	if (unwinder->step == KTI_STEP_UNDECIDED && is_return &&
	    !can_be_code(unwinder->program, address)) {
		kti_error_free(err);
		return kti_error(KTI_ECORRUPT,
				 "the stack was overwritten: 0x%" PRIx64 " is no address of code",
				 address + 1);
	}
	return err;
}

struct kti_error *kti_linux_recover(struct kti_unwinder *unwinder)
{
	const struct kti_linux_arch *arch = kti_linux_of(unwinder->program)->arch;
	const struct kti_regs *regs = &unwinder->regs;
	bool goes_on = unwinder->step == KTI_STEP_TO_CALLER;

	if (unwinder->step == KTI_STEP_TO_ZERO ||
	    (goes_on && !unwinder->is_exact && !regs->value[unwinder->program->arch->pc]))
		return kti_error(KTI_ECORRUPT,
				 "the stack was overwritten: it has a return address of 0");
	if (unwinder->step != KTI_STEP_OUTERMOST && arch->is_impossible(regs)) {
		unwinder->step = KTI_STEP_UNDECIDED;
		return kti_error(KTI_ECORRUPT,
				 "the stack was overwritten: no trap saves such registers");
	}
	return goes_on && !arch->is_user_mode(regs) ? kti_linux_unhook(unwinder) : NULL;
}
