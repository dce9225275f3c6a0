/* Expressions, by recursive descent and precedence climbing. */
/* NOLINTBEGIN(misc-no-recursion): kti_parse_nested bounds it */
#include "inspect/lang/parser.h"

#include <string.h>

#include "inspect/base/text.h"

#define MAX_DEPTH 200
#define LEXER (&parser->lexer)
#define NODE(...) kti_syntax_new(parser, (struct kti_syntax){ __VA_ARGS__ })

/* clang-format off */
static const unsigned char precedences[KTI_C_BINARIES] = {
	[KTI_C_EITHER] = 1, [KTI_C_ONE_OF] = 2, [KTI_C_BOTH] = 3,
	[KTI_C_OR] = 4, [KTI_C_XOR] = 5, [KTI_C_AND] = 6,
	[KTI_C_EQUAL] = 7, [KTI_C_UNEQUAL] = 7, [KTI_C_MATCHES] = 7,
	[KTI_C_LESS] = 8, [KTI_C_AT_MOST] = 8, [KTI_C_MORE] = 8, [KTI_C_AT_LEAST] = 8,
	[KTI_C_LEFT] = 9, [KTI_C_RIGHT] = 9,
	[KTI_C_ADD] = 10, [KTI_C_SUBTRACT] = 10,
	[KTI_C_MULTIPLY] = 11, [KTI_C_DIVIDE] = 11, [KTI_C_REMAINDER] = 11,
};
/* clang-format on */

static unsigned height_over(unsigned height, const struct kti_syntax *operand)
{
	return operand ? KTI_MAX(height, operand->height + 1) : height;
}

const struct kti_syntax *kti_syntax_new(struct kti_parser *parser, struct kti_syntax node)
{
	struct kti_syntax *copy = KTI_NEW(LEXER->q->arena, struct kti_syntax);

	node.height = height_over(height_over(height_over(0, node.a), node.b), node.c);
	KTI_EACH(item, &node.list)
		node.height = height_over(node.height, *item);
	if (node.height > KTI_MAX_SYNTAX_HEIGHT)
		kti_lex_fail(LEXER, NULL, "this expression is too long");
	*copy = node;
	return copy;
}

const struct kti_syntax *kti_parse_nested(struct kti_parser *parser,
					  const struct kti_syntax *(*parse)(struct kti_parser *))
{
	static const struct kti_syntax nothing = { .type = &kti_void, .at = "", .text = "" };

	if (++parser->depth > MAX_DEPTH)
		kti_lex_fail(LEXER, NULL, "this expression is too deep: it nests over %d levels",
			     MAX_DEPTH);

	const struct kti_syntax *node = LEXER->q->error ? &nothing : parse(parser);

	parser->depth--;
	return node;
}

static bool ends(struct kti_parser *parser)
{
	kti_lex_next(LEXER);
	return parser->dialect->ends && parser->dialect->ends(parser);
}

static bool open_bracket(struct kti_parser *parser, const char *token)
{
	bool is_open = kti_lex_accept(LEXER, token);

	parser->brackets += is_open;
	return is_open;
}

static void close_bracket(struct kti_parser *parser, const char *token)
{
	kti_lex_expect(LEXER, token);
	parser->brackets--;
}

/* Consume ++ or --. */
static bool accept_step(struct kti_parser *parser, enum kti_operator *op)
{
	*op = *kti_lex_next(LEXER) == '+' ? KTI_C_ADD : KTI_C_SUBTRACT;
	return parser->dialect->has_side_effects &&
	       (kti_lex_accept(LEXER, "++") || kti_lex_accept(LEXER, "--"));
}

static const struct kti_syntax *member(struct kti_parser *parser, enum kti_syntax_kind kind,
				       const struct kti_syntax *record)
{
	const char *at = kti_lex_next(LEXER);

	return NODE(kind, .at = at, .a = record,
		    .text = kti_lex_need_name(LEXER, "a member's name"));
}

static const struct kti_syntax *subscripts(struct kti_parser *parser,
					   const struct kti_syntax *array)
{
	struct kti_syntax node = { KTI_SYNTAX_INDEX, .at = array->at, .a = array };

	do {
		const struct kti_syntax *index = kti_parse_expression(parser);

		*KTI_PUSH(LEXER->q->arena, &node.list) = index;
	} while (parser->dialect->has_side_effects && kti_lex_accept(LEXER, ","));
	close_bracket(parser, "]");
	return kti_syntax_new(parser, node);
}

