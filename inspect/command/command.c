#include "inspect/command/command.h"

#include <string.h>

#include "inspect/base/progress.h"
#include "inspect/base/text.h"
#include "inspect/command/focus.h"

struct kti_error *kti_check_output(const struct kti_call *call)
{
	if (!call->is_nested)
		kti_progress_make_way(false);
	return ferror_unlocked(call->screen->file)
		       ? kti_error(KTI_EINTERRUPTED, "the output was closed")
		       : kti_check_interrupt();
}

struct kti_error *kti_emit(struct kti_call *call, struct kti_value *row)
{
	struct kti_query q = { .program = call->query.program,
			       .arena = &call->arena,
			       .report = call->report };

	if (!row->columns)
		row->columns = call->columns;
	call->rows++;
	if (!kti_sink_put(&q, call->sink, row))
		kti_raise(&q, KTI_EINTERRUPTED, "no more rows are wanted");
	return kti_take_error(&q);
}

struct kti_error *kti_take_rest(struct kti_call *call, const char **text)
{
	if (!call->word_count)
		return kti_error(KTI_EUSAGE, "%s needs an argument", call->command->name);
	*text = kti_join(&call->arena, call->words, call->word_count, " ");
	call->word_count = 0;
	return NULL;
}

struct kti_error *kti_take_end(struct kti_call *call)
{
	return call->word_count ? kti_error(KTI_EUSAGE, "%s does not take %s", call->command->name,
					    *call->words)
				: NULL;
}

struct kti_error *kti_take_expr(struct kti_call *call, struct kti_expr *expr)
{
	*expr = kti_call_expr(call);
	KTI_EACH(given, &call->args.given) {
		if (strcmp(given->option->name, "cpu") != 0)
			continue;
		if (given->number > INT32_MAX)
			return kti_error(KTI_ENOTFOUND, "there is no CPU %" PRIu64, given->number);
		expr->cpu = (unsigned)given->number;
	}
	return NULL;
}

struct kti_error *kti_list_threads(struct kti_call *call, kti_threads *threads)
{
	if (!call->target->has_all_threads)
		kti_report_note(call->report, "a %s %s", call->target->format,
				call->target->is_snapshot
					? "does not list every thread"
					: "holds only the threads that were on a CPU");
	return KTI_ASK(call->target, &call->arena, call->target->ops->threads, threads);
}

/* Whether a word from the user is its tid, its name or its address. */
static bool is_called(const struct kti_thread *thread, const char *word)
{
	uint64_t number;

	if (kti_parse_number(word, &number))
		return (uint64_t)thread->tid == number ||
		       (thread->address && thread->address == number);
	return thread->name && !strcmp(thread->name, word);
}

struct kti_error *kti_find_threads(struct kti_call *call, const char *const *words, size_t count,
				   kti_threads *found)
{
	kti_threads all = { 0 };
	struct kti_error *damage = kti_list_threads(call, &all), *err = NULL;

	for (size_t i = 0; i < count; i++) {
		size_t before = found->count;

		KTI_EACH(thread, &all)
			if (is_called(thread, words[i]))
				*KTI_PUSH(&call->arena, found) = *thread;
		if (found->count == before)
			kti_fail(&err, damage ? kti_error_wrap(kti_error_copy(damage),
							       "thread %s was not found", words[i])
					      : kti_error(KTI_ENOTFOUND, "there is no thread %s",
							  words[i]));
	}
	kti_error_free(damage);
	return err;
}

struct kti_error *kti_check_memory(const struct kti_call *call)
{
	return call->target->core || call->target->live
		       ? NULL
		       : kti_error(KTI_EABSENT,
				   "a %s has no memory to read; memory is only in a core",
				   call->target->format);
}

struct kti_error *kti_unsupported(const struct kti_call *call)
{
	return kti_error(KTI_EFAILED, "`%s` is not available for %s targets", call->command->name,
			 call->target->kernel);
}

void kti_note_missing_image(struct kti_call *call)
{
	const struct kti_program *program = &call->target->program;

	if (!program->no_dwarf_reason || call->report->has_noted_image ||
	    (call->images && call->images->disabled))
		return;
	call->report->has_noted_image = true;
	kti_report_note(call->report, "frames have no %s: %s",
			kti_program_has_names(program) ? "lines" : "names or lines",
			program->no_dwarf_reason);
}
