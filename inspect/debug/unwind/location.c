#include "inspect/debug/unwind/location.h"

#include <dwarf.h>

#include "inspect/debug/object/object.h"

#define FAMILY_SIZE 32 /* of the operations that have a number in their code */

struct machine {
	struct kti_query *q;
	const struct kti_context *context;
	struct kti_cursor code;
	const uint64_t *frame_base;
	uint64_t stack[32];
	size_t depth;
	bool is_value;
	bool may_be_piece;
};

uint64_t kti_context_reg(struct kti_query *q, const struct kti_context *context, uint64_t reg)
{
	const struct kti_arch *arch = q->program->arch;

	/* Past the pc, our numbers are not DWARF's. */
	if (reg <= arch->pc && kti_regs_has(context->regs, reg))
		return context->regs->value[reg];
	kti_raise(q, KTI_ENOTFOUND, "it needs register %s, which was not saved",
		  reg <= arch->pc ? arch->reg_names[reg] : "of another kind");
	return 0;
}

bool kti_is_register(struct kti_cursor code, uint64_t *reg)
{
	uint64_t operation = kti_take(&code, 1);

	*reg = operation == DW_OP_regx ? kti_take_uleb(&code) : operation - DW_OP_reg0;
	return !code.left && !code.bad && (operation == DW_OP_regx || *reg < FAMILY_SIZE);
}

static uint64_t lost(struct machine *machine, const char *why)
{
	kti_raise(machine->q, KTI_ENOTFOUND, "%s", why);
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
	kti_raise(machine->q, KTI_ENOTFOUND,
		  "it needs DWARF operation 0x%" PRIx64 ", which is not supported", operation);
	return 0;
}

static uint64_t combine(struct machine *machine, uint64_t operation)
{
	uint64_t right = pop(machine), left = pop(machine);
	size_t word = machine->q->program->arch->word_size;
	int64_t signed_left = (int64_t)kti_fit(left, word, true);
	int order = KTI_COMPARE(signed_left, (int64_t)kti_fit(right, word, true));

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
		return (uint64_t)(signed_left >> KTI_MIN(right, 63));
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
		/* Its operands cannot be skipped, so all that follows is lost too. */
		machine->code = (struct kti_cursor){ 0 };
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
		*result = kti_context_reg(machine->q, machine->context,
					  operation == DW_OP_regx ? kti_take_uleb(code)
								  : operation - DW_OP_reg0);
		machine->is_value = true;
	} else if (operation - DW_OP_breg0 < FAMILY_SIZE || operation == DW_OP_bregx) {
		*result = kti_context_reg(machine->q, machine->context,
					  operation == DW_OP_bregx ? kti_take_uleb(code)
								   : operation - DW_OP_breg0);
		*result += (uint64_t)kti_take_sleb(code);
	} else {
		return false;
	}
	return true;
}

static uint64_t entry_value(struct machine *machine)
{
	const struct kti_context *context = machine->context;
	uint64_t reg;

	if (!kti_is_register(kti_take_bytes(&machine->code, kti_take_uleb(&machine->code)), &reg) ||
	    !context->entry_value || machine->q->error)
		return lost(machine, "optimised out");
	return context->entry_value(machine->q, context, reg);
}

/* There are no jumps, so every expression ends. */
static uint64_t operate(struct machine *machine)
{
	struct kti_program *program = machine->q->program;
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
	case DW_OP_swap:
		result = peek(machine, 1);
		if (machine->depth > 1)
			machine->stack[machine->depth - 2] = peek(machine, 0);
		pop(machine);
		return result;
	case DW_OP_deref:
	case DW_OP_deref_size:
		result = operation == DW_OP_deref ? program->arch->word_size : kti_take(code, 1);
		return kti_read_at(machine->q, pop(machine), result);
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
		return entry_value(machine);
	case DW_OP_implicit_pointer:
	case DW_OP_GNU_implicit_pointer:
	case DW_OP_GNU_parameter_ref:
	case DW_OP_GNU_uninit:
		machine->code = (struct kti_cursor){ 0 };
		return lost(machine, "optimised out");
	case DW_OP_piece:
	case DW_OP_bit_piece:
		machine->code = (struct kti_cursor){ 0 };
		return lost(machine, "it is kept in pieces");
	default:
		return combine(machine, operation);
	}
}

static bool is_at_piece(const struct machine *machine)
{
	return machine->may_be_piece && machine->code.left && *machine->code.at == DW_OP_piece;
}

/* It goes on after an error, to reach the next piece. */
static struct kti_location run(struct machine *machine)
{
	if (!machine->code.left || is_at_piece(machine))
		return (struct kti_location){ lost(machine, "optimised out"), false };
	while (machine->code.left && !machine->code.bad && !is_at_piece(machine))
		push(machine,
		     kti_fit(operate(machine), machine->q->program->arch->word_size, false));

	struct kti_location location = { pop(machine), machine->is_value };

	if (machine->code.bad)
		kti_raise(machine->q, KTI_ECORRUPT, "its DWARF expression is corrupt");
	return location;
}

/* NULL if the frame's base is not known. */
static const uint64_t *frame_base(struct kti_program *program, const struct kti_context *context,
				  uint64_t *base)
{
	struct kti_query trial = kti_query_of(program, NULL);
	struct kti_context plain = *context;
	struct machine machine = { &trial, &plain, .code = context->frame_base };

	if (!context->frame_base.left)
		return NULL;
	plain.entry_value = NULL;
	*base = run(&machine).number;
	return kti_worked(&trial) ? base : NULL;
}

struct kti_location kti_locate(struct kti_query *q, const struct kti_context *context,
			       struct kti_cursor code, bool from_cfa)
{
	uint64_t base;
	struct machine machine = { q, context, code,
				   .frame_base = frame_base(q->program, context, &base) };

	if (from_cfa)
		push(&machine, known(&machine, context->cfa));
	return run(&machine);
}

struct kti_location kti_locate_piece(struct kti_query *q, const struct kti_context *context,
				     struct kti_cursor *code, uint64_t *size)
{
	uint64_t base;
	struct machine machine = { q, context, *code, frame_base(q->program, context, &base),
				   .may_be_piece = true };
	struct kti_location location = run(&machine);

	if (is_at_piece(&machine) && kti_take(&machine.code, 1))
		*size = kti_take_uleb(&machine.code);
	*code = machine.code;
	return location;
}
