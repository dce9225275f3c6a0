/* The grammar of a print format's arguments, which are C after the preprocessor. */
/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it */
#include "inspect/base/text.h"
#include "inspect/kernel/linux/ftrace/node.h"

#define MAX_DEPTH 200

static const struct binary {
	const char *token;
	enum kti_op op;
	int rank;
} binaries[] = {
	{ "||", KTI_OP_EITHER, 1 },   { "&&", KTI_OP_BOTH, 2 },     { "|", KTI_OP_OR, 3 },
	{ "^", KTI_OP_XOR, 4 },       { "&", KTI_OP_AND, 5 },       { "==", KTI_OP_EQUAL, 6 },
	{ "!=", KTI_OP_UNEQUAL, 6 },  { "<", KTI_OP_LESS, 7 },      { "<=", KTI_OP_AT_MOST, 7 },
	{ ">", KTI_OP_MORE, 7 },      { ">=", KTI_OP_AT_LEAST, 7 }, { "<<", KTI_OP_LEFT, 8 },
	{ ">>", KTI_OP_RIGHT, 8 },    { "+", KTI_OP_ADD, 9 },       { "-", KTI_OP_SUBTRACT, 9 },
	{ "*", KTI_OP_MULTIPLY, 10 }, { "/", KTI_OP_DIVIDE, 10 },   { "%", KTI_OP_REMAINDER, 10 },
};

static const struct kti_node *parse_unary(struct kti_compiler *compiler);

static char peek(struct kti_compiler *compiler)
{
	kti_parser_at_end(&compiler->parser);
	return *compiler->parser.at;
}

static bool accept(struct kti_compiler *compiler, const char *token)
{
	return peek(compiler) == *token && kti_parser_accept(&compiler->parser, token);
}

static const struct kti_node *expected(struct kti_compiler *compiler, const char *what)
{
	kti_parser_expected(&compiler->parser, what);
	return kti_node_unknown(&compiler->parser.eval, "lacks ", what);
}

/* An expression, and the token that closes it. */
static const struct kti_node *parse_until(struct kti_compiler *compiler, const char *token)
{
	const struct kti_node *node = kti_compile(compiler);

	kti_parser_expect(&compiler->parser, token);
	return node;
}

static bool descend(struct kti_compiler *compiler)
{
	if (++compiler->depth > MAX_DEPTH)
		expected(compiler, "less nesting");
	return !compiler->parser.eval.err;
}

static const struct kti_node *parse_strings(struct kti_compiler *compiler)
{
	static const char escapes[] = "ntr\\\"'", meanings[] = "\n\t\r\\\"'";
	struct kti_parser *parser = &compiler->parser;
	KTI_VECTOR(uint8_t) text = { 0 };

	while (accept(compiler, "\"")) {
		for (; *parser->at != '"'; parser->at++) {
			const char *escape = *parser->at == '\\' && parser->at[1]
						     ? strchr(escapes, parser->at[1])
						     : NULL;

			if (!*parser->at || (*parser->at == '\\' && !escape))
				return expected(compiler, "a plain string");
			*KTI_PUSH(parser->eval.arena, &text) =
				(uint8_t)(escape ? meanings[escape - escapes] : *parser->at);
			parser->at += !!escape;
		}
		parser->at++;
	}
	KTI_PUSH(parser->eval.arena, &text);

	struct kti_node *node = kti_node_new(
		&parser->eval, KTI_OP_CONSTANT,
		kti_type_array(parser->eval.arena, kti_node_integer_type(1, false), text.count),
		NULL, NULL, NULL);

	node->constant = (struct kti_datum){ 0, text.items, text.count };
	return node;
}

static struct kti_type *parse_type(struct kti_compiler *compiler)
{
	struct kti_parser *parser = &compiler->parser;
	const char *start = parser->at;

	if (!kti_is_name_char(peek(compiler)) || kti_after(parser->at, "REC->"))
		return NULL;
	accept(compiler, "const");
	if (!accept(compiler, "typeof") && !accept(compiler, "__typeof__")) {
		parser->at = start;
		return kti_parser_type(parser);
	}
	kti_parser_expect(parser, "(");

	struct kti_type *type = descend(compiler) ? parse_type(compiler) : &kti_void;

	compiler->depth--;
	if (!type)
		type = kti_compile(compiler)->type;
	kti_parser_expect(parser, ")");
	return accept(compiler, "*") ? kti_type_pointer(parser->eval.arena, type, 8) : type;
}

/* Its size and sign are the kernel's word. Only the rest needs its type, which a module may keep to
 * itself. */
