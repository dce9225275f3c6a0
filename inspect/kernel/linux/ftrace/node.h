/* An argument of a print format: a C expression over a record, compiled once to a tree. */
#ifndef KTI_FTRACE_NODE_H
#define KTI_FTRACE_NODE_H

#include "inspect/debug/parser.h"
#include "inspect/kernel/linux/ftrace/constants.h"
#include "inspect/kernel/linux/ftrace/printf.h"

struct kti_ftrace_field {
	const char *name, *type; /* as the kernel spells them */
	size_t offset, size;     /* with no size, it has the rest of the record */
	size_t length;           /* of an array, or 0 if the kernel does not say */
	enum {
		KTI_FIELD_NUMBER,
		KTI_FIELD_POINTER,
		KTI_FIELD_BYTES,
		KTI_FIELD_LOCATED,  /* a word that says where its bytes are, from the record's start
				     */
		KTI_FIELD_RELATIVE, /* the same, from the word's end */
	} shape;
	bool is_signed, is_text;
};

typedef KTI_VECTOR(struct kti_ftrace_field) kti_ftrace_fields;

/* clang-format off */
enum kti_op {
	/* With no operands. */
	KTI_OP_CONSTANT,
	KTI_OP_UNKNOWN, /* `constant` has the reason. It fails only if it is reached. */
	KTI_OP_RECORD,  /* a pointer `constant` bytes into it */
	KTI_OP_FIELD,   /* the number that is there */
	KTI_OP_DATA, KTI_OP_DATA_LEN, KTI_OP_QUOTED, /* of `field` */

	/* C's operators, and the functions that need only numbers. */
	KTI_OP_CAST, KTI_OP_LOAD, KTI_OP_CHOOSE, KTI_OP_BOTH, KTI_OP_EITHER, KTI_OP_SWAP,
	KTI_OP_LEADING_ZEROS,
	KTI_OP_OR, KTI_OP_XOR, KTI_OP_AND, KTI_OP_LEFT, KTI_OP_RIGHT,
	KTI_OP_ADD, KTI_OP_SUBTRACT, KTI_OP_MULTIPLY, KTI_OP_DIVIDE, KTI_OP_REMAINDER,
	KTI_OP_EQUAL, KTI_OP_UNEQUAL, KTI_OP_LESS, KTI_OP_AT_MOST, KTI_OP_MORE, KTI_OP_AT_LEAST,

	/* The kernel's helpers, which make strings. */
	KTI_OP_FLAGS, KTI_OP_SYMBOLIC, KTI_OP_HEX, KTI_OP_HEX_STRING, KTI_OP_ARRAY, KTI_OP_BITMASK,
};
/* clang-format on */

#define KTI_OPERANDS 3

struct kti_node {
	enum kti_op op;
	uint8_t size; /* as a number. An array or a structure stands for its address. */
	bool is_signed;
	struct kti_type *type;
	size_t weight; /* the most nodes that its evaluation visits */

	struct kti_datum constant;
	const struct kti_ftrace_field *field;
	const struct kti_node *operands[KTI_OPERANDS];
	KTI_VECTOR(struct kti_named_number {
		uint64_t number;
		const char *name; /* NULL if the number is not known */
	})
	names;
};

/* evaluate.c */

/* A failure is left in the printer. */
struct kti_datum kti_node_evaluate(const struct kti_node *node, struct kti_printer *printer);
/* NULL if there is none, or the name is NULL. */
const struct kti_ftrace_field *kti_field_called(const kti_ftrace_fields *fields, const char *name);
/* The part of a record that holds a field's value; bad if that is not all there. */
struct kti_cursor kti_field_bytes(const struct kti_ftrace_field *field, struct kti_cursor record);

/* node.c builds nodes by C's rules for types, and folds constants. Errors go to `eval`. */

struct kti_node *kti_node_new(struct kti_evaluator *eval, enum kti_op op, struct kti_type *type,
			      const struct kti_node *first, const struct kti_node *second,
			      const struct kti_node *third);
struct kti_type *kti_node_integer_type(size_t size, bool is_signed);
const struct kti_node *kti_node_number(struct kti_evaluator *eval, uint64_t number, size_t size,
				       bool is_signed);
const struct kti_node *kti_node_unknown(struct kti_evaluator *eval, const char *what,
					const char *name);
const struct kti_node *kti_node_cast(struct kti_evaluator *eval, struct kti_type *type,
				     const struct kti_node *node);
const struct kti_node *kti_node_binary(struct kti_evaluator *eval, enum kti_op op,
				       const struct kti_node *left, const struct kti_node *right);
const struct kti_node *kti_node_choose(struct kti_evaluator *eval, const struct kti_node *condition,
				       const struct kti_node *yes, const struct kti_node *no);
/* The object of that type, so many bytes into the record. */
const struct kti_node *kti_node_in_record(struct kti_evaluator *eval, struct kti_type *type,
					  uint64_t offset);
const struct kti_node *kti_node_follow(struct kti_evaluator *eval, const struct kti_node *pointer);
const struct kti_node *kti_node_address(struct kti_evaluator *eval, const struct kti_node *node);
const struct kti_node *kti_node_member(struct kti_evaluator *eval, const struct kti_node *record,
				       const char *name);

/* parse.c */

/* What a format's names can mean. */
struct kti_format_scope {
	const kti_ftrace_fields *fields, *common_fields;
	struct kti_constants *constants; /* whose program and arena are also the compiler's */
	struct kti_module *module;       /* NULL for the kernel */
};

struct kti_compiler {
	struct kti_parser parser;
	struct kti_format_scope scope;
	unsigned depth;
	KTI_VECTOR(struct kti_local {
		const char *name;
		const struct kti_node *value;
	})
	locals;
};

/* Consume an expression, up to a comma. The result is never NULL. */
const struct kti_node *kti_compile(struct kti_compiler *compiler);
/* Consume the name of a field. Yields NULL after an error. */
const struct kti_ftrace_field *kti_compile_field(struct kti_compiler *compiler);

/* names.c */

/* Consume the arguments of a call, and the parenthesis that ends them. */
const struct kti_node *kti_compile_call(struct kti_compiler *compiler, const char *name);
/* An enumerator, or one of the kernel's variables. */
const struct kti_node *kti_compile_global(struct kti_compiler *compiler, const char *name);

#endif
