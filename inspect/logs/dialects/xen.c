/* The Xen hypervisor on x86 and arm. It dumps a CPU's state first, and then says why it panics. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/pending.h"
#include "inspect/logs/scan.h"

#define QUIET_LINES 200

struct parser {
	struct kti_pending pending;
	char release[64]; /* from the boot's banner */
	struct progress {
		enum {
			HEADLINE,
			REGISTERS,
			TRACE,
			TRACE_OVER, /* any further dump is of another CPU */
			MESSAGE,
			DONE,
		} stage;
		bool is_proved;
		bool was_asked_for; /* by a debug key, so it is no report */
		bool has_link;      /* the last frame is only the link register's value */
		bool has_guess;     /* a frame is only a word of the stack that looks like code */
		const char *headline;
	} now;
};

static void close_report(struct parser *parser, struct kti_logbook *book)
{
	struct kti_pending *pending = &parser->pending;

	if (parser->now.has_guess)
		pending->report.panic.stack.note =
			"Xen searched its stack for these, so some may be of calls that had returned";
	pending->is_open &= parser->now.is_proved && !parser->now.was_asked_for;
	kti_pending_finish(pending, book);
}

static void open_report(struct parser *parser, const struct kti_text_line *line,
			enum kti_panic_kind kind, struct kti_logbook *book)
{
	close_report(parser, book);
	kti_pending_begin(&parser->pending, book, line, "xen", parser->release);
	parser->pending.report.panic.kind = kind;
	parser->now = (struct progress){ 0 };
}

/* Without "(XEN)", and a time in any of the forms of console_timestamps. */
static const char *own_text(const char *text)
{
	struct kti_match match;

	if (kti_match(text = kti_skip_spaces(text), "(XEN) ", &match))
		text = match.rest;
	return text[0] == '[' && (text[1] == ' ' || isdigit((unsigned char)text[1])) &&
			       kti_match(text, "[%s] ", &match)
		       ? match.rest
		       : text;
}

static const char *take_headline(struct parser *parser, const struct kti_text_line *line,
				 struct kti_logbook *book)
{
	static const struct {
		const char *pattern;
		enum kti_panic_kind kind;
		bool is_only_xens;
	} headlines[] = {
		{ "Xen BUG at ", KTI_PANIC, true },
		{ "Xen WARN at ", KTI_WARNING, true },
		{ "Assertion '%s' failed at %s:%d%$", KTI_PANIC, false },
		{ "CPU%d: Unexpected Trap: ", KTI_PANIC, false },
		{ "Watchdog timer detects that CPU%d is stuck", KTI_PANIC, true },
		{ "*** DOUBLE FAULT ***", KTI_PANIC, false },
		{ "Early fatal page fault at ", KTI_PANIC, true },
		/* Xen outlives these, and the guest's own report says more. */
		{ "Domain %d (vcpu#%d) crashed on cpu#", KTI_BUG, true },
		{ "Hardware Dom%d crashed: ", KTI_BUG, true },
		{ "Domain 0 crashed: ", KTI_BUG, true },
	};
	struct kti_match match;

	for (size_t i = 0; i < KTI_COUNT(headlines); i++) {
		const char *at = kti_match_within(line->text, headlines[i].pattern, &match);

		if (!at)
			continue;
		open_report(parser, line, headlines[i].kind, book);
		kti_pending_say(&parser->pending, line, at);
		parser->now.is_proved = headlines[i].is_only_xens || strstr(line->text, "(XEN)");
		if (strstr(at, " crashed: "))
			parser->now.stage = DONE;
		return at;
	}
	return NULL;
}

/* Whether the open report is one that a panic can still end. */
static bool awaits_panic(const struct parser *parser)
{
	enum kti_panic_kind kind = parser->pending.report.panic.kind;

	return parser->pending.is_open && !parser->now.was_asked_for &&
	       parser->now.stage < MESSAGE && (kind == KTI_PANIC || kind == KTI_UNKNOWN_KIND);
}

static const char *take_dump(struct parser *parser, const struct kti_text_line *line,
			     struct kti_logbook *book)
{
	struct kti_pending *pending = &parser->pending;
	struct kti_match match;
	const char *at = kti_match_within(line->text, "----[ Xen-%s ", &match);

