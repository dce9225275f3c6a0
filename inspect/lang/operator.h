/* C's operators on objects. Errors are left in the query. */
#ifndef KTI_OPERATOR_H
#define KTI_OPERATOR_H

#include "inspect/debug/object/object.h"

/* clang-format off */
enum kti_operator {
	/* Arithmetic, then comparisons, then logic. */
	KTI_C_OR, KTI_C_XOR, KTI_C_AND, KTI_C_LEFT, KTI_C_RIGHT,
	KTI_C_ADD, KTI_C_SUBTRACT, KTI_C_MULTIPLY, KTI_C_DIVIDE, KTI_C_REMAINDER,
	KTI_C_EQUAL, KTI_C_UNEQUAL, KTI_C_LESS, KTI_C_AT_MOST, KTI_C_MORE, KTI_C_AT_LEAST,
	KTI_C_MATCHES, /* ~, of a text and a shell's pattern */
	KTI_C_BOTH, KTI_C_EITHER,
	KTI_C_ONE_OF, /* D's ^^ */
	KTI_C_BINARIES,

	KTI_C_PLUS = KTI_C_BINARIES, KTI_C_MINUS, KTI_C_INVERT, KTI_C_NOT,
	KTI_C_OPERATORS,
};
/* clang-format on */

extern const char *const kti_operator_tokens[KTI_C_OPERATORS];

/* An arithmetic operator or a comparison, on numbers that are extended to 64 bits from their common
 * type. A divisor must not be 0, and a shift must be under 64. The result is not cut to the type.
 */
static inline uint64_t kti_compute(enum kti_operator op, uint64_t a, uint64_t b, bool is_signed)
{
	int64_t x = (int64_t)a, y = (int64_t)b;

	/* The least number divided by -1 would overflow. */
	/* clang-format off */
	switch (op) {
	case KTI_C_OR:        return a | b;
	case KTI_C_XOR:       return a ^ b;
	case KTI_C_AND:       return a & b;
	case KTI_C_LEFT:      return a << b;
	case KTI_C_RIGHT:     return is_signed ? (uint64_t)(x >> b) : a >> b;
	case KTI_C_ADD:       return a + b;
	case KTI_C_SUBTRACT:  return a - b;
	case KTI_C_MULTIPLY:  return a * b;
	case KTI_C_DIVIDE:    return !is_signed ? a / b : y == -1 ? 0 - a : (uint64_t)(x / y);
	case KTI_C_REMAINDER: return !is_signed ? a % b : y == -1 ? 0 : (uint64_t)(x % y);
	case KTI_C_EQUAL:     return a == b;
	case KTI_C_UNEQUAL:   return a != b;
	case KTI_C_LESS:      return is_signed ? x < y : a < b;
	case KTI_C_AT_MOST:   return is_signed ? x <= y : a <= b;
	case KTI_C_MORE:      return is_signed ? x > y : a > b;
	default:              return is_signed ? x >= y : a >= b;
	}
	/* clang-format on */
}

/* char, short, int or long, or its unsigned type. Any size but 1, 2 and 4 is long's. */
struct kti_type *kti_c_integer(uint64_t size, bool is_signed);
/* A value of the type that an integer of that size is promoted to. */
struct kti_object kti_op_integer(struct kti_query *q, uint64_t value, uint64_t size,
				 bool is_signed);
/* A text that is not in the program's memory, as a string literal is. */
struct kti_object kti_op_string(struct kti_query *q, const char *text);

/* The value of a scalar, or a pointer to an array's first element or to a function. */
struct kti_object kti_op_load(struct kti_query *q, struct kti_object object);
struct kti_object kti_op_address(struct kti_query *q, struct kti_object object);
/* A string's text, or that in an array of bytes or at a pointer to them. NULL for a null pointer.
 */
const char *kti_op_text(struct kti_query *q, struct kti_object object);

struct kti_object kti_op_unary(struct kti_query *q, enum kti_operator op, struct kti_object object);
/* Any operator before KTI_C_BOTH. With a string, == and != compare text. */
struct kti_object kti_op_binary(struct kti_query *q, enum kti_operator op, struct kti_object left,
				struct kti_object right);
/* The type that C's usual arithmetic conversions give to two scalars. */
struct kti_type *kti_common_type(struct kti_type *left, struct kti_type *right);

#endif
