/* The running of a command: its options, its needs, its pipeline and its status. */
#include "inspect/command/command.h"
#include "inspect/command/pipeline/pipeline.h"
#include "inspect/command/printer.h"

#define MOST_OPTIONS_IN_USAGE 5

const char *kti_command_usage(struct kti_arena *arena, const struct kti_command *command)
{
	const char *usage = "";
	size_t count = 0;

	for (const struct kti_option *option = command->options; option && option->name;
	     option++, count++)
		usage = kti_arena_format(arena, option->is_required ? "%s %s" : "%s [%s]", usage,
					 kti_option_usage(arena, option));
	if (count > MOST_OPTIONS_IN_USAGE)
		usage = " [OPTIONS]";
	if (command->usage)
		usage = kti_arena_format(arena, "%s %s", usage, command->usage);
	return usage + (*usage == ' ');
}

/* Parse the options, and choose the view and the columns that they ask for. */
static struct kti_error *read_words(struct kti_call *call)
{
	const struct kti_command *command = call->command;

	call->args = (struct kti_args){ .declared = command->options };
	KTI_TRY(kti_args_parse(&call->args, &call->arena, command->name, call->words,
			       call->word_count,
			       command->takes_expression ? KTI_EXPRESSION_OPERANDS
			       : command->takes_dashes   ? KTI_ANY_OPERANDS
							 : KTI_PLAIN_OPERANDS));
	call->words = call->args.operands.items;
	call->word_count = call->args.operands.count;
	call->view = command->view;
	KTI_EACH(given, &call->args.given)
		if (given->option->view)
			call->view = given->option->view;
	call->columns = call->view ? call->view->columns : command->columns;
	call->show = command->show;
	return command->usage ? NULL : kti_take_end(call);
}

static struct kti_error *check_needs(const struct kti_call *call)
{
	const struct kti_command *command = call->command;
	const struct kti_target *target = call->target;

	if (command->needs >= KTI_NEEDS_KERNEL && !target->kernel)
		return kti_error(KTI_EFAILED,
				 "the text has no panic in it, so there is nothing for %s to show",
				 command->name);
	if (command->needs >= KTI_NEEDS_PROGRAM && !target->program.arch)
		return kti_error(KTI_EFAILED, "%s",
				 target->program.no_dwarf_reason
					 ? target->program.no_dwarf_reason
					 : "the text does not tell its architecture");
	return command->check ? command->check(call) : NULL;
}

bool kti_command_suits(const struct kti_command *command, struct kti_target *target)
{
	return !target ||
	       kti_succeeded(check_needs(&(struct kti_call){
		       .command = command, .target = target, .args.declared = command->options }));
}

static struct kti_error *answer(struct kti_call *call, struct kti_pipeline *pipeline)
{
	struct kti_query *q = &call->query;

	*q = (struct kti_query){ .program = call->target ? &call->target->program : NULL,
				 .arena = &call->arena,
				 .report = call->report };
	KTI_TRY(read_words(call));
	KTI_TRY(check_needs(call));
	call->sink = call->printer = kti_printer(call);
	KTI_TRY(kti_pipeline_connect(pipeline));

	struct kti_error *err = call->command->run(call);

	/* A sink that wants no more rows stops the command as Ctrl-C does. */
	if (kti_error_is(err, KTI_EINTERRUPTED) && call->sink->is_full && !kti_interrupted &&
	    !ferror(call->screen->file)) {
		kti_error_free(err);
		err = NULL;
	}
	/* A count of no rows, or of those before Ctrl-C, would pass for an answer. */
	kti_sink_end(q, err && (!call->rows || kti_interrupted) ? call->printer : call->sink);
	kti_fail(&err, kti_take_error(q));
	return err;
}

struct kti_error *kti_command_answer(struct kti_call *call)
{
	struct kti_pipeline pipeline;

	kti_pipeline_take(&pipeline, call);

	struct kti_error *err = answer(call, &pipeline), *first = kti_pipeline_close(&pipeline);

	kti_fail(&first, err);
	return first;
}

enum kti_status kti_command_run(struct kti_call *call)
{
	const struct kti_command *command = call->command;

	kti_target_hold(call->target);
	/* Note the file's damage first, or the errors that it causes could crowd the note out. */
	if (command->needs && call->target->damage)
		kti_report_note(call->report, "%s", call->target->damage);
	if (command->needs)
		call->report->why_absent = call->target->why_absent;

	struct kti_error *err = kti_command_answer(call),
			 *broken = kti_target_release(call->target);

	/* If the link to a running kernel broke, the errors that followed would only mislead. */
	if (broken) {
		kti_report_clear(call->report);
		kti_fail(&broken, err);
		err = broken;
	}

	bool bad_usage = kti_error_is(err, KTI_EUSAGE), bad_script = kti_error_is(err, KTI_ESCRIPT),
	     failed = err && !call->rows;

	kti_report_damage(call->report, err);
	if (bad_usage) {
		const char *usage = kti_command_usage(&call->arena, command);

		kti_report_note(call->report, "usage: %s%s%s", command->name, *usage ? " " : "",
				usage);
	}
	kti_arena_free(&call->arena);
	if (bad_usage || bad_script)
		return KTI_BAD_USAGE;
	return failed                  ? KTI_NO_ANSWER
	       : call->report->damaged ? KTI_PARTIAL
				       : (enum kti_status)call->status;
}