	if (!at)
		return NULL;
	if (awaits_panic(parser) && parser->now.stage > HEADLINE) {
		parser->now.stage = TRACE_OVER;
		return at;
	}
	if (!pending->is_open || parser->now.stage > HEADLINE)
		open_report(parser, line, KTI_UNKNOWN_KIND, book);
	parser->now.stage = REGISTERS;
	parser->now.is_proved = true;
	if (*match.rest)
		pending->report.release = kti_word_copy(&pending->arena, match.word[0]);
	if (kti_arch_named_after(' ', at))
		pending->report.arch = kti_arch_named_after(' ', at);
	return at;
}

static const char *take_trace_title(struct parser *parser, const struct kti_text_line *line,
				    struct kti_logbook *book)
{
	static const char *const titles[] = { "Xen call trace:", "Xen stack overflow (dumping" };
	const char *at = strstr(line->text, titles[0]);

	if (!at && !(at = strstr(line->text, titles[1])))
		return NULL;
	if (!parser->pending.is_open || (parser->now.stage > REGISTERS && !awaits_panic(parser)))
		open_report(parser, line, KTI_UNKNOWN_KIND, book);
	parser->now.stage = parser->now.stage > REGISTERS ? TRACE_OVER : TRACE;
	parser->now.is_proved = true;
	return at;
}

static const char *take_panic(struct parser *parser, const struct kti_text_line *line,
			      struct kti_logbook *book)
{
	struct kti_panic *panic = &parser->pending.report.panic;
	struct kti_match match;
	const char *at = kti_match_within(line->text, "Panic on CPU %d:%$", &match);

	if (!at)
		return NULL;
	if (!awaits_panic(parser) ||
	    (panic->cpu >= 0 && panic->cpu != kti_logged_cpu(match.number[0])))
		open_report(parser, line, KTI_PANIC, book);
	parser->now.stage = MESSAGE;
	parser->now.is_proved = true;
	parser->now.headline = panic->message;
	panic->message = NULL;
	panic->kind = KTI_PANIC;
	panic->cpu = kti_logged_cpu(match.number[0]);
	return at;
}

static void end_message(struct parser *parser)
{
	if (parser->now.headline)
		kti_pending_say(&parser->pending, &(struct kti_text_line){ 0 },
				parser->now.headline);
	parser->now.stage = DONE;
}

/* "[<PC>] [R|S|F] [FILE#]NAME+OFFSET/SIZE [(PC)|(LR)]". R is the pc, F a frame, and S a guess. */
static void add_frame(struct parser *parser, uint64_t pc, const char *text)
{
	struct kti_stack *stack = &parser->pending.report.panic.stack;
	struct kti_frame frame = { .pc = pc, .has_pc = true };
	char mark = (char)(text[0] && text[1] == ' ' ? text[0] : '\0');
	struct kti_match match;

	frame.interrupted = !stack->frames.count && mark != 'S' && mark != 'F';
	text = strchr(text, '#') ? strchr(text, '#') + 1 : text + (mark ? 2 : 0);
	if (kti_match(text, "%n+%x/%x", &match) || (kti_match(text, "%n", &match) && *text > '9' &&
						    strspn(text, "0123456789abcdef") < 8)) {
		frame.function = kti_word_copy(&parser->pending.arena, match.word[0]);
		frame.offset = strchr(text, '+') ? match.number[0] : 0;
		frame.has_offset = true;
	}

	const struct kti_frame *last = stack->frames.count ? KTI_LAST(&stack->frames) : NULL;
	bool is_link = strstr(text, "(LR)");

	/* A function that has made a call finds itself in the link register, and one that has a
	 * frame has its caller there too. The word at the top of the stack counts only after a wild
	 * jump. */
	if (is_link && last && last->function && frame.function &&
	    !strcmp(last->function, frame.function))
		return;
	if (last && ((parser->now.has_link && last->pc == pc) ||
		     (mark == 'F' && parser->now.has_guess && stack->frames.count == 2 &&
		      stack->frames.items->function)))
		stack->frames.count--;
	parser->now.has_link = is_link;
	parser->now.has_guess = mark == 'S';
	kti_pending_add_frame(&parser->pending, frame);
}

static bool take_state(struct parser *parser, const char *text)
{
	struct kti_pending *pending = &parser->pending;
	struct kti_match match;

	if (kti_match(text, "CPU: %d%$", &match))
		pending->report.panic.cpu = kti_logged_cpu(match.number[0]);
	if (kti_match_within(text, "CONTEXT: %s(%n)", &match))
		pending->report.panic.name = kti_word_copy(&pending->arena, match.word[1]);
	return kti_logged_registers(&pending->report, text, &pending->arena);
}

