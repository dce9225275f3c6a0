#include "inspect/debug/operator.h"

#include <fnmatch.h>
#include <string.h>

#define INT_SIZE 4
#define MAX_TEXT 4096

struct kti_object kti_op_integer(struct kti_evaluator *eval, uint64_t value, uint64_t size,
				 bool is_signed)
{
	const char *name = size <= INT_SIZE ? "unsigned int" : "unsigned long";

	name += is_signed ? strlen("unsigned ") : 0;
	return kti_object_value(
		eval->program,
		kti_type_integer(eval->arena, name, size <= INT_SIZE ? INT_SIZE : 8, is_signed),
		value);
}

static struct kti_object pointer_to(struct kti_evaluator *eval, struct kti_type *type,
				    uint64_t address)
{
	return kti_object_value(eval->program,
				kti_type_pointer(eval->arena, type, eval->program->arch->word_size),
				address);
}

struct kti_object kti_op_address(struct kti_evaluator *eval, struct kti_object object)
{
	if (object.is_value || object.bit_size)
		kti_fail(&eval->err, kti_error(KTI_EFAILED, "a %s has no address",
					       object.is_value ? "computed value" : "bit-field"));
	return pointer_to(eval, object.type, object.address);
}

struct kti_object kti_op_load(struct kti_evaluator *eval, struct kti_object object)
{
	struct kti_type *type = kti_type_strip(object.type);

	if (object.text)
		kti_fail(&eval->err,
			 kti_error(KTI_EUSAGE, "a string can only be compared, with ==, != or ~"));
	if (type->kind == KTI_ARRAY)
		return pointer_to(eval, type->target, object.address);
	if (type->kind == KTI_FUNCTION)
		return kti_op_address(eval, object);
	if (eval->dry)
		object = kti_object_value(eval->program, object.type, object.value);

	struct kti_object value =
		kti_object_value(eval->program, object.type, kti_read(object, "", &eval->err));

	/* A narrow bit-field is promoted to int, whatever it was declared as. */
	return object.bit_size && object.bit_size < 8 * INT_SIZE
		       ? kti_op_integer(eval, value.value, INT_SIZE, true)
		       : value;
}

struct kti_object kti_op_index(struct kti_evaluator *eval, struct kti_object object, uint64_t index)
{
	return kti_element(kti_op_load(eval, object), index, &eval->err);
}

struct kti_object kti_op_cast(struct kti_evaluator *eval, struct kti_type *type,
			      struct kti_object object)
{
	if ((!kti_type_is_integer(type) && kti_type_strip(type)->kind != KTI_POINTER) ||
	    kti_type_strip(type)->size > 8)
		kti_fail(&eval->err, kti_type_error(KTI_EFAILED, "cannot cast to ", type,
						    "; cast a pointer to it, and follow that"));
	return kti_object_value(eval->program, type, kti_op_load(eval, object).value);
}

static bool is_pointer(struct kti_object object)
{
	return kti_type_strip(object.type)->kind == KTI_POINTER;
}

/* The integer promotions. A pointer counts as an unsigned long. */
static struct kti_object promote(struct kti_evaluator *eval, struct kti_object value)
{
	const struct kti_type *type = kti_type_strip(value.type);

	return kti_op_integer(eval, value.value, type->size,
			      type->is_signed || type->size < INT_SIZE);
}

struct kti_object kti_op_unary(struct kti_evaluator *eval, char op, struct kti_object object)
{
	struct kti_object operand = promote(eval, kti_op_load(eval, object));
	uint64_t value = operand.value;

	if (op == '!')
		return kti_op_integer(eval, !value, INT_SIZE, true);
	return kti_object_value(eval->program, operand.type,
				op == '-'   ? 0 - value
				: op == '~' ? ~value
					    : value);
}

/* As in GNU C, void has a size of 1. */
static uint64_t stride(struct kti_evaluator *eval, struct kti_object pointer)
{
	struct kti_object target = kti_element(pointer, 0, &eval->err);
	enum kti_kind kind = kti_type_strip(target.type)->kind;

	return kind == KTI_VOID || kind == KTI_FUNCTION ? 1 : kti_sizeof(target, &eval->err);
}

static uint64_t divide(struct kti_evaluator *eval, bool remainder, uint64_t a, uint64_t b,
		       bool is_signed)
{
	if (!b) {
		if (!eval->dry)
			kti_fail(&eval->err, kti_error(KTI_EFAILED, "division by zero"));
		return 0;
	}
	if (!is_signed)
		return remainder ? a % b : a / b;
	if (b == UINT64_MAX) /* The least number over -1 would overflow. */
		return remainder ? 0 : 0 - a;
	return (uint64_t)(remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b);
}

