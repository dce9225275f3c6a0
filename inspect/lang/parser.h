/* The grammar of C's expressions and type names. It yields a tree, to which a back end gives a
 * meaning: expr.h for objects, os/linux/ftrace for print formats, and dtrace for D. */
#ifndef KTI_PARSER_H
#define KTI_PARSER_H

#include "inspect/lang/lexer.h"
#include "inspect/lang/operator.h"

/* a, b and c stand for the operands. */
enum kti_syntax_kind {
	KTI_SYNTAX_NUMBER, /* `number`, of `type` */
	KTI_SYNTAX_STRING, /* `text`, which is `number` bytes long */
	KTI_SYNTAX_NAME,   /* `text` */
	KTI_SYNTAX_TYPE,   /* see kti_syntax_type */
	KTI_SYNTAX_UNARY,  /* `op` a */
	KTI_SYNTAX_BINARY, /* a `op` b */
	KTI_SYNTAX_CHOICE, /* a ? b : c, where GNU C lets b be NULL */
	KTI_SYNTAX_FOLLOW, /* *a */
	KTI_SYNTAX_ADDRESS,
	KTI_SYNTAX_SIZEOF,
	KTI_SYNTAX_CAST,  /* (a)b */
	KTI_SYNTAX_DOT,   /* a.text */
	KTI_SYNTAX_ARROW, /* a->text */
	KTI_SYNTAX_INDEX, /* a[list] */
	/* text(list). The `TYPE, MEMBER` of offsetof and container_of is one argument, which
	 * reads TYPE.MEMBER. */
	KTI_SYNTAX_CALL,

	/* Only in a dialect with side effects. */
	KTI_SYNTAX_ASSIGN, /* a = b */
	KTI_SYNTAX_UPDATE, /* a `op`= b */
	KTI_SYNTAX_PREFIX, /* ++a or --a, by `op` */
	KTI_SYNTAX_POSTFIX,
	KTI_SYNTAX_SEQUENCE, /* a, b */

	KTI_SYNTAX_DIALECT, /* the first that a dialect may use for nodes of its own */
};

/* No tree is higher, so a back end may recurse. */
#define KTI_MAX_SYNTAX_HEIGHT 1024

struct kti_syntax {
	unsigned kind;
	enum kti_operator op;
	const char *at; /* in the source: where it begins, or for a member where its name does */
	const char *text;
	uint64_t number;
	struct kti_type *type;
	const struct kti_syntax *a, *b, *c;
	KTI_VECTOR(const struct kti_syntax *) list;
	unsigned height;
};

/* Whether the node is just that name. */
bool kti_syntax_is(const struct kti_syntax *node, const char *name);

struct kti_parser;

/* How a language differs from C. Any hook may be NULL. */
struct kti_dialect {
	bool has_side_effects;    /* = += ++ and the comma, with D's ^^ and its a[b, c] */
	bool has_patterns;        /* text ~ pattern */
	bool has_trailing_commas; /* f(a, b,), as a variadic macro may be called */
	/* Seek types only in the kernel's BTF, if it has that, and spare a search of all DWARF. */
	bool prefers_btf;
	/* Consume an operand of a kind that C lacks, or return NULL. */
	const struct kti_syntax *(*operand)(struct kti_parser *parser);
	/* Whether the expression ends here, though an operator or a parenthesis follows. */
	bool (*ends)(struct kti_parser *parser);
	/* The type that a name stands for, or NULL. The default is kti_parse_typedef. */
	struct kti_type *(*type_named)(struct kti_parser *parser, const char *name);
};

/* Trees go in the query's arena and point into the text. After an error they are not to be used. */
struct kti_parser {
	struct kti_lexer lexer;
	const struct kti_dialect *dialect;
	unsigned depth;    /* of the parser's recursion */
	unsigned brackets; /* how many are open */
};

/* None of these returns NULL. An expression ends before a comma, and a sequence goes on. */
const struct kti_syntax *kti_parse_expression(struct kti_parser *parser);
const struct kti_syntax *kti_parse_sequence(struct kti_parser *parser);
const struct kti_syntax *kti_parse_unary(struct kti_parser *parser);

/* Consume a type name, as in a cast. Returns NULL, and consumes nothing, if none comes next. */
const struct kti_syntax *kti_parse_type(struct kti_parser *parser);
/* The program's typedef of that name, or NULL. */
struct kti_type *kti_parse_typedef(struct kti_parser *parser, const char *name);

/* The type that a KTI_SYNTAX_TYPE names. One with a typeof has that operand as `a`, and the back
 * end gives its type as `of_operand`. */
struct kti_type *kti_syntax_type(struct kti_query *q, const struct kti_syntax *node,
				 struct kti_type *of_operand);

/* ---- For dialects */

/* A copy of the node in the arena, with its height checked. */
const struct kti_syntax *kti_syntax_new(struct kti_parser *parser, struct kti_syntax node);
/* Call `parse` one level deeper, or fail if that is too deep. */
const struct kti_syntax *kti_parse_nested(struct kti_parser *parser,
					  const struct kti_syntax *(*parse)(struct kti_parser *));

#endif