static struct kti_type *type_of(struct kti_evaluator *eval, const struct kti_ftrace_field *field)
{
	static struct kti_type opaque = { KTI_STRUCT, "opaque", .is_incomplete = true };
	struct kti_parser parser = {
		{ .program = eval->program, .arena = eval->arena },
		kti_arena_text(eval->arena, field->type, strcspn(field->type, "[")),
	};

	if (field->shape == KTI_FIELD_NUMBER && !kti_after(field->type, "struct "))
		return kti_node_integer_type(field->size, field->is_signed);

	struct kti_type *type = kti_parser_type(&parser);
	size_t each = field->length ? field->size / field->length : 0;

	if (!kti_succeeded(parser.eval.err) || !kti_parser_at_end(&parser))
		type = NULL;
	if (!type && each && each <= 8)
		type = kti_node_integer_type(each, field->is_signed);
	if (!type)
		type = &opaque;
	if (field->shape == KTI_FIELD_POINTER && kti_type_strip(type)->kind != KTI_POINTER)
		return kti_type_pointer(eval->arena, type, 8);
	if (!strchr(field->type, '['))
		return type;
	/* Whether char has a sign depends on how the kernel was built. */
	if (field->is_text)
		type = kti_node_integer_type(1, field->is_signed);

	uint64_t size = 0;

	kti_error_free(kti_type_size(type, &size));
	return kti_type_array(eval->arena, type, size ? field->size / size : 0);
}

/* The fields that all events have go by two names: common_pid is also ent.pid. */
const struct kti_ftrace_field *kti_compile_field(struct kti_compiler *compiler)
{
	struct kti_parser *parser = &compiler->parser;
	const char *name = kti_parser_name(parser);

	if (name && !strcmp(name, "ent") && accept(compiler, ".") &&
	    (name = kti_parser_name(parser)))
		name = kti_arena_format(parser->eval.arena, "common_%s", name);

	const struct kti_ftrace_field *field = kti_field_called(compiler->scope.fields, name);

	if (!field && !(field = kti_field_called(compiler->scope.common_fields, name)))
		expected(compiler, "a field");
	return field;
}

/* The checks in min() and max() are for the compiler, and end as they begin. */
static bool skip_assertion(struct kti_compiler *compiler)
{
	static const char last[] = "} while (0);";
	struct kti_parser *parser = &compiler->parser;

	if (!accept(compiler, "do"))
		return false;

	const char *end = strstr(parser->at, last),
		   *check = strstr(parser->at, "__compiletime_assert");

	if (end && check && check < end)
		parser->at = end + strlen(last);
	else
		expected(compiler, "an assertion");
	return true;
}

static bool parse_declaration(struct kti_compiler *compiler)
{
	struct kti_parser *parser = &compiler->parser;
	bool is_automatic = accept(compiler, "__auto_type");
	struct kti_type *type = is_automatic ? NULL : parse_type(compiler);

	if (!is_automatic && !type)
		return false;
	do {
		const char *name = kti_parser_name(parser);

		kti_parser_expect(parser, "=");

		const struct kti_node *value = kti_compile(compiler);

		*KTI_PUSH(parser->eval.arena, &compiler->locals) = (struct kti_local){
			name ? name : "", type ? kti_node_cast(&parser->eval, type, value) : value
		};
	} while (accept(compiler, ","));
	kti_parser_expect(parser, ";");
	return true;
}

/* GNU C's ({ ... }), if it only names some values and then yields one. */
static const struct kti_node *parse_block(struct kti_compiler *compiler)
{
	size_t outer = compiler->locals.count;

	while (!compiler->parser.eval.err &&
	       (skip_assertion(compiler) || parse_declaration(compiler)))
		continue;

	const struct kti_node *value = parse_until(compiler, ";");

	kti_parser_expect(&compiler->parser, "}");
	kti_parser_expect(&compiler->parser, ")");
	compiler->locals.count = outer;
	return value;
}

/* Macros put REC in parentheses. */
static bool accept_record(struct kti_compiler *compiler)
{
	const char *rest = kti_after(compiler->parser.at, "(REC)");

	if (rest)
		compiler->parser.at = rest;
	return rest || accept(compiler, "REC");
}

static const struct kti_node *parse_primary(struct kti_compiler *compiler)
{
	struct kti_parser *parser = &compiler->parser;
	struct kti_evaluator *eval = &parser->eval;
	struct kti_object constant;

	if (peek(compiler) == '"')
		return parse_strings(compiler);
	if (kti_parser_constant(parser, &constant))
		return kti_node_number(eval, constant.value, constant.type->size,
				       constant.type->is_signed);
	if (accept_record(compiler)) {
		kti_parser_expect(parser, "->");

		const struct kti_ftrace_field *field = kti_compile_field(compiler);

		return field ? kti_node_in_record(eval, type_of(eval, field), field->offset)
			     : expected(compiler, "a field");
	}
	if (accept(compiler, "("))
		return accept(compiler, "{") ? parse_block(compiler) : parse_until(compiler, ")");

	const char *name = kti_parser_name(parser);

	if (!name)
		return expected(compiler, "a value");
	if (accept(compiler, "("))
		return kti_compile_call(compiler, name);
	for (size_t i = compiler->locals.count; i--;)
		if (!strcmp(compiler->locals.items[i].name, name))
			return compiler->locals.items[i].value;
	return kti_compile_global(compiler, name);
}

