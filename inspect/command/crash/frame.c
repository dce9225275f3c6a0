/* The commands that choose the current thread and frame: `thread`, `frame`, `up` and `down`. */
#include <string.h>

#include "inspect/base/demangle.h"
#include "inspect/command/crash/fields.h"
#include "inspect/command/crash/locals.h"
#include "inspect/command/focus.h"

static const struct kti_option options[] = {
	{ "locals", KTI_FLAG, .help = "add the frame's arguments and local variables" },
	{ 0 },
};

static const struct kti_column columns[] = {
	{ "tid", KTI_AS_NUMBER },
	{ "name", KTI_AS_TEXT },
	{ "thread", KTI_AS_TEXT },
	{ "number", KTI_AS_NUMBER, .help = "of the frame, as bt shows it" },
	{ "frame", KTI_AS_RECORD, .help = "as in bt's frames" },
	{ "note", KTI_AS_TEXT, .help = "why the stack is empty" },
	{ 0 },
};

static struct kti_error *choose(struct kti_call *call, const struct kti_current *current)
{
	struct kti_value *row = kti_row(&call->arena), *stack_row = kti_row(&call->arena);
	struct kti_stack one = kti_stack_from(current->stack, current->frame);
	bool has_frame = one.frames.count;

	kti_set_focus(call->focus, current);
	one.frames.count = has_frame;
	kti_put_stack(stack_row, &one);
	if (kti_option_given(&call->args, "locals"))
		kti_put_locals(call, stack_row, &one);
	kti_put_known(row, "tid", current->thread.tid);
	kti_put_text(row, "name", current->thread.name);
	kti_put_text(row, "thread", current->thread.id);
	kti_put(row, "number", has_frame ? KTI_UNSIGNED : KTI_NULL, current->frame);

	struct kti_value *frame = kti_put(row, "frame", KTI_NULL, 0);

	if (has_frame)
		*frame = *kti_get(stack_row, "frames")->first;
	frame->key = "frame";
	kti_put_text(row, "note", has_frame ? NULL : one.note);
	return kti_emit(call, row);
}

static struct kti_error *run_thread(struct kti_call *call)
{
	struct kti_current current;
	kti_threads named = { 0 };
	const char *word = "";

	if (!call->word_count) {
		KTI_TRY(kti_current_frame(call, &current));
		return choose(call, &current);
	}
	KTI_TRY(kti_take_rest(call, &word));
	KTI_TRY(kti_find_threads(call, &word, 1, &named));
	if (named.count > 1)
		return kti_error(
			KTI_EFAILED,
			"%zu threads are called %s; give a tid or an address from `threads`",
			named.count, word);
	current = kti_stack_of(call, named.items);
	return choose(call, &current);
}

static struct kti_error *no_frame(const struct kti_current *current, const char *which)
{
	const char *note = current->stack.note;

	return kti_error(KTI_ENOTFOUND, "there is no frame %s; the stack has %zu%s%s%s", which,
			 current->stack.frames.count, note ? " (" : "", note ? note : "",
			 note ? ")" : "");
}

static struct kti_error *run_frame(struct kti_call *call)
{
	struct kti_current current;
	const char *word = NULL;
	uint64_t number;

	if (call->word_count)
		KTI_TRY(kti_take_rest(call, &word));
	KTI_TRY(kti_current_frame(call, &current));
	if (!word)
		return choose(call, &current);
	if (!kti_parse_number(word, &number)) {
		number = 0;
		KTI_EACH(frame, &current.stack.frames) {
			if (frame->function &&
			    !strcmp(kti_demangle(frame->function, &call->arena), word))
				break;
			number++;
		}
	}
	if (number >= current.stack.frames.count)
		return no_frame(&current, word);
	current.frame = number;
	return choose(call, &current);
}

/* As in gdb, a step that goes too far stops at the end. */
static struct kti_error *move(struct kti_call *call, bool outwards)
{
	struct kti_current current;
	uint64_t count = 1;

	if (call->word_count > 1 || (call->word_count && !kti_parse_number(*call->words, &count)))
		return kti_error(KTI_EUSAGE, "%s takes a number", call->command->name);
	KTI_TRY(kti_current_frame(call, &current));

	size_t room = outwards ? KTI_MAX(current.stack.frames.count, 1) - 1 - current.frame
			       : current.frame;

	if (!room && count)
		return no_frame(&current, outwards ? "further out" : "further in");
	count = KTI_MIN(count, room);
	current.frame = outwards ? current.frame + count : current.frame - count;
	return choose(call, &current);
}

static struct kti_error *run_up(struct kti_call *call)
{
	return move(call, true);
}

static struct kti_error *run_down(struct kti_call *call)
{
	return move(call, false);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const struct kti_value *frame = kti_get(row, "frame");

	(void)is_first;
	kti_show_thread(screen, row);
	if (frame->kind) {
		kti_print(screen, KTI_PLAIN, ", #%" PRIu64 " ", kti_get(row, "number")->number);
		kti_show_frame(screen, frame);
	} else {
		kti_print(screen, KTI_FAINT, " (%s)", kti_get_text(row, "note", "no frames"));
	}
	kti_newline(screen);
	kti_show_locals(screen, frame);
}

#define CHOOSES_A_FRAME                                                     \
	.group = KTI_GROUP_THREADS, .options = options, .columns = columns, \
	.needs = KTI_NEEDS_KERNEL, .show = show

const struct kti_command kti_thread_command = {
	.name = "thread",
	.usage = "[THREAD]",
	.summary = "choose the current thread, or show it",
	.details =
		"THREAD is a tid, a name or an address. `bt` then shows that thread, and expressions\n"
		"see it as $thread, with its innermost frame's registers and local variables.\n",
	.run = run_thread,
	CHOOSES_A_FRAME,
};

const struct kti_command kti_frame_command = {
	.name = "frame",
	.usage = "[NUMBER | FUNCTION]",
	.summary = "choose the current frame, or show it",
	.details =
		"NUMBER is as `bt` shows it. Expressions then see that frame's local variables, and\n"
		"its registers as $pc, $sp, $rbx and so on.\n",
	.run = run_frame,
	CHOOSES_A_FRAME,
};

const struct kti_command kti_up_command = {
	.name = "up",
	.usage = "[COUNT]",
	.summary = "go to the current frame's caller",
	.run = run_up,
	CHOOSES_A_FRAME,
};

const struct kti_command kti_down_command = {
	.name = "down",
	.usage = "[COUNT]",
	.summary = "go to the frame that the current one called",
	.run = run_down,
	CHOOSES_A_FRAME,
};
