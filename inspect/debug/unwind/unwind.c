#include "inspect/debug/unwind/unwind.h"

#include "inspect/debug/unwind/cfi.h"
#include "inspect/debug/unwind/frame_pointer.h"
#include "inspect/debug/unwind/stacking.h"

#define MAX_FRAMES 10000
#define NULL_PAGE_SIZE 4096

const char kti_zero_return_note[] =
	"ends at a return address of 0: the thread began there, or its stack was overwritten";

const char kti_no_image_note[] =
	"stops early: this code keeps no frame chain, so only the kernel's image can show the callers";

struct kti_place kti_code_place(struct kti_program *program, uint64_t address)
{
	struct kti_place place;

	kti_report_damage(program->report, kti_program_place(program, address, &place));
	if (place.symbol && !place.symbol->is_code)
		place.symbol = NULL;
	if (!place.module && program->ops->generated_code)
		place.symbol = program->ops->generated_code(program, address);
	return place;
}

void kti_stack_add(struct kti_program *program, uint64_t pc, bool is_exact, struct kti_arena *arena,
		   struct kti_stack *stack)
{
	if (!program->names_suffice)
		kti_program_need_dwarf(program);

	uint64_t address = pc - !is_exact;
	struct kti_place place = kti_code_place(program, address);
	struct kti_frame frame = { .pc = pc,
				   .has_pc = true,
				   .module = place.module ? place.module->name : NULL };
	const kti_positions *positions = NULL;