static const struct kti_syntax *postfixes(struct kti_parser *parser, const struct kti_syntax *node)
{
	for (enum kti_operator op;;) {
		if (kti_lex_accept(LEXER, "."))
			node = member(parser, KTI_SYNTAX_DOT, node);
		else if (kti_lex_accept(LEXER, "->"))
			node = member(parser, KTI_SYNTAX_ARROW, node);
		else if (open_bracket(parser, "["))
			node = subscripts(parser, node);
		else if (accept_step(parser, &op))
			node = NODE(KTI_SYNTAX_POSTFIX, op, node->at, .a = node);
		else
			return node;
	}
}

static const struct kti_syntax *type_and_member(struct kti_parser *parser)
{
	const struct kti_syntax *type = kti_parse_type(parser);

	if (!type)
		kti_lex_expected(LEXER, "a type");
	kti_lex_expect(LEXER, ",");
	return postfixes(parser, member(parser, KTI_SYNTAX_DOT, type));
}

static const struct kti_syntax *call(struct kti_parser *parser, const struct kti_syntax *name)
{
	struct kti_syntax node = { KTI_SYNTAX_CALL, .at = name->at, .text = name->text };
	size_t typed = !strcmp(node.text, "offsetof")       ? 0
		       : !strcmp(node.text, "container_of") ? 1
							    : SIZE_MAX;

	if (!kti_lex_sees(LEXER, ")")) {
		do {
			const struct kti_syntax *argument = node.list.count == typed
								    ? type_and_member(parser)
								    : kti_parse_expression(parser);

			*KTI_PUSH(LEXER->q->arena, &node.list) = argument;
		} while (kti_lex_accept(LEXER, ",") &&
			 !(parser->dialect->has_trailing_commas && kti_lex_sees(LEXER, ")")));
	}
	close_bracket(parser, ")");
	return kti_syntax_new(parser, node);
}

static const struct kti_syntax *primary(struct kti_parser *parser)
{
	const char *at = kti_lex_next(LEXER), *text;
	const struct kti_syntax *node =
		parser->dialect->operand ? parser->dialect->operand(parser) : NULL;
	struct kti_object number;
	size_t len;

	if (node)
		return node;
	if (open_bracket(parser, "(")) {
		node = kti_parse_sequence(parser);
		close_bracket(parser, ")");
		return node;
	}
	if (kti_lex_number(LEXER, &number))
		return NODE(KTI_SYNTAX_NUMBER, .at = at, .number = number.value,
			    .type = number.type);
	if ((text = kti_lex_string(LEXER, &len)))
		return NODE(KTI_SYNTAX_STRING, .at = at, .text = text, .number = len);
	text = kti_lex_need_name(LEXER, LEXER->is_script ? "an expression" : "a name or a number");
	node = NODE(KTI_SYNTAX_NAME, .at = at, .text = text);
	return !ends(parser) && open_bracket(parser, "(") ? call(parser, node) : node;
}

/* NULL, with nothing consumed, if none comes next. */
static const struct kti_syntax *type_in_parentheses(struct kti_parser *parser)
{
	const char *start = LEXER->at;
	const struct kti_syntax *type = kti_lex_accept(LEXER, "(") ? kti_parse_type(parser) : NULL;

	if (type)
		kti_lex_expect(LEXER, ")");
	else if (!LEXER->q->error)
		LEXER->at = start;
	return type;
}

static const struct kti_syntax *prefixed(struct kti_parser *parser)
{
	const char *at = kti_lex_next(LEXER);
	const struct kti_syntax *type;
	enum kti_operator op;

	for (op = KTI_C_BINARIES; op < KTI_C_OPERATORS; op++)
		if (kti_lex_accept(LEXER, kti_operator_tokens[op]))
			return NODE(KTI_SYNTAX_UNARY, op, at, .a = kti_parse_unary(parser));
	if (accept_step(parser, &op))
		return NODE(KTI_SYNTAX_PREFIX, op, at, .a = kti_parse_unary(parser));
	if (kti_lex_accept(LEXER, "*"))
		return NODE(KTI_SYNTAX_FOLLOW, .at = at, .a = kti_parse_unary(parser));
	if (kti_lex_accept(LEXER, "&"))
		return NODE(KTI_SYNTAX_ADDRESS, .at = at, .a = kti_parse_unary(parser));

	bool is_size = kti_lex_accept(LEXER, "sizeof");

	type = type_in_parentheses(parser);
	if (is_size)
		return NODE(KTI_SYNTAX_SIZEOF, .at = at,
			    .a = type ? type : kti_parse_unary(parser));
	return type ? NODE(KTI_SYNTAX_CAST, .at = at, .a = type, .b = kti_parse_unary(parser))
		    : postfixes(parser, primary(parser));
}

const struct kti_syntax *kti_parse_unary(struct kti_parser *parser)
{
	return kti_parse_nested(parser, prefixed);
}

