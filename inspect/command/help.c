/* The command `help`, whose text comes from each command's declaration. */
#include <string.h>

#include "inspect/command/registry.h"

#define SUMMARY_COLUMN 20
#define OPTION_HELP_COLUMN 24
#define LINE_WIDTH 88

static const char *const group_titles[KTI_GROUPS] = {
	[KTI_GROUP_CRASH] = "The crash",
	[KTI_GROUP_THREADS] = "Threads and CPUs",
	[KTI_GROUP_SYSTEM] = "The system",
	[KTI_GROUP_MEMORY] = "Memory",
	[KTI_GROUP_IO] = "Files, disks and the network",
	[KTI_GROUP_TRACE] = "Traces",
	[KTI_GROUP_DATA] = "Variables, types and addresses",
	[KTI_GROUP_LIVE] = "Running kernels",
	[KTI_GROUP_TOOLS] = "Tools",
};

static const char *type_name(const struct kti_column *column)
{
	static const char *const units[] = {
		[KTI_IN_BYTES] = "bytes", [KTI_IN_NS] = "duration", [KTI_IN_UNIX_SECONDS] = "date"
	};
	static const char *const kinds[] = {
		[KTI_NULL] = "any",      [KTI_TRUTH] = "boolean",   [KTI_UNSIGNED] = "number",
		[KTI_SIGNED] = "number", [KTI_ADDRESS] = "address", [KTI_REAL] = "number",
		[KTI_TEXT] = "text",     [KTI_LIST] = "list",       [KTI_RECORD] = "record",
	};

	return column->unit ? units[column->unit] : kinds[column->kind];
}

/* NOLINTNEXTLINE(misc-no-recursion): declarations nest only a few levels */
static void put_columns(struct kti_value *record, const struct kti_column *column)
{
	struct kti_value *list = kti_put(record, "columns", KTI_LIST, 0);

	for (; column && column->key; column++) {
		struct kti_value *out = kti_put(list, NULL, KTI_RECORD, 0);

		kti_put_text(out, "name", column->key);
		kti_put_text(out, "type", type_name(column));
		kti_put_text(out, "help", column->help);
		if (column->fields)
			put_columns(out, column->fields);
	}
}

static void put_options(struct kti_value *row, const struct kti_option *option)
{
	struct kti_value *list = kti_put(row, "options", KTI_LIST, 0);

	for (; option && option->name; option++) {
		struct kti_value *out = kti_put(list, NULL, KTI_RECORD, 0);

		kti_put_text(out, "name",
			     kti_arena_format(row->arena, option->name[1] ? "--%s" : "-%s",
					      option->name));
		kti_put_text(out, "alias",
			     option->letter ? kti_arena_format(row->arena, "-%c", option->letter)
					    : NULL);
		kti_put_text(out, "value", option->value);
		kti_put_text(out, "help", option->help);
		if (option->view)
			put_columns(out, option->view->columns);
	}
}

static struct kti_value *describe(struct kti_arena *arena, const struct kti_command *command)
{
	struct kti_value *row = kti_row(arena);

	kti_put_text(row, "name", command->name);
	kti_put_text(row, "alias", command->alias);
	kti_put_text(row, "usage", kti_command_usage(arena, command));
	kti_put_text(row, "summary", command->summary);
	kti_put_text(row, "group", group_titles[command->group]);
	return row;
}

static void show_name(struct kti_screen *screen, const struct kti_value *row)
{
	kti_print(screen, KTI_NAME, "%s", kti_get(row, "name")->text);
	if (kti_get(row, "alias")->text)
		kti_print(screen, KTI_PLAIN, " (%s)", kti_get(row, "alias")->text);
}

static void show_indented(struct kti_screen *screen, size_t column, const char *text, size_t len)
{
	kti_tab(screen, column);
	kti_write(screen, KTI_PLAIN, text, len);
	kti_newline(screen);
}

static void show_listed(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const char *summary = kti_get(row, "summary")->text;

	(void)is_first;
	/* The first command of a group has the group's title as a remark. */
	if (row->remark) {
		kti_print(screen, KTI_HEADING, "%s", row->remark);
		kti_newline(screen);
	}
	kti_tab(screen, 2);
	show_name(screen, row);
	show_indented(screen, SUMMARY_COLUMN, summary, strlen(summary));
}

static void show_option(struct kti_screen *screen, const struct kti_value *option)
{
	const char *alias = kti_get(option, "alias")->text, *value = kti_get(option, "value")->text,
		   *help = kti_get_text(option, "help", "");

	kti_print(screen, KTI_PLAIN, "    %s%s%s%s%s", alias ? alias : "", alias ? ", " : "",
		  kti_get(option, "name")->text, value ? " " : "", value ? value : "");
	if (screen->column + 2 > OPTION_HELP_COLUMN)
		kti_newline(screen);
	show_indented(screen, OPTION_HELP_COLUMN, help, strlen(help));
}

