/* macOS's and iOS's records of a failure in which the kernel did not panic: a sleep or a wake that
 * never finished, or a reset by a watchdog or by the hardware. */
#include <string.h>

#include "inspect/arch/words.h"
#include "inspect/base/text.h"
#include "inspect/logs/dialects/apple/apple.h"
#include "inspect/logs/pending.h"
#include "inspect/logs/scan.h"

/* A stackshot of every thread can come before that of the thread at fault. */
#define QUIET_LINES 50000
#define HEAD_LINES 60

struct parser {
	struct kti_pending pending;
	struct progress {
		enum {
			BEFORE_THREAD,
			IN_THREAD,
			AFTER_THREAD,
		} stage;
		bool has_event;
	} now;
};

static void close_report(struct parser *parser, struct kti_logbook *book)
{
	struct kti_stack *stack = &parser->pending.report.panic.stack;

	/* spindump prints the outermost frame first. */
	for (size_t i = 0; parser->pending.is_open && i < stack->frames.count / 2; i++) {
		struct kti_frame *outer = &stack->frames.items[stack->frames.count - 1 - i],
				 inner = *outer;

		*outer = stack->frames.items[i];
		stack->frames.items[i] = inner;
	}
	kti_pending_finish(&parser->pending, book);
}

static const char *take_headline(struct parser *parser, const struct kti_text_line *line,
				 struct kti_logbook *book)
{
	static const struct {
		const char *pattern;
		enum kti_panic_kind kind;
	} headlines[] = {
		{ "Sleep Wake failure in ", KTI_PANIC },
		{ "Sleep transition timed out", KTI_PANIC },
		{ "Wake transition timed out", KTI_PANIC },
		{ "Failure code:: 0x", KTI_PANIC },
		{ "Boot faults: %n", KTI_PANIC },
		{ KTI_ARCH_APPLE_MACHINE_CHECK, KTI_PANIC },
		{ "BAD MAGIC! (flag set in iBoot", KTI_PANIC },
		{ "Unexpected SoC (system) watchdog", KTI_PANIC },
		{ "SOCD report detected", KTI_PANIC },
		{ "userspace watchdog timeout: ", KTI_PANIC },
		{ "Event: Sleep Wake Failure", KTI_PANIC },
		{ "Event: GPU Reset", KTI_BUG },
		{ "Event: shutdown stall", KTI_STALL },
		{ "Termination Reason: %sWATCHDOG", KTI_STALL },
	};
	struct kti_pending *pending = &parser->pending;
	struct kti_match match;

	for (size_t i = 0; i < KTI_COUNT(headlines); i++) {
		const char *at = kti_match_within(line->text, headlines[i].pattern, &match);

		if (!at)
			continue;

		bool is_event = kti_match(at, "Event: ", &match);

		if (pending->is_open && line->number - pending->report.line < HEAD_LINES &&
		    !parser->now.has_event && (is_event || kti_after(at, "Failure code"))) {
			parser->now.has_event = is_event;
			kti_pending_say(pending, line, is_event ? "" : at);
			return at;
		}
		close_report(parser, book);
		book->boot++;
		kti_pending_begin(pending, book, line, "xnu", "");
		parser->now = (struct progress){ .has_event = is_event };
		pending->report.panic.kind = headlines[i].kind;
		kti_pending_say(pending, line, is_event ? match.rest : at);
		if (kti_match_within(at, "Thread 0x%x.", &match))
			pending->report.panic.tid = (int64_t)match.number[0];
		return at;
	}
	return NULL;
}

/* "*SAMPLES NAME + OFFSET (IMAGE + OFFSET) [PC]", where the name may be "???". */
static bool take_frame(struct parser *parser, const char *text)
{
	struct kti_arena *arena = &parser->pending.arena;
	struct kti_frame frame = { .has_pc = true };
	struct kti_match match;
	const char *image = NULL;

	if (!kti_match(text, "*%d ", &match))
		return kti_match(text, "%d ", &match) ||
		       *text == '<'; /* a frame of user mode, or a remark */
	text = match.rest;
	if (!kti_match_within(text, "[0x%x]", &match))
		return true;
	frame.pc = match.number[0];
	for (const char *at = text; (at = strstr(at, " (")); at++)
		image = kti_match(at, " (%s + %d)", &match) ? at : image;
	if (image && kti_match(image, " (%s + %d)", &match) && *match.word->at != '<') {
		frame.module = kti_word_copy(arena, match.word[0]);
		frame.offset = match.number[0];
		frame.has_offset = true;
	}
	if (*text != '?' && kti_match(text, "%s + %d ", &match)) {
		frame.function = kti_word_copy(arena, match.word[0]);
		frame.offset = match.number[0];
		frame.has_offset = true;
	}
	kti_pending_add_frame(&parser->pending, frame);
	return true;
}

static bool take_body(struct parser *parser, const char *text)
{
	struct kti_logged *report = &parser->pending.report;
	struct kti_match match;

	if (parser->now.stage == IN_THREAD) {
		if (take_frame(parser, text))
			return true;
		parser->now.stage = AFTER_THREAD;
	}
	if (kti_match(text, "Thread 0x%x ", &match) &&
	    (int64_t)match.number[0] == report->panic.tid && parser->now.stage == BEFORE_THREAD) {
		parser->now.stage = IN_THREAD;
		if (kti_match_within(text, "Thread name \"%s\"", &match))
			report->panic.name = kti_word_copy(&parser->pending.arena, match.word[0]);
	} else if (kti_match(text, "Architecture: %n", &match) && !report->arch) {
		report->arch = kti_arch_named(match.word->at);
	} else if (kti_after(text, "Binary Images:") && report->release) {
		parser->now.stage = AFTER_THREAD; /* the kernel's threads are over */
	} else {
		return kti_apple_take_version(report, text, &parser->pending.arena);
	}
	return true;
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;
	struct kti_pending *pending = &parser->pending;
	const char *start = line->has_sign ? take_headline(parser, line, book) : NULL;

	if (line->number - pending->report.line > QUIET_LINES)
		close_report(parser, book);
	if (start || (pending->is_open && !line->is_unended &&
		      take_body(parser, kti_skip_spaces(line->text))))
		kti_pending_claim(pending, line, book);
	return start;
}

static void end(void *state, struct kti_logbook *book)
{
	struct parser *parser = state;

	if (parser->pending.report.panic.tid >= 0 && parser->now.stage != AFTER_THREAD)
		kti_pending_damage(&parser->pending, kti_trace_may_be_cut);
	close_report(parser, book);
	kti_arena_free(&parser->pending.arena);
}

const struct kti_log_dialect kti_apple_failure_dialect = {
	.size = sizeof(struct parser),
	.signs = (const char *const[]){ "Wake failure", "Wake Failure", "transition timed",
					"Failure code::", "Boot faults:", "CATERR d", "BAD MAGIC!",
					"SoC (system)", "SOCD report", "userspace watchdog",
					"GPU Reset", "shutdown stall", "WATCHDOG", NULL },
	.take = take,
	.is_open = kti_pending_is_open,
	.end = end,
};
