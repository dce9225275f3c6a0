/* Only a function's prologue is followed step by step: the straight run from its entry, into which
 * nothing jumps. Of the rest it is only asked which registers any instruction changes. That needs
 * no graph of the code, which jump labels and exception fixups would make incomplete. */
#include "inspect/debug/code/usage.h"

#include <string.h>

#include "inspect/arch/code.h"
#include "inspect/debug/code/opcodes.h"

#define MAX_INSTRUCTIONS 16384
#define COLD ".cold"

struct step {
	uint64_t address, target; /* the target is 0 unless it is a direct branch */
	struct kti_effect effect;
	bool is_epilogue; /* it follows a restore, on a straight run out of the function */
};

typedef KTI_VECTOR(struct step) steps;

/* The registers and the stack at one point of a prologue. */
struct state {
	struct {
		uint8_t reg, size; /* it holds that many bytes of what `reg` held at the entry */
	} holds[KTI_MAX_REGS];
	uint64_t saved; /* the registers whose values at the entry are on the stack */
	int64_t saved_at[KTI_MAX_REGS]; /* from the stack pointer at the entry */
	int64_t sp;
	bool has_sp;
};

struct usage {
	const struct kti_symbol *function; /* NULL if nothing is known */
	steps prologue;
	uint64_t body;    /* the address after the prologue */
	uint64_t changed; /* the registers that the body may change, but for its epilogues */
	uint64_t popped;  /* those whose slots it may give up or move */
	KTI_VECTOR(struct kti_span) epilogues;
};

static uint64_t bit(unsigned reg)
{
	return (uint64_t)1 << reg;
}

/* ---- Reading a function */

static bool decode(struct kti_program *program, struct kti_opcodes *opcodes,
		   const struct kti_symbol *part, struct kti_arena *arena, steps *all)
{
	struct kti_decoded decoded;

	for (uint64_t at = part->address; kti_code_place(program, at).symbol == part;
	     at += decoded.size) {
		uint8_t bytes[KTI_LONGEST_INSTRUCTION];
		struct kti_cursor code = { bytes, .big_endian = program->arch->big_endian };

		kti_error_free(
			kti_memory_read(program->memory, at, bytes, sizeof(bytes), &code.left));
		if (all->count == MAX_INSTRUCTIONS ||
		    !kti_opcodes_decode(opcodes, code, at, &decoded))
			return false;

		struct kti_effect effect = program->arch->isa->read_effect(decoded.text);
		bool branches = effect.flow == KTI_FLOW_BRANCH || effect.flow == KTI_FLOW_JUMP;
		bool is_direct = branches && decoded.has_target && !strchr(decoded.text, '*');

		*KTI_PUSH(arena, all) =
			(struct step){ at, is_direct ? decoded.target : 0, effect, false };
	}
	return true;
}

/* gcc moves a function's unlikely paths to a part of their own. */
static bool is_cold_part(const struct kti_symbol *part, const struct kti_symbol *function)
{
	size_t len = strlen(function->name);

	return part && !strncmp(part->name, function->name, len) &&
	       !strncmp(part->name + len, COLD, strlen(COLD));
}

static bool decode_function(struct kti_program *program, const struct kti_symbol *function,
			    struct kti_arena *arena, steps *all)
{
	const struct kti_symbol *cold = NULL;
	struct kti_opcodes *opcodes;

	if (!kti_succeeded(kti_opcodes_open(program->arch, arena, &opcodes)))
		return false;

	bool is_whole = decode(program, opcodes, function, arena, all);

	for (size_t i = 0; i < all->count && is_whole; i++) {
		const struct kti_symbol *part =
			all->items[i].target ? kti_code_place(program, all->items[i].target).symbol
					     : NULL;

		if (part != cold && is_cold_part(part, function))
			is_whole = !cold && decode(program, opcodes, cold = part, arena, all);
	}
	kti_opcodes_close(opcodes);
	return is_whole;
}

/* A kprobe hides an instruction behind a breakpoint, or behind a jump to code with no symbol. */
static bool hides_code(struct kti_program *program, const steps *all, size_t i)
{
	const struct step *step = &all->items[i];

	/* The last word may be data of the next function's, as ftrace keeps on arm64. */
	if (program->arch->code_alignment > 1 &&
	    kti_code_place(program, step->address + program->arch->word_size).symbol !=
		    kti_code_place(program, step->address).symbol)
		return false;
	if (step->effect.flow == KTI_FLOW_BREAK)
		return (!i || step[-1].effect.flow < KTI_FLOW_JUMP) && i + 1 < all->count &&
		       step[1].effect.flow != KTI_FLOW_BREAK;
	return step->effect.flow == KTI_FLOW_UNKNOWN ||
	       (step->effect.flow == KTI_FLOW_JUMP &&
		!kti_code_place(program, step->target).module);
}

