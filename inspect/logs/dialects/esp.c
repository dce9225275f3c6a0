/* ESP-IDF on Xtensa and RISC-V. The chip prints only addresses, and a monitor may add their names.
 */
#include <stdio.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/arch/marks.h"
#include "inspect/logs/pending.h"
#include "inspect/logs/scan.h"

#define QUIET_LINES 100
#define LINES_TO_ABORT 8 /* from a failed check to the call of abort */
#define MAX_NAMES 512
#define CORES 2
#define NS_PER_MS 1000000

struct parser {
	struct kti_pending pending;
	char release[64]; /* from the boot's banner */
	struct progress {
		bool is_proved, is_exception, is_whole, is_over;
		bool has_dump, has_trace, is_elsewhere; /* what follows is of the other core */
		bool is_decoding; /* the last decoded name may have inlined callers */
		size_t trace_line;
		struct kti_frame caller;  /* of abort or assert, if the message gives it */
		const char *tasks[CORES]; /* that the task watchdog found running */
		KTI_VECTOR(struct kti_frame) names; /* the names of one address are adjacent */
	} now;
};

static const struct kti_frame *name_of(const struct parser *parser, uint64_t pc)
{
	KTI_EACH(name, &parser->now.names)
		if (name->pc == pc)
			return name;
	return NULL;
}

/* With no backtrace, as on RISC-V, two frames can still be told. */
static void guess_frames(struct parser *parser)
{
	struct kti_pending *pending = &parser->pending;
	struct kti_frame fault = { .has_pc = true }, link = { .has_pc = true };

	if (parser->now.caller.has_pc || parser->now.caller.function) {
		kti_pending_add_frame(pending, parser->now.caller);
		pending->report.panic.stack.note =
			"the log has no backtrace, and only the message names this frame";
	} else if (kti_pending_register(pending, "mepc", &fault.pc) ||
		   kti_pending_register(pending, "pc", &fault.pc)) {
		const struct kti_frame *inner = name_of(parser, fault.pc), *outer;

		kti_pending_add_frame(pending, fault);
		if (kti_pending_register(pending, "ra", &link.pc) && link.pc != fault.pc &&
		    !(inner && (outer = name_of(parser, link.pc)) &&
		      !strcmp(inner->function, outer->function)))
			kti_pending_add_frame(pending, link);
		pending->report.panic.stack.note = kti_only_registers;
	}
}

static void name_frames(struct parser *parser)
{
	struct kti_stack *stack = &parser->pending.report.panic.stack, bare = *stack;

	memset(&stack->frames, 0, sizeof(stack->frames));
	KTI_EACH(frame, &bare.frames) {
		const struct kti_frame *name = frame->function ? NULL : name_of(parser, frame->pc);

		if (!name)
			kti_pending_add_frame(&parser->pending, *frame);
		for (; name && name <= KTI_LAST(&parser->now.names) && name->pc == frame->pc;
		     name++)
			kti_pending_add_frame(&parser->pending, *name);
	}
	if (stack->frames.count)
		stack->frames.items->interrupted = parser->now.is_exception;
}

static void close_report(struct parser *parser, struct kti_logbook *book)
{
	struct kti_pending *pending = &parser->pending;
	struct kti_panic *panic = &pending->report.panic;

	if (!(pending->is_open &= parser->now.is_proved))
		return;
	if (!panic->stack.frames.count)
		guess_frames(parser);
	if (parser->now.names.count || parser->now.is_exception)
		name_frames(parser);
	if (!panic->name && panic->cpu >= 0 && panic->cpu < CORES)
		panic->name = parser->now.tasks[panic->cpu];
	kti_pending_finish(pending, book);
	/* The chip starts again after each panic. */
	book->boot += panic->kind == KTI_PANIC;
}

static void open_report(struct parser *parser, const struct kti_text_line *line,
			enum kti_panic_kind kind, struct kti_logbook *book)
{
	struct kti_match match;

	close_report(parser, book);
	kti_pending_begin(&parser->pending, book, line, "esp-idf", parser->release);
	parser->pending.report.panic.kind = kind;
	/* Firmware is one image, which runs where it was linked. */
	parser->pending.report.has_load_offset = parser->pending.report.lists_modules = true;
	if (kti_match_within(line->text, "E (%d) ", &match) && match.number[0] <= UINT32_MAX)
		parser->pending.report.panic.time_ns = (int64_t)match.number[0] * NS_PER_MS;
	parser->now = (struct progress){ 0 };
}

