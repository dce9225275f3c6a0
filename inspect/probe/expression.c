/* D's operators. They are C's, and inspect/debug's evaluator gives their types and folds constants.
 */
#include <string.h>

#include "inspect/probe/compiler.h"

#define MAX_NESTING 64
#define MAX_STEPS 200000 /* for a clause: inlines can multiply each other */

static const struct binary {
	const char *token;
	unsigned rank;
	enum kt_op op, signed_op;
} binaries[] = {
	{ "||", 1, 0, 0 },
	{ "^^", 2, 0, 0 },
	{ "&&", 3, 0, 0 },
	{ "|", 4, KT_OP_OR, KT_OP_OR },
	{ "^", 5, KT_OP_XOR, KT_OP_XOR },
	{ "&", 6, KT_OP_AND, KT_OP_AND },
	{ "==", 7, KT_OP_EQUAL, KT_OP_EQUAL },
	{ "!=", 7, KT_OP_EQUAL, KT_OP_EQUAL },
	{ "<", 8, KT_OP_LESS, KT_OP_LESS_SIGNED },
	{ ">", 8, KT_OP_LESS, KT_OP_LESS_SIGNED },
	{ "<=", 8, KT_OP_LESS, KT_OP_LESS_SIGNED },
	{ ">=", 8, KT_OP_LESS, KT_OP_LESS_SIGNED },
	{ "<<", 9, KT_OP_SHIFT_LEFT, KT_OP_SHIFT_LEFT },
	{ ">>", 9, KT_OP_SHIFT_RIGHT, KT_OP_SHIFT_RIGHT_SIGNED },
	{ "+", 10, KT_OP_ADD, KT_OP_ADD },
	{ "-", 10, KT_OP_SUBTRACT, KT_OP_SUBTRACT },
	{ "*", 11, KT_OP_MULTIPLY, KT_OP_MULTIPLY },
	{ "/", 11, KT_OP_DIVIDE, KT_OP_DIVIDE_SIGNED },
	{ "%", 11, KT_OP_REMAINDER, KT_OP_REMAINDER_SIGNED },
};

static const struct binary *binary_named(const char *token)
{
	const struct binary *binary = binaries;

	while (strcmp(binary->token, token) != 0)
		binary++;
	return binary;
}

static bool is_comparison(const struct binary *binary)
{
	return binary->op == KT_OP_EQUAL || binary->op == KT_OP_LESS;
}

static bool is_pointer(struct kti_operand operand)
{
	return kti_type_strip(operand.type)->kind == KTI_POINTER;
}

static struct kti_operand truth(struct kti_compiler *c, const char *at)
{
	return kti_d_value(kti_d_integer(c, 4, true), at);
}

/* One that is not constant stands as 1, with which every operator works. */
static struct kti_object object_of(struct kti_compiler *c, struct kti_operand operand)
{
	return kti_object_value(c->parser.eval.program, operand.type,
				operand.is_constant ? operand.number : 1);
}

static struct kti_type *common_type(struct kti_compiler *c, struct kti_operand left,
				    struct kti_operand right)
{
	return kti_op_binary(&c->parser.eval, "|", object_of(c, left), object_of(c, right)).type;
}

static void scale(struct kti_compiler *c, struct kti_operand pointer, enum kt_op op)
{
	struct kti_object start = kti_object_value(c->parser.eval.program, pointer.type, 0);
	struct kti_object one = kti_op_integer(&c->parser.eval, 1, 4, true);

	kti_d_push(c, kti_op_binary(&c->parser.eval, "+", start, one).value);
	kti_d_op(c, op, -1);
}

static void move_pointer(struct kti_compiler *c, const struct binary *binary,
			 struct kti_operand left, struct kti_operand right)
{
	if (!is_pointer(left))
		kti_d_op(c, KT_OP_SWAP, 0);
	if (!is_pointer(left) || !is_pointer(right))
		scale(c, is_pointer(left) ? left : right, KT_OP_MULTIPLY);
	kti_d_op(c, binary->op, -1);
	if (is_pointer(left) && is_pointer(right))
		scale(c, left, KT_OP_DIVIDE_SIGNED);
}

