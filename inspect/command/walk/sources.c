/* The stage `walk`: it finds a walker, and runs it once or from each object. */
#include <string.h>

#include "inspect/command/walk/pipeline.h"

struct walk {
	const struct kti_walker *named;
	const struct kti_generic_walker *generic;
	const char *name, *text;
	kti_objects found;
};

static struct kti_error *walk_named(struct kti_pipeline *pipeline, struct walk *walk)
{
	struct kti_object from = kti_object_at(pipeline->expr.program, &kti_void, 0);
	const char *takes = walk->named->takes;
	struct kti_error *err = NULL;

	if (!takes && (*walk->text || pipeline->has_input))
		return kti_error(KTI_EUSAGE,
				 "walk %s starts from nothing, so it must come first and alone",
				 walk->name);
	if (*walk->text)
		KTI_TRY(kti_expr_evaluate(&pipeline->expr, walk->text, &from));
	else if (pipeline->has_input)
		from = *pipeline->expr.scope;
	if (takes && kti_type_is_integer(from.type) && from.is_value)
		from = kti_struct_at(from.program, takes, from.value, &err);
	if (kti_type_strip(from.type)->kind == KTI_POINTER)
		from = kti_element(from, 0, &err);
	KTI_TRY(err);

	const char *tag = kti_type_strip(from.type)->name;

	if (takes && (!tag || strcmp(tag, takes) != 0))
		return kti_error(KTI_EUSAGE, "walk %s starts from a struct %s", walk->name, takes);
	return walk->named->walk(from, &pipeline->call->arena, &walk->found);
}

static struct kti_error *walk_once(struct kti_pipeline *pipeline, void *arg)
{
	struct walk *walk = arg;
	const char *rest = walk->text;
	size_t before = walk->found.count;
	struct kti_object start;
	struct kti_error *err;

	if (walk->named)
		err = walk_named(pipeline, walk);
	else if (!*rest)
		err = kti_error(KTI_EUSAGE, "walk %s needs %s", walk->name, walk->generic->usage);
	else if (!(err = kti_expr_take(&pipeline->expr, &rest, &start)))
		err = walk->generic->walk(pipeline, start, rest, &walk->found);
	if (!err || walk->found.count == before || err->code == KTI_EINTERRUPTED)
		return err;
	kti_report_damage(pipeline->call->report, kti_error_wrap(err, "walk %s", walk->name));
	return NULL;
}

struct kti_error *kti_walk_stage(struct kti_pipeline *pipeline, const char *text)
{
	struct walk walk = { .name = kti_take_word(&text, &pipeline->call->arena) };

	walk.text = pipeline->start = text;
	for (const struct kti_walker *named = kti_walkers_of(pipeline->call->target); named->name;
	     named++)
		walk.named = strcmp(named->name, walk.name) ? walk.named : named;
	for (const struct kti_generic_walker *generic = kti_generic_walkers; generic->name;
	     generic++)
		walk.generic = strcmp(generic->name, walk.name) ? walk.generic : generic;
	if (!walk.named && !walk.generic)
		return kti_error(KTI_EUSAGE, "there is no walker \"%s\"; `walk` lists them",
				 walk.name);
	/* The types of what it finds must last. */
	pipeline->expr.arena = &pipeline->call->arena;
	KTI_TRY(pipeline->has_input ? kti_pipeline_each(pipeline, walk_once, &walk)
				    : walk_once(pipeline, &walk));
	pipeline->objects = walk.found;
	return NULL;
}
