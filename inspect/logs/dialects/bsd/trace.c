/* The BSDs' backtraces, from the kernel or from ddb. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/dialects/bsd/bsd.h"

void kti_bsd_identify(struct kti_bsd_parser *parser, const char *kernel)
{
	if (!parser->report.kernel || !strcmp(parser->report.kernel, "bsd"))
		parser->report.kernel = kernel;
	parser->is_proved |=
		parser->report.panic.message && kti_panic_is_fatal(&parser->report.panic);
}

static bool is_trap_entry(const struct kti_frame *frame)
{
	static const char *const entries[] = { "calltrap", "alltraps*", "recall_trap",
					       "handle_el1h_sync", NULL };

	return kti_name_in(frame->function, entries);
}

static bool is_last_frame(const struct kti_frame *frame, const char *text)
{
	static const char *const outermost[] = { "fork_trampoline",
						 "lwp_trampoline",
						 "proc_trampoline",
						 "fast_syscall_common",
						 "Xfast_syscall",
						 "Xint0x80_syscall",
						 "Xsyscall",
						 "handle_syscall",
						 "handle_el0_sync",
						 "btext",
						 NULL };

	/* FreeBSD's numbered trace has room for no more than 18. */
	return (kti_name_in(frame->function, outermost) || kti_after(text, "#17 0x")) &&
	       frame->offset;
}

size_t kti_bsd_start_of_cause(const struct kti_bsd_parser *parser)
{
	static const char *const sleeps[] = { "sched_switch", "mi_switch", "sleepq_*", "_sleep",
					      "msleep*",      "pause_sbt", "_cv_*",    NULL };
	const struct kti_stack *stack = &parser->report.panic.stack;
	bool is_trap = parser->is_trap;
	size_t start = 0;

	while (parser->is_sleeper && start + 1 < stack->frames.count &&
	       kti_name_in(stack->frames.items[start].function, sleeps))
		start++;
	for (size_t i = 0; i < stack->frames.count; i++) {
		const char *function = stack->frames.items[i].function;

		if (stack->frames.items[i].interrupted && i && is_trap)
			return i;
		is_trap |= kti_name_in(function, (const char *[]){ "trap_fatal", NULL });
		if (kti_name_in(function, (const char *[]){ "panic", "vpanic", NULL }) &&
		    (!start || start + 1 == i))
			start = i;
	}
	return start;
}

const char *kti_bsd_take_place(struct kti_bsd_parser *parser, const char *text,
			       struct kti_frame *frame)
{
	struct kti_match match;

	if (kti_match(text, "0x%x", &match)) {
		frame->pc = match.number[0];
		frame->has_pc = true;
		return match.rest;
	}
	if (kti_match(text, "%n:%n", &match)) {
		if (!kti_word_is(match.word[0], "netbsd"))
			frame->module = kti_word_copy(&parser->arena, match.word[0]);
		text = match.word[1].at;
	}
	if (!kti_match(text, "%n", &match))
		return kti_after(text, "??");
	frame->function = kti_word_copy(&parser->arena, match.word[0]);
	frame->has_offset = true;
	if (kti_match(text = match.rest, "+%x", &match)) {
		frame->offset = match.number[0];
		text = match.rest;
	}
	return text;
}

/* "#1 PC at PLACE", "#1 PLACE", or "NAME(ARGUMENTS) at PLACE", which DragonFly ends with the pc. */
static bool parse_frame(struct kti_bsd_parser *parser, const char *text, struct kti_frame *frame)
{
	struct kti_match match;

	*frame = (struct kti_frame){ 0 };
	if (kti_match(text, "#%d 0x%x at ", &match)) {
		frame->pc = match.number[1];
		frame->has_pc = true;
	} else if (kti_match(text, "#%d %n+0x", &match)) {
		match.rest = match.word->at;
	} else if (!kti_match(text, "%n(%s) at ", &match) &&
		   !kti_match(text, "?(%s) at ", &match)) {
		return false;
	}
	if (!(text = kti_bsd_take_place(parser, match.rest, frame)))
		return false;
	if (kti_match(text, " 0x%x%$", &match)) {
		frame->pc = match.number[0];
		frame->has_pc = true;
	}
	kti_logged_position(frame, text, &parser->arena);
	return true;
}

