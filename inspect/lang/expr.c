/* The back end that evaluates a tree over objects. */
#include "inspect/lang/expr.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/debug/object/finder.h"
#include "inspect/lang/expr_syntax.h"

#define MAX_REACH 4096

/* ---- Names */

struct run {
	struct kti_query *q;
	const struct kti_expr *expr;
	unsigned cpu;
	bool used_cpu;
	bool no_cpu; /* a per-CPU name stands for its symbol's own address */
	bool is_dry; /* as within sizeof: only types matter, and nothing is read */
	const struct kti_symbol *symbol; /* that of the last variable to be named */
};

/* NOLINTBEGIN(misc-no-recursion): a tree's height and a type's depth are bounded */

static struct kti_object evaluate(struct run *run, const struct kti_syntax *node);

static struct kti_object of_type(const struct run *run, struct kti_type *type)
{
	return kti_object_at(run->q->program, type, 0);
}

struct nearest {
	const char *wanted, *name;
	size_t distance;
};

static void find_nearest(struct kti_type *type, unsigned depth, struct nearest *nearest)
{
	type = kti_type_strip(type);
	if (type->kind == KTI_POINTER && !depth)
		type = type->target;
	if (depth > KTI_MAX_TYPE_DEPTH || !kti_succeeded(kti_type_resolve(&type)) ||
	    !kti_type_is_record(type))
		return;
	KTI_EACH(member, &type->members) {
		if (!member->name) {
			find_nearest(member->type, depth + 1, nearest);
			continue;
		}

		/* Kernels rename a member by putting underscores before it. */
		size_t distance = kti_edit_distance(nearest->wanted + strspn(nearest->wanted, "_"),
						    member->name + strspn(member->name, "_"));

		if (distance < nearest->distance)
			*nearest = (struct nearest){ nearest->wanted, member->name, distance };
	}
}

static void explain_no_member(struct kti_query *q, struct kti_type *scope, const char *name)
{
	struct nearest nearest = { name, NULL, SIZE_MAX };
	const char *type = kti_type_declare(q->arena, scope, "");

	find_nearest(scope, 0, &nearest);
	if (nearest.name)
		kti_explain(q, "%s has no member %s (the nearest is %s)", type, name, nearest.name);
	else
		kti_explain(q, "%s has no member %s", type, name);
}

static bool enumerator(struct kti_query *q, const char *name, struct kti_object *result)
{
	struct kti_type *type = NULL;
	uint64_t value = 0;

	if (!kti_check(q, kti_find_enumerator(q->program, KTI_EXACT, name, &type, &value)) || !type)
		return false;
	*result = kti_object_value(q->program, type, value);
	return true;
}

/* With `is_bare` the name stands where a member could, and may be a mistake for one. */
static struct kti_object variable(struct run *run, const char *name, bool is_bare)
{
	struct kti_query *q = run->q;
	struct kti_object object = of_type(run, &kti_void);
	struct kti_place place;
	struct kti_error *missing = kti_program_find(q->program, name, &place);

	if (missing && enumerator(q, name, &object)) {
		kti_error_free(missing);
		return object;
	}
	if (kti_check(q, missing) && is_bare && !place.symbol->is_global)
		kti_raise(q, KTI_ENOTFOUND, "for some file's static of that name, write ::%s",
			  name);
	if (q->error && is_bare)
		explain_no_member(q, run->expr->scope->type, name);
	if (q->error)
		return object;
	if (place.namesakes && !run->is_dry)
		kti_report_note(q->program->report,
				"%zu symbols are called %s, and this is the one at 0x%" PRIx64
				"; `sym %s` lists them",
				place.namesakes + 1, name, place.symbol->address, name);
	run->symbol = place.symbol;
	object = kti_object_of_symbol(q, place);
	if (run->expr->is_memory_apart)
		object.memory = q->program->memory;
	if (!kti_span_has(place.module->percpu, object.address) ||
	    place.symbol->kind != KTI_SYMBOL_OBJECT || run->no_cpu)
		return object;
	run->used_cpu = true;
	return run->is_dry ? object : kti_per_cpu(q, object, run->cpu);
}

/* ---- Operands */

/* In a dry run, a value to use in the object's place: NULL or 1, with which every operator works.
 */
static struct kti_object usable(struct run *run, struct kti_object object)
{
	enum kti_kind kind = kti_type_strip(object.type)->kind;

