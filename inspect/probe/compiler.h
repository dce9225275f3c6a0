/* What the compiler's files share.
 *
 * It has no tree: it parses, checks and emits in one go. A variable's type comes from an assignment
 * that may lie further on, so all clauses are compiled again until no type changes. After a failure
 * no token is accepted, and every function returns something harmless. */
#ifndef KTI_COMPILER_H
#define KTI_COMPILER_H

#include "inspect/base/map.h"
#include "inspect/debug/parser.h"
#include "inspect/probe/compile.h"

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
	bool is_map;
	unsigned index; /* among the maps, the globals or the locals */
	size_t key_count;
	struct kti_type *keys[KT_PROBE_MAX_KEYS];
	const char *definition; /* of an inline */
};

struct kti_d_keys {
	size_t count;
	struct kti_type *types[KT_PROBE_MAX_KEYS];
};

/* An expression whose code has been emitted. */
struct kti_operand {
	struct kti_type *type;
	enum {
		KTI_D_VALUE,    /* is on the machine's stack, extended to 64 bits */
		KTI_D_MEMORY,   /* its address is */
		KTI_D_VARIABLE, /* its keys are */
	} place;
	const char *at; /* in the source */
	bool is_constant;
	uint64_t number;
	size_t code;       /* where a constant's begins */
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

struct kti_compiler {
	struct kti_parser parser;
	const char *error_at; /* NULL for wherever the parser is */
	struct kti_arena *arena;
	const struct kti_d_input *input;
	KTI_VECTOR(struct kti_d_text) texts;
	struct kti_catalog *catalog;
	struct kti_script *script;
	struct kti_map names, constants;
	uint32_t stack_frames, user_frames, speculations;
	bool allows_no_match, has_default_arguments;
	bool has_changed; /* some variable's type has */
	unsigned nesting;
	size_t steps;

	/* For the clause in hand. */
	const struct kti_probe *probe; /* one of those that it is for, or NULL */
	bool used_probe;               /* so its code is for that one alone */
	size_t code_start;
	unsigned depth;
	bool records, speculates, cannot_speculate;
};

/* ---- lexer.c */

/* Calls `option` for each `#pragma D option`. */
void kti_d_add_source(struct kti_compiler *c, const struct kti_d_source *source,
		      void (*option)(struct kti_compiler *c, const char *at, const char *text));
void kti_d_fail(struct kti_compiler *c, const char *at, const char *format, ...) KTI_PRINTF(3, 4);
bool kti_d_failed(const struct kti_compiler *c);
/* Take the failure, with its place before it. */
KTI_CHECKED struct kti_error *kti_d_take_error(struct kti_compiler *c);
unsigned kti_d_line(const struct kti_compiler *c, const char *at);
/* Where the next token begins. */
const char *kti_d_next(struct kti_compiler *c);
bool kti_d_sees(struct kti_compiler *c, const char *token);
bool kti_d_accept(struct kti_compiler *c, const char *token);
void kti_d_expect(struct kti_compiler *c, const char *token);
void kti_d_expected(struct kti_compiler *c, const char *what);
const char *kti_d_name(struct kti_compiler *c);
/* Consume a literal in those quotes, or return NULL. */
const char *kti_d_quoted(struct kti_compiler *c, char quote);
/* What follows the literal that begins there. */
const char *kti_d_past_quoted(const char *at);
/* The text of $N, where *at is past the dollars; it is moved past N. */
const char *kti_d_argument(struct kti_compiler *c, const char **at, const char *otherwise);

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

/* `change` is what it does to the stack's depth. */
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

/* NULL, with nothing consumed, if no type's name comes next. */
struct kti_type *kti_d_type_named(struct kti_compiler *c);
struct kti_d_variable *kti_d_variable(struct kti_compiler *c, enum kti_d_scope scope,
				      const char *name);
/* Give it a type and a place, or check that they agree with those that it has. */
void kti_d_define(struct kti_compiler *c, struct kti_d_variable *variable, struct kti_type *type,
		  const struct kti_d_keys *keys, const char *at);
/* Emit the subscripts, if there are any. */
struct kti_d_keys kti_d_subscripts(struct kti_compiler *c, const struct kti_d_variable *variable);
struct kti_operand kti_d_named(struct kti_compiler *c, const char *name, const char *at);
/* What follows a backquote. */
struct kti_operand kti_d_external(struct kti_compiler *c, const char *at);
/* With `keeps_keys`, a store can follow. */
struct kti_operand kti_d_fetch(struct kti_compiler *c, struct kti_operand variable,
			       bool keeps_keys);
struct kti_operand kti_d_store(struct kti_compiler *c, struct kti_operand variable,
			       struct kti_operand value);

/* ---- expression.c */

/* With no comma in it. */
struct kti_operand kti_d_expression(struct kti_compiler *c);
/* With commas. */
struct kti_operand kti_d_expressions(struct kti_compiler *c);
/* Leave 1 if it is 0, NULL or the empty string, and otherwise 0. */
void kti_d_negate(struct kti_compiler *c, struct kti_operand operand);
/* A constant expression within bounds, for which no code is left. */
int64_t kti_d_number(struct kti_compiler *c, const char *what, int64_t least, int64_t most);

/* ---- subroutines.c: what follows the name and its parenthesis */

struct kti_operand kti_d_subroutine(struct kti_compiler *c, const char *name, const char *at);

/* ---- actions.c */

/* Either may be NULL. Returns the clause's index. */
uint32_t kti_d_clause(struct kti_compiler *c, const char *predicate, const char *body);

/* ---- options.c */

void kti_d_option(struct kti_compiler *c, const char *at, const char *text);

#endif
