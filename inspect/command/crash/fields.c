#include "inspect/command/crash/fields.h"

#include <string.h>

#include "inspect/base/demangle.h"
#include "inspect/command/crash/finding.h"
#include "inspect/command/crash/locals.h"
#include "inspect/command/crash/values.h"

#define NS_PER_SECOND 1000000000
#define LEAST_REPEATS 4 /* of a frame, for the text to fold them */
#define WORST_ROUTINE_LEVEL 4

void kti_put_thread(struct kti_value *row, const struct kti_thread *thread)
{
	kti_put_known(row, "tid", thread->tid);
	kti_put_known(row, "pid", thread->pid);
	kti_put_text(row, "name", thread->name);
	kti_put_text(row, "state", thread->state);
	kti_put_known(row, "cpu", thread->cpu);
	kti_put(row, "on_cpu", KTI_TRUTH, thread->on_cpu);
	kti_put_text(row, "thread", thread->id);
	kti_put(row, "address", thread->address ? KTI_ADDRESS : KTI_NULL, thread->address);
	if (thread->is_offline)
		kti_put(row, "offline", KTI_TRUTH, true);
	if (thread->task)
		kti_put_text(row, "task", thread->task);
}

void kti_show_thread(struct kti_screen *screen, const struct kti_value *row)
{
	const char *name = kti_get(row, "name")->text;

	kti_print(screen, KTI_PLAIN, "thread ");
	kti_print_scalar(screen, KTI_PLAIN, kti_get(row, "tid"));
	if (name)
		kti_print(screen, KTI_HEADING, " \"%s\"", name);
}

static void put_id(struct kti_value *row, const char *key, uint64_t id)
{
	kti_put(row, key, id ? KTI_UNSIGNED : KTI_NULL, id);
}

static void show_id(struct kti_screen *screen, const char *words, const struct kti_value *id)
{
	if (id->kind)
		kti_print(screen, KTI_PLAIN, ", %s %" PRIu64, words, id->number);
}

static const struct kti_column suspect_columns[] = {
	{ "tid", KTI_AS_NUMBER },
	{ "name", KTI_AS_TEXT },
	{ "thread", KTI_AS_TEXT },
	{ "evidence", KTI_AS_TEXT },
	{ 0 },
};

const struct kti_column kti_wait_columns[] = {
	{ "tid", KTI_AS_NUMBER },
	{ "name", KTI_AS_TEXT },
	{ "thread", KTI_AS_TEXT },
	{ "object", KTI_AS_ADDRESS },
	{ "symbol", KTI_AS_TEXT },
	{ "owner", KTI_AS_NUMBER },
	{ "owner_name", KTI_AS_TEXT },
	{ "deadlock", KTI_AS_BOOLEAN },
	{ "kind", KTI_AS_TEXT },
	{ "label", KTI_AS_TEXT },
	{ "function", KTI_AS_TEXT },
	{ "owner_pid", KTI_AS_NUMBER },
	{ "last_tid", KTI_AS_NUMBER },
	{ "last_pid", KTI_AS_NUMBER },
	{ "waited_ns", KTI_AS_DURATION },
	{ "detail", KTI_AS_TEXT },
	{ "root", KTI_AS_TEXT },
	{ "root_tid", KTI_AS_NUMBER },
	{ "spins", KTI_AS_BOOLEAN, .help = "it is on a CPU, and waited_ns is an upper bound" },
	{ "likely_owners", KTI_AS_LIST, .fields = suspect_columns,
	  .help = "who probably holds it, if no owner is proved" },
	{ 0 },
};

