/* The panic text of macOS and iOS. */
#include <string.h>

#include "inspect/base/demangle.h"
#include "inspect/base/text.h"
#include "inspect/logs/dialects/apple/apple.h"
#include "inspect/logs/scan.h"

/* A coprocessor's whole log can come between the message and the trace. */
#define QUIET_LINES 5000
#define MAX_MESSAGE_LINES 8
#define NULL_FRAME "fp: 0x0000000000000000"
#define UNSIGNED_BITS (((uint64_t)1 << 36) - 1) /* pointer authentication uses the bits above */
#define MAX_KERNEL_SIZE ((uint64_t)64 << 20)
#define IOS_KERNELS 0xfffffff000000000 /* a Mac's kernel is below this */

struct parser {
	struct kti_logged report;
	struct kti_arena arena;
	bool is_open, is_provisional, awaits_string, in_kexts;
	bool is_past_string; /* past the JSON string that holds the text */
	bool at_outermost;   /* the last frame so far has no caller */
	enum {
		HEAD,
		TRACE,
		TAIL,
	} stage;
	size_t message_lines;
	const char *longer_message; /* used once a line shows that the report goes on */
	bool is_past_kexts;         /* past those that are in the trace */
	uint64_t caller, fault, link, text_base; /* each is 0 if it is not known */
};

/* The report lists the extensions that are in its trace, so the rest is the kernel's. */
static void find_image(const struct parser *parser, struct kti_frame *frame)
{
	uint64_t address = frame->pc - !frame->interrupted, base = parser->text_base;

	if (frame->module)
		return;
	if (base && address - base < MAX_KERNEL_SIZE)
		frame->module = "kernel";
	KTI_EACH(module, &parser->report.modules) {
		if (kti_span_has(module->span, address)) {
			frame->module = module->name;
			base = module->span.start;
		}
	}
	frame->has_offset = frame->module;
	frame->offset = frame->module ? frame->pc - base : 0;
}

static size_t find_pc(const struct kti_stack *stack, uint64_t pc)
{
	size_t i = 0;

	while (i < stack->frames.count && (!pc || (stack->frames.items[i].pc ^ pc) & UNSIGNED_BITS))
		i++;
	return i;
}

/* The index of the faulting frame, or else of the call to panic. Some traces have only the fault's
 * caller. */
static size_t start_of_cause(struct parser *parser)
{
	struct kti_stack *stack = &parser->report.panic.stack;
	size_t count = stack->frames.count, at = find_pc(stack, parser->fault);

	if (at == count && parser->fault &&
	    ((at = find_pc(stack, parser->link)) < count || !count)) {
		KTI_PUSH(&parser->arena, &stack->frames);
		memmove(stack->frames.items + at + 1, stack->frames.items + at,
			(count++ - at) * sizeof(*stack->frames.items));
		stack->frames.items[at] = (struct kti_frame){ .pc = parser->fault, .has_pc = true };
	}
	if (at < count) {
		stack->frames.items[at].interrupted = true;
		return at;
	}
	at = find_pc(stack, parser->caller);
	return at && at < count ? at - 1 : 0;
}

static void end_message(struct parser *parser)
{
	if (parser->longer_message)
		parser->report.panic.message = parser->longer_message;
	parser->message_lines = MAX_MESSAGE_LINES;
}

/* A frame with no symbol is known only by the images that follow the trace. An iPhone's report can
 * end with its trace, if that is all in the kernel. */
static bool may_lack_images(const struct parser *parser)
{
	const struct kti_logged *report = &parser->report;
	bool has_bases = parser->text_base || parser->in_kexts || report->panic.time_ns >= 0;

	KTI_EACH(frame, &report->panic.stack.frames) {
		if (frame->function || (frame->module && strcmp(frame->module, "kernel") != 0))
			continue;
		if (parser->is_past_kexts ? !has_bases && !report->modules.count
					  : !frame->module || (!report->modules.count &&
							       (parser->stage == TAIL ||
								parser->text_base < IOS_KERNELS)))
			return !parser->is_past_string;
	}
	return false;
}

