/* What D's expressions have beyond C: macro arguments, aggregations and the kernel's variables. */
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/text.h"
#include "inspect/dtrace/compiler.h"

#define LEXER (&c->parser.lexer)
#define NODE(...) kti_syntax_new(&c->parser, (struct kti_syntax){ __VA_ARGS__ })

static const char *const lacking[] = { "vtimestamp",  "uid",       "gid",         "ppid",
				       "zonename",    "curpsinfo", "curlwpsinfo", "curcpu",
				       "cwd",         "fds",       "ipl",         "uregs",
				       "ustackdepth", "if",        "xlate",       NULL };

/* What follows the $ of $1, which is a number, or of $$1, which is a string. */
static const struct kti_syntax *parse_macro(struct kti_compiler *c, const char *at)
{
	bool is_string = *LEXER->at == '$';

	LEXER->at += is_string;

	const char *text = kti_d_argument(c, &LEXER->at, is_string ? "" : "0");
	struct kti_query attempt = kti_query_of(c->q.program, c->q.arena);
	struct kti_lexer digits = { &attempt, .at = text + (*text == '-') };
	struct kti_object value = { 0 };

	if (is_string)
		return NODE(KTI_SYNTAX_STRING, .at = at, .text = text, .number = strlen(text));
	if (!kti_lex_number(&digits, &value) || !kti_succeeded(attempt.error) || *digits.at)
		kti_d_fail(c, at, "the argument \"%s\" is no integer; $$ makes it a string", text);
	return NODE(KTI_SYNTAX_NUMBER, .at = at, .type = value.type,
		    .number = *text == '-' ? 0 - value.value : value.value);
}

static const struct kti_syntax *own_operand(struct kti_parser *parser)
{
	struct kti_compiler *c = KTI_CONTAINER(parser, struct kti_compiler, parser);
	const char *at = LEXER->at, *name;

	if (kti_lex_accept(LEXER, "$"))
		return parse_macro(c, at);
	if (kti_lex_accept(LEXER, "@")) {
		name = kti_is_name_char(at[1]) ? kti_lex_name(LEXER) : NULL;
		return NODE(KTI_SYNTAX_AGGREGATION, .at = at, .text = name ? name : "");
	}
	if (kti_lex_accept(LEXER, "stringof"))
		return NODE(
			KTI_SYNTAX_CAST, .at = at, .b = kti_parse_unary(parser),
			.a = NODE(KTI_SYNTAX_TYPE, .at = at, .type = kti_d_type(KT_VALUE_STRING)));
	name = kti_lex_name(LEXER);
	if (name && *LEXER->at == '`' && strcmp(name, KTI_KERNEL_MODULE) != 0)
		kti_d_fail(c, at, "the only module is " KTI_KERNEL_MODULE);
	if (kti_lex_accept(LEXER, "`"))
		return NODE(KTI_SYNTAX_EXTERNAL, .at = at,
			    .text = kti_lex_need_name(LEXER, "a name"));
	if (name && kti_name_in(name, lacking))
		kti_d_fail(c, at, "this version of D has no %s", name);
	if (name)
		kti_d_variable(c, KTI_D_GLOBAL, name)->is_mentioned = true;
	LEXER->at = at;
	return NULL;
}

/* A slash with no operand after it ends a predicate. */
static bool ends_predicate(struct kti_parser *parser)
{
	const char *at = parser->lexer.at;

	return *at == '/' && strchr("{", at[1 + strspn(at + 1, " \n")]);
}

static struct kti_type *type_named(struct kti_parser *parser, const char *name)
{
	return kti_d_type_named(KTI_CONTAINER(parser, struct kti_compiler, parser), name);
}

const struct kti_dialect kti_d_dialect = { .has_side_effects = true,
					   .operand = own_operand,
					   .ends = ends_predicate,
					   .type_named = type_named };
