/* What the debugger's expressions have beyond C: $names, ::names and lists of expressions. */
#ifndef KTI_EXPR_SYNTAX_H
#define KTI_EXPR_SYNTAX_H

#include "inspect/lang/expr.h"
#include "inspect/lang/parser.h"

/* $name is a KTI_SYNTAX_NAME, and `$name = value` a KTI_SYNTAX_ASSIGN. */
enum {
	KTI_SYNTAX_GLOBAL = KTI_SYNTAX_DIALECT, /* ::text, or a text with scopes such as a::b */
};

/* Ask each of the expression's kti_names in turn. */
bool kti_find_supplied(struct kti_query *q, const struct kti_expr *expr, const char *name,
		       struct kti_object *object);

#endif
