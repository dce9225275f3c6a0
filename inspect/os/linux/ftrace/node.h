/* An argument of a print format: a C expression over a record, compiled once from its syntax
 * to typed nodes that are quick to evaluate. */
#ifndef KTI_FTRACE_NODE_H
#define KTI_FTRACE_NODE_H

#include "inspect/lang/parser.h"
#include "inspect/os/linux/ftrace/constants.h"
#include "inspect/os/linux/ftrace/printf.h"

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

/* What a node does, if it is not one of the binary operators of enum kti_operator. */
/* clang-format off */
enum {
	/* Conversions, and functions of numbers. Like the operators, these can be folded. */
	KTI_OP_CAST = KTI_C_OPERATORS, KTI_OP_LOAD, KTI_OP_CHOOSE, KTI_OP_SWAP, KTI_OP_LEADING_ZEROS,

	/* With no operands. */
	KTI_OP_CONSTANT,
	KTI_OP_UNKNOWN, /* `constant` has the reason. It fails only if it is reached. */
	KTI_OP_RECORD,  /* a pointer `constant` bytes into the record */
	KTI_OP_FIELD,   /* the number that is there */
	KTI_OP_DATA, KTI_OP_DATA_LEN, KTI_OP_QUOTED, /* of `field` */

	/* The kernel's helpers, which make strings. */
	KTI_OP_FLAGS, KTI_OP_SYMBOLIC, KTI_OP_HEX, KTI_OP_HEX_STRING, KTI_OP_ARRAY, KTI_OP_BITMASK,
};
/* clang-format on */

#define KTI_OPERANDS 3

struct kti_node {
	unsigned op;
	uint8_t size; /* as a number. An array or a structure stands for its address. */
	bool is_signed;
	struct kti_type *type;
	size_t weight; /* the most nodes that its evaluation visits */

	struct kti_format_value constant;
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
struct kti_format_value kti_node_evaluate(const struct kti_node *node, struct kti_printer *printer);
/* NULL if there is none, or the name is NULL. */
const struct kti_ftrace_field *kti_field_called(const kti_ftrace_fields *fields, const char *name);
/* The part of a record that holds a field's value; bad if that is not all there. */
struct kti_cursor kti_field_bytes(const struct kti_ftrace_field *field, struct kti_cursor record);

/* node.c builds nodes by C's rules for types, and folds constants. Errors go to the query. */

struct kti_node *kti_node_new(struct kti_query *q, unsigned op, struct kti_type *type,
			      const struct kti_node *first, const struct kti_node *second,
			      const struct kti_node *third);
const struct kti_node *kti_node_number(struct kti_query *q, uint64_t number, size_t size,
				       bool is_signed);
const struct kti_node *kti_node_unknown(struct kti_query *q, const char *what, const char *name);
const struct kti_node *kti_node_cast(struct kti_query *q, struct kti_type *type,
				     const struct kti_node *node);
const struct kti_node *kti_node_binary(struct kti_query *q, unsigned op,
				       const struct kti_node *left, const struct kti_node *right);
const struct kti_node *kti_node_choose(struct kti_query *q, const struct kti_node *condition,
				       const struct kti_node *yes, const struct kti_node *no);
/* The object of that type, so many bytes into the record. */
const struct kti_node *kti_node_in_record(struct kti_query *q, struct kti_type *type,
					  uint64_t offset);
const struct kti_node *kti_node_follow(struct kti_query *q, const struct kti_node *pointer);
const struct kti_node *kti_node_address(struct kti_query *q, const struct kti_node *node);
const struct kti_node *kti_node_member(struct kti_query *q, const struct kti_node *record,
				       const char *name);

/* syntax.c */

/* What print formats have beyond the C of lang/parser.h. */
enum {
	KTI_SYNTAX_BLOCK = KTI_SYNTAX_DIALECT, /* ({ list a; }) */
	KTI_SYNTAX_LOCAL,                      /* a text = b, where a is NULL for __auto_type */
	KTI_SYNTAX_BRACES,                     /* { list } */
};

extern const struct kti_dialect kti_format_dialect;

/* compile.c */

/* What a format's names can mean. */
struct kti_format_scope {
	const kti_ftrace_fields *fields, *common_fields;
	struct kti_constants *constants; /* whose program and arena are also the compiler's */
	struct kti_module *module;       /* NULL for the kernel */
};

struct kti_format_compiler {
	struct kti_query *q;
	struct kti_format_scope scope;
	KTI_VECTOR(struct kti_format_local {
		const char *name;
		const struct kti_node *value;
	})
	locals;
};

/* The result is never NULL. */
const struct kti_node *kti_compile(struct kti_format_compiler *compiler,
				   const struct kti_syntax *node);
/* Fails, and yields NULL, if the event has no such field. */
const struct kti_ftrace_field *kti_compile_field(struct kti_format_compiler *compiler,
						 const char *name);

/* names.c */

const struct kti_node *kti_compile_call(struct kti_format_compiler *compiler,
					const struct kti_syntax *call);
/* An enumerator, or one of the kernel's variables. */
const struct kti_node *kti_compile_global(struct kti_format_compiler *compiler, const char *name);

#endif