static void add_frame(struct kti_bsd_parser *parser, struct kti_frame frame)
{
	struct kti_logged *report = &parser->report;
	struct kti_stack *stack = &report->panic.stack;

	if (parser->stage == TRACE_AGAIN) {
		stack->frames.count = 0;
		stack->from_user = false;
		parser->stage = FIRST_TRACE;
	}

	const struct kti_frame *last = stack->frames.count ? KTI_LAST(&stack->frames) : NULL;
	bool has_faulted = false;

	KTI_EACH(earlier, &stack->frames)
		has_faulted |= earlier->interrupted;
	/* DragonFly prints its first frame twice. */
	if (stack->frames.count == 1 && last->has_pc && frame.has_pc && last->pc == frame.pc)
		return;
	frame.interrupted = parser->at_trap || (last && is_trap_entry(last)) ||
			    (!last && parser->fault.function && frame.function &&
			     !strcmp(parser->fault.function, frame.function));
	parser->at_trap = false;
	if (frame.interrupted && !has_faulted && parser->fault.has_pc) {
		/* A list of return addresses lacks the function that faulted. */
		if (frame.has_pc && frame.pc != parser->fault.pc) {
			kti_logged_add_frame(report, parser->fault, &parser->arena);
			stack->note =
				"this kind of trace lacks the function that faulted, and the first frame is its address";
			frame.interrupted = false;
		} else {
			frame.pc = parser->fault.pc;
			frame.has_pc = true;
		}
	}
	kti_logged_add_frame(report, frame, &parser->arena);
	if (report->panic.message ||
	    kti_name_in(frame.function, (const char *[]){ "panic", "vpanic", NULL }))
		parser->is_proved = true;
	kti_bsd_identify(parser, "bsd");
}

static bool take_traced(struct kti_bsd_parser *parser, const char *text)
{
	struct kti_stack *stack = &parser->report.panic.stack;
	struct kti_match match;
	struct kti_frame frame;

	if (kti_match(text, "--- syscall", &match) || kti_match(text, "end of kernel", &match)) {
		stack->from_user = true;
		parser->stage = TRACE_OVER;
	} else if (kti_match(text, "--- %n", &match)) {
		parser->at_trap = true;
	} else if (!parse_frame(parser, text, &frame)) {
		return false;
	} else if (kti_after(text, "#0 ") && stack->frames.count) {
		parser->stage = TRACE_OVER;
	} else {
		parser->expects_no_frame = is_last_frame(&frame, text);
		if (!parser->is_unended || parser->expects_no_frame || strstr(text, "/frame"))
			add_frame(parser, frame);
	}
	return true;
}

bool kti_bsd_take_trace(struct kti_bsd_parser *parser, const char *text)
{
	static const char *const ends[] = {
		"cpu%d: End traceback", "end trace frame", "End of stack trace", "KDB: enter",
		"Debugger(\"",          "Uptime:",         "lock order ",        NULL
	};
	static const char *const prompts[] = { "db> %s",      "db{%d}> %s", "ddb> %s",
					       "ddb{%d}> %s", "db:%s> %s",  NULL };
	static const char *const traces[] = { "bt", "t", "tr", "trace", "where", NULL };
	struct kti_stack *stack = &parser->report.panic.stack;
	struct kti_match match = { 0 };

	if (kti_match_any(text, prompts, &match)) {
		struct kti_word command = match.word[match.word[1].at != NULL];

		parser->has_left_thread |= strstr(command.at, "cpu") != NULL;
		parser->stage = kti_word_in(command, traces) && !parser->has_left_thread
					? TRACE_AGAIN
					: TRACE_OVER;
		parser->expects_no_frame = false;
	} else if (kti_match_any(text, ends, &match)) {
		parser->stage = stack->frames.count ? TRACE_OVER : parser->stage;
	} else {
		return parser->stage != TRACE_OVER && take_traced(parser, text);
	}
	return true;
}
