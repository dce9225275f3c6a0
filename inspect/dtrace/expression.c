/* The back end that emits code for D's expressions. lang/operator.h gives the types of the
 * operators' results, and folds constants. */
#include <string.h>

#include "inspect/dtrace/compiler.h"

#define MAX_STEPS 200000 /* for a clause: inlines can multiply each other */

static enum kt_op instruction(enum kti_operator op, bool is_signed)
{
	static const enum kt_op instructions[][2] = {
		[KTI_C_OR] = { KT_OP_OR, KT_OP_OR },
		[KTI_C_XOR] = { KT_OP_XOR, KT_OP_XOR },
		[KTI_C_AND] = { KT_OP_AND, KT_OP_AND },
		[KTI_C_LEFT] = { KT_OP_SHIFT_LEFT, KT_OP_SHIFT_LEFT },
		[KTI_C_RIGHT] = { KT_OP_SHIFT_RIGHT, KT_OP_SHIFT_RIGHT_SIGNED },
		[KTI_C_ADD] = { KT_OP_ADD, KT_OP_ADD },
		[KTI_C_SUBTRACT] = { KT_OP_SUBTRACT, KT_OP_SUBTRACT },
		[KTI_C_MULTIPLY] = { KT_OP_MULTIPLY, KT_OP_MULTIPLY },
		[KTI_C_DIVIDE] = { KT_OP_DIVIDE, KT_OP_DIVIDE_SIGNED },
		[KTI_C_REMAINDER] = { KT_OP_REMAINDER, KT_OP_REMAINDER_SIGNED },
		[KTI_C_EQUAL] = { KT_OP_EQUAL, KT_OP_EQUAL },
		[KTI_C_UNEQUAL] = { KT_OP_EQUAL, KT_OP_EQUAL },
		[KTI_C_LESS] = { KT_OP_LESS, KT_OP_LESS_SIGNED },
	};

	return instructions[KTI_MIN(op, KTI_C_LESS)][is_signed];
}

static struct kti_operand truth(struct kti_compiler *c, const char *at)
{
	return kti_d_value(kti_d_integer(c, 4, true), at);
}

/* An operand that is not constant stands as 1, with which every operator works. */
static struct kti_object object_of(struct kti_compiler *c, struct kti_operand operand)
{
	return kti_object_value(c->q.program, operand.type,
				operand.is_constant ? operand.number : 1);
}

static void scale(struct kti_compiler *c, struct kti_operand pointer, enum kt_op op)
{
	struct kti_object start = kti_object_value(c->q.program, pointer.type, 0);
	struct kti_object one = kti_op_integer(&c->q, 1, 4, true);

	kti_d_push(c, kti_op_binary(&c->q, KTI_C_ADD, start, one).value);
	kti_d_op(c, op, -1);
}

static void move_pointer(struct kti_compiler *c, enum kti_operator op, struct kti_operand left,
			 struct kti_operand right)
{
	if (!kti_type_is_pointer(left.type))
		kti_d_op(c, KT_OP_SWAP, 0);
	if (!kti_type_is_pointer(left.type) || !kti_type_is_pointer(right.type))
		scale(c, kti_type_is_pointer(left.type) ? left : right, KT_OP_MULTIPLY);
	kti_d_op(c, instruction(op, false), -1);
	if (kti_type_is_pointer(left.type) && kti_type_is_pointer(right.type))
		scale(c, left, KT_OP_DIVIDE_SIGNED);
}

/* The machine has only == and <. */
static void compare(struct kti_compiler *c, enum kti_operator op, bool is_signed)
{
	if (op == KTI_C_MORE || op == KTI_C_AT_MOST)
		kti_d_op(c, KT_OP_SWAP, 0);
	kti_d_op(c, instruction(op, is_signed), -1);
	if (op == KTI_C_UNEQUAL || op == KTI_C_AT_MOST || op == KTI_C_AT_LEAST)
		kti_d_op(c, KT_OP_NOT, 0);
}

