/* What libkt prints for people, which is all that a screen keeps once the record has scrolled off.
 */
#include <string.h>

#include "inspect/logs/arch/marks.h"
#include "inspect/logs/scan.h"

#define QUIET_LINES 40
#define BUILD_ID_DIGITS 40

struct parser {
	struct kti_logged report;
	struct kti_arena arena;
	bool is_open, in_stack;
};

static void close_report(struct parser *parser, struct kti_logbook *book)
{
	if (parser->is_open)
		kti_logbook_add(book, &parser->report);
	parser->is_open = false;
}

static void take_words(struct parser *parser, const char *text)
{
	struct kti_match match;

	parser->in_stack |= kti_match(text, "stack ", &match);
	if (!parser->in_stack) {
		for (; kti_match(text, " %n %x", &match) && match.rest - text > 8;
		     text = match.rest)
			kti_logged_set_register(&parser->report, match.word[0], match.number[0],
						&parser->arena);
		return;
	}
	for (text += strspn(text, "stack") == 5 ? 5 : 0;
	     kti_match(text, " %x", &match) && match.rest - text >= 8; text = match.rest)
		kti_logged_add_frame(
			&parser->report,
			(struct kti_frame){ .pc = match.number[0],
					    .has_pc = true,
					    .interrupted =
						    !parser->report.panic.stack.frames.count },
			&parser->arena);
	parser->report.panic.stack.note =
		"found by frame pointers, so the caller of the first frame may be missing";
}

/* "Kernel: RELEASE[, build id ID][, loaded at offset OFFSET]" */
static void take_kernel(struct parser *parser, const char *text, bool is_unended)
{
	struct kti_logged *report = &parser->report;
	struct kti_match match;

	if (is_unended && !(kti_match_within(text, "build id %n%$", &match) &&
			    match.word->len == BUILD_ID_DIGITS)) {
		report->damage = kti_line_may_be_cut;
		return;
	}
	report->release = kti_arena_text(&parser->arena, text, strcspn(text, ","));
	if (kti_match_within(text, "build id %n", &match))
		report->build_id = kti_word_copy(&parser->arena, match.word[0]);
	report->load_offset =
		kti_match_within(text, "loaded at offset %x", &match) ? match.number[0] : 0;
	report->has_load_offset = true;
}

/* "sanitizer: KIND: WHAT", and on the next line "at ADDRESS...". */
static const char *open_finding(struct parser *parser, const struct kti_text_line *line,
				struct kti_logbook *book)
{
	struct kti_match match;
	const char *at = kti_match_within(line->text, "sanitizer: %s: ", &match);

	if (!at || memchr(match.word->at, ' ', match.word->len))
		return NULL;
	kti_arena_reset(&parser->arena);
	parser->report = kti_logged_new(book, line, at, &parser->arena);
	parser->report.kernel = "kt";
	parser->report.panic.kind = KTI_SANITIZER;
	parser->report.panic.stack.note = "a log line has only the first frames";
	parser->is_open = true;
	return at;
}

static void close_finding(struct parser *parser, const struct kti_text_line *line,
			  struct kti_logbook *book)
{
	struct kti_match match;
	const char *text =
		line->is_unended ? kti_without_last_word(line->text, &parser->arena) : line->text;
	const char *at = strstr(text, "allocated at") || strstr(text, "freed at")
				 ? NULL
				 : kti_match_within(text, "at 0x", &match);

	for (text = at ? at + strlen("at") : ""; kti_match(text, " %x", &match); text = match.rest)
		kti_logged_add_frame(&parser->report,
				     (struct kti_frame){ .pc = match.number[0], .has_pc = true },
				     &parser->arena);
	close_report(parser, book);
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;
	struct kti_panic *panic = &parser->report.panic;
	const char *text = kti_skip_spaces(line->text);
	struct kti_match match = { 0 };
	const char *at = kti_match_within(text, "CPU %d, thread %d \"%s\", panicked: ", &match);

	if (parser->is_open && panic->kind == KTI_SANITIZER)
		close_finding(parser, line, book);
	if (at || (at = kti_match_within(text, "CPU %d, panicked: ", &match))) {
		/* The first CPU to panic is printed last, and so replaces any other. */
		kti_arena_reset(&parser->arena);
		parser->report = kti_logged_new(book, line, match.rest, &parser->arena);
		parser->report.kernel = "kt";
		parser->is_open = true;
		parser->in_stack = false;
		panic->cpu = kti_logged_cpu(match.number[0]);
		if (match.word->at) {
			panic->tid = (int64_t)match.number[1];
			panic->name = kti_word_copy(&parser->arena, match.word[0]);
		}
	} else if (parser->is_open && kti_match(text, "Kernel: ", &match)) {
		take_kernel(parser, match.rest, line->is_unended);
		close_report(parser, book);
		book->boot++;
	} else if (line->number - parser->report.line > QUIET_LINES) {
		close_report(parser, book);
	} else if (parser->is_open) {
		take_words(parser,
			   line->is_unended ? kti_without_last_word(text, &parser->arena) : text);
		kti_mark_arch(&parser->report.arch, kti_libkt_marks, text);
	} else {
		at = open_finding(parser, line, book);
	}
	return at;
}

static bool is_open(const void *state)
{
	return ((const struct parser *)state)->is_open;
}

static void end(void *state, struct kti_logbook *book)
{
	struct parser *parser = state;

	/* Nothing in a list of addresses says which is the outermost. */
	if (!parser->report.damage)
		parser->report.damage = kti_trace_may_be_cut;
	close_report(parser, book);
	kti_arena_free(&parser->arena);
}

const struct kti_log_dialect kti_kt_dialect = {
	.size = sizeof(struct parser),
	.signs = (const char *const[]){ "panicked: ", "sanitizer: ", NULL },
	.take = take,
	.is_open = is_open,
	.end = end,
};
