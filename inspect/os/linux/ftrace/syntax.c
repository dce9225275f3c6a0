/* What the preprocessor leaves in a print format beyond plain C: statement expressions, and the
 * tables of __print_flags. */
#include "inspect/os/linux/ftrace/node.h"

#define LEXER (&parser->lexer)

/* The checks in min() and max() are for the compiler alone. */
static bool skip_assertion(struct kti_lexer *lexer)
{
	static const char last[] = "} while (0);";

	if (!kti_lex_accept(lexer, "do"))
		return false;

	const char *end = strstr(lexer->at, last),
		   *check = strstr(lexer->at, "__compiletime_assert");

	if (end && check && check < end)
		lexer->at = end + strlen(last);
	else
		kti_lex_expected(lexer, "an assertion");
	return true;
}

static bool parse_declaration(struct kti_parser *parser, struct kti_syntax *block)
{
	struct kti_syntax local = { KTI_SYNTAX_LOCAL, .at = kti_lex_next(LEXER) };

	if (!kti_lex_accept(LEXER, "__auto_type") && !(local.a = kti_parse_type(parser)))
		return false;
	do {
		local.text = kti_lex_need_name(LEXER, "a name");
		kti_lex_expect(LEXER, "=");
		local.b = kti_parse_expression(parser);
		*KTI_PUSH(LEXER->q->arena, &block->list) = kti_syntax_new(parser, local);
	} while (kti_lex_accept(LEXER, ","));
	kti_lex_expect(LEXER, ";");
	return true;
}

/* The inside of GNU C's ({ ... }), if it only names some values and then yields one. */
static const struct kti_syntax *parse_block(struct kti_parser *parser, const char *at)
{
	struct kti_syntax block = { KTI_SYNTAX_BLOCK, .at = at };

	while (!LEXER->q->error && (skip_assertion(LEXER) || parse_declaration(parser, &block)))
		continue;
	block.a = kti_parse_expression(parser);
	kti_lex_expect(LEXER, ";");
	kti_lex_expect(LEXER, "}");
	kti_lex_expect(LEXER, ")");
	return kti_syntax_new(parser, block);
}

static const struct kti_syntax *parse_braces(struct kti_parser *parser, const char *at)
{
	struct kti_syntax braces = { KTI_SYNTAX_BRACES, .at = at };

	while (!LEXER->q->error && !kti_lex_accept(LEXER, "}")) {
		const struct kti_syntax *item = kti_parse_expression(parser);

		*KTI_PUSH(LEXER->q->arena, &braces.list) = item;
		if (!kti_lex_sees(LEXER, "}"))
			kti_lex_expect(LEXER, ",");
	}
	return kti_syntax_new(parser, braces);
}

static const struct kti_syntax *own_operand(struct kti_parser *parser)
{
	const char *at = LEXER->at;

	if (kti_lex_accept(LEXER, "{"))
		return parse_braces(parser, at);
	if (kti_lex_accept(LEXER, "(") && kti_lex_accept(LEXER, "{"))
		return parse_block(parser, at);
	LEXER->at = at;
	return NULL;
}

static struct kti_type *type_named(struct kti_parser *parser, const char *name)
{
	return strcmp(name, "REC") != 0 ? kti_parse_typedef(parser, name) : NULL;
}

const struct kti_dialect kti_format_dialect = { .has_trailing_commas = true,
						.prefers_btf = true,
						.operand = own_operand,
						.type_named = type_named };