static struct kti_operand compare_strings(struct kti_compiler *c, enum kti_operator op,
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
	compare(c, op, true);
	return truth(c, left.at);
}

/* Both operands are values, on the stack. */
static struct kti_operand combine(struct kti_compiler *c, enum kti_operator op,
				  struct kti_operand left, struct kti_operand right)
{
	if (op >= KTI_C_EQUAL && (kti_d_is_string(left.type) || kti_d_is_string(right.type) ||
				  (left.text_len && right.text_len)))
		return compare_strings(c, op, left, right);
	left = kti_d_scalar(c, left);
	right = kti_d_scalar(c, right);

	struct kti_object result =
		kti_op_binary(&c->q, op, object_of(c, left), object_of(c, right));
	bool is_shift = op == KTI_C_LEFT || op == KTI_C_RIGHT;

	if (kti_d_failed(c))
		return truth(c, left.at);
	if (left.is_constant && right.is_constant) {
		kti_d_retract(c, right);
		kti_d_retract(c, left);
		return kti_d_constant(c, result.type, result.value, left.at);
	}
	if ((op == KTI_C_ADD || op == KTI_C_SUBTRACT) &&
	    (kti_type_is_pointer(left.type) || kti_type_is_pointer(right.type))) {
		move_pointer(c, op, left, right);
		return kti_d_value(result.type, left.at);
	}

	struct kti_type *type = is_shift ? result.type : kti_common_type(left.type, right.type);

