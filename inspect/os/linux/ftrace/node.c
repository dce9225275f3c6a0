#include "inspect/os/linux/ftrace/node.h"

/* A local variable is its expression, so a short format could otherwise take for ever. */
#define MAX_WEIGHT 2048

static bool is_number(struct kti_type *type)
{
	uint64_t size = kti_type_strip(type)->size;

	return kti_type_is_integer(type) && size && size <= 8;
}

/* What a pointer or an array leads to, or NULL for any other type. */
static struct kti_type *target_of(const struct kti_node *node)
{
	const struct kti_type *type = kti_type_strip(node->type);

	return type->kind == KTI_POINTER || type->kind == KTI_ARRAY ? type->target : NULL;
}

static void fold(struct kti_node *node)
{
	struct kti_printer printer = { 0 };

	for (size_t i = 0; i < KTI_OPERANDS; i++)
		if (node->operands[i] && node->operands[i]->op != KTI_OP_CONSTANT)
			return;
	node->constant = kti_node_evaluate(node, &printer);
	if (!printer.failure) {
		node->op = KTI_OP_CONSTANT;
		node->weight = 1;
	}
}

struct kti_node *kti_node_new(struct kti_query *q, unsigned op, struct kti_type *type,
			      const struct kti_node *first, const struct kti_node *second,
			      const struct kti_node *third)
{
	struct kti_node *node = KTI_NEW(q->arena, struct kti_node);

	*node = (struct kti_node){ .op = op,
				   .size = is_number(type) ? (uint8_t)kti_type_strip(type)->size
							   : 8,
				   .is_signed = is_number(type) && kti_type_strip(type)->is_signed,
				   .type = type,
				   .weight = 1,
				   .operands = { first, second, third } };
	for (size_t i = 0; i < KTI_OPERANDS; i++)
		node->weight += node->operands[i] ? node->operands[i]->weight : 0;
	if (node->weight > MAX_WEIGHT)
		kti_raise(q, KTI_EFAILED, "an expression is too long");
	if (op < KTI_OP_CONSTANT && !q->error)
		fold(node);
	return node;
}

const struct kti_node *kti_node_number(struct kti_query *q, uint64_t number, size_t size,
				       bool is_signed)
{
	struct kti_node *node =
		kti_node_new(q, KTI_OP_CONSTANT, kti_c_integer(size, is_signed), NULL, NULL, NULL);

	node->constant.number = kti_fit(number, size, is_signed);
	return node;
}

const struct kti_node *kti_node_unknown(struct kti_query *q, const char *what, const char *name)
{
	struct kti_node *node = kti_node_new(q, KTI_OP_UNKNOWN, &kti_void, NULL, NULL, NULL);

	node->constant.start =
		(const uint8_t *)kti_arena_format(q->arena, "its format %s%s", what, name);
	return node;
}

/* NOLINTBEGIN(misc-no-recursion): each calls the other only for plain integers */

const struct kti_node *kti_node_cast(struct kti_query *q, struct kti_type *type,
				     const struct kti_node *node)
{
	enum kti_kind kind = kti_type_strip(type)->kind;

	if (type == node->type || node->op == KTI_OP_UNKNOWN)
		return node;
	if (kti_type_is_record(node->type) || (kind != KTI_POINTER && !is_number(type)))
		return kti_node_unknown(q, "converts what is no number", "");
	if (kind == KTI_BOOL)
		node = kti_node_binary(q, KTI_C_UNEQUAL, node, kti_node_number(q, 0, 4, true));
	return kti_node_new(q, KTI_OP_CAST, type, node, NULL, NULL);
}

static struct kti_type *common_type(const struct kti_node *a, const struct kti_node *b)
{
	size_t size = a->size == 8 || b->size == 8 ? 8 : 4;

	return kti_c_integer(size,
			     (a->size < size || a->is_signed) && (b->size < size || b->is_signed));
}

/* A pointer and an index. As in GNU C, void has a size of 1. */
static const struct kti_node *advance(struct kti_query *q, unsigned op,
				      const struct kti_node *pointer, const struct kti_node *index)
{
	struct kti_type *target = target_of(pointer);
	uint64_t size = 1;

	if (target_of(index) || (kti_type_strip(target)->kind != KTI_VOID &&
				 !kti_succeeded(kti_type_size(target, &size))))
		return kti_node_unknown(q, "computes with a pointer", "");
	return kti_node_new(
		q, op, kti_type_pointer(q->arena, target, 8), pointer,
		kti_node_binary(q, KTI_C_MULTIPLY, index, kti_node_number(q, size, 8, true)), NULL);
}

