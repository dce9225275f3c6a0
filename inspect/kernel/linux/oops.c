#include "inspect/kernel/linux/oops.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"

#define PANIC "Kernel panic - not syncing: "

/* How far before an oops's numbered header the line that explains it can be. */
#define MAX_PREAMBLE 12

static const char *const explanations[] = {
	"BUG: kernel NULL pointer dereference",
	"BUG: unable to handle",
	"BUG: stack guard page",
	"BUG: TASK stack guard page",
	"BUG: IRQ stack guard page",
	"kernel BUG at ",
	"Kernel BUG at ",
	NULL,
};

struct parser {
	struct kti_arena *arena;
	struct kti_panic *current; /* NULL between reports */
	const struct kti_line *explanation;
	bool in_trace;
};

bool kti_oops_is_panic(const struct kti_panic *panic)
{
	return panic->message && kti_after(panic->message, PANIC);
}

/* The header is "WHAT: CODE [#COUNT] FLAGS". Returns the length of WHAT, or 0. */
static size_t header_len(const char *text)
{
	const char *count = strstr(text, " [#"), *code = count ? count - strlen(": 0000") : NULL;

	if (!count || count - text <= 6 || !kti_after(code, ": ") ||
	    strspn(code + 2, "0123456789abcdef") != 4)
		return 0;
	return count[3 + strspn(count + 3, "0123456789")] == ']' ? (size_t)(code - text) : 0;
}

/* "CPU: 1 [UID: 0 ]PID: 316 Comm: a name [Kdump: loaded ]Tainted: ..." */
static void parse_thread(struct parser *parser, const char *text)
{
	static const char *const after_name[] = { " Kdump: ", " Not tainted ", " Tainted: ", NULL };
	const char *cpu = kti_after(text, "CPU: "), *pid = strstr(text, " PID: "),
		   *name = strstr(text, " Comm: ");
	size_t len = 0;

	if (!cpu || !pid || !name || parser->current->name)
		return;
	name += strlen(" Comm: ");
	while (name[len] && !kti_starts_with_any(name + len, after_name))
		len++;
	parser->current->cpu = (int)strtol(cpu, NULL, 10);
	parser->current->tid = strtol(pid + strlen(" PID: "), NULL, 10);
	parser->current->name = kti_arena_text(parser->arena, name, len);
}

/* "NAME+0xOFFSET/0xSIZE[ [MODULE]]", or a bare address. */
static void parse_frame(struct parser *parser, const char *text, bool interrupted)
{
	size_t len = strcspn(text, "+ ");
	const char *module = strstr(text, " [");
	struct kti_frame frame = { .interrupted = interrupted };
	char *end;

	if (kti_after(text, "0x")) {
		frame.pc = strtoull(text, &end, 16);
		frame.has_pc = true;
	} else if (len && kti_after(text + len, "+0x")) {
		frame.function = kti_arena_text(parser->arena, text, len);
		frame.offset = strtoull(text + len + 1, &end, 16);
		frame.has_offset = true;
		if (module)
			frame.module = kti_arena_text(parser->arena, module + 2,
						      strcspn(module + 2, " ]"));
	} else {
		return;
	}
	*KTI_PUSH(parser->arena, &parser->current->stack.frames) = frame;
}

static void parse_body(struct parser *parser, const char *text)
{
	struct kti_stack *stack = &parser->current->stack;
	const char *kernel_pc = kti_after(text, "RIP: 0010:");

	parse_thread(parser, text);
	if (kti_after(text, "---[ end ") || kti_after(text, "Kernel Offset: ") ||
	    (parser->in_trace &&
	     (kti_after(text, " </TASK>") || kti_after(text, "Modules linked in:"))))
		parser->current = NULL;
	else if (kernel_pc)
		parse_frame(parser, kernel_pc, true);
	else if (kti_after(text, "RIP: "))
		stack->from_user = true;
	else if (kti_after(text, "Call Trace:"))
		parser->in_trace = true;
	else if (parser->in_trace && *text == ' ')
		parse_frame(parser, text + 1, false);
}

static void begin(struct parser *parser, const char *message, int64_t time_ns, kti_panics *found)
{
	*parser = (struct parser){ .arena = parser->arena,
				   .current = KTI_PUSH(parser->arena, found) };
	*parser->current = (struct kti_panic){
		.message = message, .time_ns = time_ns, .cpu = KTI_UNKNOWN, .tid = KTI_UNKNOWN
	};
}

void kti_oops_parse(const kti_lines *lines, struct kti_arena *arena, kti_panics *found)
{
	struct parser parser = { .arena = arena };

	KTI_EACH(line, lines) {
		const struct kti_line *explanation = parser.explanation;
		size_t len = header_len(line->text);

		if (line->from_user)
			continue;
		if (explanation && line - explanation > MAX_PREAMBLE)
			explanation = parser.explanation = NULL;
		if (kti_after(line->text, PANIC))
			begin(&parser, line->text, line->time_ns, found);
		else if (len && explanation)
			begin(&parser, explanation->text, explanation->time_ns, found);
		else if (len)
			begin(&parser, kti_arena_text(arena, line->text, len), line->time_ns,
			      found);
		else if (!explanation && kti_starts_with_any(line->text, explanations))
			parser.explanation = line;
		else if (parser.current)
			parse_body(&parser, line->text);
	}
}