static void compare(struct kti_compiler *c, const struct binary *binary, bool is_signed)
{
	const char *token = binary->token;

	if (!strcmp(token, ">") || !strcmp(token, "<="))
		kti_d_op(c, KT_OP_SWAP, 0);
	kti_d_op(c, is_signed ? binary->signed_op : binary->op, -1);
	if (*token != '=' && token[1] == '=')
		kti_d_op(c, KT_OP_NOT, 0);
}

static struct kti_operand compare_strings(struct kti_compiler *c, const struct binary *binary,
					  struct kti_operand left, struct kti_operand right)
{
	kti_d_string(c, right, false);
	if (!kti_d_is_string(left.type)) {
		kti_d_op(c, KT_OP_SWAP, 0);
		kti_d_string(c, left, false);
		kti_d_op(c, KT_OP_SWAP, 0);
	}
	kti_d_call(c, KT_CALL_COMPARE, 0, 2, true);
	kti_d_push(c, 0);
	compare(c, binary, true);
	return truth(c, left.at);
}

/* Both are values, on the stack. */
static struct kti_operand combine(struct kti_compiler *c, const struct binary *binary,
				  struct kti_operand left, struct kti_operand right)
{
	if (is_comparison(binary) && (kti_d_is_string(left.type) || kti_d_is_string(right.type) ||
				      (left.text_len && right.text_len)))
		return compare_strings(c, binary, left, right);
	left = kti_d_scalar(c, left);
	right = kti_d_scalar(c, right);

	struct kti_object result = kti_op_binary(&c->parser.eval, binary->token, object_of(c, left),
						 object_of(c, right));
	bool is_shift = binary->rank == binary_named("<<")->rank;

	if (kti_d_failed(c))
		return truth(c, left.at);
	if (left.is_constant && right.is_constant) {
		kti_d_retract(c, right);
		kti_d_retract(c, left);
		return kti_d_constant(c, result.type, result.value, left.at);
	}
	if (binary->rank == binary_named("+")->rank && (is_pointer(left) || is_pointer(right))) {
		move_pointer(c, binary, left, right);
		return kti_d_value(result.type, left.at);
	}

	struct kti_type *type = is_shift ? result.type : common_type(c, left, right);

	/* Values are kept extended, so only a conversion to unsigned int changes one. */
	for (int i = 0; i < 2 && !is_shift && !type->is_signed && type->size < 8; i++) {
		kti_d_narrow(c, type);
		kti_d_op(c, KT_OP_SWAP, 0);
	}
	if (is_comparison(binary)) {
		compare(c, binary, type->is_signed);
	} else {
		kti_d_op(c, type->is_signed ? binary->signed_op : binary->op, -1);
		kti_d_narrow(c, type);
	}
	return kti_d_value(result.type, left.at);
}

void kti_d_negate(struct kti_compiler *c, struct kti_operand operand)
{
	operand = kti_d_load(c, operand);
	if (kti_d_is_string(operand.type)) {
		kti_d_push(c, KT_BLOB_MAX);
		kti_d_op(c, KT_OP_AND, -1);
	} else {
		kti_d_scalar(c, operand);
	}
	kti_d_op(c, KT_OP_NOT, 0);
}

static struct kti_operand follow(struct kti_compiler *c, struct kti_operand pointer)
{
	struct kti_operand object = { .type = &kti_void, .place = KTI_D_MEMORY, .at = pointer.at };

	pointer = kti_d_load(c, pointer);
	if (is_pointer(pointer))
		object.type = kti_type_strip(pointer.type)->target;
	else
		kti_d_fail(c, pointer.at, "expected a pointer, but this is of type %s",
			   kti_d_type_name(c, pointer.type));
	return object;
}

