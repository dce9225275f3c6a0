/* What the compiler's files share.
 *
 * lang/parser.h parses each clause once, and the compiler checks and emits in one walk of its
 * trees. A variable's type comes from an assignment that may lie further on, so all clauses are
 * compiled again until no type changes. After a failure every function returns something harmless.
 */
#ifndef KTI_COMPILER_H
#define KTI_COMPILER_H

#include "inspect/base/map.h"
#include "inspect/dtrace/compile.h"
#include "inspect/lang/parser.h"

/* A variable, an aggregation or an inline. */
struct kti_d_variable {
	const char *name;
	enum kti_d_scope {
		KTI_D_GLOBAL,
		KTI_D_THREAD,
		KTI_D_CLAUSE,
		KTI_D_AGGREGATION,
	} scope;
	struct kti_type *type; /* NULL until it is declared or assigned */
	bool is_declared;
	bool is_mentioned; /* an expression has named it, so it hides a typedef */
	bool is_map;
	unsigned index; /* among the maps, the globals or the locals */
	size_t key_count;
	struct kti_type *keys[KT_PROBE_MAX_KEYS];
	const struct kti_syntax *definition; /* of an inline */
};

struct kti_d_keys {
	size_t count;
	struct kti_type *types[KT_PROBE_MAX_KEYS];
};

/* An expression whose code has been emitted. */
struct kti_operand {
	struct kti_type *type;
	enum {
		KTI_D_VALUE,    /* the value is on the machine's stack, extended to 64 bits */
		KTI_D_MEMORY,   /* the stack has its address */
		KTI_D_VARIABLE, /* the stack has its keys */
	} place;
	const char *at; /* in the source */
	bool is_constant;
	uint64_t number;
	size_t code;       /* where a constant's code begins */
	const char *text;  /* of a string literal */
	uint64_t text_len; /* if it was an array of char, its length */
	unsigned bit_offset, bit_size;
	struct kti_d_variable *variable;
	struct kti_d_keys keys;
};

struct kti_d_text {
	const struct kti_d_source *source;
	char *start; /* a copy in which comments and directives are spaces */
};

struct kti_d_clause {
	const struct kti_syntax *predicate; /* may be NULL */
	KTI_VECTOR(const struct kti_syntax *) statements;
	kti_probe_indexes probes; /* a probe that is listed twice fires the clause twice */
};

struct kti_compiler {
	struct kti_query q;
	struct kti_parser parser;
	const struct kti_d_input *input;
	KTI_VECTOR(struct kti_d_text) texts;
	struct kti_catalog *catalog;
	struct kti_script *script;
	struct kti_map names, constants;
	uint32_t stack_frames, user_frames, speculations;
	bool allows_no_match, has_default_arguments;
	bool has_changed; /* some variable's type has changed in this pass */
	unsigned nesting;
	size_t steps;

	/* For the clause in hand. */
	const struct kti_probe *probe; /* one of the clause's probes, or NULL */
	bool used_probe;               /* the code depends on which probe that is */
	size_t code_start;
	unsigned depth;
	bool records, speculates, cannot_speculate;
};

/* ---- source.c */

/* Calls `option` for each `#pragma D option`. */
void kti_d_add_source(struct kti_compiler *c, const struct kti_d_source *source,
		      void (*option)(struct kti_compiler *c, const char *at, const char *text));

/* An `at` of NULL means the expression or statement in hand. */
#define kti_d_fail(c, at, ...) kti_lex_fail(&(c)->parser.lexer, at, __VA_ARGS__)

static inline bool kti_d_failed(const struct kti_compiler *c)
{
	return c->q.error;
}

/* Put the failure at that place, unless it has one. */
void kti_d_blame(struct kti_compiler *c, const char *at);
/* Take the failure, with its line and column before it. */
KTI_CHECKED struct kti_error *kti_d_take_error(struct kti_compiler *c);
unsigned kti_d_line(const struct kti_compiler *c, const char *at);
/* The text of $N, where *at is past the dollars; it is moved past N. */
const char *kti_d_argument(struct kti_compiler *c, const char **at, const char *otherwise);

/* ---- syntax.c */

enum {
	KTI_SYNTAX_AGGREGATION = KTI_SYNTAX_DIALECT, /* @text */
	KTI_SYNTAX_EXTERNAL,                         /* `text */
};

extern const struct kti_dialect kti_d_dialect;

/* ---- emit.c */

/* The type of a kt_value_type from KT_VALUE_SYMBOL on, and the reverse for any type. */
struct kti_type *kti_d_type(enum kt_value_type code);
uint8_t kti_d_type_code(struct kti_type *type);
struct kti_type *kti_d_integer(struct kti_compiler *c, uint64_t size, bool is_signed);
bool kti_d_is_scalar(struct kti_type *type);
bool kti_d_is_string(struct kti_type *type);
const char *kti_d_type_name(struct kti_compiler *c, struct kti_type *type);

