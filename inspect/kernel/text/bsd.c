/* FreeBSD, DragonFly, NetBSD and OpenBSD, which share an ancestor's messages and its debugger. */
#include <stdio.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/kernel/text/scan.h"

#define QUIET_LINES 200
#define QUIET_LINES_UNPROVED 12
#define DDB_WIDTH 79

struct system {
	const char *kernel, *arch;
	char release[64];
};

struct parser {
	struct kti_logged report;
	struct kti_arena arena;
	struct system system; /* from the boot's banner */
	bool is_open, is_proved, is_trap, at_trap, has_left_thread, has_panicked;
	bool expects_no_frame; /* the last was the outermost, or the kernel has gone on to dump */
	bool is_unended;       /* as the line is */
	enum {
		FIRST_TRACE,
		TRACE_OVER,
		TRACE_AGAIN, /* someone has asked the debugger, whose answer is fuller */
	} stage;
	struct kti_frame fault;
	char wrapped[4 * DDB_WIDTH];
};

/* Lines that only one of them prints, or any of them if it is "bsd". */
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

static void identify(struct parser *parser, const char *kernel)
{
	if (!parser->report.kernel || !strcmp(parser->report.kernel, "bsd"))
		parser->report.kernel = kernel;
	parser->is_proved |=
		parser->report.panic.message && kti_panic_is_fatal(&parser->report.panic);
}

static bool is_trap_entry(const struct kti_frame *frame)
{
	static const char *const entries[] = { "calltrap", "alltraps*", "recall_trap",
					       "handle_el1h_sync", NULL };

	return kti_name_in(frame->function, entries);
}

static bool is_last_frame(const struct kti_frame *frame, const char *text)
{
	static const char *const outermost[] = { "fork_trampoline",
						 "lwp_trampoline",
						 "proc_trampoline",
						 "fast_syscall_common",
						 "Xfast_syscall",
						 "Xint0x80_syscall",
						 "Xsyscall",
						 "handle_syscall",
						 "handle_el0_sync",
						 "btext",
						 NULL };

	/* FreeBSD's numbered trace has room for no more than 18. */
	return (kti_name_in(frame->function, outermost) || kti_after(text, "#17 0x")) &&
	       frame->offset;
}

/* At the fault, or else at the call to panic. */
static size_t start_of_cause(const struct parser *parser)
{
	const struct kti_stack *stack = &parser->report.panic.stack;
	size_t start = 0;

	for (size_t i = 0; i < stack->frames.count; i++) {
		if (stack->frames.items[i].interrupted && i && parser->is_trap)
			return i;
		if (kti_name_in(stack->frames.items[i].function,
				(const char *[]){ "panic", "vpanic", NULL }) &&
		    (!start || start + 1 == i))
			start = i;
	}
	return start;
}

static void close_report(struct parser *parser, struct kti_logbook *book)
{
	struct kti_logged *report = &parser->report;

	if (parser->is_open && parser->is_proved) {
		if (!report->panic.stack.frames.count &&
		    (parser->fault.function || parser->fault.has_pc))
			kti_logged_add_frame(report, parser->fault, &parser->arena);
		report->panic.stack.own_from = start_of_cause(parser);
		if (!report->arch)
			report->arch = parser->system.arch;
		kti_logbook_add(book, report);
	}
	parser->is_open = false;
}

static void open_report(struct parser *parser, const struct kti_text_line *line,
			const char *message, enum kti_panic_kind kind, struct kti_logbook *book)
{
	close_report(parser, book);
	kti_arena_reset(&parser->arena);
	*parser = (struct parser){ .arena = parser->arena,
				   .system = parser->system,
				   .is_open = true };
	parser->report = kti_logged_new(book, line, message, &parser->arena);
	parser->report.panic.kind = kind;
	parser->report.kernel = parser->system.kernel;
	if (*parser->system.release)
		parser->report.release =
			kti_arena_format(&parser->arena, "%s", parser->system.release);
}

