#include "inspect/kernel/linux/oops.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "inspect/base/text.h"

#define PANIC "Kernel panic - not syncing: "

/* How far before an oops's numbered header the line that explains it can be. */
#define MAX_PREAMBLE 24

static const char *const explanations[] = {
	"BUG: kernel NULL pointer dereference",
	"BUG: unable to handle",
	"BUG: stack guard page",
	"BUG: TASK stack guard page",
	"BUG: IRQ stack guard page",
	"Unable to handle kernel ",
	"kernel BUG at ",
	"Kernel BUG at ",
	NULL,
};

struct parser {
	struct kti_arena *arena;
	struct kti_panic *current; /* NULL between reports */
	const struct kti_line *explanation;
	bool in_trace, repeats_pc;
	const struct kti_arch *arch; /* known once the faulting pc has been seen */
	struct kti_regs *regs;
};

bool kti_oops_is_panic(const struct kti_panic *panic)
{
	return panic->message && kti_after(panic->message, PANIC);
}

/* The header is "WHAT: CODE [#COUNT] FLAGS". Returns the length of WHAT, or 0. */
static size_t header_len(const char *text)
{
	const char *count = strstr(text, " [#"), *code = count;

	while (code && code > text && strchr("0123456789abcdef", code[-1]))
		code--;
	if (!count || code == count || code - text <= 2 || !kti_after(code - 2, ": "))
		return 0;
	return count[3 + strspn(count + 3, "0123456789")] == ']' ? (size_t)(code - 2 - text) : 0;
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

static void set_register(struct parser *parser, const char *name, size_t len, uint64_t value)
{
	static const char *const spellings[][2] = { { "R08", "r8" },
						    { "R09", "r9" },
						    { "EFLAGS", "rflags" } };

	for (size_t i = 0; i < KTI_COUNT(spellings); i++)
		if (strlen(spellings[i][0]) == len && kti_after(name, spellings[i][0]))
			len = strlen(name = spellings[i][1]);
	for (unsigned i = 0; i < parser->arch->reg_count; i++)
		if (strlen(parser->arch->reg_names[i]) == len &&
		    !strncasecmp(name, parser->arch->reg_names[i], len) &&
		    !kti_regs_has(parser->regs, i))
			kti_regs_set(parser->regs, i, value);
}

/* "NAME: VALUE NAME : VALUE ...". x86 puts a segment and a colon before the stack pointer. */
static void parse_registers(struct parser *parser, const char *text)
{
	for (char *end; *(text += strspn(text, " ")); text = end) {
		size_t len = strcspn(text, " :");
		const char *value = kti_after(text + len + strspn(text + len, " "), ": ");
		uint64_t number = value ? strtoull(value, &end, 16) : 0;

		if (value && *end == ':')
			number = strtoull(end + 1, &end, 16);
		if (!value || end == value || (*end && *end != ' '))
			return;
		set_register(parser, text, len, number);
	}
}

/* The registers that follow the first such line are those of the fault. */
static void parse_pc(struct parser *parser, const char *text, unsigned machine)
{
	struct kti_stack *stack = &parser->current->stack;
	bool is_first = !stack->frames.count;

	parse_frame(parser, text, true);
	if (!is_first || !stack->frames.count)
		return;
	parser->arch = kti_arch_of_elf_machine(machine);
	stack->frames.items->regs = parser->regs = KTI_NEW(parser->arena, struct kti_regs);
}

/* arm64's trace begins with the faulting pc again. */
static void parse_traced(struct parser *parser, const char *text)
{
	struct kti_stack *stack = &parser->current->stack;

	if (parser->repeats_pc)
		parser->repeats_pc = false;
	else
		parse_frame(parser, text, strstr(text, " (P)"));
	stack->from_user |= kti_after(text, "el0t_") != NULL;
}

static void parse_body(struct parser *parser, const char *text)
{
	struct kti_stack *stack = &parser->current->stack;
	const char *x86_pc = kti_after(text, "RIP: 0010:"), *arm64_pc = kti_after(text, "pc : ");

	parse_thread(parser, text);
	if (kti_after(text, "---[ end ") || kti_after(text, "Kernel Offset: ") ||
	    (parser->in_trace &&
	     (kti_after(text, " </TASK>") || kti_after(text, "Modules linked in:")))) {
		parser->current = NULL;
	} else if (x86_pc || arm64_pc) {
		parse_pc(parser, x86_pc ? x86_pc : arm64_pc, x86_pc ? EM_X86_64 : EM_AARCH64);
	} else if (kti_after(text, "RIP: ")) {
		stack->from_user = true;
	} else if (kti_after(text, "Call Trace:") || kti_after(text, "Call trace:")) {
		parser->in_trace = true;
		parser->repeats_pc = parser->regs && parser->arch->elf_machine == EM_AARCH64;
	} else if (parser->in_trace && *text == ' ') {
		parse_traced(parser, text + 1);
	} else if (!parser->in_trace && parser->regs) {
		parse_registers(parser, text);
	}
}

static void begin(struct parser *parser, const char *message, int64_t time_ns, kti_panics *found)
{
	*parser = (struct parser){ .arena = parser->arena,
				   .current = KTI_PUSH(parser->arena, found) };
	*parser->current = (struct kti_panic){
		.message = message, .time_ns = time_ns, .cpu = KTI_UNKNOWN, .tid = KTI_UNKNOWN
	};
	parser->current->stack.overflowed =
		strstr(message, "stack guard page") || strstr(message, "stack overflow");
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
