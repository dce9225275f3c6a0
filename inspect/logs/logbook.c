#include "inspect/logs/logbook.h"

#include <ctype.h>
#include <string.h>

#include "inspect/base/text.h"

#define MAX_MESSAGE 1024
#define MAX_FRAMES 2048
#define MAX_REGISTERS 96
#define MAX_MODULES 1024
#define LEAST_REGISTER_DIGITS 8
/* A flood of warnings must leave room for the panic that ends it. */
#define ROOM_FOR_WARNINGS ((size_t)24 << 20)
#define ROOM (2 * ROOM_FOR_WARNINGS)

const char kti_trace_is_cut[] = "the log ends before its trace does";
const char kti_trace_may_be_cut[] = "the log ends with no end to its trace, which may be cut";
const char kti_line_may_be_cut[] = "the log ends in one of its lines, which may be cut";
const char kti_cut_by_reset[] =
	"the machine started again before it had printed it all, so its trace is cut";
const char kti_frames_are_guesses[] =
	"the kernel marked every frame as unreliable, so some may be left over from earlier calls";

static bool is_ascii(const char *text, size_t len)
{
	uint64_t bits = 0, eight;
	size_t at = 0;

	for (; at + sizeof(eight) <= len; at += sizeof(eight)) {
		memcpy(&eight, text + at, sizeof(eight));
		bits |= eight;
	}
	for (; at < len; at++)
		bits |= (uint8_t)text[at];
	return !(bits & 0x8080808080808080U);
}

/* The ASCII that an editor replaced with this character, or NULL to keep the character. It is never
 * the longer of the two. */
static const char *ascii_for(uint32_t c, int before, int after)
{
	if (c == 0xa0 || (c >= 0x2000 && c <= 0x200a) || c == 0x202f || c == 0x3000)
		return " ";
	if (c == 0x200b || c == 0xfeff)
		return "";
	if (c == 0x2014 && (before == ']' || after == '['))
		return "---";
	if ((c >= 0x2010 && c <= 0x2014) || c == 0x2212)
		return "-";
	if (c == 0x2018 || c == 0x2019)
		return "'";
	if (c == 0x201c || c == 0x201d)
		return "\"";
	/* Blogs turn the x of 0x10 into a multiplication sign. */
	return c == 0xd7 && before == '0' ? "x" : NULL;
}

size_t kti_plain_text(char *text, size_t len)
{
	/* A no-break space in UTF-8, which was read as Latin-1 and encoded again. */
	static const char garbled[] = "\xc3\x82\xc2\xa0";
	char *out = text;

	if (is_ascii(text, len))
		return len;
	for (size_t at = 0, step; at < len; at += step) {
		uint32_t c;

		if (!(step = kti_utf8_decode(text + at, len - at, &c)))
			c = (uint8_t)text[at], step = 1;
		else if (kti_after(text + at, garbled))
			c = 0xa0, step = strlen(garbled);

		const char *plain = ascii_for(c, out > text ? out[-1] : ' ', text[at + step]);
		size_t size = plain ? strlen(plain) : step;

		out = (char *)memmove(out, plain ? plain : text + at, size) + size;
	}
	*out = '\0';
	return (size_t)(out - text);
}

char *kti_tidy_line(char *text)
{
	char *end = text;

	while (*(end = strchrnul(end, '\t')))
		*end = ' ';
	while (end > text && end[-1] == ' ')
		end--;
	*end = '\0';
	return text;
}

const char *kti_without_last_word(const char *text, struct kti_arena *arena)
{
	const char *space = strrchr(text, ' ');

	return kti_tidy_line(kti_arena_text(arena, text, space ? (size_t)(space - text) : 0));
}

struct kti_logged kti_logged_new(const struct kti_logbook *book, const struct kti_text_line *line,
				 const char *message, struct kti_arena *arena)
{
	return (struct kti_logged){
		.panic = { .message = message ? kti_arena_text(arena, message, MAX_MESSAGE) : NULL,
			   .time_ns = message ? line->time_ns : KTI_UNKNOWN,
			   .cpu = KTI_UNKNOWN,
			   .tid = KTI_UNKNOWN },
		.pid = KTI_UNKNOWN,
		.hostname = line->host.len ? kti_word_copy(arena, line->host) : NULL,
		.damage = !message           ? "its beginning is missing"
			  : line->is_unended ? kti_line_may_be_cut
			  : line->may_be_wrapped
				  ? "its lines are wrapped, so its message may be cut"
				  : NULL,
		.line = line->number,
		.last_line = line->number,
		.last_ns = line->time_ns,
		.date = line->date,
		.boot = book->boot,
	};
}

