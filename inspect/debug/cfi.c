#include "inspect/debug/cfi.h"

#include "inspect/debug/location.h"
#include "inspect/debug/object.h"

/* The context has no canonical frame address while the rule for that is applied. */
static uint64_t apply(const struct kti_context *context, const struct kti_rule *rule,
		      struct kti_error **err)
{
	struct kti_location found = { (context->cfa ? *context->cfa : 0) + rule->offset, false };

	if (rule->kind == KTI_RULE_EXPRESSION)
		*err = kti_locate(context, rule->expression, context->cfa, &found);
	else if (rule->kind != KTI_RULE_CFA)
		found.number = kti_context_reg(context, rule->reg, err) + rule->offset;
	return rule->is_address ? kti_read_at(context->program, found.number,
					      context->program->arch->word_size, err)
				: found.number;
}

bool kti_cfi_row(struct kti_program *program, uint64_t address, struct kti_cfi_row *row)
{
	struct kti_place place;

	kti_error_free(kti_program_place(program, address, &place));

	struct kti_module *module = place.module ? place.module : &program->kernel;

	kti_program_load_image(program, module);
	if (module->image && !module->cfi)
		module->cfi = kti_cfi_table_read(module->image, &program->arena);
	return module->cfi &&
	       kti_cfi_table_row(module->cfi,
				 kti_image_past_sled(module->image, address - module->bias), row);
}

/* A step by a frame record can leave the sp unknown. The row says where in the frame the record is.
 */
static uint64_t frame_address(const struct kti_context *context, const struct kti_cfi_row *row,
			      struct kti_error **err)
{
	const struct kti_arch *arch = context->program->arch;
	const struct kti_rule *saved = &row->regs[arch->fp];

	if (row->cfa.kind == KTI_RULE_REGISTER && row->cfa.reg == arch->sp &&
	    !kti_regs_has(context->regs, arch->sp) && saved->kind == KTI_RULE_CFA &&
	    saved->is_address)
		return kti_context_reg(context, arch->fp, err) +
		       (uint64_t)(int64_t)arch->frame_record - saved->offset;
	return apply(context, &row->cfa, err);
}

bool kti_cfi_frame_address(const struct kti_unwinder *unwinder, uint64_t *cfa)
{
	struct kti_context context = { .program = unwinder->program, .regs = &unwinder->regs };
	struct kti_error *err = NULL;
	struct kti_cfi_row row;

	if (!kti_cfi_row(unwinder->program, kti_unwinder_address(unwinder), &row))
		return false;
	*cfa = frame_address(&context, &row, &err);
	return kti_succeeded(err);
}

struct kti_error *kti_cfi_step(struct kti_unwinder *unwinder)
{
	const struct kti_arch *arch = unwinder->program->arch;
	struct kti_context context = { .program = unwinder->program, .regs = &unwinder->regs };
	struct kti_error *err = NULL;
	struct kti_regs caller = { 0 };
	struct kti_cfi_row row;

	if (!kti_cfi_row(unwinder->program, kti_unwinder_address(unwinder), &row))
		return NULL;
	if (row.regs[row.return_reg].kind == KTI_RULE_UNDEFINED) {
		unwinder->step = KTI_STEP_OUTERMOST;
		return NULL;
	}

	uint64_t cfa = frame_address(&context, &row, &err);

	KTI_TRY(err);
	context.cfa = &cfa;
	kti_regs_set(&caller, arch->sp, cfa);
	for (unsigned i = 0; i < arch->reg_count; i++) {
		const struct kti_rule *rule = &row.regs[i];
		bool is_vital = i == row.return_reg || i == arch->sp;

		if (rule->kind == KTI_RULE_SAME) {
			/* A call may change any register that the ABI does not protect. */
			if (i != arch->sp && kti_regs_has(&unwinder->regs, i) &&
			    (i == row.return_reg || arch->callee_saved >> i & 1))
				kti_regs_set(&caller, i, unwinder->regs.value[i]);
		} else if (rule->kind != KTI_RULE_UNDEFINED) {
			uint64_t value = apply(&context, rule, &err);

			if (err && is_vital)
				return err;
			if (kti_succeeded(err))
				kti_regs_set(&caller, i, value);
			err = NULL;
		}
	}
	if (!kti_regs_has(&caller, row.return_reg))
		return kti_error(KTI_ENOTFOUND, "the return address was not saved");
	kti_regs_set(&caller, arch->pc,
		     kti_strip_signature(unwinder->program, caller.value[row.return_reg]));
	unwinder->regs = caller;
	unwinder->is_exact = row.is_trap;
	unwinder->step = KTI_STEP_TO_CALLER;
	return NULL;
}
