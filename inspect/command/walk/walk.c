#include "inspect/command/walk/pipeline.h"

static struct kti_error *emit_walker(struct kti_call *call, const char *name, const char *usage,
				     const char *tag, const char *summary)
{
	struct kti_value *row = kti_row(&call->arena);

	kti_put_text(row, "name", name);
	kti_put_text(row, "usage", usage);
	kti_put_text(row, "type", tag ? kti_arena_format(&call->arena, "struct %s", tag) : NULL);
	kti_put_text(row, "summary", summary);
	row->text = name; /* A user's columns can have any keys, so this is what marks it. */
	return kti_emit(call, row);
}

static struct kti_error *list_walkers(struct kti_call *call)
{
	for (const struct kti_walker *named = kti_walkers_of(call->target); named->name; named++)
		KTI_TRY(emit_walker(call, named->name, named->takes ? "[START]" : "", named->yields,
				    named->summary));
	for (const struct kti_generic_walker *generic = kti_generic_walkers; generic->name;
	     generic++)
		KTI_TRY(emit_walker(call, generic->name, generic->usage, NULL, generic->summary));
	return NULL;
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_pipeline pipeline = { .call = call };
	const char *text = "";

	if (!call->word_count)
		return list_walkers(call);
	KTI_TRY(kti_take_expr(call, &pipeline.expr));
	KTI_TRY(kti_take_rest(call, &text));
	return kti_pipeline_run(&pipeline, text, true);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	static const struct kti_column columns[] = {
		{ "name", "WALKER", 12 },
		{ "usage", "ARGUMENTS", 20 },
		{ "type", "YIELDS", 23 },
		{ "summary", "SUMMARY", 0 },
		{ 0 },
	};

	if (row->text)
		kti_print_table(screen, columns, row, is_first);
	else
		kti_show_columns(screen, row, is_first);
}

const struct kti_command kti_walk_command = {
	.name = "walk",
	.usage = "[--cpu N] [WALKER [ARGUMENTS] [| STAGE]...]",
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
		"An expression sees the object's members, and `this` points to it. Compare text with\n"
		"comm == \"init\" or comm ~ \"kworker*\". C's | needs parentheses here.\n",
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.run = run,
	.show = show,
};