static bool accept_binary(struct kti_parser *parser, unsigned least, enum kti_operator *op)
{
	if (ends(parser))
		return false;
	for (*op = 0; *op < KTI_C_BINARIES; ++*op)
		if (*LEXER->at == *kti_operator_tokens[*op] && precedences[*op] >= least &&
		    (*op != KTI_C_ONE_OF || parser->dialect->has_side_effects) &&
		    (*op != KTI_C_MATCHES || parser->dialect->has_patterns) &&
		    kti_lex_accept(LEXER, kti_operator_tokens[*op]))
			return true;
	return false;
}

static const struct kti_syntax *binary(struct kti_parser *parser, unsigned least)
{
	const struct kti_syntax *left = kti_parse_unary(parser);

	for (enum kti_operator op; accept_binary(parser, least, &op);)
		left = NODE(KTI_SYNTAX_BINARY, op, left->at, .a = left,
			    .b = binary(parser, precedences[op] + 1U));
	return left;
}

static const struct kti_syntax *choice(struct kti_parser *parser,
				       const struct kti_syntax *condition)
{
	const struct kti_syntax *yes =
		kti_lex_sees(LEXER, ":") ? NULL : kti_parse_nested(parser, kti_parse_sequence);

	close_bracket(parser, ":");
	return NODE(KTI_SYNTAX_CHOICE, .at = condition->at, .a = condition, .b = yes,
		    .c = kti_parse_nested(parser, kti_parse_expression));
}

const struct kti_syntax *kti_parse_expression(struct kti_parser *parser)
{
	const struct kti_syntax *left = binary(parser, 0);

	if (open_bracket(parser, "?"))
		return choice(parser, left);
	if (!parser->dialect->has_side_effects)
		return left;
	if (kti_lex_accept(LEXER, "="))
		return NODE(KTI_SYNTAX_ASSIGN, .at = left->at, .a = left,
			    .b = kti_parse_nested(parser, kti_parse_expression));
	for (enum kti_operator op = 0; op < KTI_C_EQUAL; op++) {
		char token[4] = { 0 };

		*stpcpy(token, kti_operator_tokens[op]) = '=';
		if (kti_lex_accept(LEXER, token))
			return NODE(KTI_SYNTAX_UPDATE, op, left->at, .a = left,
				    .b = kti_parse_nested(parser, kti_parse_expression));
	}
	return left;
}

const struct kti_syntax *kti_parse_sequence(struct kti_parser *parser)
{
	const struct kti_syntax *node = kti_parse_expression(parser);

	while (parser->dialect->has_side_effects && kti_lex_accept(LEXER, ","))
		node = NODE(KTI_SYNTAX_SEQUENCE, .at = node->at, .a = node,
			    .b = kti_parse_expression(parser));
	return node;
}

/* ---- Type names */

#define MAX_DERIVATIONS 16

/* Stands in a node's type for that of typeof's operand. */
static struct kti_type placeholder;

static struct kti_type *pointer_to(struct kti_query *q, struct kti_type *type)
{
	return kti_type_pointer(q->arena, type, q->program->arch->word_size);
}

static struct kti_type *substitute(struct kti_query *q, struct kti_type *type,
				   struct kti_type *of_operand)
{
	if (type == &placeholder)
		return of_operand;

	struct kti_type *target = substitute(q, type->target, of_operand);

	return type->kind == KTI_POINTER ? pointer_to(q, target)
					 : kti_type_array(q->arena, target, type->length);
}

struct kti_type *kti_syntax_type(struct kti_query *q, const struct kti_syntax *node,
				 struct kti_type *of_operand)
{
	return node->a ? substitute(q, node->type, of_operand) : node->type;
}

static void skip_qualifiers(struct kti_lexer *lexer)
{
	while (kti_lex_accept(lexer, "const") || kti_lex_accept(lexer, "volatile") ||
	       kti_lex_accept(lexer, "restrict") || kti_lex_accept(lexer, "_Atomic"))
		continue;
}

static struct kti_type *integer_type(struct kti_lexer *lexer)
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
		bool found = kti_lex_accept(lexer, words[i]);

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
			: seen[LONG]     ? lexer->q->program->arch->word_size
					 : 4;

	return kti_type_integer(lexer->q->arena,
				kti_arena_format(lexer->q->arena, "%s%s", sign, base), size,
				!seen[UNSIGNED]);
}

static struct kti_type *builtin_type(struct kti_lexer *lexer)
{
	static struct kti_type types[] = {
		{ .kind = KTI_BOOL, .name = "_Bool", .size = 1 },
		{ .kind = KTI_FLOAT, .name = "float", .size = 4 },
		{ .kind = KTI_FLOAT, .name = "double", .size = 8 },
	};

	for (size_t i = 0; i < KTI_COUNT(types); i++)
		if (kti_lex_accept(lexer, types[i].name))
			return &types[i];
	return kti_lex_accept(lexer, "void") ? &kti_void : integer_type(lexer);
}

