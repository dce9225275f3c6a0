#include "inspect/command/line.h"

#include <string.h>

#include "inspect/base/text.h"

#define SPACES " \t\r"
#define ENDS ";\n"
#define QUOTES "'\""

struct splitter {
	const char *at;
	const struct kti_command *command;
	const char *stage; /* where the command, or this stage of its pipeline, begins */
	int depth;         /* of C's brackets */
	bool has_printed;  /* the pipeline has had its print */
	bool is_unclosed;
};

static bool is_among(char c, const char *set)
{
	return c && strchr(set, c);
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, SPACES);
}

static size_t name_len(const char *text)
{
	return strcspn(text, SPACES ENDS "|>!");
}

static bool begins_with_name(const char *text, const char *name)
{
	const char *rest = kti_after(skip_spaces(text), name);

	return rest && !kti_is_name_char(*rest);
}

const struct kti_command *kti_command_of_line(const char *text)
{
	struct kti_arena arena = { 0 };

	text = skip_spaces(text);

	const struct kti_command *command =
		kti_command_find(kti_arena_text(&arena, text, name_len(text)));

	kti_arena_free(&arena);
	return command;
}

/* Step over a quotation, an escape, or an operator that must not be taken for a shorter one. */
static void step(struct splitter *splitter, bool is_c)
{
	static const char *const pairs[] = { "||", "->", ">=", ">>", "!=", NULL };
	const char *at = splitter->at;
	char first = *at++;

	if (is_among(first, QUOTES)) {
		for (; *at && *at != first; at++)
			at += *at == '\\' && at[1] && (is_c || first == '"');
		splitter->is_unclosed |= !*at;
		at += *at != '\0';
	} else if (is_c) {
		splitter->depth += is_among(first, "([") - is_among(first, ")]");
		at += kti_starts_with_any(splitter->at, pairs);
	} else {
		at += first == '\\' && *at;
	}
	splitter->at = at;
}

static bool is_at_bar(const struct splitter *splitter)
{
	return splitter->depth <= 0 && *splitter->at == '|' && splitter->at[1] != '|';
}

size_t kti_stage_len(const char *text)
{
	struct splitter splitter = { .at = text };

	while (*splitter.at && !is_at_bar(&splitter))
		step(&splitter, true);
	return (size_t)(splitter.at - text);
}

static bool speaks_c(const struct splitter *splitter)
{
	return splitter->command && splitter->command->takes_expression &&
	       !begins_with_name(splitter->stage, "count") &&
	       !begins_with_name(splitter->stage, "head");
}

/* C has no ! between two operands. */
static bool follows_operand(const struct splitter *splitter)
{
	const char *start = skip_spaces(splitter->stage), *end = splitter->at;

	start += name_len(start);
	while (*(start = skip_spaces(start)) == '-' && (start[1] == '-' || start[1] == 'r'))
		start += name_len(start);
	while (end > start && is_among(end[-1], SPACES))
		end--;
	if (splitter->command != &kti_print_command &&
	    !begins_with_name(splitter->stage, "print") &&
	    !begins_with_name(splitter->stage, "where") &&
	    !begins_with_name(splitter->stage, "sort"))
		return true;
	return end > start && (kti_is_name_char(end[-1]) || is_among(end[-1], ")]" QUOTES));
}

/* The shell's sort and head would take an operand for a file, and ignore their input. */
static bool may_follow_print(const char *stage)
{
	const char *rest = skip_spaces(stage);

	rest = skip_spaces(rest + name_len(rest));
	if (begins_with_name(stage, "sort") && kti_after(rest, "-r "))
		rest = skip_spaces(rest + strlen("-r"));
	if (begins_with_name(stage, "sort") || begins_with_name(stage, "head"))
		return kti_is_name_char(*rest) || is_among(*rest, "(*");
	return begins_with_name(stage, "where") || begins_with_name(stage, "count");
}

static bool bar_is_for_shell(const struct splitter *splitter)
{
	if (splitter->command != &kti_walk_command)
		return splitter->command != &kti_print_command;
	return begins_with_name(splitter->stage, "count") ||
	       (splitter->has_printed && !may_follow_print(splitter->at + 1));
}

