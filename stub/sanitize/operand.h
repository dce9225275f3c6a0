/* The operands that the compilers pass for undefined behaviour. */
#ifndef KT_STUB_OPERAND_H
#define KT_STUB_OPERAND_H

#include "stub/base/base.h"

struct kt_type {
	uint16_t kind, info;
	char name[]; /* in quotes */
};

struct kt_operand {
	const char *type;
	bool is_signed, is_negative;
	unsigned bits;
	uint64_t magnitude; /* of an integer, or UINT64_MAX if it is larger */
	char text[40];      /* "?" if the type is of an unknown kind */
};

/* `handle` is the value if that fits, or else its address. */
struct kt_operand kt_operand_of(const struct kt_type *type, uintptr_t handle);
struct kt_operand kt_operand_of_pointer(uintptr_t pointer);

#endif
