/* The command `bt`. */
#include "inspect/command/crash/fields.h"
#include "inspect/command/crash/locals.h"
#include "inspect/command/crash/stacks.h"
#include "inspect/command/crash/values.h"
#include "inspect/command/focus.h"
#include "inspect/model/userland.h"

static const struct kti_column user_columns[] = { KTI_STACK_COLUMNS, { 0 } };

/* One for each thread, or NULL without --user. They are made together, since they share files. */
static const struct kti_stack *user_stacks(struct kti_call *call, const kti_threads *threads)
{
	const struct kti_userland *userland = KTI_OFFER(call->target, userland);

	if (!userland || !kti_option_given(&call->args, "user") || !threads->count)
		return NULL;

	struct kti_stack *stacks = kti_arena_alloc(&call->arena, threads->count, sizeof(*stacks));

	userland->stacks(&call->query, threads, stacks);
	return stacks;
}

static struct kti_error *emit_stacks(struct kti_call *call, const kti_threads *threads)
{
	struct kti_arena arena = { 0 };
	const struct kti_stack *users = user_stacks(call, threads);
	struct kti_error *err = kti_take_error(&call->query);

	for (size_t i = 0; i < threads->count && !err; i++, kti_arena_reset(&arena)) {
		kti_approach_stack(call, threads, i);

		struct kti_value *row = kti_row(&arena);
		struct kti_stack stack = kti_thread_stack(call, &threads->items[i], &arena);

		if (!kti_stack_is_chosen(call, &stack, &arena)) {
			err = kti_check_interrupt();
			continue;
		}
		kti_put_thread(row, &threads->items[i]);
		kti_put_stack(row, &stack);
		if (kti_option_given(&call->args, "locals"))
			kti_put_locals(call, row, &stack);
		if (kti_option_given(&call->args, "full"))
			kti_put_words(row, call->target, &stack);
		if (users)
			kti_put_stack(kti_put(row, "user", KTI_RECORD, 0), &users[i]);
		err = kti_emit(call, row);
	}
	kti_arena_free(&arena);
	kti_note_chosen_stacks(call, threads);
	return err;
}

static struct kti_error *run_bt(struct kti_call *call)
{
	bool all = kti_option_given(&call->args, "all") ||
		   ((kti_option_given(&call->args, "function") ||
		     kti_option_given(&call->args, "state")) &&
		    !call->word_count);
	kti_threads chosen = { 0 };

	if (kti_option_given(&call->args, "all"))
		KTI_TRY(kti_take_end(call));

	struct kti_error *err =
		all                ? kti_list_threads(call, &chosen)
		: call->word_count ? kti_find_threads(call, call->words, call->word_count, &chosen)
				   : kti_current_threads(call, &chosen);

	struct kti_error *usage = kti_choose_states(call, &chosen);

	if (usage) {
		kti_error_free(err);
		return usage;
	}
	kti_fail(&err, emit_stacks(call, &chosen));
	return err;
}

static void show_bt(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	if (!is_first)
		kti_newline(screen);
	kti_show_thread(screen, row);
	if (kti_get(row, "on_cpu")->number && kti_get(row, "cpu")->kind)
		kti_print(screen, KTI_PLAIN, ", on CPU %" PRIu64, kti_get(row, "cpu")->number);
	else if (kti_get(row, "state")->text)
		kti_print(screen, KTI_PLAIN, ", state %s", kti_get(row, "state")->text);
	kti_newline(screen);
	kti_show_stack(screen, row);
	kti_show_stack(screen, kti_get(row, "user"));
}

static struct kti_error *check_bt(const struct kti_call *call)
{
	return kti_option_given(&call->args, "user") && !KTI_OFFER(call->target, userland)
		       ? kti_error(KTI_EFAILED, "--user needs a Linux kernel's memory")
		       : NULL;
}

const struct kti_command kti_bt_command = {
	.name = "bt",
	.usage = "[THREAD...]",
	.summary = "backtraces, by default of the thread that crashed or that `thread` chose",
	.details = "THREAD is a tid, a name, or an address from `threads`.\n"
		   "With no THREAD, --function and --state look at every thread.\n",
	.group = KTI_GROUP_THREADS,
	.options = KTI_OPTIONS(
		{ "all", KTI_FLAG, .letter = 'a', .help = "of every thread" }, KTI_FUNCTION_OPTION,
		KTI_STATE_OPTION,
		{ "user", KTI_FLAG,
		  .help = "go on into user mode, by the programs' own unwind tables" },
		{ "full", KTI_FLAG, .help = "add each frame's words, with what they point to" },
		{ "locals", KTI_FLAG,
		  .help = "add each frame's arguments and local variables, where they are known" }),
	.columns = KTI_COLUMNS(KTI_THREAD_COLUMNS, KTI_STACK_COLUMNS,
			       { "user", KTI_AS_RECORD, .fields = user_columns }),
	.needs = KTI_NEEDS_KERNEL,
	.check = check_bt,
	.run = run_bt,
	.show = show_bt,
};
