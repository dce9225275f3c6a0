/* FreeBSD, DragonFly, NetBSD and OpenBSD, which share an ancestor's messages and its debugger. */
#include <stdio.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/dialects/bsd/bsd.h"
#include "inspect/logs/scan.h"

#define QUIET_LINES 200
#define QUIET_LINES_UNPROVED 12
#define LINES_TO_RESET 3

/* Lines that identify a BSD. "bsd" marks those that any of them prints. */
static const char *const clues[][2] = {
	{ "Trace beginning at frame", "dragonfly" },
	{ "cpuid = %d; lapic", "dragonfly" },
	{ "KDB: ", "freebsd" },
	{ "cpuid = %d; apic id", "freebsd" },
	{ "time = %d%$", "freebsd" },
	{ "cpu%d: Begin traceback", "netbsd" },
	{ "curlwp ", "netbsd" },
	{ "Stopped in pid %d.%d", "netbsd" },
	{ "%s at netbsd:", "netbsd" },
	{ "Starting stack trace", "openbsd" },
	{ "TID PID UID", "openbsd" },
	{ "end trace frame:", "openbsd" },
	{ "ddb{%d}>", "openbsd" },
	{ "ddb>", "openbsd" },
	{ "cpuid = %d", "bsd" },
	{ "Stopped at ", "bsd" },
	{ "syncing disks", "bsd" },
	{ "dumping to dev", "bsd" },
	{ "Uptime: %d", "bsd" },
};

static void close_report(struct kti_bsd_parser *parser, struct kti_logbook *book)
{
	struct kti_logged *report = &parser->report;

	if (parser->is_open && parser->is_proved) {
		if (!report->panic.stack.frames.count &&
		    (parser->fault.function || parser->fault.has_pc))
			kti_logged_add_frame(report, parser->fault, &parser->arena);
		report->panic.stack.own_from = kti_bsd_start_of_cause(parser);
		if (!report->arch)
			report->arch = parser->system.arch;
		kti_logbook_add(book, report);
	}
	parser->is_open = false;
}

/* Drivers print traces under headlines of their own, which matter only if there is no report. */
static void drop_stray_trace(struct kti_bsd_parser *parser, struct kti_logbook *book)
{
	parser->is_open &= parser->report.panic.kind != KTI_UNKNOWN_KIND;
	if (parser->report.panic.kind == KTI_UNKNOWN_KIND && book->reports.count == 1 &&
	    book->reports.items->line == parser->report.line)
		book->reports.count = 0;
}

static void open_report(struct kti_bsd_parser *parser, const struct kti_text_line *line,
			const char *message, enum kti_panic_kind kind, struct kti_logbook *book)
{
	drop_stray_trace(parser, book);
	close_report(parser, book);
	kti_arena_reset(&parser->arena);
	*parser = (struct kti_bsd_parser){ .arena = parser->arena,
					   .system = parser->system,
					   .is_open = true };
	parser->report = kti_logged_new(book, line, message, &parser->arena);
	parser->report.panic.kind = kind;
	parser->report.kernel = parser->system.kernel;
	if (*parser->system.release)
		parser->report.release =
			kti_arena_format(&parser->arena, "%s", parser->system.release);
}

/* A machine that resets in the middle of a trace goes straight on with its next boot. */
static void reset(struct kti_bsd_parser *parser, const struct kti_text_line *line,
		  struct kti_logbook *book)
{
	/* After a warning, any other line shows that the kernel ran on. */
	size_t most = kti_panic_is_fatal(&parser->report.panic) ? LINES_TO_RESET : 1;

	if (parser->trace_line && line->number - parser->trace_line <= most &&
	    parser->stage != TRACE_OVER && !parser->expects_no_frame)
		parser->report.damage = kti_cut_by_reset;
	close_report(parser, book);
	book->boot++;
}

