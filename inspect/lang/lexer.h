/* The tokens of C, for the debugger's expressions, ftrace's print formats and D scripts. */
#ifndef KTI_LEXER_H
#define KTI_LEXER_H

#include "inspect/debug/object/object.h"

/* Errors are left in the query, and once there is one no token is accepted. Bad syntax is
 * KTI_EUSAGE. The text must have no comments. */
struct kti_lexer {
	struct kti_query *q;
	const char *at;
	const char *error_at; /* the place of the error, or NULL if that is `at` */
	/* In a script an error quotes one token and not all that follows, a literal ends with its
	 * line, and an unknown escape stands for its letter. */
	bool is_script;
};

/* Skip white space, and return where the next token begins. */
const char *kti_lex_next(struct kti_lexer *lexer);

/* Each compares the whole of the next token with an operator or a keyword. */
bool kti_lex_sees(struct kti_lexer *lexer, const char *token);
bool kti_lex_accept(struct kti_lexer *lexer, const char *token);
void kti_lex_expect(struct kti_lexer *lexer, const char *token);

/* Consume an identifier, or return NULL. */
const char *kti_lex_name(struct kti_lexer *lexer);
/* The same for a name that may have scopes. */
const char *kti_lex_scoped_name(struct kti_lexer *lexer);
/* Consume an identifier, or fail for lack of `what` and return "". */
const char *kti_lex_need_name(struct kti_lexer *lexer, const char *what);
/* Consume an integer or a character constant, which gets the type that C gives it. */
bool kti_lex_number(struct kti_lexer *lexer, struct kti_object *number);
/* Consume one or more adjacent string literals, or return NULL. *len counts any NULs within. */
const char *kti_lex_string(struct kti_lexer *lexer, size_t *len);

/* Both keep an earlier error. */
void kti_lex_fail(struct kti_lexer *lexer, const char *at, const char *format, ...)
	KTI_PRINTF(3, 4);
void kti_lex_expected(struct kti_lexer *lexer, const char *what);

/* What follows a name, or a::b::c with no spaces: `a ::b` is two expressions. */
const char *kti_past_scoped_name(const char *at);
/* What follows the literal that begins at `at`, or the end of the line if it is not closed. */
const char *kti_past_literal(const char *at);

#endif
