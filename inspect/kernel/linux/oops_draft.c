#include "inspect/kernel/linux/oops_draft.h"

#include <string.h>

#include "inspect/base/text.h"

#define MAX_IN_A_LINE 16
#define MIXED "its lines are mixed with another report's, and nothing says which are whose"

static bool is_set(const struct kti_frame *frame)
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

static bool is_arch(const struct kti_logged *report, const char *arch)
{
	return report->arch && !strcmp(report->arch, arch);
}

/* The traces of arm64 and powerpc lack the caller of a function that has no frame, and any trace
 * lacks that of a call to nowhere. The link register then has it; otherwise it points into the
 * function itself. */
static bool link_is_missing_caller(const struct kti_draft *draft, const struct kti_frame *next)
{
	return draft->link.function && draft->link.offset &&
	       (!draft->fault.function ||
		kti_name_in(draft->report.arch, (const char *[]){ "aarch64", "ppc*", NULL })) &&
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

/* At the call to panic, at what a watchdog interrupted, or after the code that printed it. */
static size_t start_of_cause(const struct kti_draft *draft)
{
	static const char *const printers[] = { "dump_backtrace*", "unwind_backtrace",
						"show_stack*",     "dump_stack*",
						"__dump_stack*",   NULL };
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
			 kti_name_in(frames[i].function, printers))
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
		"syscall_common",
		/* The start of a thread or of a CPU */
		"ret_from_fork_asm", "ret_from_fork_kernel_asm", "ret_from_kernel_thread", "child_rip",
		"kernel_thread_helper", "kernel_thread_starter", "start_kernel_thread",
		"secondary_startup_64*", "common_startup_64", "startup_32_smp", "__primary_switched",
		"__secondary_switched", "start_here_common", "start_secondary_prolog",
		NULL,
	};
	/* clang-format on */
	const struct kti_logged *report = &draft->report;
	const struct kti_stack *stack = &report->panic.stack;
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
		return is_arch(report, "riscv64") || is_arch(report, "riscv32");
	return kti_name_in(last, outermost);
}

void kti_draft_complete(struct kti_draft *draft)
{
	struct kti_logged *report = &draft->report;
	struct kti_stack *stack = &report->panic.stack;

	if (report->damage && !strcmp(report->damage, MIXED))
		stack->frames.count = 0;
	if (!report->arch)
		report->arch = kti_oops_arch(report);
	if (!stack->frames.count && !draft->fault.function && report->panic.message)
		kti_oops_culprit(report->panic.message, &draft->fault, &draft->arena);
	if (is_set(&draft->fault))
		put_fault_first(draft);
	/* For a while, kernels printed hashes in place of addresses. */
	KTI_EACH(frame, &stack->frames)
		if (frame->function && frame->pc <= UINT32_MAX &&
		    (is_arch(report, "x86_64") || is_arch(report, "aarch64")))
			frame->has_pc = false;
	stack->own_from = start_of_cause(draft);
}

static void add_traced(struct kti_draft *draft, struct kti_frame frame)
{
	static const char *const interrupts[] = { "el1h_64_irq",
						  "el1_irq",
						  "__irq_svc",
						  "apic_timer_interrupt",
						  "smp_apic_timer_interrupt_entry*",
						  "ret_from_exception",
						  NULL };
	struct kti_stack *stack = &draft->report.panic.stack;
	const struct kti_frame *last = stack->frames.count ? KTI_LAST(&stack->frames) : NULL;

	if (last && last->interrupted && frame.interrupted && kti_oops_is_same_place(last, &frame))
		return;
	frame.interrupted |= last && kti_name_in(last->function, interrupts);
	stack->from_user |= frame.function && kti_after(frame.function, "el0t_");
	kti_logged_add_frame(&draft->report, frame, &draft->arena);
	draft->is_proved |= draft->report.panic.message != NULL;
	if (!draft->report.panic.message && frame.function && !strcmp(frame.function, "panic")) {
		draft->report.panic.kind = KTI_PANIC;
		draft->is_proved = true;
	}
}