/* The next boot's banner tells the kind of kernel, but it may be of another release. */
static bool take_banner(struct kti_bsd_parser *parser, const struct kti_text_line *line,
			struct kti_logbook *book)
{
	static const char *const banners[][2] = {
		{ "FreeBSD %d.%d-%n", "freebsd" },         { "DragonFly v%d.%d", "dragonfly" },
		{ "DragonFly %d.%d", "dragonfly" },        { "NetBSD %d.%d%s (%s) #%d", "netbsd" },
		{ "OpenBSD %d.%d%s (%s) #%d", "openbsd" },
	};
	const char *text = kti_skip_spaces(line->text);
	struct kti_match match;

	for (size_t i = 0; i < KTI_COUNT(banners); i++) {
		const char *at = kti_match_within(text, banners[i][0], &match);

		/* Prose names releases too. */
		if (!at || (at > text && !strstr(at, " #") && !kti_arch_named_after(' ', at)))
			continue;

		struct kti_logged *last = book->reports.count ? KTI_LAST(&book->reports) : NULL;
		const char *release = kti_skip_spaces(at + strcspn(at, " "));

		/* HardenedBSD and OPNsense print the release within the panic. */
		if (parser->is_open && (kti_match_within(text, "version = ", &match))) {
			parser->report.release =
				kti_arena_text(&parser->arena, release, strcspn(release, " "));
			kti_bsd_identify(parser, banners[i][1]);
			return true;
		}
		if (parser->is_open)
			kti_bsd_identify(parser, banners[i][1]);
		else if (last && (!last->kernel || !strcmp(last->kernel, "bsd")))
			last->kernel = banners[i][1];
		reset(parser, line, book);
		parser->system = (struct kti_bsd_system){ banners[i][1],
							  kti_arch_named_after(' ', text), "" };
		snprintf(parser->system.release, sizeof(parser->system.release), "%.*s",
			 (int)strcspn(release, " "), release);
		return true;
	}
	return false;
}

static const char *take_trap(struct kti_bsd_parser *parser, const struct kti_text_line *line,
			     struct kti_logbook *book)
{
	static const char *const traps[] = {
		"Fatal trap %d: %s while in kernel mode",
		"Fatal double fault",
		"Fatal data abort:",
		"Fatal kernel mode %n",
		"fatal kernel trap",
		"fatal %s in supervisor mode",
		"uvm_fault(%x, %s) -> ",
		"kernel: %s trap, code=",
	};
	struct kti_match match;

	for (size_t i = 0; i < KTI_COUNT(traps); i++) {
		const char *at = kti_match_within(line->text, traps[i], &match);

		if (!at)
			continue;
		/* One trap is announced in several ways, and the debugger repeats it. */
		if (parser->is_open &&
		    (parser->is_trap ? *at != 'F' : parser->stage && *at == 'u')) {
			parser->is_proved |= *at != 'u';
			return NULL;
		}
		/* A crash report's summary has the panic's message before the log. */
		parser->is_proved &= parser->is_trap || parser->report.panic.stack.frames.count ||
				     parser->report.panic.cpu >= 0;
		open_report(parser, line, at, KTI_PANIC, book);
		parser->is_trap = true;
		parser->is_proved = !line->is_doubtful && *at != 'u';
		parser->report.kernel = parser->report.kernel ? parser->report.kernel : "bsd";
		return at;
	}
	return NULL;
}

static const char *take_panic(struct kti_bsd_parser *parser, const struct kti_text_line *line,
			      struct kti_logbook *book)
{
	const char *text = kti_skip_spaces(line->text);
	struct kti_match match;
	const char *at = kti_match_within(text, "panic: %s", &match);

	if (!at || !match.word->len || (at - text >= 7 && kti_after(at - 7, "Kernel ")))
		return NULL;

	/* savecore logs the last boot's panic message, which counts if the log lacks that panic. */
	bool is_recalled = strstr(text, "reboot after panic: ");
	const struct kti_panic *open = parser->is_open ? &parser->report.panic : NULL;

	if (is_recalled && (open || book->reports.count))
		return NULL;
	if (open && open->message &&
	    (!strcmp(open->message, match.word->at) ||
	     (parser->is_trap && !parser->has_panicked))) {
		parser->has_panicked = parser->is_proved = parser->is_trap || parser->is_proved;
		parser->report.last_line = line->number;
		return NULL;
	}