static bool leaves(struct kti_program *program, const struct kti_symbol *function,
		   const struct step *step)
{
	const struct kti_symbol *to = step->effect.flow == KTI_FLOW_JUMP
					      ? kti_code_place(program, step->target).symbol
					      : NULL;

	return step->effect.flow == KTI_FLOW_RETURN ||
	       (to && to->address == step->target && to != function && !is_cold_part(to, function));
}

static void find_epilogues(struct kti_program *program, steps *all, struct usage *usage)
{
	for (size_t end = 0; end < all->count; end++) {
		if (!leaves(program, usage->function, &all->items[end]))
			continue;

		size_t first = end;

		for (size_t i = end; i-- && all->items[i].effect.flow <= KTI_FLOW_OTHER;)
			first = all->items[i].effect.restores ? i : first;
		for (size_t i = first; i <= end; i++)
			all->items[i].is_epilogue = true;
		*KTI_PUSH(&program->arena, &usage->epilogues) =
			(struct kti_span){ all->items[first].address,
					   all->items[end].address + 1 -
						   all->items[first].address };
	}
}

static void summarise(struct kti_program *program, steps *all, struct usage *usage)
{
	uint64_t first_target = UINT64_MAX;
	const struct step *step = all->items;

	/* A jump to the entry itself begins the function anew. */
	KTI_EACH(each, all)
		if (each->target > usage->function->address)
			first_target = KTI_MIN(first_target, each->target);
	find_epilogues(program, all, usage);
	for (; step + 1 < all->items + all->count && step->address < first_target &&
	       step->effect.flow == KTI_FLOW_PLAIN && !step->is_epilogue;
	     step++)
		*KTI_PUSH(&program->arena, &usage->prologue) = *step;
	usage->body = step->address;
	for (; step < all->items + all->count; step++) {
		if (step->is_epilogue)
			continue;
		usage->changed |= step->effect.written;
		if (step->effect.restores && step->effect.sp_change)
			usage->popped |= step->effect.written;
		/* A jump label that has since been turned off may have led to a second prologue. */
		for (unsigned i = 0; step->effect.sp_change && i < step->effect.save.count; i++)
			usage->popped |= bit(step->effect.save.regs[i]);
	}
}

/* The function that has the address, in its own code or in its cold part. */
static const struct kti_symbol *function_at(struct kti_program *program, uint64_t address,
					    struct kti_arena *arena)
{
	const struct kti_symbol *part = kti_code_place(program, address).symbol;
	const char *suffix = part ? strstr(part->name, COLD) : NULL;
	struct kti_place place;

	if (!suffix)
		return part;
	return kti_succeeded(kti_program_find(
		       program, kti_arena_text(arena, part->name, (size_t)(suffix - part->name)),
		       &place)) &&
			       !place.namesakes
		       ? place.symbol
		       : NULL;
}

static const struct usage *usage_of(const struct kti_activation *activation)
{
	static const struct usage nothing;
	struct kti_program *program = activation->state.program;
	struct kti_arena scratch = { 0 };
	const struct kti_symbol *function =
		function_at(program, kti_unwinder_address(&activation->state), &scratch);
	struct usage *usage =
		function ? kti_map_get(&program->usages, NULL, function->address) : NULL;

	if (function && !usage) {
		steps all = { 0 };
		bool is_known = decode_function(program, function, &scratch, &all) && all.count;

		for (size_t i = 0; i < all.count && is_known; i++)
			is_known = !hides_code(program, &all, i);
		usage = KTI_NEW(&program->arena, struct usage);
		usage->function = is_known ? function : NULL;
		if (is_known)
			summarise(program, &all, usage);
		kti_map_add(&program->usages, NULL, function->address, usage);
	}
	kti_arena_free(&scratch);
	return usage ? usage : &nothing;
}

/* ---- One activation */

static void apply(const struct kti_arch *arch, const struct kti_effect *effect, struct state *state)
{
	__typeof__(*state->holds) copied = state->holds[effect->copy.from];

	for (unsigned i = 0; i < effect->save.count && state->has_sp; i++) {
		unsigned reg = effect->save.regs[i];

		if (state->holds[reg].reg != reg || state->holds[reg].size != arch->word_size ||
		    state->saved & bit(reg))
			continue;
		state->saved |= bit(reg);
		state->saved_at[reg] = state->sp + effect->save.at + (int64_t)(i * arch->word_size);
	}
	for (unsigned reg = 0; reg < arch->reg_count; reg++)
		if (effect->written & bit(reg))
			state->holds[reg].size = 0;
	if (effect->copy.size) {
		copied.size = (uint8_t)KTI_MIN(copied.size, effect->copy.size);
		state->holds[effect->copy.to] = copied;
	}
	if (effect->restores && effect->sp_change)
		state->saved &= ~effect->written;
	state->sp += effect->sp_change;
	state->has_sp &= !(effect->written & bit(arch->sp));
}

