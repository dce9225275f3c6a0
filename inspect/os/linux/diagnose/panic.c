/* The log says what went wrong. The crashed thread's stack says where, and is more exact than the
 * log's call trace. */
#include "inspect/os/linux/diagnose/panic.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/dialects/linux/oops.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/log/printk.h"
#include "inspect/os/linux/sched/threads.h"

/* The thread on the CPU that panic_cpu names. */
struct crash {
	struct kti_thread thread; /* its `id` is NULL if no CPU crashed */
	struct kti_stack stack;
	struct kti_error *doubt; /* why those two may be missing or wrong, or NULL */
};

static const struct kti_thread no_thread = { .cpu = KTI_UNKNOWN, .tid = KTI_UNKNOWN };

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

static void resolve_frames(struct kti_query *q, struct kti_panic *panic)
{
	struct kti_stack logged = panic->stack;

	panic->stack = (struct kti_stack){ .from_user = logged.from_user,
					   .overflowed = logged.overflowed };
	KTI_EACH(frame, &logged.frames)
		resolve(q->program, *frame, q->arena, &panic->stack);
	kti_place_registers(q->program->arch, panic, q->arena);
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
	if (thread->address) {
		panic->tid = thread->tid;
		panic->name = thread->name;
	}
	panic->thread = thread->id;
	panic->stack = stack;
}

static void read_crash(struct kti_query *q, struct crash *crash)
{
	kti_threads running = { 0 };

	kti_linux_crashed_cpu(q, &crash->thread.cpu);
	if (crash->thread.cpu < 0)
		return;

	/* Damage to another CPU's run queue does not matter here. */
	struct kti_error *err =
		KTI_ASK_QUIETLY(kti_target_of(q), q->arena, kti_linux_running, &running);

	KTI_EACH(thread, &running) {
		if (thread->cpu == crash->thread.cpu) {
			kti_error_free(err);
			crash->thread = *thread;
			kti_linux_stack(q, thread, &crash->stack);
			return;
		}
	}
	kti_check(q, err);
}

/* The query must have no error, and is left with none. */
static struct crash find_crash(struct kti_query *q)
{
	struct crash crash = { .thread = no_thread };

	read_crash(q, &crash);
	crash.doubt = kti_take_error(q);
	return crash;
}

/* A panic that follows an oops does not name its thread again. */
static bool is_about(const struct kti_panic *panic, const struct kti_thread *crashed)
{
	return crashed->id && (panic->name ? (panic->tid == crashed->tid || !crashed->address) &&
						     panic->cpu == crashed->cpu
					   : kti_oops_is_panic(panic));
}

static bool has_frame(const struct kti_stack *stack, const char *const *functions)
{
	KTI_EACH(frame, &stack->frames)
		if (kti_name_in(frame->function, functions))
			return true;
	return false;
}

/* A stack that stops early may have lost its call to panic. */
static bool may_be_in_panic(const struct kti_stack *stack)
{
	return stack->note || has_frame(stack, (const char *[]){ "panic*", "vpanic*", NULL });
}

