#include "inspect/debug/unwind.h"

#include "inspect/debug/cfi.h"

#define MAX_FRAMES 10000
#define LARGEST_FRAME 16384
#define NULL_PAGE_SIZE 4096

static const char frame_may_be_missing[] =
	"partly found by frame pointers, so the caller of an interrupted function may be missing";

const char kti_lost_frame_note[] =
	"the CPU had just taken an interrupt, and what that interrupted is missing";

const char kti_zero_return_note[] =
	"ends at a return address of 0: the thread began there, or its stack was overwritten";

static struct kti_place place_of(struct kti_program *program, uint64_t address)
{
	struct kti_place place;

	kti_report_damage(program->report, kti_program_place(program, address, &place));
	if (place.symbol && !place.symbol->is_code)
		place.symbol = NULL;
	return place;
}

void kti_stack_add(struct kti_program *program, uint64_t pc, bool is_exact, struct kti_arena *arena,
		   struct kti_stack *stack)
{
	uint64_t address = pc - !is_exact;
	struct kti_place place = place_of(program, address);
	struct kti_frame frame = { .pc = pc,
				   .has_pc = true,
				   .module = place.module ? place.module->name : NULL };
	const kti_positions *positions = NULL;

	if (place.module && place.symbol) {
		frame.offset = pc - place.symbol->address;
		frame.has_offset = true;
		kti_program_load_image(program, place.module);
		if (place.module->dwarf)
			kti_report_damage(program->report,
					  kti_dwarf_positions(place.module->dwarf,
							      address - place.module->bias,
							      &positions));
	}
	for (size_t i = 0; positions && i < positions->count; i++) {
		frame.function = positions->items[i].function;
		frame.file = positions->items[i].file;
		frame.line = positions->items[i].line;
		frame.inlined = i + 1 < positions->count;
		if (frame.inlined)
			*KTI_PUSH(arena, &stack->frames) = frame;
	}
	frame.function = place.symbol ? place.symbol->name : NULL;
	*KTI_PUSH(arena, &stack->frames) = frame;
}

struct kti_stack kti_stack_from(struct kti_stack stack, size_t first)
{
	if (first) {
		stack.frames.items += first;
		stack.frames.room = stack.frames.count -= first;
		stack.own_from = 0;
	}
	return stack;
}

static void add_frames(const struct kti_unwinder *unwinder, struct kti_arena *arena,
		       struct kti_stack *stack)
{
	size_t first = stack->frames.count;

	kti_stack_add(unwinder->program, unwinder->regs.value[unwinder->program->arch->pc],
		      unwinder->is_exact, arena, stack);

	struct kti_activation *activation = KTI_NEW(arena, struct kti_activation);

	*activation =
		(struct kti_activation){ *unwinder,
					 first ? stack->frames.items[first - 1].activation : NULL };
	for (size_t i = first; i < stack->frames.count; i++) {
		stack->frames.items[i].activation = activation;
		stack->frames.items[i].depth = (unsigned)(stack->frames.count - 1 - i);
	}
	if (unwinder->is_exact || !first) {
		stack->frames.items[first].regs = &activation->state.regs;
		stack->frames.items[first].interrupted = first;
	}
}

static bool is_bad_code_address(struct kti_program *program, uint64_t pc)
{
	struct kti_error *err = kti_memory_read(program->memory, pc, &(char){ 0 }, 1, NULL);
	bool unmapped = kti_error_is(err, KTI_EUNMAPPED);

	kti_error_free(err);
	return pc < NULL_PAGE_SIZE || (unmapped && !place_of(program, pc).symbol);
}

/* A call through a bad pointer has left its return address, and done nothing else. */
static struct kti_error *step_from_bad_call(struct kti_unwinder *unwinder)
{
	struct kti_program *program = unwinder->program;
	const struct kti_arch *arch = program->arch;
	struct kti_regs *regs = &unwinder->regs;
	uint64_t sp = regs->value[arch->sp], caller = 0;

	if (!unwinder->is_exact || !kti_regs_has(regs, arch->sp) ||
	    !is_bad_code_address(program, regs->value[arch->pc]))
		return NULL;
	if (arch->link && !kti_regs_has(regs, arch->link))
		return NULL;
	if (arch->link)
		caller = regs->value[arch->link] | program->code_bits;
	else
		KTI_TRY(kti_program_read_number(program, sp, arch->word_size, &caller));
	if (kti_program_has_names(program) && !place_of(program, caller - 1).symbol)
		return NULL;
	regs->known &= arch->callee_saved;
	kti_regs_set(regs, arch->pc, caller);
	kti_regs_set(regs, arch->sp, sp + (arch->link ? 0 : arch->word_size));
	unwinder->is_exact = false;
	unwinder->step = KTI_STEP_TO_CALLER;
	return NULL;
}