static const struct kti_node *parse_postfix(struct kti_compiler *compiler)
{
	struct kti_evaluator *eval = &compiler->parser.eval;
	const struct kti_node *node = parse_primary(compiler);

	for (;;) {
		if (accept(compiler, "[")) {
			node = kti_node_follow(eval, kti_node_binary(eval, KTI_OP_ADD, node,
								     parse_until(compiler, "]")));
			continue;
		}
		if (accept(compiler, "->"))
			node = kti_node_follow(eval, node);
		else if (!accept(compiler, "."))
			return node;

		const char *name = kti_parser_name(&compiler->parser);

		node = name ? kti_node_member(eval, node, name) : expected(compiler, "a member");
	}
}

/* A type in parentheses, or NULL with nothing consumed. */
static struct kti_type *parse_cast(struct kti_compiler *compiler)
{
	const char *start = compiler->parser.at;
	struct kti_type *type = accept(compiler, "(") ? parse_type(compiler) : NULL;

	if (type)
		kti_parser_expect(&compiler->parser, ")");
	else
		compiler->parser.at = start;
	return type;
}

static const struct kti_node *parse_sizeof(struct kti_compiler *compiler)
{
	struct kti_evaluator *eval = &compiler->parser.eval;
	struct kti_type *type = parse_cast(compiler);
	uint64_t size = 1;

	if (!type) {
		const struct kti_node *operand = parse_unary(compiler);

		if (operand->op == KTI_OP_UNKNOWN)
			return operand;
		type = operand->type;
	}
	if (type != &kti_void && (!kti_succeeded(kti_type_size(type, &size)) || !size))
		return kti_node_unknown(eval, "needs the size of a type", "");
	return kti_node_number(eval, size, 8, false);
}

static const struct kti_node *parse_prefixed(struct kti_compiler *compiler)
{
	/* Each is a binary operator with a constant on its left. */
	static const struct unary {
		const char *token;
		enum kti_op op;
		int left;
	} unaries[] = { { "-", KTI_OP_SUBTRACT, 0 },
			{ "+", KTI_OP_ADD, 0 },
			{ "!", KTI_OP_EQUAL, 0 },
			{ "~", KTI_OP_XOR, -1 } };
	struct kti_evaluator *eval = &compiler->parser.eval;

	for (const struct unary *unary = unaries; unary < unaries + KTI_COUNT(unaries); unary++)
		if (accept(compiler, unary->token))
			return kti_node_binary(
				eval, unary->op,
				kti_node_number(eval, (uint64_t)unary->left, 4, true),
				parse_unary(compiler));
	if (accept(compiler, "*"))
		return kti_node_follow(eval, parse_unary(compiler));
	if (accept(compiler, "&"))
		return kti_node_address(eval, parse_unary(compiler));
	if (accept(compiler, "sizeof"))
		return parse_sizeof(compiler);

	struct kti_type *type = parse_cast(compiler);

	return type ? kti_node_cast(eval, type, parse_unary(compiler)) : parse_postfix(compiler);
}

static const struct kti_node *parse_unary(struct kti_compiler *compiler)
{
	const struct kti_node *node =
		descend(compiler) ? parse_prefixed(compiler) : expected(compiler, "a value");

	compiler->depth--;
	return node;
}

static const struct kti_node *parse_binary(struct kti_compiler *compiler, int least_rank)
{
	const struct kti_node *node = parse_unary(compiler);

	for (size_t i = 0; i < KTI_COUNT(binaries);) {
		const struct binary *binary = &binaries[i++];

		if (binary->rank >= least_rank && accept(compiler, binary->token)) {
			node = kti_node_binary(&compiler->parser.eval, binary->op, node,
					       parse_binary(compiler, binary->rank + 1));
			i = 0;
		}
	}
	return node;
}

const struct kti_node *kti_compile(struct kti_compiler *compiler)
{
	const struct kti_node *node = parse_binary(compiler, 0);

	if (!accept(compiler, "?"))
		return node;
	descend(compiler);

	const struct kti_node *yes = accept(compiler, ":") ? node : parse_until(compiler, ":");

	node = kti_node_choose(&compiler->parser.eval, node, yes, kti_compile(compiler));
	compiler->depth--;
	return node;
}
/* NOLINTEND(misc-no-recursion) */