	if (place.symbol) {
		frame.offset = pc - place.symbol->address;
		frame.has_offset = true;
	}
	if (place.module && place.symbol && !program->names_suffice) {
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
		if (stack.sure_from && stack.sure_from <= first)
			stack.note = NULL;
		stack.sure_from -= KTI_MIN(stack.sure_from, first);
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

	*activation = (struct kti_activation){
		*unwinder, .callee = first ? stack->frames.items[first - 1].activation : NULL
	};
	if (activation->callee)
		activation->callee->caller = activation;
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
	/* Flash may begin at address 0, and be in no core. */
	if (program->arch->runs_from_flash &&
	    (!kti_program_has_names(program) || kti_code_place(program, pc).symbol))
		return false;
	return pc < NULL_PAGE_SIZE || (unmapped && !kti_code_place(program, pc).symbol);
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
		caller = kti_strip_signature(program, regs->value[arch->link]);
	else
		KTI_TRY(kti_program_read_number(program, sp, arch->word_size, &caller));
	if (kti_program_has_names(program) && !kti_code_place(program, caller - 1).symbol)
		return NULL;
	regs->known &= arch->callee_saved;
	kti_regs_set(regs, arch->pc, caller);
	kti_regs_set(regs, arch->sp, sp + (arch->link ? 0 : arch->word_size));
	unwinder->is_exact = false;
	unwinder->step = KTI_STEP_TO_CALLER;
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

static struct kti_error *recover(struct kti_unwinder *unwinder)
{
	return unwinder->program->ops->recover ? unwinder->program->ops->recover(unwinder) : NULL;
}

static struct kti_error *step(struct kti_unwinder *unwinder)
{
	const struct kti_arch *arch = unwinder->program->arch;
	uint64_t pc = unwinder->regs.value[arch->pc];

	unwinder->doubt = NULL;
	KTI_TRY(step_by_tables(unwinder));
	if (arch->stacking)
		KTI_TRY(kti_follow_return(unwinder));
	else if (!unwinder->step && unwinder->program->has_frame_pointers)
		KTI_TRY(kti_step_by_frame_pointer(unwinder));
	if (!unwinder->step)
		return kti_error(KTI_ENOTFOUND, "there is no unwind information for 0x%" PRIx64,
				 pc);
	if (unwinder->step == KTI_STEP_TO_CALLER && !unwinder->is_exact &&
	    !unwinder->regs.value[arch->pc])
		unwinder->step = KTI_STEP_TO_ZERO;
	return recover(unwinder);
}

/* A thread that has never run resumes at the start of a function, after no call. */
static struct kti_error *start(struct kti_unwinder *unwinder)
{
	uint64_t pc = unwinder->regs.value[unwinder->program->arch->pc];
	const struct kti_symbol *symbol =
		unwinder->is_exact ? NULL : kti_code_place(unwinder->program, pc).symbol;

	unwinder->is_exact |= symbol && symbol->address == pc;
	unwinder->step = KTI_STEP_TO_CALLER;
	return recover(unwinder);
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

/* Code that nothing describes is a fact about the target, and the stack's note tells of it. */
static struct kti_error *only_damage(struct kti_error *err)
{
	if (!kti_error_is(err, KTI_ENOTFOUND))
		return err;
	kti_error_free(err);
	return NULL;
}

struct kti_error *kti_unwind_task(struct kti_program *program, uint64_t task,
				  const struct kti_regs *regs, bool is_exact,
				  struct kti_arena *arena, struct kti_stack *stack)
{
	struct kti_unwinder unwinder = { program, *regs, is_exact, .task = task };
	struct kti_regs mark = *regs;
	struct kti_error *err = start(&unwinder);

	*stack = (struct kti_stack){ 0 };
	for (size_t depth = 0; !err && unwinder.step == KTI_STEP_TO_CALLER; depth++) {
		add_frames(&unwinder, arena, stack);
		if (!(err = step(&unwinder)))
			err = check_progress(&unwinder, depth, &mark);
		if (unwinder.doubt) {
			stack->note = unwinder.doubt;
			stack->sure_from = stack->frames.count;
		}
	}
	stack->from_user = unwinder.step == KTI_STEP_TO_USER;
	if (err || unwinder.step == KTI_STEP_TO_ZERO) {
		stack->note = err ? kti_arena_format(arena, "stops early: %s", err->message)
				  : kti_zero_return_note;
		stack->sure_from = 0;
	}
	if (err && program->arch->stacking && !program->kernel.image)
		stack->note = kti_no_image_note;
	return only_damage(err);
}

struct kti_error *kti_unwind(struct kti_program *program, const struct kti_regs *regs,
			     bool is_exact, struct kti_arena *arena, struct kti_stack *stack)
{
	return kti_unwind_task(program, 0, regs, is_exact, arena, stack);
}

struct kti_error *kti_unwind_pcs(struct kti_program *program, uint64_t task,
				 const struct kti_regs *regs, uint64_t *pcs, size_t most,
				 size_t *count)
{
	struct kti_unwinder unwinder = { program, *regs, .task = task };
	struct kti_error *err = start(&unwinder);

	for (*count = 0; !err && *count < most && unwinder.step == KTI_STEP_TO_CALLER;) {
		pcs[(*count)++] = unwinder.regs.value[program->arch->pc];
		if (*count < most)
			err = step(&unwinder);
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
			return true; /* A function that made a call has a frame. */
	}
	return false;
}

/* As add_frameless_callers, for an architecture with a link register. `row` may be NULL. */
static bool add_linked_caller(struct kti_unwinder unwinder, const struct kti_cfi_row *row,
			      uint64_t next_pc, struct kti_arena *arena, struct kti_stack *stack)
{
	const struct kti_arch *arch = unwinder.program->arch;
	const uint64_t *value = unwinder.regs.value;
	uint64_t cfa = 0, record = value[arch->fp] + (uint64_t)(int64_t)arch->frame_record;
	uint64_t link = kti_strip_signature(unwinder.program, value[arch->link]);
	bool is_saved = row && row->regs[row->return_reg].kind != KTI_RULE_SAME;

	if (!kti_regs_has(&unwinder.regs, arch->link))
		return is_saved;
	if (row ? !kti_cfi_frame_address(&unwinder, &cfa) : value[arch->pc] >= NULL_PAGE_SIZE)
		return false;
	/* The function's own record counts, unless that is a leaf's, which has no return address.
	 */
	if ((row && row->regs[row->return_reg].kind == KTI_RULE_UNDEFINED) ||
	    (record + arch->word_size >= value[arch->sp] && record < cfa &&
	     (is_saved || link == next_pc)))
		return true;
	kti_regs_set(&unwinder.regs, arch->pc, link);
	unwinder.is_exact = false;
	add_frames(&unwinder, arena, stack);
	return true;
}

/* Add the skipped caller of a function that has a name but no unwind information. False if unsure.
 */
static bool add_undescribed_caller(struct kti_unwinder unwinder, uint64_t next_pc,
				   struct kti_arena *arena, struct kti_stack *stack)
{
	const struct kti_arch *arch = unwinder.program->arch;

	/* An interrupted function can have dropped its record, and only its registers tell. */
	if (unwinder.is_exact && !kti_regs_has(&unwinder.regs, arch->link ? arch->link : arch->sp))
		return false;
	if (!kti_step_from_frameless(&unwinder, next_pc))
		return !next_pc || kti_owns_record(&unwinder, next_pc);
	if (unwinder.regs.value[arch->pc] != next_pc)
		add_frames(&unwinder, arena, stack);
	return true;
}

/* Add any caller that the walk skipped between frame `index` and the next. False if unsure. */
static bool add_skipped(const struct kti_unwinder *unwinder, const struct kti_cfi_row *row,
			size_t index, uint64_t next_pc, struct kti_arena *arena,
			struct kti_stack *stack)
{
	struct kti_program *program = unwinder->program;

	if (!row && kti_code_place(program, kti_unwinder_address(unwinder)).symbol)
		return add_undescribed_caller(*unwinder, next_pc, arena, stack);
	if (!unwinder->is_exact)
		return true;
	if (program->arch->link)
		return add_linked_caller(*unwinder, row, next_pc, arena, stack);
	return (row && row->cfa.kind == KTI_RULE_REGISTER && row->cfa.reg == program->arch->fp) ||
	       (!index && add_frameless_callers(*unwinder, arena, stack));
}

void kti_unwind_listed(struct kti_program *program, const struct kti_regs *regs, bool is_exact,
		       const uint64_t *pcs, size_t count, struct kti_arena *arena,
		       struct kti_stack *stack)
{
	struct kti_unwinder unwinder = { program, *regs, is_exact, .step = KTI_STEP_TO_CALLER };
	struct kti_cfi_row row;

	*stack = (struct kti_stack){ 0 };
	for (size_t i = 0; i < count; i++) {
		kti_regs_set(&unwinder.regs, program->arch->pc, pcs[i]);
		add_frames(&unwinder, arena, stack);

		bool has_row = kti_cfi_row(program, kti_unwinder_address(&unwinder), &row);

		if (!add_skipped(&unwinder, has_row ? &row : NULL, i,
				 i + 1 < count ? pcs[i + 1] : 0, arena, stack))
			stack->note =
				unwinder.is_exact ? kti_interrupted_doubt : kti_frameless_doubt;
		unwinder.regs.known = 0;
		unwinder.is_exact = has_row && row.is_trap;
	}
}
