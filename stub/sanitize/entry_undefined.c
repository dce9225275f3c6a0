/* What -fsanitize=undefined calls, with clang's checks of integers, conversions and nullability. */
#include "stub/sanitize/operand.h"
#include "stub/sanitize/report.h"

#define MAX_PATH 160
#define SAID_PATH 80
#define MAX_TYPE_NAME 64
#define REPORTED UINT32_MAX /* in place of a column */

struct position {
	const char *file;
	uint32_t line, column;
};

/* Most checks are described by the start of this. */
struct check {
	struct position at;
	const struct kt_type *type, *second_type;
};

struct pointer_check {
	struct position at;
	const struct kt_type *type;
	uint8_t align_shift, use;
};

struct builtin_check {
	struct position at;
	uint8_t which;
};

struct argument_check {
	struct position at, declared;
	int number;
};

struct call {
	uintptr_t pc;
	bool is_fatal;
};

static const char *end_of(const char *path, size_t most)
{
	size_t len = kt_text_len(path, SIZE_MAX);

	return path + (len > most ? len - most : 0);
}

/* The mark in its position makes a site's later failures cheap. An inlined function has several
 * copies of that, so the site is also known by what the position says. */
static struct kt_draft *begin(struct call call, struct position *at, const char *kind)
{
	uint32_t column = __atomic_load_n(&at->column, __ATOMIC_RELAXED);
	const char *file = at->file ? at->file : "?";
	uint64_t site = kt_hash(kt_hash((uintptr_t)kind, at->line), at->file ? column : call.pc);

	if (column == REPORTED)
		return NULL;
	for (const char *letter = file; *letter; letter++)
		site = kt_hash(site, (uint8_t)*letter);

	struct kt_draft *draft = kt_draft_open(call.pc, call.is_fatal ? 0 : site);

	if (!draft)
		return NULL;
	if (!call.is_fatal)
		__atomic_store_n(&at->column, REPORTED, __ATOMIC_RELAXED);
	kt_draft_kind(draft, kind);
	if (!at->file)
		return draft;
	kt_draft_field(draft, KT_FIELD_SOURCE);
	kt_draft_number(draft, at->line, 4);
	kt_draft_number(draft, column, 4);
	kt_draft_text(draft, end_of(file, MAX_PATH), MAX_PATH);
	kt_draft_say(draft, "%s:%u:%u: ", end_of(file, SAID_PATH), (unsigned)at->line,
		     (unsigned)column);
	return draft;
}

/* In the words, $1 and $2 stand for the operands' values, and $t for `type`. */
static void report(struct call call, struct position *at, const char *kind, const char *words,
		   const char *type, const struct kt_operand *operands, size_t count)
{
	struct kt_draft *draft = begin(call, at, kind);

	if (!draft)
		return;
	for (const struct kt_operand *operand = operands; count--; operand++) {
		kt_draft_field(draft, KT_FIELD_OPERAND);
		kt_draft_text(draft, operand->text, sizeof(operand->text));
		kt_draft_number(draft, 0, 1);
		kt_draft_text(draft, operand->type, MAX_TYPE_NAME);
	}
	for (; *words; words++) {
		if (*words != '$')
			kt_draft_say(draft, "%c", *words);
		else
			kt_draft_say(draft, "%s",
				     *++words == 't' ? type : operands[*words - '1'].text);
	}
	kt_draft_issue(draft, call.is_fatal);
}

static void report_value(struct call call, struct check *check, const char *kind, const char *words,
			 const struct kt_type *named, const struct kt_type *type, void *value)
{
	struct kt_operand operand = kt_operand_of(type, (uintptr_t)value);

	report(call, &check->at, kind, words, named->name, &operand, 1);
}

static const char *overflow_of(const struct kt_type *type)
{
	return type->info & 1 ? "signed-integer-overflow" : "unsigned-integer-overflow";
}

static void arithmetic(struct call call, struct check *check, const char *words, void *left,
		       void *right)
{
	struct kt_operand operands[] = { kt_operand_of(check->type, (uintptr_t)left),
					 kt_operand_of(check->type, (uintptr_t)right) };

	report(call, &check->at, overflow_of(check->type), words, check->type->name, operands, 2);
}

static void division(struct call call, struct check *check, void *left, void *right)
{
	struct kt_operand operands[] = { kt_operand_of(check->type, (uintptr_t)left),
					 kt_operand_of(check->type, (uintptr_t)right) };

	if (operands[1].is_negative)
		arithmetic(call, check, "$1 divided by $2 does not fit in $t", left, right);
	else
		report(call, &check->at, "division-by-zero", "$1 is divided by $2", NULL, operands,
		       2);
}

static void shift(struct call call, struct check *check, void *left, void *right)
{
	struct kt_operand operands[] = { kt_operand_of(check->type, (uintptr_t)left),
					 kt_operand_of(check->second_type, (uintptr_t)right) };
	bool is_bad_count = operands[1].is_negative || operands[1].magnitude >= operands[0].bits;

	report(call, &check->at, "shift-out-of-bounds",
	       is_bad_count              ? "$1 is shifted by $2, which is out of range for $t"
	       : operands[0].is_negative ? "$1, which is negative, is shifted left by $2"
					 : "$1 << $2 does not fit in $t",
	       check->type->name, operands, 2);
}

static void bad_pointer(struct call call, struct pointer_check *check, void *pointer)
{
	struct kt_operand operand = kt_operand_of_pointer((uintptr_t)pointer);
	bool is_misaligned = (uintptr_t)pointer & (((uintptr_t)1 << check->align_shift) - 1);

	report(call, &check->at,
	       !pointer        ? "null-pointer-use"
	       : is_misaligned ? "misaligned-pointer-use"
			       : "insufficient-object-size",
	       check->use == 0   ? "a load of $t from $1"
	       : check->use == 1 ? "a store of $t to $1"
				 : "a use of $t at $1",
	       check->type->name, &operand, 1);
}