static struct kti_error *step_by_frame_pointer(struct kti_unwinder *unwinder)
{
	struct kti_program *program = unwinder->program;
	const struct kti_arch *arch = program->arch;
	uint64_t fp = unwinder->regs.value[arch->fp], record = 0, caller_fp = 0, pc = 0;

	if (!kti_regs_has(&unwinder->regs, arch->fp))
		return NULL;
	for (int tries = 0; fp && tries < 2; tries++) {
		record = fp + (uint64_t)(int64_t)arch->frame_record;
		KTI_TRY(kti_program_read_number(program, record, arch->word_size, &caller_fp));
		KTI_TRY(kti_program_read_number(program, record + arch->word_size, arch->word_size,
						&pc));
		/* On RISC-V gcc gives a leaf only its caller's frame pointer, in place of the pc.
		 */
		if (!arch->frame_record || pc <= fp || pc - fp >= LARGEST_FRAME || pc % 16)
			break;
		fp = pc;
	}
	unwinder->regs.known = 0;
	kti_regs_set(&unwinder->regs, arch->pc, pc);
	kti_regs_set(&unwinder->regs, arch->fp, caller_fp);
	kti_regs_set(&unwinder->regs, arch->sp, record + 2 * arch->word_size);
	unwinder->is_exact = false;
	unwinder->step = fp ? KTI_STEP_TO_CALLER : KTI_STEP_OUTERMOST;
	return NULL;
}

static struct kti_error *step_by_tables(struct kti_unwinder *unwinder)
{
	unwinder->step = KTI_STEP_UNDECIDED;
	if (unwinder->program->ops->unwind)
		KTI_TRY(unwinder->program->ops->unwind(unwinder));
	if (!unwinder->step)
		KTI_TRY(step_from_bad_call(unwinder));
	return unwinder->step ? NULL : kti_cfi_step(unwinder);
}

static struct kti_error *step(struct kti_unwinder *unwinder, struct kti_stack *stack)
{
	const struct kti_arch *arch = unwinder->program->arch;
	uint64_t pc = unwinder->regs.value[arch->pc];

	KTI_TRY(step_by_tables(unwinder));
	if (!unwinder->step && unwinder->program->has_frame_pointers) {
		if (unwinder->is_exact)
			stack->note = frame_may_be_missing;
		KTI_TRY(step_by_frame_pointer(unwinder));
	}
	if (!unwinder->step)
		return kti_error(KTI_ENOTFOUND, "there is no unwind information for 0x%" PRIx64,
				 pc);
	if (unwinder->step != KTI_STEP_TO_CALLER)
		return NULL;
	if (!unwinder->is_exact && !unwinder->regs.value[arch->pc])
		unwinder->step = KTI_STEP_TO_ZERO;
	return NULL;
}

/* A thread that has never run resumes at the start of a function, after no call. */
static struct kti_unwinder start(struct kti_program *program, const struct kti_regs *regs,
				 bool is_exact)
{
	uint64_t pc = regs->value[program->arch->pc];
	const struct kti_symbol *symbol = is_exact ? NULL : place_of(program, pc).symbol;

	return (struct kti_unwinder){ program, *regs, is_exact || (symbol && symbol->address == pc),
				      KTI_STEP_TO_CALLER, false };
}

static struct kti_error *only_damage(struct kti_error *err)
{
	if (kti_error_is(err, KTI_ETRUNCATED) || kti_error_is(err, KTI_EABSENT) ||
	    kti_error_is(err, KTI_EINTERRUPTED))
		return err;
	kti_error_free(err);
	return NULL;
}

/* A cycle of any length comes back to the frame that was marked at the last power of two. */
static struct kti_error *check_progress(const struct kti_unwinder *unwinder, size_t depth,
					struct kti_regs *mark)
{
	const struct kti_arch *arch = unwinder->program->arch;
	const uint64_t *now = unwinder->regs.value;

	if (unwinder->step != KTI_STEP_TO_CALLER)
		return NULL;
	if (now[arch->pc] == mark->value[arch->pc] && now[arch->sp] == mark->value[arch->sp] &&
	    now[arch->fp] == mark->value[arch->fp])
		return kti_error(KTI_ECORRUPT, "the stack loops at 0x%" PRIx64,
				 now[kti_regs_has(mark, arch->sp) ? arch->sp : arch->fp]);
	if (!(depth & (depth - 1)))
		*mark = unwinder->regs;
	return depth < MAX_FRAMES
		       ? NULL
		       : kti_error(KTI_ECORRUPT, "the stack has over %d frames", MAX_FRAMES);
}

