#include "inspect/debug/parser.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"

#define MAX_DERIVATIONS 16

bool kti_parser_at_end(struct kti_parser *parser)
{
	parser->at += strspn(parser->at, " \t\n");
	return !*parser->at;
}

static size_t token_len(struct kti_parser *parser)
{
	static const char *const pairs[] = { "->", "<<", ">>", "<=", ">=", "==", "!=",
					     "&&", "||", "++", "--", "::", NULL };
	size_t len = 0;

	if (kti_parser_at_end(parser) || parser->eval.err)
		return 0;
	while (kti_is_name_char(parser->at[len]))
		len++;
	return len ? len : kti_starts_with_any(parser->at, pairs) ? 2 : 1;
}

bool kti_parser_accept(struct kti_parser *parser, const char *token)
{
	size_t len = token_len(parser);

	if (len != strlen(token) || !kti_after(parser->at, token))
		return false;
	parser->at += len;
	return true;
}

void kti_parser_expected(struct kti_parser *parser, const char *what)
{
	kti_fail(&parser->eval.err,
		 kti_parser_at_end(parser)
			 ? kti_error(KTI_EUSAGE, "expected %s at the end of the expression", what)
			 : kti_error(KTI_EUSAGE, "expected %s before \"%s\"", what, parser->at));
}

void kti_parser_expect(struct kti_parser *parser, const char *token)
{
	if (!kti_parser_accept(parser, token))
		kti_parser_expected(parser, token);
}

const char *kti_parser_name(struct kti_parser *parser)
{
	size_t len = token_len(parser);

	if (!len || !kti_is_name_char(*parser->at) || isdigit((unsigned char)*parser->at))
		return NULL;
	parser->at += len;
	return kti_arena_text(parser->eval.arena, parser->at - len, len);
}

bool kti_parser_in_scope(const struct kti_parser *parser, const char *name)
{
	return parser->eval.scope && (!strcmp(name, "this") || kti_has(*parser->eval.scope, name));
}

static bool parse_string(struct kti_parser *parser, struct kti_object *constant)
{
	static const char escapes[] = "ntr\\'\"", meanings[] = "\n\t\r\\'\"";
	const char *at = parser->at + 1;
	char *text = kti_arena_text(parser->eval.arena, at, strlen(at)), *out = text;

	for (; *at != '"'; at++) {
		const char *escape = at[0] == '\\' && at[1] ? strchr(escapes, at[1]) : NULL;

		if (!*at || (*at == '\\' && !escape))
			return false;
		*out++ = *(escape ? &meanings[escape - escapes] : at);
		at += escape != NULL;
	}
	*out = '\0';
	*constant = (struct kti_object){
		.program = parser->eval.program, .type = &kti_void, .is_value = true, .text = text
	};
	parser->at = at + 1;
	return true;
}

static bool parse_character(struct kti_parser *parser, struct kti_object *constant)
{
	static const char escapes[] = "0ntr\\'", meanings[] = "\0\n\t\r\\'";
	const char *at = parser->at + 1;
	const char *escape = at[0] == '\\' && at[1] ? strchr(escapes, *++at) : NULL;

	if (!at[0] || at[1] != '\'' || (!escape && (*at == '\\' || at[-1] == '\\')))
		return false;
	*constant = kti_op_integer(
		&parser->eval, (unsigned char)(escape ? meanings[escape - escapes] : *at), 4, true);
	parser->at = at + 2;
	return true;
}

bool kti_parser_constant(struct kti_parser *parser, struct kti_object *constant)
{
	size_t len = token_len(parser);
	const char *at = parser->at;
	char *suffix;

	if (len && *at == '\'')
		return parse_character(parser, constant);
	if (len && *at == '"')
		return parse_string(parser, constant);
	if (!len || !isdigit((unsigned char)*at))
		return false;
	errno = 0;

	uint64_t value = strtoull(at, &suffix, 0);
	size_t suffix_len = len - (size_t)(suffix - at);
	bool is_unsigned = strcspn(suffix, "uU") < suffix_len;
	bool is_long = strcspn(suffix, "lL") < suffix_len ||
		       value > (is_unsigned || *at == '0' ? UINT32_MAX : INT32_MAX);

	if (errno || strspn(suffix, "uUlL") < suffix_len)
		kti_fail(&parser->eval.err,
			 kti_error(KTI_EUSAGE, "%.*s is not a 64-bit integer", (int)len, at));
	*constant = kti_op_integer(&parser->eval, value, is_long ? 8 : 4,
				   !is_unsigned && value <= (is_long ? INT64_MAX : INT32_MAX));
	parser->at += len;
	return true;
}

static void skip_qualifiers(struct kti_parser *parser)
{
	while (kti_parser_accept(parser, "const") || kti_parser_accept(parser, "volatile"))
		continue;
}

