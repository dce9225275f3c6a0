/* illumos and Solaris: the console, syslog, and what mdb and fmdump print of a dump. */
#include <stdio.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/arch/marks.h"
#include "inspect/logs/pending.h"
#include "inspect/logs/scan.h"

#define QUIET_LINES 200

struct parser {
	struct kti_pending pending;
	char release[64]; /* from the boot's banner */
	struct progress {
		bool awaits_message, is_proved;
		bool is_in_debugger; /* mdb's answers come in any order, and repeat each other */
		bool takes_frames, is_whole;
		const char *previous; /* the last line that was only a name and a colon */
	} now;
};

static void close_report(struct parser *parser, struct kti_logbook *book)
{
	parser->pending.is_open &= parser->now.is_proved;
	kti_pending_finish(&parser->pending, book);
}

static void open_report(struct parser *parser, const struct kti_text_line *line,
			struct kti_logbook *book)
{
	close_report(parser, book);
	kti_pending_begin(&parser->pending, book, line, "illumos", parser->release);
	parser->now = (struct progress){ .takes_frames = true };
}

/* Without syslog's "HOST MODULE: [ID NUMBER FACILITY]", or the line breaks that it has escaped. */
static const char *own_text(const char *text)
{
	static const char *const breaks[] = { " #012", " #015", " ^M", NULL };
	struct kti_match match;

	if (kti_match_within(text, "[ID %d %n] ", &match))
		text = match.rest;
	while (kti_match_any(text, breaks, &match))
		text = match.rest;
	return kti_skip_spaces(text);
}

static void find_host(struct parser *parser, const char *text)
{
	static const char *const forms[] = { " %s %n: [ID", " %s ^Mpanic", NULL };
	struct kti_match match;

	if (kti_match_any(text, forms, &match) && !parser->pending.report.hostname &&
	    match.word->len && !memchr(match.word->at, ' ', match.word->len))
		parser->pending.report.hostname =
			kti_word_copy(&parser->pending.arena, match.word[0]);
}

static void take_message(struct parser *parser, const struct kti_text_line *line, const char *text)
{
	parser->now.is_proved = true;
	parser->now.awaits_message = !*text;
	if (!parser->pending.report.panic.message)
		kti_pending_say(&parser->pending, line, text);
}

static const char *take_headline(struct parser *parser, const struct kti_text_line *line,
				 struct kti_logbook *book)
{
	const char *at = strstr(line->text, "panic[cpu");
	struct kti_match match;

	/* A paste can begin at the message. */
	if (!at && !parser->pending.is_open && !strstr(line->text, "panic") &&
	    (at = strstr(line->text, "BAD TRAP: type="))) {
		open_report(parser, line, book);
		take_message(parser, line, at);
		return at;
	}
	if (!at || !kti_match(at, "panic[cpu%d]/thread=%x: ", &match))
		return NULL;
	if (!parser->pending.is_open || !parser->now.is_in_debugger)
		open_report(parser, line, book);
	parser->now.takes_frames = !parser->pending.report.panic.stack.frames.count;
	parser->pending.report.panic.cpu = kti_logged_cpu(match.number[0]);
	find_host(parser, line->text);
	take_message(parser, line, match.rest);
	return at;
}

/* "[MODULE:]NAME[+OFFSET] (" or "PC (" from the kernel, and "[MODULE`]NAME[+0xOFFSET](" from mdb.
 */