	if (!run->is_dry || object.text)
		return object;
	object.is_value = true;
	object.address = 0;
	object.value = kind != KTI_POINTER;
	return kti_op_load(run->q, object);
}

static struct kti_object element(struct run *run, struct kti_object object, uint64_t index)
{
	return kti_element(run->q, kti_op_load(run->q, usable(run, object)), index);
}

/* As in gdb, . and -> each do the other's job too. */
static struct kti_object member(struct run *run, struct kti_object object, const char *name)
{
	enum kti_kind kind = kti_type_strip(object.type)->kind;

	return kti_member(
		run->q, kind == KTI_POINTER || kind == KTI_ARRAY ? element(run, object, 0) : object,
		name);
}

static struct kti_object named(struct run *run, const char *name)
{
	const struct kti_object *scope = run->expr->scope;
	struct kti_object object = of_type(run, &kti_void);

	if (scope && !strcmp(name, "this"))
		return kti_type_is_record(scope->type) ||
				       (kti_type_strip(scope->type)->kind == KTI_VOID &&
					!scope->text)
			       ? kti_op_address(run->q, *scope)
			       : *scope;
	if (scope && kti_has(*scope, name))
		return member(run, *scope, name);
	if (kti_find_supplied(run->q, run->expr, name, &object))
		return object;
	if (*name != '$')
		return variable(run, name, scope != NULL);
	kti_raise(run->q, KTI_ENOTFOUND, "%s is no register here, and has not been assigned", name);
	return object;
}

/* The symbol, if the node is the name of one that has no type. Otherwise NULL. */
static const struct kti_symbol *evaluate_name(struct run *run, const struct kti_syntax *node,
					      struct kti_object *object)
{
	run->symbol = NULL;
	*object = evaluate(run, node);
	return object->type == &kti_void &&
			       (node->kind == KTI_SYNTAX_NAME || node->kind == KTI_SYNTAX_GLOBAL)
		       ? run->symbol
		       : NULL;
}

/* Whether the symbol's name stands for its address, as a function's does, whatever its type. */
static bool is_address(const struct kti_symbol *symbol)
{
	return symbol->is_code || symbol->kind == KTI_SYMBOL_FUNCTION ||
	       symbol->kind == KTI_SYMBOL_ABSOLUTE;
}

static struct kti_object need_type(struct run *run, const struct kti_syntax *node,
				   struct kti_object object, const struct kti_symbol *untyped)
{
	const char *reason = run->q->program->no_dwarf_reason;

	if (untyped && is_address(untyped))
		return kti_op_address(run->q, object);
	if (untyped)
		kti_raise(run->q, reason ? KTI_ENOTFOUND : KTI_EFAILED,
			  "%s has no type; cast it, as in (int)%s or (struct NAME)%s%s%s",
			  node->text, node->text, node->text,
			  reason ? ". Its own type needs debug information: " : "",
			  reason ? reason : "");
	return object;
}

static struct kti_object typed(struct run *run, const struct kti_syntax *node)
{
	struct kti_object object;
	const struct kti_symbol *untyped = evaluate_name(run, node, &object);

	return need_type(run, node, object, untyped);
}

static struct kti_object operand(struct run *run, const struct kti_syntax *node)
{
	return usable(run, typed(run, node));
}

static uint64_t value_of(struct run *run, const struct kti_syntax *node)
{
	return kti_op_load(run->q, operand(run, node)).value;
}

static struct kti_object dry(struct run *run, const struct kti_syntax *node)
{
	struct run copy = *run;

	copy.is_dry = true;
	return typed(&copy, node);
}

static struct kti_object size_value(struct run *run, uint64_t size)
{
	return kti_op_integer(run->q, size, run->q->program->arch->word_size, false);
}

/* ---- Calls */

static unsigned cpu_argument(struct run *run, const struct kti_syntax *node)
{
	uint64_t cpu = value_of(run, node);

	if (cpu > INT32_MAX)
		kti_raise(run->q, KTI_ENOTFOUND, "there is no CPU %" PRId64, (int64_t)cpu);
	return (unsigned)cpu;
}

static struct kti_object per_cpu(struct run *run, const struct kti_syntax *const *arguments)
{
	struct run inner = { run->q, run->expr, cpu_argument(run, arguments[1]),
			     .is_dry = run->is_dry };
	struct kti_object result = evaluate(&inner, arguments[0]);

	if (!inner.used_cpu)
		kti_raise(
			run->q, KTI_EFAILED,
			"per_cpu needs a per-CPU variable; for a per-CPU pointer use per_cpu_ptr");
	return result;
}

