#include "inspect/logs/dialects/linux/draft.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/arch/marks.h"

#define MAX_IN_A_LINE 16
#define MOST_PRINTERS 4
#define MCG_STATUS_MCIP 4
#define MAX_GUESSES 256

bool kti_draft_is_headless_report(const struct kti_draft *draft)
{
	size_t count = draft->report.panic.stack.frames.count + draft->guesses.frames.count;

	return draft->stands_alone &&
	       count + draft->has_title + draft->has_thread + kti_oops_has_place(&draft->fault) >
		       2 &&
	       count;
}

/* A caller of dump_stack has usually just printed why, so that line becomes the message. */
static void take_line_before(struct kti_draft *draft)
{
	struct kti_logged *report = &draft->report;

	report->panic.message = draft->line_before;
	report->panic.time_ns = draft->last_ns;
	report->panic.kind = KTI_WARNING;
	report->panic.stack.note = "it has no known headline, so its message is the line before it";
	report->damage = NULL;
	draft->line_before = NULL;
	draft->flags &= ~(unsigned)KTI_BARE_TRACE;
}

/* Any frame shows that a report is the kernel's, even one that is left out. */
static void take_proof(struct kti_draft *draft, const char *function)
{
	struct kti_panic *panic = &draft->report.panic;

	if (draft->line_before && panic->stack.frames.count < MOST_PRINTERS &&
	    !kti_oops_has_place(&draft->fault) && kti_oops_is_printer(function))
		take_line_before(draft);
	if (!panic->message && function && !strcmp(function, "panic"))
		panic->kind = KTI_PANIC;
	draft->is_proved |= panic->message || panic->kind == KTI_PANIC;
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
	take_proof(draft, frame.function);
}

/* s390 guesses at the caller of a function that has no frame. If r14 is in the same function as the
 * guess, it is the true return address. */
static void take_guessed_link(struct kti_draft *draft, struct kti_frame guess)
{
	KTI_EACH(reg, &draft->report.panic.registers) {
		uint64_t offset = reg->value - (guess.pc - guess.offset);

		if (!strcmp(reg->name, "r14") && guess.has_pc && offset < guess.function_size) {
			draft->link = guess;
			draft->link.pc = reg->value;
			draft->link.offset = offset;
		}
	}
}

static void add_unreliable(struct kti_draft *draft, const struct kti_traced *traced)
{
	if (!traced->is_guess && !draft->link.function &&
	    draft->report.panic.stack.frames.count == 1)
		take_guessed_link(draft, traced->frame);
	if (traced->is_guess && draft->guesses.frames.count < MAX_GUESSES)
		*KTI_PUSH(&draft->arena, &draft->guesses.frames) = traced->frame;
	if (draft->report.panic.message || kti_oops_is_printer(traced->frame.function))
		take_proof(draft, traced->frame.function);
}

/* A name alone is a frame only in a titled trace whose other frames are names alone. */
static bool fits_trace(const struct kti_draft *draft, const struct kti_frame *frame)
{
	const struct kti_stack *stack = &draft->report.panic.stack;

	if (draft->stage != KTI_TRACE || frame->has_offset)
		return draft->stage == KTI_TRACE;
	return draft->has_title &&
	       (stack->frames.count
			? !stack->frames.items->has_offset && !stack->frames.items->has_pc &&
				  !stack->frames.items->file
			: !draft->guesses.frames.count && strchr(frame->function, '_'));
}

