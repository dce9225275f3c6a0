/* The commands `threads` and `bt`. */
#include <string.h>

#include "inspect/command/fields.h"
#include "inspect/command/locals.h"

enum detail {
	NO_STACKS,
	STACKS,
	STACKS_AND_LOCALS,
};

static struct kti_error *emit_threads(struct kti_call *call, const kti_threads *threads,
				      enum detail detail)
{
	struct kti_error *err = NULL;

	KTI_EACH(thread, threads) {
		struct kti_arena arena = { 0 };
		struct kti_value *row = kti_row(&arena);
		struct kti_stack stack;

		kti_put_thread(row, thread);
		if (detail) {
			kti_report_damage(
				call->report,
				kti_error_wrap(call->target->ops->stack(call->target, thread,
									&arena, &stack),
					       "the stack of thread %" PRId64, thread->tid));
			kti_put_stack(row, &stack);
			if (detail == STACKS_AND_LOCALS)
				kti_put_locals(call, row, &stack);
		}
		err = kti_emit(call, row);
		kti_arena_free(&arena);
		if (err)
			break;
	}
	return err;
}

static struct kti_error *run_threads(struct kti_call *call)
{
	kti_threads threads = { 0 };

	KTI_TRY(kti_take_end(call));

	struct kti_error *err = kti_list_threads(call, &threads);

	kti_fail(&err, emit_threads(call, &threads, NO_STACKS));
	return err;
}

static void show_threads(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	static const struct kti_column columns[] = {
		{ "tid", "TID", 8 },       { "pid", "PID", 8 },
		{ "state", "STATE", 10 },  { "cpu", "CPU", 5 },
		{ "on_cpu", "ON-CPU", 8 }, { "address", "ADDRESS", 20 },
		{ "name", "NAME", 0 },     { 0 },
	};

	kti_print_table(screen, columns, row, is_first);
}

const struct kti_command kti_threads_command = {
	.name = "threads",
	.alias = "ps",
	.usage = "",
	.summary = "every thread",
	.details = "ADDRESS is that of the kernel's structure for the thread, for use in print.\n",
	.needs = KTI_NEEDS_KERNEL,
	.run = run_threads,
	.show = show_threads,
};

/* A watchdog panics in a thread of its own, and its report names the one at fault. */
static bool choose_reported(struct kti_call *call, int crashed_cpu, kti_threads *chosen)
{
	struct kti_target *target = call->target;
	kti_panics panics = { 0 };
	kti_threads all = { 0 };
	struct kti_error *err = target->ops->panics(target, &call->arena, &panics);
	const struct kti_panic *cause = kti_panic_cause(&panics);

	if (kti_error_is(err, KTI_ECORRUPT))
		kti_report_damage(call->report, err);
	else
		kti_error_free(err);
	if (!cause || !cause->thread || cause->cpu == crashed_cpu)
		return false;
	kti_error_free(target->ops->threads(target, &call->arena, &all));
	KTI_EACH(thread, &all)
		if (!strcmp(thread->id, cause->thread))
			*KTI_PUSH(&call->arena, chosen) = *thread;
	if (chosen->count)
		kti_report_note(call->report,
				"this is the thread that the kernel reported; CPU %d then panicked",
				crashed_cpu);
	return chosen->count;
}

static struct kti_error *choose_crashed(struct kti_call *call, kti_threads *chosen)
{
	struct kti_target *target = call->target;
	kti_threads running = { 0 };
	int cpu;

	if (target->is_snapshot)
		return target->ops->threads(target, &call->arena, chosen);
	KTI_TRY(kti_error_wrap(target->ops->crashed_cpu(target, &cpu),
			       "cannot tell which thread crashed"));
	if (target->has_all_threads && !target->own_core && choose_reported(call, cpu, chosen))
		return NULL;

	struct kti_error *err = target->ops->running(target, &call->arena, &running);

	KTI_EACH(thread, &running)
		if (cpu < 0 ? !thread->is_offline : thread->cpu == cpu)
			*KTI_PUSH(&call->arena, chosen) = *thread;
	/* A log may name the thread and not its CPU. */
	if (cpu < 0 && chosen->count == 1 && !chosen->items->on_cpu)
		return err;
	if (cpu < 0) {
		kti_report_note(call->report,
				"no thread crashed, so these are the ones on the CPUs");
		return err;
	}
	if (!chosen->count)
		return err ? err
			   : kti_error(KTI_ENOTFOUND,
				       "the thread that crashed is not in the target");
	kti_error_free(err);
	return NULL;
}

static struct kti_error *choose_named(struct kti_call *call, kti_threads *chosen)
{
	kti_threads all = { 0 };

	for (size_t i = 0; i < call->word_count; i++)
		if (*call->words[i] == '-')
			return kti_error(KTI_EUSAGE, "bt does not take %s", call->words[i]);

	struct kti_error *damage = kti_list_threads(call, &all), *err = NULL;

	for (size_t i = 0; i < call->word_count; i++) {
		size_t before = chosen->count;

		KTI_EACH(thread, &all)
			if (kti_thread_is_called(thread, call->words[i]))
				*KTI_PUSH(&call->arena, chosen) = *thread;
		if (chosen->count == before)
			kti_fail(&err,
				 damage ? kti_error_wrap(kti_error_copy(damage),
							 "thread %s was not found", call->words[i])
					: kti_error(KTI_ENOTFOUND, "there is no thread %s",
						    call->words[i]));
	}
	kti_error_free(damage);
	return err;
}

static struct kti_error *run_bt(struct kti_call *call)
{
	bool all = kti_take_flag(call, "--all") || kti_take_flag(call, "-a");
	enum detail detail = kti_take_flag(call, "--locals") ? STACKS_AND_LOCALS : STACKS;
	kti_threads chosen = { 0 };

	if (all)
		KTI_TRY(kti_take_end(call));

	struct kti_error *err = all                ? kti_list_threads(call, &chosen)
				: call->word_count ? choose_named(call, &chosen)
						   : choose_crashed(call, &chosen);

	kti_fail(&err, emit_threads(call, &chosen, detail));
	if (chosen.count)
		kti_note_missing_image(call);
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
}

const struct kti_command kti_bt_command = {
	.name = "bt",
	.usage = "[--locals] [--all | THREAD...]",
	.summary = "backtraces, by default of the thread that crashed",
	.details = "THREAD is a tid, a name, or an address from `threads`. With DWARF, --locals\n"
		   "adds each frame's arguments and local variables.\n",
	.needs = KTI_NEEDS_KERNEL,
	.run = run_bt,
	.show = show_bt,
};