static bool take_place(struct parser *parser, const char *text)
{
	static const char *const modules[] = { "%n:%n", "%n`%n", NULL };
	static const char *const traps[] = { "cmntrap*", "_cmntrap", "ktl0", NULL };
	static const char *const outermost[] = { "thread_start",   "sys_syscall*",
						 "_sys_sysenter*", "sys_call",
						 "brand_sys_*",    "syscall_trap*",
						 "_locore_start",  NULL };
	struct kti_stack *stack = &parser->pending.report.panic.stack;
	struct kti_frame frame = { 0 };
	struct kti_match match;

	if (kti_match_any(text, modules, &match)) {
		if (!kti_word_in(match.word[0], (const char *[]){ "unix", "genunix", NULL }))
			frame.module = kti_word_copy(&parser->pending.arena, match.word[0]);
		text = match.word[1].at;
	}
	if (kti_match(text, "%x (", &match) && (*text <= '9' || match.rest - text > 8)) {
		frame.pc = match.number[0];
		frame.has_pc = true;
	} else if (kti_match(text, "%n+%x (", &match) || kti_match(text, "%n(", &match)) {
		frame.function = kti_word_copy(&parser->pending.arena, match.word[0]);
		frame.offset = text[match.word->len] == '+' ? match.number[0] : 0;
		frame.has_offset = true;
	} else {
		return false;
	}
	if (!parser->now.takes_frames)
		return true;
	frame.interrupted =
		stack->frames.count && kti_name_in(KTI_LAST(&stack->frames)->function, traps);
	if (frame.interrupted && !stack->own_from && parser->pending.report.panic.message &&
	    kti_after(parser->pending.report.panic.message, "BAD TRAP"))
		stack->own_from = stack->frames.count;
	parser->now.is_whole = kti_name_in(frame.function, outermost);
	kti_pending_add_frame(&parser->pending, frame);
	return true;
}

static bool take_frame(struct parser *parser, const char *text)
{
	struct kti_match match;

	if (kti_match(text, "%x ", &match) && match.rest - text > 8 && match.rest[-1] == ' ')
		return take_place(parser, match.rest);
	return parser->now.is_in_debugger && take_place(parser, text);
}

static const char *take_debugger(struct parser *parser, const struct kti_text_line *line,
				 struct kti_logbook *book)
{
	static const char *const starts[] = { "debugging crash dump ",
					      "panic message:",
					      "panicstr =",
					      "$C%$",
					      "$c%$",
					      "::stack%$",
					      NULL };
	struct kti_pending *pending = &parser->pending;
	struct kti_match match;
	const char *at = NULL;

	for (size_t i = 0; starts[i] && !at; i++)
		at = kti_match_within(line->text, starts[i], &match);
	if (!at)
		return NULL;

	bool is_message = *at == 'p', is_status = *at == 'd';

	/* A second panic message belongs to another dump. */
	if (!pending->is_open || !parser->now.is_in_debugger ||
	    (pending->report.panic.message &&
	     (is_status ? pending->report.hostname != NULL
			: is_message && !strstr(at, pending->report.panic.message)))) {
		open_report(parser, line, book);
		pending->report.boot = ++book->boot;
	}
	parser->now.is_in_debugger = true;
	parser->now.takes_frames = !pending->report.panic.stack.frames.count;
	parser->now.is_whole = is_message || is_status || !parser->now.takes_frames;
	if (is_message)
		take_message(parser, line, kti_skip_spaces(match.rest));
	else if (is_status && kti_match_within(at, "from %s", &match))
		pending->report.hostname = kti_word_copy(&pending->arena, match.word[0]);
	/* mdb's prompt is no prefix of the lines that follow. */
	return at - line->text >= 2 && at[-2] == '>' ? at - 2 : at;
}