static enum kti_sink sink_at(const struct splitter *splitter, bool begins_word)
{
	/* No operand begins like these. */
	static const char *const paths[] = { "/", "./", "../", "~/", NULL };
	const char *at = splitter->at, *rest = at + 1 + (*at == '>' && at[1] == '>');
	bool is_c = speaks_c(splitter);

	if (is_at_bar(splitter) && bar_is_for_shell(splitter))
		return KTI_TO_SHELL;
	if (splitter->depth > 0)
		return KTI_TO_SCREEN;
	if (*at == '!' && begins_word &&
	    (!is_c || (is_among(*rest, SPACES) && follows_operand(splitter))))
		return KTI_TO_SHELL;
	rest = skip_spaces(rest);
	if (*at == '>' && (!is_c || kti_starts_with_any(rest + is_among(*rest, QUOTES), paths)))
		return at[1] == '>' ? KTI_TO_END_OF_FILE : KTI_TO_FILE;
	return KTI_TO_SCREEN;
}

static const char *unquote(char *word)
{
	char *out = word, quote = '\0';

	for (const char *at = word; *at; at++) {
		if (*at == '\\' && at[1] && (!quote || (quote == '"' && is_among(at[1], "\"\\"))))
			*out++ = *++at;
		else if (quote ? *at == quote : is_among(*at, QUOTES))
			quote = (char)(quote ? '\0' : *at);
		else
			*out++ = *at;
	}
	*out = '\0';
	return word;
}

static void take_word(struct splitter *splitter, struct kti_arena *arena,
		      struct kti_statement *statement)
{
	const char *start = splitter->at;
	bool is_c = splitter->command && splitter->command->takes_expression;

	while (*splitter->at && !is_among(*splitter->at, SPACES ENDS) &&
	       !(statement->sink = sink_at(splitter, splitter->at == start))) {
		if (is_at_bar(splitter) && splitter->command == &kti_walk_command) {
			splitter->stage = splitter->at + 1;
			splitter->has_printed |= begins_with_name(splitter->stage, "print");
		} else if (is_at_bar(splitter) || (*splitter->at == '>' && !splitter->depth)) {
			statement->has_c_operator |= splitter->command != &kti_walk_command ||
						     begins_with_name(splitter->stage, "print");
		}
		step(splitter, is_c);
	}

	char *word = kti_arena_text(arena, start, (size_t)(splitter->at - start));

	if (*word)
		*KTI_PUSH(arena, &statement->words) = is_c ? word : unquote(word);
}

static struct kti_error *take_destination(struct splitter *splitter, struct kti_arena *arena,
					  struct kti_statement *statement)
{
	const char *start = skip_spaces(splitter->at + 1 + (statement->sink == KTI_TO_END_OF_FILE));
	const char *end = start;
	bool has_spaces = false;

	for (splitter->at = start; *splitter->at && !is_among(*splitter->at, ENDS);) {
		bool is_space = is_among(*splitter->at, SPACES);

		has_spaces |= !is_space && end != splitter->at;
		step(splitter, false);
		end = is_space ? end : splitter->at;
	}

	char *text = kti_arena_text(arena, start, (size_t)(end - start));

	statement->destination = statement->sink == KTI_TO_SHELL ? text : unquote(text);
	if (!statement->words.count)
		return kti_error(KTI_EUSAGE, "a command must come before |, ! or >");
	if (statement->sink == KTI_TO_SHELL)
		return *text ? NULL : kti_error(KTI_EUSAGE, "a shell command must follow | or !");
	return *text && !has_spaces ? NULL : kti_error(KTI_EUSAGE, "one file must follow > or >>");
}

struct kti_error *kti_take_statement(const char **script, struct kti_arena *arena,
				     struct kti_statement *statement)
{
	struct splitter splitter = { .at = *script,
				     .command = kti_command_of_line(*script),
				     .stage = *script };

	*statement = (struct kti_statement){ 0 };
	while (!statement->sink && *(splitter.at = skip_spaces(splitter.at)) &&
	       !is_among(*splitter.at, ENDS))
		take_word(&splitter, arena, statement);

	struct kti_error *err =
		statement->sink ? take_destination(&splitter, arena, statement) : NULL;

	if (splitter.is_unclosed)
		kti_fail(&err, kti_error(KTI_EUSAGE, "a quotation is not closed"));
	*script = splitter.at + (*splitter.at != '\0');
	return err;
}