static void show_keys(struct kti_screen *screen, const char *title, const struct kti_value *columns)
{
	if (!columns->count)
		return;
	kti_print(screen, KTI_HEADING, "  %s:", title);
	for (const struct kti_value *column = columns->first; column; column = column->next) {
		const char *name = kti_get(column, "name")->text;

		if (screen->column + strlen(name) >= LINE_WIDTH) {
			kti_newline(screen);
			kti_tab(screen, 3);
		}
		kti_print(screen, KTI_PLAIN, " %s", name);
	}
	kti_newline(screen);
	for (const struct kti_value *column = columns->first; column; column = column->next) {
		const char *help = kti_get(column, "help")->text;

		if (!help)
			continue;
		kti_print(screen, KTI_PLAIN, "    %s", kti_get(column, "name")->text);
		show_indented(screen, OPTION_HELP_COLUMN, help, strlen(help));
	}
}

static void show_in_full(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const char *summary = kti_get(row, "summary")->text, *usage = kti_get(row, "usage")->text;
	const struct kti_value *options = kti_get(row, "options")->first;

	if (!is_first)
		kti_newline(screen);
	show_name(screen, row);
	kti_print(screen, KTI_PLAIN, "%s%s", *usage ? " " : "", usage);
	kti_newline(screen);
	show_indented(screen, 2, summary, strlen(summary));
	for (const char *line = kti_get(row, "details")->text; *line;
	     line += strcspn(line, "\n") + 1)
		show_indented(screen, 2, line, strcspn(line, "\n"));
	for (const struct kti_value *option = options; option; option = option->next)
		show_option(screen, option);
	show_keys(screen, "Keys", kti_get(row, "columns"));
	for (const struct kti_value *option = options; option; option = option->next)
		show_keys(
			screen,
			kti_arena_format(row->arena, "Keys with %s", kti_get(option, "name")->text),
			kti_get(option, "columns"));
}

static struct kti_error *explain(struct kti_call *call, const char *name)
{
	const struct kti_command *command = kti_command_find(name);

	if (!command)
		return kti_error(KTI_EUSAGE, "there is no command %s", name);

	struct kti_value *row = describe(&call->arena, command);

	kti_put_text(row, "details", command->details ? command->details : "");
	put_options(row, command->options);
	put_columns(row, command->columns);
	call->show = show_in_full;
	return kti_emit(call, row);
}

static struct kti_error *list_group(struct kti_call *call, enum kti_group group)
{
	struct kti_target *target = kti_option_given(&call->args, "all") ? NULL : call->target;
	const char *title = kti_rows_are_data(call) ? NULL : group_titles[group];
	const struct kti_command *command;

	for (size_t i = 0; (command = kti_command_at(i)); i++) {
		if (command->group != group || !kti_command_suits(command, target))
			continue;

		struct kti_value *row = describe(&call->arena, command);

		row->remark = title;
		title = NULL;
		KTI_TRY(kti_emit(call, row));
	}
	return NULL;
}

static struct kti_error *run(struct kti_call *call)
{
	for (size_t i = 0; i < call->word_count; i++)
		KTI_TRY(explain(call, call->words[i]));
	for (enum kti_group group = 0; !call->word_count && group < KTI_GROUPS; group++)
		KTI_TRY(list_group(call, group));
	return NULL;
}

const struct kti_command kti_help_command = {
	.name = "help",
	.usage = "[COMMAND]",
	.summary = "list the commands that the target can answer, or explain one",
	.details =
		"In the shell, Tab completes, Ctrl-C ends a command, and quit or Ctrl-D leaves.\n"
		"There and with -c, output can go on with | COMMAND, ! COMMAND, > FILE or >> FILE. In an\n"
		"expression | and > are C's: use !, or begin the file with /, ./, ../ or ~/.\n",
	.group = KTI_GROUP_TOOLS,
	.options =
		KTI_OPTIONS({ "all", KTI_FLAG, .help = "list the commands for other targets too" }),
	.columns = KTI_COLUMNS({ "name", KTI_AS_TEXT }, { "alias", KTI_AS_TEXT },
			       { "usage", KTI_AS_TEXT }, { "summary", KTI_AS_TEXT },
			       { "group", KTI_AS_TEXT }, { "details", KTI_AS_TEXT },
			       { "options", KTI_AS_LIST }, { "columns", KTI_AS_LIST }),
	.run = run,
	.show = show_listed,
};
