/* What FreeBSD's savecore and crashinfo make of a dump: info.N, core.txt.N and a textdump. They
 * tell of one panic several times. The BSDs' dialect reads the kernel's own lines among them, and
 * this reads the rest and makes one report of them all. */
#include <string.h>

#include "inspect/arch/words.h"
#include "inspect/base/text.h"
#include "inspect/logs/pending.h"
#include "inspect/logs/scan.h"

#define FIRST_LINES 3
#define MAX_DUMPS 4096

/* A dump's line numbers. From `buffer` on comes the whole message buffer, which can hold earlier
 * boots too. */
struct dump {
	size_t first, buffer, end;
};

struct parser {
	struct kti_pending pending;
	struct kti_arena arena;
	KTI_VECTOR(struct dump) dumps;
	struct progress {
		bool has_body;
		bool at_signal, is_trace_over; /* in kgdb's backtrace */
	} now;
};

/* The index of the faulting frame, or else of the call to panic. */
static size_t start_of_cause(const struct kti_stack *stack)
{
	static const char *const faults[] = { "trap_fatal", "data_abort", "dblfault_handler",
					      NULL };
	bool is_trap = false;
	size_t start = 0;

	for (size_t i = 0; i < stack->frames.count; i++) {
		const struct kti_frame *frame = &stack->frames.items[i];

		if (is_trap && frame->interrupted)
			return i;
		is_trap |= kti_name_in(frame->function, faults);
		if (!start && kti_name_in(frame->function, (const char *[]){ "panic", NULL }))
			start = i;
	}
	return start;
}

static void close_dump(struct parser *parser, size_t line, struct kti_logbook *book)
{
	struct kti_stack *stack = &parser->pending.report.panic.stack;

	if (!parser->pending.is_open)
		return;
	KTI_LAST(&parser->dumps)->end = line;
	stack->own_from = start_of_cause(stack);
	if (stack->frames.count && !parser->now.is_trace_over &&
	    !kti_name_in(KTI_LAST(&stack->frames)->function,
			 (const char *[]){ "fork_exit", "fork_trampoline", KTI_ARCH_BSD_OUTERMOST,
					   NULL }))
		kti_pending_damage(&parser->pending, kti_trace_may_be_cut);
	kti_pending_finish(&parser->pending, book);
}

static void open_dump(struct parser *parser, const struct kti_text_line *line,
		      struct kti_logbook *book)
{
	close_dump(parser, line->number, book);
	if (parser->dumps.count == MAX_DUMPS) {
		book->dropped++;
		return;
	}
	book->boot++;
	kti_pending_begin(&parser->pending, book, line, "freebsd", "");
	*KTI_PUSH(&parser->arena, &parser->dumps) =
		(struct dump){ line->number, SIZE_MAX, SIZE_MAX };
	parser->now = (struct progress){ 0 };
}

static const char *take_start(struct parser *parser, const struct kti_text_line *line,
			      struct kti_logbook *book)
{
	struct kti_pending *pending = &parser->pending;
	const char *text = kti_skip_spaces(line->text), *at;
	bool is_past = !pending->is_open || KTI_LAST(&parser->dumps)->buffer < line->number;
	struct kti_match match;

	if ((at = strstr(text, "Dump header from device"))) {
		open_dump(parser, line, book);
	} else if (kti_match(text, "%s dumped core - see ", &match) &&
		   !memchr(text, ' ', match.word->len)) {
		if (is_past || parser->now.has_body)
			open_dump(parser, line, book);
		pending->report.hostname = kti_word_copy(&pending->arena, match.word[0]);
		parser->now.has_body = true;
	} else if (strstr(text, "Unread portion of the kernel") ||
		   (strstr(text, "db:0:kdb.enter.") &&
		    (strstr(text, "ddb.txt") || line->number <= FIRST_LINES))) {
		if (is_past)
			open_dump(parser, line, book);
		parser->now.has_body = true;
	}
	return at;
}

