/* Instructions, constants, and the conversions between kinds of operand. */
#include <string.h>

#include "inspect/dtrace/compiler.h"

#define MAX_CONSTANTS (1 << 20) /* so that a blob fits 32 bits */

/* ---- Types */

static struct kti_type *const own_types[] = {
	&(struct kti_type){ .name = "symbol", .id = KT_VALUE_SYMBOL },
	&(struct kti_type){ .name = "address", .id = KT_VALUE_PLACE },
	&(struct kti_type){ .name = "module", .id = KT_VALUE_MODULE },
	&(struct kti_type){ .name = "string", .id = KT_VALUE_STRING },
	&(struct kti_type){ .name = "bytes", .id = KT_VALUE_BYTES },
	&(struct kti_type){ .name = "stack", .id = KT_VALUE_STACK },
	&(struct kti_type){ .name = "ustack", .id = KT_VALUE_USER_STACK },
	NULL,
};

struct kti_type *kti_d_type(enum kt_value_type code)
{
	struct kti_type *const *type = own_types;

	while ((*type)->id != code)
		type++;
	return *type;
}

uint8_t kti_d_type_code(struct kti_type *type)
{
	for (size_t i = 0; own_types[i]; i++)
		if (type == own_types[i])
			return (uint8_t)type->id;
	type = kti_type_strip(type);
	return type->kind == KTI_POINTER ? KT_VALUE_POINTER
					 : (uint8_t)(KTI_MIN(type->size, 8) |
						     (type->is_signed ? 0 : KT_VALUE_UNSIGNED));
}

struct kti_type *kti_d_integer(struct kti_compiler *c, uint64_t size, bool is_signed)
{
	return kti_type_integer(
		c->q.arena,
		kti_arena_format(c->q.arena, "%sint%" PRIu64 "_t", is_signed ? "" : "u", 8 * size),
		size, is_signed);
}

bool kti_d_is_scalar(struct kti_type *type)
{
	type = kti_type_strip(type);
	return (kti_type_is_integer(type) || type->kind == KTI_POINTER) && type->size &&
	       type->size <= 8 && !(type->size & (type->size - 1));
}

bool kti_d_is_string(struct kti_type *type)
{
	return type == kti_d_type(KT_VALUE_STRING);
}

const char *kti_d_type_name(struct kti_compiler *c, struct kti_type *type)
{
	return kti_d_type_code(type) > KT_VALUE_POINTER ? type->name
							: kti_type_declare(c->q.arena, type, "");
}

/* ---- Constants */

uint32_t kti_d_blob(struct kti_compiler *c, const void *bytes, size_t len)
{
	size_t offset = c->script->constants.count;

	if (len > KT_BLOB_MAX || offset + len >= MAX_CONSTANTS)
		kti_d_fail(c, NULL, "a string is too long, or the script has too many");
	if (!len || kti_d_failed(c))
		return 0;

	const char *key = kti_arena_hex(c->q.arena, bytes, len);

	if (kti_map_add(&c->constants, key, 0, (void *)(uintptr_t)KT_BLOB(offset, len)))
		for (size_t i = 0; i < len; i++)
			*KTI_PUSH(c->q.arena, &c->script->constants) = ((const uint8_t *)bytes)[i];
	return (uint32_t)(uintptr_t)kti_map_get(&c->constants, key, 0);
}

uint32_t kti_d_text_blob(struct kti_compiler *c, const char *text)
{
	return kti_d_blob(c, text, strlen(text));
}

/* ---- Instructions */

void kti_d_op_with(struct kti_compiler *c, enum kt_op op, int change, uint64_t operand, size_t size)
{
	*KTI_PUSH(c->q.arena, &c->script->code) = op;
	while (size--)
		*KTI_PUSH(c->q.arena, &c->script->code) = (uint8_t)(operand >> 8 * size);
	if ((c->depth += (unsigned)change) > KT_VM_MAX_DEPTH)
		kti_d_fail(c, NULL, "this expression is too deep");
	if (c->script->code.count - c->code_start > KT_PROBE_MAX_CODE)
		kti_d_fail(c, NULL, "this clause is too long; split it in two");
}

void kti_d_op(struct kti_compiler *c, enum kt_op op, int change)
{
	kti_d_op_with(c, op, change, 0, 0);
}

void kti_d_push(struct kti_compiler *c, uint64_t number)
{
	unsigned order = number > UINT32_MAX ? 3 : number > UINT16_MAX ? 2 : number > UINT8_MAX;

	kti_d_op_with(c, KT_OP_CONSTANT_8 + order, 1, number, 1U << order);
}

void kti_d_call(struct kti_compiler *c, enum kt_probe_call function, unsigned operand, size_t pops,
		bool pushes)
{
	kti_d_op_with(c, KT_OP_CALL, pushes - (int)pops,
		      KT_CALL_SHAPE(pops, pushes) << 24 | function << 16 | operand,
		      KT_CALL_SIZE - 1);
}

size_t kti_d_jump(struct kti_compiler *c, enum kt_op op)
{
	kti_d_op_with(c, op, -(op == KT_OP_JUMP_IF), 0, 2);
	return c->script->code.count - 2;
}

void kti_d_land(struct kti_compiler *c, size_t jump)
{
	kti_encode(c->script->code.items + jump, c->script->code.count - c->code_start, 2, true);
}

/* ---- Operands */

struct kti_operand kti_d_value(struct kti_type *type, const char *at)
{
	return (struct kti_operand){ .type = type, .at = at };
}

