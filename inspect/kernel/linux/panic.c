/* The log says what went wrong. The crashed thread's stack says where, and says it better. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/kernel/linux/linux.h"
#include "inspect/kernel/linux/oops.h"

static bool is_named(const struct kti_frame *frame, const char *function)
{
	return frame->function && !frame->inlined && !strcmp(frame->function, function);
}

/* Newer kernels do the work in vpanic, which is not always reached through panic. */
static bool is_entry_to_panic(const struct kti_stack *stack, size_t index)
{
	const struct kti_frame *frame = &stack->frames.items[index];

	return is_named(frame, "panic") ||
	       (is_named(frame, "vpanic") &&
		(index + 1 == stack->frames.count || !is_named(frame + 1, "panic")));
}

/* Give a frame from the log its address, lines and inlined calls, if its name is unambiguous. */
static void resolve(struct kti_program *program, struct kti_frame frame, struct kti_arena *arena,
		    struct kti_stack *stack)
{
	struct kti_place place = { 0 };
	size_t first = stack->frames.count;

	if (frame.function && kti_succeeded(kti_program_find(program, frame.function, &place)) &&
	    !place.namesakes &&
	    frame.offset <= (place.symbol->size ? place.symbol->size : frame.offset) &&
	    (frame.module ? place.module->name && !strcmp(frame.module, place.module->name)
			  : !place.module->name)) {
		kti_stack_add(program, place.symbol->address + frame.offset, frame.interrupted,
			      arena, stack);
		stack->frames.items[first].interrupted = frame.interrupted;
	} else {
		*KTI_PUSH(arena, &stack->frames) = frame;
	}
}

void kti_linux_resolve_frames(struct kti_target *target, struct kti_panic *panic,
			      struct kti_arena *arena)
{
	struct kti_program *program = &target->program;
	struct kti_stack logged = panic->stack;

	panic->stack = (struct kti_stack){ .from_user = logged.from_user,
					   .overflowed = logged.overflowed };
	KTI_EACH(frame, &logged.frames)
		resolve(program, *frame, arena, &panic->stack);
	kti_place_registers(program->arch, panic, arena);
	panic->stack.note = logged.note || !logged.frames.count
				    ? logged.note
				    : "as the kernel printed it in its log";
}

/* Aliases have different names, so the log's name is looked up, and addresses are compared. */
static bool is_at(struct kti_program *program, const struct kti_frame *frame,
		  const struct kti_frame *logged)
{
	struct kti_place place;

	if (logged->has_pc)
		return frame->pc == logged->pc;
	if (!kti_succeeded(kti_program_find(program, logged->function, &place)))
		return false;
	return place.namesakes ? frame->has_offset && frame->offset == logged->offset
			       : frame->pc == place.symbol->address + logged->offset;
}

/* Where in the crashed thread's stack the report begins: at the fault, or at the call to panic. */
static bool find_start(struct kti_program *program, const struct kti_panic *panic,
		       const struct kti_stack *stack, size_t *start)
{
	const struct kti_frame *fault =
		panic->stack.frames.count && panic->stack.frames.items->interrupted
			? panic->stack.frames.items
			: NULL;

	for (*start = 0; *start < stack->frames.count; ++*start) {
		const struct kti_frame *frame = &stack->frames.items[*start];

		if (kti_oops_is_panic(panic) ? is_entry_to_panic(stack, *start)
					     : fault && frame->regs && is_at(program, frame, fault))
			return true;
	}
	return false;
}

static void assign(struct kti_panic *panic, const struct kti_thread *thread, struct kti_stack stack)
{
	panic->cpu = thread->cpu;
	panic->tid = thread->tid;
	panic->name = thread->name;
	panic->thread = thread->id;
	panic->stack = stack;
}

/* Its `id` is NULL if no CPU crashed. */
static struct kti_error *find_crashed(struct kti_target *target, struct kti_arena *arena,
				      struct kti_thread *crashed, struct kti_stack *stack)
{
	kti_threads running = { 0 };

	KTI_TRY(kti_linux_crashed_cpu(target, &crashed->cpu));
	if (crashed->cpu < 0)
		return NULL;

	struct kti_error *err = kti_linux_running(target, arena, &running);

	KTI_EACH(thread, &running) {
		if (thread->cpu == crashed->cpu) {
			kti_error_free(err);
			*crashed = *thread;
			return kti_linux_stack(target, thread, arena, stack);
		}
	}
	return err;
}

/* A panic that follows an oops does not name its thread again. */
static bool is_about(const struct kti_panic *panic, const struct kti_thread *crashed)
{
	return crashed->id &&
	       (panic->name ? panic->tid == crashed->tid && panic->cpu == crashed->cpu
			    : kti_oops_is_panic(panic));
}

