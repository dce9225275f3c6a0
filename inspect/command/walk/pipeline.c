#include "inspect/command/walk/pipeline.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/line.h"

#define SPACES " \t\r\n"

const struct kti_stage kti_stages[] = {
	{ "walk", kti_walk_stage, KTI_YIELDS_OTHERS },
	{ "container_of", kti_container_stage, KTI_YIELDS_OTHERS },
	{ "where", kti_where_stage, KTI_FILTERS },
	{ "sort", kti_sort_stage, KTI_FILTERS },
	{ "head", kti_head_stage, KTI_FILTERS },
	{ "print", kti_print_stage, KTI_PRINTS },
	{ "count", kti_count_stage, KTI_COUNTS },
	{ 0 },
};

struct step {
	const struct kti_stage *stage;
	const char *text;
};

typedef KTI_VECTOR(struct step) steps;

const struct kti_walker *kti_walkers_of(const struct kti_target *target)
{
	static const struct kti_walker none;

	return target->ops->explorer ? target->ops->explorer->walkers : &none;
}

const char *kti_take_word(const char **text, struct kti_arena *arena)
{
	const char *word = kti_arena_text(arena, *text, strcspn(*text, SPACES ","));

	*text += strlen(word);
	*text += strspn(*text, SPACES ",");
	return word;
}

static const char *trimmed(const char *text, size_t len, struct kti_arena *arena)
{
	while (len && strchr(SPACES, text[len - 1]))
		len--;
	text = kti_arena_text(arena, text, len);
	return text + strspn(text, SPACES);
}

static struct kti_error *take_stage(const char **text, const struct kti_stage **stage)
{
	*text += strspn(*text, SPACES);
	for (*stage = kti_stages; (*stage)->name; ++*stage) {
		const char *rest = kti_after(*text, (*stage)->name);

		if (rest && !kti_is_name_char(*rest)) {
			*text = rest;
			return NULL;
		}
	}
	return kti_error(
		KTI_EUSAGE,
		"there is no stage \"%.*s\"; a shell command follows !, and C's | needs parentheses here",
		(int)strcspn(*text, SPACES), *text);
}

/* The stage that shows the result, if there is one, goes in *end and not among the rest. */
static struct kti_error *parse(const char *text, struct kti_arena *arena, steps *all,
			       struct step *end)
{
	for (const struct kti_stage *stage = kti_stages;;) {
		size_t len = kti_stage_len(text);

		if (end->stage && (end->stage->role == KTI_COUNTS ||
				   (stage->role != KTI_FILTERS && stage->role != KTI_COUNTS)))
			return kti_error(KTI_EUSAGE, "%s cannot follow %s", stage->name,
					 end->stage->name);
		*(stage->role < KTI_PRINTS ? KTI_PUSH(arena, all) : end) =
			(struct step){ stage, trimmed(text, len, arena) };
		if (!text[len])
			return NULL;
		text += len + 1;
		KTI_TRY(take_stage(&text, &stage));
	}
}

static struct kti_error *run_step(struct kti_pipeline *pipeline, const struct step *step)
{
	pipeline->stage = step->stage->name;

	struct kti_error *err = step->stage->run(pipeline, step->text);

	pipeline->expr.arena = &pipeline->scratch;
	pipeline->has_input = true;
	return err;
}

static struct kti_error *run_stages(struct kti_pipeline *pipeline, const char *text, bool shows)
{
	struct step end = { 0 };
	steps all = { 0 };

	KTI_TRY(parse(text, &pipeline->call->arena, &all, &end));
	KTI_EACH(step, &all)
		KTI_TRY(run_step(pipeline, step));
	if (!shows)
		return NULL;
	return end.stage ? run_step(pipeline, &end) : kti_print_briefly(pipeline);
}

struct kti_error *kti_pipeline_run(struct kti_pipeline *pipeline, const char *text, bool shows)
{
	struct kti_error *err = run_stages(pipeline, text, shows);

	kti_arena_free(&pipeline->scratch);
	return err;
}

struct kti_error *
kti_pipeline_each(struct kti_pipeline *pipeline,
		  struct kti_error *(*visit)(struct kti_pipeline *pipeline, void *arg), void *arg)
{
	struct kti_error *first = NULL;
	size_t failures = 0;
	uint64_t address = 0;

	KTI_EACH(object, &pipeline->objects) {
		kti_arena_reset(&pipeline->scratch);
		pipeline->expr.scope = object;

		struct kti_error *err = kti_check_interrupt();

		if (!err && !(err = visit(pipeline, arg)))
			continue;
		/* These would be the same for the rest. */
		if (err->code == KTI_EUSAGE || err->code == KTI_ENOTFOUND ||
		    err->code == KTI_EINTERRUPTED) {
			kti_error_free(first);
			return err;
		}
		kti_fail(&first, err);
		address = failures++ ? address : object->address;
	}
	first = kti_error_wrap(first, "%s failed for %zu of %zu objects, first for 0x%" PRIx64,
			       pipeline->stage, failures, pipeline->objects.count, address);
	if (failures == pipeline->objects.count)
		return first;
	kti_report_damage(pipeline->call->report, first);
	return NULL;
}