static void close_report(struct parser *parser, struct kti_logbook *book)
{
	struct kti_logged *report = &parser->report;

	if (parser->is_past_string)
		end_message(parser);
	if (parser->is_open && (report->panic.message || report->panic.stack.frames.count)) {
		report->panic.stack.own_from = start_of_cause(parser);
		KTI_EACH(frame, &report->panic.stack.frames)
			find_image(parser, frame);
		if (parser->stage == TRACE && !parser->at_outermost && !report->damage)
			report->damage = kti_trace_may_be_cut;
		if (!report->damage && may_lack_images(parser))
			report->damage =
				"it ends before the list of the images that its frames are in";
		kti_logbook_add(book, report);
	}
	parser->is_open = false;
}

static void open_report(struct parser *parser, const struct kti_text_line *line,
			const char *message, struct kti_logbook *book)
{
	parser->is_open &= !parser->is_provisional || parser->stage > HEAD;
	parser->report.may_lack_modules = false;
	close_report(parser, book);
	book->boot++;
	kti_arena_reset(&parser->arena);
	*parser = (struct parser){ .arena = parser->arena, .is_open = true };
	parser->report = kti_logged_new(book, line, message, &parser->arena);
	parser->report.kernel = "xnu";
}

static bool has_open_quote(const char *text)
{
	bool is_open = false;

	for (; (text = strchr(text, '"')); text++)
		is_open = !is_open;
	return is_open;
}

static const char *take_headline(struct parser *parser, const struct kti_text_line *line,
				 struct kti_logbook *book)
{
	struct kti_match match;
	const char *at = kti_match_within(line->text, "panic(cpu %d caller %x): ", &match);

	if (!at)
		return NULL;
	/* The summary of a .panic file may be followed by the whole. */
	if (parser->is_open && parser->stage == HEAD && parser->caller == match.number[1])
		parser->is_open = false;
	open_report(parser, line, match.rest, book);
	parser->report.panic.cpu = kti_logged_cpu(match.number[0]);
	parser->caller = match.number[1];
	if (kti_match_within(match.rest, "Kernel trap at %x", &match)) {
		parser->fault = match.number[0];
	} else if (kti_match_within(match.rest, "at pc %x, lr %x", &match)) {
		parser->fault = match.number[0];
		parser->link = match.number[1];
	}
	return at;
}

/* "FRAME : PC [IMAGE : SYMBOL [+ OFFSET]]" on x86, and "lr: PC fp: FRAME" on arm. */
static bool take_frame(struct parser *parser, const char *text)
{
	static const char *const outermost[] = { "call_continuation", "hndl_unix_scall*",
						 "hndl_mach_scall*", "hndl_mdep_scall*", NULL };
	struct kti_frame frame = { .has_pc = true };
	struct kti_match match;

	if (kti_match(text, "lr: %x fp: %x", &match))
		frame.pc = match.number[0];
	else if (kti_match(text, "0x%x : 0x%x", &match))
		frame.pc = match.number[1];
	else
		return false;
	if (parser->stage != TRACE)
		return true;
	parser->at_outermost = strstr(text, NULL_FRAME);
	if (!frame.pc)
		return true;
	if (kti_match(match.rest, " %s : %n", &match) && match.word->len) {
		const char *symbol = kti_word_copy(&parser->arena, match.word[1]);

		frame.module = kti_word_copy(&parser->arena, match.word[0]);
		/* Mach-O puts an underscore before the names of C. */
		frame.function = kti_demangle(symbol + (*symbol == '_'), &parser->arena);
		frame.offset = kti_match(match.rest, " + %x", &match) ? match.number[0] : 0;
		frame.has_offset = true;
		parser->at_outermost = kti_name_in(frame.function, outermost) && frame.offset;
	}
	kti_logged_add_frame(&parser->report, frame, &parser->arena);
	return true;
}

static struct kti_logged_module *add_kext(struct parser *parser, struct kti_word name)
{
	KTI_EACH(module, &parser->report.modules)
		if (kti_word_is(name, module->name))
			return module;
	return kti_logged_add_module(&parser->report, name, &parser->arena);
}

