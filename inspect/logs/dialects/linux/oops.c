/* Tells which report each line belongs to. Other CPUs' lines can come anywhere in one. */
#include "inspect/logs/dialects/linux/oops.h"

#include <stdio.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/dialects/linux/cause.h"
#include "inspect/logs/dialects/linux/context.h"
#include "inspect/logs/dialects/linux/pool.h"

/* How many unrelated lines end a report. */
#define QUIET_LINES 200
#define QUIET_LINES_IN_LONG_HEAD 4000
#define QUIET_LINES_AFTER_TRACE 100
#define MAX_LINES 20000
#define NEAR_REPORTS 4

struct parser {
	struct kti_draft_pool pool;
	struct kti_oops_context context;
	struct kti_arena unended;
	size_t last_ended; /* the number of the latest line that had its newline */
	bool is_under_rule, is_unended;
};

/* The panic that a machine check ends in has no trace, and takes the check's CPU and place. */
static void make_panic(struct kti_draft *draft, const struct kti_text_line *line,
		       const struct kti_headline *headline)
{
	struct kti_logged *report = &draft->report;

	report->panic.message = kti_arena_format(&draft->arena, "%s [%s]",
						 kti_word_copy(&draft->arena, headline->message),
						 report->panic.message);
	report->panic.kind = KTI_PANIC;
	report->last_line = line->number;
	draft->is_proved = true;
}

static void begin(struct parser *parser, const struct kti_text_line *line,
		  const struct kti_headline *headline, struct kti_logbook *book)
{
	struct kti_draft *draft = kti_pool_current(&parser->pool, line->writer);
	struct kti_draft *waiting = kti_pool_find(&parser->pool, line->writer, true);
	struct kti_headline own = *headline;

	if (draft && draft->flags & KTI_MACHINE_CHECK && draft->report.panic.kind != KTI_PANIC) {
		if (headline->kind == KTI_PANIC && draft->is_proved && !draft->is_stale) {
			make_panic(draft, line, headline);
			return;
		}
		/* Of the banks that report one check, the worst is the last. */
		draft->is_proved &= !(headline->flags & KTI_MACHINE_CHECK) || draft->is_stale;
	}
	if (draft && headline->flags & KTI_AFTER_ITS_TRACE && !draft->report.panic.message)
		draft->stage = KTI_CLOSED;
	if (headline->flags & KTI_AFTER_ITS_MESSAGE &&
	    kti_oops_line_before(&parser->context, line)) {
		own.message =
			(struct kti_word){ parser->context.before, strlen(parser->context.before) };
		headline = &own;
	}
	if (waiting && waiting->flags & KTI_EXPLAINS && headline->flags & KTI_IS_HEADER &&
	    !(draft && draft->flags & KTI_EXPLAINS))
		draft = kti_pool_resume(&parser->pool, waiting, line, book);
	/* Of two CPUs that fault at once, the first to say so is the first to go on. */
	if (draft && draft->stage == KTI_HEAD && draft->flags & KTI_EXPLAINS &&
	    draft->report.panic.kind == headline->kind &&
	    headline->flags & (KTI_EXPLAINS | KTI_IS_HEADER)) {
		if (headline->flags & KTI_IS_HEADER) {
			draft->flags &= ~(unsigned)KTI_EXPLAINS;
			draft->is_proved = true;
			draft->report.last_line = line->number;
		}
		return;
	}
	/* x86 prints an oops's registers again after its end. */
	if (draft && draft->stage && !draft->report.panic.message &&
	    draft->report.panic.stack.frames.count &&
	    strstr(headline->message.at, "Fatal exception"))
		draft->is_proved = true;
	draft = kti_pool_open(&parser->pool, line, headline, book);
	draft->is_proved =
		!line->is_doubtful && (!(headline->flags & KTI_NEEDS_PROOF) ||
				       (line->is_kernels && headline->kind != KTI_OOPS &&
					!(headline->flags & KTI_AFTER_A_RULE) &&
					headline->message.at == kti_skip_spaces(line->text)));
	kti_draft_take_headline(draft);
}

/* Rust prints where it panicked, and why on the next line. */
static bool take_rest_of_message(struct kti_draft *draft, const struct kti_text_line *line)
{
	struct kti_logged *report = &draft->report;
	const char *text = kti_skip_spaces(line->text);

	if (!(draft->flags & KTI_GOES_ON))
		return false;
	draft->flags &= ~(unsigned)KTI_GOES_ON;
	if (strchr(report->panic.message, '\0')[-1] != ':' || kti_oops_is_rule(text) ||
	    kti_after(text, "kernel BUG at"))
		return false;
	report->panic.message =
		kti_arena_format(&draft->arena, "%s %.800s", report->panic.message, text);
	if (line->is_unended)
		report->damage = kti_line_may_be_cut;
	return true;
}