static struct kti_type *parse_integer_type(struct kti_parser *parser)
{
	enum {
		UNSIGNED,
		SIGNED,
		CHAR,
		SHORT,
		LONG,
		INT,
		WORDS
	};
	static const char *const words[WORDS] = { "unsigned", "signed", "char",
						  "short",    "long",   "int" };
	unsigned seen[WORDS] = { 0 }, total = 0;

	for (unsigned i = 0; i < WORDS;) {
		bool found = kti_parser_accept(parser, words[i]);

		seen[i] += found;
		total += found;
		i = found ? 0 : i + 1;
	}
	if (!total)
		return NULL;

	const char *sign = seen[UNSIGNED]               ? "unsigned "
			   : seen[SIGNED] && seen[CHAR] ? "signed "
							: "";
	const char *base = seen[CHAR]       ? "char"
			   : seen[SHORT]    ? "short"
			   : seen[LONG] > 1 ? "long long"
			   : seen[LONG]     ? "long"
					    : "int";
	uint64_t size = seen[CHAR]       ? 1
			: seen[SHORT]    ? 2
			: seen[LONG] > 1 ? 8
			: seen[LONG]     ? parser->eval.program->arch->word_size
					 : 4;

	return kti_type_integer(parser->eval.arena,
				kti_arena_format(parser->eval.arena, "%s%s", sign, base), size,
				!seen[UNSIGNED]);
}

static struct kti_type *parse_builtin_type(struct kti_parser *parser)
{
	static struct kti_type types[] = {
		{ .kind = KTI_BOOL, .name = "_Bool", .size = 1 },
		{ .kind = KTI_FLOAT, .name = "float", .size = 4 },
		{ .kind = KTI_FLOAT, .name = "double", .size = 8 },
	};

	for (size_t i = 0; i < KTI_COUNT(types); i++)
		if (kti_parser_accept(parser, types[i].name))
			return &types[i];
	return kti_parser_accept(parser, "void") ? &kti_void : parse_integer_type(parser);
}

static bool is_call(struct kti_parser *parser)
{
	return !kti_parser_at_end(parser) && *parser->at == '(' && !kti_after(parser->at, "(*)");
}

static struct kti_type *parse_named_type(struct kti_parser *parser)
{
	static const enum kti_kind tagged[] = { KTI_STRUCT, KTI_UNION, KTI_ENUM };
	struct kti_program *program = parser->eval.program;
	struct kti_type *type = NULL;
	const char *name;

	for (size_t i = 0; i < KTI_COUNT(tagged); i++) {
		if (!kti_parser_accept(parser, kti_kind_name(tagged[i])))
			continue;
		if ((name = kti_parser_name(parser)))
			parser->eval.err = kti_program_type(program, tagged[i], name, &type);
		else
			kti_parser_expected(parser, "a name");
		return parser->eval.err ? &kti_void : type;
	}
	/* Rule out what we can: it takes a search of all DWARF to learn that a name is no typedef.
	 */
	if ((name = kti_parser_name(parser)) && !kti_parser_in_scope(parser, name) &&
	    !kti_program_symbol(program, name) && program->types && !is_call(parser) &&
	    (parser->eval.err = program->types->find(program->types, KTI_TYPEDEF, name, &type)))
		return &kti_void;
	return type;
}

static struct kti_type *parse_pointers(struct kti_parser *parser, struct kti_type *type)
{
	skip_qualifiers(parser);
	for (int i = 0; i < MAX_DERIVATIONS && kti_parser_accept(parser, "*"); i++) {
		type = kti_type_pointer(parser->eval.arena, type,
					parser->eval.program->arch->word_size);
		skip_qualifiers(parser);
	}
	return type;
}

static struct kti_type *parse_arrays(struct kti_parser *parser, struct kti_type *type)
{
	struct kti_object lengths[MAX_DERIVATIONS] = { 0 };
	size_t count = 0;

	for (; count < MAX_DERIVATIONS && kti_parser_accept(parser, "["); count++) {
		if (!kti_parser_constant(parser, &lengths[count]) || lengths[count].text)
			kti_parser_expected(parser, "a length");
		kti_parser_expect(parser, "]");
	}
	while (count)
		type = kti_type_array(parser->eval.arena, type, lengths[--count].value);
	return type;
}

struct kti_type *kti_parser_type(struct kti_parser *parser)
{
	const char *start = parser->at;

	skip_qualifiers(parser);

	struct kti_type *type = parse_builtin_type(parser);

	if (!type && !(type = parse_named_type(parser))) {
		parser->at = start;
		return NULL;
	}
	type = parse_pointers(parser, type);
	if (!kti_parser_accept(parser, "("))
		return parse_arrays(parser, type);
	/* A pointer to an array: (*)[N] */
	kti_parser_expect(parser, "*");
	kti_parser_expect(parser, ")");
	return kti_type_pointer(parser->eval.arena, parse_arrays(parser, type),
				parser->eval.program->arch->word_size);
}
