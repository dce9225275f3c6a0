/* What the parsers of expressions and of type names share. */
#ifndef KTI_PARSER_H
#define KTI_PARSER_H

#include "inspect/debug/operator.h"

struct kti_parser {
	struct kti_evaluator eval; /* After a failure nothing more is accepted. */
	const char *at;
};

/* Consume an operator or a keyword, if it is the whole of the next token. */
bool kti_parser_accept(struct kti_parser *parser, const char *token);
void kti_parser_expect(struct kti_parser *parser, const char *token);
/* Consume an identifier, or return NULL. */
const char *kti_parser_name(struct kti_parser *parser);
/* Whether the name is `this` or a member in the scope. */
bool kti_parser_in_scope(const struct kti_parser *parser, const char *name);
/* Consume an integer, a character constant or a string literal. */
bool kti_parser_constant(struct kti_parser *parser, struct kti_object *constant);
bool kti_parser_at_end(struct kti_parser *parser);
void kti_parser_expected(struct kti_parser *parser, const char *what);

/* Consume a type name, as in a cast. Returns NULL, and consumes nothing, if none comes next. */
struct kti_type *kti_parser_type(struct kti_parser *parser);

#endif
