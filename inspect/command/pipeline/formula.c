#include "inspect/command/pipeline/formula.h"

#include <fnmatch.h>
#include <string.h>

#include "inspect/lang/parser.h"

struct run {
	struct kti_query *q;
	struct kti_formula *formula;
	const struct kti_value *row;
};

static const struct kti_value null = { .kind = KTI_NULL };

/* Claiming every name keeps the parser from taking a key for a typedef. */
static bool claim_name(struct kti_query *q, struct kti_names *self, const char *name,
		       struct kti_object *object)
{
	(void)q, (void)self, (void)name, (void)object;
	return true;
}

void kti_formula_parse(struct kti_query *q, struct kti_formula *formula, const char *text)
{
	formula->arena = q->arena;
	formula->tree = kti_expr_parse(
		q, &(struct kti_expr){ .names = &(struct kti_names){ .find = claim_name } }, text);
}

static bool is_key(const struct kti_syntax *node)
{
	return node->kind == KTI_SYNTAX_NAME && *node->text != '$' &&
	       !kti_syntax_is(node, "null") && !kti_syntax_is(node, "true") &&
	       !kti_syntax_is(node, "false");
}

static bool is_path(const struct kti_syntax *node)
{
	return node->kind == KTI_SYNTAX_DOT || node->kind == KTI_SYNTAX_ARROW ||
	       node->kind == KTI_SYNTAX_INDEX || node->kind == KTI_SYNTAX_SIZEOF;
}

static bool is_for_program(const struct kti_syntax *node)
{
	bool has_path = is_path(node);

	while (is_path(node))
		node = node->a;
	if (has_path)
		return !is_key(node);
	if (node->kind == KTI_SYNTAX_NAME)
		return *node->text == '$';
	return node->kind != KTI_SYNTAX_NUMBER && node->kind != KTI_SYNTAX_STRING &&
	       node->kind != KTI_SYNTAX_UNARY && node->kind != KTI_SYNTAX_BINARY &&
	       node->kind != KTI_SYNTAX_CHOICE;
}

const struct kti_value *kti_field_of(const struct kti_value *record, const char *key)
{
	return kti_get(&(struct kti_value){ .first = record->first }, key);
}

/* NULL if the record or its columns have the key. */
static const char *complaint_about(struct kti_arena *arena, const struct kti_value *record,
				   const char *key)
{
	const char *keys = "";

	if (kti_find(record, key) || kti_column_find(record->columns, key))
		return NULL;
	for (const struct kti_column *column = record->columns; column && column->key; column++)
		keys = kti_arena_format(arena, "%s %s", keys, column->key);
	for (const struct kti_value *field = record->first; field; field = field->next)
		if (!kti_column_find(record->columns, field->key))
			keys = kti_arena_format(arena, "%s %s", keys, field->key);
	return kti_arena_format(arena, "there is no key %s; the keys are%s", key, keys);
}

static void complain(struct kti_query *q, const char *complaint)
{
	if (complaint)
		kti_raise(q, KTI_EUSAGE, "%s", complaint);
}

static void note_inner_key(struct kti_formula *formula, const struct kti_syntax *node,
			   const struct kti_value *record)
{
	KTI_EACH(inner, &formula->inner_keys) {
		if (inner->node == node) {
			inner->complaint = kti_find(record, node->text) ? NULL : inner->complaint;
			return;
		}
	}
	*KTI_PUSH(formula->arena, &formula->inner_keys) =
		(struct kti_inner_key){ node, complaint_about(formula->arena, record, node->text) };
}

void kti_formula_check_inner(struct kti_query *q, const struct kti_formula *formula)
{
	KTI_EACH(inner, &formula->inner_keys)
		complain(q, inner->complaint);
}

/* NOLINTBEGIN(misc-no-recursion): a tree's height and a value's depth are bounded */

static void check(struct kti_query *q, const struct kti_syntax *node, const struct kti_value *row)
{
	if (!node || is_for_program(node))
		return;
	if (is_key(node))
		complain(q, complaint_about(q->arena, row, node->text));
	check(q, node->a, row);
	check(q, node->b, row);
	check(q, node->c, row);
	KTI_EACH(item, &node->list)
		check(q, *item, row);
}

void kti_formula_check(struct kti_query *q, const struct kti_formula *formula,
		       const struct kti_value *row)
{
	check(q, formula->tree, row);
}

static struct kti_value truth(bool is_true)
{
	return (struct kti_value){ .kind = KTI_SIGNED, .number = is_true };
}

/* kti_value_compare orders by kind first, and an address ranks above every signed number. */
static struct kti_value integer(uint64_t number, bool is_signed)
{
	return (struct kti_value){ .kind = is_signed || number <= INT64_MAX ? KTI_SIGNED
									    : KTI_ADDRESS,
				   .number = number };
}

