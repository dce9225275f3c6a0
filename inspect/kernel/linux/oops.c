/* Tells which report each line belongs to. Other CPUs' lines can come anywhere in one. */
#include "inspect/kernel/linux/oops.h"

#include <stdio.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/kernel/linux/oops_cause.h"
#include "inspect/kernel/linux/oops_draft.h"

#define MAX_OPEN 8
/* How many lines of other matter end a report, and how much time. */
#define QUIET_LINES 200
#define QUIET_LINES_IN_LONG_HEAD 4000
#define QUIET_LINES_AFTER_TRACE 100
#define NEXT_LINES 3 /* within which a trace may well be going on */
#define QUIET_NS ((int64_t)20e9)
#define CLOCK_SKEW_NS ((int64_t)1e8)
#define MAX_LINES 20000

struct parser {
	struct kti_draft drafts[MAX_OPEN];
	struct kti_arena scratch, unended;
	char release[80]; /* from the boot's banner */
	int64_t last_ns;
	size_t last_ended; /* the number of the latest line that had its newline */
	bool is_under_rule, has_panicked, is_unended;
};

static void close_draft(struct kti_draft *draft, struct kti_logbook *book)
{
	if (draft->stage && draft->is_proved) {
		kti_draft_complete(draft);
		draft->report.last_ns = draft->last_ns;
		kti_oops_file(book, &draft->report);
	}
	draft->stage = KTI_CLOSED;
}

static void close_all(struct parser *parser, struct kti_logbook *book)
{
	/* Oldest first, so that a panic finds its cause. */
	for (;;) {
		struct kti_draft *oldest = NULL;

		for (struct kti_draft *draft = parser->drafts; draft < parser->drafts + MAX_OPEN;
		     draft++)
			if (draft->stage && (!oldest || draft->report.line < oldest->report.line))
				oldest = draft;
		if (!oldest)
			return;
		close_draft(oldest, book);
	}
}

static bool is_unfinished(const struct kti_draft *draft)
{
	return draft->is_proved && draft->report.panic.kind != KTI_PANIC &&
	       (draft->stage == KTI_TRACE ? draft->has_marks
					  : draft->stage == KTI_HEAD && draft->has_thread &&
						    draft->report.panic.kind != KTI_STALL);
}

static struct kti_draft *find_draft(struct parser *parser, uint64_t writer)
{
	for (struct kti_draft *draft = parser->drafts; draft < parser->drafts + MAX_OPEN; draft++)
		if (draft->stage && draft->writer == writer)
			return draft;
	return NULL;
}

/* With no headline, it is a report only if its end says so. */
static struct kti_draft *open_draft(struct parser *parser, const struct kti_text_line *line,
				    const struct kti_headline *headline, struct kti_logbook *book)
{
	struct kti_draft *draft = find_draft(parser, line->writer);
	bool cut_in =
		draft && headline && headline->kind != KTI_PANIC &&
		(is_unfinished(draft) || (draft->stage == KTI_TRACE &&
					  line->number - draft->report.last_line <= NEXT_LINES));

	if (cut_in && is_unfinished(draft) && !draft->report.damage)
		draft->report.damage = "another report begins before its trace has ended";
	if (headline && headline->kind == KTI_PANIC)
		for (struct kti_draft *other = parser->drafts; other < parser->drafts + MAX_OPEN;
		     other++)
			if (other->stage == KTI_TAIL)
				close_draft(other, book);
	for (struct kti_draft *other = parser->drafts; !draft && other < parser->drafts + MAX_OPEN;
	     other++)
		if (!other->stage)
			draft = other;
	if (!draft)
		draft = &parser->drafts[line->number % MAX_OPEN];
	close_draft(draft, book);
	/* CPUs' clocks differ a little, but nothing runs on after a panic. */
	if (line->time_ns >= 0 && headline) {
		book->boot += line->time_ns <
			      parser->last_ns - (parser->has_panicked ? CLOCK_SKEW_NS : QUIET_NS);
		parser->last_ns = line->time_ns;
		parser->has_panicked = headline->kind == KTI_PANIC;
	}
	kti_arena_reset(&draft->arena);
	*draft = (struct kti_draft){ .arena = draft->arena,
				     .writer = line->writer,
				     .flags = headline ? headline->flags : KTI_BARE_TRACE,
				     .last_ns = line->time_ns,
				     .stage = KTI_HEAD,
				     .wants_registers = true,
				     .cut_in = cut_in };
	draft->report = kti_logged_new(
		book, line, headline ? kti_word_copy(&draft->arena, headline->message) : NULL,
		&draft->arena);
	draft->report.kernel = "linux";
	draft->report.release =
		*parser->release ? kti_arena_format(&draft->arena, "%s", parser->release) : NULL;
	draft->report.panic.kind = headline ? headline->kind : KTI_UNKNOWN_KIND;
	return draft;
}