static bool take_detail(struct kti_logged *report, const char *text, struct kti_arena *arena)
{
	struct kti_match match;

	if (kti_match(text, "Hostname: %s", &match)) {
		report->hostname = match.word->len ? kti_word_copy(arena, match.word[0]) : NULL;
	} else if (kti_match(text, "Architecture: %n", &match)) {
		if (kti_arch_named(match.word->at))
			report->arch = kti_arch_named(match.word->at);
	} else if (kti_match(text, "curthread = %x: pid %d tid %d%s\"%s\"", &match)) {
		if (report->panic.tid >= 0)
			return true;
		report->pid = (int64_t)match.number[1];
		report->panic.tid = (int64_t)match.number[2];
		report->panic.name = kti_word_copy(arena, match.word[1]);
	} else if (kti_match(text, "cpuid = %d%$", &match) && report->panic.cpu < 0) {
		report->panic.cpu = kti_logged_cpu(match.number[0]);
		return false;
	} else {
		return false;
	}
	return true;
}

static bool take_fact(struct parser *parser, const struct kti_text_line *line, const char *text)
{
	struct kti_logged *report = &parser->pending.report;
	struct kti_arena *arena = &parser->pending.arena;
	struct kti_match match;

	if (kti_match(text, "Panic String: ", &match)) {
		kti_pending_say(&parser->pending, line, match.rest);
	} else if (kti_match(text, "Version String: %n %s ", &match)) {
		report->release = kti_word_copy(arena, match.word[1]);
		report->kernel = kti_word_is(match.word[0], "DragonFly") ? "dragonfly" : "freebsd";
	} else {
		return !line->is_unended && take_detail(report, text, arena);
	}
	return true;
}

static bool take_kgdb(struct parser *parser, const struct kti_text_line *line, const char *text)
{
	static const char *const ends[] = { "--------",
					    "Backtrace stopped",
					    "Previous frame",
					    "Current language",
					    "(kgdb)",
					    "#0 ",
					    NULL };
	struct kti_pending *pending = &parser->pending;
	struct kti_stack *stack = &pending->report.panic.stack;
	struct kti_frame frame = { 0 },
			 *last = stack->frames.count ? KTI_LAST(&stack->frames) : NULL;
	struct kti_match match;

	/* kgdb shows the first frame as it starts, and again in the backtrace. */
	if (stack->frames.count == 1 && strstr(text, "#0 "))
		stack->frames.count = 0, last = NULL;
	parser->now.is_trace_over |= stack->frames.count > 1 && kti_starts_with_any(text, ends);
	if (parser->now.is_trace_over || line->is_unended)
		return false;
	text = kti_match(text, "(kgdb) ", &match) ? match.rest : text;
	if (kti_match(text, "#%d <signal handler called>", &match))
		return parser->now.at_signal = true;
	if (kti_parse_gdb_frame(text, &frame, &pending->arena)) {
		frame.interrupted =
			parser->now.at_signal ||
			(last && kti_name_in(last->function, (const char *[]){ "calltrap", NULL }));
		parser->now.at_signal = false;
		if (frame.function)
			kti_add_gdb_frame(&pending->report, frame, &pending->arena);
		return true;
	}
	if (!last || last->file || (!kti_after(text, "at ") && !strstr(text, ") at ")))
		return false;
	/* gdb has wrapped the frame's line. */
	kti_parse_gdb_place(kti_arena_format(&pending->arena, " %.400s", text), &frame,
			    &pending->arena);
	last->file = frame.file;
	last->line = frame.line;
	return true;
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;
	struct kti_pending *pending = &parser->pending;
	const char *start = line->has_sign ? take_start(parser, line, book) : NULL;
	const char *text = kti_skip_spaces(line->text), *version;

	if (!pending->is_open)
		return NULL;

	struct dump *dump = KTI_LAST(&parser->dumps);

	if (dump->buffer < line->number) {
		/* In a textdump the last members follow each other with no newline. */
		if (strstr(text, "version.txt") && (version = strstr(text, "FreeBSD ")) &&
		    !pending->report.release)
			pending->report.release = kti_arena_text(&pending->arena, version + 8,
								 strcspn(version + 8, " "));
	} else if (!strcmp(text, "dmesg") || strstr(text, "msgbuf.txt")) {
		dump->buffer = line->number;
		parser->now.is_trace_over = true;
	} else if (kti_after(text, "---<<BOOT>>---") && !parser->now.has_body) {
		close_dump(parser, line->number, book);
	} else if (take_fact(parser, line, text) || take_kgdb(parser, line, text)) {
		kti_pending_claim(pending, line, book);
	}
	return start;
}

/* Rank a stack. The kernel's own trace is best, since it gives the console's signature, unless it
 * lacks the fault. */