	/* The thread that panics only found the lock's owner asleep, so the owner's trace is the
	 * cause. */
	size_t cause_line =
		open && parser->is_sleeper && kti_after(match.word->at, "sleeping thread")
			? parser->report.line
			: 0;

	if (cause_line) {
		parser->report.panic.message = kti_arena_format(&parser->arena, "%.200s\n%s",
								match.word->at, open->message);
		parser->report.panic.kind = KTI_PANIC;
	}
	open_report(parser, line, match.word->at, KTI_PANIC, book);
	parser->report.cause_line = cause_line;
	parser->expects_no_frame = is_recalled;
	parser->is_proved = is_recalled || (at == text && !line->is_doubtful);
	return at;
}

static const char *take_warning(struct kti_bsd_parser *parser, const struct kti_text_line *line,
				struct kti_logbook *book)
{
	static const struct {
		const char *pattern, *kernel;
		enum kti_panic_kind kind;
	} warnings[] = {
		{ "UBSan: Undefined Behavior in", "netbsd", KTI_SANITIZER },
		{ "lock order reversal:", "bsd", KTI_WARNING },
		{ "acquiring duplicate lock of same type", "bsd", KTI_WARNING },
		{ "Sleeping thread (tid %d, pid %d) owns a non-sleepable lock", "freebsd",
		  KTI_BUG },
		{ "Sleeping on \"%s\" with the following non-sleepable", "freebsd", KTI_WARNING },
		{ "uma_zalloc%s with the following non-sleepable", "freebsd", KTI_WARNING },
	};
	struct kti_match match;

	for (size_t i = 0; i < KTI_COUNT(warnings) && !strstr(line->text, "panic: "); i++) {
		const char *at = kti_match_within(line->text, warnings[i].pattern, &match);

		if (!at)
			continue;
		open_report(parser, line, at, warnings[i].kind, book);
		parser->is_proved = !line->is_doubtful;
		kti_bsd_identify(parser, warnings[i].kernel);
		if ((parser->is_sleeper = warnings[i].kind == KTI_BUG)) {
			parser->report.panic.tid = (int64_t)match.number[0];
			parser->report.pid = (int64_t)match.number[1];
		}
		return at;
	}
	return NULL;
}

/* The debugger breaks its lines at the edge of the screen. Returns NULL to wait for the rest. */
static const char *unwrap(struct kti_bsd_parser *parser, const char *text, char *joined)
{
	size_t len = strlen(text), held = strlen(parser->wrapped);
	struct kti_match match;

	if (held && strstr(text, ": "))
		return text; /* some other line has come between */
	if (held && !kti_match(text, "%n(%s) at ", &match) && !kti_after(text, "end ") &&
	    held + len + 1 < sizeof(parser->wrapped)) {
		/* A space at the break has been trimmed. */
		stpcpy(stpcpy(stpcpy(joined, parser->wrapped), held % KTI_DDB_WIDTH ? " " : ""),
		       text);
		text = joined;
	} else if (held) {
		kti_bsd_take_trace(parser, parser->wrapped);
	}
	*parser->wrapped = '\0';
	if (len < KTI_DDB_WIDTH - 1 || len > KTI_DDB_WIDTH || !kti_match(text, "%n(%x", &match) ||
	    strlen(text) >= sizeof(parser->wrapped))
		return text;
	snprintf(parser->wrapped, sizeof(parser->wrapped), "%s", text);
	return NULL;
}

static void take_body(struct kti_bsd_parser *parser, const struct kti_text_line *line,
		      struct kti_logbook *book)
{
	static const char *const restarts[] = { "Rebooting", "rebooting", NULL };
	static const char *const boots[] = { "---<<BOOT>>---", "Copyright (c) 19", NULL };
	static const char *const sequels[] = { "Uptime:",  "syncing disks",    "dumping to",
					       "Dumping ", "Automatic reboot", NULL };
	char joined[sizeof(parser->wrapped)];
	const char *text = unwrap(parser, kti_skip_spaces(line->text), joined);
	struct kti_match match;
	size_t frames = parser->report.panic.stack.frames.count;
	bool is_part = !text;