static struct kti_object per_cpu_ptr(struct run *run, const struct kti_syntax *const *arguments)
{
	struct run inner = *run;

	inner.no_cpu = true;

	struct kti_object target = element(run, typed(&inner, arguments[0]), 0);
	unsigned cpu = cpu_argument(run, arguments[1]);

	return kti_op_address(run->q, run->is_dry ? target : kti_per_cpu(run->q, target, cpu));
}

static struct kti_object offset_of(struct run *run, const struct kti_syntax *const *arguments)
{
	return size_value(run, kti_op_address(run->q, evaluate(run, arguments[0])).value);
}

static struct kti_object container_of(struct run *run, const struct kti_syntax *const *arguments)
{
	uint64_t address = value_of(run, arguments[0]);
	const struct kti_syntax *type = arguments[1];

	while (type->kind != KTI_SYNTAX_TYPE)
		type = type->a;

	struct kti_object record = evaluate(run, type);

	record.address = address - offset_of(run, arguments + 1).value;
	return kti_op_address(run->q, record);
}

static struct kti_object call_function(struct run *run, const struct kti_function *function,
				       const struct kti_syntax *node)
{
	struct kti_object arguments[KTI_MAX_ARGUMENTS];

	for (size_t i = 0; i < node->list.count; i++)
		arguments[i] = typed(run, node->list.items[i]);
	if (run->q->error)
		return of_type(run, &kti_void);
	if (!run->is_dry)
		return function->call(run->q, arguments);
	if (!function->type)
		return kti_op_string(run->q, "");
	return evaluate(run, kti_expr_parse(run->q, &(struct kti_expr){ .only_type = true },
					    function->type));
}

static bool has_arguments(struct run *run, const struct kti_syntax *call, size_t count)
{
	if (call->list.count != count)
		kti_raise(run->q, KTI_EUSAGE, "%s takes %zu argument%s", call->text, count,
			  count == 1 ? "" : "s");
	return !run->q->error;
}

static struct kti_object call(struct run *run, const struct kti_syntax *node)
{
	static const struct {
		const char *name;
		size_t arguments;
		struct kti_object (*evaluate)(struct run *run,
					      const struct kti_syntax *const *arguments);
	} macros[] = {
		{ "per_cpu", 2, per_cpu },
		{ "per_cpu_ptr", 2, per_cpu_ptr },
		{ "offsetof", 1, offset_of },
		{ "container_of", 2, container_of },
	};
	const char *others = "";

	for (size_t i = 0; i < KTI_COUNT(macros); i++)
		if (!strcmp(node->text, macros[i].name) &&
		    has_arguments(run, node, macros[i].arguments))
			return macros[i].evaluate(run, node->list.items);
	for (struct kti_names *names = run->expr->names; names; names = names->outer) {
		const struct kti_function *each;

		for (size_t i = 0; names->function && (each = names->function(names, i)); i++) {
			if (!strcmp(node->text, each->name) &&
			    has_arguments(run, node, each->arity))
				return call_function(run, each, node);
			others = kti_arena_format(run->q->arena, "%s%s, ", others, each->name);
		}
	}
	kti_raise(
		run->q, KTI_EFAILED,
		"cannot call %s: there are only %sper_cpu, per_cpu_ptr, offsetof and container_of",
		node->text, others);
	return of_type(run, &kti_void);
}

/* ---- Operators */

static bool is_scalar(struct kti_type *type)
{
	return kti_type_is_integer(type) || kti_type_is_pointer(type);
}

/* A symbol's size. kallsyms has none, so there it is the distance to a symbol that begins within
 * `reach` bytes, or else 0. */
static uint64_t size_within(struct kti_program *program, const struct kti_symbol *symbol,
			    uint64_t reach)
{
	for (uint64_t size = 1; !symbol->size && size <= KTI_MIN(reach, MAX_REACH); size++) {
		struct kti_place next = { 0 };

		kti_error_free(kti_program_place(program, symbol->address + size, &next));
		if (next.symbol && next.symbol->address > symbol->address)
			return size;
	}
	return symbol->size;
}

/* As in gdb, a cast of a variable that has no type says what its type is. A cast to a pointer may
 * be meant for an array's or a structure's address, so it needs a variable of a pointer's size. */