static int worth_of_stack(const struct kti_logged *report)
{
	const struct kti_stack *stack = &report->panic.stack;

	if (!stack->frames.count)
		return 0;
	if (report->damage == kti_trace_may_be_cut || report->damage == kti_cut_by_reset)
		return 1;
	if (!stack->frames.items[stack->own_from].function)
		return 2;
	return stack->frames.items[stack->own_from].has_offset ? 4 : 3;
}

static bool is_trap(const struct kti_logged *report)
{
	return report->panic.message && kti_after(report->panic.message, "Fatal ");
}

static bool is_same_panic(const struct kti_logged *a, const struct kti_logged *b)
{
	const char *x = a->panic.message, *y = b->panic.message;

	if (b->kernel && !kti_name_in(b->kernel, (const char *[]){ "*bsd", "dragonfly", NULL }))
		return false;
	/* The dump's header has room for only the start of a long message. */
	return !x || !y || is_trap(a) != is_trap(b) || kti_after(x, y) || kti_after(y, x);
}

#define FILL(field) (into->field = into->field ? into->field : from->field)
#define FILL_NUMBER(field) (into->field = into->field >= 0 ? into->field : from->field)

static void merge(struct kti_logged *into, const struct kti_logged *from)
{
	const struct kti_logged *giver = worth_of_stack(from) > worth_of_stack(into) ? from : into;
	bool is_cut = worth_of_stack(giver) == 1;

	if (!giver->panic.message && !worth_of_stack(giver))
		giver = from;
	into->damage =
		giver->panic.message || is_cut || !(into->panic.message || from->panic.message)
			? giver->damage
			: NULL;
	into->panic.stack = giver->panic.stack;
	if (is_trap(from) && !is_trap(into))
		into->panic.message = from->panic.message;
	if (!into->panic.registers.count)
		into->panic.registers = from->panic.registers;
	if (!into->kernel || !strcmp(into->kernel, "bsd"))
		into->kernel = from->kernel;
	FILL(panic.message), FILL(panic.name), FILL(hostname), FILL(release), FILL(arch);
	FILL_NUMBER(panic.cpu), FILL_NUMBER(panic.tid), FILL_NUMBER(pid);
}

/* `first` is the dump's own report, and `end` follows the last that is within the dump. Those that
 * are to go are left with a line of 0. */
static void merge_dump(const struct dump *dump, struct kti_logged *first, struct kti_logged *end)
{
	struct kti_logged *into = NULL;

	/* The panic is the first of the buffer's last boot, or else the first before the buffer. */
	for (struct kti_logged *report = first + 1; report < end; report++)
		if (kti_panic_is_fatal(&report->panic) && is_same_panic(first, report) &&
		    (!into || (report->line > dump->buffer &&
			       (into->line < dump->buffer || report->boot > into->boot))))
			into = report;
	for (struct kti_logged *report = first; into && report < end; report++) {
		if (report != into && report->line < dump->buffer &&
		    kti_panic_is_fatal(&report->panic) && !report->cause_line &&
		    is_same_panic(into, report)) {
			merge(into, report);
			report->line = 0;
		}
	}
	/* Someone can take a dump of a kernel that has not panicked. */
	if (!first->panic.message && !first->panic.stack.frames.count)
		first->line = 0;
}

static void end(void *state, struct kti_logbook *book)
{
	struct parser *parser = state;
	size_t at = 0, count = 0;

	close_dump(parser, SIZE_MAX, book);
	KTI_EACH(dump, &parser->dumps) {
		size_t first;

		while (at < book->reports.count && book->reports.items[at].line < dump->first)
			at++;
		for (first = at;
		     at < book->reports.count && book->reports.items[at].line < dump->end;)
			at++;
		if (first < at && book->reports.items[first].line == dump->first)
			merge_dump(dump, book->reports.items + first, book->reports.items + at);
	}
	KTI_EACH(report, &book->reports)
		if (report->line)
			book->reports.items[count++] = *report;
	book->reports.count = count;
	kti_arena_free(&parser->pending.arena);
	kti_arena_free(&parser->arena);
}

const struct kti_log_dialect kti_savecore_dialect = {
	.size = sizeof(struct parser),
	.signs = (const char *const[]){ "Dump header from", "dumped core - see", "Unread portion",
					"db:0:kdb", NULL },
	.take = take,
	.is_open = kti_pending_is_open,
	.end = end,
};