void kti_put_wait(struct kti_value *row, struct kti_program *program, const struct kti_wait *wait)
{
	const struct kti_thread *thread = wait->thread;

	kti_put_known(row, "tid", thread->tid);
	kti_put_text(row, "name", thread->name);
	kti_put_text(row, "thread", thread->id);
	kti_put(row, "object", thread->waits_for ? KTI_ADDRESS : KTI_NULL, thread->waits_for);
	kti_put_text(row, "symbol", kti_symbol_at(program, thread->waits_for, row->arena));
	put_id(row, "owner", thread->owner);
	kti_put_text(row, "owner_name", wait->owner ? wait->owner->name : NULL);
	kti_put(row, "deadlock", KTI_TRUTH, wait->is_deadlocked);
	kti_put_text(row, "kind", thread->wait.kind);
	put_id(row, "waited_ns", thread->wait.ns);
	kti_put_text(row, "root", kti_root_name(wait->root));
	kti_put_known(row, "root_tid", wait->end ? wait->end->tid : KTI_UNKNOWN);
	kti_put(row, "spins", KTI_TRUTH, thread->on_cpu);

	struct kti_value *suspects = kti_put(row, "likely_owners", KTI_LIST, 0);

	KTI_EACH(suspect, &thread->wait.suspects) {
		struct kti_value *out = kti_put(suspects, NULL, KTI_RECORD, 0);

		kti_put_known(out, "tid", suspect->thread->tid);
		kti_put_text(out, "name", suspect->thread->name);
		kti_put_text(out, "thread", suspect->thread->id);
		kti_put_text(out, "evidence", suspect->clue);
	}
	if (!thread->wait.kind)
		return;
	kti_put_text(row, "detail", thread->wait.detail);
	kti_put_text(row, "label", thread->wait.label);
	kti_put_text(row, "function", thread->wait.function);
	put_id(row, "owner_pid", thread->wait.owner_pid);
	put_id(row, "last_tid", thread->wait.last_tid);
	put_id(row, "last_pid", thread->wait.last_pid);
}

void kti_show_wait(struct kti_screen *screen, const struct kti_value *row)
{
	const struct kti_value *object =
		kti_get(row, kti_get(row, "symbol")->kind ? "symbol" : "object");
	const char *kind = kti_get(row, "kind")->text;

	if (kind && !strcmp(kind, "unknown"))
		kind = "something unknown";
	kti_show_thread(screen, row);
	kti_print(screen, KTI_PLAIN, " waits for%s%s%s", kind ? " " : "", kind ? kind : "",
		  object->kind ? " " : "");
	if (object->kind)
		kti_print_scalar(screen, KTI_NAME, object);
	if (kti_get(row, "label")->text)
		kti_print(screen, KTI_PLAIN, " \"%s\"", kti_get(row, "label")->text);
	if (kti_get(row, "function")->text)
		kti_print(screen, KTI_PLAIN, " in %s", kti_get(row, "function")->text);
	show_id(screen, "held by", kti_get(row, "owner"));
	if (kti_get(row, "owner_name")->text)
		kti_print(screen, KTI_PLAIN, " \"%s\"", kti_get(row, "owner_name")->text);
	show_id(screen, "of pid", kti_get(row, "owner_pid"));
	show_id(screen, "in the end for thread", kti_get(row, "last_tid"));
	show_id(screen, "in the end for pid", kti_get(row, "last_pid"));
}

const struct kti_column kti_frame_columns[] = {
	{ "pc", KTI_AS_ADDRESS },
	{ "function", KTI_AS_TEXT },
	{ "offset", KTI_AS_NUMBER },
	{ "module", KTI_AS_TEXT },
	{ "file", KTI_AS_TEXT },
	{ "line", KTI_AS_NUMBER },
	{ "inlined", KTI_AS_BOOLEAN },
	{ "interrupted", KTI_AS_BOOLEAN },
	{ "arguments", KTI_AS_LIST, .fields = kti_local_columns },
	{ "locals", KTI_AS_LIST, .fields = kti_local_columns },
	{ "words", KTI_AS_LIST, .fields = kti_word_columns },
	{ 0 },
};