struct kti_operand kti_d_constant(struct kti_compiler *c, struct kti_type *type, uint64_t number,
				  const char *at)
{
	struct kti_operand constant = {
		.type = type,
		.at = at,
		.is_constant = true,
		.number = kti_object_value(c->q.program, type, number).value,
		.code = c->script->code.count,
	};

	kti_d_push(c, constant.number);
	return constant;
}

struct kti_operand kti_d_literal(struct kti_compiler *c, const char *text, const char *at)
{
	struct kti_operand literal = { .type = kti_d_type(KT_VALUE_STRING),
				       .at = at,
				       .text = text };

	kti_d_push(c, kti_d_blob(c, text, strnlen(text, c->script->header.string_size - 1)));
	return literal;
}

void kti_d_retract(struct kti_compiler *c, struct kti_operand constant)
{
	c->script->code.count = constant.code;
	c->depth--;
}

static void extend(struct kti_compiler *c, bool is_signed, uint64_t bits)
{
	if (bits < 64)
		kti_d_op_with(c, is_signed ? KT_OP_SIGN_EXTEND : KT_OP_ZERO_EXTEND, 0, bits, 1);
}

void kti_d_narrow(struct kti_compiler *c, struct kti_type *type)
{
	type = kti_type_strip(type);
	if (type->kind != KTI_BOOL) {
		extend(c, type->is_signed, 8 * type->size);
		return;
	}
	kti_d_op(c, KT_OP_NOT, 0);
	kti_d_op(c, KT_OP_NOT, 0);
}

static struct kti_operand read_memory(struct kti_compiler *c, struct kti_operand object)
{
	struct kti_type *type = kti_type_strip(object.type);
	uint64_t bits = object.bit_size ? object.bit_offset + object.bit_size : 8 * type->size;
	unsigned order = bits > 32 ? 3 : bits > 16 ? 2 : bits > 8;

	if (!kti_d_is_scalar(type) || bits > 64) {
		kti_d_fail(c, object.at, "a value cannot be of type %s; use a member, or tracemem",
			   kti_d_type_name(c, object.type));
		return kti_d_value(kti_d_integer(c, 8, true), object.at);
	}
	kti_d_op(c, KT_OP_LOAD_8 + order, 0);
	if (object.bit_offset) {
		kti_d_push(c, object.bit_offset);
		kti_d_op(c, KT_OP_SHIFT_RIGHT, -1);
	}
	if (object.bit_size || type->is_signed)
		extend(c, type->is_signed, bits - object.bit_offset);
	/* A narrow bit-field is an int, whatever it was declared as. */
	return kti_d_value(object.bit_size && object.bit_size < 32 ? kti_d_integer(c, 4, true)
								   : object.type,
			   object.at);
}

struct kti_operand kti_d_load(struct kti_compiler *c, struct kti_operand operand)
{
	if (operand.place == KTI_D_VARIABLE)
		return kti_d_fetch(c, operand, false);
	if (operand.place == KTI_D_VALUE)
		return operand;

	struct kti_type *type = kti_type_strip(operand.type);
	bool is_array = type->kind == KTI_ARRAY;

	if (!is_array && type->kind != KTI_FUNCTION)
		return read_memory(c, operand);
	operand = kti_d_value(kti_type_pointer(c->q.arena, is_array ? type->target : type,
					       c->q.program->arch->word_size),
			      operand.at);
	if (is_array && kti_type_is_char(type->target))
		operand.text_len = type->length ? type->length : KT_PROBE_MAX_STRING;
	return operand;
}

struct kti_operand kti_d_settle(struct kti_compiler *c, struct kti_operand operand)
{
	operand = kti_d_load(c, operand);
	return operand.text_len ? kti_d_string(c, operand, false) : operand;
}

struct kti_operand kti_d_scalar(struct kti_compiler *c, struct kti_operand operand)
{
	operand = kti_d_load(c, operand);
	if (kti_d_is_scalar(operand.type))
		return operand;
	kti_d_fail(c, operand.at, "expected an integer or a pointer, but this is of type %s",
		   kti_d_type_name(c, operand.type));
	return kti_d_value(kti_d_integer(c, 8, true), operand.at);
}

struct kti_operand kti_d_string(struct kti_compiler *c, struct kti_operand operand, bool from_any)
{
	operand = kti_d_load(c, operand);

	struct kti_type *type = kti_type_strip(operand.type);

	if (kti_d_is_string(operand.type))
		return operand;
	if (from_any ? kti_d_is_scalar(type)
		     : type->kind == KTI_POINTER && kti_type_is_char(type->target)) {
		kti_d_push(c, operand.text_len ? operand.text_len : KT_PROBE_MAX_STRING);
		kti_d_call(c, KT_CALL_STRING, 0, 2, true);
	} else if (!operand.is_constant || operand.number) {
		kti_d_fail(
			c, operand.at,
			"expected a string, but this is of type %s; stringof and copyinstr make one",
			kti_d_type_name(c, operand.type));
	}
	return kti_d_value(kti_d_type(KT_VALUE_STRING), operand.at);
}

struct kti_operand kti_d_convert(struct kti_compiler *c, struct kti_operand operand,
				 struct kti_type *type)
{
	if (kti_d_is_string(type))
		return kti_d_string(c, operand, false);
	if (!kti_d_is_scalar(type))
		kti_d_fail(c, operand.at, "a value cannot be of type %s", kti_d_type_name(c, type));
	operand = kti_d_scalar(c, operand);
	if (operand.is_constant && !kti_d_failed(c)) {
		kti_d_retract(c, operand);
		return kti_d_constant(c, type, operand.number, operand.at);
	}
	kti_d_narrow(c, type);
	return kti_d_value(type, operand.at);
}
