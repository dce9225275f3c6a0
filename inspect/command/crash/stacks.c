#include "inspect/command/crash/stacks.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/demangle.h"
#include "inspect/base/map.h"
#include "inspect/base/progress.h"
#include "inspect/command/crash/fields.h"

#define THREADS_SHOWN 6
#define STATE_LETTERS "RSDTtXZPI"

/* Linux's letter for a state, or else NUL. */
static char state_letter(const char *state)
{
	static const char *const words[][2] = {
		{ "running", "R" }, { "runnable", "R" }, { "sleeping", "S" }, { "blocked", "D" }
	};

	for (size_t i = 0; i < KTI_COUNT(words); i++)
		if (!strcmp(state, words[i][0]))
			return *words[i][1];
	return (char)(strlen(state) == 1 ? *state : '\0');
}

struct kti_error *kti_choose_states(struct kti_call *call, kti_threads *threads)
{
	const char *wanted = kti_option_text(&call->args, "state");
	size_t count = 0;

	if (!wanted)
		return NULL;

	bool are_letters = *wanted && !wanted[strspn(wanted, STATE_LETTERS ",")];

	KTI_EACH(thread, threads) {
		const char *state = thread->state ? thread->state : "?";
		char letter = state_letter(state);

		if (are_letters ? letter && strchr(wanted, letter) : !strcmp(wanted, state))
			threads->items[count++] = *thread;
	}
	if (!count && !are_letters && threads->count)
		return kti_error(KTI_EUSAGE, "--state takes some of the letters " STATE_LETTERS
					     ", or a state that `threads` shows");
	if (!count && threads->count)
		kti_report_note(call->report, "no thread is shown as in state %s", wanted);
	threads->count = count;
	return NULL;
}

void kti_approach_stack(struct kti_call *call, const kti_threads *threads, size_t index)
{
	kti_progress("unwinding stacks", index, threads->count);
	if (call->target->ops->expect_stacks)
		call->target->ops->expect_stacks(&call->target->program, &threads->items[index],
						 threads->count - index);
}

struct kti_stack kti_thread_stack(struct kti_call *call, const struct kti_thread *thread,
				  struct kti_arena *arena)
{
	struct kti_stack stack;

	kti_report_damage(call->report,
			  kti_error_wrap(KTI_ASK_QUIETLY(call->target, arena,
							 call->target->ops->stack, thread, &stack),
					 "the stack of thread %" PRId64, thread->tid));
	return stack;
}

/* A C++ or Rust function goes by its symbol, by the name that a backtrace shows, or by that without
 * its parameters. A part that the compiler split off, such as f.cold, goes by the name f too. */
static bool function_matches(const char *pattern, const char *symbol, struct kti_arena *arena)
{
	const char *shown = kti_demangle(symbol, arena), *plain = kti_plain_name(shown, arena);

	return !strcmp(kti_demangle(pattern, arena), shown) || !fnmatch(pattern, plain, 0) ||
	       !fnmatch(pattern, kti_arena_text(arena, plain, strcspn(plain, ".")), 0);
}

bool kti_stack_is_chosen(const struct kti_call *call, const struct kti_stack *stack,
			 struct kti_arena *arena)
{
	const char *pattern = kti_option_text(&call->args, "function");

	for (size_t i = 0; pattern && i < stack->frames.count; i++)
		if (stack->frames.items[i].function &&
		    function_matches(pattern, stack->frames.items[i].function, arena))
			return true;
	return !pattern;
}

void kti_note_chosen_stacks(struct kti_call *call, const kti_threads *threads)
{
	const char *pattern = kti_option_text(&call->args, "function");

	if (threads->count)
		kti_note_missing_image(call);
	if (threads->count && pattern && !call->rows && !kti_interrupted)
		kti_report_note(call->report, "no stack has a frame named %s", pattern);
}

struct group {
	struct kti_stack stack;
	KTI_VECTOR(const struct kti_thread *) threads;
	size_t order;
};

typedef KTI_VECTOR(struct group *) groups;

/* Equal for stacks that have the same addresses and end in the same way. */
static const char *key_of(const struct kti_stack *stack, struct kti_arena *arena)
{
	uint64_t *pcs = kti_arena_alloc(arena, stack->frames.count, sizeof(*pcs));

	for (size_t i = 0; i < stack->frames.count; i++) {
		pcs[i] = stack->frames.items[i].pc;
		/* Two processes can have different images at one address. */
		for (const char *name = stack->frames.items[i].module; name && *name; name++)
			pcs[i] = pcs[i] * 131 + (uint8_t)*name;
	}
	return kti_arena_format(arena, "%s %d %s",
				kti_arena_hex(arena, pcs, stack->frames.count * sizeof(*pcs)),
				stack->from_user, stack->note ? stack->note : "");
}

