/* Makes one stack of a report's fault and its trace. */
#include <string.h>

#include "inspect/logs/arch/marks.h"
#include "inspect/logs/dialects/linux/code.h"
#include "inspect/logs/dialects/linux/draft.h"

#define LEAST_GUESSES 4 /* of a trace that may be cut */

const char kti_oops_mixed[] =
	"its lines are mixed with another report's, and nothing says which are whose";

bool kti_oops_has_place(const struct kti_frame *frame)
{
	return frame->function || frame->has_pc;
}

static bool is_same_function(const struct kti_frame *a, const struct kti_frame *b)
{
	size_t len = a->function ? strcspn(a->function, ".") : 0;

	return len && b->function && strcspn(b->function, ".") == len &&
	       !memcmp(a->function, b->function, len);
}

bool kti_oops_is_same_place(const struct kti_frame *a, const struct kti_frame *b)
{
	return a->function && b->function ? is_same_function(a, b) && a->offset == b->offset
					  : a->has_pc && b->has_pc && a->pc == b->pc;
}

/* The traces of arm64 and powerpc lack the caller of a function that has no frame, and any trace
 * lacks that of a call to nowhere. The link register then has it; otherwise it points into the
 * function itself. */
static bool link_is_missing_caller(const struct kti_draft *draft, const struct kti_frame *next)
{
	return draft->link.function && draft->link.offset &&
	       (!draft->fault.function ||
		kti_oops_style_of(draft->report.arch)->skips_frameless_caller) &&
	       !is_same_function(&draft->link, &draft->fault) &&
	       !(next && is_same_function(&draft->link, next));
}

static void put_fault_first(struct kti_draft *draft)
{
	struct kti_stack *stack = &draft->report.panic.stack, traced = *stack;
	size_t next = 0;

	while (next < traced.frames.count && traced.frames.items[next].inlined)
		next++;
	/* Most architectures but x86 begin their traces with it again. */
	if (next < traced.frames.count &&
	    kti_oops_is_same_place(&traced.frames.items[next], &draft->fault))
		next++;
	else
		next = 0;
	memset(&stack->frames, 0, sizeof(stack->frames));
	for (size_t i = 0; i + 1 < next; i++)
		kti_logged_add_frame(&draft->report, traced.frames.items[i], &draft->arena);
	kti_logged_add_frame(&draft->report, draft->fault, &draft->arena);
	stack->frames.items->interrupted = true;
	if (link_is_missing_caller(draft,
				   next < traced.frames.count ? &traced.frames.items[next] : NULL))
		kti_logged_add_frame(&draft->report, draft->link, &draft->arena);
	for (; next < traced.frames.count; next++)
		kti_logged_add_frame(&draft->report, traced.frames.items[next], &draft->arena);
}

size_t kti_oops_first_interrupted(const struct kti_stack *stack)
{
	for (size_t i = 0; i < stack->frames.count; i++)
		if (stack->frames.items[i].interrupted)
			return i;
	return 0;
}

bool kti_oops_is_printer(const char *function)
{
	static const char *const printers[] = { "dump_backtrace*", "unwind_backtrace",
						"show_stack*",     "dump_stack*",
						"__dump_stack*",   NULL };

	return kti_name_in(function, printers);
}

/* At the call to panic, at what a watchdog interrupted, or after the code that printed it. */
static size_t start_of_cause(const struct kti_draft *draft)
{
	const struct kti_panic *panic = &draft->report.panic;
	const struct kti_frame *frames = panic->stack.frames.items;
	size_t start = 0;

	if (draft->flags & KTI_FROM_TIMER && (start = kti_oops_first_interrupted(&panic->stack)))
		return start;
	for (size_t i = 0; i < panic->stack.frames.count && !frames[i].interrupted; i++) {
		if (panic->kind == KTI_PANIC &&
		    kti_name_in(frames[i].function, (const char *[]){ "panic", "vpanic", NULL }))
			start = i;
		else if (start == i && i + 1 < panic->stack.frames.count &&
			 kti_oops_is_printer(frames[i].function))
			start++;
	}
	return start;
}

bool kti_draft_has_frame(const struct kti_draft *draft, const char *function)
{
	KTI_EACH(frame, &draft->report.panic.stack.frames)
		if (frame->function && !strcmp(frame->function, function))
			return true;
	return false;
}

/* Kernels with no unwinder, and RHEL 6's whenever it has no registers to start from, mark every
 * frame as a guess. */
static bool has_only_guesses(const struct kti_draft *draft)
{
	KTI_EACH(frame, &draft->report.panic.stack.frames)
		if (!kti_oops_is_printer(frame->function))
			return false;
	return draft->guesses.frames.count;
}