static void take_details(struct parser *parser, const char *text)
{
	static const char *const tasks[] = {
		"***ERROR*** A stack overflow in task %s has been",
		"Debug exception reason: Stack canary watchpoint triggered (%s)",
		"Detected in task \"%s\"", NULL
	};
	struct kti_panic *panic = &parser->pending.report.panic;
	struct kti_arena *arena = &parser->pending.arena;
	struct kti_match match;

	if (kti_match_any(text, tasks, &match))
		panic->name = kti_word_copy(arena, match.word[0]);
	if (kti_match(text, "Guru Meditation Error: Core %d", &match) ||
	    kti_match_within(text, "on core %d", &match))
		panic->cpu = kti_logged_cpu(match.number[0]);
	if (kti_match(text, "abort() was called at PC %x on", &match) &&
	    !parser->now.caller.function)
		parser->now.caller = (struct kti_frame){ .pc = match.number[0], .has_pc = true };
	if (kti_match(text, "assert failed: %n %s:%d (", &match) && *match.word->at > '9')
		parser->now.caller =
			(struct kti_frame){ .function = kti_word_copy(arena, match.word[0]),
					    .file = kti_word_copy(arena, match.word[1]),
					    .line = (unsigned)match.number[0] };
}

/* A panic does not wait for the current line to end, so a headline can begin anywhere in one. */
static const char *take_headline(struct parser *parser, const struct kti_text_line *line,
				 struct kti_logbook *book)
{
	static const struct {
		const char *text;
		enum kti_panic_kind kind;
		bool is_only_ours;
		bool can_follow; /* it may be the abort after a failed check */
	} headlines[] = {
		{ "Guru Meditation Error", KTI_PANIC, true, true },
		{ "abort() was called at PC", KTI_PANIC, true, true },
		{ "assert failed: ", KTI_PANIC, false, true },
		{ "assertion \"", KTI_PANIC, false, false },
		{ "***ERROR*** A stack overflow in task", KTI_PANIC, true, false },
		{ "Stack smashing protect failure", KTI_PANIC, true, false },
		{ "Undefined behavior of type", KTI_PANIC, false, false },
		{ "ESP_ERROR_CHECK failed", KTI_PANIC, true, false },
		{ "Brownout detector was triggered", KTI_PANIC, true, false },
		{ "CORRUPT HEAP: ", KTI_BUG, true, false },
		{ "Task watchdog got triggered", KTI_STALL, true, false },
	};
	struct kti_pending *pending = &parser->pending;

	for (size_t i = 0; i < KTI_COUNT(headlines); i++) {
		const char *at = strstr(line->text, headlines[i].text);

		if (!at)
			continue;
		if (!pending->is_open || parser->now.is_over || !headlines[i].can_follow ||
		    parser->now.has_dump || parser->now.has_trace || parser->now.is_exception ||
		    (pending->report.panic.kind != KTI_PANIC &&
		     (*at == 'G' || pending->report.panic.kind == KTI_STALL)) ||
		    line->number - pending->report.last_line > LINES_TO_ABORT)
			open_report(parser, line, headlines[i].kind, book);
		pending->report.panic.kind = headlines[i].kind;
		parser->now.is_proved |= headlines[i].is_only_ours;
		parser->now.is_exception = *at == 'G';
		parser->now.is_whole = *at == 'B' || headlines[i].kind != KTI_PANIC;
		kti_pending_say(pending, line, at);
		take_details(parser, at);
		return at;
	}
	return NULL;
}

/* The first dump and the first backtrace are of the core that failed. */
static const char *take_title(struct parser *parser, const struct kti_text_line *line,
			      struct kti_logbook *book)
{
	struct kti_pending *pending = &parser->pending;
	struct kti_match match;
	const char *dump = kti_match_within(line->text, "Core %d register dump:", &match);
	const char *trace =
		dump ? NULL : kti_match_within(line->text, "Backtrace: 0x%x:0x", &match);

