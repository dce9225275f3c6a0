#include "inspect/debug/locals.h"

#include "inspect/debug/cfi.h"
#include "inspect/debug/location.h"

/* A kernel's own tables recover only what unwinding needs. DWARF's also say where a function saved
 * its caller's other registers, and they are believed where the two agree on the caller. */
static void recover_from_callee(struct kti_activation *caller)
{
	const struct kti_arch *arch = caller->state.program->arch;
	struct kti_unwinder step = caller->callee->state;
	struct kti_regs *regs = &caller->state.regs;

	step.step = KTI_STEP_UNDECIDED;
	if (!kti_succeeded(kti_cfi_step(&step)) || step.step != KTI_STEP_TO_CALLER ||
	    step.regs.value[arch->pc] != regs->value[arch->pc] ||
	    (kti_regs_has(regs, arch->sp) && step.regs.value[arch->sp] != regs->value[arch->sp]))
		return;
	for (unsigned i = 0; i < arch->reg_count; i++)
		if (kti_regs_has(&step.regs, i) && !kti_regs_has(regs, i))
			kti_regs_set(regs, i, step.regs.value[i]);
}

static void recover_regs(struct kti_activation *activation, struct kti_arena *arena)
{
	KTI_VECTOR(struct kti_activation *) callers = { 0 };

	for (; activation->callee && !activation->state.is_exact; activation = activation->callee)
		*KTI_PUSH(arena, &callers) = activation;
	for (size_t i = callers.count; i--;) {
		recover_from_callee(callers.items[i]);
		callers.items[i]->callee = NULL;
	}
}

static struct kti_error *evaluate(const struct kti_context *context,
				  const struct kti_declared *variable, struct kti_object *object)
{
	struct kti_location where = { variable->number + (variable->is_static ? context->bias : 0),
				      variable->is_constant };

	*object = kti_object_at(context->program, variable->type, 0);
	if (!variable->is_constant && !variable->is_static) {
		if (!variable->location.left)
			return kti_error(KTI_ENOTFOUND, "optimised out");
		KTI_TRY(kti_locate(context, variable->location, false, &where));
	}

	const struct kti_type *type = kti_type_strip(variable->type);

	if (!where.is_value)
		object->address = where.number;
	else if ((kti_type_is_integer(variable->type) || type->kind == KTI_POINTER) &&
		 type->size <= 8)
		*object = kti_object_value(context->program, variable->type, where.number);
	else
		return kti_error(KTI_ENOTFOUND, "it is not in memory");
	return NULL;
}

struct kti_error *kti_frame_locals(struct kti_program *program, const struct kti_frame *frame,
				   struct kti_arena *arena, kti_locals *locals)
{
	struct kti_activation *activation = frame->activation;
	struct kti_place place = { 0 };
	kti_scopes scopes = { 0 };
	uint64_t address = activation ? kti_unwinder_address(&activation->state) : 0, cfa;

	if (activation)
		KTI_TRY(kti_program_place(program, address, &place));
	if (place.module && place.module->dwarf)
		KTI_TRY(kti_dwarf_scopes(place.module->dwarf, address - place.module->bias, arena,
					 &scopes));
	if (!activation || !place.module || frame->depth >= scopes.count)
		return kti_error(KTI_ENOTFOUND, "the variables of this frame are not known");
	recover_regs(activation, arena);

	const struct kti_scope *scope = &scopes.items[frame->depth];
	struct kti_context context = { program, &activation->state.regs, place.module->bias,
				       kti_cfi_frame_address(&activation->state, &cfa) ? &cfa
										       : NULL,
				       scope->frame_base };

	KTI_EACH(variable, &scope->variables) {
		struct kti_local local = { .name = variable->name,
					   .is_argument = variable->is_argument };
		struct kti_error *err = evaluate(&context, variable, &local.object);

		local.reason = err ? kti_error_to_text(arena, err) : NULL;
		*KTI_PUSH(arena, locals) = local;
	}
	return NULL;
}