bool kti_draft_take_frames(struct kti_draft *draft, const char *text)
{
	const struct kti_stack *stack = &draft->report.panic.stack;
	struct kti_traced traced;

	if (!kti_oops_frame(text, &traced, &draft->arena))
		return false;
	/* A lone number is a frame only under a title. */
	if (draft->stage == KTI_HEAD && !traced.frame.function && !strchr(text, '['))
		return false;
	if (draft->stage == KTI_HEAD && draft->flags & KTI_BARE_TRACE)
		draft->stage = KTI_TRACE;
	else if (draft->stage == KTI_HEAD && draft->cut_in && !traced.callee &&
		 !(draft->flags & KTI_LONG_HEAD))
		draft->report.damage = MIXED;
	else if (draft->stage == KTI_HEAD &&
		 (draft->has_thread || (traced.callee && !(draft->flags & KTI_LONG_HEAD))))
		draft->stage = KTI_UNTITLED_TRACE;
	if (draft->stage == KTI_HEAD || draft->stage == KTI_TAIL)
		return draft->stage == KTI_HEAD;
	if (traced.callee && (stack->frames.count ? draft->at_exception : !is_set(&draft->fault)))
		add_traced(draft, (struct kti_frame){ .function = traced.callee,
						      .interrupted = draft->at_exception });
	if (traced.callee)
		draft->report.arch = "arm";
	draft->at_exception = draft->wants_registers = false;
	for (int count = 0; count < MAX_IN_A_LINE; count++) {
		if (!traced.is_unreliable)
			add_traced(draft, traced.frame);
		if (!*traced.rest || !kti_oops_frame(traced.rest, &traced, &draft->arena))
			break;
	}
	return true;
}

/* The address and the name may be on different lines. */
static void merge(struct kti_frame *into, struct kti_frame frame)
{
	if (into->function && frame.function && !into->inlined &&
	    !kti_oops_is_same_place(into, &frame))
		return;
	if (into->has_pc) {
		frame.pc = into->pc;
		frame.has_pc = true;
	}
	if (frame.function || !into->function)
		*into = frame;
	else if (frame.has_pc)
		into->pc = frame.pc, into->has_pc = true;
}

static bool take_pointer(struct kti_draft *draft, const char *text)
{
	struct kti_logged *report = &draft->report;
	struct kti_frame frame;
	struct kti_match match;
	enum kti_pointer pointer = kti_oops_pointer(text, &frame, &report->arch, &draft->arena);

	if (pointer == KTI_USER_PC) {
		report->panic.stack.from_user |= draft->stage != KTI_TAIL;
		draft->wants_registers = false;
		draft->stage = draft->stage == KTI_HEAD ? KTI_HEAD : KTI_TAIL;
	} else if (pointer && draft->stage == KTI_HEAD) {
		merge(pointer == KTI_LINK ? &draft->link : &draft->fault, frame);
		if (kti_match_within(text, "CPU: %d%$", &match))
			report->panic.cpu = kti_logged_cpu(match.number[0]);
		if (kti_match_within(text, "EFLAGS: %x", &match))
			kti_logged_registers(report, strstr(text, "EFLAGS"), &draft->arena);
	} else if (pointer == KTI_KERNEL_PC && draft->stage != KTI_TAIL && *text != 'N') {
		add_traced(draft, frame);
		draft->wants_registers = !report->panic.registers.count && !is_set(&draft->fault);
	}
	return pointer;
}

static void take_title(struct kti_draft *draft)
{
	struct kti_stack *stack = &draft->report.panic.stack;

	if (draft->stage == KTI_TRACE && draft->cut_in)
		draft->report.damage = MIXED;
	if (draft->stage == KTI_TAIL || (draft->stage == KTI_TRACE && stack->frames.count)) {
		draft->stage = KTI_TAIL;
		return;
	}
	stack->frames.count = 0;
	draft->stage = KTI_TRACE;
	draft->wants_registers = false;
}

bool kti_oops_is_rule(const char *text)
{
	return kti_after(text, "==========") || kti_after(text, "----------");
}

/* Such as "Allocated by task 7:", which another trace follows with no title. */
static bool is_heading(const struct kti_draft *draft, const char *text)
{
	static const char *const headings[] = { "Allocated", "Freed",       "Last potentially",
						"Showing ",  "Sending NMI", "Mem-Info",
						NULL };

	return *text && text[strlen(text) - 1] == ':' &&
	       (kti_starts_with_any(text, headings) || strstr(text, " by task ") ||
		(draft->flags & KTI_BARE_TRACE && !strstr(text, ": ")));
}

static bool ends_trace(const struct kti_draft *draft, const char *text)
{
	static const char *const ends[] = { "</TASK>",   "Code: ",     "Modules linked in:",
					    "---[ end ", "SMP: stop",  "NMI backtrace for",
					    "task:",     "Last Break", NULL };

	/* x86 shows code for each interrupted frame. */
	if (kti_after(text, "Code: ") && KTI_LAST(&draft->report.panic.stack.frames)->interrupted)
		return false;
	return kti_starts_with_any(text, ends) || kti_oops_is_rule(text) || is_heading(draft, text);
}

