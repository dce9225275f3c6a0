#include "stub/vm/vm.h"

#include "remote/code.h"
#include "stub/base/base.h"
#include "stub/base/divide.h"

KT_STUB_CODE;

/* clang-format off */
#define BINARY { 2, 1, 0 }
#define UNARY { 1, 1, 0 }

static const struct shape {
	uint8_t pops, pushes, operand_size;
} shapes[KT_OPS] = {
	[KT_OP_ADD] = BINARY, BINARY, BINARY, BINARY, BINARY, BINARY, BINARY, BINARY, BINARY, BINARY,
	[KT_OP_NOT] = UNARY, BINARY, BINARY, BINARY, UNARY, BINARY, BINARY, BINARY,
	[KT_OP_SIGN_EXTEND] = { 1, 1, 1 }, [KT_OP_ZERO_EXTEND] = { 1, 1, 1 },
	[KT_OP_LOAD_8] = UNARY, UNARY, UNARY, UNARY,
	[KT_OP_JUMP_IF] = { 1, 0, 2 }, [KT_OP_JUMP] = { 0, 0, 2 },
	[KT_OP_CONSTANT_8] = { 0, 1, 1 }, { 0, 1, 2 }, { 0, 1, 4 }, { 0, 1, 8 },
	[KT_OP_REGISTER] = { 0, 1, 2 }, [KT_OP_END] = { 1, 0, 0 },
	[KT_OP_DUPLICATE] = { 1, 2, 0 }, [KT_OP_DROP] = { 1, 0, 0 }, [KT_OP_SWAP] = { 2, 2, 0 },
	[KT_OP_PICK] = { 0, 1, 1 }, [KT_OP_ROTATE] = { 3, 3, 0 },
	[KT_OP_CALL] = { 0, 0, KT_CALL_SIZE - 1 },
};
/* clang-format on */

static uint64_t operand_of(const uint8_t *instruction)
{
	uint64_t value = 0;

	for (unsigned i = 1; i <= shapes[*instruction].operand_size; i++)
		value = value << 8 | instruction[i];
	return value;
}

/* ---- Verifying */

/* `known` is the depth plus one, or 0 where no path has led yet. */
static bool arrive(uint8_t *known, unsigned depth)
{
	if (!*known)
		*known = (uint8_t)(depth + 1);
	return *known == depth + 1;
}

static bool is_known(enum kt_op op, bool is_clause)
{
	if (op == KT_OP_CALL || op == KT_OP_LEAVE)
		return is_clause;
	if (op == KT_OP_REGISTER || op == KT_OP_END)
		return !is_clause;
	return op < KT_OPS && (shapes[op].pops || shapes[op].operand_size);
}

static bool verify(const uint8_t *code, size_t len, uint8_t *depths, kt_vm_allows *allows)
{
	__builtin_memset(depths, 0, len);
	depths[0] = 1;
	for (size_t at = 0, next; at < len; at = next) {
		enum kt_op op = code[at];

		if (!is_known(op, allows) || (next = at + 1 + shapes[op].operand_size) > len)
			return false;
		for (size_t inside = at + 1; inside < next; inside++)
			if (depths[inside])
				return false;
		if (!depths[at])
			continue;

		uint64_t operand = operand_of(&code[at]);
		unsigned pops = op == KT_OP_CALL ? code[at + 1] >> 1 : shapes[op].pops;
		unsigned pushes = op == KT_OP_CALL ? code[at + 1] & 1 : shapes[op].pushes;
		unsigned before = depths[at] - 1U, after = before - pops + pushes;
		bool goes_on = op != KT_OP_JUMP && op != KT_OP_END && op != KT_OP_LEAVE;

		if (before < pops || after > KT_VM_MAX_DEPTH ||
		    (op == KT_OP_PICK && operand >= before) ||
		    (op == KT_OP_SIGN_EXTEND && !operand))
			return false;
		if (op == KT_OP_CALL &&
		    !allows(code[at + 2], kt_vm_call_operand(&code[at]), code[at + 1]))
			return false;
		if ((op == KT_OP_JUMP || op == KT_OP_JUMP_IF) &&
		    (operand < next || operand >= len || !arrive(&depths[operand], after)))
			return false;
		if (goes_on && (next == len || !arrive(&depths[next], after)))
			return false;
	}
	return true;
}

bool kt_vm_verify(const uint8_t *code, size_t len)
{
	uint8_t depths[KT_VM_MAX_CODE];

	return len && len <= KT_VM_MAX_CODE && verify(code, len, depths, NULL);
}

bool kt_vm_verify_clause(const uint8_t *code, size_t len, uint8_t *work, kt_vm_allows *allows)
{
	return len && verify(code, len, work, allows);
}

/* ---- Running */

static uint64_t shift_right_signed(uint64_t value, uint64_t count)
{
	return (uint64_t)((int64_t)value >> (count < 63 ? count : 63));
}

static uint64_t negate_if(bool is_negative, uint64_t value)
{
	return is_negative ? 0 - value : value;
}

static uint64_t divide_signed(uint64_t left, uint64_t right)
{
	return negate_if((left ^ right) >> 63,
			 kt_divide(negate_if(left >> 63, left), negate_if(right >> 63, right)));
}