static void check_declaration(struct kti_query *q, struct kti_object variable, const char *name,
			      const struct kti_symbol *symbol)
{
	const char *type = kti_type_declare(q->arena, variable.type, "");
	uint64_t wanted = kti_sizeof(q, variable),
		 size = size_within(q->program, symbol, wanted - 1);

	if (size && size < wanted)
		kti_raise(q, KTI_EFAILED, "%s has only %" PRIu64 " bytes, too few for %s", name,
			  size, type);
	if (kti_type_is_pointer(variable.type) && size_within(q->program, symbol, wanted) != wanted)
		kti_raise(
			q, KTI_EFAILED,
			"%s has no type, and may be no pointer; write (%s)&%s for its address, or *(%s)&%s for what it holds",
			name, type, name,
			kti_type_declare(q->arena, kti_op_address(q, variable).type, ""), name);
}

static struct kti_object cast(struct run *run, const struct kti_syntax *node)
{
	struct kti_query *q = run->q;
	struct kti_type *type = evaluate(run, node->a).type;
	struct kti_object object;
	const struct kti_symbol *untyped = evaluate_name(run, node->b, &object);

	if (untyped && !is_address(untyped)) {
		object.type = type;
		check_declaration(q, object, node->b->text, untyped);
		return object;
	}
	/* A cast that declares a variable keeps working once the variable has that type. */
	if (!is_scalar(type) && !object.is_value &&
	    !strcmp(kti_type_declare(q->arena, type, ""),
		    kti_type_declare(q->arena, object.type, "")))
		return object;
	if (!is_scalar(type) || kti_type_strip(type)->size > 8)
		kti_check(q, kti_type_error(KTI_EFAILED, "cannot cast to ", type,
					    "; cast a pointer to it, and follow that"));
	object = usable(run, need_type(run, node->b, object, untyped));
	return kti_object_value(q->program, type, kti_op_load(q, object).value);
}

static struct kti_object subscript(struct run *run, const struct kti_syntax *node)
{
	struct kti_object object = typed(run, node->a);
	const struct kti_type *array = kti_type_strip(object.type);
	uint64_t index = value_of(run, node->list.items[0]);

	if (array->kind == KTI_ARRAY && array->length > 1 && index >= array->length && !run->is_dry)
		kti_report_note(run->q->program->report,
				"index %" PRId64 " is outside an array of %" PRIu64, (int64_t)index,
				array->length);
	return element(run, object, index);
}

/* An operand that C would not evaluate: its type is checked, and nothing is read. */
static struct kti_object skipped(struct run *run, const struct kti_syntax *node)
{
	struct kti_object object = dry(run, node);

	if (object.text || kti_type_is_record(object.type))
		return object;
	return usable(&(struct run){ run->q, .is_dry = true }, object);
}

static struct kti_object binary(struct run *run, const struct kti_syntax *node)
{
	struct kti_object left = operand(run, node->a);

	if (node->op != KTI_C_BOTH && node->op != KTI_C_EITHER)
		return kti_op_binary(run->q, node->op, left, operand(run, node->b));

	bool truth = kti_op_load(run->q, left).value;

	if (truth == (node->op == KTI_C_EITHER))
		kti_op_load(run->q, skipped(run, node->b));
	else
		truth = value_of(run, node->b);
	return kti_op_integer(run->q, truth, 4, true);
}

static struct kti_object choose(struct run *run, const struct kti_syntax *node)
{
	struct kti_query *q = run->q;
	struct kti_object condition = kti_op_load(q, operand(run, node->a));
	const struct kti_syntax *yes = node->b, *no = node->c;
	struct kti_object chosen = !condition.value ? typed(run, no)
				   : yes            ? typed(run, yes)
						    : condition;
	struct kti_object other = condition.value ? skipped(run, no)
				  : yes           ? skipped(run, yes)
						  : condition;

	if (kti_type_is_record(chosen.type) && kti_type_is_record(other.type))
		return chosen;
	chosen = usable(run, chosen);
	if (chosen.text || other.text) {
		const char *text = kti_op_text(q, chosen);

		return kti_op_string(q, text ? text : "");
	}
	chosen = kti_op_load(q, chosen);
	other = kti_op_load(q, other);

	struct kti_type *first = condition.value ? chosen.type : other.type;
	struct kti_type *second = condition.value ? other.type : chosen.type;

	return kti_object_value(q->program,
				!kti_type_is_integer(first)    ? first
				: !kti_type_is_integer(second) ? second
							       : kti_common_type(first, second),
				chosen.value);
}