/* The state where the activation stands. It holds nothing in an epilogue. */
static struct state state_of(const struct kti_activation *activation, const struct usage *usage)
{
	const struct kti_arch *arch = activation->state.program->arch;
	uint64_t pc = activation->state.regs.value[arch->pc];
	struct state state = { .has_sp = true };

	if (!usage->function)
		return state;
	KTI_EACH(epilogue, &usage->epilogues)
		if (kti_span_has(*epilogue, pc) && pc != epilogue->start)
			return state;
	for (unsigned reg = 0; reg < arch->pc; reg++)
		state.holds[reg] =
			(__typeof__(*state.holds)){ (uint8_t)reg, (uint8_t)arch->word_size };
	KTI_EACH(step, &usage->prologue) {
		if (step->address == pc && activation->state.is_exact)
			return state;
		apply(arch, &step->effect, &state);
	}
	for (unsigned reg = 0; reg < arch->pc; reg++)
		if (~arch->callee_saved & bit(reg) || usage->changed & bit(reg))
			state.holds[reg].size = 0;
	state.saved &= ~usage->popped;
	return state;
}

/* The stack pointer at the entry, or 0. The return address or the frame record proves it. */
static uint64_t entry_sp(const struct kti_activation *callee, const struct state *state)
{
	struct kti_program *program = callee->state.program;
	const struct kti_arch *arch = program->arch;
	const struct kti_regs *own = &callee->state.regs, *above = &callee->caller->state.regs;
	uint64_t slot, found;

	if (kti_regs_has(above, arch->sp))
		return above->value[arch->sp] - (arch->link ? 0 : arch->word_size);
	if (!arch->link || arch->frame_record || !(state->saved & bit(arch->fp)) ||
	    state->holds[arch->fp].reg == arch->fp || !kti_regs_has(own, arch->fp) ||
	    !kti_regs_has(above, arch->fp))
		return 0;
	slot = own->value[arch->fp];
	return kti_succeeded(kti_program_read_number(program, slot, arch->word_size, &found)) &&
			       found == above->value[arch->fp]
		       ? slot - (uint64_t)state->saved_at[arch->fp]
		       : 0;
}

/* Add the callee-saved registers of the caller, which its callee has left alone or has saved. */
static void restore(const struct kti_activation *callee, struct kti_regs *regs)
{
	struct kti_program *program = callee->state.program;
	const struct kti_arch *arch = program->arch;
	struct state state = state_of(callee, usage_of(callee));
	uint64_t sp = entry_sp(callee, &state), value;

	for (unsigned reg = 0; reg < arch->pc; reg++) {
		if (~arch->callee_saved & bit(reg) || kti_regs_has(regs, reg))
			continue;
		if (state.holds[reg].reg == reg && state.holds[reg].size == arch->word_size &&
		    kti_regs_has(callee->proved, reg))
			kti_regs_set(regs, reg, callee->proved->value[reg]);
		else if (sp && state.saved & bit(reg) &&
			 kti_succeeded(kti_program_read_number(program,
							       sp + (uint64_t)state.saved_at[reg],
							       arch->word_size, &value)))
			kti_regs_set(regs, reg, value);
	}
}

static void prove_regs(struct kti_activation *activation, struct kti_arena *arena)
{
	struct kti_activation *at = activation;

	while (!at->proved && at->callee && !at->state.is_exact)
		at = at->callee;
	for (; !activation->proved; at = at->caller) {
		if (at->proved)
			continue;
		at->proved = KTI_NEW(arena, struct kti_regs);
		*at->proved = at->state.regs;
		if (at->callee && !at->state.is_exact && !at->state.doubt)
			restore(at->callee, at->proved);
	}
}

struct kti_entry_regs kti_entry_regs_of(struct kti_activation *activation, struct kti_arena *arena)
{
	const struct kti_arch *arch = activation->state.program->arch;

	if (!arch->isa || !arch->isa->read_effect)
		return (struct kti_entry_regs){ 0 };

	const struct usage *usage = usage_of(activation);
	struct state state = state_of(activation, usage);
	struct kti_entry_regs entry = { .function = usage->function };

	prove_regs(activation, arena);
	for (unsigned reg = 0; reg < arch->pc; reg++) {
		unsigned was = state.holds[reg].reg;

		if (state.holds[reg].size > entry.size[was] &&
		    kti_regs_has(activation->proved, reg)) {
			entry.size[was] = state.holds[reg].size;
			entry.value[was] = activation->proved->value[reg];
		}
	}
	return entry;
}