static void begin(struct parser *parser, const struct kti_text_line *line,
		  const struct kti_headline *headline, struct kti_logbook *book)
{
	struct kti_draft *draft = find_draft(parser, line->writer);

	/* Of two CPUs that fault at once, the first to say so is the first to go on. */
	if (draft && draft->stage == KTI_HEAD && draft->flags & KTI_EXPLAINS &&
	    headline->flags & (KTI_EXPLAINS | KTI_IS_HEADER)) {
		if (headline->flags & KTI_IS_HEADER) {
			draft->flags &= ~(unsigned)KTI_EXPLAINS;
			draft->is_proved = true;
			draft->report.last_line = line->number;
		}
		return;
	}
	/* x86 prints an oops's registers again after its end. */
	if (draft && !draft->report.panic.message && draft->report.panic.stack.frames.count &&
	    strstr(headline->message.at, "Fatal exception"))
		draft->is_proved = true;
	draft = open_draft(parser, line, headline, book);
	draft->is_proved =
		!line->is_doubtful && (!(headline->flags & KTI_NEEDS_PROOF) ||
				       (line->is_kernels && headline->kind != KTI_OOPS &&
					!(headline->flags & KTI_AFTER_A_RULE) &&
					headline->message.at == kti_skip_spaces(line->text)));
	kti_draft_take_headline(draft);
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
			close_draft(draft, book);
		}
	} else if (kti_match(text, "Kernel Offset: 0x%x from", &match) ||
		   kti_match(text, "Kernel Offset: disabled", &match)) {
		struct kti_logged boot = { .boot = book->boot, .load_offset = match.number[0] };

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

		if (!draft &&
		    !(last && last->boot == book->boot && last->panic.kind == KTI_PANIC) &&
		    !book->dropped && line->has_sign)
			draft = open_draft(parser, line, NULL, book);
		/* It repeats the message, which the log may have lost. */
		if (draft && !draft->report.panic.message && !line->is_doubtful) {
			panic += strlen("end ");
			draft->report.panic.message = kti_arena_text(
				&draft->arena, panic, end ? (size_t)(end - panic) : SIZE_MAX);
			draft->report.panic.kind = KTI_PANIC;
			if (draft->has_thread)
				draft->report.damage =
					line->is_unended && !end ? kti_line_may_be_cut : NULL;
			draft->is_proved = true;
		}
		close_all(parser, book);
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
	for (struct kti_draft *draft = parser->drafts; draft < parser->drafts + MAX_OPEN; draft++) {
		if (draft->stage && has_lapsed(draft, line))
			close_draft(draft, book);
		if (draft->stage && strstr(line->text, "NMI backtrace for") &&
		    has_rcus_own_trace(draft)) {
			draft->report.panic.stack.frames.count = 0;
			draft->stage = KTI_HEAD;
			draft->wants_registers = true;
		}
		/* One CPU reports a stall, and the stalled one prints its own trace. */
		if (draft->stage == KTI_HEAD && draft->flags & KTI_FROM_TIMER &&
		    !draft->has_thread && strstr(line->text, "NMI backtrace for") &&
		    !find_draft(parser, line->writer))
			draft->writer = line->writer;
	}

	struct kti_draft *draft = find_draft(parser, line->writer);

	if (!draft || line->time_ns < 0)
		return draft;
	draft->is_stale = draft->last_ns >= 0 && line->time_ns - draft->last_ns > QUIET_NS;
	return draft->is_stale ? NULL : draft;
}

static bool may_be_amid_a_report(struct parser *parser, const char *text)
{
	struct kti_logged report = { 0 };
	struct kti_traced traced;
	bool is_amid = kti_oops_thread(text, &report, &parser->scratch) ||
		       kti_oops_frame(text, &traced, &parser->scratch) ||
		       kti_oops_pointer(text, &traced.frame, &report.arch, &parser->scratch);

	kti_arena_reset(&parser->scratch);
	return is_amid;
}

static bool take_boot(struct parser *parser, const struct kti_text_line *line,
		      struct kti_logbook *book)
{
	static const char *const journal[] = { "-- Boot %s --%$", "-- Reboot --%$", NULL };
	struct kti_word release = { "", 0 };
	struct kti_match match;