void kti_put_frames(struct kti_value *frames, const struct kti_stack *stack)
{
	KTI_EACH(frame, &stack->frames) {
		struct kti_value *out = kti_put(frames, NULL, KTI_RECORD, 0);

		kti_put(out, "pc", frame->has_pc ? KTI_ADDRESS : KTI_NULL, frame->pc);
		kti_put_text(out, "function",
			     frame->function ? kti_demangle(frame->function, out->arena) : NULL);
		kti_put(out, "offset", frame->has_offset ? KTI_UNSIGNED : KTI_NULL, frame->offset);
		kti_put_text(out, "module", frame->module);
		kti_put_text(out, "file", frame->file);
		kti_put(out, "line", frame->line ? KTI_UNSIGNED : KTI_NULL, frame->line);
		kti_put(out, "inlined", KTI_TRUTH, frame->inlined);
		kti_put(out, "interrupted", KTI_TRUTH,
			frame->interrupted && frame != stack->frames.items);
	}
}

void kti_put_stack(struct kti_value *row, const struct kti_stack *stack)
{
	kti_put_frames(kti_put(row, "frames", KTI_LIST, 0), stack);
	kti_put(row, "from_user", KTI_TRUTH, stack->from_user);
	kti_put(row, "overflowed", KTI_TRUTH, stack->overflowed);
	kti_put_text(row, "note", stack->note);
}

void kti_show_frame(struct kti_screen *screen, const struct kti_value *frame)
{
	const char *module = kti_get(frame, "module")->text, *file = kti_get(frame, "file")->text;
	const char *function = kti_get(frame, "function")->text;

	/* With no symbol, an offset is from the start of the image. */
	if (!function && module && kti_get(frame, "offset")->kind) {
		function = module;
		module = NULL;
	}
	kti_print(screen, KTI_NAME, "%s", function ? function : "??");
	if (kti_get(frame, "inlined")->number)
		kti_print(screen, KTI_FAINT, " (inlined)");
	else if (kti_get(frame, "offset")->kind)
		kti_print_number(screen, KTI_PLAIN, "+0x", kti_get(frame, "offset")->number, 16, 0);
	if (module)
		kti_print(screen, KTI_PLAIN, " [%s]", module);
	if (file) {
		kti_print(screen, KTI_PLAIN, " at ");
		kti_print_place(screen, file, kti_get(frame, "line")->number);
	}
}

static void show_aside(struct kti_screen *screen, const char *text)
{
	kti_print(screen, KTI_FAINT, "       (%s)", text);
	kti_newline(screen);
}

/* How many of the frames after this one are the same call: runaway recursion. */
static size_t count_repeats(const struct kti_value *frame)
{
	size_t count = 0;

	for (const struct kti_value *next = frame->next; next && kti_get(frame, "pc")->kind;
	     next = next->next, count++)
		if (kti_get(next, "pc")->number != kti_get(frame, "pc")->number ||
		    kti_get(next, "inlined")->number || kti_get(frame, "inlined")->number ||
		    kti_get(frame, "arguments")->kind || kti_get(frame, "words")->kind)
			break;
	return count;
}

void kti_show_stack(struct kti_screen *screen, const struct kti_value *row)
{
	size_t number = 0;

	for (const struct kti_value *frame = kti_get(row, "frames")->first; frame;
	     frame = frame->next) {
		const struct kti_value *pc = kti_get(frame, "pc");
		size_t repeats = count_repeats(frame);

		if (kti_get(frame, "interrupted")->number)
			show_aside(screen, "interrupt or exception");
		kti_print_number(screen, KTI_PLAIN, "  #", number++, 10, 0);
		kti_tab(screen, 7);
		if (pc->kind && !kti_get(frame, "inlined")->number)
			kti_print_number(screen, KTI_FAINT, "0x", pc->number, 16, 16);
		kti_tab(screen, 26);
		kti_show_frame(screen, frame);
		kti_newline(screen);
		kti_show_locals(screen, frame);
		kti_show_words(screen, frame);
		if (repeats < LEAST_REPEATS)
			continue;
		kti_print(screen, KTI_FAINT, "       (the same frame %zu more times)", repeats);
		kti_newline(screen);
		for (number += repeats; repeats; repeats--)
			frame = frame->next;
	}
	if (kti_get(row, "from_user")->number)
		show_aside(screen, "user mode");
	if (kti_get(row, "overflowed")->number)
		show_aside(screen, "stack overflow");
	if (kti_get(row, "note")->text)
		show_aside(screen, kti_get(row, "note")->text);
}