/* The CPU that panic_cpu names must be the one that the log names, and must be within panic(). */
static bool is_contradicted(const kti_panics *panics, const struct kti_thread *crashed,
			    const struct kti_stack *stack)
{
	bool is_in_panic = !crashed->id || may_be_in_panic(stack);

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

static void add_stack(struct kti_query *q, struct kti_panic *panic, const struct crash *crash)
{
	struct kti_stack stack = crash->stack;
	bool is_crashed = is_about(panic, &crash->thread);
	size_t start;

	/* A stack that may only lack a frame is still better than the log's. */
	if (is_crashed && find_start(q->program, panic, &stack, &start) &&
	    (!stack.note || stack.sure_from)) {
		assign(panic, &crash->thread, kti_stack_from(stack, start));
		return;
	}
	resolve_frames(q, panic);
	if (kti_oops_is_panic(panic) && find_start(q->program, panic, &panic->stack, &start))
		panic->stack = kti_stack_from(panic->stack, start);
	if (is_crashed)
		assign(panic, &crash->thread, panic->stack.frames.count ? panic->stack : stack);
}

/* Parse the log's reports, and mark those that the kernel survived. Returns whether the crash left
 * no report: an NMI can start kdump with no word in the log, or the log may be lost. */
static bool read_reports(struct kti_query *q, struct crash *crash, kti_panics *panics)
{
	kti_lines lines = { 0 };

	kti_linux_log(q, &lines);
	kti_oops_parse(&lines, q->arena, panics);
	if (!crash->doubt && is_contradicted(panics, &crash->thread, &crash->stack)) {
		crash->doubt = kti_error(
			KTI_ECORRUPT,
			"the dump is damaged: panic_cpu contradicts the panic in its log");
		crash->thread = no_thread;
	}

	bool is_unlogged = (crash->thread.id || !crash->doubt || !kti_panic_cause(panics)) &&
			   !has_cause(q->program, panics, &crash->thread, &crash->stack);

	KTI_EACH(panic, panics)
		panic->was_survived |= is_unlogged;
	return is_unlogged;
}

/* A watchdog panics in whatever thread it runs in, and its report names the thread at fault.
 * Returns that thread, or NULL if the cause is no such report. */
static const struct kti_thread *find_stalled(struct kti_query *q, const struct kti_panic *cause,
					     const struct crash *crash)
{
	const struct kti_thread *stalled = NULL;
	kti_threads threads = { 0 };

	if (!cause || cause->kind != KTI_STALL || !crash->thread.id ||
	    is_about(cause, &crash->thread))
		return NULL;
	kti_error_free(KTI_ASK_QUIETLY(kti_target_of(q), q->arena, kti_linux_threads, &threads));
	KTI_EACH(thread, &threads)
		if (thread->tid == cause->tid && (thread->tid || thread->cpu == cause->cpu))
			stalled = thread;
	return stalled;
}

void kti_linux_panics(struct kti_query *q, kti_panics *panics)
{
	struct crash crash = find_crash(q);
	bool is_unlogged = read_reports(q, &crash, panics);

	KTI_EACH(panic, panics)
		if (!panic->was_survived)
			add_stack(q, panic, &crash);
	if (is_unlogged && crash.thread.cpu >= 0) {
		*KTI_PUSH(q->arena, panics) =
			(struct kti_panic){ .time_ns = KTI_UNKNOWN, .tid = KTI_UNKNOWN };
		assign(KTI_LAST(panics), &crash.thread, crash.stack);
	}

	const struct kti_panic *cause = kti_panic_cause(panics);
	const struct kti_thread *stalled = find_stalled(q, cause, &crash);

	if (stalled)
		panics->items[cause - panics->items].thread = stalled->id;
	kti_check(q, crash.doubt);
}

/* The crashed thread keeps the stack that was unwound here, so that `bt` need not do that again. */
static void find_culprit(struct kti_query *q, kti_threads *threads)
{
	/* A thread that is in one of these took an oops, or was told to crash. */
	static const char *const own_crashes[] = { "oops_end*", "die", "sysrq_handle_crash", NULL };
	struct crash crash = find_crash(q);
	const struct kti_thread *stalled = NULL;
	kti_panics panics = { 0 };

	if (crash.doubt || !has_frame(&crash.stack, own_crashes)) {
		/* A watchdog calls panic. Without that call, the log serves only to check
		 * panic_cpu. */
		struct kti_query log = { .program = q->program, .arena = q->arena };

		log.report = may_be_in_panic(&crash.stack) ? q->report : NULL;
		read_reports(&log, &crash, &panics);
		kti_survive(&log, "which thread the kernel reported");
		kti_check(q, log.error);
		stalled = find_stalled(q, kti_panic_cause(&panics), &crash);
	}
	if (stalled && stalled->address != crash.thread.address) {
		kti_error_free(crash.doubt);
		kti_report_note(q->program->report,
				"this is the thread that the kernel reported; CPU %d then panicked",
				crash.thread.cpu);
		*KTI_PUSH(q->arena, threads) = *stalled;
		return;
	}
	kti_check(q, crash.doubt);
	if (!crash.thread.id)
		return;

	struct kti_stack *stack = KTI_NEW(q->arena, struct kti_stack);

	*stack = crash.stack;
	crash.thread.stack = stack;
	*KTI_PUSH(q->arena, threads) = crash.thread;
	kti_survive(q, "the stack of thread %" PRId64, crash.thread.tid);
}

const struct kti_subject kti_linux_panic_subject = { .resolve_frames = resolve_frames,
						     .culprit = find_culprit };