static void gather(struct kti_call *call, const kti_threads *threads, groups *found)
{
	struct kti_map by_key = { 0 };

	for (size_t i = 0; i < threads->count && !kti_interrupted; i++) {
		kti_approach_stack(call, threads, i);

		const struct kti_thread *thread = &threads->items[i];
		struct kti_arena scratch = { 0 };
		struct kti_stack stack = kti_thread_stack(call, thread, &scratch);
		const char *key = key_of(&stack, &scratch);
		struct group *group = kti_map_get(&by_key, key, 0);

		/* Only a group's first stack is kept, so memory follows the groups and not the
		 * threads. */
		if (!group) {
			group = KTI_NEW(&call->arena, struct group);
			group->order = i;
			group->stack = kti_thread_stack(call, thread, &call->arena);
			kti_map_add(&by_key, kti_arena_format(&call->arena, "%s", key), 0, group);
			*KTI_PUSH(&call->arena, found) = group;
		}
		*KTI_PUSH(&call->arena, &group->threads) = thread;
		kti_arena_free(&scratch);
	}
	kti_map_free(&by_key);
}

static int by_size(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	return a->threads.count != b->threads.count
		       ? KTI_COMPARE(b->threads.count, a->threads.count)
		       : KTI_COMPARE(a->order, b->order);
}

static struct kti_error *emit(struct kti_call *call, const struct group *group)
{
	struct kti_arena arena = { 0 };
	struct kti_value *row = kti_row(&arena);

	kti_put(row, "count", KTI_UNSIGNED, group->threads.count);

	struct kti_value *tids = kti_put(row, "tids", KTI_LIST, 0),
			 *ids = kti_put(row, "threads", KTI_LIST, 0);
	struct kti_value *names = kti_put(row, "names", KTI_LIST, 0);

	KTI_EACH(thread, &group->threads) {
		kti_put_known(tids, NULL, (*thread)->tid);
		kti_put_text(ids, NULL, (*thread)->id);
		kti_put_text(names, NULL, (*thread)->name);
	}
	kti_put_stack(row, &group->stack);

	struct kti_error *err = kti_emit(call, row);

	kti_arena_free(&arena);
	return err;
}

static struct kti_error *run(struct kti_call *call)
{
	kti_threads threads = { 0 };
	groups found = { 0 };

	struct kti_error *err = kti_list_threads(call, &threads);
	struct kti_error *usage = kti_choose_states(call, &threads);

	if (usage) {
		kti_error_free(err);
		return usage;
	}
	gather(call, &threads, &found);
	KTI_SORT(&found, by_size);
	KTI_EACH(group, &found)
		if (kti_stack_is_chosen(call, &(*group)->stack, &call->arena))
			kti_fail(&err, emit(call, *group));
	kti_note_chosen_stacks(call, &threads);
	return err;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const struct kti_value *tid = kti_get(row, "tids")->first,
			       *name = kti_get(row, "names")->first;
	uint64_t count = kti_get(row, "count")->number;

	if (!is_first)
		kti_newline(screen);
	kti_print(screen, KTI_HEADING, "%" PRIu64 " thread%s:", count, count == 1 ? "" : "s");
	for (size_t shown = 0; tid && shown < THREADS_SHOWN;
	     shown++, tid = tid->next, name = name->next)
		kti_print(screen, KTI_PLAIN, "%s %" PRIu64 " \"%s\"", shown ? "," : "", tid->number,
			  name->text ? name->text : "");
	kti_print(screen, KTI_PLAIN, "%s", tid ? ", ..." : "");
	kti_newline(screen);
	kti_show_stack(screen, row);
}

const struct kti_command kti_stacks_command = {
	.name = "stacks",
	.summary = "threads grouped by their stacks, the largest group first",
	.details = "Two stacks are the same if every address in them is.\n",
	.group = KTI_GROUP_THREADS,
	.options = KTI_OPTIONS(KTI_FUNCTION_OPTION, KTI_STATE_OPTION),
	.columns = KTI_COLUMNS({ "count", KTI_AS_NUMBER }, { "tids", KTI_AS_LIST },
			       { "threads", KTI_AS_LIST }, { "names", KTI_AS_LIST },
			       KTI_STACK_COLUMNS),
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