static bool has_only_strays(const struct kti_draft *draft)
{
	return draft->stage == KTI_HEAD && draft->strays.frames.count > 1;
}

static void use_guesses(struct kti_draft *draft)
{
	struct kti_stack *stack = &draft->report.panic.stack;
	size_t first = 0;

	/* Those of the trap's handler come first. */
	for (size_t i = 0; i < draft->guesses.frames.count; i++)
		if (kti_oops_has_place(&draft->fault) &&
		    kti_name_in(draft->guesses.frames.items[i].function,
				(const char *[]){ "asm_exc_*", NULL }))
			first = i + 1;
	stack->frames = draft->guesses.frames;
	stack->frames.items += first;
	stack->frames.room = stack->frames.count -= first;
	stack->note = kti_frames_are_guesses;
}

bool kti_draft_is_at_outermost(const struct kti_draft *draft)
{
	/* clang-format off */
	static const char *const outermost[] = {
		/* From a process */
		"entry_SYSCALL*", "entry_SYSENTER*", "entry_INT80*", "asm_int80_emulation",
		"system_call_fastpath", "tracesys", "int_signal", "retint_signal", "retint_user",
		"syscall_call", "sysenter_do_call", "sysenter_past_esp", "el0t_64_sync", "el0t_32_sync",
		"el0t_64_irq", "el0_sync", "el0_sync_compat", "el0_svc_naked", "ret_fast_syscall",
		"ret_from_syscall", "system_call", "system_call_common", "system_call_vectored_common",
		"syscall_common", "syscall_exit",
		/* The start of a thread or of a CPU */
		"ret_from_fork_asm", "ret_from_fork_kernel_asm", "ret_from_kernel_thread", "child_rip",
		"kernel_thread_helper", "kernel_thread_starter", "start_kernel_thread",
		"secondary_startup_64*", "common_startup_64", "startup_32_smp", "__primary_switched",
		"__secondary_switched", "start_here_common", "start_secondary_prolog",
		"startup_continue", "restart_int_handler",
		NULL,
	};
	/* clang-format on */
	const struct kti_logged *report = &draft->report;
	const struct kti_stack *stack = has_only_strays(draft) ? &draft->strays
					: has_only_guesses(draft) && !draft->has_marks
						? &draft->guesses
						: &report->panic.stack;
	const char *last = stack->frames.count ? KTI_LAST(&stack->frames)->function : NULL;
	struct kti_match version;

	if (!last)
		return false;
	/* Since 6.5, x86 calls it from ret_from_fork_asm. */
	if (!strcmp(last, "ret_from_fork"))
		return !(draft->has_marks && report->release &&
			 kti_match(report->release, "%d.%d", &version) &&
			 version.number[0] * 1000 + version.number[1] >= 6005);
	/* Old x86 kernels print nothing after a process's fault, which this has handled. */
	if (!strcmp(last, "page_fault"))
		return kti_draft_has_frame(draft, "handle_mm_fault");
	if (!strcmp(last, "start_kernel"))
		return kti_oops_style_of(report->arch)->ends_at_start_kernel;
	return kti_name_in(last, outermost);
}

void kti_draft_complete(struct kti_draft *draft)
{
	struct kti_logged *report = &draft->report;
	struct kti_stack *stack = &report->panic.stack;

	if (report->damage == kti_oops_mixed)
		stack->frames.count = 0;
	else if (has_only_strays(draft))
		stack->frames = draft->strays.frames;
	else if (has_only_guesses(draft) &&
		 (!report->damage || draft->stage == KTI_TAIL ||
		  (!draft->has_marks && draft->guesses.frames.count >= LEAST_GUESSES)))
		use_guesses(draft);
	if (!report->arch)
		report->arch = kti_oops_arch(report);
	if (!stack->frames.count && !draft->fault.function && kti_oops_has_place(&draft->culprit))
		draft->fault = draft->culprit;
	if (kti_oops_has_place(&draft->fault))
		put_fault_first(draft);
	/* For a while, kernels printed hashes in place of addresses. */
	KTI_EACH(frame, &stack->frames)
		if (frame->function && frame->pc <= UINT32_MAX &&
		    kti_oops_style_of(report->arch)->hashed_addresses)
			frame->has_pc = false;
	kti_listing_apply(&draft->listing, &report->panic, &draft->arena);
	stack->own_from = start_of_cause(draft);
	if (draft->code && report->damage != kti_oops_mixed)
		kti_oops_code(draft->code, report, &draft->arena);
}