static bool is_integer(const struct kti_value *value)
{
	return value->kind >= KTI_TRUTH && value->kind <= KTI_ADDRESS;
}

static struct kti_value normal(const struct kti_value *value)
{
	return is_integer(value) ? integer(value->number, value->kind == KTI_SIGNED) : *value;
}

bool kti_is_true(const struct kti_value *value)
{
	return value->kind == KTI_TEXT   ? *value->text != '\0'
	       : value->kind == KTI_REAL ? value->real != 0
	       : is_integer(value)       ? value->number != 0
					 : value->count != 0;
}

static double real_of(const struct kti_value *value)
{
	return value->kind == KTI_REAL     ? value->real
	       : value->kind == KTI_SIGNED ? (double)(int64_t)value->number
					   : (double)value->number;
}

static struct kti_value misfit(struct run *run, enum kti_operator op, const struct kti_value *a,
			       const struct kti_value *b)
{
	static const char *const names[] = {
		[KTI_SIGNED] = "a number", [KTI_ADDRESS] = "a number", [KTI_REAL] = "a fraction",
		[KTI_TEXT] = "a text",     [KTI_LIST] = "a list",      [KTI_RECORD] = "a record",
	};

	kti_raise(run->q, KTI_EUSAGE, "%s does not work on %s%s%s", kti_operator_tokens[op],
		  names[a->kind], b ? " and " : "", b ? names[b->kind] : "");
	return null;
}

static struct kti_value compare(struct run *run, enum kti_operator op, struct kti_value a,
				struct kti_value b);

/* No element may be equal for != to hold. For the other operators one that fits is enough. */
static struct kti_value compare_elements(struct run *run, enum kti_operator op,
					 const struct kti_value *list, struct kti_value other)
{
	struct kti_value result = truth(op == KTI_C_UNEQUAL);

	for (const struct kti_value *element = list->first; element; element = element->next) {
		struct kti_value fits = compare(run, op == KTI_C_UNEQUAL ? KTI_C_EQUAL : op,
						normal(element), other);

		if (fits.number)
			return truth(op != KTI_C_UNEQUAL);
		result = fits.kind ? result : null;
	}
	return result;
}

static struct kti_value compare(struct run *run, enum kti_operator op, struct kti_value a,
				struct kti_value b)
{
	if (!a.kind || !b.kind)
		return null;
	if (a.kind == KTI_LIST)
		return compare_elements(run, op, &a, b);
	if (a.kind > KTI_TEXT || b.kind > KTI_TEXT ||
	    (a.kind == KTI_TEXT) != (b.kind == KTI_TEXT) ||
	    (op == KTI_C_MATCHES && a.kind != KTI_TEXT))
		return misfit(run, op, &a, &b);
	if (op == KTI_C_MATCHES)
		return truth(!fnmatch(b.text, a.text, 0));

	int order = a.kind == KTI_REAL || b.kind == KTI_REAL ? KTI_COMPARE(real_of(&a), real_of(&b))
							     : kti_value_compare(&a, &b);

	return truth(kti_compute(op, order < 0 ? 0 : order ? 2 : 1, 1, false));
}

static struct kti_value calculate(struct run *run, enum kti_operator op, struct kti_value a,
				  struct kti_value b)
{
	bool is_signed = a.kind == KTI_SIGNED && b.kind == KTI_SIGNED;

	if (!a.kind || !b.kind)
		return null;
	if (!is_integer(&a) || !is_integer(&b))
		return misfit(run, op, &a, &b);
	if (((op == KTI_C_DIVIDE || op == KTI_C_REMAINDER) && !b.number) ||
	    ((op == KTI_C_LEFT || op == KTI_C_RIGHT) && b.number >= 64))
		return null;
	return integer(kti_compute(op, a.number, b.number, is_signed),
		       is_signed || (op == KTI_C_SUBTRACT && a.kind == b.kind));
}

static struct kti_value evaluate(struct run *run, const struct kti_syntax *node);

static struct kti_value logic(struct run *run, const struct kti_syntax *node)
{
	bool deciding = node->op == KTI_C_EITHER;
	struct kti_value a = evaluate(run, node->a);

	if (a.kind && kti_is_true(&a) == deciding)
		return truth(deciding);

	struct kti_value b = evaluate(run, node->b);

	if (b.kind && kti_is_true(&b) == deciding)
		return truth(deciding);
	return a.kind && b.kind ? truth(!deciding) : null;
}

static struct kti_value binary(struct run *run, const struct kti_syntax *node)
{
	if (node->op >= KTI_C_BOTH)
		return logic(run, node);

	struct kti_value a = evaluate(run, node->a), b = evaluate(run, node->b);

