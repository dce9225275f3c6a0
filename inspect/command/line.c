#include "inspect/command/line.h"

#include <string.h>

#include "inspect/base/text.h"

#define SPACES " \t\r"
#define ENDS ";\n"
#define QUOTES "'\""

struct splitter {
	const char *at;
	const struct kti_command *command; /* NULL if there is no such command */
	enum kti_bars bars;
	const char *stage; /* where the command, or this stage of its pipeline, begins */
	int depth;         /* of C's brackets */
	bool has_stages;   /* a | has begun a stage */
	bool has_rows;     /* rows flow here; in a `walk`, objects do until its print or bt */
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
	if (*text == '$')
		return &kti_print_command;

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

/* Whether quotes are C's, and so stay in the words. */
static bool keeps_quotes(const struct splitter *splitter)
{
	return splitter->has_stages || (splitter->command && splitter->command->takes_expression);
}

static bool speaks_c(const struct splitter *splitter)
{
	return keeps_quotes(splitter) && !begins_with_name(splitter->stage, "count") &&
	       !begins_with_name(splitter->stage, "head") &&
	       !begins_with_name(splitter->stage, "bt");
}

/* Whether an operand ends here. C has no binary !, so one that follows is for the shell. */
static bool follows_operand(const struct splitter *splitter)
{
	const char *start = skip_spaces(splitter->stage), *end = splitter->at;

	start += *start == '$' ? 0 : name_len(start);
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

/* sort and head are ours only with an operand. The shell's would take that for a file, and ignore
 * their input. */
static bool is_row_stage(const char *stage)
{
	const char *rest = skip_spaces(stage);

	rest = skip_spaces(rest + name_len(rest));
	if (begins_with_name(stage, "sort") && kti_after(rest, "-r "))
		rest = skip_spaces(rest + strlen("-r"));
	if (begins_with_name(stage, "sort") || begins_with_name(stage, "head"))
		return kti_is_name_char(*rest) || is_among(*rest, "(*$!:");
	return begins_with_name(stage, "where") || begins_with_name(stage, "count") ||
	       begins_with_name(stage, "bt");
}

static bool bar_is_for_shell(const struct splitter *splitter)
{
	if (!splitter->command || splitter->bars == KTI_BARS_ARE_C)
		return !splitter->command;
	return begins_with_name(splitter->stage, "count") ||
	       (splitter->has_rows && !is_row_stage(splitter->at + 1));
}

static enum kti_sink sink_at(const struct splitter *splitter, bool begins_word)
{
	/* No operand of C begins like a path, so a > before one is a redirection. */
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

static void begin_stage(struct splitter *splitter)
{
	splitter->stage = splitter->at + 1;
	splitter->has_stages = true;
	splitter->has_rows |= begins_with_name(splitter->stage, "print") ||
			      begins_with_name(splitter->stage, "bt");
}

static void take_word(struct splitter *splitter, struct kti_arena *arena,
		      struct kti_statement *statement)
{
	const char *start = splitter->at;

	while (*splitter->at && !is_among(*splitter->at, SPACES ENDS) &&
	       !(statement->sink = sink_at(splitter, splitter->at == start))) {
		if (is_at_bar(splitter) && splitter->bars != KTI_BARS_ARE_C) {
			/* The first stage begins a word, to part it from the command's name or from
			 * words that lose their quotes. */
			if (!splitter->has_stages && splitter->at != start &&
			    (!keeps_quotes(splitter) || !statement->words.count))
				break;
			begin_stage(splitter);
		} else if (is_at_bar(splitter) || (*splitter->at == '>' && !splitter->depth)) {
			statement->has_c_operator |=
				splitter->has_stages ? begins_with_name(splitter->stage, "print")
						     : splitter->bars != KTI_BARS_ARE_OWN;
		}
		step(splitter, keeps_quotes(splitter));
	}

	char *word = kti_arena_text(arena, start, (size_t)(splitter->at - start));

	if (*word)
		*KTI_PUSH(arena, &statement->words) = keeps_quotes(splitter) ? word : unquote(word);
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
	splitter.bars = splitter.command ? splitter.command->bars : KTI_BARS_BEGIN_STAGES;
	splitter.has_rows = splitter.bars != KTI_BARS_ARE_OWN;
	if (*skip_spaces(*script) == '$')
		*KTI_PUSH(arena, &statement->words) = kti_print_command.name;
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
