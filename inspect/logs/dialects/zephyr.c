/* Zephyr. Each architecture prints its fault and registers, and then the kernel its verdict. */
#include <stdio.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/arch/marks.h"
#include "inspect/logs/pending.h"
#include "inspect/logs/scan.h"

#define QUIET_LINES 40
#define NESTED_LINES 3         /* a second fault this soon is in the first one's handler */
#define EXC_RETURN 0xff000000U /* Cortex-M's link register in a handler, which is no address */
#define STACK_OVERFLOW 2

struct parser {
	struct kti_pending pending;
	char release[64]; /* from the boot's banner */
	struct progress {
		bool is_proved, has_verdict, has_state, in_trace;
		bool is_assertion; /* the assertion's own text comes next */
		struct kti_frame fault;
	} now;
};

/* Where the logger's "<err> MODULE: " or "E: " begins, or NULL. *rest is what follows it. */
static const char *find_tag(const char *text, const char **rest)
{
	struct kti_match match;
	const char *at = kti_match_within(text, "<err> %n: ", &match);

	if (!at && (at = kti_match_within(text, "E: ", &match)) && at > text && at[-1] != ' ')
		at = NULL;
	*rest = at ? match.rest : kti_skip_spaces(text);
	return at;
}

/* Not every architecture's trace begins at the fault, and most builds print none. */
static void complete_stack(struct parser *parser)
{
	static const char *const pcs[] = { "mepc", "sepc", "elr_eln", "pc", "rip", "eip" };
	static const char *const links[] = { "r14", "lr", "ra", "blink" };
	struct kti_pending *pending = &parser->pending;
	struct kti_stack *stack = &pending->report.panic.stack, printed = *stack;
	struct kti_frame fault = parser->now.fault, link = { 0 };

	for (size_t i = 0; i < KTI_COUNT(pcs) && !fault.has_pc; i++)
		fault.has_pc = kti_pending_register(pending, pcs[i], &fault.pc);
	for (size_t i = 0; i < KTI_COUNT(links) && !link.has_pc; i++)
		link.has_pc = kti_pending_register(pending, links[i], &link.pc);
	memset(&stack->frames, 0, sizeof(stack->frames));
	if (fault.has_pc && !pending->report.has_call_addresses &&
	    !(printed.frames.count && (printed.frames.items->pc ^ fault.pc) <= 1))
		kti_pending_add_frame(pending, fault);
	KTI_EACH(frame, &printed.frames)
		kti_pending_add_frame(pending, *frame);
	if (!fault.has_pc)
		return;
	if (!stack->frames.count)
		kti_pending_add_frame(pending, fault);
	stack->frames.items->interrupted = true;
	if (printed.frames.count)
		return;
	stack->note = kti_only_registers;
	link.pc &= ~(uint64_t)1; /* the Thumb bit */
	if (link.pc && link.pc != fault.pc && (link.pc < EXC_RETURN || link.pc > UINT32_MAX))
		kti_pending_add_frame(pending, link);
}

/* An application's handler can end only the thread that faulted. */
static void mark_survived(struct kti_logbook *book, const struct kti_logged *next)
{
	struct kti_logged *last = book->reports.count ? KTI_LAST(&book->reports) : NULL;

	if (last && last->boot == next->boot && last->kernel && !strcmp(last->kernel, "zephyr") &&
	    next->line - last->last_line > NESTED_LINES)
		last->panic.was_survived = true;
}

static void close_report(struct parser *parser, struct kti_logbook *book)
{
	if ((parser->pending.is_open &= parser->now.is_proved)) {
		complete_stack(parser);
		mark_survived(book, &parser->pending.report);
	}
	kti_pending_finish(&parser->pending, book);
}

static void open_report(struct parser *parser, const struct kti_text_line *line,
			struct kti_logbook *book)
{
	close_report(parser, book);
	kti_pending_begin(&parser->pending, book, line, "zephyr", parser->release);
	/* Firmware is one image, which runs where it was linked. */
	parser->pending.report.has_load_offset = parser->pending.report.lists_modules = true;
	parser->now = (struct progress){ 0 };
}