/* The divisor is not 0. */
static uint64_t combine(enum kt_op op, uint64_t left, uint64_t right)
{
	switch (op) {
	case KT_OP_ADD:
		return left + right;
	case KT_OP_SUBTRACT:
		return left - right;
	case KT_OP_MULTIPLY:
		return left * right;
	case KT_OP_DIVIDE_SIGNED:
		return divide_signed(left, right);
	case KT_OP_DIVIDE:
		return kt_divide(left, right);
	case KT_OP_REMAINDER_SIGNED:
		return left - divide_signed(left, right) * right;
	case KT_OP_REMAINDER:
		return kt_remainder(left, right);
	case KT_OP_SHIFT_LEFT:
		return right < 64 ? left << right : 0;
	case KT_OP_SHIFT_RIGHT_SIGNED:
		return shift_right_signed(left, right);
	case KT_OP_SHIFT_RIGHT:
		return right < 64 ? left >> right : 0;
	case KT_OP_AND:
		return left & right;
	case KT_OP_OR:
		return left | right;
	case KT_OP_XOR:
		return left ^ right;
	case KT_OP_EQUAL:
		return left == right;
	case KT_OP_LESS_SIGNED:
		return (int64_t)left < (int64_t)right;
	default:
		return left < right;
	}
}

/* A failure leaves the address in place. */
static bool load(uint64_t *word, size_t size)
{
	uint64_t value = 0;

	if (*word > 0 - (uint64_t)size || kt_port_read(&value, *word, size) != size)
		return false;
	*word = value;
	return true;
}

static void swap(uint64_t *left, uint64_t *right)
{
	uint64_t was = *left;

	*left = *right;
	*right = was;
}

/* `words` starts at the first that the operation pops, and receives those that it pushes. */
static bool apply(enum kt_op op, uint64_t operand, uint64_t *words)
{
	unsigned spare_bits = operand < 64 ? 64 - (unsigned)operand : 0;

	if (op >= KT_OP_DIVIDE_SIGNED && op <= KT_OP_REMAINDER && !words[1])
		return false;
	if (op >= KT_OP_LOAD_8 && op <= KT_OP_LOAD_64)
		return load(words, (size_t)1 << (op - KT_OP_LOAD_8));
	if (op >= KT_OP_CONSTANT_8 && op <= KT_OP_CONSTANT_64)
		words[0] = operand;
	else if (op == KT_OP_NOT || op == KT_OP_INVERT)
		words[0] = op == KT_OP_NOT ? !words[0] : ~words[0];
	else if (op == KT_OP_SIGN_EXTEND)
		words[0] = shift_right_signed(words[0] << spare_bits, spare_bits);
	else if (op == KT_OP_ZERO_EXTEND)
		words[0] = operand ? words[0] << spare_bits >> spare_bits : 0;
	else if (op == KT_OP_DUPLICATE)
		words[1] = words[0];
	else if (op == KT_OP_PICK)
		words[0] = *(words - 1 - operand);
	else if (op < KT_OP_SIGN_EXTEND)
		words[0] = combine(op, words[0], words[1]);
	if (op == KT_OP_ROTATE)
		swap(&words[1], &words[2]);
	if (op == KT_OP_SWAP || op == KT_OP_ROTATE)
		swap(&words[0], &words[1]);
	return true;
}

/* Any instruction that conditions and clauses both have. */
static __attribute__((noinline)) struct kt_vm_place step(const uint8_t *code, const uint8_t *at,
							 uint64_t *top)
{
	enum kt_op op = *at;
	uint64_t operand = operand_of(at);

	top -= shapes[op].pops;
	if (op == KT_OP_JUMP || (op == KT_OP_JUMP_IF && *top))
		return (struct kt_vm_place){ code + operand, top };
	if (!apply(op, operand, top))
		return (struct kt_vm_place){ NULL, top };
	return (struct kt_vm_place){ at + 1 + shapes[op].operand_size, top + shapes[op].pushes };
}

bool kt_vm_run(const uint8_t *code, const struct kt_vm_world *world, uint64_t *result)
{
	uint64_t stack[KT_VM_MAX_DEPTH] = { 0 };
	struct kt_vm_place now = { code, stack };

	while (now.at && *now.at != KT_OP_END) {
		if (*now.at != KT_OP_REGISTER)
			now = step(code, now.at, now.top);
		else if (world->read_reg(world->context, (unsigned)operand_of(now.at), now.top++))
			now.at += 1 + shapes[KT_OP_REGISTER].operand_size;
		else
			return false;
	}
	if (now.at)
		*result = now.top[-1];
	return now.at;
}

struct kt_vm_place kt_vm_step_clause(const uint8_t *code, const uint8_t *at, uint64_t *top,
				     struct kt_vm *vm)
{
	struct kt_vm_place next = step(code, at, top);

	if (!next.at) {
		vm->fault = *at >= KT_OP_LOAD_8 ? KT_FAULT_ADDRESS : KT_FAULT_DIVISION;
		vm->address = *at >= KT_OP_LOAD_8 ? *next.top : 0;
	}
	return next;
}