static struct kti_operand select_member(struct kti_compiler *c, struct kti_operand record)
{
	const char *at = kti_d_next(c), *name = kti_d_name(c);
	struct kti_member member = { .type = &kti_void };

	if (record.place != KTI_D_MEMORY || !kti_type_is_record(record.type))
		kti_d_fail(c, at, "what comes before %s is no structure", name);
	if (!kti_d_failed(c) &&
	    (c->parser.eval.err = kti_type_member(record.type, name, strlen(name), &member)))
		c->error_at = at;
	if (member.bit_offset / 8) {
		kti_d_push(c, member.bit_offset / 8);
		kti_d_op(c, KT_OP_ADD, -1);
	}
	return (struct kti_operand){ .type = kti_d_failed(c) ? &kti_void : member.type,
				     .place = KTI_D_MEMORY,
				     .at = record.at,
				     .bit_offset = member.bit_offset % 8,
				     .bit_size = member.bit_size };
}

static bool is_assignable(struct kti_compiler *c, struct kti_operand operand)
{
	if (operand.place != KTI_D_VARIABLE)
		kti_d_fail(c, operand.at,
			   operand.place == KTI_D_MEMORY
				   ? "a script cannot write to the kernel's memory"
				   : "only a variable can be assigned to");
	return !kti_d_failed(c);
}

static struct kti_operand add_one(struct kti_compiler *c, const char *token,
				  struct kti_operand value)
{
	return combine(c, binary_named(token), value,
		       kti_d_constant(c, kti_d_integer(c, 4, true), 1, value.at));
}

static struct kti_operand count(struct kti_compiler *c, struct kti_operand variable, bool up,
				bool wants_old)
{
	if (!is_assignable(c, variable))
		return truth(c, variable.at);

	struct kti_operand old = kti_d_fetch(c, variable, true);
	struct kti_operand new = kti_d_store(
		c, variable, kti_d_convert(c, add_one(c, up ? "+" : "-", old), old.type));

	return wants_old ? kti_d_convert(c, add_one(c, up ? "-" : "+", new), old.type) : new;
}

static struct kti_operand parse_macro(struct kti_compiler *c, const char *at)
{
	bool is_string = *c->parser.at == '$';

	c->parser.at += is_string;

	const char *text = kti_d_argument(c, &c->parser.at, is_string ? "" : "0");
	struct kti_parser number = { c->parser.eval, text + (*text == '-') };
	struct kti_object value = { .type = kti_d_integer(c, 4, true) };

	if (is_string || kti_d_failed(c))
		return kti_d_literal(c, text, at);
	if (!kti_parser_constant(&number, &value) || !kti_succeeded(number.eval.err) || *number.at)
		kti_d_fail(c, at, "the argument \"%s\" is no integer; $$ makes it a string", text);
	return kti_d_constant(c, value.type, *text == '-' ? 0 - value.value : value.value, at);
}

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_NESTING */

static struct kti_operand parse_offset(struct kti_compiler *c, const char *at)
{
	struct kti_member member = { 0 };

	kti_d_expect(c, "(");

	struct kti_type *type = kti_d_type_named(c);

	if (!type)
		kti_d_expected(c, "a type");
	kti_d_expect(c, ",");

	const char *name = kti_d_name(c);

	if (!kti_d_failed(c))
		c->parser.eval.err = kti_type_member(type, name, strlen(name), &member);
	kti_d_expect(c, ")");
	return kti_d_constant(c, kti_d_integer(c, 8, false), member.bit_offset / 8, at);
}

static struct kti_operand parse_primary(struct kti_compiler *c)
{
	const char *at = kti_d_next(c), *text;
	struct kti_object number;