static const char *take_start(struct parser *parser, const struct kti_text_line *line,
			      struct kti_logbook *book)
{
	static const struct {
		const char *pattern;
		bool is_only_ours;
	} starts[] = {
		{ "***** %s FAULT *****", true },
		{ "***** Exception vector: ", true },
		{ "***** %s! *****", false },
		{ "Current thread ID = 0x", true },
		{ "** CPU %d EXCCAUSE ", true },
		{ "ASSERTION FAIL %s@ ", true },
		{ ">>> ZEPHYR FATAL ERROR %d", true },
		{ "ZEPHYR FATAL ERROR %d", true },
		{ "Faulting instruction address (r15/pc)", true },
		{ "** FATAL EXCEPTION", false },
		{ "r0/a1: ", false },
		{ "mcause: %d,", false },
		{ "a0: %x t0: ", false },
		{ "ELR_ELn: ", false },
		{ "Page fault at address ", false },
		{ "General protection fault (code", false },
		{ "EAX: 0x", false },
		{ "RAX: 0x", false },
	};
	struct kti_match match;

	for (size_t i = 0; i < KTI_COUNT(starts); i++) {
		const char *at = kti_match_within(line->text, starts[i].pattern, &match);

		if (!at)
			continue;
		if (!parser->pending.is_open || parser->now.has_verdict ||
		    (parser->now.has_state && (kti_after(at, "*****") || kti_after(at, "ASS"))))
			open_report(parser, line, book);
		parser->now.is_proved |= starts[i].is_only_ours;
		return at;
	}
	return NULL;
}

/* "[NAME+0xOFFSET]", which a build with a symbol table adds to an address. */
static struct kti_frame frame_at(struct parser *parser, uint64_t pc, const char *text)
{
	struct kti_frame frame = { .pc = pc, .has_pc = true };
	struct kti_match match;

	if (kti_match(text, " [%n+%x]", &match)) {
		frame.function = kti_word_copy(&parser->pending.arena, match.word[0]);
		frame.offset = match.number[0];
		frame.has_offset = true;
	}
	return frame;
}

static bool take_frame(struct parser *parser, const char *text)
{
	struct kti_match match;

	if (kti_match(text, "Backtrace:", &match) &&
	    kti_pending_pairs(&parser->pending, match.rest))
		return true;
	if (kti_match(text, "%d: ", &match) || kti_match(text, "backtrace %d: ", &match))
		text = match.rest;
	else if (!parser->now.in_trace)
		return false;
	if (!kti_match_within(text, "ra: %x", &match) &&
	    !kti_match_within(text, "lr: %x", &match) &&
	    !(parser->now.in_trace && kti_match(text, "0x%x", &match)))
		return false;
	kti_pending_add_frame(&parser->pending, frame_at(parser, match.number[0], match.rest));
	return true;
}

static bool take_state(struct parser *parser, const char *text)
{
	static const char *const faults[] = { "Faulting instruction address (r15/pc): %x",
					      "Faulting instruction address = %x",
					      "Faulting instruction address: %x",
					      "mepc: %x",
					      "** PC %x",
					      NULL };
	struct kti_logged *report = &parser->pending.report;
	struct kti_match match;

	kti_mark_arch(&report->arch, kti_zephyr_marks, text);
	if (kti_match_any(text, faults, &match))
		parser->now.fault = frame_at(parser, match.number[0], match.rest);
	else if (kti_after(text, "call trace:"))
		parser->now.in_trace = true;
	else if (!take_frame(parser, text) && !kti_pending_registers(&parser->pending, text))
		return false;
	/* arm64 explains its syndrome among its first registers. */
	parser->now.has_state |= !strstr(text, "_ELn") && !strstr(text, "Address");
	return true;
}

static void take_verdict(struct parser *parser, const struct kti_text_line *line, const char *text,
			 uint64_t reason)
{
	struct kti_panic *panic = &parser->pending.report.panic;
	struct kti_match match;
	const char *fault = panic->message;

	if (kti_match_within(text, "on CPU %d", &match))
		panic->cpu = kti_logged_cpu(match.number[0]);
	/* Report a stack overflow as such, whichever guard caught it. */
	if (reason == STACK_OVERFLOW)
		panic->message = NULL;
	parser->pending.message_lines = 0;
	kti_pending_say(&parser->pending, line, text);
	if (fault)
		kti_pending_say(&parser->pending, line, fault);
	parser->now.has_verdict = true;
}