/* "NAME(VERSION)[UUID]@FIRST->LAST" for those in the trace, and "NAME VERSION" for all. */
static bool take_kext(struct parser *parser, const char *text)
{
	struct kti_match match;
	struct kti_logged_module *kext;

	if (kti_match(text, "dependency: ", &match))
		text = match.rest;
	if (kti_match(text, "%s(%s@%x->%x", &match) && !memchr(text, ' ', match.word->len)) {
		if ((kext = add_kext(parser, match.word[0])) && match.number[1] > match.number[0])
			kext->span = (struct kti_span){ match.number[0],
							match.number[1] - match.number[0] + 1 };
		parser->report.may_lack_modules = true;
		return true;
	}
	if (kti_after(text, "loaded kexts:"))
		parser->in_kexts = parser->report.may_lack_modules = true;
	if (!parser->in_kexts || !kti_match(text, "%s %d", &match) ||
	    memchr(text, ' ', match.word->len) || strchr(match.rest, ' ') ||
	    !(memchr(text, '.', match.word->len) || strchr(">@|$!", *text)))
		return false;
	add_kext(parser, match.word[0]);
	/* The list runs back to the first to be loaded, which are the kernel's own components. */
	parser->report.may_lack_modules = !kti_after(text, "com.apple.kec.");
	return true;
}

bool kti_apple_take_version(struct kti_logged *report, const char *text, struct kti_arena *arena)
{
	struct kti_match match;

	if (!kti_match_within(text, "Darwin Kernel Version %s:", &match))
		return false;
	report->release = kti_word_copy(arena, match.word[0]);
	if (!report->arch)
		report->arch = kti_arch_named_after('_', text);
	return true;
}

static bool take_fact(struct parser *parser, const char *text)
{
	static const char *const titles[] = { "Kernel Extensions in", "Mac OS version",
					      "last started kext", "** Stackshot", NULL };
	struct kti_logged *report = &parser->report;
	struct kti_match match;

	if (kti_match(text, "Panicked task %s threads: pid %d: %s", &match)) {
		report->pid = (int64_t)match.number[0];
		report->panic.name = kti_word_copy(&parser->arena, match.word[1]);
	} else if (kti_match_within(text, "name corresponding to current thread%s: %s", &match)) {
		report->panic.name = kti_word_copy(&parser->arena, match.word[1]);
	} else if (kti_match(text, "Kernel UUID: %s", &match)) {
		report->build_id = kti_word_copy(&parser->arena, match.word[0]);
	} else if (kti_match(text, "Kernel text base: %x", &match) ||
		   kti_match(text, "Kernel text exec base: %x", &match)) {
		/* The text exec base is printed later than the text base, and Apple's offsets count
		 * from it. */
		parser->text_base = match.number[0];
	} else if (kti_match(text, "System uptime in nanoseconds: %d", &match)) {
		report->panic.time_ns = (int64_t)match.number[0];
	} else if (!kti_apple_take_version(report, text, &parser->arena) &&
		   !kti_starts_with_any(text, titles)) {
		return take_kext(parser, text);
	}
	return true;
}

/* Other CPUs' traces may come before or after that of the one that panicked. */
static bool take_title(struct parser *parser, const char *text)
{
	struct kti_panic *panic = &parser->report.panic;
	struct kti_match match;
	bool is_own = parser->stage == HEAD;

	if (kti_match(text, "Backtrace (CPU %d)", &match)) {
		if (panic->cpu < 0)
			panic->cpu = kti_logged_cpu(match.number[0]);
		is_own &= panic->cpu == kti_logged_cpu(match.number[0]);
	} else if (kti_match(text, "Panicked thread: ", &match)) {
		if (is_own && kti_match_within(text, "tid: %d", &match))
			panic->tid = (int64_t)match.number[0];
	} else {
		return false;
	}
	parser->stage = is_own ? TRACE : parser->stage == HEAD ? HEAD : TAIL;
	return true;
}

/* A panic's string can have many lines, and only the next part of the report shows where it ends.
 */