/* The lines that end an oops or a panic. */
static bool take_end(struct parser *parser, struct kti_draft *draft,
		     const struct kti_text_line *line, struct kti_logbook *book)
{
	const char *text = kti_skip_spaces(line->text), *panic = strstr(text, "end Kernel panic");
	struct kti_match match = { 0 };

	if (kti_after(text, "---[ end trace")) {
		if (draft && draft->report.panic.kind != KTI_PANIC) {
			draft->is_proved |= draft->report.panic.stack.frames.count > 0;
			draft->report.has_end = true;
			draft->report.last_line = line->number;
			draft->last_ns = line->time_ns;
			kti_pool_close(draft, book);
		}
	} else if (kti_match(text, "Kernel Offset: 0x%x from", &match) ||
		   kti_match(text, "Kernel Offset: disabled", &match)) {
		struct kti_logged boot = { .boot = book->boot, .load_offset = match.number[0] };

		/* Only a panic prints "Kernel Offset", so a lone one ends a panic whose beginning
		 * is lost. */
		if (!draft && !book->reports.count && !line->is_doubtful) {
			draft = kti_pool_open(&parser->pool, line, NULL, book);
			draft->report.panic.kind = KTI_PANIC;
			draft->is_proved = true;
		}
		if (draft) {
			draft->report.load_offset = boot.load_offset;
			draft->report.has_load_offset = true;
			draft->stage = KTI_TAIL;
		} else {
			kti_oops_share_load_offset(book, &boot);
		}
	} else if (panic && panic - text >= 2 && panic[-2] == '[') {
		const struct kti_logged *last =
			book->reports.count ? KTI_LAST(&book->reports) : NULL;
		const char *end = strstr(panic, " ]---");
		bool has_panic = last && last->boot == book->boot && last->panic.kind == KTI_PANIC;

		if (!draft && !has_panic && !book->dropped && line->has_sign)
			draft = kti_pool_open(&parser->pool, line, NULL, book);
		/* The closing line repeats the message, which the log may have lost. If it has
		 * not, a trace with no headline is another CPU's. */
		if (draft && !draft->report.panic.message && !line->is_doubtful &&
		    !(has_panic && last->panic.message && last->panic.stack.frames.count &&
		      !last->has_load_offset)) {
			panic += strlen("end ");
			draft->report.panic.message = kti_arena_text(
				&draft->arena, panic, end ? (size_t)(end - panic) : SIZE_MAX);
			draft->report.panic.kind = KTI_PANIC;
			if (draft->has_thread)
				draft->report.damage =
					line->is_unended && !end ? kti_line_may_be_cut : NULL;
			draft->is_proved = true;
		}
		kti_pool_close_all(&parser->pool, book);
	} else {
		return false;
	}
	return true;
}

static bool has_lapsed(const struct kti_draft *draft, const struct kti_text_line *line)
{
	size_t quiet = line->number - draft->report.last_line;

	if (line->number - draft->report.line > MAX_LINES)
		return true;
	if (draft->stage == KTI_HEAD && draft->flags & KTI_LONG_HEAD)
		return quiet > QUIET_LINES_IN_LONG_HEAD;
	return quiet > (draft->stage == KTI_TAIL ? QUIET_LINES_AFTER_TRACE : QUIET_LINES);
}

/* RCU may show its own starved thread first, which is not at fault. */
static bool has_rcus_own_trace(const struct kti_draft *draft)
{
	return draft->stage > KTI_HEAD && draft->flags & KTI_FROM_TIMER && !draft->has_thread &&
	       kti_draft_has_frame(draft, "rcu_gp_kthread");
}

/* The draft that the line belongs to, if any. */
static struct kti_draft *choose_draft(struct parser *parser, const struct kti_text_line *line,
				      struct kti_logbook *book)
{
	for (struct kti_draft *draft = parser->pool.drafts;
	     draft < parser->pool.drafts + KTI_MAX_OPEN; draft++) {
		if (draft->stage && has_lapsed(draft, line))
			kti_pool_close(draft, book);
		if (draft->stage && strstr(line->text, "NMI backtrace for") &&
		    has_rcus_own_trace(draft)) {
			draft->report.panic.stack.frames.count = 0;
			draft->stage = KTI_HEAD;
			draft->wants_registers = true;
		}
		/* One CPU reports a stall, and the stalled one prints its own trace. */
		if (draft->stage == KTI_HEAD && draft->flags & KTI_FROM_TIMER &&
		    !draft->has_thread && strstr(line->text, "NMI backtrace for") &&
		    !kti_pool_current(&parser->pool, line->writer))
			draft->writer = line->writer;
	}