uint32_t kti_d_blob(struct kti_compiler *c, const void *bytes, size_t len);
uint32_t kti_d_text_blob(struct kti_compiler *c, const char *text);

/* `change` is what the instruction does to the stack's depth. */
void kti_d_op(struct kti_compiler *c, enum kt_op op, int change);
void kti_d_op_with(struct kti_compiler *c, enum kt_op op, int change, uint64_t operand,
		   size_t size);
void kti_d_push(struct kti_compiler *c, uint64_t number);
void kti_d_call(struct kti_compiler *c, enum kt_probe_call function, unsigned operand, size_t pops,
		bool pushes);
/* Returns what kti_d_land takes. */
size_t kti_d_jump(struct kti_compiler *c, enum kt_op op);
void kti_d_land(struct kti_compiler *c, size_t jump);

struct kti_operand kti_d_value(struct kti_type *type, const char *at);
struct kti_operand kti_d_constant(struct kti_compiler *c, struct kti_type *type, uint64_t number,
				  const char *at);
struct kti_operand kti_d_literal(struct kti_compiler *c, const char *text, const char *at);
/* Take back the code of a constant that was the last to be emitted. */
void kti_d_retract(struct kti_compiler *c, struct kti_operand constant);
/* Cut or extend the top of the stack to a type. */
void kti_d_narrow(struct kti_compiler *c, struct kti_type *type);

/* Each of these takes the operand that was the last to be emitted, and gives a value. */
struct kti_operand kti_d_load(struct kti_compiler *c, struct kti_operand operand);
/* The same, but an array of char becomes a string. */
struct kti_operand kti_d_settle(struct kti_compiler *c, struct kti_operand operand);
struct kti_operand kti_d_scalar(struct kti_compiler *c, struct kti_operand operand);
/* From a string, characters in memory or NULL; and with `from_any` from any address. */
struct kti_operand kti_d_string(struct kti_compiler *c, struct kti_operand operand, bool from_any);
struct kti_operand kti_d_convert(struct kti_compiler *c, struct kti_operand operand,
				 struct kti_type *type);

/* ---- names.c */

/* D's typedef of that name, or the kernel's. NULL if the name is a value's. */
struct kti_type *kti_d_type_named(struct kti_compiler *c, const char *name);
struct kti_d_variable *kti_d_variable(struct kti_compiler *c, enum kti_d_scope scope,
				      const char *name);
/* Give the variable a type and a place, or check that they agree with those that it has. */
void kti_d_define(struct kti_compiler *c, struct kti_d_variable *variable, struct kti_type *type,
		  const struct kti_d_keys *keys, const char *at);
/* With `is_target` the name is assigned to or has keys, so it is no enumerator. */
struct kti_operand kti_d_named(struct kti_compiler *c, const struct kti_syntax *name,
			       bool is_target);
/* self->name or this->name. */
struct kti_operand kti_d_local(struct kti_compiler *c, const struct kti_syntax *arrow);
struct kti_operand kti_d_external(struct kti_compiler *c, const struct kti_syntax *external);
/* args[number] */
struct kti_operand kti_d_typed_argument(struct kti_compiler *c, unsigned number, const char *at);
/* With `keeps_keys`, a store can follow. */
struct kti_operand kti_d_fetch(struct kti_compiler *c, struct kti_operand variable,
			       bool keeps_keys);
struct kti_operand kti_d_store(struct kti_compiler *c, struct kti_operand variable,
			       struct kti_operand value);

/* ---- expression.c */

struct kti_operand kti_d_expression(struct kti_compiler *c, const struct kti_syntax *node);
/* The type of an expression, or that which a type name stands for. No code is left. */
struct kti_type *kti_d_type_of(struct kti_compiler *c, const struct kti_syntax *node);
/* Emit the subscripts of a KTI_SYNTAX_INDEX as keys of the variable. */
struct kti_d_keys kti_d_subscripts(struct kti_compiler *c, const struct kti_d_variable *variable,
				   const struct kti_syntax *index);
/* Leave 1 if the operand is 0, NULL or the empty string, and otherwise 0. */
void kti_d_negate(struct kti_compiler *c, struct kti_operand operand);
/* A constant expression within bounds, for which no code is left. */
int64_t kti_d_number(struct kti_compiler *c, const struct kti_syntax *node, const char *what,
		     int64_t least, int64_t most);

/* ---- subroutines.c */

/* Whether a call has from `least` to `most` arguments, and nothing has failed. */
bool kti_d_has_arguments(struct kti_compiler *c, const struct kti_syntax *call, size_t least,
			 size_t most);
struct kti_operand kti_d_subroutine(struct kti_compiler *c, const struct kti_syntax *call);

/* ---- actions.c */

/* Returns the clause's index in the script. */
uint32_t kti_d_clause(struct kti_compiler *c, const struct kti_d_clause *clause);

/* ---- options.c */

void kti_d_option(struct kti_compiler *c, const char *at, const char *text);

#endif
