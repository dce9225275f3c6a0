/* The command `walk`. */
#include "inspect/command/walk/walk.h"

#include <string.h>

#include "inspect/command/focus.h"

static const struct kti_step_kind *const kinds[] = {
	&kti_walk_step, &kti_container_step, &kti_where_step, &kti_sort_step,
	&kti_head_step, &kti_print_step,     &kti_count_step, NULL,
};

const char *kti_walk_stage_name(size_t index)
{
	return kinds[index] ? kinds[index]->name : NULL;
}

static const struct kti_step_kind *kind_of(const char *name)
{
	for (size_t i = 0; kinds[i]; i++)
		if (!strcmp(name, kinds[i]->name))
			return kinds[i];
	return NULL;
}

/* Chain a step for each stage of a line that begins with "walk". A print or a count runs last,
 * wherever it stands. `ending` takes their place, or if it is NULL a brief print is the default. */
static struct kti_step *make_steps(struct kti_walk *walk, const char *line,
				   const struct kti_step_kind *ending)
{
	kti_stages stages = kti_split_stages(line, &walk->call->arena);
	const struct kti_step_kind *last = NULL;
	struct kti_step *first = NULL, **link = &first;
	const char *last_text = "";

	KTI_EACH(stage, &stages) {
		const struct kti_step_kind *kind = kind_of(stage->name);

		if (!kind) {
			kti_fail(&walk->error, kti_no_such_stage(stage));
		} else if (last && (last->role == KTI_COUNTS ||
				    (kind->role != KTI_FILTERS && kind->role != KTI_COUNTS))) {
			kti_fail(&walk->error, kti_error(KTI_EUSAGE, "%s cannot follow %s",
							 kind->name, last->name));
		} else if (kind->role >= KTI_PRINTS) {
			last = kind;
			last_text = stage->text;
		} else {
			*link = kti_step_new(walk, kind, stage->text);
			link = &(*link)->next;
		}
	}
	*link = kti_step_new(walk, ending ? ending : last ? last : &kti_brief_step, last_text);
	return first;
}

struct catcher {
	struct kti_step step;
	struct kti_object object;
};

static bool catch_first(struct kti_step *step)
{
	((struct catcher *)step)->object =
		kti_keep_object(&step->walk->call->arena, step->item->object);
	return false;
}

bool kti_walk_first(struct kti_call *call, const char *line, struct kti_object *object)
{
	static const struct kti_step_kind catching = { "", sizeof(struct catcher),
						       .put = catch_first };
	struct kti_walk walk = { .call = call, .expr = kti_call_expr(call) };
	struct kti_step *step = make_steps(&walk, line, &catching);

	kti_error_free(kti_steps_run(step));
	while (step->next)
		step = step->next;
	*object = ((struct catcher *)step)->object;
	return object->type;
}

static const struct kti_column walker_columns[] = {
	{ "name", KTI_AS_TEXT, .title = "WALKER", .width = 12 },
	{ "usage", KTI_AS_TEXT, .title = "ARGUMENTS", .width = 20 },
	{ "type", KTI_AS_TEXT, .title = "YIELDS", .width = 23 },
	{ "key", KTI_AS_TEXT, .width = 7 },
	{ "summary", KTI_AS_TEXT },
	{ 0 },
};

static struct kti_error *emit_walker(struct kti_call *call, struct kti_generic_walker walker,
				     const char *tag)
{
	struct kti_value *row = kti_row(&call->arena);

	kti_put_text(row, "name", walker.name);
	kti_put_text(row, "usage", walker.usage);
	kti_put_text(row, "type", tag ? kti_arena_format(&call->arena, "struct %s", tag) : NULL);
	kti_put_text(row, "key", walker.key);
	kti_put_text(row, "summary", walker.summary);
	return kti_emit(call, row);
}

static struct kti_error *list_walkers(struct kti_call *call)
{
	const struct kti_walker *named;

	call->columns = walker_columns;
	call->show = NULL;
	for (size_t i = 0; (named = kti_target_walker(call->target, i)); i++)
		KTI_TRY(emit_walker(
			call,
			(struct kti_generic_walker){ .name = named->name,
						     .usage = named->takes ? "[START]" : "",
						     .summary = named->summary,
						     .key = named->key },
			named->yields));
	for (const struct kti_generic_walker *generic = kti_generic_walkers; generic->name;
	     generic++)
		KTI_TRY(emit_walker(call, *generic, NULL));
	return NULL;
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_walk walk = { .call = call };
	const char *text = "";

	if (!call->word_count)
		return list_walkers(call);
	KTI_TRY(kti_take_expr(call, &walk.expr));
	KTI_TRY(kti_take_rest(call, &text));
	return kti_steps_run(
		make_steps(&walk, kti_arena_format(&call->arena, "walk %s", text), NULL));
}

const struct kti_command kti_walk_command = {
	.name = "walk",
	.usage = "[WALKER [ARGUMENTS] [| STAGE]...]",
	.summary = "a pipeline over the kernel's lists, trees and arrays",
	.details =
		"Alone, it lists the walkers. For example: walk task | where mm != 0 | print pid comm\n"
		"  where EXPR                    keep those for which it is true\n"
		"  sort [-r] EXPR                by a number or a string\n"
		"  head [COUNT]                  the first 10, or COUNT\n"
		"  walk WALKER [ARGUMENTS]       walk on from each object\n"
		"  container_of TYPE MEMBER      the structure around each\n"
		"  print [--hex] [NAME=]EXPR...  a column for each\n"
		"  count                         how many there are\n"
		"  bt [--locals]                 the backtrace of each thread\n"
		"An expression sees the object's members and the walker's key, and `this` points to the\n"
		"object. A walker that starts from a thread also takes a tid. Compare text with\n"
		"comm == \"init\" or comm ~ \"kworker*\". C's | needs parentheses here.\n",
	.group = KTI_GROUP_DATA,
	.options = KTI_OPTIONS(KTI_CPU_OPTION),
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.bars = KTI_BARS_ARE_OWN,
	.run = run,
	.show = kti_show_columns,
};
