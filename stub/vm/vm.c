#include "stub/vm/vm.h"

#include "remote/code.h"
#include "stub/base/base.h"

KT_STUB_CODE;

/* gdb's numbers. */
/* clang-format off */
enum op {
	ADD = 0x02, SUBTRACT, MULTIPLY, DIVIDE_SIGNED, DIVIDE, REMAINDER_SIGNED, REMAINDER,
	SHIFT_LEFT, SHIFT_RIGHT_SIGNED, SHIFT_RIGHT,
	NOT = 0x0e, AND, OR, XOR, INVERT, EQUAL, LESS_SIGNED, LESS, SIGN_EXTEND,
	LOAD_8, LOAD_16, LOAD_32, LOAD_64,
	JUMP_IF = 0x20, JUMP, CONSTANT_8, CONSTANT_16, CONSTANT_32, CONSTANT_64, REGISTER, END,
	DUPLICATE, DROP, ZERO_EXTEND, SWAP,
	PICK = 0x32, ROTATE,
	OPS
};

#define BINARY { 2, 1, 0 }
#define UNARY { 1, 1, 0 }

/* An operation that neither pops nor pushes is not one of ours, unless it is JUMP. */
static const struct shape {
	uint8_t pops, pushes, operand_size;
} shapes[OPS] = {
	[ADD] = BINARY, BINARY, BINARY, BINARY, BINARY, BINARY, BINARY, BINARY, BINARY, BINARY,
	[NOT] = UNARY, [AND] = BINARY, BINARY, BINARY, [INVERT] = UNARY, [EQUAL] = BINARY, BINARY, BINARY,
	[SIGN_EXTEND] = { 1, 1, 1 }, [ZERO_EXTEND] = { 1, 1, 1 },
	[LOAD_8] = UNARY, UNARY, UNARY, UNARY,
	[JUMP_IF] = { 1, 0, 2 }, [JUMP] = { 0, 0, 2 }, [END] = { 1, 0, 0 },
	[CONSTANT_8] = { 0, 1, 1 }, { 0, 1, 2 }, { 0, 1, 4 }, { 0, 1, 8 }, [REGISTER] = { 0, 1, 2 },
	[DUPLICATE] = { 1, 2, 0 }, [DROP] = { 1, 0, 0 }, [SWAP] = { 2, 2, 0 },
	[PICK] = { 0, 1, 1 }, [ROTATE] = { 3, 3, 0 },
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

bool kt_vm_verify(const uint8_t *code, size_t len)
{
	uint8_t depths[KT_VM_MAX_CODE] = { 1 };

	if (!len || len > KT_VM_MAX_CODE)
		return false;
	for (size_t at = 0, next; at < len; at = next) {
		enum op op = code[at];

		if (op >= OPS || (!shapes[op].pops && !shapes[op].pushes && op != JUMP) ||
		    (next = at + 1 + shapes[op].operand_size) > len)
			return false;
		for (size_t inside = at + 1; inside < next; inside++)
			if (depths[inside])
				return false;
		if (!depths[at])
			continue;

		uint64_t operand = operand_of(&code[at]);
		unsigned before = depths[at] - 1U,
			 after = before - shapes[op].pops + shapes[op].pushes;

		if (before < shapes[op].pops || after > KT_VM_MAX_DEPTH ||
		    (op == PICK && operand >= before) || (op == SIGN_EXTEND && !operand))
			return false;
		if ((op == JUMP || op == JUMP_IF) &&
		    (operand < next || operand >= len || !arrive(&depths[operand], after)))
			return false;
		if (op != JUMP && op != END && (next == len || !arrive(&depths[next], after)))
			return false;
	}
	return true;
}

/* ---- Running */

static uint64_t shift_right_signed(uint64_t value, uint64_t count)
{
	return (uint64_t)((int64_t)value >> (count < 63 ? count : 63));
}

/* The divisor is not 0. One of -1 could overflow. */
static uint64_t combine(enum op op, uint64_t left, uint64_t right)
{
	switch (op) {
	case ADD:
		return left + right;
	case SUBTRACT:
		return left - right;
	case MULTIPLY:
		return left * right;
	case DIVIDE_SIGNED:
		return right == UINT64_MAX ? 0 - left : (uint64_t)((int64_t)left / (int64_t)right);
	case DIVIDE:
		return left / right;
	case REMAINDER_SIGNED:
		return right == UINT64_MAX ? 0 : (uint64_t)((int64_t)left % (int64_t)right);
	case REMAINDER:
		return left % right;
	case SHIFT_LEFT:
		return right < 64 ? left << right : 0;
	case SHIFT_RIGHT_SIGNED:
		return shift_right_signed(left, right);
	case SHIFT_RIGHT:
		return right < 64 ? left >> right : 0;
	case AND:
		return left & right;
	case OR:
		return left | right;
	case XOR:
		return left ^ right;
	case EQUAL:
		return left == right;
	case LESS_SIGNED:
		return (int64_t)left < (int64_t)right;
	default:
		return left < right;
	}
}

static bool load(uint64_t *word, size_t size)
{
	uint64_t address = *word;

	*word = 0;
	return address <= 0 - (uint64_t)size && kt_port_read(word, address, size) == size;
}

static void swap(uint64_t *left, uint64_t *right)
{
	uint64_t was = *left;

	*left = *right;
	*right = was;
}

/* `words` starts at the first that the operation pops, and receives those that it pushes. */
static bool apply(enum op op, uint64_t operand, uint64_t *words, const struct kt_vm_world *world)
{
	unsigned spare_bits = operand < 64 ? 64 - (unsigned)operand : 0;

	if (op >= DIVIDE_SIGNED && op <= REMAINDER && !words[1])
		return false;
	if (op >= LOAD_8 && op <= LOAD_64)
		return load(words, (size_t)1 << (op - LOAD_8));
	if (op == REGISTER)
		return world->read_reg(world->context, (unsigned)operand, words);
	if (op >= CONSTANT_8 && op <= CONSTANT_64)
		words[0] = operand;
	else if (op == NOT || op == INVERT)
		words[0] = op == NOT ? !words[0] : ~words[0];
	else if (op == SIGN_EXTEND)
		words[0] = shift_right_signed(words[0] << spare_bits, spare_bits);
	else if (op == ZERO_EXTEND)
		words[0] = operand ? words[0] << spare_bits >> spare_bits : 0;
	else if (op == DUPLICATE)
		words[1] = words[0];
	else if (op == PICK)
		words[0] = *(words - 1 - operand);
	else if (op < SIGN_EXTEND)
		words[0] = combine(op, words[0], words[1]);
	if (op == ROTATE)
		swap(&words[1], &words[2]);
	if (op == SWAP || op == ROTATE)
		swap(&words[0], &words[1]);
	return true;
}

bool kt_vm_run(const uint8_t *code, const struct kt_vm_world *world, uint64_t *result)
{
	uint64_t stack[KT_VM_MAX_DEPTH] = { 0 }, *top = stack;

	for (const uint8_t *at = code;;) {
		enum op op = *at;
		uint64_t operand = operand_of(at);

		top -= shapes[op].pops;
		if (op == END) {
			*result = *top;
			return true;
		}
		if (!apply(op, operand, top, world))
			return false;
		at = op == JUMP || (op == JUMP_IF && *top) ? code + operand
							   : at + 1 + shapes[op].operand_size;
		top += shapes[op].pushes;
	}
}