	if ((text = kti_d_quoted(c, '"'))) {
		for (const char *more;
		     (more = kti_d_quoted(c, '"')) && strlen(text) <= KT_BLOB_MAX;)
			text = kti_arena_format(c->arena, "%s%s", text, more);
		return kti_d_literal(c, text, at);
	}
	if ((text = kti_d_quoted(c, '\''))) {
		if (strlen(text) > 1)
			kti_d_fail(c, at, "a string takes double quotes");
		return kti_d_constant(c, kti_d_integer(c, 4, true), (unsigned char)*text, at);
	}
	if (kti_parser_constant(&c->parser, &number))
		return kti_d_constant(c, number.type, number.value, at);
	if (kti_d_accept(c, "$"))
		return parse_macro(c, at);
	if (kti_d_accept(c, "offsetof"))
		return parse_offset(c, at);
	text = kti_parser_name(&c->parser);
	if (text && *c->parser.at == '`' && strcmp(text, KTI_KERNEL_MODULE) != 0)
		kti_d_fail(c, at, "the only module is " KTI_KERNEL_MODULE);
	if (kti_d_accept(c, "`"))
		return kti_d_external(c, at);
	if (text)
		return kti_d_named(c, text, at);
	if (kti_d_sees(c, "@"))
		kti_d_fail(c, at, "an aggregation has no value; printa shows it");
	kti_d_expected(c, "an expression");
	return truth(c, at);
}

static struct kti_operand parse_index(struct kti_compiler *c, struct kti_operand array)
{
	array = kti_d_load(c, array);

	struct kti_operand index = kti_d_scalar(c, kti_d_expressions(c));

	kti_d_expect(c, "]");
	if (!kti_d_is_string(array.type))
		return follow(c, combine(c, binary_named("+"), array, index));
	kti_d_call(c, KT_CALL_ELEMENT, 0, 2, true);
	return kti_d_value(kti_type_integer(c->arena, "char", 1, false), array.at);
}

static struct kti_operand parse_suffixes(struct kti_compiler *c, struct kti_operand operand)
{
	for (;;) {
		if (kti_d_accept(c, "["))
			operand = parse_index(c, operand);
		else if (kti_d_accept(c, "->"))
			operand = select_member(c, follow(c, operand));
		else if (kti_d_accept(c, "."))
			operand = select_member(c, operand);
		else if (kti_d_accept(c, "++") || kti_d_accept(c, "--"))
			operand = count(c, operand, c->parser.at[-1] == '+', true);
		else
			return operand;
	}
}

static struct kti_operand parse_unary(struct kti_compiler *c);

static struct kti_operand parse_size(struct kti_compiler *c, const char *at)
{
	const char *after = c->parser.at;
	struct kti_type *type = kti_d_accept(c, "(") ? kti_d_type_named(c) : NULL;
	uint64_t size = c->script->header.string_size;

	if (type) {
		kti_d_expect(c, ")");
	} else if (!kti_d_failed(c)) {
		size_t code = c->script->code.count;
		unsigned depth = c->depth;

		c->parser.at = after;

		struct kti_operand operand = parse_unary(c);

		type = operand.place == KTI_D_VARIABLE ? kti_d_load(c, operand).type : operand.type;
		c->script->code.count = code;
		c->depth = depth;
	}
	if (!kti_d_failed(c) && !kti_d_is_string(type))
		c->parser.eval.err = kti_type_size(type, &size);
	return kti_d_constant(c, kti_d_integer(c, 8, false), size, at);
}

static struct kti_operand apply_sign(struct kti_compiler *c, char op, struct kti_operand operand)
{
	operand = op == '!' ? kti_d_load(c, operand) : kti_d_scalar(c, operand);
	if (op == '!' && !operand.is_constant) {
		kti_d_negate(c, operand);
		return truth(c, operand.at);
	}

	struct kti_object result = kti_op_unary(&c->parser.eval, op, object_of(c, operand));