const struct kti_column kti_line_columns[] = {
	KTI_LINE_COLUMNS,
	{ 0 },
};

void kti_put_line(struct kti_value *row, const struct kti_line *line)
{
	kti_put_known(row, "time_ns", line->time_ns);
	kti_put(row, "level", KTI_UNSIGNED, line->level);
	kti_put_text(row, "text", line->text);
	kti_put_known(row, "cpu", line->cpu);
	kti_put(row, "after_gap", KTI_TRUTH, line->after_gap);
	kti_put(row, "lost", line->after_gap && !line->lost ? KTI_NULL : KTI_UNSIGNED, line->lost);
	kti_put_text(row, "subsystem", line->subsystem);
}

/* Tabs and newlines are part of a kernel's text, and harmless once they have been laid out. */
static void show_text(struct kti_screen *screen, enum kti_style style, const char *text,
		      size_t indent)
{
	for (;; text++) {
		size_t len = strcspn(text, screen->clipping ? "\t" : "\t\n");

		kti_print(screen, style, "%.*s", (int)len, text);
		if (!*(text += len))
			return;
		if (*text == '\n')
			kti_newline(screen);
		kti_tab(screen, *text == '\n' ? indent : screen->column / 8 * 8 + 8);
	}
}

void kti_show_untimed_line(struct kti_screen *screen, const struct kti_value *row)
{
	if (kti_get(row, "subsystem")->text)
		kti_print(screen, KTI_NAME, "%s: ", kti_get(row, "subsystem")->text);
	show_text(screen,
		  kti_get(row, "level")->number < WORST_ROUTINE_LEVEL ? KTI_ALARM : KTI_PLAIN,
		  kti_get_text(row, "text", ""), screen->column);
	kti_newline(screen);
}

void kti_show_line(struct kti_screen *screen, const struct kti_value *row)
{
	const struct kti_value *time = kti_get(row, "time_ns");

	if (time->kind)
		kti_print(screen, KTI_PATH, "[%5" PRIu64 ".%06" PRIu64 "] ",
			  time->number / NS_PER_SECOND, time->number % NS_PER_SECOND / 1000);
	kti_show_untimed_line(screen, row);
}

/* The bytes as text, if they are that and then nothing but NULs. */
static const char *as_text(struct kti_cursor bytes, struct kti_arena *arena)
{
	const char *text = kti_arena_text(arena, (const char *)bytes.at, bytes.left);
	size_t len = strlen(text);

	for (size_t i = 0; i < bytes.left; i++)
		if (i < len ? (text[i] < ' ' || text[i] > '~') && text[i] != '\n' && text[i] != '\t'
			    : bytes.at[i])
			return NULL;
	return len ? text : NULL;
}

const struct kti_column kti_attachment_columns[] = {
	{ "name", KTI_AS_TEXT },   { "bytes", KTI_AS_TEXT },      { "text", KTI_AS_TEXT },
	{ "cut", KTI_AS_BOOLEAN }, { "faulted", KTI_AS_BOOLEAN }, { 0 },
};