	/* Values are kept extended, so only a conversion to unsigned int changes one. */
	for (int i = 0; i < 2 && !is_shift && !type->is_signed && type->size < 8; i++) {
		kti_d_narrow(c, type);
		kti_d_op(c, KT_OP_SWAP, 0);
	}
	if (op >= KTI_C_EQUAL) {
		compare(c, op, type->is_signed);
	} else {
		kti_d_op(c, instruction(op, type->is_signed), -1);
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
	if (kti_type_is_pointer(pointer.type))
		object.type = kti_type_strip(pointer.type)->target;
	else
		kti_d_fail(c, pointer.at, "expected a pointer, but this is of type %s",
			   kti_d_type_name(c, pointer.type));
	return object;
}

static struct kti_operand select_member(struct kti_compiler *c, struct kti_operand record,
					const char *name, const char *at)
{
	struct kti_member member = { .type = &kti_void };

	if (record.place != KTI_D_MEMORY || !kti_type_is_record(record.type))
		kti_d_fail(c, at, "what comes before %s is no structure", name);
	else
		kti_check(&c->q, kti_type_member(record.type, name, strlen(name), &member));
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

static struct kti_operand add_one(struct kti_compiler *c, enum kti_operator op,
				  struct kti_operand value)
{
	return combine(c, op, value, kti_d_constant(c, kti_d_integer(c, 4, true), 1, value.at));
}

static struct kti_operand count(struct kti_compiler *c, struct kti_operand variable, bool up,
				bool wants_old)
{
	if (!is_assignable(c, variable))
		return truth(c, variable.at);

	struct kti_operand old = kti_d_fetch(c, variable, true);
	struct kti_operand new = kti_d_store(
		c, variable,
		kti_d_convert(c, add_one(c, up ? KTI_C_ADD : KTI_C_SUBTRACT, old), old.type));

	return wants_old ? kti_d_convert(c, add_one(c, up ? KTI_C_SUBTRACT : KTI_C_ADD, new),
					 old.type)
			 : new;
}

static struct kti_operand unary(struct kti_compiler *c, enum kti_operator op,
				struct kti_operand operand)
{
	operand = op == KTI_C_NOT ? kti_d_load(c, operand) : kti_d_scalar(c, operand);
	if (op == KTI_C_NOT && !operand.is_constant) {
		kti_d_negate(c, operand);
		return truth(c, operand.at);
	}

	struct kti_object result = kti_op_unary(&c->q, op, object_of(c, operand));

	if (operand.is_constant) {
		kti_d_retract(c, operand);
		return kti_d_constant(c, result.type, result.value, operand.at);
	}
	if (op != KTI_C_PLUS)
		kti_d_op(c, KT_OP_INVERT, 0);
	if (op == KTI_C_MINUS) {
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
	return kti_d_value(kti_type_pointer(c->q.arena, object.type, c->q.program->arch->word_size),
			   object.at);
}

/* NOLINTBEGIN(misc-no-recursion): kti_d_expression bounds it */

static struct kti_operand loaded(struct kti_compiler *c, const struct kti_syntax *node)
{
	return kti_d_load(c, kti_d_expression(c, node));
}

static struct kti_operand named(struct kti_compiler *c, const struct kti_syntax *node,
				bool is_target)
{
	struct kti_operand operand = kti_d_named(c, node, is_target);
	const struct kti_d_variable *variable = operand.variable;

	return variable && variable->definition
		       ? kti_d_convert(c, kti_d_expression(c, variable->definition), variable->type)
		       : operand;
}

/* What is assigned to or indexed, which may be a variable that has no type yet. */
static struct kti_operand target(struct kti_compiler *c, const struct kti_syntax *node)
{
	return node->kind == KTI_SYNTAX_NAME ? named(c, node, true) : kti_d_expression(c, node);
}

struct kti_type *kti_d_type_of(struct kti_compiler *c, const struct kti_syntax *node)
{
	if (kti_d_failed(c))
		return &kti_void;
	if (node->kind == KTI_SYNTAX_TYPE)
		return kti_syntax_type(&c->q, node, node->a ? kti_d_type_of(c, node->a) : NULL);

	size_t code = c->script->code.count;
	unsigned depth = c->depth;
	struct kti_operand operand = kti_d_expression(c, node);

	if (operand.place == KTI_D_VARIABLE)
		operand = kti_d_load(c, operand);
	c->script->code.count = code;
	c->depth = depth;
	return operand.type;
}

static struct kti_operand size_of(struct kti_compiler *c, const struct kti_syntax *node)
{
	struct kti_type *type = kti_d_type_of(c, node->a);
	uint64_t size = c->script->header.string_size;

	if (!kti_d_is_string(type))
		kti_check(&c->q, kti_type_size(type, &size));
	return kti_d_constant(c, kti_d_integer(c, 8, false), size, node->at);
}

static struct kti_operand offset_of(struct kti_compiler *c, const struct kti_syntax *call)
{
	struct kti_member member = { 0 };

	if (kti_d_has_arguments(c, call, 1, 1)) {
		const struct kti_syntax *path = call->list.items[0];

		if (path->a->kind != KTI_SYNTAX_TYPE)
			kti_d_fail(c, path->at, "offsetof takes the name of one member");
		else
			kti_check(&c->q, kti_type_member(kti_d_type_of(c, path->a), path->text,
							 strlen(path->text), &member));
	}
	return kti_d_constant(c, kti_d_integer(c, 8, false), member.bit_offset / 8, call->at);
}

static struct kti_operand cast(struct kti_compiler *c, const struct kti_syntax *node)
{
	struct kti_type *type = kti_d_type_of(c, node->a);
	struct kti_operand operand = kti_d_expression(c, node->b);

	return kti_d_is_string(type) ? kti_d_string(c, operand, true)
				     : kti_d_convert(c, operand, type);
}

static struct kti_operand member(struct kti_compiler *c, const struct kti_syntax *node)
{
	bool is_arrow = node->kind == KTI_SYNTAX_ARROW;

	if (is_arrow && (kti_syntax_is(node->a, "self") || kti_syntax_is(node->a, "this")))
		return kti_d_local(c, node);

	struct kti_operand record = kti_d_expression(c, node->a);

	return select_member(c, is_arrow ? follow(c, record) : record, node->text, node->at);
}

struct kti_d_keys kti_d_subscripts(struct kti_compiler *c, const struct kti_d_variable *variable,
				   const struct kti_syntax *index)
{
	struct kti_d_keys keys = { 0 };

	if (index->list.count > KT_PROBE_MAX_KEYS)
		kti_d_fail(c, index->at, "%s has too many keys", variable->name);
	while (keys.count < index->list.count && !kti_d_failed(c)) {
		struct kti_operand key =
			kti_d_settle(c, kti_d_expression(c, index->list.items[keys.count]));

		if (keys.count < variable->key_count && kti_d_is_string(variable->keys[keys.count]))
			key = kti_d_string(c, key, false);
		else if (keys.count < variable->key_count && variable->is_declared)
			key = kti_d_convert(c, key, variable->keys[keys.count]);
		keys.types[keys.count++] = key.type;
	}
	return keys;
}

static const struct kti_syntax *only_subscript(struct kti_compiler *c,
					       const struct kti_syntax *node)
{
	if (node->list.count > 1)
		kti_d_fail(c, node->list.items[1]->at,
			   "only an associative array has several subscripts");
	return node->list.items[0];
}

static struct kti_operand subscript(struct kti_compiler *c, const struct kti_syntax *node)
{
	if (kti_syntax_is(node->a, "args"))
		return kti_d_typed_argument(c,
					    (unsigned)kti_d_number(c, only_subscript(c, node),
								   "the index of args", 0,
								   KT_PROBE_MAX_ARGS - 1),
					    node->at);

	struct kti_operand array = target(c, node->a);

	/* A subscript of a plain pointer or string indexes its value, and is no key. */
	if (array.place == KTI_D_VARIABLE && !array.keys.count &&
	    (!array.variable->type || array.variable->key_count)) {
		array.keys = kti_d_subscripts(c, array.variable, node);
		return array;
	}
	array = kti_d_load(c, array);

	struct kti_operand index = kti_d_scalar(c, kti_d_expression(c, only_subscript(c, node)));

	if (!kti_d_is_string(array.type))
		return follow(c, combine(c, KTI_C_ADD, array, index));
	kti_d_call(c, KT_CALL_ELEMENT, 0, 2, true);
	return kti_d_value(kti_type_integer(c->q.arena, "char", 1, false), array.at);
}

static struct kti_operand binary(struct kti_compiler *c, const struct kti_syntax *node)
{
	struct kti_operand left = loaded(c, node->a);

	if (node->op < KTI_C_BOTH)
		return combine(c, node->op, left, loaded(c, node->b));
	kti_d_negate(c, left);
	if (node->op == KTI_C_ONE_OF) {
		kti_d_negate(c, loaded(c, node->b));
		kti_d_op(c, KT_OP_XOR, -1);
		return truth(c, left.at);
	}
	kti_d_op(c, KT_OP_DUPLICATE, 1);
	if (node->op == KTI_C_EITHER)
		kti_d_op(c, KT_OP_NOT, 0);

	size_t decided = kti_d_jump(c, KT_OP_JUMP_IF);

	kti_d_op(c, KT_OP_DROP, -1);
	kti_d_negate(c, loaded(c, node->b));
	kti_d_land(c, decided);
	kti_d_op(c, KT_OP_NOT, 0);
	return truth(c, left.at);
}

static struct kti_operand choose(struct kti_compiler *c, const struct kti_syntax *node)
{
	if (!node->b)
		kti_d_fail(c, node->c->at, "syntax error: expected an expression before \":\"");
	kti_d_negate(c, kti_d_expression(c, node->a));

	size_t to_second = kti_d_jump(c, KT_OP_JUMP_IF);
	struct kti_operand first = kti_d_settle(c, kti_d_expression(c, node->b));
	size_t to_end = kti_d_jump(c, KT_OP_JUMP);

	c->depth--;
	kti_d_land(c, to_second);

	struct kti_operand second = kti_d_settle(c, kti_d_expression(c, node->c));
	struct kti_type *type = kti_type_is_pointer(first.type) ? first.type : second.type;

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
		type = kti_type_is_pointer(first.type) || kti_type_is_pointer(second.type)
			       ? type
			       : kti_common_type(first.type, second.type);
	}
	kti_d_land(c, to_end);
	return kti_d_convert(c, kti_d_value(type, node->at), type);
}

static struct kti_operand assign(struct kti_compiler *c, const struct kti_syntax *node)
{
	bool is_update = node->kind == KTI_SYNTAX_UPDATE;
	struct kti_operand variable = is_update ? kti_d_expression(c, node->a) : target(c, node->a);

	if (!is_assignable(c, variable))
		return truth(c, node->at);
	if (!is_update)
		return kti_d_store(c, variable, kti_d_expression(c, node->b));

	struct kti_operand old = kti_d_fetch(c, variable, true);

	return kti_d_store(c, variable, combine(c, node->op, old, loaded(c, node->b)));
}

static struct kti_operand sequence(struct kti_compiler *c, const struct kti_syntax *node)
{
	loaded(c, node->a);
	kti_d_op(c, KT_OP_DROP, -1);

	struct kti_operand last = loaded(c, node->b);

	last.is_constant = false;
	return last;
}

static struct kti_operand emit(struct kti_compiler *c, const struct kti_syntax *node)
{
	switch (node->kind) {
	case KTI_SYNTAX_NUMBER:
		return kti_d_constant(c, node->type, node->number, node->at);
	case KTI_SYNTAX_STRING:
		return kti_d_literal(c, node->text, node->at);
	case KTI_SYNTAX_NAME:
		return named(c, node, false);
	case KTI_SYNTAX_EXTERNAL:
		return kti_d_external(c, node);
	case KTI_SYNTAX_UNARY:
		return unary(c, node->op, kti_d_expression(c, node->a));
	case KTI_SYNTAX_BINARY:
		return binary(c, node);
	case KTI_SYNTAX_CHOICE:
		return choose(c, node);
	case KTI_SYNTAX_FOLLOW:
		return follow(c, kti_d_expression(c, node->a));
	case KTI_SYNTAX_ADDRESS:
		return take_address(c, kti_d_expression(c, node->a));
	case KTI_SYNTAX_SIZEOF:
		return size_of(c, node);
	case KTI_SYNTAX_CAST:
		return cast(c, node);
	case KTI_SYNTAX_DOT:
	case KTI_SYNTAX_ARROW:
		return member(c, node);
	case KTI_SYNTAX_INDEX:
		return subscript(c, node);
	case KTI_SYNTAX_CALL:
		return strcmp(node->text, "offsetof") != 0 ? kti_d_subroutine(c, node)
							   : offset_of(c, node);
	case KTI_SYNTAX_ASSIGN:
	case KTI_SYNTAX_UPDATE:
		return assign(c, node);
	case KTI_SYNTAX_PREFIX:
		return count(c, kti_d_expression(c, node->a), node->op == KTI_C_ADD, false);
	case KTI_SYNTAX_POSTFIX:
		return count(c, target(c, node->a), node->op == KTI_C_ADD, true);
	case KTI_SYNTAX_SEQUENCE:
		return sequence(c, node);
	default:
		kti_d_fail(c, node->at, "an aggregation has no value; printa shows it");
		return truth(c, node->at);
	}
}

struct kti_operand kti_d_expression(struct kti_compiler *c, const struct kti_syntax *node)
{
	if (kti_d_failed(c))
		return truth(c, NULL);
	/* An inline's tree is walked where it is used, and may use itself. */
	if (++c->nesting > KTI_MAX_SYNTAX_HEIGHT || ++c->steps > MAX_STEPS)
		kti_d_fail(c, NULL, "this expression is too deep");

	struct kti_operand operand = kti_d_failed(c) ? truth(c, node->at) : emit(c, node);

	c->nesting--;
	kti_d_blame(c, node->at);
	return operand;
}

int64_t kti_d_number(struct kti_compiler *c, const struct kti_syntax *node, const char *what,
		     int64_t least, int64_t most)
{
	struct kti_operand operand = kti_d_expression(c, node);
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
