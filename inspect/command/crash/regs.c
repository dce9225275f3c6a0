/* The command `regs`. */
#include <string.h>

#include "inspect/base/demangle.h"
#include "inspect/command/crash/fields.h"
#include "inspect/command/crash/values.h"
#include "inspect/command/focus.h"
#include "inspect/debug/unwind/locals.h"
#include "inspect/model/userland.h"

#define IN_A_LINE 3
#define NAME_WIDTH 7
#define CELL_WIDTH 28

/* With no frame, the registers are user mode's. */
static struct kti_error *emit(struct kti_call *call, const struct kti_thread *thread,
			      const struct kti_frame *frame, size_t number,
			      const struct kti_regs *regs)
{
	const struct kti_arch *arch = call->target->program.arch;
	struct kti_value *row = kti_row(&call->arena);

	kti_put_known(row, "tid", thread->tid);
	kti_put_text(row, "name", thread->name);
	kti_put_text(row, "thread", thread->id);
	kti_put(row, "user", KTI_TRUTH, !frame);
	kti_put(row, "frame", frame ? KTI_UNSIGNED : KTI_NULL, number);
	kti_put_text(row, "function",
		     frame && frame->function ? kti_demangle(frame->function, &call->arena) : NULL);

	struct kti_value *registers = kti_put(row, "registers", KTI_RECORD, 0);

	for (unsigned i = 0; i < arch->reg_count; i++)
		kti_put(registers, arch->reg_names[i],
			kti_regs_has(regs, i) ? KTI_ADDRESS : KTI_NULL, regs->value[i]);
	if (frame)
		kti_put_register_identities(row, call->target);
	return kti_emit(call, row);
}

/* A thread that has no user mode is no fault, and neither is a running one that saved none. */
static struct kti_regs user_regs(struct kti_call *call, const struct kti_thread *thread)
{
	const struct kti_userland *userland = KTI_OFFER(call->target, userland);
	struct kti_query *q = &call->query;
	struct kti_regs regs = { 0 };

	if (userland)
		userland->regs(q, thread, &regs);
	if (!q->error)
		return regs;
	if (thread->on_cpu && q->error->code == KTI_EABSENT)
		kti_report_note(call->report, "thread %" PRId64 " has no user registers: %s",
				thread->tid, q->error->message);
	else if (q->error->code != KTI_ENOTFOUND)
		kti_survive(q, "the user registers of thread %" PRId64, thread->tid);
	kti_worked(q);
	return (struct kti_regs){ 0 };
}

static struct kti_error *emit_thread(struct kti_call *call, const struct kti_current *current)
{
	const struct kti_thread *thread = &current->thread;
	const struct kti_stack *stack = &current->stack;
	unsigned pc = call->target->program.arch->pc;
	struct kti_regs user = user_regs(call, thread);
	size_t rows = call->rows;

	for (size_t i = current->frame; i < stack->frames.count; i++) {
		const struct kti_frame *frame = &stack->frames.items[i];

		if ((i > current->frame && !frame->interrupted) ||
		    (user.known && frame->pc == user.value[pc]))
			continue;

		struct kti_regs regs = kti_frame_regs(frame, &call->arena);

		if (frame->has_pc)
			kti_regs_set(&regs, pc, frame->pc);
		if (regs.known)
			KTI_TRY(emit(call, thread, frame, i, &regs));
	}
	if (user.known)
		KTI_TRY(emit(call, thread, NULL, 0, &user));
	return call->rows > rows
		       ? NULL
		       : kti_error(KTI_ENOTFOUND, "thread %" PRId64 " has no registers: %s",
				   thread->tid, stack->note ? stack->note : "none were saved");
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_current current;
	kti_threads threads = { 0 };

	if (!call->word_count && call->focus && call->focus->frame) {
		KTI_TRY(kti_current_frame(call, &current));
		return emit_thread(call, &current);
	}

	struct kti_error *err =
		call->word_count ? kti_find_threads(call, call->words, call->word_count, &threads)
				 : kti_current_threads(call, &threads);

	KTI_EACH(thread, &threads) {
		current = kti_stack_of(call, thread);
		kti_fail(&err, emit_thread(call, &current));
	}
	return err;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	size_t shown = 0;

	if (!is_first)
		kti_newline(screen);
	kti_show_thread(screen, row);
	if (kti_get(row, "user")->number)
		kti_print(screen, KTI_PLAIN, ", user mode");
	else
		kti_print(screen, KTI_PLAIN, ", #%" PRIu64 " %s", kti_get(row, "frame")->number,
			  kti_get_text(row, "function", "??"));
	for (const struct kti_value *reg = kti_get(row, "registers")->first; reg; reg = reg->next) {
		if (!reg->kind)
			continue;

		size_t column = 2 + shown % IN_A_LINE * CELL_WIDTH;

		if (shown++ % IN_A_LINE == 0)
			kti_newline(screen);
		kti_tab(screen, column);
		kti_print(screen, KTI_NAME, "%s", reg->key);
		kti_tab(screen, column + NAME_WIDTH);
		kti_print(screen, KTI_PLAIN, "0x%" PRIx64, reg->number);
	}
	kti_newline(screen);
	kti_show_register_identities(screen, row);
}

const struct kti_command kti_regs_command = {
	.name = "regs",
	.usage = "[THREAD...]",
	.summary = "registers, by default of the current thread",
	.details =
		"It shows those of the innermost or the current frame, of each frame that a trap\n"
		"interrupted, and on Linux those of user mode. A sleeping thread has saved only some.\n",
	.group = KTI_GROUP_THREADS,
	.columns = KTI_COLUMNS({ "tid", KTI_AS_NUMBER }, { "name", KTI_AS_TEXT },
			       { "thread", KTI_AS_TEXT },
			       { "user", KTI_AS_BOOLEAN, .help = "they are user mode's" },
			       { "frame", KTI_AS_NUMBER, .help = "as bt numbers it" },
			       { "function", KTI_AS_TEXT }, { "registers", KTI_AS_RECORD },
			       { "points_to", KTI_AS_RECORD, .help = "by register" }),
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