const struct kti_node *kti_node_binary(struct kti_query *q, unsigned op,
				       const struct kti_node *left, const struct kti_node *right)
{
	struct kti_type *truth = kti_c_integer(4, true), *type = common_type(left, right);

	if (op == KTI_C_BOTH || op == KTI_C_EITHER)
		return kti_node_new(q, op, truth, left, right, NULL);
	if (left->op == KTI_OP_UNKNOWN || right->op == KTI_OP_UNKNOWN)
		return left->op == KTI_OP_UNKNOWN ? left : right;
	if (op == KTI_C_LEFT || op == KTI_C_RIGHT)
		return kti_node_new(q, op, common_type(left, left), left, right, NULL);
	if ((op == KTI_C_ADD || op == KTI_C_SUBTRACT) && target_of(left))
		return advance(q, op, left, right);
	if (op == KTI_C_ADD && target_of(right))
		return advance(q, op, right, left);
	return kti_node_new(q, op, op >= KTI_C_EQUAL ? truth : type, kti_node_cast(q, type, left),
			    kti_node_cast(q, type, right), NULL);
}

/* NOLINTEND(misc-no-recursion) */

const struct kti_node *kti_node_choose(struct kti_query *q, const struct kti_node *condition,
				       const struct kti_node *yes, const struct kti_node *no)
{
	struct kti_type *type = target_of(yes) || no->op == KTI_OP_UNKNOWN   ? yes->type
				: target_of(no) || yes->op == KTI_OP_UNKNOWN ? no->type
									     : common_type(yes, no);

	/* The other may be unknown, and would keep this from being a constant. */
	if (condition->op == KTI_OP_CONSTANT && is_number(type))
		return kti_node_cast(q, type,
				     condition->constant.number || condition->constant.start ? yes
											     : no);
	return kti_node_new(q, KTI_OP_CHOOSE, type, condition, yes, no);
}

static bool is_scalar(struct kti_type *type)
{
	return is_number(type) || kti_type_is_pointer(type);
}

const struct kti_node *kti_node_in_record(struct kti_query *q, struct kti_type *type,
					  uint64_t offset)
{
	struct kti_node *node = kti_node_new(q, is_scalar(type) ? KTI_OP_FIELD : KTI_OP_RECORD,
					     type, NULL, NULL, NULL);

	node->constant.number = offset;
	return node;
}

static const struct kti_node *object_at(struct kti_query *q, struct kti_type *type,
					const struct kti_node *address)
{
	return kti_node_new(q, is_scalar(type) ? KTI_OP_LOAD : KTI_OP_CAST, type, address, NULL,
			    NULL);
}

const struct kti_node *kti_node_follow(struct kti_query *q, const struct kti_node *pointer)
{
	if (target_of(pointer))
		return object_at(q, target_of(pointer), pointer);
	return pointer->op == KTI_OP_UNKNOWN
		       ? pointer
		       : kti_node_unknown(q, "follows a pointer whose type is not known", "");
}

const struct kti_node *kti_node_address(struct kti_query *q, const struct kti_node *node)
{
	struct kti_type *pointer = kti_type_pointer(q->arena, node->type, 8);

	if (node->op == KTI_OP_FIELD)
		node = kti_node_in_record(q, &kti_void, node->constant.number);
	else if (node->op == KTI_OP_LOAD)
		node = node->operands[0];
	else if (is_scalar(node->type))
		return kti_node_unknown(q, "takes the address of a variable", "");
	return kti_node_new(q, KTI_OP_CAST, pointer, node, NULL, NULL);
}

const struct kti_node *kti_node_member(struct kti_query *q, const struct kti_node *record,
				       const char *name)
{
	struct kti_member member;

	if (record->op == KTI_OP_UNKNOWN)
		return record;
	if (!kti_succeeded(kti_type_member(record->type, name, strlen(name), &member)) ||
	    member.bit_size)
		return kti_node_unknown(q, "needs the member ", name);
	return object_at(q, member.type,
			 kti_node_new(q, KTI_C_ADD, &kti_void, record,
				      kti_node_number(q, member.bit_offset / 8, 8, false), NULL));
}