	if (operand.is_constant) {
		kti_d_retract(c, operand);
		return kti_d_constant(c, result.type, result.value, operand.at);
	}
	if (op != '+')
		kti_d_op(c, KT_OP_INVERT, 0);
	if (op == '-') {
		kti_d_push(c, 1);
		kti_d_op(c, KT_OP_ADD, -1);
	}
	kti_d_narrow(c, result.type);
	return kti_d_value(result.type, operand.at);
}

static struct kti_operand take_address(struct kti_compiler *c, struct kti_operand object)
{
	if (object.place != KTI_D_MEMORY || object.bit_size)
		kti_d_fail(c, object.at, "only what is in the kernel's memory has an address");
	return kti_d_value(
		kti_type_pointer(c->arena, object.type, c->parser.eval.program->arch->word_size),
		object.at);
}

static struct kti_operand parse_parenthesized(struct kti_compiler *c)
{
	struct kti_type *type = kti_d_type_named(c);
	struct kti_operand inner = type ? truth(c, NULL) : kti_d_expressions(c);

	kti_d_expect(c, ")");
	if (!type)
		return parse_suffixes(c, inner);
	return kti_d_is_string(type) ? kti_d_string(c, parse_unary(c), true)
				     : kti_d_convert(c, parse_unary(c), type);
}

static struct kti_operand parse_prefixed(struct kti_compiler *c)
{
	const char *at = kti_d_next(c);

	if (kti_d_accept(c, "++") || kti_d_accept(c, "--"))
		return count(c, parse_unary(c), *at == '+', false);
	if (kti_d_accept(c, "-") || kti_d_accept(c, "+") || kti_d_accept(c, "~") ||
	    kti_d_accept(c, "!"))
		return apply_sign(c, *at, parse_unary(c));
	if (kti_d_accept(c, "*"))
		return follow(c, parse_unary(c));
	if (kti_d_accept(c, "&"))
		return take_address(c, parse_unary(c));
	if (kti_d_accept(c, "sizeof"))
		return parse_size(c, at);
	if (kti_d_accept(c, "stringof"))
		return kti_d_string(c, parse_unary(c), true);
	return kti_d_accept(c, "(") ? parse_parenthesized(c) : parse_suffixes(c, parse_primary(c));
}

static struct kti_operand nest(struct kti_compiler *c,
			       struct kti_operand (*parse)(struct kti_compiler *))
{
	if (++c->nesting > 2 * MAX_NESTING || ++c->steps > MAX_STEPS)
		kti_d_fail(c, NULL, "this expression is too deep");

	struct kti_operand operand = kti_d_failed(c) ? truth(c, c->parser.at) : parse(c);

	c->nesting--;
	return operand;
}

static struct kti_operand parse_unary(struct kti_compiler *c)
{
	return nest(c, parse_prefixed);
}

static const struct binary *next_binary(struct kti_compiler *c)
{
	const char *at = kti_d_next(c);

	/* A slash with no operand after it ends a predicate. */
	if (*at == '/' && strchr("{", *(at + 1 + strspn(at + 1, " \n"))))
		return NULL;
	for (size_t i = 0; i < KTI_COUNT(binaries); i++)
		if (kti_d_sees(c, binaries[i].token))
			return &binaries[i];
	return NULL;
}

static struct kti_operand parse_binary(struct kti_compiler *c, unsigned least_rank);

static struct kti_operand parse_logical(struct kti_compiler *c, const struct binary *binary,
					struct kti_operand left)
{
	kti_d_negate(c, left);
	if (*binary->token == '^') {
		kti_d_negate(c, parse_binary(c, binary->rank + 1));
		kti_d_op(c, KT_OP_XOR, -1);
		return truth(c, left.at);
	}
	kti_d_op(c, KT_OP_DUPLICATE, 1);
	if (*binary->token == '|')
		kti_d_op(c, KT_OP_NOT, 0);

	size_t decided = kti_d_jump(c, KT_OP_JUMP_IF);

	kti_d_op(c, KT_OP_DROP, -1);
	kti_d_negate(c, parse_binary(c, binary->rank + 1));
	kti_d_land(c, decided);
	kti_d_op(c, KT_OP_NOT, 0);
	return truth(c, left.at);
}