int kti_logged_cpu(uint64_t number)
{
	return number <= INT32_MAX ? (int)number : KTI_UNKNOWN;
}

void kti_logged_add_frame(struct kti_logged *report, struct kti_frame frame,
			  struct kti_arena *arena)
{
	if (report->panic.stack.frames.count < MAX_FRAMES)
		*KTI_PUSH(arena, &report->panic.stack.frames) = frame;
	else
		report->panic.stack.note = "the log has more frames than are kept";
}

void kti_logged_position(struct kti_frame *frame, const char *text, struct kti_arena *arena)
{
	struct kti_match match;

	if (!kti_match(text, " %s:%d", &match) || match.number[0] > UINT32_MAX ||
	    memchr(match.word->at, ' ', match.word->len) ||
	    !memchr(match.word->at, '.', match.word->len))
		return;
	frame->file = kti_word_copy(arena, match.word[0]);
	frame->line = (unsigned)match.number[0];
	frame->inlined = strstr(match.rest, "[inline]");
}

void kti_logged_set_register(struct kti_logged *report, struct kti_word name, uint64_t value,
			     struct kti_arena *arena)
{
	char lower[16] = "";

	if (name.len >= sizeof(lower) || report->panic.registers.count == MAX_REGISTERS)
		return;
	/* R08 is r8. */
	for (size_t i = 0, len = 0; i < name.len; i++)
		if (i != 1 || name.at[i] != '0' || name.len != 3)
			lower[len++] = (char)tolower((unsigned char)name.at[i]);
	KTI_EACH(known, &report->panic.registers)
		if (!strcmp(known->name, lower))
			return;
	*KTI_PUSH(arena, &report->panic.registers) =
		(struct kti_register){ kti_arena_text(arena, lower, sizeof(lower)), value };
}

static bool is_register(struct kti_word name)
{
	static const char *const long_names[] = { "EFLAGS", "RFL*",    "pstate",  "status",
						  "Status", "sstatus", "badaddr", "sbadaddr",
						  "cause",  "Cause",   "scause",  "BadVA",
						  "CFAR",   "DSISR",   "sepc",    "cpsr",
						  "spsr",   NULL };

	return (name.len <= 3 && isalpha((unsigned char)*name.at)) || kti_word_in(name, long_names);
}

bool kti_logged_registers(struct kti_logged *report, const char *text, struct kti_arena *arena)
{
	/* x86 puts a segment before its stack pointer, and arm brackets round code addresses. */
	static const char *const values[] = { "[<%x>]", "%x", NULL };
	struct kti_match name, value;
	bool found = false;

	for (; kti_match(text, " %n : ", &name) && is_register(name.word[0]); text = value.rest) {
		text = kti_match(name.rest, "%x:", &value) ? value.rest : name.rest;
		if (!kti_match_any(text, values, &value) ||
		    (*value.rest && !strchr(" ,", *value.rest)))
			break;
		if (value.rest - text >= LEAST_REGISTER_DIGITS ||
		    (size_t)(value.rest - name.word->at) > 2 * sizeof(uint64_t)) {
			kti_logged_set_register(report, name.word[0], value.number[0], arena);
			found = true;
		}
		value.rest += *value.rest == ',';
	}
	return found;
}

struct kti_logged_module *kti_logged_add_module(struct kti_logged *report, struct kti_word name,
						struct kti_arena *arena)
{
	report->lists_modules = true;
	if (report->modules.count == MAX_MODULES)
		return NULL;
	KTI_PUSH(arena, &report->modules)->name = kti_word_copy(arena, name);
	return KTI_LAST(&report->modules);
}

const char *kti_logged_note(const struct kti_logged *report)
{
	const struct kti_stack *stack = &report->panic.stack;

	if (stack->note || report->damage)
		return report->damage ? report->damage : stack->note;
	return stack->frames.count ? NULL : "the log has no backtrace for it";
}

static void *keep(struct kti_logbook *book, const void *bytes, size_t size)
{
	book->size += size + sizeof(max_align_t) / 2;
	return size ? memcpy(kti_arena_alloc(book->arena, 1, size), bytes, size) : NULL;
}

static void keep_text(struct kti_logbook *book, const char **text)
{
	if (*text)
		*text = keep(book, *text, strlen(*text) + 1);
}

