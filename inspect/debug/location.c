#include "inspect/debug/location.h"

#include <dwarf.h>

#include "inspect/debug/object.h"

#define FAMILY_SIZE 32 /* of the operations that have a number in their code */

struct machine {
	const struct kti_context *context;
	struct kti_cursor code;
	const uint64_t *frame_base;
	uint64_t stack[32];
	size_t depth;
	bool is_value;
	struct kti_error *err;
};

uint64_t kti_context_reg(const struct kti_context *context, uint64_t reg, struct kti_error **err)
{
	const struct kti_arch *arch = context->program->arch;

	/* Past the pc, our numbers are not DWARF's. */
	if (reg <= arch->pc && kti_regs_has(context->regs, reg))
		return context->regs->value[reg];
	kti_fail(err, kti_error(KTI_ENOTFOUND, "it needs register %s, which was not saved",
				reg <= arch->pc ? arch->reg_names[reg] : "of another kind"));
	return 0;
}

static uint64_t lost(struct machine *machine, const char *why)
{
	kti_fail(&machine->err, kti_error(KTI_ENOTFOUND, "%s", why));
	return 0;
}

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == KTI_COUNT(machine->stack))
		machine->code.bad = true;
	else
		machine->stack[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, size_t back)
{
	machine->code.bad |= back >= machine->depth;
	return back < machine->depth ? machine->stack[machine->depth - 1 - back] : 0;
}

static uint64_t pop(struct machine *machine)
{
	uint64_t value = peek(machine, 0);

	machine->depth -= machine->depth > 0;
	return value;
}

static uint64_t known(struct machine *machine, const uint64_t *address)
{
	return address ? *address : lost(machine, "the address of its frame is not known");
}

static uint64_t unsupported(struct machine *machine, uint64_t operation)
{
	kti_fail(&machine->err,
		 kti_error(KTI_ENOTFOUND,
			   "it needs DWARF operation 0x%" PRIx64 ", which is not supported",
			   operation));
	return 0;
}

static uint64_t combine(struct machine *machine, uint64_t operation)
{
	uint64_t right = pop(machine), left = pop(machine);
	int order = KTI_COMPARE((int64_t)left, (int64_t)right);

	switch (operation) {
	case DW_OP_and:
		return left & right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_or:
		return left | right;
	case DW_OP_plus:
		return left + right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_shra:
		return (uint64_t)((int64_t)left >> KTI_MIN(right, 63));
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_eq:
	case DW_OP_ne:
		return !order == (operation == DW_OP_eq);
	case DW_OP_lt:
	case DW_OP_ge:
		return (order < 0) == (operation == DW_OP_lt);
	case DW_OP_gt:
	case DW_OP_le:
		return (order > 0) == (operation == DW_OP_gt);
	default:
		machine->code.bad = false;
		return unsupported(machine, operation);
	}
}

/* The operations of the families that name a number or a register. */
static bool operate_numbered(struct machine *machine, uint64_t operation, uint64_t *result)
{
	struct kti_cursor *code = &machine->code;

	if (operation - DW_OP_lit0 < FAMILY_SIZE) {
		*result = operation - DW_OP_lit0;
	} else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
		unsigned size = 1U << (operation - DW_OP_const1u) / 2;

		*result = kti_sign_extend(kti_take(code, size), operation & 1 ? 8 * size : 0);
	} else if (operation - DW_OP_reg0 < FAMILY_SIZE || operation == DW_OP_regx) {
		*result = kti_context_reg(machine->context,
					  operation == DW_OP_regx ? kti_take_uleb(code)
								  : operation - DW_OP_reg0,
					  &machine->err);
		machine->is_value = true;
	} else if (operation - DW_OP_breg0 < FAMILY_SIZE || operation == DW_OP_bregx) {
		*result = kti_context_reg(machine->context,
					  operation == DW_OP_bregx ? kti_take_uleb(code)
								   : operation - DW_OP_breg0,
					  &machine->err);
		*result += (uint64_t)kti_take_sleb(code);
	} else {
		return false;
	}
	return true;
}

/* There are no jumps, so every expression ends. */
static uint64_t operate(struct machine *machine)
{
	struct kti_program *program = machine->context->program;
	struct kti_cursor *code = &machine->code;
	uint64_t operation = kti_take(code, 1), result;

	if (operate_numbered(machine, operation, &result))
		return result;
	switch (operation) {
	case DW_OP_addr:
		return kti_take(code, program->arch->word_size) + machine->context->bias;
	case DW_OP_constu:
		return kti_take_uleb(code);
	case DW_OP_consts:
		return (uint64_t)kti_take_sleb(code);
	case DW_OP_call_frame_cfa:
		return known(machine, machine->context->cfa);
	case DW_OP_fbreg:
		return known(machine, machine->frame_base) + (uint64_t)kti_take_sleb(code);
	case DW_OP_dup:
	case DW_OP_over:
		return peek(machine, operation == DW_OP_over);
	case DW_OP_deref:
	case DW_OP_deref_size:
		result = operation == DW_OP_deref ? program->arch->word_size : kti_take(code, 1);
		return kti_read_at(program, pop(machine), result, &machine->err);
	case DW_OP_plus_uconst:
		return pop(machine) + kti_take_uleb(code);
	case DW_OP_neg:
		return 0 - pop(machine);
	case DW_OP_not:
		return ~pop(machine);
	case DW_OP_stack_value:
		machine->is_value = true;
		return pop(machine);
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
	case DW_OP_implicit_pointer:
	case DW_OP_GNU_implicit_pointer:
	case DW_OP_GNU_parameter_ref:
	case DW_OP_GNU_uninit:
		return lost(machine, "optimised out");
	case DW_OP_piece:
	case DW_OP_bit_piece:
		return lost(machine, "it is kept in pieces");
	default:
		return combine(machine, operation);
	}
}

static struct kti_error *run(struct machine *machine, struct kti_location *location)
{
	while (machine->code.left && !machine->code.bad && !machine->err)
		push(machine, operate(machine));
	*location = (struct kti_location){ pop(machine), machine->is_value };
	if (machine->code.bad)
		kti_fail(&machine->err, kti_error(KTI_ECORRUPT, "its DWARF expression is corrupt"));
	return machine->err;
}

struct kti_error *kti_locate(const struct kti_context *context, struct kti_cursor code,
			     bool from_cfa, struct kti_location *location)
{
	struct machine machine = { .context = context, .code = context->frame_base };
	struct kti_location base;
	bool has_base = context->frame_base.left && kti_succeeded(run(&machine, &base));

	machine = (struct machine){ .context = context,
				    .code = code,
				    .frame_base = has_base ? &base.number : NULL };
	if (from_cfa)
		push(&machine, known(&machine, context->cfa));
	return run(&machine, location);
}