static void report_pointers(struct call call, struct position *at, const char *kind,
			    const char *words, uintptr_t first, uintptr_t second)
{
	struct kt_operand operands[] = { kt_operand_of_pointer(first),
					 kt_operand_of_pointer(second) };

	report(call, at, kind, words, NULL, operands, 2);
}

static void bad_call(struct call call, struct check *check, void *function)
{
	struct kt_operand operand = kt_operand_of_pointer((uintptr_t)function);

	report(call, &check->at, "function-type-mismatch", "the function at $1 is called as $t",
	       check->type->name, &operand, 1);
}

static void conversion(struct call call, struct check *check, void *from, void *to)
{
	struct kt_operand operands[] = { kt_operand_of(check->type, (uintptr_t)from),
					 kt_operand_of(check->second_type, (uintptr_t)to) };

	report(call, &check->at, "implicit-conversion", "$1 becomes $2 in $t",
	       check->second_type->name, operands, 2);
}

static void report_fact(struct call call, struct position *at, const char *kind, const char *words)
{
	report(call, at, kind, words, NULL, NULL, 0);
}

static void bad_builtin(struct call call, struct builtin_check *check)
{
	report_fact(call, &check->at, "invalid-builtin-use",
		    check->which == 0   ? "0 is passed to ctz"
		    : check->which == 1 ? "0 is passed to clz"
					: "an assumption is false");
}

static void null_argument(struct call call, struct argument_check *check)
{
	struct kt_draft *draft = begin(call, &check->at, "null-argument");

	if (!draft)
		return;
	kt_draft_say(draft, "argument %d is null, and is declared not to be", check->number);
	kt_draft_issue(draft, call.is_fatal);
}

static void null_return(struct call call, void *declared, struct position *at)
{
	report_fact(call, at->file ? at : declared, "null-return",
		    "null is returned, and is declared not to be");
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */

#define FATAL(name, parameters, action)                             \
	KT_ENTRY(KT_NORETURN void __ubsan_handle_##name parameters) \
	{                                                           \
		struct call call = { KT_CALLER_PC, true };          \
		action;                                             \
		__builtin_trap();                                   \
	}

/* The second is for -fno-sanitize-recover. */
#define HANDLER(name, parameters, action)                   \
	KT_ENTRY(void __ubsan_handle_##name parameters)     \
	{                                                   \
		struct call call = { KT_CALLER_PC, false }; \
		action;                                     \
	}                                                   \
	FATAL(name##_abort, parameters, action)

#define ONE (void *data, void *value)
#define TWO (void *data, void *left, void *right)
#define TYPE (((struct check *)data)->type)
#define SECOND_TYPE (((struct check *)data)->second_type)

HANDLER(add_overflow, TWO, arithmetic(call, data, "$1 + $2 does not fit in $t", left, right))
HANDLER(sub_overflow, TWO, arithmetic(call, data, "$1 - $2 does not fit in $t", left, right))
HANDLER(mul_overflow, TWO, arithmetic(call, data, "$1 * $2 does not fit in $t", left, right))
HANDLER(negate_overflow, ONE,
	report_value(call, data, overflow_of(TYPE), "-($1) does not fit in $t", TYPE, TYPE, value))
HANDLER(divrem_overflow, TWO, division(call, data, left, right))
HANDLER(shift_out_of_bounds, TWO, shift(call, data, left, right))
HANDLER(implicit_conversion, TWO, conversion(call, data, left, right))
HANDLER(float_cast_overflow, ONE,
	report_value(call, data, "float-cast-overflow", "$1 does not fit in $t", SECOND_TYPE, TYPE,
		     value))
HANDLER(out_of_bounds, ONE,
	report_value(call, data, "array-index-out-of-bounds", "index $1 is outside $t", TYPE,
		     SECOND_TYPE, value))
HANDLER(local_out_of_bounds, (void),
	report_fact(call, &(struct position){ 0 }, "local-out-of-bounds",
		    "an access is outside its object"))
HANDLER(vla_bound_not_positive, ONE,
	report_value(call, data, "vla-bound-not-positive", "an array has $1 elements", TYPE, TYPE,
		     value))
HANDLER(load_invalid_value, ONE,
	report_value(call, data, "invalid-value", "$1 is no value of $t", TYPE, TYPE, value))
HANDLER(type_mismatch_v1, ONE, bad_pointer(call, data, value))
HANDLER(function_type_mismatch, ONE, bad_call(call, data, value))
HANDLER(pointer_overflow, TWO,
	report_pointers(call, data, "pointer-overflow", "arithmetic on $1 gives $2",
			(uintptr_t)left, (uintptr_t)right))
HANDLER(alignment_assumption, (void *data, uintptr_t pointer, uintptr_t align, uintptr_t offset),
	report_pointers(call, data, "alignment-assumption", "$1 is assumed to be a multiple of $2",
			pointer - offset, align))
HANDLER(invalid_builtin, (void *data), bad_builtin(call, data))
HANDLER(nonnull_arg, (void *data), null_argument(call, data))
HANDLER(nullability_arg, (void *data), null_argument(call, data))
HANDLER(nonnull_return_v1, ONE, null_return(call, data, value))
HANDLER(nullability_return_v1, ONE, null_return(call, data, value))
FATAL(builtin_unreachable, (void *data),
      report_fact(call, data, "unreachable", "this code is declared unreachable"))
FATAL(missing_return, (void *data),
      report_fact(call, data, "missing-return", "a function ends with no value"))

/* NOLINTEND(bugprone-reserved-identifier) */