	if (!dump && !trace)
		return NULL;
	if (!pending->is_open || parser->now.is_over) {
		open_report(parser, line, KTI_UNKNOWN_KIND, book);
		parser->now.is_exception = dump;
	}
	parser->now.is_proved = true;
	parser->now.is_elsewhere |= parser->now.has_trace || (dump && parser->now.has_dump);
	if (parser->now.is_elsewhere)
		return dump ? dump : trace;
	if (dump) {
		parser->now.has_dump = true;
		parser->now.is_whole = false;
		pending->report.panic.cpu = kti_logged_cpu(match.number[0]);
		return dump;
	}
	parser->now.has_trace = true;
	parser->now.trace_line = line->number;
	parser->now.is_whole = !line->is_unended;
	kti_pending_pairs(pending, trace + strlen("Backtrace:"));
	pending->report.has_call_addresses = kti_esp_lists_calls(pending->report.arch);
	return trace;
}

static void add_name(struct parser *parser, struct kti_frame name)
{
	if ((parser->now.is_decoding = name.function && parser->now.names.count < MAX_NAMES))
		*KTI_PUSH(&parser->pending.arena, &parser->now.names) = name;
}

/* What idf.py monitor, PlatformIO, ESPHome and gdb say of an address. */
static bool take_name(struct parser *parser, const char *text)
{
	static const char *const forms[] = { "0x%x: ", "WARNING Decoded 0x%x: ", NULL };
	struct kti_pending *pending = &parser->pending;
	struct kti_frame name = { .has_pc = true };
	struct kti_match match;

	text = kti_match(text, "--- ", &match) ? match.rest : text;
	if (kti_match(text, "(inlined by) ", &match)) {
		if (parser->now.is_decoding) {
			KTI_LAST(&parser->now.names)->inlined = true;
			name.pc = KTI_LAST(&parser->now.names)->pc;
			kti_parse_gdb_place(match.rest, &name, &pending->arena);
			add_name(parser, name);
		}
		return true;
	}
	if (kti_match_any(text, forms, &match) && !kti_after(match.rest, "0x")) {
		name.pc = match.number[0];
		kti_parse_gdb_place(match.rest, &name, &pending->arena);
	} else if (!kti_parse_gdb_frame(text, &name, &pending->arena)) {
		return false;
	} else if (!parser->now.has_trace) {
		if (!parser->now.is_elsewhere && (name.pc || !name.has_pc))
			kti_add_gdb_frame(&pending->report, name, &pending->arena);
		parser->now.is_whole = false;
		return true;
	}
	parser->now.is_decoding = false;
	if (name.has_pc && !name_of(parser, name.pc))
		add_name(parser, name);
	/* A monitor names every frame before it prints anything else. */
	if (parser->now.has_trace && !parser->now.is_elsewhere && !parser->now.is_over &&
	    pending->report.panic.stack.frames.count)
		parser->now.is_whole = name.pc == KTI_LAST(&pending->report.panic.stack.frames)->pc;
	return true;
}

static bool take_watchdog(struct parser *parser, const struct kti_text_line *line, const char *text)
{
	struct kti_panic *panic = &parser->pending.report.panic;
	struct kti_match match;

	if (!panic->message || !kti_after(panic->message, "Task watchdog"))
		return false;
	if (kti_match_within(text, "task_wdt: ", &match))
		text = match.rest;
	if (kti_match(text, "- %s(CPU %d", &match)) {
		kti_pending_say(&parser->pending, line, text);
		panic->cpu = panic->cpu < 0 ? kti_logged_cpu(match.number[0]) : panic->cpu;
	} else if (kti_match(text, "CPU %d: %s", &match) && match.number[0] < CORES &&
		   !line->is_unended) {
		parser->now.tasks[match.number[0]] =
			kti_word_copy(&parser->pending.arena, match.word[0]);
	} else if (kti_match(text, "Print CPU %d", &match)) {
		if (!parser->now.has_trace && !parser->now.has_dump) {
			panic->cpu = kti_logged_cpu(match.number[0]);
			parser->now.is_whole = false;
		}
	} else if (kti_after(text, "Aborting.")) {
		panic->kind = KTI_PANIC;
		parser->now.is_whole = parser->now.has_trace;
	} else {
		return false;
	}
	return true;
}