/* `text` is without the logger's tag, which the line had if `is_error`. */
static bool take_body(struct parser *parser, const struct kti_text_line *line, const char *text,
		      bool is_error, struct kti_logbook *book)
{
	static const char *const causes[] = { "*****",
					      "ASSERTION FAIL",
					      "** CPU ",
					      "mcause:",
					      "EC:",
					      "FAR_ELn",
					      "MMFAR",
					      "BFAR",
					      "mtval",
					      "Page fault at",
					      "General protection",
					      NULL };
	struct kti_pending *pending = &parser->pending;
	struct kti_match match;
	/* Such as "Precise data bus error", or an assertion's own text. */
	bool is_detail = !parser->now.has_state && pending->report.panic.message &&
			 !strchr(text, ':') && !kti_after(text, "** ") &&
			 !kti_after(text, "Faulting") &&
			 (is_error || parser->now.is_assertion || *line->text == ' ');

	parser->now.is_assertion = kti_after(text, "ASSERTION FAIL");
	if (kti_match_within(text, "ZEPHYR FATAL ERROR %d", &match)) {
		take_verdict(parser, line, strstr(text, "ZEPHYR"), match.number[0]);
	} else if (kti_match(text, "Current thread: %s (%s)", &match)) {
		if (!kti_word_is(match.word[1], "unknown"))
			pending->report.panic.name = kti_word_copy(&pending->arena, match.word[1]);
		kti_pending_claim(pending, line, book);
		close_report(parser, book);
	} else if (kti_after(text, "Fatal fault in ")) { /* before Zephyr 2.0 */
		parser->now.has_verdict = parser->now.is_proved = true;
		kti_pending_say(pending, line, text);
	} else if (is_detail || kti_starts_with_any(text, causes)) {
		kti_pending_say(pending, line, text);
	} else {
		return (!line->is_unended && take_state(parser, text)) ||
		       (is_error && parser->now.has_state && !parser->now.has_verdict);
	}
	return true;
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;
	struct kti_pending *pending = &parser->pending;
	const char *text, *tag = find_tag(line->text, &text), *start = NULL;
	struct kti_match match;

	if (line->number - pending->report.last_line > QUIET_LINES)
		close_report(parser, book);
	if (line->has_sign && (kti_match_within(text, "Booting Zephyr OS build %s ", &match) ||
			       kti_match_within(text, "Using Zephyr OS %s ", &match) ||
			       kti_match_within(text, "Booting Zephyr OS %s ", &match))) {
		if (!parser->now.has_verdict)
			kti_pending_damage(pending, kti_cut_by_reset);
		close_report(parser, book);
		book->boot++;
		snprintf(parser->release, sizeof(parser->release), "%.*s", (int)match.word->len,
			 match.word->at);
	}
	if (line->has_sign && (start = take_start(parser, line, book)) && (!tag || tag > start)) {
		text = start;
		tag = NULL;
	}
	/* Other kernels print registers in the same way, but not through Zephyr's logger. */
	if (!pending->is_open || !take_body(parser, line, text, tag, book) ||
	    !(parser->now.is_proved || tag))
		return NULL;
	kti_pending_claim(pending, line, book);
	return start && tag ? tag : start;
}

static void end(void *state, struct kti_logbook *book)
{
	struct parser *parser = state;

	if (!parser->now.has_verdict)
		kti_pending_damage(&parser->pending, "the log ends before the line that ends it");
	close_report(parser, book);
	kti_arena_free(&parser->pending.arena);
}

const struct kti_log_dialect kti_zephyr_dialect = {
	.size = sizeof(struct parser),
	.signs = (const char *const[]){ "FAULT *****", "! *****", "thread ID = ", " EXCCAUSE ",
					"Exception vector", "ASSERTION FAIL", "ZEPHYR FATAL",
					"(r15/pc)", "FATAL EXCEPTION",
					"r0/a1:", "mcause:", "  a0: ", "ELR_ELn", "Page fault at a",
					"fault (code", "AX: 0x", "Zephyr OS", NULL },
	.take = take,
	.is_open = kti_pending_is_open,
	.end = end,
};
