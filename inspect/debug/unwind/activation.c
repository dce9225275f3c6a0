#include "inspect/debug/unwind/activation.h"

#include "inspect/arch/code.h"
#include "inspect/debug/object/object.h"
#include "inspect/debug/unwind/cfi.h"

#define MAX_DEPTH 8         /* of callers through which one value is traced */
#define MAX_TAIL_CALLEES 32 /* that are searched for a way back to a function */
#define LONGEST_CALL 8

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

void kti_recover_regs(struct kti_activation *activation, struct kti_arena *arena)
{
	KTI_VECTOR(struct kti_activation *) callers = { 0 };

	for (; activation->callee && !activation->is_recovered && !activation->state.is_exact;
	     activation = activation->callee)
		*KTI_PUSH(arena, &callers) = activation;
	for (size_t i = callers.count; i--;) {
		recover_from_callee(callers.items[i]);
		callers.items[i]->is_recovered = true;
	}
}

/* With the entry as a run-time address. *module is the function's. */
static struct kti_calls calls_at(struct kti_query *q, uint64_t address, struct kti_module **module)
{
	struct kti_calls calls = { 0 };

	*module = kti_code_place(q->program, address).module;
	if (*module && (*module)->dwarf && !q->error)
		kti_check(q, kti_dwarf_calls((*module)->dwarf, address - (*module)->bias, &calls));
	if (calls.entry)
		calls.entry += (*module)->bias;
	return calls;
}

/* The entry of the function that a direct call names, or 0 if that is not certain. */
static uint64_t callee_of(struct kti_program *program, const struct kti_module *module,
			  const struct kti_declared_call *call)
{
	struct kti_place place;

	if (call->callee)
		return call->callee + module->bias;
	return call->callee_name &&
			       kti_succeeded(
				       kti_program_find(program, call->callee_name, &place)) &&
			       !place.namesakes
		       ? place.symbol->address
		       : 0;
}

/* A function that tail calls have led back to has other arguments than its caller passed. */
static bool may_reenter(struct kti_query *q, uint64_t entry)
{
	uint64_t reached[MAX_TAIL_CALLEES] = { entry };
	size_t count = 1;

	for (size_t i = 0; i < count; i++) {
		struct kti_module *module;
		struct kti_calls calls = calls_at(q, reached[i], &module);

		if (!calls.has_all_tail_calls || (i && calls.entry == entry))
			return true;
		KTI_EACH(call, &calls.list) {
			if (!call->is_tail)
				continue;

			uint64_t callee = callee_of(q->program, module, call);
			size_t at = 0;

			while (at < count && reached[at] != callee)
				at++;
			if (!callee || !at || at == MAX_TAIL_CALLEES)
				return true;
			reached[at] = callee;
			count += at == count;
		}
	}
	return false;
}

/* The address that a call in progress went to, or 0. */
static uint64_t target_of(struct kti_query *q, const struct kti_described *caller,
			  const struct kti_declared_call *call)
{
	struct kti_program *program = q->program;
	uint64_t end = call->return_address + caller->module->bias, callee = 0;

	if (call->target.left)
		return kti_locate(q, &caller->context, call->target, false).number;
	if (call->callee_name && !(callee = callee_of(program, caller->module, call)))
		kti_ends_with_call(program->arch,
				   kti_read_bytes(q, end - LONGEST_CALL, LONGEST_CALL), end,
				   &callee);
	return callee;
}

/* A function's symbol can begin before its DWARF does, at a probe's sled. */
static bool is_entry(struct kti_program *program, uint64_t address, uint64_t entry)
{
	const struct kti_symbol *symbol = kti_code_place(program, entry).symbol;

	return address && (address == entry || (symbol && address == symbol->address));
}

static uint64_t lost(struct kti_query *q)
{
	kti_worked(q);
	kti_raise(q, KTI_ENOTFOUND, "optimised out");
	return 0;
}

/* What a call passed in a register. The context is that of the function that made it. */
static uint64_t passed_in(struct kti_query *q, const struct kti_context *context,
			  const struct kti_declared_call *call, uint64_t reg)
{
	KTI_EACH(passed, &call->arguments) {
		uint64_t own;

		if (kti_is_register(passed->location, &own) && own == reg)
			return kti_locate(q, context, passed->value, false).number;
	}
	return lost(q);
}