bool kti_draft_take_frames(struct kti_draft *draft, const char *text)
{
	const struct kti_stack *stack = &draft->report.panic.stack;
	struct kti_traced traced;

	if (!kti_oops_frame(text, &traced, &draft->arena) ||
	    (traced.is_edited && !fits_trace(draft, &traced.frame)))
		return false;
	/* A lone number is a frame only under a title. */
	if (draft->stage == KTI_HEAD && !traced.frame.function && !strchr(text, '['))
		return false;
	if (draft->stage == KTI_HEAD && draft->flags & KTI_BARE_TRACE)
		draft->stage = KTI_TRACE;
	else if (draft->stage == KTI_HEAD && draft->cut_in && !traced.callee &&
		 !(draft->flags & KTI_LONG_HEAD))
		draft->report.damage = kti_oops_mixed;
	else if (draft->stage == KTI_HEAD &&
		 (draft->has_thread || (traced.callee && !(draft->flags & KTI_LONG_HEAD))))
		draft->stage = KTI_UNTITLED_TRACE;
	if (draft->stage == KTI_HEAD && !(draft->flags & KTI_LONG_HEAD) && !traced.is_unreliable &&
	    draft->strays.frames.count < MAX_GUESSES)
		*KTI_PUSH(&draft->arena, &draft->strays.frames) = traced.frame;
	draft->is_proved |= draft->report.panic.message && draft->strays.frames.count > 1;
	if (draft->stage == KTI_HEAD || draft->stage == KTI_TAIL)
		return draft->stage == KTI_HEAD;
	if (traced.callee &&
	    (stack->frames.count ? draft->at_exception : !kti_oops_has_place(&draft->fault)))
		add_traced(draft, (struct kti_frame){ .function = traced.callee,
						      .interrupted = draft->at_exception });
	if (traced.callee)
		draft->report.arch = kti_oops_callee_arch;
	draft->at_exception = draft->wants_registers = false;
	if (draft->has_unread_frame && !draft->report.damage)
		draft->report.damage = "a line within its trace is garbled, so a frame is missing";
	for (int count = 0; count < MAX_IN_A_LINE; count++) {
		if (traced.is_unreliable)
			add_unreliable(draft, &traced);
		else
			add_traced(draft, traced.frame);
		if (!*traced.rest || !kti_oops_frame(traced.rest, &traced, &draft->arena))
			break;
	}
	return true;
}

/* Merge two halves of a frame, since its address and its name may be on different lines. */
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

	/* Code is quoted for the latest pc, but powerpc's only ever for the fault's. */
	if (pointer && pointer != KTI_LINK &&
	    !kti_starts_with_any(text, (const char *[]){ "NIP", "--- ", NULL }))
		draft->shows_other_pc = true;
	if (pointer == KTI_USER_PC) {
		report->panic.stack.from_user |= draft->stage != KTI_TAIL;
		draft->wants_registers = false;
		draft->stage = draft->stage == KTI_HEAD ? KTI_HEAD : KTI_TAIL;
	} else if (pointer && kti_oops_is_same_place(&frame, &draft->foreign)) {
		draft->report.damage = kti_oops_mixed;
	} else if (pointer && draft->stage == KTI_HEAD) {
		merge(pointer == KTI_LINK ? &draft->link : &draft->fault, frame);
		if (pointer != KTI_LINK)
			draft->shows_other_pc =
				frame.function && !kti_oops_is_same_place(&frame, &draft->fault);
		if (kti_match_within(text, "CPU: %d%$", &match))
			report->panic.cpu = kti_logged_cpu(match.number[0]);
		if (kti_match_within(text, "EFLAGS: %x", &match))
			kti_logged_registers(report, strstr(text, "EFLAGS"), &draft->arena);
	} else if (pointer == KTI_KERNEL_PC && draft->stage != KTI_TAIL && *text != 'N') {
		add_traced(draft, frame);
		draft->wants_registers =
			!report->panic.registers.count && !kti_oops_has_place(&draft->fault);
		draft->shows_other_pc = !draft->wants_registers && !kti_after(text, "--- ");
	}
	return pointer;
}

