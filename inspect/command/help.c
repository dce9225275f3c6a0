#include <string.h>

#include "inspect/command/command.h"

#define SUMMARY_COLUMN 16

static struct kti_error *emit(struct kti_call *call, const struct kti_command *command,
			      bool in_full)
{
	struct kti_value *row = kti_row(&call->arena);

	kti_put_text(row, "name", command->name);
	kti_put_text(row, "alias", command->alias);
	kti_put_text(row, "usage", command->usage);
	kti_put_text(row, "summary", command->summary);
	if (in_full)
		kti_put_text(row, "details", command->details);
	return kti_emit(call, row);
}

static struct kti_error *run(struct kti_call *call)
{
	for (size_t i = 0; i < call->word_count; i++) {
		const struct kti_command *command = kti_command_find(call->words[i]);

		KTI_TRY(command ? emit(call, command, true)
				: kti_error(KTI_EUSAGE, "there is no command %s", call->words[i]));
	}
	for (const struct kti_command *const *command = kti_commands; *command && !call->word_count;
	     command++)
		KTI_TRY(emit(call, *command, false));
	return NULL;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const char *alias = kti_get(row, "alias")->text, *details = kti_get(row, "details")->text;

	(void)is_first;
	kti_print(screen, KTI_HEADING, "%s%s", details ? "" : "  ", kti_get_text(row, "name", ""));
	if (alias)
		kti_print(screen, KTI_PLAIN, " (%s)", alias);
	if (details) {
		if (*kti_get_text(row, "usage", ""))
			kti_print(screen, KTI_PLAIN, " %s", kti_get(row, "usage")->text);
		kti_newline(screen);
	}
	kti_tab(screen, details ? 2 : SUMMARY_COLUMN);
	kti_print(screen, KTI_PLAIN, "%s", kti_get_text(row, "summary", ""));
	kti_newline(screen);
	for (; details && *details; details += strcspn(details, "\n") + 1) {
		kti_print(screen, KTI_PLAIN, "  %.*s", (int)strcspn(details, "\n"), details);
		kti_newline(screen);
	}
}

const struct kti_command kti_help_command = {
	.name = "help",
	.usage = "[COMMAND]",
	.summary = "list the commands, or explain one",
	.details =
		"In the shell, Tab completes, Ctrl-C ends a command, and quit or Ctrl-D leaves.\n"
		"There and with -c, output can go on with | COMMAND, ! COMMAND, > FILE or >> FILE. In an\n"
		"expression | and > are C's: use !, or begin the file with /, ./, ../ or ~/.\n",
	.run = run,
	.show = show,
};
