#include "inspect/debug/unwind/cfi.h"

#include "inspect/debug/object/object.h"
#include "inspect/debug/unwind/location.h"

/* The context has no canonical frame address while the rule for that is applied. */
static uint64_t apply(struct kti_query *q, const struct kti_context *context,
		      const struct kti_rule *rule)
{
	uint64_t number = (context->cfa ? *context->cfa : 0) + rule->offset;

	if (rule->kind == KTI_RULE_EXPRESSION)
		number = kti_locate(q, context, rule->expression, context->cfa).number;
	else if (rule->kind != KTI_RULE_CFA)
		number = kti_context_reg(q, context, rule->reg) + rule->offset;
	return rule->is_address ? kti_read_at(q, number, q->program->arch->word_size) : number;
}

bool kti_cfi_row(struct kti_program *program, uint64_t address, struct kti_cfi_row *row)
{
	struct kti_place place;

	kti_error_free(kti_program_place(program, address, &place));

	struct kti_module *module = place.module ? place.module : &program->kernel;

	kti_program_load_image(program, module);
	if (module->image && !module->cfi)
		module->cfi = kti_cfi_table_read(module->image, &module->image->arena);
	address -= module->bias;
	if (module->image)
		address = kti_image_past_sled(module->image, address);
	return module->cfi && kti_cfi_table_row(module->cfi, address, row);
}

/* A step by a frame record can leave the sp unknown. The row says where in the frame the record is.
 */
static uint64_t frame_address(struct kti_query *q, const struct kti_context *context,
			      const struct kti_cfi_row *row)
{
	const struct kti_arch *arch = q->program->arch;
	const struct kti_rule *saved = &row->regs[arch->fp];

	if (row->cfa.kind == KTI_RULE_REGISTER && row->cfa.reg == arch->sp &&
	    !kti_regs_has(context->regs, arch->sp) && saved->kind == KTI_RULE_CFA &&
	    saved->is_address)
		return kti_context_reg(q, context, arch->fp) +
		       (uint64_t)(int64_t)arch->frame_record - saved->offset;
	return apply(q, context, &row->cfa);
}

bool kti_cfi_frame_address(const struct kti_unwinder *unwinder, uint64_t *cfa)
{
	struct kti_context context = { .regs = &unwinder->regs };
	struct kti_query q = kti_query_of(unwinder->program, NULL);
	struct kti_cfi_row row;

	if (!kti_cfi_row(unwinder->program, kti_unwinder_address(unwinder), &row))
		return false;
	*cfa = frame_address(&q, &context, &row);
	return kti_worked(&q);
}

struct kti_error *kti_cfi_step(struct kti_unwinder *unwinder)
{
	const struct kti_arch *arch = unwinder->program->arch;
	struct kti_context context = { .regs = &unwinder->regs };
	struct kti_query q = kti_query_of(unwinder->program, NULL);
	struct kti_regs caller = { 0 };
	struct kti_cfi_row row;

	if (!kti_cfi_row(unwinder->program, kti_unwinder_address(unwinder), &row))
		return NULL;
	if (row.regs[row.return_reg].kind == KTI_RULE_UNDEFINED) {
		unwinder->step = KTI_STEP_OUTERMOST;
		return NULL;
	}

	uint64_t cfa = frame_address(&q, &context, &row);

	KTI_TRY(kti_take_error(&q));
	context.cfa = &cfa;
	kti_regs_set(&caller, arch->sp, cfa - arch->cfa_above_sp);
	for (unsigned i = 0; i < arch->reg_count; i++) {
		const struct kti_rule *rule = &row.regs[i];
		bool is_vital = i == row.return_reg || i == arch->sp;

		if (rule->kind == KTI_RULE_SAME) {
			/* A call may change any register that the ABI does not protect. */
			if (i != arch->sp && kti_regs_has(&unwinder->regs, i) &&
			    (i == row.return_reg || arch->callee_saved >> i & 1))
				kti_regs_set(&caller, i, unwinder->regs.value[i]);
		} else if (rule->kind != KTI_RULE_UNDEFINED) {
			uint64_t value = apply(&q, &context, rule);

			if (q.error && is_vital)
				return kti_take_error(&q);
			if (kti_succeeded(kti_take_error(&q)))
				kti_regs_set(&caller, i, value);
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