/* The next boot's banner tells the kind of kernel, but it may be of another release. */
static bool take_banner(struct parser *parser, const char *text, struct kti_logbook *book)
{
	static const char *const banners[][2] = {
		{ "FreeBSD %d.%d-%n", "freebsd" },         { "DragonFly v%d.%d", "dragonfly" },
		{ "DragonFly %d.%d", "dragonfly" },        { "NetBSD %d.%d%s (%s) #%d", "netbsd" },
		{ "OpenBSD %d.%d%s (%s) #%d", "openbsd" },
	};
	struct kti_match match;

	for (size_t i = 0; i < KTI_COUNT(banners); i++) {
		const char *at = kti_match_within(text, banners[i][0], &match);

		/* Prose names releases too. */
		if (!at || (at > text && !strstr(at, " #") && !strstr(at, " amd64")))
			continue;

		struct kti_logged *last = book->reports.count ? KTI_LAST(&book->reports) : NULL;

		if (parser->is_open)
			identify(parser, banners[i][1]);
		else if (last && (!last->kernel || !strcmp(last->kernel, "bsd")))
			last->kernel = banners[i][1];
		close_report(parser, book);
		book->boot++;
		parser->system = (struct system){ banners[i][1],
						  strstr(text, " amd64") ? "x86_64" : NULL, "" };
		text = kti_skip_spaces(at + strcspn(at, " "));
		snprintf(parser->system.release, sizeof(parser->system.release), "%.*s",
			 (int)strcspn(text, " "), text);
		return true;
	}
	return false;
}