static bool take_body(struct parser *parser, const struct kti_text_line *line)
{
	static const char *const sequels[] = { "****", "Pagetable walk", "Reboot in",
					       "Manual reset", NULL };
	const char *text = own_text(line->text);
	struct kti_match match;

	if (parser->now.stage == MESSAGE) {
		if (kti_starts_with_any(text, sequels))
			end_message(parser);
		else
			kti_pending_say(&parser->pending, line, text);
		return true;
	}
	if (kti_match(text, "[<%x>] ", &match)) {
		if (parser->now.stage == TRACE && !line->is_unended)
			add_frame(parser, match.number[0], match.rest);
		return true;
	}
	if (parser->now.stage == TRACE && kti_starts_with_any(text, sequels))
		parser->now.stage = TRACE_OVER;
	if (parser->now.stage == REGISTERS && !line->is_unended && take_state(parser, text))
		return true;
	return kti_match(text, "RIP: %x:[<", &match) && !strstr(text, "RSP");
}

static const char *take_title(struct parser *parser, const struct kti_text_line *line,
			      struct kti_logbook *book)
{
	struct kti_match match;
	const char *at;

	if ((at = kti_match_within(line->text, "*** Dumping %n", &match))) {
		open_report(parser, line, KTI_WARNING, book);
		parser->now.was_asked_for = true;
		return at;
	}
	return (at = take_headline(parser, line, book)) || (at = take_dump(parser, line, book)) ||
			       (at = take_trace_title(parser, line, book))
		       ? at
		       : take_panic(parser, line, book);
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;
	struct kti_pending *pending = &parser->pending;
	const char *start = NULL;
	struct kti_match match;

	if (line->has_sign && kti_match_within(line->text, "Xen version %s (%s@", &match)) {
		if (parser->now.stage == REGISTERS || parser->now.stage == MESSAGE ||
		    (parser->now.stage == TRACE && pending->report.panic.kind == KTI_PANIC))
			kti_pending_damage(pending, kti_cut_by_reset);
		close_report(parser, book);
		book->boot++;
		snprintf(parser->release, sizeof(parser->release), "%.*s", (int)match.word->len,
			 match.word->at);
		return NULL;
	}
	if (line->number - pending->report.last_line > QUIET_LINES)
		close_report(parser, book);
	if (line->has_sign && !(pending->is_open && parser->now.stage == MESSAGE))
		start = take_title(parser, line, book);
	if (start ? parser->now.is_proved : pending->is_open && take_body(parser, line))
		kti_pending_claim(pending, line, book);
	if (pending->is_open && parser->now.stage == DONE) {
		close_report(parser, book);
		book->boot += pending->report.panic.kind == KTI_PANIC;
	}
	return start;
}

static void end(void *state, struct kti_logbook *book)
{
	static const char *const outermost[] = { "idle_loop",         "lstar_enter",
						 "__high_start",      "vmx_asm_vmexit_handler",
						 "svm_asm_do_resume", "guest_sync_slowpath",
						 "primary_switched",  NULL };
	struct parser *parser = state;
	const struct kti_stack *stack = &parser->pending.report.panic.stack;

	if (parser->now.stage == MESSAGE) {
		kti_pending_damage(&parser->pending,
				   "the log ends in its message, which may be cut");
		end_message(parser);
	} else if (parser->now.stage < TRACE_OVER &&
		   !(stack->frames.count &&
		     kti_name_in(KTI_LAST(&stack->frames)->function, outermost))) {
		kti_pending_damage(&parser->pending, kti_trace_may_be_cut);
	}
	close_report(parser, book);
	kti_arena_free(&parser->pending.arena);
}

const struct kti_log_dialect kti_xen_dialect = {
	.size = sizeof(struct parser),
	.signs = (const char *const[]){ "Xen ", "Xen-", "' failed at ", "Panic on CPU",
					"Unexpected Trap", "Watchdog timer detects", "DOUBLE FAULT",
					"Early fatal", "crashed on cpu",
					"0 crashed: ", "* Dumping ", NULL },
	.take = take,
	.is_open = kti_pending_is_open,
	.end = end,
};