static struct kti_object assign(struct run *run, const struct kti_syntax *node)
{
	struct kti_object value = typed(run, node->b);
	struct kti_names *names = run->expr->names;

	if (is_scalar(value.type) && kti_type_strip(value.type)->size <= 8)
		value = kti_op_load(run->q, usable(run, value));
	/* The variable outlasts this expression's memory. */
	if (value.memory == run->expr->memory)
		value.memory = NULL;
	while (names && !names->assign)
		names = names->outer;
	if (!names)
		kti_raise(run->q, KTI_EUSAGE, "%s cannot be assigned to here", node->a->text);
	else if (!run->is_dry && !run->q->error)
		names->assign(run->q, names, node->a->text, value);
	return value;
}

static struct kti_object evaluate_node(struct run *run, const struct kti_syntax *node)
{
	struct kti_query *q = run->q;

	if (q->error)
		return of_type(run, &kti_void);
	switch (node->kind) {
	case KTI_SYNTAX_NUMBER:
		return kti_object_value(q->program, node->type, node->number);
	case KTI_SYNTAX_STRING:
		return kti_op_string(q, node->text);
	case KTI_SYNTAX_NAME:
		return named(run, node->text);
	case KTI_SYNTAX_GLOBAL:
		return variable(run, node->text, false);
	case KTI_SYNTAX_TYPE:
		return of_type(run,
			       kti_syntax_type(q, node, node->a ? dry(run, node->a).type : NULL));
	case KTI_SYNTAX_UNARY:
		return kti_op_unary(q, node->op, operand(run, node->a));
	case KTI_SYNTAX_BINARY:
		return binary(run, node);
	case KTI_SYNTAX_CHOICE:
		return choose(run, node);
	case KTI_SYNTAX_FOLLOW:
		return element(run, typed(run, node->a), 0);
	case KTI_SYNTAX_ADDRESS:
		return kti_op_address(q, evaluate(run, node->a));
	case KTI_SYNTAX_SIZEOF:
		return size_value(run, kti_sizeof(q, dry(run, node->a)));
	case KTI_SYNTAX_CAST:
		return cast(run, node);
	case KTI_SYNTAX_INDEX:
		return subscript(run, node);
	case KTI_SYNTAX_CALL:
		return call(run, node);
	case KTI_SYNTAX_ASSIGN:
		return assign(run, node);
	default:
		return member(run, typed(run, node->a), node->text);
	}
}

static struct kti_object evaluate(struct run *run, const struct kti_syntax *node)
{
	struct kti_object object = evaluate_node(run, node);

	return object.memory ? object : kti_object_in(object, run->expr->memory);
}

/* NOLINTEND(misc-no-recursion) */

static struct kti_object run_by(struct kti_object (*how)(struct run *, const struct kti_syntax *),
				struct kti_query *q, struct kti_expr *expr,
				const struct kti_syntax *tree)
{
	struct run run = { q, expr, expr->cpu, .is_dry = expr->only_type };
	struct kti_object result = how(&run, tree);

	expr->used_cpu = run.used_cpu;
	return result;
}

struct kti_object kti_expr_run(struct kti_query *q, struct kti_expr *expr,
			       const struct kti_syntax *tree)
{
	return run_by(evaluate, q, expr, tree);
}

struct kti_object kti_expr_run_typed(struct kti_query *q, struct kti_expr *expr,
				     const struct kti_syntax *tree)
{
	return run_by(typed, q, expr, tree);
}

struct kti_error *kti_expr_evaluate(struct kti_expr *expr, const char *text,
				    struct kti_object *result)
{
	struct kti_query q = kti_query_of(expr->program, expr->arena);

	*result = kti_expr_run(&q, expr, kti_expr_parse(&q, expr, text));
	if (result->text)
		kti_op_load(&q, *result);
	return kti_take_error(&q);
}

struct kti_error *kti_expr_address(struct kti_expr *expr, const char *text, uint64_t *address)
{
	struct kti_query q = kti_query_of(expr->program, expr->arena);
	size_t len = strlen(text), name_len = 0;
	struct kti_object object;

	KTI_TRY(kti_expr_evaluate(expr, text, &object));
	while (kti_is_name_char(text[name_len]))
		name_len++;
	if (object.is_value || kti_type_is_pointer(object.type) ||
	    (kti_type_is_integer(object.type) && name_len < len))
		object.address = kti_read(&q, object, "");
	*address = object.address;
	return kti_take_error(&q);
}