	struct kti_draft *draft = kti_pool_current(&parser->pool, line->writer);

	if (!draft || line->time_ns < 0)
		return draft;
	draft->is_stale = draft->last_ns >= 0 && line->time_ns - draft->last_ns > KTI_QUIET_NS;
	return draft->is_stale ? NULL : draft;
}

static bool is_cut(const struct kti_draft *draft)
{
	return draft->report.panic.kind != KTI_STALL && !kti_draft_is_at_outermost(draft) &&
	       (kti_draft_is_unfinished(draft) ||
		(draft->stage == KTI_HEAD && draft->report.panic.kind == KTI_OOPS) ||
		(draft->stage == KTI_TRACE && draft->has_marks));
}

static void note_reset(struct parser *parser)
{
	for (struct kti_draft *draft = parser->pool.drafts;
	     draft < parser->pool.drafts + KTI_MAX_OPEN; draft++)
		if (draft->stage && !draft->report.damage && !draft->is_waiting &&
		    (is_cut(draft) ||
		     (draft->stage == KTI_TRACE && kti_panic_is_fatal(&draft->report.panic) &&
		      !kti_draft_is_at_outermost(draft))))
			draft->report.damage = kti_cut_by_reset;
}

static bool take_boot(struct parser *parser, const struct kti_text_line *line,
		      struct kti_logbook *book)
{
	static const char *const journal[] = { "-- Boot %s --%$", "-- Reboot --%$", NULL };
	struct kti_word release = { "", 0 };
	struct kti_match match;

	if (strstr(line->text, "ommand line: ") && strstr(line->text, "elfcorehdr="))
		parser->pool.is_kdumps = true;
	if (kti_match_within(line->text, "Linux version %s (", &match) && !line->is_doubtful)
		release = match.word[0];
	else if (!kti_match_any(kti_skip_spaces(line->text), journal, &match))
		return false;
	note_reset(parser);
	kti_pool_close_all(&parser->pool, book);
	book->boot++;
	parser->pool.last_ns = 0;
	parser->pool.is_kdumps = false;
	parser->context = (struct kti_oops_context){ 0 };
	snprintf(parser->pool.release, sizeof(parser->pool.release), "%.*s", (int)release.len,
		 release.at);
	return true;
}

/* Another task's trace follows, or one whose headline is lost or unknown. */
static struct kti_draft *open_headless(struct parser *parser, const struct kti_text_line *line,
				       const char *text, struct kti_logbook *book)
{
	struct kti_draft *draft = kti_pool_open(&parser->pool, line, NULL, book);

	draft->stands_alone = kti_oops_stands_alone(&parser->context, line);
	if (kti_oops_names_thread(text) && kti_oops_has_own_words(&parser->context, line))
		draft->line_before = kti_arena_format(&draft->arena, "%s", parser->context.before);
	return draft;
}

/* The line without a last word that a pager or the end of the file may have cut. */
static const char *sure_part(struct parser *parser, const char *text, bool is_chopped,
			     bool is_unended)
{
	if (!is_chopped && !is_unended)
		return text;
	kti_arena_reset(&parser->unended);
	/* A list of modules shows for itself where it is chopped. */
	if (is_chopped && !strpbrk(kti_after(text, "Modules linked in:") ? "" : text, ":+[="))
		return text;
	return kti_oops_sure_part(kti_arena_text(&parser->unended, text, strlen(text) - is_chopped),
				  &parser->unended);
}

static void note_chop(struct kti_draft *draft, const char *text, bool is_headline)
{
	bool is_in_trace =
		draft->stage == KTI_TRACE && !strstr(text, ": ") &&
		(*text == '[' || !strchr(text, ' ') || (*text != '?' && strstr(text, "+0x")));
	bool is_fault = draft->stage == KTI_HEAD &&
			kti_starts_with_any(text, (const char *[]){ "RIP: 0010", "pc : ", NULL });

	if ((is_headline || is_in_trace || is_fault) && !draft->report.damage)
		draft->report.damage =
			"a pager has chopped its lines; save the log with --no-pager";
}

static const char *take_line(struct parser *parser, const struct kti_text_line *line,
			     struct kti_logbook *book)
{
	struct kti_draft *draft = choose_draft(parser, line, book);
	const char *text = kti_skip_spaces(line->text), *start = NULL;
	bool is_chopped = kti_oops_is_chopped(text, line->is_kernels);
	const char *sure = sure_part(parser, text, is_chopped, line->is_unended);
	bool is_part =
		draft && (take_rest_of_message(draft, line) || kti_draft_take_frames(draft, sure));
	struct kti_headline headline;