	if (kti_match_within(line->text, "Linux version %s (", &match) && !line->is_doubtful)
		release = match.word[0];
	else if (!kti_match_any(kti_skip_spaces(line->text), journal, &match))
		return false;
	close_all(parser, book);
	book->boot++;
	parser->last_ns = 0;
	snprintf(parser->release, sizeof(parser->release), "%.*s", (int)release.len, release.at);
	return true;
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;
	struct kti_draft *draft = choose_draft(parser, line, book);
	const char *text = kti_skip_spaces(line->text);
	const char *sure = line->is_unended ? kti_oops_sure_part(text, &parser->unended) : text;
	bool is_under_rule = parser->is_under_rule,
	     is_part = draft && kti_draft_take_frames(draft, sure);
	struct kti_headline headline;
	struct kti_match match;

	parser->is_under_rule = kti_oops_is_rule(text);
	parser->is_unended = line->is_unended;
	parser->last_ended = line->is_unended ? parser->last_ended : line->number;
	if (!is_part && line->has_sign) {
		if (take_end(parser, draft, line, book) || take_boot(parser, line, book))
			return NULL;
		if (kti_oops_headline(text, is_under_rule, &headline)) {
			begin(parser, line, &headline, book);
			return headline.message.at;
		}
		/* Another task's trace follows, or one whose headline is lost. */
		if (draft ? draft->stage > KTI_HEAD && !draft->cut_in && draft->has_thread &&
				    kti_match(text, "CPU: %d %n: %d", &match)
			  : may_be_amid_a_report(parser, text)) {
			draft = open_draft(parser, line, NULL, book);
			is_part = kti_draft_take_frames(draft, sure);
		}
	}
	if (draft && (is_part || kti_draft_take_body(draft, sure, text > line->text))) {
		draft->is_stale = false;
		draft->report.last_line = line->number;
		draft->last_ns = line->time_ns;
	}
	return NULL;
}

static bool is_open(const void *state)
{
	const struct parser *parser = state;

	for (size_t i = 0; i < MAX_OPEN; i++)
		if (parser->drafts[i].stage)
			return true;
	return parser->is_under_rule;
}

static bool is_cut(const struct kti_draft *draft)
{
	return draft->report.panic.kind != KTI_STALL && !kti_draft_is_at_outermost(draft) &&
	       (is_unfinished(draft) ||
		(draft->stage == KTI_HEAD && draft->report.panic.kind == KTI_OOPS) ||
		(draft->stage == KTI_TRACE && draft->has_marks));
}

/* Many traces have no closing line, so only their last frame can show that they are whole. */
static bool may_be_cut(const struct parser *parser, const struct kti_draft *draft)
{
	/* A quiet console names hung tasks and leaves out their traces. */
	if (draft->stage == KTI_HEAD && kti_oops_is_hung_task(&draft->report))
		return draft->report.last_line >= parser->last_ended;
	return has_rcus_own_trace(draft) ||
	       (draft->stage != KTI_TAIL && !kti_draft_is_at_outermost(draft));
}

static void finish(struct parser *parser, struct kti_logbook *book)
{
	for (struct kti_draft *draft = parser->drafts; draft < parser->drafts + MAX_OPEN; draft++)
		if (draft->stage && !draft->report.damage && is_cut(draft))
			draft->report.damage = kti_trace_is_cut;
	close_all(parser, book);
	kti_oops_mark_survived(book);
	for (size_t i = 0; i < MAX_OPEN; i++)
		kti_arena_free(&parser->drafts[i].arena);
	kti_arena_free(&parser->scratch);
	kti_arena_free(&parser->unended);
}

/* Unlike a core's log, a text can have been cut anywhere. */
static void end(void *state, struct kti_logbook *book)
{
	struct parser *parser = state;

	for (struct kti_draft *draft = parser->drafts; draft < parser->drafts + MAX_OPEN; draft++) {
		struct kti_logged *report = &draft->report;

		if (!draft->stage || draft->is_stale)
			continue;
		report->may_lack_modules = draft->in_modules;
		if (report->damage || is_cut(draft))
			continue;
		if (may_be_cut(parser, draft))
			report->damage = kti_trace_may_be_cut;
		else if (draft->in_modules && parser->is_unended)
			report->damage = kti_line_may_be_cut;
	}
	finish(parser, book);
}

const struct kti_dialect kti_linux_dialect = {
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
					NULL },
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
			     &(struct kti_text_line){ kti_tidy_line(text), ++number, line->time_ns,
						      .is_kernels = true, .has_sign = true },
			     &book);
		kti_arena_reset(&scratch);
	}
	finish(&parser, &book);
	for (size_t i = 0; i < book.reports.count; i++)
		*KTI_PUSH(arena, found) = kti_logbook_panic(&book, i);
	kti_arena_free(&scratch);
}