/* A function that has left by a tail call. All that remains of it is what its caller passed. */
struct departed {
	struct kti_context context;
	const struct kti_context *caller;
	const struct kti_declared_call *call;
};

static uint64_t passed_to_departed(struct kti_query *q, const struct kti_context *context,
				   uint64_t reg)
{
	const struct departed *self = KTI_CONTAINER(context, struct departed, context);

	return passed_in(q, self->caller, self->call, reg);
}

/* NULL if the function has none, or may have several. */
static const struct kti_declared_call *only_tail_call(const struct kti_calls *calls)
{
	const struct kti_declared_call *found = NULL;

	KTI_EACH(call, &calls->list) {
		if (call->is_tail && found)
			return NULL;
		found = call->is_tail ? call : found;
	}
	return calls->has_all_tail_calls ? found : NULL;
}

/* The caller's call went to the function at `entry`, or to one whose only tail call did. */
static uint64_t trace_call(struct kti_query *q, const struct kti_described *caller,
			   const struct kti_declared_call *call, uint64_t entry, uint64_t reg)
{
	uint64_t target = target_of(q, caller, call);

	if (is_entry(q->program, target, entry))
		return passed_in(q, &caller->context, call, reg);

	struct kti_module *module;
	struct kti_calls calls = calls_at(q, target, &module);
	const struct kti_declared_call *tail = only_tail_call(&calls);

	if (!tail || !is_entry(q->program, callee_of(q->program, module, tail), entry))
		return lost(q);

	struct departed between = { { &(struct kti_regs){ 0 }, module->bias,
				      .entry_value = passed_to_departed },
				    &caller->context,
				    call };

	return passed_in(q, &between.context, tail, reg);
}

static uint64_t entry_value(struct kti_query *q, const struct kti_context *context, uint64_t reg)
{
	const struct kti_described *callee = KTI_CONTAINER(context, struct kti_described, context);
	struct kti_activation *above = callee->activation->caller;

	if (!above || above->state.is_exact || callee->depth == MAX_DEPTH)
		return lost(q);

	struct kti_described *caller = kti_describe_activation(q, above);
	struct kti_module *module;
	uint64_t entry =
		calls_at(q, kti_unwinder_address(&callee->activation->state), &module).entry;
	struct kti_calls calls = calls_at(q, kti_unwinder_address(&above->state), &module);

	if (!caller || !entry)
		return lost(q);
	caller->depth = callee->depth + 1;
	KTI_EACH(call, &calls.list) {
		if (call->is_tail || call->return_address + module->bias !=
					     above->state.regs.value[q->program->arch->pc])
			continue;

		uint64_t value = trace_call(q, caller, call, entry, reg);

		return q->error || may_reenter(q, entry) || q->error ? lost(q) : value;
	}
	return lost(q);
}

struct kti_described *kti_describe_activation(struct kti_query *q,
					      struct kti_activation *activation)
{
	struct kti_described *self = KTI_NEW(q->arena, struct kti_described);
	uint64_t address = activation ? kti_unwinder_address(&activation->state) : 0;
	struct kti_place place = { 0 };

	if (activation && !q->error)
		kti_check(q, kti_program_place(q->program, address, &place));
	if (place.module && place.module->dwarf)
		kti_check(q, kti_dwarf_scopes(place.module->dwarf, address - place.module->bias,
					      &self->scopes));
	if (!self->scopes.count || !place.module || q->error) {
		kti_raise(q, KTI_ENOTFOUND, "the variables of this frame are not known");
		return NULL;
	}
	kti_recover_regs(activation, q->arena);
	self->activation = activation;
	self->module = place.module;
	self->context = (struct kti_context){ &activation->state.regs, place.module->bias,
					      kti_cfi_frame_address(&activation->state, &self->cfa)
						      ? &self->cfa
						      : NULL,
					      self->scopes.items->frame_base, entry_value };
	return self;
}

struct kti_scope kti_scope_at_entry(struct kti_query *q, const struct kti_described *described)
{
	struct kti_module *module;
	uint64_t entry =
		calls_at(q, kti_unwinder_address(&described->activation->state), &module).entry;
	kti_scopes scopes = { 0 };

	if (entry)
		kti_check(q, kti_dwarf_scopes(module->dwarf, entry - module->bias, &scopes));
	return scopes.count && !q->error ? *scopes.items : (struct kti_scope){ 0 };
}