	if (!is_part && line->has_sign) {
		if (take_end(parser, draft, line, book) || take_boot(parser, line, book))
			return NULL;
		if (kti_oops_headline(text, parser->is_under_rule, &headline)) {
			begin(parser, line, &headline, book);
			draft = kti_pool_current(&parser->pool, line->writer);
			kti_listing_take_header(&draft->listing, text);
			if (is_chopped && draft->report.line == line->number)
				note_chop(draft, text, true);
			parser->context.has_panicked |=
				headline.kind == KTI_PANIC && draft->is_proved;
			kti_oops_note_report(&parser->context, line);
			return headline.message.at;
		}
		draft = kti_pool_owner_of_thread(&parser->pool, draft, line, book);
		if (draft ? draft->stage > KTI_HEAD && !draft->cut_in &&
				    (draft->has_thread || !draft->report.panic.message) &&
				    draft->report.damage != kti_oops_mixed &&
				    kti_oops_names_thread(text)
			  : (start = kti_oops_find_body(&parser->context, sure,
							&parser->pool.scratch)) != NULL) {
			size_t skipped = start ? (size_t)(start - sure) : 0;

			sure += skipped;
			start = skipped ? text + skipped : NULL;
			draft = open_headless(parser, line, sure, book);
			is_part = kti_draft_take_frames(draft, sure);
		}
	}
	if (draft && is_chopped)
		note_chop(draft, text, false);
	if (draft && (is_part || kti_draft_take_body(draft, sure, text > line->text))) {
		draft->is_stale = false;
		draft->report.last_line = line->number;
		draft->last_ns = line->time_ns;
		if (draft->is_proved || draft->stage > KTI_HEAD)
			kti_oops_note_report(&parser->context, line);
		if (draft->stage > KTI_HEAD)
			book->claimed_line = line->number;
	} else {
		/* A log that has wrapped can begin within a listing of every task. */
		if (draft && !draft->has_thread && line->number == draft->report.last_line + 1 &&
		    kti_oops_lists_task(text))
			draft->stands_alone = false;
		kti_oops_note_other(&parser->context, line);
	}
	return start;
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;
	const char *start = take_line(parser, line, book);

	parser->is_under_rule = kti_oops_is_rule(kti_skip_spaces(line->text));
	parser->is_unended = line->is_unended;
	parser->last_ended = line->is_unended ? parser->last_ended : line->number;
	return start;
}

static bool is_open(const void *state)
{
	const struct parser *parser = state;

	for (size_t i = 0; i < KTI_MAX_OPEN; i++)
		if (parser->pool.drafts[i].stage)
			return true;
	return parser->is_under_rule;
}

/* Many traces have no closing line, so only their last frame can show that they are whole. */
static bool may_be_cut(const struct parser *parser, const struct kti_draft *draft)
{
	/* A quiet console names hung tasks and leaves out their traces. */
	if (draft->stage == KTI_HEAD && kti_oops_is_hung_task(&draft->report))
		return draft->report.last_line >= parser->last_ended;
	if (draft->stage == KTI_HEAD && draft->flags & KTI_MACHINE_CHECK)
		return draft->report.panic.kind != KTI_PANIC;
	return has_rcus_own_trace(draft) ||
	       (draft->stage != KTI_TAIL && !kti_draft_is_at_outermost(draft));
}

static bool is_quotation_of(const struct kti_logged *quotation, const struct kti_logged *report)
{
	const struct kti_panic *part = &quotation->panic, *whole = &report->panic;

	return part->message && !part->name && part->stack.frames.count <= 1 && whole->message &&
	       whole->name && whole->stack.frames.count > 1 &&
	       (part->time_ns == whole->time_ns || part->time_ns < 0) && part->kind != KTI_PANIC &&
	       !strcmp(part->message, whole->message);
}

/* People repeat a report's first line in what they write about it. */
static void drop_quotations(struct kti_logbook *book)
{
	struct kti_logged *reports = book->reports.items;
	size_t count = book->reports.count, kept = 0;

	for (size_t i = 0; i < count; i++) {
		/* A lone Kernel Offset must not pass for the crash beside a real report. */
		bool is_quotation = count > 1 && reports[i].panic.kind == KTI_PANIC &&
				    !reports[i].panic.message &&
				    !reports[i].panic.stack.frames.count;

		for (size_t j = kept - KTI_MIN(kept, NEAR_REPORTS); j < kept; j++)
			is_quotation |= is_quotation_of(&reports[i], &reports[j]);
		for (size_t j = i + 1; j < count && j <= i + NEAR_REPORTS; j++)
			is_quotation |= is_quotation_of(&reports[i], &reports[j]);
		if (!is_quotation ||
		    (i + 1 < count && reports[i + 1].cause_line == reports[i].line))
			reports[kept++] = reports[i];
	}
	book->reports.count = kept;
}