	if ((node->op == KTI_C_EQUAL || node->op == KTI_C_UNEQUAL) &&
	    (kti_syntax_is(node->a, "null") || kti_syntax_is(node->b, "null")))
		return truth((a.kind == b.kind) == (node->op == KTI_C_EQUAL));
	return (node->op >= KTI_C_EQUAL ? compare : calculate)(run, node->op, a, b);
}

static struct kti_value unary(struct run *run, enum kti_operator op, struct kti_value a)
{
	if (!a.kind)
		return null;
	if (op == KTI_C_NOT)
		return truth(!kti_is_true(&a));
	if (!is_integer(&a))
		return misfit(run, op, &a, NULL);
	return op == KTI_C_PLUS ? a : integer(op == KTI_C_MINUS ? 0 - a.number : ~a.number, true);
}

static struct kti_value member(struct run *run, const struct kti_value *value,
			       const struct kti_syntax *node)
{
	if (value->kind == KTI_LIST) {
		struct kti_value *list = kti_value_list(run->q->arena);

		for (const struct kti_value *element = value->first; element;
		     element = element->next) {
			struct kti_value *copy = kti_put(list, NULL, KTI_NULL, 0);

			*copy = member(run, element, node);
			copy->next = NULL;
		}
		return *list;
	}
	if (value->kind == KTI_RECORD)
		note_inner_key(run->formula, node, value);
	else if (value->kind)
		kti_raise(run->q, KTI_EUSAGE, "what stands before .%s has no keys", node->text);
	return normal(kti_field_of(value, node->text));
}

static struct kti_value element(struct run *run, struct kti_value list, struct kti_value index)
{
	const struct kti_value *item = index.kind ? list.first : NULL;

	if ((list.kind && list.kind != KTI_LIST) || (index.kind && !is_integer(&index)))
		kti_raise(run->q, KTI_EUSAGE, "[] needs a list and a number");
	for (; item && index.number; index.number--)
		item = item->next;
	return item ? normal(item) : null;
}

static struct kti_value length(struct run *run, struct kti_value value)
{
	if (value.kind && value.kind < KTI_TEXT)
		kti_raise(run->q, KTI_EUSAGE, "a number has no length");
	return value.kind ? integer(value.text ? strlen(value.text) : value.count, false) : null;
}

static struct kti_value ask_program(struct run *run, const struct kti_syntax *node)
{
	struct kti_query *q = run->q;

	if (!run->formula->expr.program) {
		kti_raise(q, KTI_EUSAGE, "\"%s\" needs a kernel's memory", node->at);
		return null;
	}

	struct kti_object object = kti_expr_run_typed(q, &run->formula->expr, node);
	const struct kti_type *type = kti_type_strip(object.type);

	if (object.text || (type->kind == KTI_ARRAY && kti_type_is_char(type->target))) {
		const char *text = kti_op_text(q, object);

		return q->error ? null : (struct kti_value){ .kind = KTI_TEXT, .text = text };
	}
	return integer(kti_op_load(q, object).value, type->is_signed);
}

static struct kti_value choose(struct run *run, const struct kti_syntax *node)
{
	struct kti_value condition = evaluate(run, node->a);

	if (kti_is_true(&condition))
		return node->b ? evaluate(run, node->b) : condition;
	return condition.kind || !node->b ? evaluate(run, node->c) : null;
}

static struct kti_value evaluate(struct run *run, const struct kti_syntax *node)
{
	struct kti_value value;

	if (is_for_program(node))
		return ask_program(run, node);
	switch (node->kind) {
	case KTI_SYNTAX_NUMBER:
		return integer(node->number, node->type->is_signed);
	case KTI_SYNTAX_STRING:
		return (struct kti_value){ .kind = KTI_TEXT, .text = node->text };
	case KTI_SYNTAX_NAME:
		return is_key(node)                  ? normal(kti_field_of(run->row, node->text))
		       : kti_syntax_is(node, "null") ? null
						     : truth(kti_syntax_is(node, "true"));
	case KTI_SYNTAX_UNARY:
		return unary(run, node->op, evaluate(run, node->a));
	case KTI_SYNTAX_BINARY:
		return binary(run, node);
	case KTI_SYNTAX_CHOICE:
		return choose(run, node);
	case KTI_SYNTAX_SIZEOF:
		return length(run, evaluate(run, node->a));
	case KTI_SYNTAX_INDEX:
		return element(run, evaluate(run, node->a), evaluate(run, node->list.items[0]));
	default:
		value = evaluate(run, node->a);
		return member(run, &value, node);
	}
}

/* NOLINTEND(misc-no-recursion) */

struct kti_value kti_formula_run(struct kti_query *q, struct kti_formula *formula,
				 const struct kti_value *row)
{
	return evaluate(&(struct run){ q, formula, row }, formula->tree);
}