static struct kti_operand parse_binary(struct kti_compiler *c, unsigned least_rank)
{
	struct kti_operand left = parse_unary(c);

	for (const struct binary *binary;
	     (binary = next_binary(c)) && binary->rank >= least_rank;) {
		kti_d_accept(c, binary->token);
		left = kti_d_load(c, left);
		left = binary->op ? combine(c, binary, left,
					    kti_d_load(c, parse_binary(c, binary->rank + 1)))
				  : parse_logical(c, binary, left);
	}
	return left;
}

static struct kti_operand parse_choices(struct kti_compiler *c, struct kti_operand condition)
{
	kti_d_negate(c, condition);

	size_t to_second = kti_d_jump(c, KT_OP_JUMP_IF);
	struct kti_operand first = kti_d_settle(c, kti_d_expressions(c));
	size_t to_end = kti_d_jump(c, KT_OP_JUMP);

	c->depth--;
	kti_d_expect(c, ":");
	kti_d_land(c, to_second);

	struct kti_operand second = kti_d_settle(c, kti_d_expression(c));
	struct kti_type *type = is_pointer(first) ? first.type : second.type;

	if (kti_d_is_string(first.type) || kti_d_is_string(second.type)) {
		type = kti_d_string(c, second, false).type;

		/* Only now is it known that the first has to be a string. */
		size_t past = kti_d_jump(c, KT_OP_JUMP);

		kti_d_land(c, to_end);
		kti_d_string(c, first, false);
		to_end = past;
	} else {
		first = kti_d_scalar(c, first);
		second = kti_d_scalar(c, second);
		type = is_pointer(first) || is_pointer(second) ? type
							       : common_type(c, first, second);
	}
	kti_d_land(c, to_end);
	return kti_d_convert(c, kti_d_value(type, condition.at), type);
}

static struct kti_operand parse_assignment(struct kti_compiler *c)
{
	static const char *const updates[] = { "+=", "-=", "*=", "/=",  "%=",
					       "&=", "|=", "^=", "<<=", ">>=" };
	struct kti_operand left = parse_binary(c, 0);

	if (kti_d_accept(c, "?"))
		return parse_choices(c, left);
	if (kti_d_accept(c, "=") && is_assignable(c, left))
		return kti_d_store(c, left, kti_d_expression(c));
	for (size_t i = 0; i < KTI_COUNT(updates); i++) {
		if (!kti_d_accept(c, updates[i]) || !is_assignable(c, left))
			continue;

		const char *token = kti_arena_text(c->arena, updates[i], strlen(updates[i]) - 1);
		struct kti_operand old = kti_d_fetch(c, left, true);

		return kti_d_store(
			c, left,
			combine(c, binary_named(token), old, kti_d_load(c, kti_d_expression(c))));
	}
	return left;
}

struct kti_operand kti_d_expression(struct kti_compiler *c)
{
	return nest(c, parse_assignment);
}

struct kti_operand kti_d_expressions(struct kti_compiler *c)
{
	struct kti_operand operand = kti_d_expression(c);

	while (kti_d_accept(c, ",")) {
		kti_d_load(c, operand);
		kti_d_op(c, KT_OP_DROP, -1);
		operand = kti_d_load(c, kti_d_expression(c));
		operand.is_constant = false;
	}
	return operand;
}

int64_t kti_d_number(struct kti_compiler *c, const char *what, int64_t least, int64_t most)
{
	struct kti_operand operand = kti_d_expression(c);
	int64_t number = (int64_t)operand.number;

	if (operand.is_constant && number >= least && number <= most) {
		kti_d_retract(c, operand);
		return number;
	}
	kti_d_fail(c, operand.at, "%s must be a constant from %" PRId64 " to %" PRId64, what, least,
		   most);
	return least;
}

/* NOLINTEND(misc-no-recursion) */
