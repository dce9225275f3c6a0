#include "inspect/debug/cfi.h"

#include <dwarf.h>

#include "inspect/debug/object.h"

#define FAMILY_SIZE 32 /* of the operations that have a number in their code */

struct machine {
	const struct kti_unwinder *unwinder;
	uint64_t cfa;
	uint64_t stack[16];
	size_t depth;
	struct kti_error *err;
};

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == KTI_COUNT(machine->stack))
		kti_fail(&machine->err,
			 kti_error(KTI_ECORRUPT, "an unwind rule overflows its stack"));
	else
		machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
	if (machine->depth)
		return machine->stack[--machine->depth];
	kti_fail(&machine->err, kti_error(KTI_ECORRUPT, "an unwind rule underflows its stack"));
	return 0;
}

static uint64_t reg(struct machine *machine, uint64_t number)
{
	if (kti_regs_has(&machine->unwinder->regs, number))
		return machine->unwinder->regs.value[number];
	kti_fail(&machine->err,
		 kti_error(KTI_ENOTFOUND,
			   "unwinding needs DWARF register %" PRIu64 ", which was not saved",
			   number));
	return 0;
}

static uint64_t load(struct machine *machine, uint64_t address)
{
	struct kti_program *program = machine->unwinder->program;
	uint64_t value = 0;

	if (!machine->err)
		machine->err =
			kti_program_read_number(program, address, program->arch->word_size, &value);
	return value;
}

/* Only the operations that compilers and entry code use in unwind rules. */
static uint64_t operate(struct machine *machine, struct kti_cursor *code)
{
	uint64_t operation = kti_take(code, 1), operand;

	if (operation - DW_OP_lit0 < FAMILY_SIZE)
		return operation - DW_OP_lit0;
	if (operation - DW_OP_breg0 < FAMILY_SIZE || operation == DW_OP_bregx) {
		operand = reg(machine, operation == DW_OP_bregx ? kti_take_uleb(code)
								: operation - DW_OP_breg0);
		return operand + (uint64_t)kti_take_sleb(code);
	}
	if (operation == DW_OP_constu || operation == DW_OP_consts)
		return operation == DW_OP_constu ? kti_take_uleb(code)
						 : (uint64_t)kti_take_sleb(code);
	operand = pop(machine);
	switch (operation) {
	case DW_OP_deref:
		return load(machine, operand);
	case DW_OP_plus_uconst:
		return operand + kti_take_uleb(code);
	case DW_OP_plus:
		return pop(machine) + operand;
	case DW_OP_minus:
		return pop(machine) - operand;
	case DW_OP_and:
		return pop(machine) & operand;
	default:
		kti_fail(&machine->err, kti_error(KTI_EFAILED,
						  "an unwind rule uses DWARF operation 0x%" PRIx64
						  ", which is not supported",
						  operation));
		return 0;
	}
}

static uint64_t apply(struct machine *machine, const struct kti_rule *rule)
{
	uint64_t value = machine->cfa + rule->offset;

	if (rule->kind == KTI_RULE_EXPRESSION) {
		machine->depth = 0;
		push(machine, machine->cfa);
		for (struct kti_cursor code = rule->expression; code.left && !machine->err;)
			push(machine, operate(machine, &code));
		value = pop(machine);
	} else if (rule->kind != KTI_RULE_CFA) {
		value = reg(machine, rule->reg) + rule->offset;
	}
	return rule->is_address ? load(machine, value) : value;
}

bool kti_cfi_row(struct kti_program *program, uint64_t address, struct kti_cfi_row *row)
{
	struct kti_module *kernel = &program->kernel;

	if (kernel->image && !kernel->cfi)
		kernel->cfi = kti_cfi_table_read(kernel->image, &program->arena);
	return kernel->cfi && kti_cfi_table_row(kernel->cfi, address - kernel->bias, row);
}

struct kti_error *kti_cfi_step(struct kti_unwinder *unwinder)
{
	const struct kti_arch *arch = unwinder->program->arch;
	struct machine machine = { .unwinder = unwinder };
	struct kti_regs caller = { 0 };
	struct kti_cfi_row row;

	if (!kti_cfi_row(unwinder->program, kti_unwinder_address(unwinder), &row))
		return NULL;
	if (row.regs[row.return_reg].kind == KTI_RULE_UNDEFINED) {
		unwinder->step = KTI_STEP_OUTERMOST;
		return NULL;
	}
	machine.cfa = apply(&machine, &row.cfa);
	if (machine.err)
		return machine.err;
	kti_regs_set(&caller, arch->sp, machine.cfa);
	for (unsigned i = 0; i < arch->reg_count; i++) {
		const struct kti_rule *rule = &row.regs[i];
		bool is_vital = i == row.return_reg || i == arch->sp;

		if (rule->kind == KTI_RULE_SAME) {
			/* A call may change any register that the ABI does not protect. */
			if (i != arch->sp && kti_regs_has(&unwinder->regs, i) &&
			    (i == row.return_reg || arch->callee_saved >> i & 1))
				kti_regs_set(&caller, i, unwinder->regs.value[i]);
		} else if (rule->kind != KTI_RULE_UNDEFINED) {
			uint64_t value = apply(&machine, rule);

			if (machine.err && is_vital)
				return machine.err;
			if (kti_succeeded(machine.err))
				kti_regs_set(&caller, i, value);
			machine.err = NULL;
		}
	}
	if (!kti_regs_has(&caller, row.return_reg))
		return kti_error(KTI_ENOTFOUND, "the return address was not saved");
	kti_regs_set(&caller, arch->pc, caller.value[row.return_reg]);
	unwinder->regs = caller;
	unwinder->is_exact = row.is_trap;
	unwinder->step = KTI_STEP_TO_CALLER;
	return NULL;
}