static void take_title(struct kti_draft *draft)
{
	struct kti_stack *stack = &draft->report.panic.stack;

	if (draft->stage == KTI_TRACE && draft->cut_in)
		draft->report.damage = kti_oops_mixed;
	/* What looked like frames before the title of a headless report were its registers. */
	if (draft->stage == KTI_TAIL ||
	    (draft->stage == KTI_TRACE && (draft->has_title || draft->report.panic.message) &&
	     (stack->frames.count || draft->guesses.frames.count > 1))) {
		draft->stage = KTI_TAIL;
		return;
	}
	stack->frames.count = draft->guesses.frames.count = 0;
	draft->stage = KTI_TRACE;
	draft->has_title = true;
	draft->wants_registers = false;
}

bool kti_oops_is_rule(const char *text)
{
	return kti_after(text, "==========") || kti_after(text, "----------");
}

/* A heading such as "Allocated by task 7:", which another trace follows with no title. */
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
	static const char *const ends[] = {
		"</TASK>",           "Code: ", "Modules linked in:", "---[ end ",    "SMP: stop",
		"NMI backtrace for", "task:",  "Last Break",         "Rebooting in", NULL
	};

	/* x86 shows code for each interrupted frame. */
	if (kti_after(text, "Code: ") && draft->report.panic.stack.frames.count &&
	    KTI_LAST(&draft->report.panic.stack.frames)->interrupted)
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
	return kti_oops_modules(list ? list : text, list || kti_oops_is_chopped(text, true),
				&draft->report, &draft->arena);
}

/* A line that is part of the report but adds nothing. x86 ends an oops with CR2, and under kdump
 * that is its last line. */
static bool is_filler(const struct kti_draft *draft, const char *text)
{
	static const char *const about_hung_task[] = {
		"Tainted: ", "Not tainted", "Blocked by", "\"echo 0", "task:", "Workqueue: ", NULL
	};

	return (draft->in_modules && kti_after(text, "CR2: ")) ||
	       (draft->stage == KTI_HEAD && kti_oops_is_hung_task(&draft->report) &&
		kti_starts_with_any(text, about_hung_task));
}

/* "RIP !INEXACT! CS:<ADDRESS> {SYMBOL}", where a console may have put the symbol on a line alone.
 */
static bool take_machine_check(struct kti_draft *draft, const char *text)
{
	struct kti_match match;

	if (!(draft->flags & KTI_MACHINE_CHECK) || draft->report.panic.kind == KTI_PANIC)
		return false;
	if (kti_match_within(text, "10:<%x>", &match))
		draft->culprit = (struct kti_frame){ .pc = match.number[0], .has_pc = true };
	if (strchr(text, '{'))
		kti_oops_culprit(strchr(text, '{'), &draft->culprit, &draft->arena);
	return strstr(text, "RIP") || strstr(text, "Hardware Error") || strchr(text, '{');
}