	parser->is_unended = line->is_unended;
	for (size_t i = 0; text && i < KTI_COUNT(clues) && !is_part; i++)
		if ((is_part = kti_match(text, clues[i][0], &match)))
			kti_bsd_identify(parser, clues[i][1]);
	if (is_part |
	    (text && (kti_bsd_take_trace(parser, text) || kti_bsd_take_fact(parser, text))))
		parser->report.last_line = line->number;
	if (frames != parser->report.panic.stack.frames.count ||
	    (text && kti_after(text, "KDB: stack backtrace")))
		parser->trace_line = line->number;
	parser->expects_no_frame |= text && kti_starts_with_any(text, sequels);
	/* Go's programs begin their own panics with the same word. */
	if (text && kti_match(text, "goroutine %d ", &match) && !parser->report.kernel)
		parser->is_open = false;
	if (text && kti_starts_with_any(text, restarts)) {
		close_report(parser, book);
		book->boot++;
	} else if (text && kti_starts_with_any(text, boots)) {
		reset(parser, line, book);
	}
}

/* Take a trace whose headline is lost. It counts as a panic if it has a call to panic. */
static void take_headless(struct kti_bsd_parser *parser, const struct kti_text_line *line,
			  struct kti_logbook *book)
{
	static const char *const frames[] = { "%n() at %n+%x/frame 0x", "#0 0x%x at %n+0x",
					      "KDB: enter: panic", NULL };
	const char *text = kti_skip_spaces(line->text);
	bool is_panic = strstr(text, "panic+0x") && strstr(text, " at ") && !strstr(text, "/0x");
	struct kti_match match;

	if (is_panic && (!parser->is_open || parser->report.panic.kind == KTI_UNKNOWN_KIND)) {
		open_report(parser, line, NULL, KTI_PANIC, book);
	} else if (!parser->is_open && !book->reports.count &&
		   kti_match_any(text, frames, &match)) {
		open_report(parser, line, NULL, KTI_UNKNOWN_KIND, book);
		parser->is_proved = true;
	}
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct kti_bsd_parser *parser = state;
	const char *start = NULL;

	if (line->number - parser->report.last_line >
	    (parser->is_proved ? QUIET_LINES : QUIET_LINES_UNPROVED))
		close_report(parser, book);
	if (line->has_sign &&
	    (take_banner(parser, line, book) || (start = take_trap(parser, line, book)) ||
	     (start = take_warning(parser, line, book)) ||
	     (start = take_panic(parser, line, book))))
		return start;
	take_headless(parser, line, book);
	if (parser->is_open)
		take_body(parser, line, book);
	return NULL;
}

static bool is_open(const void *state)
{
	return ((const struct kti_bsd_parser *)state)->is_open;
}

static void end(void *state, struct kti_logbook *book)
{
	struct kti_bsd_parser *parser = state;

	parser->is_unended = true; /* the rest of a wrapped line will not come */
	if (parser->is_open && *parser->wrapped)
		kti_bsd_take_trace(parser, parser->wrapped);
	if (parser->stage != TRACE_OVER && !parser->expects_no_frame &&
	    (!parser->report.damage || (!parser->report.panic.message && parser->trace_line)))
		parser->report.damage = kti_trace_may_be_cut;
	close_report(parser, book);
	kti_arena_free(&parser->arena);
}

const struct kti_log_dialect kti_bsd_dialect = {
	.size = sizeof(struct kti_bsd_parser),
	.signs = (const char *const[]){ "panic: ", "panic+0x", "Fatal ", "fatal kernel",
					"supervisor mode", "uvm_fault(",
					"p, code=", "UBSan: ", "k order reversal", "non-sleepable",
					"duplicate lock", "/frame 0x", "#0 0x", "enter: panic",
					"BSD ", "DragonFly ", NULL },
	.take = take,
	.is_open = is_open,
	.end = end,
};