/* The CPU that panic_cpu names must be the one that the log names, and must be within panic(). */
static bool is_contradicted(const kti_panics *panics, const struct kti_thread *crashed,
			    const struct kti_stack *stack)
{
	bool is_in_panic = !crashed->id || stack->note;

	for (size_t i = 0; i < stack->frames.count; i++)
		is_in_panic |= kti_name_in(stack->frames.items[i].function,
					   (const char *[]){ "panic*", "vpanic*", NULL });
	KTI_EACH(panic, panics)
		if (kti_oops_is_panic(panic) && kti_after(panic->message, "Kernel panic"))
			return crashed->cpu < 0 || !is_in_panic ||
			       (panic->cpu >= 0 && panic->cpu != crashed->cpu);
	return false;
}

/* An oops that started kdump is still on the crashed thread's stack. */
static bool is_under_way(struct kti_program *program, const struct kti_panic *oops,
			 const struct kti_thread *crashed, const struct kti_stack *stack)
{
	return oops->kind == KTI_OOPS && !oops->was_survived && is_about(oops, crashed) &&
	       (crashed->tid || stack->note || find_start(program, oops, stack, &(size_t){ 0 }));
}

/* With no panic in the log, the log alone cannot tell which report ended the kernel, if any. */
static bool has_cause(struct kti_program *program, const kti_panics *panics,
		      const struct kti_thread *crashed, const struct kti_stack *stack)
{
	KTI_EACH(panic, panics)
		if (kti_oops_is_panic(panic) || is_under_way(program, panic, crashed, stack))
			return true;
	return false;
}

/* A watchdog's report is about another thread than the one that panics. */
static void find_thread(struct kti_target *target, struct kti_panic *panic, struct kti_arena *arena)
{
	kti_threads threads = { 0 };

	kti_error_free(kti_linux_threads(target, arena, &threads));
	KTI_EACH(thread, &threads)
		if (thread->tid == panic->tid && (thread->tid || thread->cpu == panic->cpu))
			panic->thread = thread->id;
}

static void add_stack(struct kti_target *target, struct kti_panic *panic,
		      const struct kti_thread *crashed, struct kti_stack stack,
		      struct kti_arena *arena)
{
	struct kti_program *program = &target->program;
	bool is_crashed = is_about(panic, crashed);
	size_t start;

	/* A stack that may only lack a frame is still better than the log's. */
	if (is_crashed && find_start(program, panic, &stack, &start) &&
	    (!stack.note || stack.sure_from)) {
		assign(panic, crashed, kti_stack_from(stack, start));
		return;
	}
	kti_linux_resolve_frames(target, panic, arena);
	if (kti_oops_is_panic(panic) && find_start(program, panic, &panic->stack, &start))
		panic->stack = kti_stack_from(panic->stack, start);
	if (is_crashed)
		assign(panic, crashed, panic->stack.frames.count ? panic->stack : stack);
}

struct kti_error *kti_linux_panics(struct kti_target *target, struct kti_arena *arena,
				   kti_panics *panics)
{
	struct kti_thread crashed = { .cpu = KTI_UNKNOWN, .tid = KTI_UNKNOWN };
	struct kti_stack stack = { 0 };
	kti_lines lines = { 0 };
	struct kti_error *err = kti_linux_log(target, arena, &lines);
	struct kti_error *unsure = find_crashed(target, arena, &crashed, &stack);

	kti_oops_parse(&lines, arena, panics);
	if (!unsure && is_contradicted(panics, &crashed, &stack)) {
		unsure = kti_error(
			KTI_ECORRUPT,
			"the dump is damaged: panic_cpu contradicts the panic in its log");
		crashed = (struct kti_thread){ .cpu = KTI_UNKNOWN, .tid = KTI_UNKNOWN };
	}

	/* An NMI can start kdump with no word in the log, or the log may be lost. */
	bool is_unlogged = (crashed.id || !unsure || !kti_panic_cause(panics)) &&
			   !has_cause(&target->program, panics, &crashed, &stack);

	KTI_EACH(panic, panics) {
		panic->was_survived |= is_unlogged;
		if (!panic->was_survived)
			add_stack(target, panic, &crashed, stack, arena);
	}
	if (is_unlogged && crashed.cpu >= 0) {
		*KTI_PUSH(arena, panics) = (struct kti_panic){ .time_ns = KTI_UNKNOWN };
		assign(KTI_LAST(panics), &crashed, stack);
	}

	const struct kti_panic *cause = kti_panic_cause(panics);

	if (cause && cause->kind == KTI_STALL && !cause->thread && crashed.id)
		find_thread(target, &panics->items[cause - panics->items], arena);
	kti_fail(&err, unsure);
	return err;
}