static bool take_body(struct parser *parser, const struct kti_text_line *line)
{
	static const char *const details[] = { "Debug exception reason",
					       "Detected in task",
					       "file: \"",
					       "func: ",
					       "expression: ",
					       "Write operation at",
					       "Read operation at",
					       "Cached memory region",
					       NULL };
	static const char *const lasts[] = { "Rebooting...", "CPU halted", "Entering gdb stub",
					     NULL };
	static const char *const sequels[] = { "ELF file SHA256", "Backtrace stopped",
					       "Stack memory:", NULL };
	struct kti_pending *pending = &parser->pending;
	const char *text = kti_skip_spaces(line->text);

	if (kti_starts_with_any(text, lasts)) {
		parser->now.is_whole = parser->now.is_over = true;
	} else if (parser->now.is_over) {
		return take_name(parser, text); /* people paste a decoder's lines after the log */
	} else if (kti_starts_with_any(text, sequels)) {
		parser->now.is_proved = true;
		parser->now.is_whole |= parser->now.has_trace || parser->now.has_dump;
	} else if (kti_starts_with_any(text, details)) {
		kti_pending_say(pending, line, text);
		take_details(parser, text);
	} else if (line->number == parser->now.trace_line + 1 && kti_pending_pairs(pending, text)) {
		parser->now.trace_line++; /* a terminal has wrapped it */
		parser->now.is_whole = !line->is_unended;
	} else if (parser->now.has_dump && !parser->now.is_elsewhere &&
		   kti_pending_registers(pending, text)) {
		if (!pending->report.arch)
			kti_mark_arch(&pending->report.arch, kti_esp_marks, text);
	} else if (line->is_unended && strstr(text, "0x")) {
		parser->now.is_whole &= !parser->now.names.count;
	} else {
		return take_watchdog(parser, line, text) ||
		       (parser->now.is_proved && take_name(parser, text));
	}
	return true;
}

static void take_banner(struct parser *parser, const struct kti_text_line *line,
			struct kti_logbook *book)
{
	struct kti_match match;

	if (kti_match_within(line->text, "rst:0x%x (", &match)) {
		if (!parser->now.is_whole)
			kti_pending_damage(&parser->pending, kti_cut_by_reset);
		close_report(parser, book);
		book->boot++;
	} else if (kti_match_within(line->text, "ESP-IDF: %s", &match) ||
		   kti_match_within(line->text, "ESP-IDF %s 2nd stage", &match)) {
		snprintf(parser->release, sizeof(parser->release), "%.*s", (int)match.word->len,
			 match.word->at);
	}
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;
	struct kti_pending *pending = &parser->pending;
	const char *start = NULL, *tag;
	struct kti_match match;

	if (line->number - pending->report.last_line >
	    (parser->now.is_proved ? QUIET_LINES : LINES_TO_ABORT))
		close_report(parser, book);
	if (line->has_sign) {
		take_banner(parser, line, book);
		start = take_headline(parser, line, book);
		start = start ? start : take_title(parser, line, book);
	}
	if ((start || (pending->is_open && take_body(parser, line))) && parser->now.is_proved)
		kti_pending_claim(pending, line, book);
	if (!start || !parser->now.is_proved)
		return NULL;
	tag = kti_match_within(line->text, "E (%d) ", &match);
	return tag && tag < start ? tag : start;
}

static void end(void *state, struct kti_logbook *book)
{
	struct parser *parser = state;

	if (!parser->now.is_whole)
		kti_pending_damage(&parser->pending, kti_trace_may_be_cut);
	close_report(parser, book);
	kti_arena_free(&parser->pending.arena);
}

const struct kti_log_dialect kti_esp_dialect = {
	.size = sizeof(struct parser),
	.signs = (const char *const[]){ "Guru Med", "abort() was", "assert failed: ",
					"\" failed: file", "***ERROR***", "Stack smashing p",
					"Undefined behavior of", "ESP_ERROR_CHECK", "Brownout det",
					"CORRUPT HEAP", "Task watchdog",
					"register dump:", "Backtrace:", "rst:0x", "ESP-IDF", NULL },
	.take = take,
	.is_open = kti_pending_is_open,
	.end = end,
};