static bool take_fact(struct kti_draft *draft, const char *text)
{
	static const char *const titles[] = { "Call Trace:", "Call trace:", "Call Trace TBD:",
					      "Backtrace:", NULL };
	static const char *const stacks[] = { "Task stack: [%x..", "IRQ stack: [%x..", NULL };
	struct kti_logged *report = &draft->report;
	struct kti_match match;

	if (kti_match_any(text, titles, &match)) {
		take_title(draft);
		kti_draft_take_frames(draft, kti_skip_spaces(match.rest));
	} else if (kti_match(text, "<%n>%$", &match)) {
		if (kti_word_is(match.word[0], "TASK")) {
			draft->has_marks |= draft->stage == KTI_TRACE;
			kti_mark_arch(&report->arch, kti_linux_marks, text);
		}
	} else if (kti_after(text, "stack backtrace:")) {
		draft->flags |=
			KTI_BARE_TRACE; /* lockdep's current trace follows the stored ones */
	} else if (kti_match(text, "</TASK>", &match)) {
		/* The interrupted report has ended before this one's trace, so no frames were
		 * mixed. */
		if (draft->cut_in && draft->stage < KTI_TRACE && report->panic.message)
			draft->cut_in = false, report->damage = NULL;
	} else if ((draft->stage == KTI_HEAD && !report->taint &&
		    kti_oops_kernel(text, report, &draft->arena)) ||
		   is_filler(draft, text) || take_machine_check(draft, text)) {
		return true;
	} else if (kti_match_any(text, stacks, &match)) {
		report->panic.stack_bases[*text == 'I'] = match.number[0];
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

/* Older powerpc kernels put the code on the two lines after a title. */
static bool take_code_row(struct kti_draft *draft, const char *text)
{
	if (!draft->code && !draft->shows_other_pc && !strcmp(text, "Instruction dump:")) {
		draft->code = "";
		draft->code_rows = 2;
		return true;
	}
	/* After a stray line, the next row need not follow on from the last. */
	if (!*text || text[strspn(text, "0123456789abcdefX <>")])
		draft->code_rows = 0;
	if (!draft->code_rows)
		return false;
	draft->code_rows--;
	draft->code = kti_arena_format(&draft->arena, "%s %s", draft->code, text);
	return true;
}

bool kti_draft_take_body(struct kti_draft *draft, const char *text, bool is_indented)
{
	if (draft->stage > KTI_HEAD &&
	    (draft->report.panic.stack.frames.count ||
	     (draft->guesses.frames.count && (!draft->has_marks || kti_after(text, "</TASK>")))) &&
	    ends_trace(draft, text) && !kti_after(text, "Call ") && !kti_after(text, "Backtrace"))
		draft->stage = KTI_TAIL;
	if (!draft->report.hardware && kti_after(text, "Hardware name: "))
		draft->report.hardware =
			kti_arena_text(&draft->arena, kti_after(text, "Hardware name: "), SIZE_MAX);
	if (!draft->code && !draft->shows_other_pc && kti_after(text, "Code: "))
		draft->code = kti_arena_text(&draft->arena, kti_after(text, "Code: "), SIZE_MAX);
	if ((draft->stage == KTI_HEAD && kti_listing_take_line(&draft->listing, text)) ||
	    take_code_row(draft, text) || take_fact(draft, text)) {
		draft->in_modules = false;
		return true;
	}
	/* Other code's messages name functions too, but after a colon or "at". */
	draft->has_unread_frame |= draft->stage == KTI_TRACE && strstr(text, "/0x") &&
				   strchr(text, '+') && !strchr(text, '?') && !strstr(text, ": ") &&
				   !strstr(text, " at ") && !strchr(text, '=') &&
				   (*text < 'A' || *text > 'Z');
	return take_modules(draft, text, is_indented);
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

	kti_oops_culprit(message, &draft->culprit, &draft->arena);
	panic->stack.overflowed = strstr(message, "stack guard page") ||
				  strstr(message, "stack overflow") ||
				  strstr(message, "stack space");
	if (kti_match(message, "CPU %d: Machine Check Exception: %x", &match)) {
		panic->cpu = kti_logged_cpu(match.number[0]);
		/* Old kernels use the same words for machine checks that they merely logged. */
		draft->is_proved &= (match.number[1] & MCG_STATUS_MCIP) != 0;
	} else if (kti_match(message, "WARNING: CPU: %d PID: %d", &match) ||
		   kti_match_within(message, "CPU#%d: %s/%d%$", &match)) {
		panic->cpu = kti_logged_cpu(match.number[0]);
		panic->tid = (int64_t)match.number[1];
	} else if (kti_match_within(message, "CPU#%d stuck for %ds! [", &match) &&
		   colon > match.rest) {
		/* CPUs that lock up together print at once, and only this line surely names the
		 * thread. */
		panic->cpu = kti_logged_cpu(match.number[0]);
		panic->name =
			kti_arena_text(&draft->arena, match.rest, (size_t)(colon - match.rest));
		if (kti_match(colon, ":%d]", &match))
			panic->tid = (int64_t)match.number[0];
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
