#include "inspect/lang/operator.h"

#include <fnmatch.h>
#include <string.h>

#define INT_SIZE 4
#define MAX_TEXT 4096

const char *const kti_operator_tokens[KTI_C_OPERATORS] = {
	"|", "^",  "&", "<<", ">>", "+",  "-",  "*",  "/", "%", "==", "!=",
	"<", "<=", ">", ">=", "~",  "&&", "||", "^^", "+", "-", "~",  "!",
};

struct kti_type *kti_c_integer(uint64_t size, bool is_signed)
{
	static struct kti_type types[][2] = {
		{ { .kind = KTI_INT, .name = "unsigned char", .size = 1 },
		  { .kind = KTI_INT, .name = "signed char", .size = 1, .is_signed = true } },
		{ { .kind = KTI_INT, .name = "unsigned short", .size = 2 },
		  { .kind = KTI_INT, .name = "short", .size = 2, .is_signed = true } },
		{ { .kind = KTI_INT, .name = "unsigned int", .size = 4 },
		  { .kind = KTI_INT, .name = "int", .size = 4, .is_signed = true } },
		{ { .kind = KTI_INT, .name = "unsigned long", .size = 8 },
		  { .kind = KTI_INT, .name = "long", .size = 8, .is_signed = true } },
	};

	return &types[size == 1 ? 0 : size == 2 ? 1 : size == 4 ? 2 : 3][is_signed];
}

struct kti_object kti_op_integer(struct kti_query *q, uint64_t value, uint64_t size, bool is_signed)
{
	return kti_object_value(q->program, kti_c_integer(KTI_MAX(size, INT_SIZE), is_signed),
				value);
}

struct kti_object kti_op_string(struct kti_query *q, const char *text)
{
	struct kti_object string = kti_object_value(q->program, kti_c_integer(1, false), 0);

	string.type = &kti_void;
	string.text = text;
	return string;
}

static struct kti_object pointer_to(struct kti_query *q, struct kti_type *type, uint64_t address)
{
	return kti_object_value(
		q->program, kti_type_pointer(q->arena, type, q->program->arch->word_size), address);
}

struct kti_object kti_op_address(struct kti_query *q, struct kti_object object)
{
	if (object.is_value || object.bit_size)
		kti_raise(q, KTI_EFAILED, "a %s has no address",
			  object.is_value ? "computed value" : "bit-field");
	return pointer_to(q, object.type, object.address);
}

struct kti_object kti_op_load(struct kti_query *q, struct kti_object object)
{
	struct kti_type *type = kti_type_strip(object.type);

	if (object.text)
		kti_raise(q, KTI_EUSAGE, "a string can only be compared, with ==, != or ~");
	if (type->kind == KTI_ARRAY)
		return pointer_to(q, type->target, object.address);
	if (type->kind == KTI_FUNCTION)
		return pointer_to(q, object.type, object.address);

	uint64_t value = kti_read(q, object, "");

	/* A narrow bit-field is promoted to int, whatever it was declared as. */
	return object.bit_size && object.bit_size < 8 * INT_SIZE
		       ? kti_op_integer(q, value, INT_SIZE, true)
		       : kti_object_value(q->program, object.type, value);
}

/* The integer promotions. A pointer counts as an unsigned long. */
static struct kti_type *promoted(struct kti_type *type)
{
	type = kti_type_strip(type);
	return kti_c_integer(KTI_MAX(type->size, INT_SIZE),
			     type->is_signed || type->size < INT_SIZE);
}

/* The wider type wins, and then the unsigned one. */
struct kti_type *kti_common_type(struct kti_type *left, struct kti_type *right)
{
	left = promoted(left);
	right = promoted(right);
	return (left->size == right->size ? !left->is_signed : left->size > right->size) ? left
											 : right;
}

struct kti_object kti_op_unary(struct kti_query *q, enum kti_operator op, struct kti_object object)
{
	object = kti_op_load(q, object);
	if (op == KTI_C_NOT)
		return kti_op_integer(q, !object.value, INT_SIZE, true);
	return kti_object_value(q->program, promoted(object.type),
				op == KTI_C_MINUS    ? 0 - object.value
				: op == KTI_C_INVERT ? ~object.value
						     : object.value);
}