static void finish(struct parser *parser, struct kti_logbook *book)
{
	for (struct kti_draft *draft = parser->pool.drafts;
	     draft < parser->pool.drafts + KTI_MAX_OPEN; draft++)
		if (draft->stage && !draft->report.damage && is_cut(draft))
			draft->report.damage = kti_trace_is_cut;
	kti_pool_close_all(&parser->pool, book);
	drop_quotations(book);
	kti_oops_mark_survived(book);
	for (size_t i = 0; i < KTI_MAX_OPEN; i++)
		kti_arena_free(&parser->pool.drafts[i].arena);
	kti_arena_free(&parser->pool.scratch);
	kti_arena_free(&parser->unended);
}

/* Unlike a core's log, a text can have been cut anywhere. */
static void end(void *state, struct kti_logbook *book)
{
	struct parser *parser = state;

	for (struct kti_draft *draft = parser->pool.drafts;
	     draft < parser->pool.drafts + KTI_MAX_OPEN; draft++) {
		struct kti_logged *report = &draft->report;

		if (!draft->stage || draft->is_stale || draft->is_waiting)
			continue;
		report->may_lack_modules |= draft->in_modules;
		if (report->damage || is_cut(draft))
			continue;
		if (may_be_cut(parser, draft))
			report->damage = kti_trace_may_be_cut;
		else if (draft->in_modules && parser->is_unended)
			report->damage = kti_line_may_be_cut;
	}
	finish(parser, book);
}

const struct kti_log_dialect kti_linux_dialect = {
	.size = sizeof(struct parser),
	.signs = (const char *const[]){ "Kernel panic",
					"Kernel Offset",
					"BUG: ",
					"BUG at",
					"WARNING: ",
					"INFO: task",
					"INFO: rcu",
					"INFO: try",
					"[ INFO: ",
					"UBSAN: ",
					"PANIC: ",
					"Unable to handle",
					"Unhandled fault",
					"Bad mode",
					"Badness",
					"allocation failure",
					"Insufficient stack",
					"Kernel stack overflow",
					"LOCKUP",
					"Oops",
					"[#1",
					"[#2",
					"[#3",
					"[#4",
					"[#5",
					"[#6",
					"[#7",
					"[#8",
					"[#9",
					"+0x",
					"omm: ",
					"RIP: ",
					">] ",
					"---[ end",
					"==========",
					"Linux version",
					"-- Boot ",
					"-- Reboot",
					"ainted): ",
					"(Tainted: ",
					"PANIC at",
					"ASSERTION(",
					") LBUG",
					"SPL PANIC",
					"rust_kernel: ",
					": Code=",
					" (code ",
					"Machine Check",
					"oom-killer",
					"elfcorehdr=",
					"nobody cared",
					"unchecked MSR",
					"unreferenced object",
					"Call Trace",
					"Call trace",
					"Backtrace:",
					"<TASK>",
					" state:",
					"NMI backtrace",
					"sysrq: ",
					"SysRq : ",
					NULL },
	.wants_line_before = true,
	.take = take,
	.is_open = is_open,
	.end = end,
};

/* ---- For a core */

bool kti_oops_is_panic(const struct kti_panic *panic)
{
	return panic->message && panic->kind == KTI_PANIC;
}

void kti_oops_parse(const kti_lines *lines, struct kti_arena *arena, kti_panics *found)
{
	struct kti_logbook book = { .arena = arena };
	struct parser parser = { 0 };
	struct kti_arena scratch = { 0 };
	size_t number = 0;

	KTI_EACH(line, lines) {
		char *rest =
			line->from_user ? NULL : kti_arena_text(&scratch, line->text, SIZE_MAX);

		for (char *text; (text = strsep(&rest, "\n"));)
			take(&parser,
			     &(struct kti_text_line){ kti_tidy_line(text), ++number,
						      .time_ns = line->time_ns, .is_kernels = true,
						      .has_sign = true },
			     &book);
		kti_arena_reset(&scratch);
	}
	finish(&parser, &book);
	for (size_t i = 0; i < book.reports.count; i++)
		*KTI_PUSH(arena, found) = kti_logbook_panic(&book, i);
	kti_arena_free(&scratch);
}