static const char *take_trap(struct parser *parser, const struct kti_text_line *line,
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

static const char *take_panic(struct parser *parser, const struct kti_text_line *line,
			      struct kti_logbook *book)
{
	const char *text = kti_skip_spaces(line->text);
	struct kti_match match;
	const char *at = kti_match_within(text, "panic: %s", &match);

	if (!at || !match.word->len || (at - text >= 7 && kti_after(at - 7, "Kernel ")))
		return NULL;

	/* savecore recalls the last boot's, which matters if nothing else does. */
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
	open_report(parser, line, match.word->at, KTI_PANIC, book);
	parser->expects_no_frame = is_recalled;
	parser->is_proved = is_recalled || (at == text && !line->is_doubtful);
	return at;
}

static const char *take_warning(struct parser *parser, const struct kti_text_line *line,
				struct kti_logbook *book)
{
	struct kti_match match;
	const char *at = kti_match_within(line->text, "UBSan: Undefined Behavior in", &match);
	enum kti_panic_kind kind = at ? KTI_SANITIZER : KTI_WARNING;

	if ((!at && !(at = kti_match_within(line->text, "lock order reversal:", &match))) ||
	    strstr(line->text, "panic: "))
		return NULL;
	open_report(parser, line, at, kind, book);
	parser->is_proved = !line->is_doubtful;
	identify(parser, kind == KTI_SANITIZER ? "netbsd" : "bsd");
	return at;
}

/* "[MODULE:]NAME[+OFFSET]", or an address. Returns what follows, or NULL. */
static const char *take_place(struct parser *parser, const char *text, struct kti_frame *frame)
{
	struct kti_match match;

	if (kti_match(text, "0x%x", &match)) {
		frame->pc = match.number[0];
		frame->has_pc = true;
		return match.rest;
	}
	if (kti_match(text, "%n:%n", &match)) {
		if (!kti_word_is(match.word[0], "netbsd"))
			frame->module = kti_word_copy(&parser->arena, match.word[0]);
		text = match.word[1].at;
	}
	if (!kti_match(text, "%n", &match))
		return kti_after(text, "??");
	frame->function = kti_word_copy(&parser->arena, match.word[0]);
	frame->has_offset = true;
	if (kti_match(text = match.rest, "+%x", &match)) {
		frame->offset = match.number[0];
		text = match.rest;
	}
	return text;
}

/* "#1 PC at PLACE", "#1 PLACE", or "NAME(ARGUMENTS) at PLACE", which DragonFly ends with the pc. */
static bool parse_frame(struct parser *parser, const char *text, struct kti_frame *frame)
{
	struct kti_match match;

	*frame = (struct kti_frame){ 0 };
	if (kti_match(text, "#%d 0x%x at ", &match)) {
		frame->pc = match.number[1];
		frame->has_pc = true;
	} else if (kti_match(text, "#%d %n+0x", &match)) {
		match.rest = match.word->at;
	} else if (!kti_match(text, "%n(%s) at ", &match) &&
		   !kti_match(text, "?(%s) at ", &match)) {
		return false;
	}
	if (!(text = take_place(parser, match.rest, frame)))
		return false;
	if (kti_match(text, " 0x%x%$", &match)) {
		frame->pc = match.number[0];
		frame->has_pc = true;
	}
	kti_logged_position(frame, text, &parser->arena);
	return true;
}

static void add_frame(struct parser *parser, struct kti_frame frame)
{
	struct kti_logged *report = &parser->report;
	struct kti_stack *stack = &report->panic.stack;

	if (parser->stage == TRACE_AGAIN) {
		stack->frames.count = 0;
		stack->from_user = false;
		parser->stage = FIRST_TRACE;
	}

	const struct kti_frame *last = stack->frames.count ? KTI_LAST(&stack->frames) : NULL;
	bool has_faulted = false;

	KTI_EACH(earlier, &stack->frames)
		has_faulted |= earlier->interrupted;
	/* DragonFly prints its first frame twice. */
	if (stack->frames.count == 1 && last->has_pc && frame.has_pc && last->pc == frame.pc)
		return;
	frame.interrupted = parser->at_trap || (last && is_trap_entry(last)) ||
			    (!last && parser->fault.function && frame.function &&
			     !strcmp(parser->fault.function, frame.function));
	parser->at_trap = false;
	if (frame.interrupted && !has_faulted && parser->fault.has_pc) {
		/* A list of return addresses lacks the function that faulted. */
		if (frame.has_pc && frame.pc != parser->fault.pc) {
			kti_logged_add_frame(report, parser->fault, &parser->arena);
			frame.interrupted = false;
		} else {
			frame.pc = parser->fault.pc;
			frame.has_pc = true;
		}
	}
	kti_logged_add_frame(report, frame, &parser->arena);
	if (report->panic.message ||
	    kti_name_in(frame.function, (const char *[]){ "panic", "vpanic", NULL }))
		parser->is_proved = true;
	identify(parser, "bsd");
}

static bool take_traced(struct parser *parser, const char *text)
{
	struct kti_stack *stack = &parser->report.panic.stack;
	struct kti_match match;
	struct kti_frame frame;

	if (kti_match(text, "--- syscall", &match) || kti_match(text, "end of kernel", &match)) {
		stack->from_user = true;
		parser->stage = TRACE_OVER;
	} else if (kti_match(text, "--- %n", &match)) {
		parser->at_trap = true;
	} else if (!parse_frame(parser, text, &frame)) {
		return false;
	} else if (kti_after(text, "#0 ") && stack->frames.count) {
		parser->stage = TRACE_OVER;
	} else {
		parser->expects_no_frame = is_last_frame(&frame, text);
		if (!parser->is_unended || parser->expects_no_frame || strstr(text, "/frame"))
			add_frame(parser, frame);
	}
	return true;
}

static bool take_trace(struct parser *parser, const char *text)
{
	static const char *const ends[] = {
		"cpu%d: End traceback", "end trace frame", "End of stack trace", "KDB: enter",
		"Debugger(\"",          "Uptime:",         "lock order ",        NULL
	};
	static const char *const prompts[] = { "db> %s",      "db{%d}> %s", "ddb> %s",
					       "ddb{%d}> %s", "db:%s> %s",  NULL };
	static const char *const traces[] = { "bt", "t", "tr", "trace", "where", NULL };
	struct kti_stack *stack = &parser->report.panic.stack;
	struct kti_match match = { 0 };

	if (kti_match_any(text, prompts, &match)) {
		struct kti_word command = match.word[match.word[1].at != NULL];

		parser->has_left_thread |= strstr(command.at, "cpu") != NULL;
		parser->stage = kti_word_in(command, traces) && !parser->has_left_thread
					? TRACE_AGAIN
					: TRACE_OVER;
		parser->expects_no_frame = false;
	} else if (kti_match_any(text, ends, &match)) {
		parser->stage = stack->frames.count ? TRACE_OVER : parser->stage;
	} else {
		return parser->stage != TRACE_OVER && take_traced(parser, text);
	}
	return true;
}

static void set_register(struct parser *parser, const char *name, uint64_t value)
{
	kti_logged_set_register(&parser->report, (struct kti_word){ name, strlen(name) }, value,
				&parser->arena);
}

static void set_fault(struct parser *parser, uint64_t pc)
{
	parser->report.arch = pc > UINT32_MAX ? "x86_64" : "i386";
	if (parser->fault.has_pc)
		return;
	parser->fault.pc = pc;
	parser->fault.has_pc = parser->fault.interrupted = true;
	set_register(parser, pc > UINT32_MAX ? "rip" : "eip", pc);
}

static bool take_registers(struct parser *parser, const char *text)
{
	bool is_wide = parser->fault.pc > UINT32_MAX;
	struct kti_match match;

	if (kti_match(text, "instruction pointer = %x:%x", &match)) {
		set_fault(parser, match.number[1]);
	} else if (kti_match(text, "stack pointer = %x:%x", &match)) {
		is_wide = match.number[1] > UINT32_MAX;
		parser->report.arch = is_wide ? "x86_64" : "i386";
		set_register(parser, is_wide ? "rsp" : "esp", match.number[1]);
	} else if (kti_match(text, "frame pointer = %x:%x", &match)) {
		set_register(parser, is_wide || match.number[1] > UINT32_MAX ? "rbp" : "ebp",
			     match.number[1]);
	} else if (kti_match(text, "trap type %d code %x rip %x cs %x rflags %x", &match)) {
		set_fault(parser, match.number[2]);
		parser->report.arch = "x86_64";
		set_register(parser, "rflags", match.number[4]);
		if (kti_match_within(text, "rsp %x", &match))
			set_register(parser, "rsp", match.number[0]);
	} else {
		return !parser->report.panic.stack.frames.count &&
		       kti_logged_registers(&parser->report, text, &parser->arena);
	}
	return true;
}

static void set_thread(struct parser *parser, uint64_t pid, int64_t tid, struct kti_word name)
{
	struct kti_logged *report = &parser->report;

	if (report->pid >= 0 && (uint64_t)report->pid != pid)
		return;
	report->pid = (int64_t)pid;
	if (report->panic.tid < 0)
		report->panic.tid = tid;
	if (!report->panic.name && name.len)
		report->panic.name = kti_word_copy(&parser->arena, name);
}

static bool take_fact(struct parser *parser, const char *text)
{
	struct kti_panic *panic = &parser->report.panic;
	struct kti_match match = { 0 };

	if (parser->is_unended && !kti_name_in(text, (const char *[]){ "*]", "*)", NULL }))
		return false;
	if (kti_match(text, "cpuid = %d", &match) ||
	    kti_match(text, "cpu%d: Begin traceback", &match)) {
		panic->cpu = panic->cpu < 0 ? kti_logged_cpu(match.number[0]) : panic->cpu;
	} else if (kti_match(text, "current process = %d (%s", &match) && match.word->len) {
		match.word->len -= match.word->at[match.word->len - 1] == ')';
		set_thread(parser, match.number[0], KTI_UNKNOWN, match.word[0]);
	} else if (kti_match(text, "[ thread pid %d tid %d ]", &match)) {
		set_thread(parser, match.number[0], (int64_t)match.number[1],
			   (struct kti_word){ 0 });
	} else if (kti_match(text, "curlwp %x pid %d.%d", &match)) {
		set_thread(parser, match.number[1], (int64_t)match.number[2],
			   (struct kti_word){ 0 });
	} else if (kti_match(text, "* %d %d %d %x %x %d%s %s", &match) && !panic->name &&
		   !panic->stack.frames.count) {
		set_thread(parser, match.number[1], (int64_t)match.number[0], match.word[1]);
		panic->cpu = kti_logged_cpu(match.number[5]);
	} else if (kti_match_within(text, "Stopped in pid %d.%d (%s) at ", &match) ||
		   kti_match(text, "Stopped at ", &match)) {
		if (strstr(text, " in pid "))
			set_thread(parser, match.number[0], (int64_t)match.number[1],
				   match.word[0]);
		if (parser->is_trap && !parser->has_panicked && !parser->fault.function)
			parser->fault.interrupted = take_place(parser, match.rest, &parser->fault);
	} else {
		return parser->is_trap && take_registers(parser, text);
	}
	return true;
}

/* The debugger breaks its lines at the edge of the screen. Returns NULL to wait for the rest. */
static const char *unwrap(struct parser *parser, const char *text, char *joined)
{
	size_t len = strlen(text), held = strlen(parser->wrapped);
	struct kti_match match;

	if (held && strstr(text, ": "))
		return text; /* some other line has come between */
	if (held && !kti_match(text, "%n(%s) at ", &match) && !kti_after(text, "end ") &&
	    held + len + 1 < sizeof(parser->wrapped)) {
		/* A space at the break has been trimmed. */
		stpcpy(stpcpy(stpcpy(joined, parser->wrapped), held % DDB_WIDTH ? " " : ""), text);
		text = joined;
	} else if (held) {
		take_trace(parser, parser->wrapped);
	}
	*parser->wrapped = '\0';
	if (len < DDB_WIDTH - 1 || len > DDB_WIDTH || !kti_match(text, "%n(%x", &match) ||
	    strlen(text) >= sizeof(parser->wrapped))
		return text;
	snprintf(parser->wrapped, sizeof(parser->wrapped), "%s", text);
	return NULL;
}

static void take_body(struct parser *parser, const struct kti_text_line *line,
		      struct kti_logbook *book)
{
	static const char *const restarts[] = { "---<<BOOT>>---", "Rebooting", "rebooting", NULL };
	static const char *const sequels[] = { "Uptime:",  "syncing disks",    "dumping to",
					       "Dumping ", "Automatic reboot", NULL };
	char joined[sizeof(parser->wrapped)];
	const char *text = unwrap(parser, kti_skip_spaces(line->text), joined);
	struct kti_match match;
	bool is_part = !text;

	parser->is_unended = line->is_unended;
	for (size_t i = 0; text && i < KTI_COUNT(clues) && !is_part; i++)
		if ((is_part = kti_match(text, clues[i][0], &match)))
			identify(parser, clues[i][1]);
	if (is_part | (text && (take_trace(parser, text) || take_fact(parser, text))))
		parser->report.last_line = line->number;
	parser->expects_no_frame |= text && kti_starts_with_any(text, sequels);
	/* Go's programs begin their own panics with the same word. */
	if (text && kti_match(text, "goroutine %d ", &match) && !parser->report.kernel)
		parser->is_open = false;
	if (text && kti_starts_with_any(text, restarts)) {
		close_report(parser, book);
		book->boot++;
	}
}

static const char *take(void *state, const struct kti_text_line *line, struct kti_logbook *book)
{
	struct parser *parser = state;
	const char *start = NULL, *text = kti_skip_spaces(line->text);

	if (line->number - parser->report.last_line >
	    (parser->is_proved ? QUIET_LINES : QUIET_LINES_UNPROVED))
		close_report(parser, book);
	if (line->has_sign &&
	    (take_banner(parser, text, book) || (start = take_trap(parser, line, book)) ||
	     (start = take_warning(parser, line, book)) ||
	     (start = take_panic(parser, line, book))))
		return start;
	/* A trace whose headline is lost. */
	if (!parser->is_open &&
	    (strstr(text, "panic+0x") && strstr(text, " at ") && !strstr(text, "/0x")))
		open_report(parser, line, NULL, KTI_PANIC, book);
	if (parser->is_open)
		take_body(parser, line, book);
	return NULL;
}

static bool is_open(const void *state)
{
	return ((const struct parser *)state)->is_open;
}

static void end(void *state, struct kti_logbook *book)
{
	struct parser *parser = state;

	parser->is_unended = true; /* a line that waits for its rest will not get it */
	if (parser->is_open && *parser->wrapped)
		take_trace(parser, parser->wrapped);
	if (parser->stage != TRACE_OVER && !parser->expects_no_frame && !parser->report.damage)
		parser->report.damage = kti_trace_may_be_cut;
	close_report(parser, book);
	kti_arena_free(&parser->arena);
}

const struct kti_dialect kti_bsd_dialect = {
	.size = sizeof(struct parser),
	.signs = (const char *const[]){ "panic: ", "panic+0x", "Fatal ", "fatal kernel",
					"supervisor mode", "uvm_fault(", "p, code=", "UBSan: ",
					"k order reversal", "BSD ", "DragonFly ", NULL },
	.take = take,
	.is_open = is_open,
	.end = end,
};
