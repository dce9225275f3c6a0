#include "inspect/command/view.h"

static struct kti_error *read_argument(struct kti_call *call, struct kti_rows *out)
{
	const struct kti_view *view = call->command->view;
	struct kti_expr expr;

	if (!call->word_count && !view->needs_argument)
		return NULL;
	KTI_TRY(kti_take_rest(call, &out->argument));
	if (view->argument == KTI_THREAD_ARGUMENT)
		return kti_find_threads(call, &out->argument, 1, &out->threads);
	if (view->argument != KTI_EXPRESSION_ARGUMENT)
		return NULL;
	KTI_TRY(kti_take_expr(call, &expr));
	return kti_expr_evaluate(&expr, out->argument, &out->object);
}

static struct kti_error *check_view(const struct kti_call *call)
{
	if (kti_target_view(call->target, call->command->view->name) == call->command->view)
		return NULL;
	if (!call->target->core)
		return kti_error(KTI_EFAILED,
				 "`%s` reads a Linux kernel's memory, which a %s does not have",
				 call->command->name, call->target->format);
	return kti_unsupported(call);
}

static struct kti_error *run_view(struct kti_call *call)
{
	struct kti_rows out = { .target = call->target, .args = &call->args };

	KTI_TRY(read_argument(call, &out));
	kti_view_run(&call->query, call->view, &out, call->sink);
	call->rows = out.count;
	return kti_take_error(&call->query);
}

static const char *usage_of(const struct kti_view *view)
{
	static const char *const usages[][2] = {
		[KTI_THREAD_ARGUMENT] = { "[THREAD]", "THREAD" },
		[KTI_EXPRESSION_ARGUMENT] = { "[EXPRESSION]", "EXPRESSION" },
		[KTI_WORD_ARGUMENT] = { "[NAME]", "NAME" },
	};

	return view->usage ? view->usage : usages[view->argument][view->needs_argument];
}

struct kti_command kti_command_of_view(const struct kti_view *view)
{
	return (struct kti_command){
		.name = view->name,
		.alias = view->alias,
		.usage = usage_of(view),
		.summary = view->summary,
		.details = view->details,
		.group = view->group,
		.options = view->options,
		.columns = view->columns,
		.view = view,
		.needs = KTI_NEEDS_PROGRAM,
		.takes_expression = view->argument == KTI_EXPRESSION_ARGUMENT,
		.check = check_view,
		.run = run_view,
	};
}