/* As in GNU C, void has a size of 1. */
static uint64_t stride(struct kti_query *q, struct kti_object pointer)
{
	struct kti_object target = kti_element(q, pointer, 0);
	enum kti_kind kind = kti_type_strip(target.type)->kind;

	return kind == KTI_VOID || kind == KTI_FUNCTION ? 1 : kti_sizeof(q, target);
}

static uint64_t compute(struct kti_query *q, enum kti_operator op, uint64_t a, uint64_t b,
			struct kti_type *type)
{
	if ((op == KTI_C_DIVIDE || op == KTI_C_REMAINDER) && !b)
		kti_raise(q, KTI_EFAILED, "division by zero");
	else if ((op == KTI_C_LEFT || op == KTI_C_RIGHT) && b >= 8 * type->size)
		kti_raise(q, KTI_EFAILED, "the shift is wider than %s", type->name);
	else
		return kti_compute(op, a, b, type->is_signed);
	return 0;
}

static struct kti_object add_to_pointer(struct kti_query *q, enum kti_operator op,
					struct kti_object left, struct kti_object right)
{
	struct kti_object pointer = kti_type_is_pointer(left.type) ? left : right,
			  other = kti_type_is_pointer(left.type) ? right : left;
	struct kti_type *difference = kti_c_integer(8, true);
	uint64_t size = stride(q, pointer);

	if (op == KTI_C_SUBTRACT && kti_type_is_pointer(left.type) &&
	    kti_type_is_pointer(right.type))
		return kti_object_value(
			q->program, difference,
			compute(q, KTI_C_DIVIDE, left.value - right.value, size, difference));
	if (kti_type_is_pointer(other.type) ||
	    (op == KTI_C_SUBTRACT && kti_type_is_pointer(right.type)))
		kti_raise(q, KTI_EFAILED, "those operands of %s make no sense for a pointer",
			  kti_operator_tokens[op]);
	return kti_object_value(q->program, pointer.type,
				kti_compute(op, pointer.value, size * other.value, false));
}

const char *kti_op_text(struct kti_query *q, struct kti_object object)
{
	const struct kti_type *type = kti_type_strip(object.type);
	bool is_array = type->kind == KTI_ARRAY;

	if (object.text)
		return object.text;
	/* Names are often kept in unsigned char. */
	if ((!is_array && type->kind != KTI_POINTER) || !kti_type_is_integer(type->target) ||
	    kti_type_strip(type->target)->size != 1)
		kti_check(q, kti_type_error(KTI_EFAILED, "", object.type, " is not a string"));

	uint64_t address = kti_op_load(q, object).value;

	if (!is_array && !address)
		return NULL;
	return kti_read_string(q, address, is_array && type->length ? type->length : MAX_TEXT);
}

static bool texts_match(struct kti_query *q, bool is_pattern, struct kti_object left,
			struct kti_object right)
{
	const char *a = kti_op_text(q, left), *b = kti_op_text(q, right);

	return a && b && !(is_pattern ? fnmatch(b, a, 0) : strcmp(a, b));
}

struct kti_object kti_op_binary(struct kti_query *q, enum kti_operator op, struct kti_object left,
				struct kti_object right)
{
	if (op == KTI_C_MATCHES ||
	    ((left.text || right.text) && (op == KTI_C_EQUAL || op == KTI_C_UNEQUAL)))
		return kti_op_integer(q,
				      texts_match(q, op == KTI_C_MATCHES, left, right) !=
					      (op == KTI_C_UNEQUAL),
				      INT_SIZE, true);
	left = kti_op_load(q, left);
	right = kti_op_load(q, right);
	if ((op == KTI_C_ADD || op == KTI_C_SUBTRACT) &&
	    (kti_type_is_pointer(left.type) || kti_type_is_pointer(right.type)))
		return add_to_pointer(q, op, left, right);

	bool is_shift = op == KTI_C_LEFT || op == KTI_C_RIGHT;
	struct kti_type *type = kti_common_type(left.type, is_shift ? left.type : right.type);
	uint64_t a = kti_object_value(q->program, type, left.value).value;
	uint64_t b = is_shift ? right.value : kti_object_value(q->program, type, right.value).value;

	return kti_object_value(q->program,
				op >= KTI_C_EQUAL ? kti_c_integer(INT_SIZE, true) : type,
				compute(q, op, a, b, type));
}
