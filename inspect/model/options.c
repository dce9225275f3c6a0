#include "inspect/model/options.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"

#define MAX_SECONDS 9e9
#define FIRST_LONG_CODE 256 /* getopt_long returns this plus the index, if there is no letter */

bool kti_parse_number(const char *text, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, kti_after(text, "0x") ? 16 : 10);
	return isdigit((unsigned char)*text) && !*end && !errno;
}

bool kti_parse_seconds(const char *text, uint64_t *ns)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || *end || !(seconds >= 0 && seconds < MAX_SECONDS))
		return false;
	*ns = (uint64_t)(seconds * 1e9 + 0.5);
	return true;
}

static bool parse_choice(const char *choices, const char *text, uint64_t *index)
{
	for (*index = 0;; ++*index) {
		size_t len = strcspn(choices, "|");

		if (strlen(text) == len && !strncmp(choices, text, len))
			return true;
		if (!choices[len])
			return false;
		choices += len + 1;
	}
}

/* `spelling` is the option as the user wrote it. */
static struct kti_error *parse_value(struct kti_given *given, const char *spelling)
{
	const struct kti_option *option = given->option;

	if (option->kind == KTI_OPTION_NUMBER && !kti_parse_number(given->text, &given->number))
		return kti_error(KTI_EUSAGE, "%s needs a number", spelling);
	if (option->kind == KTI_OPTION_SECONDS && !kti_parse_seconds(given->text, &given->number))
		return kti_error(KTI_EUSAGE, "%s needs a number of seconds", spelling);
	if (option->kind == KTI_OPTION_CHOICE &&
	    !parse_choice(option->value, given->text, &given->number))
		return kti_error(KTI_EUSAGE, "%s takes one of %s", spelling, option->value);
	if (option->kind == KTI_OPTION_TEXT && !*given->text)
		return kti_error(KTI_EUSAGE, "%s needs a value: %s", spelling, option->value);
	return NULL;
}

/* The declared options, as getopt_long wants them. */
struct parser {
	struct kti_args *args;
	struct kti_arena *arena;
	const char *letters;
	KTI_VECTOR(struct option) longs;
};

static void declare(struct parser *parser)
{
	parser->letters = "+:";
	for (const struct kti_option *option = parser->args->declared; option && option->name;
	     option++) {
		int letter = option->name[1] ? option->letter : option->name[0];

		if (letter)
			parser->letters = kti_arena_format(parser->arena, "%s%c%s", parser->letters,
							   letter, option->kind ? ":" : "");
		*KTI_PUSH(parser->arena, &parser->longs) = (struct option){
			option->name, option->kind ? required_argument : no_argument, NULL,
			letter ? letter : FIRST_LONG_CODE + (int)(option - parser->args->declared)
		};
	}
	(void)KTI_PUSH(parser->arena, &parser->longs);
}

/* An abbreviation that a script relies on would break when an option is added. */
static bool is_spelled_out(const char *word, const char *name)
{
	return name[1] && strcspn(word, "=") == strlen("--") + strlen(name);
}

/* Take the options in a word, whose value may be the next word, and set *taken to how many words
 * that used: 0 if it is no declared option. getopt_long sees only these two words, so that it does
 * not take an expression's "-x" apart. */
static struct kti_error *take_options(struct parser *parser, const char *word, const char *next,
				      size_t *taken)
{
	const char *argv[] = { "", word, next, NULL };
	bool is_long = word[1] == '-';
	size_t given_before = parser->args->given.count;

	optind = 0; /* which makes getopt_long start afresh */
	do {
		int code = getopt_long(next ? 3 : 2, (char *const *)argv, parser->letters,
				       parser->longs.items, NULL);
		const struct option *match = parser->longs.items;

		while (match->name && match->val != (code == ':' ? optopt : code))
			match++;
		if (!match->name || (is_long && !is_spelled_out(word, match->name))) {
			parser->args->given.count = given_before;
			*taken = 0;
			return NULL;
		}

		struct kti_given *given = KTI_PUSH(parser->arena, &parser->args->given);

		*given = (struct kti_given){
			.option = parser->args->declared + (match - parser->longs.items),
			.text = code == ':' || !optarg
					? ""
					: optarg + (optarg == word + 2 && *optarg == '='),
		};
		KTI_TRY(parse_value(given,
				    is_long ? kti_arena_format(parser->arena, "--%s", match->name)
					    : kti_arena_format(parser->arena, "-%c", match->val)));
	} while (optind == 1);
	*taken = (size_t)optind - 1;
	return NULL;
}

/* In an expression, -nr_free negates a variable: only a number may follow a short option directly.
 */
static bool may_be_option(const char *word, enum kti_operands operands)
{
	return word[0] == '-' && word[1] &&
	       (operands != KTI_EXPRESSION_OPERANDS || word[1] == '-' ||
		strchr("=0123456789", word[2]));
}

struct kti_error *kti_args_parse(struct kti_args *args, struct kti_arena *arena,
				 const char *command, const char *const *words, size_t count,
				 enum kti_operands operands)
{
	struct parser parser = { .args = args, .arena = arena };
	bool has_ended = false;

	declare(&parser);
	for (size_t i = 0; i < count;) {
		const char *word = words[i];
		bool is_in_expression = operands == KTI_EXPRESSION_OPERANDS &&
					(args->operands.count || !kti_after(word, "--"));
		size_t taken = 0;

		if (!has_ended && !is_in_expression && !strcmp(word, "--")) {
			has_ended = true;
			taken = 1;
		} else if (!has_ended && may_be_option(word, operands)) {
			KTI_TRY(take_options(&parser, word, i + 1 < count ? words[i + 1] : NULL,
					     &taken));
			if (!taken && !is_in_expression && operands != KTI_ANY_OPERANDS)
				return kti_error(KTI_EUSAGE, "%s does not take %s", command, word);
		}
		if (!taken)
			*KTI_PUSH(arena, &args->operands) = word;
		i += KTI_MAX(taken, 1);
	}
	for (const struct kti_option *option = args->declared; option && option->name; option++)
		if (option->is_required && !kti_option_given(args, option->name))
			return kti_error(KTI_EUSAGE, "%s needs %s", command,
					 kti_option_usage(arena, option));
	return NULL;
}

const char *kti_option_usage(struct kti_arena *arena, const struct kti_option *option)
{
	return kti_arena_format(arena, "%s%s%s%s", option->name[1] ? "--" : "-", option->name,
				option->value ? " " : "", option->value ? option->value : "");
}

static const struct kti_given *find_given(const struct kti_args *args, const char *name)
{
	const struct kti_option *option = args->declared;
	const struct kti_given *last = NULL;

	while (option && option->name && strcmp(option->name, name) != 0)
		option++;
	assert(option && option->name);
	KTI_EACH(given, &args->given)
		if (given->option == option)
			last = given;
	return last;
}

bool kti_option_given(const struct kti_args *args, const char *name)
{
	return find_given(args, name);
}

const char *kti_option_text(const struct kti_args *args, const char *name)
{
	const struct kti_given *given = find_given(args, name);

	return given ? given->text : NULL;
}

uint64_t kti_option_number(const struct kti_args *args, const char *name, uint64_t otherwise)
{
	const struct kti_given *given = find_given(args, name);

	return given ? given->number : otherwise;
}