static bool take_fact(struct parser *parser, const char *text)
{
	struct kti_logged *report = &parser->pending.report;
	struct kti_arena *arena = &parser->pending.arena;
	struct kti_match match;

	if (kti_match(text, "pid=%d, pc=", &match)) {
		report->pid = (int64_t)match.number[0];
	} else if (kti_match(text, "operating system: %s %s (", &match)) {
		report->release = kti_word_copy(arena, match.word[1]);
	} else if (kti_match(text, "cpu %d%$", &match) && parser->now.is_in_debugger) {
		report->panic.cpu = kti_logged_cpu(match.number[0]);
	} else if (kti_match(text, "panicstack = ", &match)) {
		for (text = match.rest; take_place(parser, text) && (text = strstr(text, "| "));)
			text += 2;
		parser->now.is_whole = true;
	} else if (*text == '#' && parser->now.previous && !report->panic.name) {
		report->panic.name =
			parser->now.previous; /* "NAME:" comes before "#pf Page fault" */
	} else if (kti_match(text, "%s:%$", &match) && !strchr(text, ' ')) {
		parser->now.previous = kti_word_copy(arena, match.word[0]);
	} else if (!report->panic.stack.frames.count && kti_logged_registers(report, text, arena)) {
		kti_mark_arch(&report->arch, kti_illumos_marks, text);
	} else {
		return false;
	}
	return true;
}

static bool take_body(struct parser *parser, const struct kti_text_line *line,
		      struct kti_logbook *book)
{
	static const char *const sequels[] = { "syncing file systems",     "dumping to ",
					       "skipping system dump",     "rebooting...",
					       "panic: entering debugger", NULL };
	const char *text = own_text(line->text);

	find_host(parser, line->text);
	if (parser->now.awaits_message) {
		take_message(parser, line, text);
	} else if (kti_starts_with_any(text, sequels)) {
		parser->now.is_whole = true;
		parser->now.takes_frames = false;
		if (!parser->now.is_in_debugger && *text == 'r') {
			close_report(parser, book);
			book->boot++;
		}
	} else {
		return take_frame(parser, text) || (!line->is_unended && take_fact(parser, text));
	}
	return true;
}

/* savecore logs the last boot's panic message, which counts if the log lacks that panic. */
static bool take_recollection(struct parser *parser, const struct kti_text_line *line,
			      struct kti_logbook *book)
{
	struct kti_match match;

	if (!kti_match_within(line->text, "[ID %d %n] reboot after panic: ", &match))
		return false;
	close_report(parser, book);
	if (!book->reports.count) {
		open_report(parser, line, book);
		find_host(parser, line->text);
		take_message(parser, line, match.rest);
		parser->now.is_whole = true;
	}
	return true;
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;
	struct kti_pending *pending = &parser->pending;
	const char *start = NULL;
	struct kti_match match;

	if (line->number - pending->report.last_line > QUIET_LINES)
		close_report(parser, book);
	if (line->has_sign && kti_match_within(line->text, "Release 5.%d Version %s ", &match) &&
	    !(pending->is_open && parser->now.is_in_debugger)) {
		if (!parser->now.is_whole)
			kti_pending_damage(pending, kti_cut_by_reset);
		close_report(parser, book);
		book->boot++;
		snprintf(parser->release, sizeof(parser->release), "%.*s", (int)match.word->len,
			 match.word->at);
	} else if ((line->has_sign && ((start = take_headline(parser, line, book)) ||
				       (start = take_debugger(parser, line, book)) ||
				       take_recollection(parser, line, book))) ||
		   (pending->is_open && take_body(parser, line, book) && parser->now.is_proved)) {
		kti_pending_claim(pending, line, book);
	}
	/* syslog's prefix is known, and names the host. */
	return strstr(line->text, "[ID ") || strstr(line->text, "^Mpanic") ? NULL : start;
}

static void end(void *state, struct kti_logbook *book)
{
	struct parser *parser = state;

	if (!parser->now.is_whole)
		kti_pending_damage(&parser->pending, kti_trace_may_be_cut);
	close_report(parser, book);
	kti_arena_free(&parser->pending.arena);
}

const struct kti_log_dialect kti_illumos_dialect = {
	.size = sizeof(struct parser),
	.signs = (const char *const[]){ "panic[cpu", "BAD TRAP: ", "panic message:", "panicstr",
					"debugging crash", "> $C", "> $c", "::stack",
					"] reboot after", "SunOS Release", NULL },
	.take = take,
	.is_open = kti_pending_is_open,
	.end = end,
};