static struct kti_object add_to_pointer(struct kti_evaluator *eval, char op, struct kti_object left,
					struct kti_object right)
{
	struct kti_object pointer = is_pointer(left) ? left : right,
			  other = is_pointer(left) ? right : left;
	uint64_t size = stride(eval, pointer);

	if (op == '-' && is_pointer(left) && is_pointer(right))
		return kti_op_integer(
			eval, divide(eval, false, left.value - right.value, size, true), 8, true);
	if (is_pointer(other) || (op == '-' && is_pointer(right)))
		kti_fail(&eval->err,
			 kti_error(KTI_EFAILED, "those operands of %c make no sense for a pointer",
				   op));
	return kti_object_value(eval->program, pointer.type,
				pointer.value + (op == '-' ? 0 - size : size) * other.value);
}

static struct kti_object shift(struct kti_evaluator *eval, bool to_left, struct kti_object left,
			       uint64_t count)
{
	uint64_t sign = left.type->is_signed && (int64_t)left.value < 0 ? UINT64_MAX : 0;

	if (count >= 8 * left.type->size) {
		if (!eval->dry)
			kti_fail(&eval->err, kti_type_error(KTI_EFAILED, "the shift is wider than ",
							    left.type, ""));
		count = 0;
	}
	return kti_object_value(eval->program, left.type,
				to_left ? left.value << count
					: ((left.value ^ sign) >> count) ^ sign);
}

static bool compare(const char *op, uint64_t a, uint64_t b, bool is_signed)
{
	int order = is_signed ? KTI_COMPARE((int64_t)a, (int64_t)b) : KTI_COMPARE(a, b);

	if (*op == '!')
		return order != 0;
	return order == 0 ? op[1] == '=' : *op == (order < 0 ? '<' : '>');
}

const char *kti_op_text(struct kti_evaluator *eval, struct kti_object object)
{
	const struct kti_type *type = kti_type_strip(object.type);
	bool is_array = type->kind == KTI_ARRAY;

	if (object.text)
		return object.text;
	/* Names are often kept in unsigned char. */
	if ((!is_array && type->kind != KTI_POINTER) || !kti_type_is_integer(type->target) ||
	    kti_type_strip(type->target)->size != 1)
		kti_fail(&eval->err,
			 kti_type_error(KTI_EFAILED, "", object.type, " is not a string"));

	uint64_t address = kti_op_load(eval, object).value;

	if (eval->dry || (!is_array && !address))
		return NULL;
	return kti_read_string(eval->program, address,
			       is_array && type->length ? type->length : MAX_TEXT, eval->arena,
			       &eval->err);
}

static bool texts_match(struct kti_evaluator *eval, bool is_pattern, struct kti_object left,
			struct kti_object right)
{
	const char *a = kti_op_text(eval, left), *b = kti_op_text(eval, right);

	return a && b && !(is_pattern ? fnmatch(b, a, 0) : strcmp(a, b));
}

struct kti_object kti_op_binary(struct kti_evaluator *eval, const char *op, struct kti_object left,
				struct kti_object right)
{
	if (*op == '~' || ((left.text || right.text) && strchr("=!", *op)))
		return kti_op_integer(eval,
				      texts_match(eval, *op == '~', left, right) != (*op == '!'),
				      INT_SIZE, true);
	left = kti_op_load(eval, left);
	right = kti_op_load(eval, right);
	if ((*op == '+' || *op == '-') && (is_pointer(left) || is_pointer(right)))
		return add_to_pointer(eval, *op, left, right);
	left = promote(eval, left);
	right = promote(eval, right);
	if (!strcmp(op, "<<") || !strcmp(op, ">>"))
		return shift(eval, *op == '<', left, right.value);

	/* The usual arithmetic conversions: the wider type wins, and then the unsigned one. */
	bool left_wins = left.type->size == right.type->size ? !left.type->is_signed
							     : left.type->size > right.type->size;
	struct kti_type *type = left_wins ? left.type : right.type;
	uint64_t a = kti_object_value(eval->program, type, left.value).value;
	uint64_t b = kti_object_value(eval->program, type, right.value).value;

	if (strchr("<>=!", *op))
		return kti_op_integer(eval, compare(op, a, b, type->is_signed), INT_SIZE, true);
	return kti_object_value(eval->program, type,
				*op == '+'   ? a + b
				: *op == '-' ? a - b
				: *op == '*' ? a * b
				: *op == '&' ? a & b
				: *op == '|' ? a | b
				: *op == '^' ? a ^ b
					     : divide(eval, *op == '%', a, b, type->is_signed));
}