static struct kti_type *find_type(struct kti_parser *parser, enum kti_kind kind, const char *name)
{
	struct kti_program *program = LEXER->q->program;
	struct kti_type *type = NULL;

	kti_program_load(program);

	struct kti_type_source *types = parser->dialect->prefers_btf && program->quick_types
						? program->quick_types
						: program->types;

	if (types && !LEXER->q->error)
		kti_check(LEXER->q, types->find(types, kind, name, &type));
	return type;
}

struct kti_type *kti_parse_typedef(struct kti_parser *parser, const char *name)
{
	return kti_program_symbol(LEXER->q->program, name) ? NULL
							   : find_type(parser, KTI_TYPEDEF, name);
}

/* To learn that a name is no typedef takes a search of all DWARF, so what follows it is tried
 * first.
 */
static bool can_follow_type(const char *at)
{
	return *at == '(' ? !!kti_after(at, "(*)") : kti_is_name_char(*at) || strchr("*[]),", *at);
}

static struct kti_type *named_type(struct kti_parser *parser)
{
	static const enum kti_kind tagged[] = { KTI_STRUCT, KTI_UNION, KTI_ENUM };
	struct kti_query *q = LEXER->q;
	struct kti_type *type = NULL;
	const char *name;

	for (size_t i = 0; i < KTI_COUNT(tagged); i++) {
		if (!kti_lex_accept(LEXER, kti_kind_name(tagged[i])))
			continue;
		if (!(name = kti_lex_scoped_name(LEXER)))
			kti_lex_expected(LEXER, "a name");
		else if (!(type = find_type(parser, tagged[i], name)))
			kti_check(q, kti_program_not_found(q->program, kti_kind_name(tagged[i]),
							   name));
		return type ? type : &kti_void;
	}
	if (!(name = kti_lex_scoped_name(LEXER)) || !can_follow_type(kti_lex_next(LEXER)))
		return NULL;
	return parser->dialect->type_named ? parser->dialect->type_named(parser, name)
					   : kti_parse_typedef(parser, name);
}

static struct kti_type *arrays_of(struct kti_lexer *lexer, struct kti_type *type)
{
	struct kti_object lengths[MAX_DERIVATIONS];
	size_t count = 0;

	while (count < MAX_DERIVATIONS && kti_lex_accept(lexer, "[")) {
		if (kti_lex_number(lexer, &lengths[count]))
			count++;
		else
			kti_lex_expected(lexer, "a length");
		kti_lex_expect(lexer, "]");
	}
	while (count)
		type = kti_type_array(lexer->q->arena, type, lengths[--count].value);
	return type;
}

/* Pointers, and then arrays or a pointer to them: (*)[N] */
static struct kti_type *derived_from(struct kti_lexer *lexer, struct kti_type *type)
{
	skip_qualifiers(lexer);
	for (int i = 0; i < MAX_DERIVATIONS && kti_lex_accept(lexer, "*"); i++) {
		type = pointer_to(lexer->q, type);
		skip_qualifiers(lexer);
	}
	if (!kti_lex_accept(lexer, "("))
		return arrays_of(lexer, type);
	kti_lex_expect(lexer, "*");
	kti_lex_expect(lexer, ")");
	return pointer_to(lexer->q, arrays_of(lexer, type));
}

static const struct kti_syntax *typeof_operand(struct kti_parser *parser)
{
	if (!open_bracket(parser, "("))
		kti_lex_expect(LEXER, "(");

	const struct kti_syntax *operand = kti_parse_type(parser);

	operand = operand ? operand : kti_parse_sequence(parser);
	close_bracket(parser, ")");
	return operand;
}

const struct kti_syntax *kti_parse_type(struct kti_parser *parser)
{
	const char *start = kti_lex_next(LEXER);
	const struct kti_syntax *operand = NULL;
	struct kti_type *type = &placeholder;

	if (!kti_is_name_char(*start))
		return NULL;
	skip_qualifiers(LEXER);
	if (kti_lex_accept(LEXER, "typeof") || kti_lex_accept(LEXER, "__typeof__")) {
		operand = kti_parse_nested(parser, typeof_operand);
	} else if (!(type = builtin_type(LEXER)) && !(type = named_type(parser))) {
		LEXER->at = start;
		return NULL;
	}
	return NODE(KTI_SYNTAX_TYPE, .at = start, .a = operand, .type = derived_from(LEXER, type));
}
/* NOLINTEND(misc-no-recursion) */

bool kti_syntax_is(const struct kti_syntax *node, const char *name)
{
	return node->kind == KTI_SYNTAX_NAME && !strcmp(node->text, name);
}