#define KEEP_VECTOR(book, vector)          \
	((vector)->room = (vector)->count, \
	 (vector)->items =                 \
		 keep(book, (vector)->items, (vector)->count * sizeof(*(vector)->items)))

/* A boot's reports list the same modules over and over. */
static bool has_same_modules(const struct kti_logged *a, const struct kti_logged *b)
{
	if (a->modules.count != b->modules.count)
		return false;
	for (size_t i = 0; i < a->modules.count; i++) {
		const struct kti_logged_module *x = &a->modules.items[i], *y = &b->modules.items[i];

		if (strcmp(x->name, y->name) != 0 || x->span.start != y->span.start ||
		    strcmp(x->taint ? x->taint : "?", y->taint ? y->taint : "?") != 0)
			return false;
	}
	return true;
}

static void keep_parts(struct kti_logbook *book, struct kti_logged *report)
{
	struct kti_panic *panic = &report->panic;
	const char **texts[] = { &panic->message,   &panic->name,   &report->release,
				 &report->build_id, &report->taint, &report->hostname,
				 &report->hardware };

	for (size_t i = 0; i < KTI_COUNT(texts); i++)
		keep_text(book, texts[i]);
	KEEP_VECTOR(book, &panic->stack.frames);
	KTI_EACH(frame, &panic->stack.frames) {
		keep_text(book, &frame->function);
		keep_text(book, &frame->module);
		keep_text(book, &frame->file);
	}
	panic->code.bytes.at = keep(book, panic->code.bytes.at, panic->code.bytes.left);
	KEEP_VECTOR(book, &panic->registers);
	KTI_EACH(reg, &panic->registers)
		keep_text(book, &reg->name);
	if (book->reports.count && has_same_modules(report, KTI_LAST(&book->reports))) {
		report->modules = KTI_LAST(&book->reports)->modules;
		return;
	}
	KEEP_VECTOR(book, &report->modules);
	KTI_EACH(module, &report->modules) {
		keep_text(book, &module->name);
		keep_text(book, &module->taint);
	}
}

void kti_logbook_add(struct kti_logbook *book, const struct kti_logged *report)
{
	struct kti_logged copy = *report;

	if (book->size > (kti_panic_is_fatal(&report->panic) ? ROOM : ROOM_FOR_WARNINGS)) {
		book->dropped++;
		return;
	}
	keep_parts(book, &copy);
	book->size += 2 * sizeof(copy);

	struct kti_logged *place = KTI_PUSH(book->arena, &book->reports);

	for (; place > book->reports.items && place[-1].line > copy.line; place--)
		*place = place[-1];
	*place = copy;
}

struct kti_panic kti_logbook_panic(const struct kti_logbook *book, size_t index)
{
	const struct kti_logged *reports = book->reports.items;
	struct kti_panic panic = reports[index].panic;
	size_t cause = reports[index].cause_line;

	panic.stack = kti_stack_from(panic.stack, panic.stack.own_from);
	/* The registers belong to the faulting frame, and would mislead beside any other. */
	if (panic.stack.frames.count && !panic.stack.frames.items->interrupted)
		panic.registers.count = 0;
	panic.stack.note = kti_logged_note(&reports[index]);
	for (size_t i = index; cause && i && reports[i - 1].line >= cause; i--)
		panic.follows++;
	return panic;
}

void kti_place_registers(const struct kti_arch *arch, struct kti_panic *panic,
			 struct kti_arena *arena)
{
	static const char *const aliases[][2] = {
		{ "eflags", "rflags" }, { "rfl", "rflags" },  { "fp", "x29" },
		{ "lr", "x30" },        { "cpsr", "pstate" },
	};
	struct kti_frame *first = panic->stack.frames.items;

	if (!arch || !arch->reg_count || !panic->registers.count || !panic->stack.frames.count)
		return;

	struct kti_regs *regs = KTI_NEW(arena, struct kti_regs);

	KTI_EACH(reg, &panic->registers) {
		const char *name = reg->name;

		for (size_t i = 0; i < KTI_COUNT(aliases); i++)
			if (!strcmp(name, aliases[i][0]))
				name = aliases[i][1];
		for (unsigned i = 0; i < arch->reg_count; i++)
			if (!strcmp(name, arch->reg_names[i]) ||
			    !strcmp(reg->name, arch->reg_names[i]))
				kti_regs_set(regs, i, reg->value);
	}
	if (first->has_pc)
		kti_regs_set(regs, arch->pc, first->pc);
	first->regs = regs;
}