static void take_message_line(struct parser *parser, const char *text)
{
	struct kti_panic *panic = &parser->report.panic;
	const char *so_far = parser->longer_message ? parser->longer_message : panic->message;
	bool is_quoted = has_open_quote(so_far);

	if (parser->is_past_string || (parser->fault && !is_quoted))
		parser->message_lines = MAX_MESSAGE_LINES;
	if (parser->message_lines++ >= MAX_MESSAGE_LINES)
		return;
	parser->longer_message = kti_arena_format(&parser->arena, "%s\n%.400s", so_far, text);
	if (is_quoted)
		panic->message = parser->longer_message;
}

static bool take_body(struct parser *parser, const char *text)
{
	static const char *const heads[] = { "Debugger message", "Debugger called",
					     "Backtracing specified", NULL };

	if (take_title(parser, text) || take_frame(parser, text) ||
	    kti_starts_with_any(text, heads)) {
		end_message(parser);
		return true;
	}
	if (take_fact(parser, text)) {
		end_message(parser);
		parser->stage = parser->stage == TRACE ? TAIL : parser->stage;
		parser->is_past_kexts |= parser->stage == TAIL && !strstr(text, "->") &&
					 !kti_after(text, "Kernel Extensions");
		return true;
	}
	if (parser->stage != HEAD || !parser->report.panic.message)
		return false;
	take_message_line(parser, text);
	return parser->fault && kti_logged_registers(&parser->report, text, &parser->arena);
}

/* Take a line that the file ends in, but only if its form shows that the value in it is whole. */
static void take_unended(struct parser *parser, const char *text)
{
	struct parser before = *parser;
	bool is_part = take_body(parser, text);

	if (is_part && (parser->stage == TRACE ? parser->at_outermost
					       : parser->in_kexts || strstr(text, "/RELEASE_")))
		return;
	before.arena = parser->arena;
	*parser = before;
	if (is_part && !parser->report.damage)
		parser->report.damage = kti_line_may_be_cut;
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;
	const char *text = kti_skip_spaces(line->text), *start;
	bool is_string = parser->awaits_string && *text != ':';

	if (line->number - parser->report.last_line > QUIET_LINES)
		close_report(parser, book);
	parser->awaits_string =
		(parser->awaits_string && !is_string) ||
		kti_name_in(text, (const char *[]){ "panicString", "macOSPanicString", NULL });
	parser->is_past_string |= *text == ',' || *text == '}';
	if (line->has_sign && (start = take_headline(parser, line, book))) {
		book->claimed_line = line->number;
		return start;
	}
	/* A reset that the hardware or a coprocessor made has a report with no call to panic. */
	if (is_string) {
		open_report(parser, line, text, book);
		parser->is_provisional = true;
		book->claimed_line = line->number;
		return NULL;
	}
	if (!parser->is_open &&
	    (kti_after(text, "Backtrace (CPU") || kti_after(text, "Panicked t")))
		open_report(parser, line, NULL, book);
	if (parser->is_open && parser->stage == HEAD && parser->message_lines < MAX_MESSAGE_LINES &&
	    strstr(text, "Failure code::"))
		book->claimed_line = line->number;
	if (parser->is_open && line->is_unended) {
		take_unended(parser, text);
	} else if (parser->is_open) {
		parser->report.may_lack_modules = false;
		if (take_body(parser, text))
			parser->report.last_line = line->number;
	}
	return NULL;
}

static bool is_open(const void *state)
{
	const struct parser *parser = state;

	return parser->is_open || parser->awaits_string;
}

static void end(void *state, struct kti_logbook *book)
{
	struct parser *parser = state;

	if (parser->stage == HEAD && !parser->is_past_string && !parser->report.damage)
		parser->report.damage = kti_trace_may_be_cut;
	end_message(parser);
	close_report(parser, book);
	kti_arena_free(&parser->arena);
}

const struct kti_log_dialect kti_apple_dialect = {
	.size = sizeof(struct parser),
	.signs = (const char *const[]){ "panic(cpu", "panicString", "PanicString", "Backtrace (CPU",
					"Panicked t", NULL },
	.take = take,
	.is_open = is_open,
	.end = end,
};