static bool take_modules(struct kti_draft *draft, const char *text, bool is_indented)
{
	const char *list = kti_after(text, "Modules linked in:");

	if (list ? draft->report.modules.count
		 : !draft->in_modules || !(is_indented || strchr(text, '_')))
		return false;
	draft->report.lists_modules = true;
	draft->in_modules = !strstr(text, "[last unloaded:");
	return kti_oops_modules(list ? list : text, &draft->report, &draft->arena);
}

/* It says nothing new, but is part of the report. x86 ends an oops with CR2, and kdump lets nothing
 * follow. */
static bool is_filler(const struct kti_draft *draft, const char *text)
{
	static const char *const about_hung_task[] = {
		"Tainted: ", "Not tainted", "Blocked by", "\"echo 0", "task:", "Workqueue: ", NULL
	};

	return (draft->in_modules && kti_after(text, "CR2: ")) ||
	       (draft->stage == KTI_HEAD && kti_oops_is_hung_task(&draft->report) &&
		kti_starts_with_any(text, about_hung_task));
}

static bool take_fact(struct kti_draft *draft, const char *text)
{
	static const char *const titles[] = { "Call Trace:", "Call trace:", "Backtrace:", NULL };
	struct kti_logged *report = &draft->report;
	struct kti_match match;

	if (kti_match_any(text, titles, &match)) {
		take_title(draft);
		kti_draft_take_frames(draft, kti_skip_spaces(match.rest));
	} else if (kti_match(text, "<%n>%$", &match)) {
		if (kti_word_is(match.word[0], "TASK")) {
			draft->has_marks |= draft->stage == KTI_TRACE;
			report->arch = "x86_64";
		}
	} else if (kti_after(text, "stack backtrace:")) {
		draft->flags |= KTI_BARE_TRACE; /* lockdep's own, after those that it remembers */
	} else if (kti_match(text, "</TASK>", &match)) {
		/* The report that it cut into is over, and so none of its own frames were mixed. */
		if (draft->cut_in && draft->stage < KTI_TRACE && report->panic.message)
			draft->cut_in = false, report->damage = NULL;
	} else if (is_filler(draft, text)) {
		return true;
	} else if (kti_match(text, "Exception stack", &match)) {
		draft->at_exception = true;
	} else if (kti_match(text, "CPU %d%$", &match) || kti_match(text, "CPU: %d%$", &match)) {
		if (draft->stage == KTI_HEAD && report->panic.cpu < 0)
			report->panic.cpu = kti_logged_cpu(match.number[0]);
	} else if (!draft->has_thread && kti_oops_thread(text, report, &draft->arena)) {
		draft->has_thread = true;
	} else {
		bool is_pointer = take_pointer(draft, text);

		return (draft->wants_registers &&
			kti_oops_registers(text, report, &draft->arena)) ||
		       is_pointer;
	}
	return true;
}

bool kti_draft_take_body(struct kti_draft *draft, const char *text, bool is_indented)
{
	if (draft->stage > KTI_HEAD && draft->report.panic.stack.frames.count &&
	    ends_trace(draft, text) && !kti_after(text, "Call ") && !kti_after(text, "Backtrace"))
		draft->stage = KTI_TAIL;
	if (!take_fact(draft, text))
		return take_modules(draft, text, is_indented);
	draft->in_modules = false;
	return true;
}

bool kti_oops_is_hung_task(const struct kti_logged *report)
{
	return report->panic.message && kti_after(report->panic.message, "INFO: task");
}

void kti_draft_take_headline(struct kti_draft *draft)
{
	struct kti_logged *report = &draft->report;
	struct kti_panic *panic = &report->panic;
	const char *message = panic->message, *colon = strrchr(message, ':');
	struct kti_match match;

	panic->stack.overflowed = strstr(message, "stack guard page") ||
				  strstr(message, "stack overflow") ||
				  strstr(message, "stack space");
	if (kti_match(message, "WARNING: CPU: %d PID: %d", &match)) {
		panic->cpu = kti_logged_cpu(match.number[0]);
		panic->tid = (int64_t)match.number[1];
	} else if (kti_match_within(message, "CPU#%d", &match)) {
		panic->cpu = kti_logged_cpu(match.number[0]);
	} else if (kti_oops_is_hung_task(report) && kti_match(colon, ":%d", &match)) {
		message += strlen("INFO: task ");
		panic->tid = (int64_t)match.number[0];
		panic->name =
			kti_arena_text(&draft->arena, message, (size_t)KTI_MAX(colon - message, 0));
		draft->has_thread = true;
	}
}