struct kti_error *kti_unwind(struct kti_program *program, const struct kti_regs *regs,
			     bool is_exact, struct kti_arena *arena, struct kti_stack *stack)
{
	struct kti_unwinder unwinder = start(program, regs, is_exact);
	struct kti_regs mark = *regs;
	struct kti_error *err = NULL;

	*stack = (struct kti_stack){ 0 };
	for (size_t depth = 0; !err && unwinder.step == KTI_STEP_TO_CALLER; depth++) {
		add_frames(&unwinder, arena, stack);
		if (!(err = step(&unwinder, stack)))
			err = check_progress(&unwinder, depth, &mark);
	}
	stack->from_user = unwinder.step == KTI_STEP_TO_USER;
	if (unwinder.lost_frame)
		stack->note = kti_lost_frame_note;
	if (unwinder.step == KTI_STEP_TO_ZERO)
		stack->note = kti_zero_return_note;
	if (!err)
		return NULL;
	stack->note = kti_arena_format(arena, "stops early: %s", err->message);
	return only_damage(err);
}

struct kti_error *kti_unwind_pcs(struct kti_program *program, const struct kti_regs *regs,
				 uint64_t *pcs, size_t most, size_t *count)
{
	struct kti_unwinder unwinder = start(program, regs, false);
	struct kti_error *err = NULL;
	struct kti_stack unused;

	for (*count = 0; !err && *count < most && unwinder.step == KTI_STEP_TO_CALLER;) {
		pcs[(*count)++] = unwinder.regs.value[program->arch->pc];
		err = step(&unwinder, &unused);
	}
	return only_damage(err);
}

/* If unwinding leaves the frame pointer as it is, the walk skipped that caller. False if unsure. */
static bool add_frameless_callers(struct kti_unwinder unwinder, struct kti_arena *arena,
				  struct kti_stack *stack)
{
	const struct kti_arch *arch = unwinder.program->arch;
	uint64_t fp = unwinder.regs.value[arch->fp];

	for (size_t depth = 0; depth < MAX_FRAMES; depth++) {
		if (!kti_succeeded(step_by_tables(&unwinder)) || !unwinder.step)
			return false;
		if (unwinder.step != KTI_STEP_TO_CALLER ||
		    !kti_regs_has(&unwinder.regs, arch->fp) || unwinder.regs.value[arch->fp] != fp)
			return true;
		add_frames(&unwinder, arena, stack);
		if (!unwinder.is_exact)
			return true; /* It made a call, so it has a frame. */
	}
	return false;
}

/* The same where a call leaves its return address in a register. `row` may be NULL. */
static bool add_linked_caller(struct kti_unwinder unwinder, const struct kti_cfi_row *row,
			      uint64_t next_pc, struct kti_arena *arena, struct kti_stack *stack)
{
	const struct kti_arch *arch = unwinder.program->arch;
	const uint64_t *value = unwinder.regs.value;
	uint64_t cfa = 0, record = value[arch->fp] + (uint64_t)(int64_t)arch->frame_record;
	bool is_saved = row && row->regs[row->return_reg].kind != KTI_RULE_SAME;

	if (!kti_regs_has(&unwinder.regs, arch->link))
		return is_saved;
	if (row ? !kti_cfi_frame_address(&unwinder, &cfa) : value[arch->pc] >= NULL_PAGE_SIZE)
		return false;
	/* Its own record counts, unless that is a leaf's, which has no return address. */
	if ((row && row->regs[row->return_reg].kind == KTI_RULE_UNDEFINED) ||
	    (record + arch->word_size >= value[arch->sp] && record < cfa &&
	     (is_saved || value[arch->link] == next_pc)))
		return true;
	kti_regs_set(&unwinder.regs, arch->pc, value[arch->link]);
	unwinder.is_exact = false;
	add_frames(&unwinder, arena, stack);
	return true;
}

void kti_unwind_listed(struct kti_program *program, const struct kti_regs *regs, bool is_exact,
		       const uint64_t *pcs, size_t count, struct kti_arena *arena,
		       struct kti_stack *stack)
{
	struct kti_unwinder unwinder = { program, *regs, is_exact, KTI_STEP_TO_CALLER, false };
	struct kti_cfi_row row;

	*stack = (struct kti_stack){ 0 };
	for (size_t i = 0; i < count; i++) {
		kti_regs_set(&unwinder.regs, program->arch->pc, pcs[i]);
		add_frames(&unwinder, arena, stack);

		bool has_row = kti_cfi_row(program, kti_unwinder_address(&unwinder), &row);
		bool has_frame = has_row && row.cfa.kind == KTI_RULE_REGISTER &&
				 row.cfa.reg == program->arch->fp;

		if (unwinder.is_exact &&
		    !(program->arch->link
			      ? add_linked_caller(unwinder, has_row ? &row : NULL,
						  i + 1 < count ? pcs[i + 1] : 0, arena, stack)
			      : has_frame || (!i && add_frameless_callers(unwinder, arena, stack))))
			stack->note = frame_may_be_missing;
		unwinder.regs.known = 0;
		unwinder.is_exact = has_row && row.is_trap;
	}
}