static void put_attachments(struct kti_value *list, const struct kti_panic *panic)
{
	KTI_EACH(attachment, &panic->attachments) {
		struct kti_value *out = kti_put(list, NULL, KTI_RECORD, 0);

		kti_put_text(out, "name", attachment->name);
		kti_put_text(
			out, "bytes",
			kti_arena_hex(list->arena, attachment->bytes.at, attachment->bytes.left));
		kti_put_text(out, "text", as_text(attachment->bytes, list->arena));
		kti_put(out, "cut", KTI_TRUTH, attachment->is_cut);
		kti_put(out, "faulted", KTI_TRUTH, attachment->faulted);
	}
}

const char *kti_kind_of_panic(const struct kti_panic *panic)
{
	static const char *const names[] = { "panic", "oops",    "sanitizer", "bug",
					     "stall", "warning", NULL };

	return names[panic->kind];
}

const char *kti_title_of(const struct kti_value *row)
{
	const char *kind = kti_get_text(row, "kind", "");

	if (kti_get(row, "survived")->number)
		return "Earlier";
	return !row->kind || !strcmp(kind, "panic") || !strcmp(kind, "oops") ? "Panic" : "Report";
}

void kti_put_panic(struct kti_value *row, struct kti_target *target, const struct kti_panic *panic,
		   const struct kti_instruction *instruction)
{
	const struct kti_arch *arch = target->program.arch;
	const struct kti_regs *regs =
		arch && panic->stack.frames.count ? panic->stack.frames.items->regs : NULL;

	kti_put_text(row, "message", panic->message);
	kti_put_text(row, "kind", kti_kind_of_panic(panic));
	kti_put(row, "survived", KTI_TRUTH, panic->was_survived);
	kti_put_known(row, "time_ns", panic->time_ns);
	kti_put_known(row, "cpu", panic->cpu);
	kti_put_known(row, "tid", panic->tid);
	kti_put_text(row, "name", panic->name);
	kti_put_text(row, "thread", panic->thread);
	kti_put_stack(row, &panic->stack);
	kti_put_text(row, "signature", kti_panic_signature(panic, row->arena));
	put_attachments(kti_put(row, "data", KTI_LIST, 0), panic);
	kti_put_finding(row, panic->finding);
	kti_put_faulting_instruction(row, &target->program, panic, instruction);

	struct kti_value *registers = kti_put(
		row, "registers", regs || panic->registers.count ? KTI_RECORD : KTI_NULL, 0);

	for (size_t i = 0; !regs && i < panic->registers.count; i++)
		kti_put(registers, panic->registers.items[i].name, KTI_ADDRESS,
			panic->registers.items[i].value);
	for (unsigned i = 0; regs && i < arch->reg_count; i++)
		kti_put(registers, arch->reg_names[i],
			kti_regs_has(regs, i) ? KTI_ADDRESS : KTI_NULL, regs->value[i]);
}

void kti_show_cause(struct kti_screen *screen, const struct kti_value *row, size_t indent)
{
	const struct kti_value *time = kti_get(row, "time_ns"), *cpu = kti_get(row, "cpu");
	bool has_thread = kti_get(row, "tid")->kind || kti_get(row, "name")->kind;

	kti_tab(screen, indent);
	show_text(screen, KTI_ALARM, kti_get_text(row, "message", "(the message is not known)"),
		  indent);
	kti_newline(screen);
	if (!cpu->kind && !has_thread && !time->kind)
		return;
	kti_tab(screen, indent);
	if (cpu->kind)
		kti_print(screen, KTI_PLAIN, "on CPU %" PRIu64 "%s", cpu->number,
			  has_thread ? " " : "");
	if (has_thread) {
		kti_print(screen, KTI_PLAIN, "in ");
		kti_show_thread(screen, row);
	}
	if (time->kind)
		kti_print(screen, KTI_PLAIN, "%s%" PRIu64 ".%06" PRIu64 " s after boot",
			  cpu->kind || has_thread ? ", " : "", time->number / NS_PER_SECOND,
			  time->number % NS_PER_SECOND / 1000);
	kti_newline(screen);
}
