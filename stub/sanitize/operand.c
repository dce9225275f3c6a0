#include "stub/sanitize/operand.h"

#include "stub/base/format.h"

#define IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

enum {
	INTEGER, /* its info is log2(bits) << 1, plus 1 if it is signed */
	FLOAT,   /* its info is its bits */
	BIT_INT, /* like an integer; a signed one's true width follows its name */
};

struct wide {
	uint64_t low, high;
};

static struct wide load(uintptr_t handle, unsigned bits)
{
	const uint64_t *words = (const uint64_t *)handle;

	if (bits <= 8 * sizeof(handle))
		return (struct wide){ handle, 0 };
	return bits == 64 ? (struct wide){ *words, 0 }
			  : (struct wide){ words[IS_BIG_ENDIAN], words[!IS_BIG_ENDIAN] };
}

static uint64_t low_bits(uint64_t word, unsigned bits)
{
	return bits < 64 ? word & (((uint64_t)1 << bits) - 1) : word;
}

static void describe_integer(struct kt_operand *operand, struct wide value)
{
	unsigned top = operand->bits - 1;

	operand->is_negative =
		operand->is_signed && (top < 64 ? value.low >> top : value.high >> top % 64) & 1;
	if (operand->is_negative)
		value = (struct wide){ -value.low, ~value.high + !value.low };
	value.low = low_bits(value.low, operand->bits);
	value.high = top < 64 ? 0 : low_bits(value.high, operand->bits - 64);
	operand->magnitude = value.high ? UINT64_MAX : value.low;
	if (value.high)
		kt_format(operand->text, sizeof(operand->text), "%s%#llx%016llx",
			  operand->is_negative ? "-" : "", (unsigned long long)value.high,
			  (unsigned long long)value.low);
	else
		kt_format(operand->text, sizeof(operand->text), "%s%llu",
			  operand->is_negative ? "-" : "", (unsigned long long)value.low);
}

/* As C's %a would, which takes no floating point. */
static void describe_float(struct kt_operand *operand, uint64_t value)
{
	unsigned fraction_bits = operand->bits == 32 ? 23 : 52;
	int most = operand->bits == 32 ? 0xff : 0x7ff,
	    exponent = (int)(value >> fraction_bits) & most;
	uint64_t fraction = low_bits(value, fraction_bits) << (52 - fraction_bits);
	const char *sign = value >> (operand->bits - 1) & 1 ? "-" : "";
	int digits = 13;

	for (; digits > 1 && !(fraction & 15); digits--)
		fraction >>= 4;
	if (exponent == most)
		kt_format(operand->text, sizeof(operand->text), "%s%s", sign,
			  fraction ? "nan" : "inf");
	else
		kt_format(operand->text, sizeof(operand->text), "%s0x%d.%0*llxp%+d", sign,
			  exponent != 0, digits, (unsigned long long)fraction,
			  exponent || fraction ? exponent + !exponent - most / 2 : 0);
}

struct kt_operand kt_operand_of(const struct kt_type *type, uintptr_t handle)
{
	struct kt_operand operand = { .type = type->name, .magnitude = UINT64_MAX, .text = "?" };

	if ((type->kind == INTEGER || type->kind == BIT_INT) && type->info >> 1 <= 7) {
		unsigned stored = 1U << (type->info >> 1);
		uint32_t bits = stored;

		operand.is_signed = type->info & 1;
		if (type->kind == BIT_INT && operand.is_signed)
			kt_port_read(&bits,
				     (uintptr_t)type->name + kt_text_len(type->name, SIZE_MAX) + 1,
				     sizeof(bits));
		operand.bits = bits && bits < stored ? bits : stored;
		describe_integer(&operand, load(handle, stored));
	} else if (type->kind == FLOAT && (type->info == 32 || type->info == 64)) {
		operand.bits = type->info;
		describe_float(&operand, load(handle, operand.bits).low);
	}
	return operand;
}

struct kt_operand kt_operand_of_pointer(uintptr_t pointer)
{
	struct kt_operand operand = { .type = "pointer" };

	kt_format(operand.text, sizeof(operand.text), "0x%llx", (unsigned long long)pointer);
	return operand;
}
