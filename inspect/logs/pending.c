#include "inspect/logs/pending.h"

#include <ctype.h>
#include <string.h>

#include "inspect/base/text.h"

#define MAX_MESSAGE_LINES 8
#define MAX_MESSAGE_LINE 400
#define PC_DIGITS 8

const char kti_only_registers[] =
	"the log has no backtrace: these are the pc and the link register, which may not be its caller";

void kti_pending_begin(struct kti_pending *pending, const struct kti_logbook *book,
		       const struct kti_text_line *line, const char *kernel, const char *release)
{
	kti_arena_reset(&pending->arena);
	*pending = (struct kti_pending){ .arena = pending->arena, .is_open = true };
	pending->report = kti_logged_new(book, line, "", &pending->arena);
	pending->report.panic.message = NULL;
	pending->report.damage = NULL;
	pending->report.kernel = kernel;
	if (*release)
		pending->report.release = kti_arena_format(&pending->arena, "%s", release);
}

void kti_pending_say(struct kti_pending *pending, const struct kti_text_line *line,
		     const char *text)
{
	const char **message = &pending->report.panic.message;

	if (!*text || pending->message_lines == MAX_MESSAGE_LINES ||
	    (*message && strstr(*message, text)))
		return;
	pending->message_lines++;
	*message = kti_arena_format(&pending->arena, "%s%s%.*s", *message ? *message : "",
				    *message ? "\n" : "", MAX_MESSAGE_LINE, text);
	if (line->is_unended)
		kti_pending_damage(pending, kti_line_may_be_cut);
}

void kti_pending_finish(struct kti_pending *pending, struct kti_logbook *book)
{
	if (!pending->is_open)
		return;
	if (!pending->report.panic.message)
		kti_pending_damage(pending, "the line that gives its cause is missing");
	kti_logbook_add(book, &pending->report);
	pending->is_open = false;
}

bool kti_pending_is_open(const void *state)
{
	return ((const struct kti_pending *)state)->is_open;
}

void kti_pending_claim(struct kti_pending *pending, const struct kti_text_line *line,
		       struct kti_logbook *book)
{
	pending->report.last_line = book->claimed_line = line->number;
}

void kti_pending_damage(struct kti_pending *pending, const char *damage)
{
	if (!pending->report.damage)
		pending->report.damage = damage;
}

void kti_pending_add_frame(struct kti_pending *pending, struct kti_frame frame)
{
	kti_logged_add_frame(&pending->report, frame, &pending->arena);
}

bool kti_pending_registers(struct kti_pending *pending, const char *text)
{
	static const char *const forms[] = { " %n : %x", " %n/%n : %x", NULL };
	bool is_found = false;

	for (struct kti_match match; kti_match_any(text, forms, &match); text = match.rest) {
		size_t digits = 0;

		while (isxdigit((unsigned char)*(match.rest - 1 - digits)))
			digits++;
		if (digits < PC_DIGITS || (*match.rest && !strchr(" ,", *match.rest)))
			break;
		kti_logged_set_register(&pending->report, match.word[0], match.number[0],
					&pending->arena);
		match.rest += *match.rest == ',';
		is_found = true;
	}
	return is_found;
}

bool kti_pending_register(const struct kti_pending *pending, const char *name, uint64_t *value)
{
	KTI_EACH(reg, &pending->report.panic.registers) {
		if (!strcmp(reg->name, name)) {
			*value = reg->value;
			return true;
		}
	}
	return false;
}

bool kti_pending_pairs(struct kti_pending *pending, const char *text)
{
	static const size_t pair_len = 2 * (2 + PC_DIGITS) + 1;
	struct kti_stack *stack = &pending->report.panic.stack;
	const char *start = text = kti_skip_spaces(text);

	/* Some releases put no space between two pairs. */
	for (struct kti_match match;
	     kti_match(text, "0x%x:0x", &match) && match.rest == text + 2 + PC_DIGITS + 3 &&
	     strnlen(text, pair_len) == pair_len;
	     text = kti_skip_spaces(text + pair_len))
		kti_pending_add_frame(pending,
				      (struct kti_frame){ .pc = match.number[0], .has_pc = true });
	if (kti_after(text, "|<-CORRUPTED"))
		stack->note = "the stack is corrupt, so its last frame may be false";
	else if (kti_after(text, "|<-CONTINUES"))
		stack->note = "the stack has more frames than were printed";
	pending->report.has_call_addresses |= text > start;
	return text > start;
}

void kti_parse_gdb_place(const char *text, struct kti_frame *frame, struct kti_arena *arena)
{
	const char *end = text + strlen(text), *place = NULL, *cut;
	struct kti_match match;

	for (const char *at = text; (at = strstr(at, " at ")); at++)
		place = at;
	if (place &&
	    (kti_match(place, " at %s line %d", &match) ||
	     ((cut = strrchr(place, ':')) && kti_match(cut, ":%d", &match) &&
	      (match.word[0] = (struct kti_word){ place + 4, (size_t)(cut - place - 4) }).len))) {
		frame->file = *match.word->at == '?' ? NULL : kti_word_copy(arena, match.word[0]);
		frame->line = frame->file ? (unsigned)match.number[0] : 0;
	}
	end = place ? place : end;
	if (((cut = strstr(text, " (")) && cut < end) ||
	    ((cut = strstr(text, " in ROM")) && cut < end))
		end = cut;
	if (end > text && *text != '?')
		frame->function = kti_arena_text(arena, text, (size_t)(end - text));
}

bool kti_parse_gdb_frame(const char *text, struct kti_frame *frame, struct kti_arena *arena)
{
	static const char *const with_pc[] = { "0x%x in ", "0x%x:0x%x in ", NULL };
	struct kti_match match;

	*frame = (struct kti_frame){ 0 };
	if (!kti_match(text, "#%d ", &match))
		return false;
	text = match.rest;
	if (kti_match_any(text, with_pc, &match)) {
		frame->pc = match.number[0];
		frame->has_pc = true;
		text = match.rest;
	} else if (isdigit((unsigned char)*text) || !strstr(text, " (")) {
		return false;
	}
	kti_parse_gdb_place(text, frame, arena);
	return true;
}

void kti_add_gdb_frame(struct kti_logged *report, struct kti_frame frame, struct kti_arena *arena)
{
	struct kti_stack *stack = &report->panic.stack;

	if (stack->frames.count && !frame.has_pc && !frame.interrupted) {
		struct kti_frame *inner = KTI_LAST(&stack->frames);

		inner->inlined = true;
		frame.pc = inner->pc;
		frame.has_pc = inner->has_pc;
	}
	kti_logged_add_frame(report, frame, arena);
}
