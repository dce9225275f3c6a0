#include "inspect/lang/expr_syntax.h"

#include <ctype.h>
#include <string.h>

struct reader {
	struct kti_parser parser;
	const struct kti_expr *expr;
	bool is_listed; /* another expression may follow */
};

static bool is_member(const struct kti_expr *expr, const char *name)
{
	return expr->scope && (!strcmp(name, "this") || kti_has(*expr->scope, name));
}

bool kti_find_supplied(struct kti_query *q, const struct kti_expr *expr, const char *name,
		       struct kti_object *object)
{
	for (struct kti_names *names = expr->names; names; names = names->outer)
		if (names->find && names->find(q, names, name, object))
			return true;
	return false;
}

static struct kti_type *type_named(struct kti_parser *parser, const char *name)
{
	const struct kti_expr *expr = KTI_CONTAINER(parser, struct reader, parser)->expr;
	struct kti_query *q = parser->lexer.q;
	struct kti_object object;

	if (!is_member(expr, name) && !kti_find_supplied(q, expr, name, &object))
		return kti_parse_typedef(parser, name);
	kti_worked(q);
	return NULL;
}

/* $name, $name = value, ::name or a::b */
static const struct kti_syntax *own_operand(struct kti_parser *parser)
{
	struct kti_lexer *lexer = &parser->lexer;
	const char *at = lexer->at;
	bool is_global = kti_lex_accept(lexer, "::");
	const char *name = is_global ? kti_lex_next(lexer) : at;
	size_t len = (size_t)(kti_past_scoped_name(name + (*at == '$')) - name);

	if (is_global && !len)
		kti_lex_expected(lexer, "a variable's name");
	if (!is_global && (*at == '$' ? len == 1 : !memchr(name, ':', len)))
		return NULL;
	lexer->at = name + len;

	const struct kti_syntax *node = kti_syntax_new(
		parser,
		(struct kti_syntax){ *at == '$' ? KTI_SYNTAX_NAME : KTI_SYNTAX_GLOBAL, .at = at,
				     .text = kti_arena_text(lexer->q->arena, name, len) });

	if (*at != '$' || !kti_lex_accept(lexer, "="))
		return node;
	return kti_syntax_new(parser, (struct kti_syntax){ KTI_SYNTAX_ASSIGN, .at = at, .a = node,
							   .b = kti_parse_expression(parser) });
}

static bool begins_another(struct kti_parser *parser)
{
	const char *at = parser->lexer.at;

	return KTI_CONTAINER(parser, struct reader, parser)->is_listed && *at &&
	       !parser->lexer.q->error && isspace((unsigned char)at[-1]) &&
	       (*at == '(' ||
		(!parser->brackets && strchr("&*+-~", *at) && !strchr(" \t&", at[1])));
}

static const struct kti_syntax *parse(struct kti_query *q, const struct kti_expr *expr,
				      const char **text, bool is_listed)
{
	static const struct kti_dialect dialect = { .has_patterns = true,
						    .operand = own_operand,
						    .ends = begins_another,
						    .type_named = type_named };
	struct reader reader = { { { .q = q, .at = *text }, .dialect = &dialect },
				 expr,
				 is_listed };
	struct kti_lexer *lexer = &reader.parser.lexer;
	const struct kti_syntax *tree =
		expr->only_type && !is_listed ? kti_parse_type(&reader.parser) : NULL;

	tree = tree ? tree : kti_parse_expression(&reader.parser);
	if (is_listed)
		kti_lex_accept(lexer, ",");
	if (*kti_lex_next(lexer) && !is_listed)
		kti_lex_expected(lexer, "an operator");
	*text = lexer->at;
	return tree;
}

const struct kti_syntax *kti_expr_parse(struct kti_query *q, const struct kti_expr *expr,
					const char *text)
{
	return parse(q, expr, &text, false);
}

const struct kti_syntax *kti_expr_parse_next(struct kti_query *q, const struct kti_expr *expr,
					     const char **text)
{
	return parse(q, expr, text, true);
}
